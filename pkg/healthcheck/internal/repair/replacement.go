package repair

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// adoptDeletions records the repairs whose owners were quicker than our record of them.
func adoptDeletions(h History) []*record.Record {
	var adopted []*record.Record
	for _, m := range h.cluster.Machines {
		if !m.Deleting || m.Record != nil || m.By == nil || m.By.Policy != nil || !m.Marked() {
			continue
		}
		stored, markedAt := m.Condition(clusterv1.MachineHealthCheckSucceededCondition), m.Condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime
		if reason := v1beta1.VerdictReason(stored.Reason); slices.Contains(check.Reasons, reason) {
			r := newRecord(m, []check.Result{{Key: check.Key{Reason: reason}, Message: stored.Message, Since: stored.LastTransitionTime.Time}})
			r.StartedAt = markedAt
			adopted = append(adopted, r.WithStep(0, v1beta1.Step{Type: v1beta1.StepOwner}, markedAt.Time))
		}
	}
	return adopted
}

// endDeletedSteps also forgets a replacement that has been deleted in turn.
func endDeletedSteps(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if !r.Open() || !h.Deleted(r) {
			return nil
		}
		r = r.WithStepEnded(v1beta1.StepMachineDeleted, h.cluster.Now)
		if replacement := h.cluster.Machine(r.Replacement); r.Replacement != "" && (replacement == nil || replacement.Deleting) {
			return r.With(func(r *record.Record) { r.Replacement = "" })
		}
		return r
	})
}

// AwaitsReplacement reports whether a repair's Machine is deleted, and its pool has not made up for that.
func (h History) AwaitsReplacement(r *record.Record) bool {
	return r.Open() && r.Replacement == "" && h.Deleted(r)
}

func assignReplacements(h History) []*record.Record {
	var edited []*record.Record
	for waiting := slices.DeleteFunc(slices.Clone(h.Records), func(r *record.Record) bool { return !h.AwaitsReplacement(r) }); len(waiting) > 0; {
		var ofPool, others []*record.Record
		for i, r := range waiting {
			if i == 0 || input.SamePool(r.Pool, waiting[0].Pool) {
				ofPool = append(ofPool, r)
			} else {
				others = append(others, r)
			}
		}
		edited, waiting = append(edited, assignInPool(h, ofPool)...), others
	}
	return edited
}

// assignInPool goes by the pool's size: a repair has its replacement only when the pool no longer lacks it.
func assignInPool(h History, waiting []*record.Record) []*record.Record {
	taken := map[string]bool{}
	for _, r := range h.Records {
		taken[r.Replacement] = true
	}
	members, leaving := 0, 0
	var candidates []*verdict.Machine
	for _, m := range h.cluster.Machines {
		switch {
		case !input.SamePool(m.Pool(), waiting[0].Pool):
		case m.Deleting && !h.current[m.Name].Open():
			leaving++
		case !m.Deleting:
			members += 1 + m.Peers
			if !taken[m.Name] && m.Record == nil && !m.Object.CreationTimestamp.Before(&waiting[0].StartedAt) {
				candidates = append(candidates, m)
			}
		}
	}
	// After a move every Machine looks new, but only a new one is starting.
	slices.SortStableFunc(candidates, func(a, b *verdict.Machine) int {
		return cmp.Or(verdict.TrueFirst(a.State == health.Starting, b.State == health.Starting), b.Object.CreationTimestamp.Compare(a.Object.CreationTimestamp.Time))
	})

	arrived := len(candidates)
	if pool := h.pool(waiting[0].Pool); pool.Known {
		// A pool makes nothing for a Machine that is still draining, so that gap is not one of these repairs.
		arrived = max(len(waiting)-max(pool.Replicas-members, 0), min(len(waiting)-max(pool.Replicas-members-leaving, 0), len(candidates)))
	}
	var edited []*record.Record
	for i, r := range waiting {
		switch {
		case i >= arrived:
		case i < len(candidates):
			edited = append(edited, r.With(func(r *record.Record) { r.Replacement = candidates[i].Name }))
		case !r.HasMachine:
			edited = append(edited, replaced(r, "the Machine was deleted, and no pool wants another", h.cluster.Now))
		}
	}
	return edited
}

func finishReplaced(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if !r.Open() || !h.Deleted(r) {
			return nil
		}
		switch m, now := h.cluster.Machine(r.Replacement), h.cluster.Now; {
		case m == nil || m.State == health.Healthy && !h.cluster.Reached(h.ProvenAt(r)):
		case (m.State == health.Healthy || m.By == nil) && input.NodeIsReady(m.Node):
			return replaced(r, "its replacement "+m.Name+" is healthy", now).With(func(r *record.Record) { r.ReplacementHealthy = true })
		case len(m.HealthChecks) == 0 || m.State == health.Excluded:
			// Nothing would ever end the repair, or free its slot.
			return replaced(r, "no MachineHealthCheck judges its replacement "+m.Name, now)
		case m.Record.Open():
			return replacementFailed(r, now)
		}
		return nil
	})
}

func replacementFailed(r *record.Record, now time.Time) *record.Record {
	return replaced(r, "its replacement failed too", now)
}

func replaced(r *record.Record, how string, now time.Time) *record.Record {
	return r.Finished(v1beta1.StepMachineDeleted, v1beta1.OutcomeReplaced, how, now)
}

// pool returns one that is not Known until it has been read.
func (h History) pool(ref v1beta1.PoolReference) targets.Pool {
	if ref.Name == "" || h.cluster.Snapshot.Cluster == nil {
		return targets.Pool{Known: true}
	}
	return h.cluster.Snapshot.Pools[ref]
}
