package repair

import (
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// State is how far a repair has come. It follows from what is stored, so a restart loses none.
type State string

// The states.
const (
	// Idle has no repair.
	Idle State = "Idle"
	// Queued has a step that begins unless something holds it, and Begun one that begins in this decision.
	Queued State = "Queued"
	Begun  State = "Begun"

	// Marked waits for the Machine's owner. MarkedByRemediator does too, but the mark is not ours to withdraw.
	Marked             State = "Marked"
	MarkedByRemediator State = "MarkedByRemediator"
	// Running has a step at work, such as a request.
	Running State = "Running"
	// UnrecordedMark and UnrecordedRequest were begun by the built-in controller, or their record could not be written.
	UnrecordedMark    State = "UnrecordedMark"
	UnrecordedRequest State = "UnrecordedRequest"
	// RequestsUnreadable may have a request, and nobody can tell.
	RequestsUnreadable State = "RequestsUnreadable"

	// NotStarted has an open step, without the mark or request that should go with it.
	NotStarted State = "NotStarted"
	// StepEdited has an open step that the policy no longer has in that place.
	StepEdited        State = "StepEdited"
	TimedOut          State = "TimedOut"
	RemediatorGaveUp  State = "RemediatorGaveUp"
	RemediatorStopped State = "RemediatorStopped"
	BetweenSteps      State = "BetweenSteps"

	// OutOfSteps has just used its last step, and GaveUp has recorded that. With NoStepApplies, skipFor passes over all.
	OutOfSteps    State = "OutOfSteps"
	GaveUp        State = "GaveUp"
	NoStepApplies State = "NoStepApplies"
	// Replacing has a Machine that is being deleted. The record follows its replacement from here.
	Replacing State = "Replacing"
)

func stateOf(r Repair) State {
	switch m := r.Machine; {
	case m.Deleting && r.Record.Open():
		return Replacing
	case m.Deleting || m.By == nil:
		return Idle
	case r.Marked() && m.MarkedByRemediator():
		return MarkedByRemediator
	case r.Marked() && r.Record.Open():
		return Marked
	case r.Marked():
		return UnrecordedMark
	case m.RequestsProblem != "":
		return RequestsUnreadable
	case r.Record.GaveUp() && (len(m.By.Rules.Steps) > 0 || remediatorIsDone(r)):
		return GaveUp
	case unrecordedStep(r) >= 0:
		return UnrecordedRequest
	}
	state := stepState(r)
	switch {
	case state != Idle && state != NotStarted && state != BetweenSteps, nextStep(r) < len(r.Machine.By.Steps):
		return state
	case state == Idle:
		return NoStepApplies
	}
	return OutOfSteps
}

// stepState ends no step while Nodes cannot be read, since the next needs a live verdict.
func stepState(r Repair) State {
	if !r.Record.Open() {
		return Idle
	}
	m, open := r.Machine, r.Record.Step()
	if !r.Record.StepOpen() {
		return BetweenSteps
	}
	if int(open.Index) >= len(m.By.Steps) || !step.Same(open, m.By.Steps[open.Index]) {
		return StepEdited
	}
	seen := observeStep(r)
	switch deadline := r.Record.WithRequestedAt(seen.Since).StepDeadline(m.By.Steps); {
	case m.Cluster.Unreachable:
	case seen.Progress == step.GaveUp:
		return RemediatorGaveUp
	case seen.Progress == step.Stopped:
		return RemediatorStopped
	case !deadline.IsZero() && m.Cluster.Reached(deadline):
		return TimedOut
	}
	if seen.Progress == step.NotStarted {
		return NotStarted
	}
	return Running
}

func observeStep(r Repair) step.Observation {
	return step.Of(r.Record.Step().Type).Observe(r.Machine.Machine, r.Record.Step())
}

// nextStep returns the index of the step to begin, or the number of steps when none is left.
func nextStep(r Repair) int {
	steps, index := r.Machine.By.Steps, 0
	causedBy := func(reason v1beta1.VerdictReason) bool {
		return slices.ContainsFunc(r.Machine.Causes, func(cause check.Result) bool { return cause.Reason == reason })
	}
	if r.Record.Open() {
		last := r.Record.Step()
		causedBy, index = r.Record.CausedBy, int(last.Index)+1
		// A step that did not get its chance is tried again.
		if last.Result == "" || last.Result == v1beta1.StepWithdrawn || last.Result == v1beta1.StepHandedToOwner {
			index = min(index, len(steps)) - 1
		}
	}
	for index < len(steps) && slices.ContainsFunc(steps[index].SkipFor, causedBy) {
		index++
	}
	return index
}

// remediatorIsDone reports whether the request of a repair that gave up has run its course.
// It stays, because making it again would reset the remediator's count of retries.
func remediatorIsDone(r Repair) bool {
	request := r.Request()
	return request != nil && step.ProgressOf(*request) != step.Running &&
		slices.ContainsFunc(r.Machine.By.Steps, func(s v1beta1.Step) bool { return step.Same(r.Record.Step(), s) })
}

// unrecordedStep returns the index of the step that a request without a record belongs to, or -1.
func unrecordedStep(r Repair) int {
	request := r.Request()
	if request == nil || r.Record.Open() {
		return -1
	}
	// A request that is left from a repair that gave up begins no other.
	if r.Record != nil && r.Record.Outcome == v1beta1.OutcomeGaveUp {
		later := request.GetCreationTimestamp().After(r.Record.FinishedAt.Time) && len(r.Machine.By.Rules.Steps) == 0 && step.ProgressOf(*request) == step.Running
		if !later {
			return -1
		}
	}
	return slices.IndexFunc(r.Machine.By.Steps, func(s v1beta1.Step) bool { return input.MadeBy(*request, s.TemplateRef) })
}
