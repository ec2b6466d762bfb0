package healthcheck

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// advance moves a failed Machine's repair on.
func (d *decision) advance(s *subject) bool {
	d.needRequests(s)
	if s.marked() && !d.withdrawIfUnsafe(s) {
		d.followMark(s)
		d.describeRepair(s)
		return false
	}
	if s.requestsProblem != "" {
		s.Hold = &Hold{Rule: HeldByRequest, Message: s.requestsProblem}
		return false
	}
	if d.gaveUp(s) {
		return false
	}
	d.adoptRequest(s)
	r := s.open()
	if r != nil && r.stepOpen() && d.followStep(s, r) {
		d.describeRepair(s)
		return false
	}
	if s.next = s.nextStep(); s.next < len(s.by.steps) {
		d.endRequests(s, nil)
		return true
	}

	if r == nil {
		d.releaseSlotOf(s)
		s.Hold = &Hold{Rule: HeldByOutOfSteps, Message: "skipFor passes over every step of the policy; add a step for this cause, or repair it by hand"}
		return false
	}
	d.finish(r, r.step().Result, v1beta1.OutcomeGaveUp, "no step is left")
	d.gaveUp(s)
	return false
}

// nextStep returns the index of the step to begin, or the number of steps when none is left.
func (s *subject) nextStep() int {
	steps, index := s.by.steps, 0
	causedBy := func(reason v1beta1.VerdictReason) bool {
		return slices.ContainsFunc(s.Causes, func(cause Finding) bool { return cause.Reason == reason })
	}
	if r := s.open(); r != nil {
		causedBy = r.causedBy
		index = int(r.step().Index) + 1
		if result := r.step().Result; result == "" || result == v1beta1.StepWithdrawn || result == v1beta1.StepHandedToOwner {
			index = min(index, len(steps)) - 1
		}
	}
	for index < len(steps) && slices.ContainsFunc(steps[index].SkipFor, causedBy) {
		index++
	}
	return index
}

// followMark keeps the record true to a mark that the built-in controller or a provider wrote.
func (d *decision) followMark(s *subject) {
	r := s.open()
	switch {
	case !s.markedByProvider():
		if r == nil {
			d.addStep(d.newRecord(s, s.Causes), len(s.by.steps)-1, v1beta1.Step{Type: v1beta1.StepOwner})
		}
	case r != nil:
		d.endStep(r, v1beta1.StepHandedToOwner)
	}
}

// adoptRequest records a request that was made before the handover.
func (d *decision) adoptRequest(s *subject) {
	request := s.liveRequest()
	if request == nil || s.open() != nil {
		return
	}
	for i, step := range s.by.steps {
		if step.TemplateRef != nil && madeBy(*request, *step.TemplateRef) {
			d.addStep(d.newRecord(s, s.Causes), i, step)
			return
		}
	}
}

// adoptDeletion records a repair whose owner was quicker than our record of it.
func (d *decision) adoptDeletion(s *subject) {
	if s.record != nil || s.by == nil || !s.marked() || s.by.policy != nil {
		return
	}
	verdict := s.condition(clusterv1.MachineHealthCheckSucceededCondition)
	reason := v1beta1.VerdictReason(verdict.Reason)
	if slices.Contains(reasonWeight, reason) {
		r := d.newRecord(s, []Finding{{Reason: reason, Message: verdict.Message, Since: verdict.LastTransitionTime.Time}})
		r.StartedAt = s.condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime
		d.addStep(r, 0, v1beta1.Step{Type: v1beta1.StepOwner})
		r.step().StartedAt = r.StartedAt
		d.follow([]*record{r})
	}
}

// followStep reports whether the open step is at work. It ends a step that is over.
func (d *decision) followStep(s *subject, r *record) bool {
	step := r.step()
	if int(step.Index) >= len(s.by.steps) || !sameAction(*step, s.by.steps[step.Index]) {
		d.endStep(r, v1beta1.StepWithdrawn)
		return false
	}
	if step.Type == v1beta1.StepOwner {
		return false
	}
	d.endRequests(s, step.TemplateRef)
	request := s.liveRequest()
	var result v1beta1.StepResult
	if request != nil {
		if step.RequestedAt.IsZero() {
			step.RequestedAt = metav1.NewTime(request.GetCreationTimestamp().UTC())
		}
		result = providerResult(*request)
	}
	if deadline := r.deadline(s.by); result == "" && !deadline.IsZero() && d.reached(deadline) {
		result = v1beta1.StepTimedOut
	}
	if result == "" || d.blind {
		return request != nil
	}

	d.confirm(s)
	d.endStep(r, result)
	if result == v1beta1.StepProviderStopped {
		d.finish(r, result, v1beta1.OutcomeGaveUp, "the remediator stopped on purpose")
		return d.gaveUp(s)
	}
	if s.by.policy != nil && s.nextStep() < len(s.by.steps) {
		s.change().AfterRecords = true
	}
	return false
}

func sameAction(done v1beta1.StepRecord, step v1beta1.Step) bool {
	if done.TemplateRef == nil || step.TemplateRef == nil {
		return done.Type == v1beta1.StepOwner && step.Type == v1beta1.StepOwner
	}
	return done.TemplateRef.RequestKind().GroupKind() == step.TemplateRef.RequestKind().GroupKind()
}

// gaveUp reports whether the Machine's last repair ended in a way that a new one must not override.
func (d *decision) gaveUp(s *subject) bool {
	r := s.record
	if r == nil || r.Outcome != v1beta1.OutcomeGaveUp {
		return false
	}
	// Making the request again would reset the remediator's count of retries.
	request := s.liveRequest()
	if request != nil && request.GetCreationTimestamp().After(r.FinishedAt.Time) && len(s.by.rules.Steps) == 0 && providerResult(*request) == "" {
		// It belongs to a later repair, whose record could not be written.
		return false
	}
	done := request != nil && providerResult(*request) != "" && !r.lifted() &&
		slices.ContainsFunc(s.by.steps, func(step v1beta1.Step) bool { return sameAction(*r.step(), step) })
	if !done {
		d.endRequests(s, nil)
	}
	if r.lifted() || !done && len(s.by.rules.Steps) == 0 {
		return false
	}
	if done {
		d.recheck(recheckWhileOpen)
	}
	s.Hold = &Hold{Rule: HeldByOutOfSteps, Record: r.name, Message: fmt.Sprintf(
		"%s (last step: %s); it waits until it recovers, or until MachineRemediation %s gets the annotation %s",
		r.Message, r.step().Result, r.name, v1beta1.ResumeAnnotation)}
	return true
}
