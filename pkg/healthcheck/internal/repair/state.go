package repair

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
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
	switch state := stepState(r); {
	case state != Idle && state != NotStarted && state != BetweenSteps:
		return state
	case nextStep(r) == len(r.Machine.Steps.Steps) && r.SoFar() == nil:
		return NoStepApplies
	case nextStep(r) == len(r.Machine.Steps.Steps):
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
	case m.Cluster.Unreachable:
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
	case step.Waiting, step.Approved:
		return AwaitingApproval
	default:
		return Running
	}
}

func observeStep(r Repair) step.Observation {
	return step.Of(r.Record.Step().Type).Observe(r.Machine.Machine, r.Record.Step())
}

// StepsLeft returns the places of the steps that a repair has still to try, the present one included.
func (r Repair) StepsLeft() (places []int) {
	causedBy := func(reason v1beta1.VerdictReason) bool {
		return slices.ContainsFunc(r.Machine.Causes, func(cause check.Result) bool { return cause.Reason == reason })
	}
	list, sofar := r.Machine.Steps, r.SoFar()
	spent, last, overLimit := make([]bool, len(list.Steps)), -1, r.OverLimit()
	if sofar != nil {
		causedBy = sofar.CausedBy
		spent, last = list.Place(withLapsedStep(r, sofar))
	}
	asks := func(place int) bool { return list.Steps[place].Type == v1beta1.StepApproval }
	for i, s := range list.Steps {
		switch {
		case spent[i] || slices.ContainsFunc(s.SkipFor, causedBy) || slices.Contains(overLimit, i):
		// A step that was begun goes on, though another has been put before it.
		case i == last && s.TemplateRef != nil && !slices.ContainsFunc(places, asks):
			places = slices.Insert(places, 0, i)
		default:
			places = append(places, i)
		}
	}
	return places
}

// OverLimit returns the places of the steps that their limits pass over. A repair goes by the counts at its start.
func (r Repair) OverLimit() (places []int) {
	list, found := r.Machine.Steps, r.Machine.Steps.OverLimit
	if sofar := r.SoFar(); sofar != nil {
		found = sofar.OverLimit
	}
	for i := range list.Steps {
		if list.IsOverLimit(i, found) {
			places = append(places, i)
		}
	}
	return places
}

// nextStep returns the place of the step to begin, or the number of steps when none is left.
func nextStep(r Repair) int {
	return append(r.StepsLeft(), len(r.Machine.Steps.Steps))[0]
}

// markHasStep reports whether the steps, as they are now, would have led to the Machine's mark. One that was adopted passes over those before it, but for an approval.
func markHasStep(r Repair) bool {
	steps := r.Machine.Steps.Steps
	last := len(steps) - 1
	if !step.Of(steps[last].Type).Marks() || slices.ContainsFunc(r.StepsLeft(), func(i int) bool { return steps[i].Type == v1beta1.StepApproval }) {
		return false
	}
	if !r.Record.Open() {
		return true
	}
	if r.Record.Step().TemplateRef != nil {
		return true
	}
	left, adopted := r.StepsLeft(), r.Record.Step().StartedAt.After(r.Machine.Condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime.Time)
	return slices.Contains(left, last) && (left[0] == last || adopted && last > 0 && int(r.Record.Step().Index) == last)
}

// RequestGoneTimeout is how long a step waits for the request before it: Metal3's finalizer sticks if its Machine goes first.
const RequestGoneTimeout = time.Minute

// PassOverAt returns when the next step is given up, because a deleted request has the name that its own needs. It is zero if it never is.
func (r Repair) PassOverAt(deleted time.Time) time.Time {
	if r.Record.Open() && step.Spent(r.Record.Step()) {
		return deleted.Add(RequestGoneTimeout)
	}
	if len(r.StepsLeft()) < 2 {
		return time.Time{}
	}
	// No step has timed out, so the remediator gets longer.
	var failed time.Time
	for _, cause := range r.Machine.Causes {
		failed = timers.Earliest(failed, cause.Deadline)
	}
	return timers.Latest(deleted, failed).Add(LingeringTime)
}

func nextStepIsBlocked(r Repair) bool {
	return !r.Machine.Cluster.Unreachable && slices.ContainsFunc(r.Machine.Requests, func(request targets.Request) bool {
		deleted := request.GetDeletionTimestamp()
		if deleted == nil || !input.MadeBy(request, r.Machine.Steps.Steps[nextStep(r)].TemplateRef) {
			return false
		}
		at := r.PassOverAt(deleted.Time)
		return !at.IsZero() && r.Machine.Cluster.Reached(at)
	})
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

// approvalIsLost reports whether a repair would go on by steps that ask nobody, only because its policy has gone.
func approvalIsLost(r Repair) bool {
	return (r.Record.Open() || r.Record.Interrupted() && r.Machine.Interrupted()) && r.Record.AsksApproval && nameOf(r.Machine.Policy) != r.Record.Policy && !r.Machine.Steps.AsksApproval()
}

// PolicyIsGone reports whether the policy of the Machine's record no longer covers it.
func (r Repair) PolicyIsGone() bool {
	return r.Record.Policy != "" && (r.Machine.By == nil || r.Machine.By.Policy == nil || r.Machine.By.Policy.Name != r.Record.Policy)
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
		later := request.GetCreationTimestamp().After(r.Record.FinishedAt.Time) && !list.OfPolicy && step.ProgressOf(*request) == step.Running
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
