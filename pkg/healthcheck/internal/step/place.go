package step

import (
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// List is the steps by which a Machine is repaired.
type List struct {
	Steps []v1beta1.Step
	// OfPolicy is false for the one step that a MachineHealthCheck implies.
	OfPolicy bool
	// Rule names the policy's rule that they are of, if any.
	Rule string
	// OverLimit are those that a repair which began now would pass over. Time alone next changes that at LimitEases.
	OverLimit  []v1beta1.StepOverLimit
	LimitEases time.Time
}

// Same reports whether a recorded step does what a step of the list would. A check's own template is
// known by its kind alone, because a ClusterClass gives it a new name at each change.
func (l List) Same(recorded v1beta1.StepRecord, step v1beta1.Step) bool {
	if recorded.TemplateRef == nil || step.TemplateRef == nil {
		return recorded.Type == step.Type
	}
	return recorded.TemplateRef.RequestKind().GroupKind() == step.TemplateRef.RequestKind().GroupKind() && (!l.OfPolicy || recorded.TemplateRef.Name == step.TemplateRef.Name)
}

// Spent reports whether a step has had its chance.
func Spent(recorded v1beta1.StepRecord) bool {
	switch recorded.Result {
	case v1beta1.StepTimedOut, v1beta1.StepProviderGaveUp, v1beta1.StepProviderStopped, v1beta1.StepApproved:
		return true
	default:
		// A repair goes on after a recovery only if that did not last.
		return recorded.Result == v1beta1.StepRecovered && record.Requested(recorded)
	}
}

// Skipped reports whether skipFor or its limit passes over a step in a repair.
func (l List) Skipped(place int, r *record.Record) bool {
	return slices.ContainsFunc(l.Steps[place].SkipFor, r.CausedBy) || l.IsOverLimit(place, r.OverLimit)
}

// Place finds a record's steps by what they are, since the list may have been edited. It returns
// which steps of the list are spent, and the place of the last recorded one, or -1.
func (l List) Place(r *record.Record) (spent []bool, last int) {
	spent, last = make([]bool, len(l.Steps)), -1
	for n, recorded := range r.Steps {
		last = -1
		for i, step := range l.Steps {
			// A skipFor that was added to the recorded step itself does not make it a later one.
			if l.Same(recorded, step) && (!isApproval(step) || l.asksTheSame(recorded, i)) && (last < 0 || spent[last] || last < int(recorded.Index) && l.Skipped(last, r)) {
				last = i
			}
		}
		// The newest is not used up by an earlier one that an edit has left in its place.
		if last >= 0 && (Spent(recorded) || n == len(r.Steps)-1) {
			spent[last] = Spent(recorded) && !asksAgain(recorded, l.Steps[last])
		}
		// An approval does not outlast a step that an edit has put before it.
		for i := last + 1; last >= 0 && i < len(l.Steps); i++ {
			spent[i] = spent[i] && !l.AsksAt(i)
		}
	}
	return spent, last
}

// WithStep returns a record in which the step at a place has begun.
func (l List) WithStep(r *record.Record, place int, now time.Time) *record.Record {
	return r.WithStep(place, l.Steps[place], now).With(func(r *record.Record) {
		r.Steps[len(r.Steps)-1].FollowedBy = l.askedAbout(place)
	})
}

// Timeout returns that of a record's last step, or 0.
func (l List) Timeout(r *record.Record) time.Duration {
	if _, last := l.Place(r); last >= 0 {
		return timers.Seconds(l.Steps[last].TimeoutSeconds)
	}
	return 0
}

// Deadline returns when a record's open step times out, or zero.
func (l List) Deadline(r *record.Record) time.Time {
	if !r.StepOpen() {
		return time.Time{}
	}
	return r.StepDeadline(l.Timeout(r))
}
