package repair

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

const (
	defaultStableSeconds = 3600
	// Doubling stops here, unless backoffSeconds is longer still.
	maxBackoff = 24 * time.Hour
)

// retryOf returns the pace.retry that a record counts under, or nil.
func (h History) retryOf(r *record.Record) *v1beta1.Retry {
	if policy := h.PolicyOf(r); policy != nil && r.Pool.Name != "" {
		return policy.Spec.Pace.Retry
	}
	return nil
}

// stableAt is when a finished repair has lasted.
func stableAt(r *record.Record, retry *v1beta1.Retry) time.Time {
	return r.FinishedAt.Add(stableTime(retry))
}

func stableTime(retry *v1beta1.Retry) time.Duration {
	return timers.Seconds(cmp.Or(ptr.Deref(retry, v1beta1.Retry{}).StableSeconds, defaultStableSeconds))
}

// repaired returns the Machine by which a repair is judged, while that has had no repair since.
func (h History) repaired(r *record.Record) *verdict.Machine {
	if r.Outcome == v1beta1.OutcomeRecovered && h.current[r.MachineName] == r {
		return h.MachineOf(r)
	}
	if h.current[r.Replacement] == nil {
		return h.cluster.Machine(r.Replacement)
	}
	return nil
}

// HoldsPool reports whether a record's relapse stops its pool, or backs it off.
func HoldsPool(r *record.Record, now time.Time) bool {
	return r.Relapse != nil && !r.Lifted() && (r.Relapse.Stopped || now.Before(r.Relapse.RetryAfter.Time))
}

// HoldsUnder reports whether a record's relapse holds its pool's Machines that a policy, which may be nil, covers.
// A stop waits for a person, and so outlasts its own policy. Taking pace.retry out of that policy ends it.
func HoldsUnder(r *record.Record, policy *v1beta1.RemediationPolicy, now time.Time) bool {
	return HoldsPool(r, now) && (policy != nil && policy.Spec.Pace.Retry != nil || r.Relapse.Stopped && !isOf(r, policy))
}

// AwaitsTemplate reports whether a new template in its pool would lift a record.
func (h History) AwaitsTemplate(r *record.Record) bool {
	return r.Relapse != nil && r.Pool.Name != "" && HoldsUnder(r, h.PolicyOf(r), h.cluster.Now)
}

func liftForNewTemplates(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if !h.AwaitsTemplate(r) {
			return nil
		}
		switch pool, stored := h.pool(r.Pool), r.Relapse.PoolTemplate; {
		case pool.RolloutAfter.After(r.Relapse.At.Time) && h.cluster.Reached(pool.RolloutAfter):
		case !pool.Known || stored == "" || stored == pool.Template:
			return nil
		case stored == pool.WholeTemplate:
			relapse := *r.Relapse
			relapse.PoolTemplate = pool.Template
			return r.With(func(r *record.Record) { r.Relapse = &relapse })
		}
		return r.WithLift(h.cluster.Now)
	})
}

// recoveredAt returns when the Machine that caused a stop, or ran out of steps, has been healthy for stableSeconds, or zero.
func (h History) recoveredAt(r *record.Record) (first time.Time) {
	if r.Lifted() || !r.GaveUp() && (r.Relapse == nil || !r.Relapse.Stopped) {
		return first
	}
	m := h.cluster.Machine(r.Replacement)
	if r.Replacement == "" {
		m = h.MachineOf(r)
	}
	if m != nil || r.Relapse == nil {
		return h.stableFrom(m, r)
	}
	// It has been deleted by hand, so any Machine that the pool has made since counts in its place.
	for _, newer := range h.cluster.Machines {
		if input.SamePool(newer.Pool(), r.Pool) && !newer.Moved() && !newer.Object.CreationTimestamp.Before(&r.Relapse.At) {
			first = instant.Earliest(first, h.stableFrom(newer, r))
		}
	}
	return first
}

func (h History) stableFrom(m *verdict.Machine, r *record.Record) time.Time {
	if m == nil || m.State != health.Healthy || !input.NodeIsReady(m.Node) || !meta.IsStatusConditionTrue(m.Object.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) {
		return time.Time{}
	}
	since := instant.Latest(ptr.Deref(r.Relapse, v1beta1.Relapse{At: r.FinishedAt}).At.Time, m.Condition(clusterv1.MachineHealthCheckSucceededCondition).LastTransitionTime.Time)
	// A blip is no failure, and so leaves the verdict as it is. A clock that is ahead tells nothing.
	if ready := input.NodeCondition(m.Node, corev1.NodeReady).LastTransitionTime.Time; h.cluster.Reached(ready) {
		since = instant.Latest(since, ready)
	}
	return since.Add(stableTime(h.retryOf(r)))
}

func liftForRecoveries(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if at := h.recoveredAt(r); !at.IsZero() && h.cluster.Reached(at) {
			return r.WithLift(h.cluster.Now)
		}
		return nil
	})
}

