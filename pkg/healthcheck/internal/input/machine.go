package input

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/messages"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Machine is a Machine and all that is stored about it.
type Machine struct {
	// Index is its place among the Cluster's.
	Index   int
	Name    string
	Object  *clusterv1.Machine
	Cluster *Cluster
	// Peers is how many more it counts for. See targets.Snapshot.HealthyPeers.
	Peers int
	// Node is nil when there is none, and when it cannot be read.
	Node *corev1.Node
	// Namesake is a Node that has the name of its own, and the providerID of another host, or none yet.
	Namesake *corev1.Node
	// HealthChecks are those that select it.
	HealthChecks []*HealthCheck
	// FailureDomain is its own, else the zone that its Node has or had.
	FailureDomain string
	Deleting      bool
	// Exclusion is the annotation that takes it out of every check, if it has one.
	Exclusion string
	// StoredUnhealthy is true when the stored verdict is False.
	StoredUnhealthy bool
	// HasMark is true when OwnerRemediated is False. An owner acts on that once the verdict is False too.
	HasMark, HasV1Beta1Mark bool
	// RequestCondition is ExternallyRemediated, or nil.
	RequestCondition *metav1.Condition

	// Record is its open record, else its newest, else nil.
	Record *record.Record
	// MarkRecord is that of the repair in which it was marked, or nil. A remediator's mark outlasts a record that a pause closes.
	MarkRecord *record.Record
	// Records are all of its own, the oldest first.
	Records  []*record.Record
	Requests []targets.Request
	// RequestsProblem is set when it may have a request that cannot be read.
	RequestsProblem string
	// LastFailed are the checks behind a stored False verdict. One without a Name stands for any of its Reason.
	LastFailed []v1beta1.FailedCheck
}

// ReadMachine returns what a Machine and its Node tell by themselves.
func ReadMachine(object *clusterv1.Machine, node *corev1.Node) Machine {
	conditions, v1beta1Mark := object.Status.Conditions, V1Beta1Condition(object.GetV1Beta1Conditions(), clusterv1.MachineOwnerRemediatedV1Beta1Condition)
	m := Machine{
		Name: object.Name, Object: object, Node: node, Deleting: !object.DeletionTimestamp.IsZero(),
		FailureDomain:    cmp.Or(object.Spec.FailureDomain, object.Status.FailureDomain),
		StoredUnhealthy:  meta.IsStatusConditionFalse(conditions, clusterv1.MachineHealthCheckSucceededCondition),
		HasMark:          meta.IsStatusConditionFalse(conditions, clusterv1.MachineOwnerRemediatedCondition),
		HasV1Beta1Mark:   v1beta1Mark != nil && v1beta1Mark.Status == corev1.ConditionFalse,
		RequestCondition: meta.FindStatusCondition(conditions, clusterv1.MachineExternallyRemediatedCondition),
	}
	if m.FailureDomain == "" && node != nil {
		m.FailureDomain = node.Labels[corev1.LabelTopologyZone]
	}
	for _, key := range [...]string{clusterv1.MachineSkipRemediationAnnotation, clusterv1.PausedAnnotation} {
		if Annotated(object, key) {
			m.Exclusion = key
		}
	}
	return m
}

func lastFailed(m *Machine) []v1beta1.FailedCheck {
	if !m.StoredUnhealthy {
		return nil
	}
	verdict := m.Condition(clusterv1.MachineHealthCheckSucceededCondition)
	switch recorded := m.Record.Open() || m.Record.GaveUp(); {
	case recorded && len(m.Record.FailedChecks) > 0:
		return m.Record.FailedChecks
	case recorded || m.Marked() || m.LiveRequest() != nil:
		return messages.FailedChecks(*verdict)
	}
	// A repair that is held has no record yet. It has no mark or request to lose either, so the reason will do.
	return []v1beta1.FailedCheck{{Reason: v1beta1.VerdictReason(verdict.Reason), Since: verdict.LastTransitionTime}}
}

// markRecord is nil for a mark that is newer than the end of the record: that belongs to a repair that has none.
func markRecord(m *Machine) *record.Record {
	if r := m.Record; m.Marked() && r != nil && (r.Open() || !m.Condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime.After(r.FinishedAt.Time)) {
		return r
	}
	return nil
}

// Condition returns a stored condition, or nil.
func (m *Machine) Condition(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(m.Object.Status.Conditions, conditionType)
}

