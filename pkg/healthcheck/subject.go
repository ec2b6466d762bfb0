package healthcheck

import (
	"cmp"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// subject is one Machine while it is being decided.
type subject struct {
	MachinePlan
	// by is the check that repairs it, or nil when none that acts selects it.
	by *check
	// record is its newest record, finished or not. replaces is the open repair whose replacement it is.
	record, replaces *record
	requests         []targets.Request
	// requestsProblem is set when it may have a request that cannot be read.
	requestsProblem string
	// stands is true when a Machine that is not failed now keeps its verdict and its repair.
	stands bool
	// withdrawn tells why its mark or request goes.
	withdrawn string
	// next is the index of the step that waits to begin.
	next int
}

func (d *decision) loadSubjects() {
	machines := sortedByName(d.Machines)
	store := make([]subject, len(machines))
	assessments := make([]Assessment, 0, len(machines))
	d.subjects = make([]*subject, len(machines))
	d.plan.Machines = make([]*MachinePlan, len(machines))
	var selecting []*check
	for i, machine := range machines {
		s := &store[i]
		s.Machine, s.Node = machine, d.nodeOf(machine)
		if i == 0 || !shared(machine.Labels, machines[i-1].Labels) {
			selecting = slices.DeleteFunc(append(selecting[:0], d.checks...), func(c *check) bool { return !c.selector.Matches(labels.Set(machine.Labels)) })
		}
		first := len(assessments)
		for _, c := range selecting {
			assessments = append(assessments, Assessment{HealthCheck: c.mhc.Name, check: c})
			c.selected = append(c.selected, s)
		}
		s.Assessments = slices.Clip(assessments[first:])
		d.subjects[i], d.plan.Machines[i] = s, &s.MachinePlan
	}
}

// shared reports whether two maps are one. The cache gives the Machines of a pool the same maps, which then need one look.
func shared(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func (d *decision) subjectNamed(name string) *subject {
	i, found := slices.BinarySearchFunc(d.subjects, name, func(s *subject, name string) int { return cmp.Compare(s.Machine.Name, name) })
	if !found {
		return nil
	}
	return d.subjects[i]
}

// nodeOf also finds a Node that has joined while the core manager was too slow to set nodeRef.
func (d *decision) nodeOf(machine *clusterv1.Machine) *corev1.Node {
	if !d.initialized || d.blind {
		return nil
	}
	if name := machine.Status.NodeRef.Name; name != "" {
		return d.Workload.Nodes[name]
	}
	if machine.Spec.ProviderID == "" {
		return nil
	}
	if d.nodesByProviderID == nil {
		d.nodesByProviderID = make(map[string]*corev1.Node, len(d.Workload.Nodes))
		for _, node := range d.Workload.Nodes {
			if other := d.nodesByProviderID[node.Spec.ProviderID]; other == nil || node.Name < other.Name {
				d.nodesByProviderID[node.Spec.ProviderID] = node
			}
		}
	}
	return d.nodesByProviderID[machine.Spec.ProviderID]
}

func (s *subject) condition(conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(s.Machine.Status.Conditions, conditionType)
}

func (s *subject) isFalse(conditionType string) bool {
	condition := s.condition(conditionType)
	return condition != nil && condition.Status == metav1.ConditionFalse
}

// condemned reports whether the stored verdict is False.
func (s *subject) condemned() bool {
	return s.isFalse(clusterv1.MachineHealthCheckSucceededCondition)
}

// marked reports whether an owner would delete the Machine as it is stored.
func (s *subject) marked() bool {
	return s.condemned() && s.isFalse(clusterv1.MachineOwnerRemediatedCondition)
}

// markedByProvider reports whether the mark is a remediator's way of giving up.
func (s *subject) markedByProvider() bool {
	if !s.marked() {
		return false
	}
	// A mark that is newer than the end of a record belongs to a repair that has none.
	if r := s.record; r != nil && (r.open() || !s.condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime.After(r.FinishedAt.Time)) {
		return r.step().Type == v1beta1.StepExternal
	}
	return len(s.requests) > 0 || s.condition(clusterv1.MachineExternallyRemediatedCondition) != nil
}

func (s *subject) deleting() bool {
	return !s.Machine.DeletionTimestamp.IsZero()
}

func (s *subject) controlPlane() bool {
	_, found := s.Machine.Labels[clusterv1.MachineControlPlaneLabel]
	return found
}

// exclusion returns the annotation that takes the Machine out of every check.
func (s *subject) exclusion() string {
	for _, key := range [...]string{clusterv1.PausedAnnotation, clusterv1.MachineSkipRemediationAnnotation} {
		if annotated(s.Machine, key) {
			return key
		}
	}
	return ""
}

// open returns the Machine's unfinished record.
func (s *subject) open() *record {
	if s.record != nil && s.record.open() {
		return s.record
	}
	return nil
}

func (s *subject) assessmentBy(c *check) *Assessment {
	for i := range s.Assessments {
		if s.Assessments[i].check == c {
			return &s.Assessments[i]
		}
	}
	return nil
}

// FailureDomain returns that of the Machine, else the zone of its Node.
func (m *MachinePlan) FailureDomain() string {
	domain := cmp.Or(m.Machine.Spec.FailureDomain, m.Machine.Status.FailureDomain)
	if domain == "" && m.Node != nil {
		return m.Node.Labels[corev1.LabelTopologyZone]
	}
	return domain
}

// owner returns the controller that answers a mark. A MachinePool does not.
func (s *subject) owner() *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(s.Machine); owner != nil && owner.Kind != "MachinePool" {
		return owner
	}
	return nil
}

func (s *subject) pool() v1beta1.PoolReference {
	if name := s.Machine.Labels[clusterv1.MachineDeploymentNameLabel]; name != "" {
		return v1beta1.PoolReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineDeployment", Name: name}
	}
	if owner := metav1.GetControllerOfNoCopy(s.Machine); owner != nil {
		return v1beta1.PoolReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
	}
	return v1beta1.PoolReference{}
}

// samePool ignores the API version, which changes when a provider is upgraded.
func samePool(a, b v1beta1.PoolReference) bool {
	return a.Name != "" && a.Name == b.Name && a.Kind == b.Kind
}

func (s *subject) change() *MachineChange {
	if s.Change == nil {
		s.Change = &MachineChange{}
	}
	return s.Change
}

func nodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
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

func nodeIsReady(node *corev1.Node) bool {
	ready := nodeCondition(node, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}
