package differential

import (
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// fleet is all the objects of one case.
type fleet struct {
	cluster  *clusterv1.Cluster
	checks   []clusterv1.MachineHealthCheck
	machines []clusterv1.Machine
	nodes    map[string]*corev1.Node
	template bool
	requests []unstructured.Unstructured
	records  []v1beta1.MachineRemediation
	// overlaps is true when the second check also selects the Machines of the first.
	overlaps bool

	// The round before was at lastRound, and byUs or by the built-in controller. lastCauses are by Machine.
	lastRound  time.Time
	byUs       bool
	lastCauses map[string][]fault
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// ago favours the seconds on either side of each timeout.
func (d dice) ago() metav1.Time {
	seconds := pick(d, 0, 1, 29, 30, 31, 59, 60, 61, 299, 300, 301, 599, 600, 601, 7200, 7200, 7200)
	return metav1.NewTime(time.Now().Truncate(time.Second).Add(-time.Duration(seconds) * time.Second))
}

func (d dice) timeout() *int32 { return new(pick[int32](d, 0, 60, 300, 300, 1<<31-1)) }

func metadata(name string, created metav1.Time) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: key.Namespace, Name: name, UID: types.UID("uid-" + name), Generation: 1, CreationTimestamp: created}
}

func generate(d dice) *fleet {
	f := &fleet{cluster: &clusterv1.Cluster{ObjectMeta: metadata(key.Name, d.ago())}, nodes: map[string]*corev1.Node{}, template: !d.oneIn(10)}
	f.rollCluster(d)
	initialized := !d.oneIn(10)
	f.setCluster(clusterv1.ClusterControlPlaneInitializedCondition, initialized, d.ago())
	for _, pool := range []string{"a", "b"}[:1+d.IntN(2)] {
		mhc := clusterv1.MachineHealthCheck{ObjectMeta: metadata(pool, d.ago()), Spec: clusterv1.MachineHealthCheckSpec{ClusterName: key.Name}}
		mhc.Spec.Selector = pick(d, metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}},
			metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pool", Operator: "In", Values: []string{pool, "none"}}}})
		if pool == "b" && d.oneIn(2) {
			f.overlaps, mhc.Spec.Selector = true, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "pool", Operator: "In", Values: []string{"a", "b"}}}}
		}
		if d.oneIn(3) {
			mhc.Spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{APIVersion: sandbox.Provider.String(), Kind: requestKind + "Template", Name: "reboot"}
		}
		rollCheck(d, &mhc)
		f.checks = append(f.checks, mhc)
	}
	for i := range pick(d, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8) {
		f.addMachine(d, fmt.Sprint("m", i), initialized)
	}
	return f
}

func (f *fleet) setCluster(conditionType string, holds bool, since metav1.Time) {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
	meta.SetStatusCondition(&f.cluster.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: "Set", LastTransitionTime: since})
}

func (f *fleet) rollCluster(d dice) {
	f.cluster.Spec.Paused = new(d.oneIn(20))
	f.setCluster(clusterv1.ClusterInfrastructureReadyCondition, !d.oneIn(12), d.ago())
}

func rollCheck(d dice, mhc *clusterv1.MachineHealthCheck) {
	mhc.Generation++
	checks := clusterv1.MachineHealthCheckChecks{NodeStartupTimeoutSeconds: pick(d, nil, new(int32(0)), new(int32(30)), new(int32(600)))}
	for _, c := range [][2]string{{"Ready", "Unknown"}, {"Ready", "False"}, {"DiskPressure", "True"}, {"KernelDeadlock", "True"}} {
		if !d.oneIn(4) {
			checks.UnhealthyNodeConditions = append(checks.UnhealthyNodeConditions, clusterv1.UnhealthyNodeCondition{
				Type: corev1.NodeConditionType(c[0]), Status: corev1.ConditionStatus(c[1]), TimeoutSeconds: d.timeout(),
			})
		}
	}
	for _, c := range [][2]string{{"InfrastructureReady", "False"}, {"NodeReady", "Unknown"}} {
		if d.oneIn(3) {
			checks.UnhealthyMachineConditions = append(checks.UnhealthyMachineConditions, clusterv1.UnhealthyMachineCondition{Type: c[0], Status: metav1.ConditionStatus(c[1]), TimeoutSeconds: d.timeout()})
		}
	}
	mhc.Spec.Checks = checks
	mhc.Spec.Remediation.TriggerIf = clusterv1.MachineHealthCheckRemediationTriggerIf{}
	if !d.oneIn(3) {
		mhc.Spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.Parse(pick(d, "0", "1", "2", "3", "100", "0%", "20%", "33%", "34%", "50%", "99%", "100%", "150%")))
	}
	if d.oneIn(5) {
		mhc.Spec.Remediation.TriggerIf.UnhealthyInRange = pick(d, "[0-0]", "[0-2]", "[1-3]", "[2-2]", "[3-100]")
	}
	if delete(mhc.Annotations, clusterv1.PausedAnnotation); d.oneIn(15) {
		metav1.SetMetaDataAnnotation(&mhc.ObjectMeta, clusterv1.PausedAnnotation, pick(d, "", "true", "false"))
	}
}

