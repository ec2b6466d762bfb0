package world

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Kinds of owner.
const (
	MachineSet  = "MachineSet"
	MachinePool = "MachinePool"
	Kubeadm     = "KubeadmControlPlane"
	// K3s deletes on the deprecated verdict alone, and Talos never answers.
	K3s   = "KThreesControlPlane"
	Talos = "TalosControlPlane"
)

// Image is how a pool's new hosts start.
type Image int

// The images.
const (
	Sound Image = iota
	JoinsLate
	NeverJoins
	NeverReady
	ProvisionsLate
	ProvisionsTooLate
)

// Pool is a set of hosts, and the controller that keeps it at its size.
type Pool struct {
	Name, OwnerKind string
	Replicas        int
	// Defers is how long its owner lets a mark wait.
	Defers time.Duration
	// Refuses answers each mark with CannotBeRemediated.
	Refuses bool
	// HangsInDeletion leaves each deleted Machine behind a hook.
	HangsInDeletion bool
	// ReusesHosts gives a new Machine the providerID and the dead Node of the one that it replaces.
	ReusesHosts bool
	// Seamless has a new Machine there before the old one has gone, and spares its Node the wait for a CNI.
	Seamless bool

	image    Image
	template int
	// vacated are the deleted hosts that have not been replaced yet.
	vacated []*Host
}

// ControlPlane reports whether the pool is the control plane.
func (p *Pool) ControlPlane() bool { return strings.HasSuffix(p.OwnerKind, "ControlPlane") }

// Kinds returns those of the pool's objects, which all have its name.
func (p *Pool) Kinds() []string {
	if p.OwnerKind == MachineSet {
		return []string{"MachineDeployment", MachineSet}
	}
	return []string{p.OwnerKind}
}

// coreManager is the part of Cluster API that fills in statuses.
type coreManager struct {
	down bool
	// initialized is false until the control plane has told the Cluster so, as after a restore.
	initialized bool
}

// Marked reports whether a Machine's owner may take it as marked.
func Marked(m *clusterv1.Machine) bool {
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil && owner.Kind == K3s {
		return slices.ContainsFunc(m.GetV1Beta1Conditions(), func(c clusterv1.Condition) bool {
			return c.Type == clusterv1.MachineHealthCheckSucceededV1Beta1Condition && c.Status == corev1.ConditionFalse
		})
	}
	return meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) &&
		meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

// Paused reports whether there is an object, and it has the annotation.
func Paused(object client.Object) bool {
	if object == nil {
		return false
	}
	_, found := object.GetAnnotations()[clusterv1.PausedAnnotation]
	return found
}

// ClusterPaused reports whether the Cluster has spec.paused, or is not there.
func (w *World) ClusterPaused() bool {
	cluster := Get[clusterv1.Cluster](w.Management, ClusterName)
	return cluster == nil || ptr.Deref(cluster.Spec.Paused, false)
}

func (w *World) editMachine(h *Host, change func(*clusterv1.Machine)) {
	edit(w.Management, MachineKind, h.Name, change)
}

func setCondition(conditions *[]metav1.Condition, conditionType string, status metav1.ConditionStatus, reason string) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: stamp(0)})
}

func (w *World) createMachine(h *Host) {
	m := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name: h.Name, Finalizers: []string{clusterv1.MachineFinalizer}, Labels: map[string]string{clusterv1.ClusterNameLabel: ClusterName, "pool": h.Pool.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: h.Pool.OwnerKind, Name: h.Pool.Name, Controller: new(true)}},
		},
		Spec: clusterv1.MachineSpec{ClusterName: ClusterName, ProviderID: h.ProviderID},
	}
	if h.Pool.ControlPlane() {
		m.Labels[clusterv1.MachineControlPlaneLabel] = ""
	} else if h.Pool.OwnerKind == MachineSet {
		m.Labels[clusterv1.MachineDeploymentNameLabel] = h.Pool.Name
	}
	if !w.Setup.ZonesByLabel {
		m.Spec.FailureDomain = h.Zone
	}
	w.Management.put(m)
}

func (w *World) linkNodes() {
	for _, m := range All[clusterv1.Machine](w.Management) {
		h := w.Host(m.Name)
		infrastructure := map[bool]metav1.ConditionStatus{true: metav1.ConditionFalse, false: metav1.ConditionTrue}[h.Provisioned.IsZero()]
		if h.slow && !PausedWithin(m, providerCatchesUp) && !meta.IsStatusConditionPresentAndEqual(m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition, infrastructure) {
			w.editMachine(h, func(m *clusterv1.Machine) {
				setCondition(&m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition, infrastructure, "Provider")
			})
		}
		if node := Get[corev1.Node](w.Nodes, h.NodeName); w.core.initialized && !m.Status.NodeRef.IsDefined() && node != nil && node.Spec.ProviderID == h.ProviderID {
			if time.Since(node.CreationTimestamp.Time) > 2*time.Second {
				w.Tell("%s: only now gets its nodeRef", h.Name)
			}
			w.editMachine(h, func(m *clusterv1.Machine) {
				m.Status.NodeRef.Name = node.Name
				setCondition(&m.Status.Conditions, clusterv1.MachineUpdatingCondition, metav1.ConditionFalse, "NotUpdating")
			})
		}
	}
}

