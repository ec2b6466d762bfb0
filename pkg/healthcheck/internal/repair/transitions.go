package repair

import (
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// A transition ends in a state, or in one of these.
const (
	// same keeps the state.
	same State = "same"
	// again names the state anew, and goes through the table again.
	again State = "again"
)

// in lists states. An empty list is any.
type in []State

// transitions is the whole life of a repair. The first row that matches applies. The hold stage then takes Queued to Begun.
var transitions = []struct {
	on   Event
	from in
	do   func(Repair) Repair
	to   State
}{
	{Untouchable, in{}, keep, same},
	{Undecided, in{Running, TimedOut}, startTimeout, same},
	{Undecided, in{}, keep, same},
	{NewlyHealthy, in{}, awaitProof, Recovering},
	{NewlyHealthyInPause, in{}, awaitProofUnapproved, Recovering},
	{Healthy, in{}, finishRecovered, Idle},
	{CauseGone, in{}, withdraw, Idle},
	{Unattended, in{}, withdraw, Idle},
	{Excluded, in{}, withdrawWithVerdict, Idle},
	{Paused, in{}, withdrawForPause, Idle},
	{PolicyPaused, in{}, withdrawOurs, Idle},
	{Observed, in{}, withdrawWithVerdict, Idle},
	{Deselected, in{}, withdrawAndKeepRecord, Idle},
	{Held, in{Marked, UnrecordedMark}, withdrawMark, again},

	{Failed, in{Idle, NotStarted, BetweenSteps}, queueNextStep, Queued},
	{Failed, in{UnrecordedMark}, adoptMark, Marked},
	{Failed, in{UnrecordedRequest}, adoptRequest, again},
	{Failed, in{Marked, RequestsUnreadable, Restoring}, keep, same},
	{Failed, in{MarkedByRemediator}, leaveToOwner, same},
	{Failed, in{Running, AwaitingApproval}, followStep, same},
	{Failed, in{Approved}, endStep(v1beta1.StepApproved), again},
	{Failed, in{StepEdited}, dropStep, again},
	{Failed, in{TimedOut}, endStep(v1beta1.StepTimedOut), again},
	{Failed, in{RemediatorGaveUp}, endStep(v1beta1.StepProviderGaveUp), again},
	{Failed, in{RemediatorStopped}, giveUpWithRemediator, again},
	{Failed, in{StepBlocked}, passOverStep, again},
	{Failed, in{OutOfSteps}, giveUp, again},
	{Failed, in{GaveUp}, waitForPerson, same},
	{Failed, in{NoStepApplies}, giveUpAtOnce, again},
}

// Advance moves each repair on as far as it can go without beginning a step.
// held has, by Machine, the message of a hold that withdraws its mark.
func Advance(c *verdict.Cluster, observed []Repair, held map[string]string) []Repair {
	advanced := make([]Repair, len(observed))
	for i := range observed {
		advanced[i] = advance(c, observed[i], held[observed[i].Machine.Name])
	}
	return advanced
}

func advance(c *verdict.Cluster, r Repair, held string) Repair {
	// Each row that says "again" leads further down a repair's life, so this is ample.
	for range len(transitions) + len(r.Machine.Steps.Steps) {
		r.Event, r.Why = eventOf(c, r, held)
		next, done := apply(r)
		if !r.Event.restsOnNode() {
			next.AtOnce = true
		} else if len(next.Edited) > len(r.Edited) || len(next.DeleteRequests) > len(r.DeleteRequests) {
			next.AtOnce = false
		}
		if r = next; done {
			break
		}
	}
	if r.State == MarkedByRemediator {
		r.MarkHeldBy = held
	}
	if r.Event == Failed {
		r = withFailedChecks(disarm(r))
	}
	return r
}

func apply(r Repair) (_ Repair, done bool) {
	for _, row := range transitions {
		if row.on != r.Event || len(row.from) > 0 && !slices.Contains(row.from, r.State) {
			continue
		}
		switch r = row.do(r); row.to {
		case again:
			return r.in(stateOf(r)), false
		case same:
		default:
			r = r.in(row.to)
		}
		break
	}
	return r, true
}
