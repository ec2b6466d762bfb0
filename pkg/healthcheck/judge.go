package healthcheck

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Both lists run from the least weighty to the most.
var (
	stateWeight  = []State{Unchecked, Healthy, Pending, Starting, Unknown, Failed}
	reasonWeight = []v1beta1.VerdictReason{
		clusterv1.MachineHealthCheckUnhealthyNodeReason,
		clusterv1.MachineHealthCheckNodeStartupTimeoutReason,
		clusterv1.MachineHealthCheckNodeDeletedReason,
		clusterv1.MachineHealthCheckUnhealthyMachineReason,
		clusterv1.MachineHealthCheckHasRemediateAnnotationReason,
	}
)

// judge joins the assessments of all checks on a Machine into one verdict, so that they never overwrite each other.
func (d *decision) judge(s *subject) {
	s.State = Unchecked
	var chosen *Assessment
	for i := range s.Assessments {
		a := &s.Assessments[i]
		d.assess(s, a)
		if !a.check.acts() {
			continue
		}
		if slices.Index(stateWeight, a.State) > slices.Index(stateWeight, s.State) {
			s.State = a.State
		}
		for _, cause := range a.Causes {
			if !slices.ContainsFunc(s.Causes, func(other Finding) bool { return other.Message == cause.Message }) {
				s.Causes = append(s.Causes, cause)
			}
		}
		if chosen == nil || s.prefers(a, chosen) {
			chosen = a
		}
	}
	if s.exclusion() != "" && len(s.Assessments) > 0 {
		s.State, s.Causes = Excluded, nil
		return
	}
	if chosen == nil {
		return
	}
	s.by, s.RepairedBy = chosen.check, chosen.HealthCheck
	slices.SortStableFunc(s.Causes, func(a, b Finding) int {
		return cmp.Compare(slices.Index(reasonWeight, b.Reason), slices.Index(reasonWeight, a.Reason))
	})

	switch {
	case s.deleting():
		s.State = Deleting
	case s.State == Failed:
	case d.awaitsReady(s):
		s.stands = true
		if s.State == Healthy {
			s.State, chosen.State = Pending, Pending
			chosen.Doubt = "its Node has not reported Ready since the repair began"
		}
	case s.State != Healthy:
		s.stands = s.keepsVerdict()
	}
}

// prefers reports whether a has a better right to repair the Machine than b, which is earlier by name.
func (s *subject) prefers(a, b *Assessment) bool {
	// A repair under way does not change hands, or another check would turn a reboot into a replacement.
	began := func(x *Assessment) bool { return s.open() != nil && s.record.HealthCheck == x.HealthCheck }
	switch {
	case began(a) && (a.State != Healthy || b.State != Failed):
		return true
	case began(b) && (b.State != Healthy || a.State != Failed):
		return false
	case (a.State == Failed) != (b.State == Failed):
		return a.State == Failed
	}
	return a.check.rank() < b.check.rank()
}

// awaitsReady keeps a request from being ended by the outage that its own reboot causes.
func (d *decision) awaitsReady(s *subject) bool {
	request := s.liveRequest()
	if request == nil || s.Node == nil || nodeIsReady(s.Node) {
		return false
	}
	if nodeCondition(s.Node, corev1.NodeReady) == nil || s.requestedAt(request).Before(s.Node.CreationTimestamp.Time) {
		return true
	}
	r := s.open()
	if r == nil {
		return false
	}
	deadline := r.deadline(s.by)
	return !deadline.IsZero() && !d.reached(deadline)
}

// keepsVerdict reports whether a Machine that is neither failed nor healthy gives no sign that the cause has gone.
func (s *subject) keepsVerdict() bool {
	// After a move, a Machine has no nodeRef for a moment.
	if r := s.open(); r != nil && r.NodeName != "" && !s.Machine.Status.NodeRef.IsDefined() {
		return true
	}
	reason := ""
	if s.condemned() {
		reason = s.condition(clusterv1.MachineHealthCheckSucceededCondition).Reason
	}
	request := s.liveRequest()
	for _, a := range s.Assessments {
		if !a.check.acts() {
			continue
		}
		joined := a.State == Starting && s.Node != nil && reason == clusterv1.MachineHealthCheckNodeStartupTimeoutReason
		if a.Doubt != "" && !joined && !s.clearedWithoutItsNode() {
			return true
		}
		for _, running := range a.Running {
			causedByRepair := request != nil && !running.Since.Before(s.requestedAt(request))
			if causedByRepair || s.movedWithin(running) {
				return true
			}
		}
	}
	return false
}

// clearedWithoutItsNode reports whether the Machine alone shows that each cause in the stored verdict has gone.
func (s *subject) clearedWithoutItsNode() bool {
	if !s.condemned() {
		return false
	}
	var gone []string
	for _, a := range s.Assessments {
		checks := a.check.mhc.Spec.Checks.UnhealthyMachineConditions
		for _, listed := range checks {
			current := s.condition(listed.Type)
			if current != nil && !uninformed(current) && !mirrorsNode(listed.Type) && !slices.ContainsFunc(checks, func(other clusterv1.UnhealthyMachineCondition) bool {
				return other.Type == listed.Type && other.Status == current.Status
			}) {
				gone = append(gone, CheckName("Machine", listed.Type, string(listed.Status)))
			}
		}
	}
	gone = append(gone, clusterv1.RemediateMachineAnnotation)
	for cause := range strings.SplitSeq(s.condition(clusterv1.MachineHealthCheckSucceededCondition).Message, "\n") {
		if !slices.ContainsFunc(gone, func(words string) bool { return strings.Contains(cause, words) }) {
			return false
		}
	}
	return true
}

// condemnedFor reports whether the stored verdict names a condition, in our words or in the built-in controller's.
func (s *subject) condemnedFor(condition string) bool {
	if !s.condemned() {
		return false
	}
	message := s.condition(clusterv1.MachineHealthCheckSucceededCondition).Message
	kind, conditionType, _ := strings.Cut(condition, " condition ")
	return strings.Contains(message, condition+" is ") || strings.Contains(message, " "+conditionType+" on "+kind+" ")
}

// movedWithin tells a condition that went from one listed status to another from one whose timeout was raised.
func (s *subject) movedWithin(running Finding) bool {
	if running.condition == "" || !s.condemnedFor(running.condition) {
		return false
	}
	verdict := s.condition(clusterv1.MachineHealthCheckSucceededCondition)
	if strings.Contains(verdict.Message, running.condition) {
		return !strings.Contains(verdict.Message, running.spell())
	}
	return running.Since.After(verdict.LastTransitionTime.Time)
}

// confirm asks for a live read of whatever Node data the Machine's verdict rests on.
func (d *decision) confirm(s *subject) {
	if !d.initialized || d.blind || d.Workload.Listed {
		return
	}
	name := s.Machine.Status.NodeRef.Name
	switch {
	case name != "":
		if needs := &d.plan.Needs; !d.Workload.Confirmed.Has(name) && (len(needs.Nodes) == 0 || needs.Nodes[len(needs.Nodes)-1] != name) {
			needs.Nodes = append(needs.Nodes, name)
		}
	case slices.ContainsFunc(s.Assessments, func(a Assessment) bool { return a.restsOnAllNodes }):
		d.plan.Needs.AllNodes = true
	}
}
