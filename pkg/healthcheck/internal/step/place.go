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
	return recorded.Result == v1beta1.StepTimedOut || recorded.Result == v1beta1.StepProviderGaveUp || recorded.Result == v1beta1.StepProviderStopped
}

// Skipped reports whether skipFor passes over a step in a repair.
func Skipped(step v1beta1.Step, r *record.Record) bool {
	return slices.ContainsFunc(step.SkipFor, r.CausedBy)
}

// Place finds a record's steps by what they are, since the list may have been edited. It returns
// which steps of the list are spent, and the place of the last recorded one, or -1.
func (l List) Place(r *record.Record) (spent []bool, last int) {
	spent, last = make([]bool, len(l.Steps)), -1
	for n, recorded := range r.Steps {
		last = -1
		for i, step := range l.Steps {
			// A skipFor that was added to the recorded step itself does not make it a later one.
			if l.Same(recorded, step) && (last < 0 || spent[last] || last < int(recorded.Index) && Skipped(l.Steps[last], r)) {
				last = i
			}
		}
		// The newest is not used up by an earlier one that an edit has left in its place.
		if last >= 0 && (Spent(recorded) || n == len(r.Steps)-1) {
			spent[last] = Spent(recorded)
		}
	}
	return spent, last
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
