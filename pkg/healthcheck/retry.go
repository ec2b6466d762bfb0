package healthcheck

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	defaultStableSeconds = 3600
	// Doubling stops here, unless backoffSeconds is longer still.
	maxBackoff = 24 * time.Hour
)

func (d *decision) retryOf(r *record) *v1beta1.Retry {
	if policy := d.policyOf(r); policy != nil && r.Pool.Name != "" {
		return policy.Spec.Pace.Retry
	}
	return nil
}

// stableAt is when a finished repair has lasted.
func (r *record) stableAt(retry *v1beta1.Retry) time.Time {
	return r.FinishedAt.Add(seconds(cmp.Or(retry.StableSeconds, defaultStableSeconds)))
}

// repaired returns the Machine by which the repair is judged, while that has had no repair since.
func (r *record) repaired() *subject {
	switch {
	case r.Outcome == v1beta1.OutcomeRecovered && r.machine != nil && r.machine.record == r:
		return r.machine
	case r.replacement != nil && r.replacement.record == nil:
		return r.replacement
	}
	return nil
}

// noteRelapses records the repairs that did not last, and lifts what a new template has answered.
func (d *decision) noteRelapses() {
	var relapsed []*record
	for _, r := range d.records {
		retry := d.retryOf(r)
		if retry == nil {
			continue
		}
		if r.Relapse != nil {
			if !r.lifted() && (r.Relapse.Stopped || !d.reached(r.Relapse.RetryAfter.Time)) {
				r.binding = true
				d.recheck(recheckWhileOpen)
				if pool := d.pool(r.Pool); pool.Known && pool.Template != r.Relapse.PoolTemplate && r.Relapse.PoolTemplate != "" {
					r.LiftedAt = d.stamp()
				}
			}
			continue
		}
		s := r.repaired()
		if s != nil && s.State == Failed && (r.open() || d.since(s.Causes).Before(r.stableAt(retry))) {
			d.confirm(s)
			relapsed = append(relapsed, r)
		} else if s != nil && !r.open() {
			r.binding = !d.reached(r.stableAt(retry)) || s.State == Pending
		}
	}
	d.liftPools()
	for _, r := range relapsed {
		d.noteRelapse(r, d.retryOf(r))
	}
	seen := map[v1beta1.PoolReference]bool{}
	for _, r := range d.records {
		if r.Relapse != nil && !seen[r.Pool] && d.retryOf(r) != nil {
			seen[r.Pool] = true
			for _, counted := range d.streak(r.Pool, d.retryOf(r)) {
				counted.binding = true
			}
		}
	}
}

// liftPools lets one resume answer all that went wrong in a pool before it.
func (d *decision) liftPools() {
	for _, fresh := range d.records {
		if fresh.Relapse == nil || !fresh.lifted() || !fresh.stored.Spec.LiftedAt.IsZero() {
			continue
		}
		for _, r := range d.records {
			if r.Relapse != nil && !r.lifted() && samePool(r.Pool, fresh.Pool) {
				r.LiftedAt = fresh.LiftedAt
			}
		}
	}
}

func (d *decision) noteRelapse(r *record, retry *v1beta1.Retry) {
	template := d.pool(r.Pool).Template
	inARow := int32(1)
	for _, earlier := range d.streak(r.Pool, retry) {
		if earlier.Relapse.PoolTemplate == template || template == "" || earlier.Relapse.PoolTemplate == "" {
			inARow++
		}
	}
	backoff := seconds(retry.BackoffSeconds)
	for doubled := int32(1); doubled < inARow && backoff < maxBackoff; doubled++ {
		backoff = min(2*backoff, maxBackoff)
	}
	r.Relapse = &v1beta1.Relapse{
		At: d.stamp(), InARow: inARow, PoolTemplate: template,
		RetryAfter: d.stamp(),
		Stopped:    retry.Limit > 0 && inARow >= retry.Limit,
	}
	if backoff > 0 {
		r.Relapse.RetryAfter = metav1.NewTime(d.clockStart().Add(backoff))
	}
	r.binding = true
}

// streak returns a pool's relapses since its last lasting repair, and since anything was lifted.
func (d *decision) streak(pool v1beta1.PoolReference, retry *v1beta1.Retry) []*record {
	var streak []*record
	var liftedAt time.Time
	for _, r := range d.records {
		if samePool(r.Pool, pool) && r.Relapse != nil {
			liftedAt = latest(liftedAt, r.LiftedAt.Time)
		}
	}
	for _, r := range slices.Backward(d.records) {
		switch {
		case !samePool(r.Pool, pool):
		case r.Relapse != nil:
			if !r.lifted() && !r.Relapse.At.Time.Before(liftedAt) {
				streak = append(streak, r)
			}
		case r.Outcome == v1beta1.OutcomeRecovered || r.ReplacementHealthy:
			if s := r.repaired(); (s == nil || s.State != Failed) && d.reached(r.stableAt(retry)) {
				return streak
			}
		}
	}
	return streak
}

func (d *decision) retryHold(s *subject) *Hold {
	if s.by.rules.Pace.Retry == nil {
		return nil
	}
	pool := s.pool()
	var hold *Hold
	for _, r := range d.records {
		if r.Relapse == nil || r.lifted() || !samePool(r.Pool, pool) {
			continue
		}
		history := fmt.Sprintf("repairs in %s %s that did not last: %d in a row", pool.Kind, pool.Name, r.Relapse.InARow)
		if r.Relapse.Stopped {
			return &Hold{Rule: HeldByRetryLimit, Record: r.name, Message: fmt.Sprintf(
				"%s; it waits until the pool's template changes, or until MachineRemediation %s gets the annotation %s", history, r.name, v1beta1.ResumeAnnotation)}
		}
		if until := r.Relapse.RetryAfter.Time; !d.reached(until) && (hold == nil || until.After(hold.Until)) {
			hold = &Hold{Rule: HeldByBackoff, Record: r.name, Until: until, Message: history + "; the next starts at " + text.Time(until)}
		}
	}
	return hold
}
