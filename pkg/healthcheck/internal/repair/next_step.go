package repair

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These tell which steps a repair has left, and which of them comes next.

// StepsLeft returns the places of the steps that a repair has still to try, the present one included.
func (r Repair) StepsLeft() (places []int) {
	list, sofar, causedBy := r.Machine.Steps, r.SoFar(), r.Machine.CausedBy
	spent, last, limited := make([]bool, len(list.Steps)), -1, overLimit(list, sofar)
	if sofar != nil {
		causedBy = sofar.CausedBy
		spent, last = list.Place(withLapsedStep(r, sofar))
	}
	for i, s := range list.Steps {
		switch {
		case spent[i] || slices.ContainsFunc(s.SkipFor, causedBy) || slices.Contains(limited, i):
		// A step that was begun goes on, though another has been put before it.
		case i == last && s.TemplateRef != nil && !slices.ContainsFunc(places, list.AsksAt):
			places = slices.Insert(places, 0, i)
		default:
			places = append(places, i)
		}
	}
	return places
}

// OverLimit returns the places of the steps that their limits pass over. A repair goes by the counts at its start.
func (r Repair) OverLimit() []int {
	return overLimit(r.Machine.Steps, r.SoFar())
}

func overLimit(list step.List, sofar *record.Record) (places []int) {
	found := list.OverLimit
	if sofar != nil {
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
	list, left := r.Machine.Steps, r.StepsLeft()
	last := len(list.Steps) - 1
	if !step.Of(list.Steps[last].Type).Marks() || slices.ContainsFunc(left, list.AsksAt) {
		return false
	}
	if !r.Record.Open() || r.Record.Step().TemplateRef != nil {
		return true
	}
	adopted := r.Record.Step().StartedAt.After(r.Machine.Condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime.Time)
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
		failed = instant.Earliest(failed, cause.Deadline)
	}
	return instant.Latest(deleted, failed).Add(LingeringTime)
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