// FailedToStart reports whether the stored verdict is about the startup timeout.
func (m *Machine) FailedToStart() bool {
	return slices.ContainsFunc(m.LastFailed, func(failed v1beta1.FailedCheck) bool {
		return failed.Reason == clusterv1.MachineHealthCheckNodeStartupTimeoutReason
	})
}

// Marked reports whether an owner would delete the Machine as it is stored.
func (m *Machine) Marked() bool {
	return m.HasMark && m.StoredUnhealthy
}

// MarkedByRemediator reports whether the mark is a remediator's way of giving up.
func (m *Machine) MarkedByRemediator() bool {
	if m.MarkRecord != nil {
		return m.MarkRecord.Step().TemplateRef != nil
	}
	return m.Marked() && (len(m.Requests) > 0 || m.RequestCondition != nil)
}

// MarkIsRefused reports whether the owner has said that it will not act on the mark, as for an old revision or for quorum.
func (m *Machine) MarkIsRefused() bool {
	return m.Marked() && !m.Deleting && m.Condition(clusterv1.MachineOwnerRemediatedCondition).Reason == clusterv1.MachineSetMachineCannotBeRemediatedReason
}

// RecordedPolicy returns the policy under which its open or interrupted repair began, or nil.
func (m *Machine) RecordedPolicy() *v1beta1.RemediationPolicy {
	if !m.Record.Open() && !m.Record.Interrupted() {
		return nil
	}
	return m.Cluster.Policies.Recorded(m.Record.Policy, m.Record.DefaultsFrom)
}

// ControlPlane reports whether the Machine belongs to the control plane.
func (m *Machine) ControlPlane() bool {
	_, found := m.Object.Labels[clusterv1.MachineControlPlaneLabel]
	return found
}

// Owner returns the controller that answers a mark, or nil. A MachinePool does not.
func (m *Machine) Owner() *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(m.Object); owner != nil && owner.Kind != "MachinePool" {
		return owner
	}
	return nil
}

// Pool returns the Machine's MachineDeployment, else its owner.
func (m *Machine) Pool() v1beta1.PoolReference {
	if name := m.Object.Labels[clusterv1.MachineDeploymentNameLabel]; name != "" {
		return v1beta1.PoolReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineDeployment", Name: name}
	}
	if owner := metav1.GetControllerOfNoCopy(m.Object); owner != nil {
		return v1beta1.PoolReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
	}
	return v1beta1.PoolReference{}
}

// Pools returns its Pool, and its owner where that is another object.
func (m *Machine) Pools() []v1beta1.PoolReference {
	var pools []v1beta1.PoolReference
	if pool := m.Pool(); pool.Name != "" {
		pools = append(pools, pool)
	}
	if owner := metav1.GetControllerOfNoCopy(m.Object); owner != nil {
		pools = AppendNew(pools, v1beta1.PoolReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name})
	}
	return pools
}

// SamePool ignores the API version, which changes when a provider is upgraded.
func SamePool(a, b v1beta1.PoolReference) bool {
	return a.Name != "" && a.Name == b.Name && a.Kind == b.Kind
}

// V1Beta1Condition returns a condition of a deprecated list, or nil.
func V1Beta1Condition(conditions clusterv1.Conditions, conditionType clusterv1.ConditionType) *clusterv1.Condition {
	if i := slices.IndexFunc(conditions, func(c clusterv1.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return &conditions[i]
	}
	return nil
}

// NodeCondition returns nil when the Node, or its condition, is missing.
func NodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
	if node == nil {
		return nil
	}
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == conditionType {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

// NodeIsReady reports whether there is a Node, and it is Ready.
func NodeIsReady(node *corev1.Node) bool {
	ready := NodeCondition(node, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}

// StatusOf returns the present status of the condition that a check once failed the Machine for, or "" if it is absent.
func (m *Machine) StatusOf(failed v1beta1.FailedCheck) string {
	if condition := m.Condition(failed.Name); failed.Reason == clusterv1.MachineHealthCheckUnhealthyMachineReason && condition != nil {
		return string(condition.Status)
	}
	if condition := NodeCondition(m.Node, corev1.NodeConditionType(failed.Name)); failed.Reason == clusterv1.MachineHealthCheckUnhealthyNodeReason && condition != nil {
		return string(condition.Status)
	}
	return ""
}

// CannotSee reports whether a condition that failed the Machine has turned Unknown, or is absent, as when its detector has broken.
func (m *Machine) CannotSee(failed v1beta1.FailedCheck) bool {
	status := m.StatusOf(failed)
	return failed.Status != "" && failed.Name != string(corev1.NodeReady) && m.Node != nil && (status == "" || status == string(corev1.ConditionUnknown))
}
