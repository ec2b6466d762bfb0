package repair

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// Retention limits the finished records. A zero field keeps them.
type Retention struct {
	MaxAge   time.Duration
	MaxCount int
}

// Prune returns the records that are to be deleted. One that a limit depends on stays.
// forStepLimits are those of the rest that bear on nothing but their own Machine's next steps.
func Prune(h History, retention Retention) (pruned map[*record.Record]bool, forStepLimits []*record.Record) {
	if h.cluster.Paused || h.cluster.Restoring() {
		return nil, nil
	}
	counted := sync.OnceValue(func() sets.Set[*record.Record] { return readByRetry(h) })
	pruned, finished := map[*record.Record]bool{}, 0
	for _, r := range slices.Backward(h.Records) {
		if r.Open() {
			continue
		}
		finished++
		expired := retention.MaxCount > 0 && finished > retention.MaxCount || retention.MaxAge > 0 && h.cluster.Reached(r.FinishedAt.Add(retention.MaxAge))
		switch {
		case !expired || r.Stored != nil && r.Stored.DeletionTimestamp != nil || stillNeeded(h, r) || counted().Has(r):
		case h.cluster.Reached(h.countsForStepsUntil(r)):
			pruned[r] = true
		case r.Relapse == nil:
			forStepLimits = append(forStepLimits, r)
		}
	}
	// A Machine's newest record stays while an older one does, which would otherwise be blamed for its next failure.
	for _, r := range h.Records {
		if pruned[r] {
			continue
		}
		if delete(pruned, h.current[r.Replacement]); r.HasMachine {
			delete(pruned, h.current[r.MachineName])
		}
	}
	return pruned, forStepLimits
}

func stillNeeded(h History, r *record.Record) bool {
	// Its end is written first, since that is what frees its slot and is counted.
	if r.Stored != nil && r.Stored.Spec.Outcome == "" {
		return true
	}
	// A Machine that is still unhealthy may have a request or a mark that only its record explains.
	if m := h.MachineOf(r); h.current[r.MachineName] == r && (m.StoredUnhealthy || m.State != health.Healthy && r.Outcome != v1beta1.OutcomeRecovered || m.State == health.Failed || r.GaveUp() || r.Interrupted()) {
		return true
	}
	// A lift is written first, since it cuts the pool's streak.
	return r.Stored == nil || r.Relapse != nil && r.Changed() || h.AwaitsTemplate(r) || !h.cluster.Reached(h.countsForOthersUntil(r))
}

// RateCountsUntil returns until when a repair counts for a pace.rate, which may be nil, or zero. Its start has lost up to a second to rounding.
func RateCountsUntil(r *record.Record, rate *v1beta1.Rate) time.Time {
	if rate == nil || r.BegunAt().IsZero() {
		return time.Time{}
	}
	return r.BegunAt().Add(timers.Seconds(rate.PerSeconds) + time.Second)
}

// countsUntil returns until when a finished repair counts for a limit, or zero.
func (h History) countsUntil(r *record.Record) time.Time {
	if r.Open() {
		return time.Time{}
	}
	return instant.Latest(h.countsForOthersUntil(r), h.countsForStepsUntil(r))
}

// countsForOthersUntil is about the limits that Machines share.
func (h History) countsForOthersUntil(r *record.Record) time.Time {
	var until time.Time
	p := h.PolicyOf(r)
	// A request that is deleted may go on acting, and so keeps its slot and its turn in the control plane.
	if r.HasMachine && (r.ControlPlane || p != nil && p.Spec.Pace.MaxInFlight != nil) && slices.ContainsFunc(r.Steps, record.Requested) {
		until = r.FinishedAt.Add(LingeringTime)
	}
	if p == nil {
		return until
	}
	until = instant.Latest(until, RateCountsUntil(r, p.Spec.Pace.Rate))
	if window := h.cluster.Policies.LongestRate(); window > 0 {
		// After a move the fleet's counts are rebuilt from it.
		until = instant.Latest(until, r.FinishedAt.Add(window))
	}
	return until
}

// countsForStepsUntil is about the limits of its own Machine's steps.
func (h History) countsForStepsUntil(r *record.Record) time.Time {
	p := h.PolicyOf(r)
	if p == nil || !r.HasMachine {
		return time.Time{}
	}
	window := step.LongestLimit(p.Spec.Steps)
	for _, rule := range p.Spec.Rules {
		window = max(window, step.LongestLimit(rule.Steps))
	}
	if window == 0 {
		return time.Time{}
	}
	return r.FinishedAt.Add(window)
}

// Deadlines returns the instants at which time alone changes what a record means. Some may be past, or zero.
func Deadlines(h History, r *record.Record, retention Retention) []time.Time {
	var deadlines []time.Time
	for _, at := range [...]time.Time{h.recoveredAt(r), h.ProvenAt(r), h.countsUntil(r), h.unseenCauseEnds(r)} {
		if !h.cluster.Reached(at) {
			deadlines = append(deadlines, at)
		}
	}
	if r.Relapse != nil && !r.Lifted() {
		deadlines = append(deadlines, r.Relapse.RetryAfter.Time)
	}
	if retry := h.retryOf(r); retry != nil && !r.Open() {
		deadlines = append(deadlines, stableAt(r, retry))
	}
	if retention.MaxAge > 0 && !r.Open() {
		deadlines = append(deadlines, r.FinishedAt.Add(retention.MaxAge))
	}
	return deadlines
}