// forgetOutages takes back the relapse of a Machine that was only the last to return from an outage.
func forgetOutages(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if r.Relapse == nil || r.Lifted() {
			return nil
		}
		ofOutage := func(rule string, since time.Time) bool {
			return (rule == "Breaker" || rule == "FailureDomain" || rule == "ClusterOutage") && since.Before(r.Relapse.At.Add(time.Second))
		}
		// The holds go to the record of a repair that begins before the Machine is back.
		m, next := h.repaired(r), h.current[cmp.Or(r.Replacement, r.MachineName)]
		switch {
		case m != nil && m.State == health.Healthy && slices.ContainsFunc(m.StoredTimers(m.By.HealthCheck).Held, func(held timers.Held) bool { return ofOutage(held.Rule, held.Since) }):
		case next != nil && next != r && next.Outcome == v1beta1.OutcomeRecovered && slices.ContainsFunc(next.Holds, func(held v1beta1.HoldRecord) bool { return ofOutage(held.Rule, held.Since.Time) }):
		default:
			return nil
		}
		return r.With(func(r *record.Record) { r.Relapse = nil })
	})
}

// liftPools lets one resume answer all that went wrong in a pool before it.
func liftPools(h History) []*record.Record {
	justLifted := slices.DeleteFunc(slices.Clone(h.Records), func(r *record.Record) bool {
		return r.Relapse == nil || !r.Lifted() || !r.Stored.Spec.LiftedAt.IsZero()
	})
	return h.each(func(r *record.Record) *record.Record {
		if r.Relapse != nil && !r.Lifted() && slices.ContainsFunc(justLifted, func(lifted *record.Record) bool { return input.SamePool(r.Pool, lifted.Pool) }) {
			return r.WithLift(h.cluster.Now)
		}
		return nil
	})
}

// withRelapses records the repairs that did not last, one by one, because each counts for the next.
func withRelapses(h History) History {
	for _, r := range h.Records {
		m := h.repaired(r)
		if m == nil || r.Relapse != nil || m.State != health.Failed || m.InOutage(h.cluster) || m.PlannedWork(h.cluster) != nil {
			continue
		}
		// A limit deals with this host, so it need not stop its pool.
		didNotLast := func(earlier, later *record.Record) bool {
			return later.UnhealthySince.Time.Before(stableAt(earlier, h.retryOf(r)))
		}
		if r.Outcome == v1beta1.OutcomeRecovered && m.Steps.Escalates(m.Records, didNotLast) {
			continue
		}
		if retry := h.retryOf(r); retry != nil && (r.Open() || UnhealthySince(m.Causes, h.cluster.Now).Before(stableAt(r, retry))) {
			h = h.With(r.With(func(edited *record.Record) {
				edited.Relapse, edited.Policy, edited.DefaultsFrom = relapseOf(h, r, retry), nameOf(h.PolicyOf(r)), frpol.GiverOf(h.PolicyOf(r))
			}))
		}
	}
	return h
}

func relapseOf(h History, r *record.Record, retry *v1beta1.Retry) *v1beta1.Relapse {
	now, pool, inARow := h.cluster.Now, h.pool(r.Pool), int32(1)
	for _, earlier := range h.streak(r.Pool, retry) {
		if pool.Template == "" || slices.Contains([]string{"", pool.Template, pool.WholeTemplate}, earlier.Relapse.PoolTemplate) {
			inARow++
		}
	}
	relapse := &v1beta1.Relapse{At: record.Stamp(now), InARow: inARow, PoolTemplate: pool.Template, RetryAfter: record.Stamp(now), Stopped: retry.Limit > 0 && inARow >= retry.Limit}
	backoff := timers.Seconds(retry.BackoffSeconds)
	for doubled := int32(1); doubled < inARow && backoff < maxBackoff; doubled++ {
		backoff = min(2*backoff, maxBackoff)
	}
	if backoff > 0 {
		relapse.RetryAfter = metav1.NewTime(timers.Start(now).Add(backoff))
	}
	return relapse
}

// streak returns a pool's relapses since its last lasting repair, and since anything was lifted.
func (h History) streak(pool v1beta1.PoolReference, retry *v1beta1.Retry) []*record.Record {
	var streak []*record.Record
	var liftedAt time.Time
	for _, r := range h.Records {
		if input.SamePool(r.Pool, pool) && r.Relapse != nil {
			liftedAt = instant.Latest(liftedAt, r.LiftedAt.Time)
		}
	}
	for _, r := range slices.Backward(h.Records) {
		switch {
		case !input.SamePool(r.Pool, pool):
		case r.Relapse != nil:
			if !r.Lifted() && !r.Relapse.At.Time.Before(liftedAt) {
				streak = append(streak, r)
			}
		case h.lasted(r, retry):
			return streak
		}
	}
	return streak
}

// lasted reports whether a repair has brought a Machine that was healthy for stableSeconds, as far as is known yet.
func (h History) lasted(r *record.Record, retry *v1beta1.Retry) bool {
	if r.Relapse != nil || r.Outcome != v1beta1.OutcomeRecovered && !r.ReplacementHealthy || !h.cluster.Reached(stableAt(r, retry)) {
		return false
	}
	m := h.repaired(r)
	return m == nil || m.State != health.Failed || !UnhealthySince(m.Causes, h.cluster.Now).Before(stableAt(r, retry))
}
