package repair

import (
	"cmp"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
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
	// AwaitingApproval waits for a person, and Approved has just had the answer.
	AwaitingApproval State = "AwaitingApproval"
	Approved         State = "Approved"
	// Recovering has a healthy Machine, which has not been so for long enough yet.
	Recovering State = "Recovering"
	// UnrecordedMark and UnrecordedRequest were begun by the built-in controller, or their record could not be written.
	UnrecordedMark    State = "UnrecordedMark"
	UnrecordedRequest State = "UnrecordedRequest"
	// RequestsUnreadable may have a request, and nobody can tell.
	RequestsUnreadable State = "RequestsUnreadable"

	// NotStarted has an open step, without the mark or request that should go with it.
	NotStarted State = "NotStarted"
	// StepEdited has an open step that the policy no longer has, or skips.
	StepEdited        State = "StepEdited"
	TimedOut          State = "TimedOut"
	RemediatorGaveUp  State = "RemediatorGaveUp"
	RemediatorStopped State = "RemediatorStopped"
	BetweenSteps      State = "BetweenSteps"
	// StepBlocked has a next step whose request needs the name of one that does not go.
	StepBlocked State = "StepBlocked"

	// OutOfSteps has just used its last step, and GaveUp has recorded that. With NoStepApplies, skipFor and limits pass over all.
	OutOfSteps    State = "OutOfSteps"
	GaveUp        State = "GaveUp"
	NoStepApplies State = "NoStepApplies"
	// Restoring may have a record, a request or a policy that has not been restored yet.
	Restoring State = "Restoring"
	// Replacing has a Machine that is being deleted. The record follows its replacement from here.
	Replacing State = "Replacing"
)

func stateOf(r Repair) State {
	switch m := r.Machine; {
	case m.Deleting && r.Record.Open():
		return Replacing
	case m.Deleting || m.By == nil:
		return Idle
	case m.Cluster.Restoring() && !r.Marked():
		return Restoring
	case r.Marked() && m.MarkedByRemediator():
		return MarkedByRemediator
	case r.Marked() && r.Record.Open():
		return Marked
	case r.Marked():
		return UnrecordedMark
	case m.RequestsProblem != "":
		return RequestsUnreadable
	case waitsForPerson(r):
		return GaveUp
	case approvalIsLost(r):
		return OutOfSteps
	case unrecordedStep(r) >= 0:
		return UnrecordedRequest
	}
	state := stepState(r)
	if state != Idle && state != NotStarted && state != BetweenSteps {
		return state
	}
	switch noneLeft := len(r.StepsLeft()) == 0; {
	case noneLeft && r.SoFar() == nil:
		return NoStepApplies
	case noneLeft:
		return OutOfSteps
	case nextStepIsBlocked(r):
		return StepBlocked
	default:
		return state
	}
}

// stepState ends no step while Nodes cannot be read, since the next needs a live verdict.
func stepState(r Repair) State {
	if !r.Record.Open() {
		return Idle
	}
	m := r.Machine
	if !r.Record.StepOpen() {
		return BetweenSteps
	}
	if _, place := m.Steps.Place(r.Record); place < 0 || m.Steps.Skipped(place, r.Record) {
		return StepEdited
	}
	seen := observeStep(r)
	deadline := m.Steps.Deadline(r.Record.WithRequestedAt(seen.Since))
	if seen.Progress == step.NotStarted {
		deadline = cmp.Or(deadline, lastChance(r, r.Record))
	}
	switch {
	case m.Cluster.Unreachable || seen.Progress == step.Refused:
	case seen.Progress == step.Approved:
		return Approved
	case seen.Progress == step.GaveUp:
		return RemediatorGaveUp
	case seen.Progress == step.Stopped:
		return RemediatorStopped
	case !deadline.IsZero() && m.Cluster.Reached(deadline):
		return TimedOut
	}
	switch seen.Progress {
	case step.NotStarted:
		return NotStarted
	case step.Waiting, step.Refused, step.Approved:
		return AwaitingApproval
	default:
		return Running
	}
}

func observeStep(r Repair) step.Observation {
	return step.Of(r.Record.Step().Type).Observe(r.Machine.Machine, r.Record.Step())
}

// waitsForPerson reports whether a repair that gave up still holds. That outlasts its policy, or a mistyped label would have the Machine deleted.
func waitsForPerson(r Repair) bool {
	if !r.Record.GaveUp() {
		return false
	}
	m, result := r.Machine, r.Record.Step().Result
	switch {
	case r.PolicyIsGone():
		return true
	case r.Record.NeverBegun():
		return nextStep(r) == len(m.Steps.Steps)
	case m.Steps.OfPolicy || remediatorIsDone(r) || attemptsAreUsedUp(r, r.Record):
		return true
	}
	// Without steps, deleting the request that its remediator is done with asks for another.
	return r.Record.Policy != "" && result != v1beta1.StepProviderStopped && result != v1beta1.StepProviderGaveUp
}

// PolicyIsGone reports whether the policy of the Machine's record no longer covers it.
func (r Repair) PolicyIsGone() bool {
	return r.Record.Policy != "" && (r.Machine.By == nil || !isOf(r.Record, r.Machine.By.Policy))
}

// isOf reports whether a policy, which may be nil, is that of a record, and has the same giver of defaults.
func isOf(r *record.Record, policy *v1beta1.RemediationPolicy) bool {
	return nameOf(policy) == r.Policy && frpol.Gone(policy, r.Policy, r.DefaultsFrom) == ""
}

// remediatorIsDone reports whether the request of a repair that gave up has run its course.
// It stays, because making it again would reset the remediator's count of retries.
func remediatorIsDone(r Repair) bool {
	request := r.Request()
	_, place := r.Machine.Steps.Place(r.Record)
	return request != nil && step.ProgressOf(*request) != step.Running && (place >= 0 || r.PolicyIsGone())
}

// unrecordedStep returns the place of the step that a request without a record belongs to, or -1.
func unrecordedStep(r Repair) int {
	request, list := r.Request(), r.Machine.Steps
	if request == nil || r.Record.Open() {
		return -1
	}
	// A request that is left from a repair that gave up begins no other.
	if r.Record != nil && r.Record.Outcome == v1beta1.OutcomeGaveUp {
		made := request.GetCreationTimestamp()
		later := made.After(r.Record.FinishedAt.Time) && !list.OfPolicy && step.ProgressOf(*request) == step.Running || r.Record.Lifted() && made.After(r.Record.LiftedAt.Time)
		if !later {
			return -1
		}
	}
	// The steps that are left come first, or the request would be taken for one that skipFor passes over.
	places := r.StepsLeft()
	for i := range list.Steps {
		places = input.AppendNew(places, i)
	}
	places = slices.DeleteFunc(places, func(i int) bool { return !input.MadeBy(*request, list.Steps[i].TemplateRef) })
	for _, i := range places {
		if list.Steps[i].TemplateRef.Name == request.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation] {
			return i
		}
	}
	return append(places, -1)[0]
}
