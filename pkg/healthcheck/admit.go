package healthcheck

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Metal3's finalizer sticks if its Machine goes first, so a step waits this long for the request before it.
const requestGoneTimeout = time.Minute

// admit begins the waiting steps that nothing holds back, the most urgent first.
func (d *decision) admit(waiting []*subject) {
	slices.SortStableFunc(waiting, func(a, b *subject) int {
		return cmp.Or(
			trueFirst(annotated(a.Machine, clusterv1.RemediateMachineAnnotation), annotated(b.Machine, clusterv1.RemediateMachineAnnotation)),
			trueFirst(a.controlPlane(), b.controlPlane()),
			d.since(a.Causes).Compare(d.since(b.Causes)))
	})
	// A stop frees slots, which must be free before the first Machine asks for one.
	for _, s := range waiting {
		if hold := d.retryHold(s); hold != nil && hold.Rule == HeldByRetryLimit {
			d.vacate(s, "retries of the pool are stopped")
		}
	}
	budgets := map[*v1beta1.RemediationPolicy]*budget{}
	for _, s := range waiting {
		step := s.by.steps[s.next]
		for _, hold := range []func() *Hold{
			func() *Hold { return d.safetyHold(s) },
			func() *Hold { return d.circumstanceHold(s) },
			func() *Hold { return d.retryHold(s) },
			func() *Hold { return s.by.cooldownHold(s) },
			func() *Hold { return d.oldRequestHold(s, step) },
			func() *Hold { return d.externalHold(s, step) },
			func() *Hold { return d.paceHold(s, step, budgets) },
		} {
			if s.Hold = hold(); s.Hold != nil {
				break
			}
		}
		if s.Hold == nil {
			d.begin(s, step)
		}
	}
	d.nameSlotHolders(waiting)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// safetyHold returns the holds that also withdraw a mark which still waits for its owner.
func (d *decision) safetyHold(s *subject) *Hold {
	c := s.by
	if c.problem != nil {
		return &Hold{Rule: HeldByConfiguration, Message: c.problem.message}
	}
	if d.tripped(c) {
		return &Hold{Rule: HeldByBreaker, Message: fmt.Sprintf("the breaker of MachineHealthCheck %s is tripped; it waits until enough Machines recover, or the limit is changed", c.mhc.Name)}
	}
	if outage := c.heldDomains[s.FailureDomain()]; outage != "" {
		return &Hold{Rule: HeldByFailureDomain, Message: outage}
	}
	grace := seconds(c.rules.Detection.UpdateGraceSeconds)
	if updating := s.condition(clusterv1.MachineUpdatingCondition); grace > 0 && updating != nil && updating.Status == metav1.ConditionTrue {
		if until := updating.LastTransitionTime.Add(grace); !d.reached(until) {
			return &Hold{Rule: HeldByUpdate, Until: until, Message: "it is being updated in place, and has until " + text.Time(until)}
		}
	}
	return nil
}

func (d *decision) circumstanceHold(s *subject) *Hold {
	if d.options.Standby != "" {
		return &Hold{Rule: HeldByStandby, Message: d.options.Standby}
	}
	if d.blind {
		return &Hold{Rule: HeldByLink, Message: "it waits until the workload cluster can be reached"}
	}
	for _, object := range []metav1.Object{s.Machine, s.by.mhc} {
		if refusal, found := d.Refusals[object.GetUID()]; found {
			d.recheck(recheckWhileOpen)
			if refusal.OfRequest {
				return &Hold{Rule: HeldByRequest, Message: refusal.Message}
			}
			return &Hold{Rule: HeldByWrite, Message: refusal.Message}
		}
	}
	return nil
}

func (d *decision) oldRequestHold(s *subject, step v1beta1.Step) *Hold {
	for _, request := range s.requests {
		hold := &Hold{Rule: HeldByOldRequest, Message: fmt.Sprintf("it waits until %s %s has gone", request.GetKind(), request.GetName())}
		deleted := request.GetDeletionTimestamp()
		switch {
		case deleted == nil:
		case step.TemplateRef != nil && madeBy(request, *step.TemplateRef):
			hold.Message += ", whose name the next request needs; if it stays, look at its finalizers"
		case d.reached(deleted.Add(requestGoneTimeout)):
			continue
		default:
			hold.Until = deleted.Add(requestGoneTimeout)
			hold.Message += ", at the latest until " + text.Time(hold.Until)
		}
		d.recheck(recheckWhileGoing)
		return hold
	}
	return nil
}

func (d *decision) externalHold(s *subject, step v1beta1.Step) *Hold {
	if step.TemplateRef == nil {
		return nil
	}
	template, read := d.Templates[*step.TemplateRef]
	if !read {
		addOnce(&d.plan.Needs.Templates, *step.TemplateRef)
	}
	if template.Problem != "" {
		d.recheck(recheckWhileOpen)
		return &Hold{Rule: HeldByTemplate, Message: template.Problem}
	}
	if problem := d.Requests[step.TemplateRef.RequestKind()].Problem; problem != "" {
		d.recheck(recheckWhileOpen)
		return &Hold{Rule: HeldByRequest, Message: problem}
	}
	if !s.controlPlane() {
		return nil
	}
	// No owner guards quorum on this path.
	for _, other := range d.subjects {
		if other != s && other.controlPlane() && other.underExternalRepair() {
			d.recheck(recheckWhileOpen)
			return &Hold{Rule: HeldByControlPlane, Message: fmt.Sprintf("only one control-plane Machine has a request at a time; it waits until that of %s ends", other.Machine.Name)}
		}
	}
	return nil
}

func (s *subject) underExternalRepair() bool {
	if s.Change != nil && s.Change.Start != nil && s.Change.Start.Step.TemplateRef != nil {
		return true
	}
	return s.requestsProblem != "" || slices.ContainsFunc(s.requests, func(request targets.Request) bool { return !s.inherited(request) })
}

// vacate closes the open repairs that wait on a Machine which will not be repaired.
func (d *decision) vacate(s *subject, why string) {
	if r := s.open(); r != nil && !s.endingRequests() {
		d.finish(r, v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, why)
		s.next = s.nextStep() % len(s.by.steps)
	}
	d.releaseSlotOf(s)
}

func (d *decision) releaseSlotOf(replacement *subject) {
	if r := replacement.replaces; r != nil {
		d.finish(r, v1beta1.StepMachineDeleted, v1beta1.OutcomeReplaced, "its replacement failed too")
		replacement.replaces = nil
	}
}

func (d *decision) begin(s *subject, step v1beta1.Step) {
	d.confirm(s)
	if !d.Verified.Has(s.by.mhc.Name) {
		addOnce(&d.plan.Needs.Verify, s.by.mhc.Name)
	}
	d.releaseSlotOf(s)

	start := &Start{Step: step}
	r := s.open()
	if r == nil {
		r = d.newRecord(s, s.Causes)
		for _, cause := range s.Causes {
			if !cause.Deadline.IsZero() && (start.Due.IsZero() || cause.Deadline.Before(start.Due)) {
				start.Due = cause.Deadline
			}
		}
	}
	if len(r.Steps) == 0 || !r.stepOpen() {
		d.addStep(r, s.next, step)
	}
	r.starts, r.HealthCheck = true, s.by.mhc.Name
	if step.TemplateRef != nil {
		start.Template = d.Templates[*step.TemplateRef]
		d.recheck(recheckAfterWrite)
	}
	change := s.change()
	change.Start, change.AfterRecords = start, s.by.policy != nil
	d.describeRepair(s)
	change.Events = append(change.Events, markedEvent(s))
}