func (f *fleet) addMachine(d dice, name string, initialized bool) {
	m := clusterv1.Machine{ObjectMeta: metadata(name, d.ago()), Spec: clusterv1.MachineSpec{ClusterName: key.Name, ProviderID: sandbox.ProviderID(name)}}
	m.Labels = map[string]string{clusterv1.ClusterNameLabel: key.Name, "pool": pick(d, "a", "a", "a", "b", "c")}
	if d.oneIn(20) {
		m.Labels[clusterv1.ClusterNameLabel], m.Spec.ClusterName = "other", "other"
	}
	if d.oneIn(5) {
		m.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	if !d.oneIn(8) {
		m.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: pick(d, "MachineSet", "MachineSet", "MachinePool"), Name: "owner", UID: "owner", Controller: new(true)}}
	}
	if initialized && !d.oneIn(5) {
		m.Status.NodeRef.Name = name
	}
	f.rollMachine(d, &m, initialized)
	f.machines = append(f.machines, m)
}

func (f *fleet) rollMachine(d dice, m *clusterv1.Machine, initialized bool) {
	m.Annotations = map[string]string{}
	for _, annotation := range []string{clusterv1.PausedAnnotation, clusterv1.MachineSkipRemediationAnnotation, clusterv1.RemediateMachineAnnotation} {
		if d.oneIn(14) {
			m.Annotations[annotation] = pick(d, "", "true", "false")
		}
	}
	if d.oneIn(12) {
		m.Finalizers, m.DeletionTimestamp = []string{clusterv1.MachineFinalizer}, new(d.ago())
	}
	set := func(conditionType, status, reason string, since metav1.Time) {
		meta.RemoveStatusCondition(&m.Status.Conditions, conditionType)
		m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(status), Reason: reason, LastTransitionTime: since})
	}
	set("InfrastructureReady", pick(d, "True", "True", "True", "True", "False"), "Set", d.ago())
	meta.RemoveStatusCondition(&m.Status.Conditions, "NodeReady")

	delete(f.nodes, m.Name)
	hasNode := !d.oneIn(8)
	if !m.Status.NodeRef.IsDefined() {
		hasNode = d.oneIn(3)
	}
	if !hasNode || !initialized {
		return
	}
	node := sandbox.NewNode(m.Name, time.Now().Add(-24*time.Hour).Truncate(time.Second))
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: pick[corev1.ConditionStatus](d, "True", "True", "True", "True", "False", "Unknown"), LastTransitionTime: d.ago()}
	node.Status.Conditions = []corev1.NodeCondition{ready}
	if d.oneIn(5) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
			Type: pick[corev1.NodeConditionType](d, "DiskPressure", "KernelDeadlock", "Unlisted"), Status: pick[corev1.ConditionStatus](d, "True", "True", "False"), LastTransitionTime: d.ago(),
		})
	}
	node.ObjectMeta = metadata(m.Name, m.CreationTimestamp)
	node.Namespace = ""
	f.nodes[m.Name] = node
	if set("NodeReady", string(ready.Status), "Mirrored", ready.LastTransitionTime); d.oneIn(15) {
		set("NodeReady", "Unknown", clusterv1.ConnectionDownReason, d.ago())
	}
}

// disturb changes some of a fleet on which a controller has been at work.
func (f *fleet) disturb(d dice) {
	if d.oneIn(3) {
		f.rollCluster(d)
	}
	for i := range f.checks {
		if d.oneIn(3) {
			rollCheck(d, &f.checks[i])
		} else if d.oneIn(6) {
			metav1.SetMetaDataAnnotation(&f.checks[i].ObjectMeta, clusterv1.PausedAnnotation, "")
		}
	}
	for i := range f.machines {
		if d.oneIn(2) {
			f.rollMachine(d, &f.machines[i], f.holds(clusterv1.ClusterControlPlaneInitializedCondition))
		}
	}
}

func (f *fleet) holds(conditionType string) bool {
	return meta.IsStatusConditionTrue(f.cluster.Status.Conditions, conditionType)
}
