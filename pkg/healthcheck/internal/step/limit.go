package step

import (
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// WithLimits returns the list with what its limits make of a Machine's records. A resume lets the count begin again.
func (l List) WithLimits(records []*record.Record, now time.Time) List {
	if len(records) == 0 || LongestLimit(l.Steps) == 0 {
		return l
	}
	had := make([][]time.Time, len(l.Steps))
	for _, r := range records {
		if r.Outcome == v1beta1.OutcomeGaveUp && input.Annotated(r.Stored, v1beta1.ResumeAnnotation) {
			clear(had)
			continue
		}
		for n, recorded := range r.Steps {
			sofar := *r
			sofar.Steps = r.Steps[:n+1]
			if _, place := l.Place(&sofar); place >= 0 && record.Requested(recorded) {
				had[place] = append(had[place], recorded.RequestedAt.Time)
			}
		}
	}
	for place, step := range l.Steps {
		if step.Limit == nil || step.TemplateRef == nil {
			continue
		}
		window := timers.Seconds(step.Limit.WithinSeconds)
		recent := slices.DeleteFunc(had[place], func(at time.Time) bool { return !at.Add(window).After(now) })
		if count := len(recent); count >= max(int(step.Limit.Count), 1) {
			l.OverLimit = append(l.OverLimit, v1beta1.StepOverLimit{Index: int32(place), TemplateRef: *step.TemplateRef, Count: int32(count)})
			l.LimitEases = instant.Earliest(l.LimitEases, recent[0].Add(window))
		}
	}
	return l
}

// IsOverLimit reports whether a step is among some that had reached their limits, and has not been edited or given a higher one since.
func (l List) IsOverLimit(place int, found []v1beta1.StepOverLimit) bool {
	step := l.Steps[place]
	return step.Limit != nil && slices.ContainsFunc(found, func(over v1beta1.StepOverLimit) bool {
		return int(over.Index) == place && over.Count >= step.Limit.Count && l.Same(v1beta1.StepRecord{TemplateRef: &over.TemplateRef}, step)
	})
}

// Escalates reports whether a Machine whose last repair did not last is on its way to a later step. records are its own, and recent tells which of them count.
func (l List) Escalates(records []*record.Record, recent func(earlier, later *record.Record) bool) bool {
	last := records[len(records)-1]
	if last.Step().Type == v1beta1.StepApproval {
		return true
	}
	_, place := l.Place(last)
	if place < 0 || place == len(l.Steps)-1 || l.Steps[place].Limit == nil {
		return false
	}
	// A window that is too short for the relapses never fills.
	inARow := 1
	for n := len(records) - 2; n >= 0 && recent(records[n], records[n+1]); n-- {
		if _, earlier := l.Place(records[n]); earlier != place {
			break
		}
		inARow++
	}
	return inARow <= int(l.Steps[place].Limit.Count) || l.IsOverLimit(place, l.OverLimit)
}

// LongestLimit returns the longest window in which any of some steps is counted, or 0.
func LongestLimit(steps []v1beta1.Step) (longest time.Duration) {
	for _, step := range steps {
		if step.Limit != nil {
			longest = max(longest, timers.Seconds(step.Limit.WithinSeconds))
		}
	}
	return longest
}
