package rig

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Trait changes a Machine before it is created.
type Trait func(*clusterv1.Machine)

// NoNode makes a Machine that is starting.
func NoNode(m *clusterv1.Machine) { m.Status.NodeRef.Name = "" }

// NoOwner makes a Machine of no pool.
func NoOwner(m *clusterv1.Machine) {
	m.OwnerReferences = nil
	delete(m.Labels, clusterv1.MachineDeploymentNameLabel)
}

// ControlPlane makes a control-plane Machine, which the default selector still matches.
func ControlPlane(m *clusterv1.Machine) {
	m.Labels[clusterv1.MachineControlPlaneLabel] = ""
	OwnedBy("KubeadmControlPlane")(m)
}

// OwnedBy names the kind of a Machine's owner.
func OwnedBy(kind string) Trait {
	return func(m *clusterv1.Machine) {
		delete(m.Labels, clusterv1.MachineDeploymentNameLabel)
		m.OwnerReferences[0].Kind = kind
	}
}

// InPool names a Machine's MachineDeployment.
func InPool(name string) Trait {
	return func(m *clusterv1.Machine) { m.Labels[clusterv1.MachineDeploymentNameLabel] = name }
}

// InZone names a Machine's failure domain.
func InZone(zone string) Trait {
	return func(m *clusterv1.Machine) { m.Spec.FailureDomain = zone }
}

// Names returns prefix0, prefix1 and so on.
func Names(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// NodeName keeps the Nodes of different tests apart in one workload cluster.
func (w *World) NodeName(machine string) string {
	if w.live {
		return machine
	}
	return w.Key.Namespace + "-" + machine
}

// Machines creates healthy workers.
func (w *World) Machines(names ...string) {
	w.Helper()
	for _, name := range names {
		w.Machine(name)
	}
}

// Machine creates a worker with a healthy Node.
func (w *World) Machine(name string, traits ...Trait) {
	w.Helper()
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: w.Key.Namespace, Name: name,
			Labels:          map[string]string{clusterv1.ClusterNameLabel: w.Key.Name, clusterv1.MachineDeploymentNameLabel: "workers", "role": "worker"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "workers-1", UID: "1", Controller: new(true)}},
		},
		Spec: clusterv1.MachineSpec{
			ClusterName: w.Key.Name, ProviderID: sandbox.ProviderID(w.NodeName(name)),
			Bootstrap:         clusterv1.Bootstrap{DataSecretName: new("none")},
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: sandbox.Provider.Group, Kind: "SimMachine", Name: name},
		},
		Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: w.NodeName(name)}},
	}
	for _, trait := range traits {
		trait(machine)
	}
	node := machine.Status.NodeRef.Name
	machine.Status = clusterv1.MachineStatus{}
	if node != "" {
		w.AddNode(name, sandbox.NewNode(node, w.Now().Add(-2*LongAgo)).Status.Conditions...)
	}
	w.Must(w.Management.Create(w.Context(), machine))
	if node != "" {
		w.SetNodeRef(name)
	}
}

// AddNode registers a Machine's Node.
func (w *World) AddNode(machine string, conditions ...corev1.NodeCondition) {
	w.Helper()
	node := sandbox.NewNode(w.NodeName(machine), w.Now())
	node.Status.Conditions = conditions
	w.Must(w.Workload.Create(w.Context(), node))
}

// Ready returns a Node's Ready condition as of now.
func (w *World) Ready(status corev1.ConditionStatus) corev1.NodeCondition {
	return corev1.NodeCondition{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(w.Now())}
}

// SetNodeRef does what the core manager does when a Node joins.
func (w *World) SetNodeRef(machine string) {
	w.Helper()
	w.EditStatus(Machine, machine, "nodeRef: {name: "+w.NodeName(machine)+"}")
}

// Join gives a starting Machine a healthy Node.
func (w *World) Join(machine string) {
	w.Helper()
	w.AddNode(machine, w.Ready(corev1.ConditionTrue))
	w.SetNodeRef(machine)
}

// DeleteNode deletes a Machine's Node.
func (w *World) DeleteNode(machine string) {
	w.Helper()
	w.Must(w.Workload.Delete(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.NodeName(machine)}}))
}

// LabelNode sets a label of a Machine's Node.
func (w *World) LabelNode(machine, key, value string) {
	w.Helper()
	w.EditNode(machine, fmt.Sprintf("metadata: {labels: {%q: %q}}", key, value))
}

// EditNode merges YAML into a Machine's Node.
func (w *World) EditNode(machine, patch string) {
	w.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.NodeName(machine)}}
	w.Must(w.Workload.Patch(w.Context(), node, client.RawPatch(types.MergePatchType, w.toJSON(patch))))
}