func (w *World) runOwners() {
	for _, pool := range w.Pools {
		if w.Management.Get(pool.OwnerKind, pool.Name) == nil || Paused(w.Management.Get(pool.OwnerKind, pool.Name)) {
			continue
		}
		var members []*Host
		for _, m := range All[clusterv1.Machine](w.Management) {
			if h := w.Host(m.Name); h.Pool == pool {
				if members = append(members, h); h.Deleted.IsZero() && Marked(m) {
					w.answerMark(h, m)
				}
			}
		}
		for n := len(members); n < pool.Replicas; n++ {
			w.provision(pool)
		}
		if members = slices.DeleteFunc(members, func(h *Host) bool { return !h.Deleted.IsZero() }); len(members) > pool.Replicas {
			w.deleteMachine(members[0])
		}
	}
}

func (w *World) answerMark(h *Host, m *clusterv1.Machine) {
	mark := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	say := func(reason string) bool {
		if mark.Reason == reason {
			return false
		}
		w.editMachine(h, func(m *clusterv1.Machine) { setCondition(&m.Status.Conditions, mark.Type, mark.Status, reason) })
		return true
	}
	if mark.Reason == "CannotBeRemediated" && !h.Pool.Refuses && !w.endangersQuorum(h) {
		h.RefusalEnded = time.Now()
	}
	switch pool := h.Pool; {
	case pool.OwnerKind == Talos || pool.OwnerKind == MachinePool:
	case pool.OwnerKind != K3s && (pool.Refuses || pool.ControlPlane() && w.endangersQuorum(h)):
		say("CannotBeRemediated")
	case pool.OwnerKind != K3s && time.Since(mark.LastTransitionTime.Time) < pool.Defers:
		if say("RemediationDeferred") {
			w.After(pool.Defers, w.changed)
		}
	default:
		w.deleteMachine(h)
		pool.vacated = append(pool.vacated, h)
	}
}

func (w *World) endangersQuorum(leaving *Host) bool {
	return slices.ContainsFunc(w.Living(), func(h *Host) bool {
		return h != leaving && h.Pool == leaving.Pool && h.Ready().Last().Status != corev1.ConditionTrue
	})
}

func (w *World) deleteMachine(h *Host) {
	w.Tell("%s: its owner deletes the Machine", h.Name)
	if h.Deleted = time.Now(); h.Pool.HangsInDeletion {
		w.editMachine(h, func(m *clusterv1.Machine) {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, clusterv1.PreDrainDeleteHookAnnotationPrefix+"/backup", "")
		})
	} else {
		w.Every(25*time.Second, func() bool { return !w.finishDeletion(h) })
	}
	w.Management.remove(MachineKind, h.Name)
}

// finishDeletion also does the garbage collector's part.
func (w *World) finishDeletion(h *Host) bool {
	if w.ClusterPaused() || w.core.down {
		return false
	}
	if !h.NameTaken && !w.leavesNode(h) {
		w.removeNode(h)
	}
	if h.Pool.Seamless {
		w.provision(h.Pool)
	}
	w.Management.setFinalizers(MachineKind, h.Name)
	for _, kind := range []string{HCloud, Metal3} {
		w.Management.remove(kind, h.Name)
	}
	return true
}

func (w *World) leavesNode(h *Host) bool {
	return h.Pool.ReusesHosts && !h.NameTaken && !h.Is(InDeletion) && h.Ready().Last().Status == corev1.ConditionUnknown
}

func (w *World) provision(pool *Pool) {
	h := w.newHost(pool, w.zone(len(w.Hosts)))
	if len(pool.vacated) > 0 {
		h.Replaces, pool.vacated = pool.vacated[0], pool.vacated[1:]
		if h.Zone = h.Replaces.Zone; w.leavesNode(h.Replaces) && w.Management.Get(MachineKind, h.Replaces.Name) == nil {
			h.NodeName, h.ProviderID = h.Replaces.NodeName, h.Replaces.ProviderID
		}
	}
	w.Tell("%s: a new Machine, for Node %s", h.Name, h.NodeName)
	w.createMachine(h)
	switch pool.image {
	case NeverJoins:
	case ProvisionsLate, ProvisionsTooLate:
		h.slow, h.Provisioned = true, time.Time{}
		w.undoAfter(map[Image]time.Duration{ProvisionsLate: 13 * time.Minute, ProvisionsTooLate: 20 * time.Minute}[pool.image], func() {
			w.Tell("%s: its infrastructure is ready", h.Name)
			h.Provisioned = time.Now()
			w.changed()
			w.After(100*time.Second, func() { w.join(h) })
		})
	case JoinsLate:
		w.After(14*time.Minute, func() { w.join(h) })
	default:
		h.broken = pool.image == NeverReady
		w.After(100*time.Second, func() { w.join(h) })
	}
}

func (w *World) zone(n int) string {
	if w.Setup.Zones == 0 {
		return ""
	}
	return fmt.Sprint("zone-", n%w.Setup.Zones)
}

// writePool stores a pool's objects. drainSeconds is a field whose change makes no new Machine.
func (w *World) writePool(pool *Pool, drainSeconds int) {
	for _, kind := range pool.Kinds() {
		object := &unstructured.Unstructured{}
		if stored := w.Management.Get(kind, pool.Name); stored != nil {
			object = stored.DeepCopyObject().(*unstructured.Unstructured)
		}
		object.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind))
		object.SetName(pool.Name)
		object.Object["spec"] = map[string]any{"replicas": int64(pool.Replicas), "template": map[string]any{"spec": map[string]any{
			"version": fmt.Sprint("v1.", pool.template), "deletion": map[string]any{"nodeDrainTimeoutSeconds": int64(drainSeconds)},
		}}}
		w.Management.put(object)
	}
}
