package healthcheck

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Repairs stand this long in a Cluster that has left our scope, for another instance to take them over.
const takeoverTime = 30 * time.Second

// settle keeps, ends or advances the Machine's repair, and reports whether step s.next waits to begin.
func (d *decision) settle(s *subject) bool {
	switch {
	case s.deleting():
		d.adoptDeletion(s)
	case s.by == nil:
		d.abandon(s)
	case s.State == Healthy:
		d.recover(s)
	case s.State == Failed:
		return d.advance(s)
	case s.stands && d.unattended(s) != "":
		d.withdraw(s, d.unattended(s))
	case s.stands:
		d.withdrawIfUnsafe(s)
		d.describeRepair(s)
	default:
		d.causeLost(s)
	}
	return false
}

// troubled reports whether anything of a repair is on the Machine.
func (s *subject) troubled() bool {
	return s.isFalse(clusterv1.MachineOwnerRemediatedCondition) || s.liveRequest() != nil || s.open() != nil
}

// unmark removes the mark, also one that an owner wrote back and that the next False verdict would arm.
func (s *subject) unmark(why string) {
	if s.isFalse(clusterv1.MachineOwnerRemediatedCondition) {
		s.remove(clusterv1.MachineOwnerRemediatedCondition)
		s.withdrawn = why
	}
}

// conclude ends the requests, and closes the record once none can be left behind.
func (d *decision) conclude(s *subject, result v1beta1.StepResult, outcome v1beta1.Outcome, why string) {
	if s.liveRequest() != nil {
		s.withdrawn = why
	}
	d.endRequests(s, nil)
	if r := s.open(); r != nil && !s.endingRequests() && s.requestsProblem == "" {
		d.finish(r, result, outcome, why)
	}
}

func (d *decision) recover(s *subject) {
	if s.troubled() || s.condemned() {
		d.confirm(s)
	}
	const why = "the Machine is healthy again"
	s.unmark(why)
	// Metal3 gives up on the deprecated list alone.
	if mark := s.v1beta1Condition(clusterv1.MachineOwnerRemediatedCondition); mark != nil && mark.Status == corev1.ConditionFalse {
		s.remove(clusterv1.MachineOwnerRemediatedCondition)
	}
	d.conclude(s, v1beta1.StepRecovered, v1beta1.OutcomeRecovered, why)
	if r := s.record; r != nil && r.Outcome == v1beta1.OutcomeGaveUp && !r.lifted() {
		r.LiftedAt = d.stamp()
	}
}

// abandon withdraws the repair of a Machine that no check acts on any more.
func (d *decision) abandon(s *subject) {
	var why string
	dropVerdict, keepProvidersMark := true, false
	switch paused := slices.IndexFunc(s.Assessments, func(a Assessment) bool { return a.check.paused && !a.check.observes() }); {
	case s.State == Excluded:
		why = "the Machine has the annotation " + s.exclusion()
	case paused >= 0:
		a := s.Assessments[paused]
		why = fmt.Sprintf("MachineHealthCheck %s is paused", a.HealthCheck)
		dropVerdict, keepProvidersMark = a.State != Failed && a.Doubt == "", true
	case len(s.Assessments) > 0:
		why = fmt.Sprintf("MachineHealthCheck %s only observes", s.Assessments[0].HealthCheck)
		if s.condemned() {
			s.remove(clusterv1.MachineHealthCheckSucceededCondition)
		}
	case s.record != nil && (s.record.open() || s.record.Outcome == v1beta1.OutcomeGaveUp && !s.record.lifted()):
		why = "no MachineHealthCheck selects the Machine any more"
	default:
		return
	}

	if !keepProvidersMark || !s.markedByProvider() {
		s.unmark(why)
	}
	d.conclude(s, v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, why)
	if s.withdrawn != "" && dropVerdict && s.condemned() {
		s.remove(clusterv1.MachineHealthCheckSucceededCondition)
	}
	d.writeRequestCondition(s)
	// With its record closed, nothing would tell a later pass that the mark was ours.
	if r := s.record; len(s.Assessments) == 0 && s.Change != nil && r.stored.Spec.Outcome == "" {
		r.MachineRemediationSpec = *r.stored.Spec.DeepCopy()
	}
}

// causeLost withdraws the repair of a Machine that is pending or starting for reasons of its own.
func (d *decision) causeLost(s *subject) {
	if !s.troubled() {
		return
	}
	r := s.open()
	if r != nil && !r.stepOpen() && !s.marked() && s.liveRequest() == nil {
		// Between steps the repair keeps its place, or a slow reboot would start it over for ever.
		s.Repair = "its repair waits for a verdict before the next step"
		return
	}
	d.confirm(s)
	d.withdraw(s, "the cause of the repair has gone")
}

// unattended tells why a repair that would stand has nobody left to end it.
func (d *decision) unattended(s *subject) string {
	if r := s.open(); r != nil {
		if c := d.checkNamed(r.HealthCheck); c != nil && !c.acts() {
			return fmt.Sprintf("MachineHealthCheck %s is paused, or only observes", r.HealthCheck)
		}
	}
	link := meta.FindStatusCondition(s.by.mhc.Status.Conditions, v1beta1.WorkloadClusterReachableCondition)
	if d.blind && d.options.Standby != "" && link != nil && link.Reason == v1beta1.StandingByReason && d.reached(link.LastTransitionTime.Add(takeoverTime)) {
		return "no instance has the Cluster in its scope, so a recovery would go unseen"
	}
	return ""
}

func (d *decision) withdraw(s *subject, why string) {
	s.unmark(why)
	d.conclude(s, v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, why)
	if s.withdrawn != "" && s.condemned() {
		s.remove(clusterv1.MachineHealthCheckSucceededCondition)
	}
}

// withdrawIfUnsafe takes back our waiting mark when the repair would not be started now.
func (d *decision) withdrawIfUnsafe(s *subject) bool {
	if !s.marked() || s.markedByProvider() {
		return false
	}
	hold := d.safetyHold(s)
	if hold == nil {
		return false
	}
	s.unmark(hold.Message)
	if r := s.open(); r != nil && len(r.Steps) == 1 {
		d.finish(r, v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, hold.Message)
	} else if r != nil {
		d.endStep(r, v1beta1.StepWithdrawn)
	}
	return true
}