// Detect does a detector's part: it gives a condition of the Machines' Nodes a status and a reason. A new status is as of some time ago.
func (w *World) Detect(conditionType corev1.NodeConditionType, status corev1.ConditionStatus, reason string, ago time.Duration, machines ...string) {
	w.Helper()
	for _, machine := range machines {
		w.Must(sandbox.EditNodeStatus(w.Context(), w.Workload, w.NodeName(machine), func(node *corev1.Node) {
			next := corev1.NodeCondition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: metav1.NewTime(w.Now().Add(-ago)), LastHeartbeatTime: metav1.NewTime(w.Now())}
			node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				if c.Type == conditionType && c.Status == status {
					next.LastTransitionTime = c.LastTransitionTime
				}
				return c.Type == conditionType
			}), next)
		}))
	}
}

// SetNode sets a condition of the Machines' Nodes, with its heartbeat, as of some time ago. From a kubelet that arrives
// now, that shows a clock which is behind: Backdate is for a fault that is really old.
func (w *World) SetNode(conditionType corev1.NodeConditionType, status corev1.ConditionStatus, ago time.Duration, machines ...string) {
	w.Helper()
	for _, machine := range machines {
		w.Must(sandbox.SetNodeCondition(w.Context(), w.Workload, w.NodeName(machine), conditionType, status, w.Now().Add(-ago)))
	}
}

// Backdate sets a condition of a Machine's Node that began some time ago, beside a heartbeat of now.
func (w *World) Backdate(conditionType corev1.NodeConditionType, status corev1.ConditionStatus, ago time.Duration, machine string) {
	w.Helper()
	w.Report(machine, corev1.NodeCondition{Type: conditionType, Status: status, LastTransitionTime: metav1.NewTime(w.Now().Add(-ago)), LastHeartbeatTime: metav1.NewTime(w.Now())})
}

// Report puts a condition on a Machine's Node just as it is given.
func (w *World) Report(machine string, condition corev1.NodeCondition) {
	w.Helper()
	w.Must(sandbox.EditNodeStatus(w.Context(), w.Workload, w.NodeName(machine), func(node *corev1.Node) {
		node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type }), condition)
	}))
}

// Pend makes Nodes Ready=Unknown as of now.
func (w *World) Pend(machines ...string) {
	w.Helper()
	w.SetNode(corev1.NodeReady, corev1.ConditionUnknown, 0, machines...)
}

// Down makes Nodes Ready=Unknown past any timeout. The breaker counts them all before the first has failed.
func (w *World) Down(machines ...string) {
	w.Helper()
	w.Pend(machines[1:]...)
	w.SetNode(corev1.NodeReady, corev1.ConditionUnknown, LongAgo, machines...)
}

// DownIn makes Nodes Ready=Unknown so that Timeout ends after about d, and returns exactly when.
func (w *World) DownIn(d time.Duration, machines ...string) time.Time {
	w.Helper()
	deadline := w.Now().Add(d).Truncate(time.Second)
	for _, machine := range machines {
		w.Must(sandbox.SetNodeCondition(w.Context(), w.Workload, w.NodeName(machine), corev1.NodeReady, corev1.ConditionUnknown, deadline.Add(-Timeout)))
	}
	return deadline
}

// Heal makes Nodes Ready.
func (w *World) Heal(machines ...string) {
	w.Helper()
	w.SetNode(corev1.NodeReady, corev1.ConditionTrue, 0, machines...)
}

// GetMachine returns a Machine, or an empty one if it cannot be read.
func (w *World) GetMachine(name string) *clusterv1.Machine {
	machine := &clusterv1.Machine{}
	_ = w.Management.Get(w.Context(), client.ObjectKey{Namespace: w.Key.Namespace, Name: name}, machine)
	return machine
}

// SetMachine sets a Machine's condition, as another controller would.
func (w *World) SetMachine(name, conditionType string, status metav1.ConditionStatus, reason string, ago time.Duration) {
	w.Helper()
	set := func() error {
		machine := w.GetMachine(name)
		meta.RemoveStatusCondition(&machine.Status.Conditions, conditionType)
		machine.Status.Conditions = append(machine.Status.Conditions, metav1.Condition{
			Type: conditionType, Status: status, Reason: reason, Message: "by another controller", LastTransitionTime: metav1.NewTime(w.Now().Add(-ago)),
		})
		return w.Management.Status().Update(w.Context(), machine)
	}
	w.Must(sandbox.Await(w.Context(), patience, set))
}

// BeginDeletion leaves a Machine being deleted.
func (w *World) BeginDeletion(name string) {
	w.Helper()
	w.Edit(Machine, name, "metadata: {finalizers: [sandbox.example/drain]}")
	w.Delete(Machine, name)
}

// Replace does an owner's part: it deletes a marked Machine, and creates one that is starting.
func (w *World) Replace(name, replacement string, traits ...Trait) {
	w.Helper()
	w.WantMarked(name)
	w.WantRecord(name, "")
	w.Delete(Machine, name)
	w.Machine(replacement, append(traits, NoNode)...)
}
