package healthcheck

import (
	"cmp"
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// followReplacements carries the repairs whose Machines are deleted through to their end.
func (d *decision) followReplacements() {
	var deleted []*record
	for _, r := range d.records {
		if r.open() && (r.machine == nil || r.machine.deleting()) {
			deleted = append(deleted, r)
		}
	}
	d.follow(deleted)
}

func (d *decision) follow(deleted []*record) {
	for _, r := range deleted {
		d.endStep(r, v1beta1.StepMachineDeleted)
		if r.replacement == nil || r.replacement.deleting() {
			r.Replacement, r.replacement = "", nil
		}
	}
	for unassigned := slices.DeleteFunc(slices.Clone(deleted), func(r *record) bool { return r.replacement != nil }); len(unassigned) > 0; {
		var ofPool, others []*record
		for i, r := range unassigned {
			if i == 0 || samePool(r.Pool, unassigned[0].Pool) {
				ofPool = append(ofPool, r)
			} else {
				others = append(others, r)
			}
		}
		d.assignReplacements(ofPool)
		unassigned = others
	}
	for _, r := range deleted {
		switch s := r.replacement; {
		case s == nil || !r.open():
		case s.State == Healthy || s.by == nil && nodeIsReady(s.Node):
			d.confirm(s)
			r.ReplacementHealthy = true
			d.finish(r, v1beta1.StepMachineDeleted, v1beta1.OutcomeReplaced, "its replacement "+r.Replacement+" is healthy")
		case len(s.Assessments) == 0 || s.State == Excluded:
			// Nothing would ever end the repair, or free its slot.
			d.finish(r, v1beta1.StepMachineDeleted, v1beta1.OutcomeReplaced, "no MachineHealthCheck judges its replacement "+r.Replacement)
		default:
			s.replaces = r
			if s.open() != nil {
				d.releaseSlotOf(s)
			}
		}
	}
}

func (d *decision) pool(ref v1beta1.PoolReference) targets.Pool {
	if ref.Name == "" || d.Cluster == nil {
		return targets.Pool{Known: true}
	}
	pool, read := d.Pools[ref]
	if !read {
		addOnce(&d.plan.Needs.Pools, ref)
	}
	return pool
}

// assignReplacements goes by the pool's size: a repair has its replacement only when the pool no longer lacks it.
func (d *decision) assignReplacements(waiting []*record) {
	pool := d.pool(waiting[0].Pool)
	taken := map[*subject]bool{}
	for _, r := range d.records {
		taken[r.replacement] = true
	}
	members, leaving := 0, 0
	var candidates []*subject
	for _, s := range d.subjects {
		switch {
		case !samePool(s.pool(), waiting[0].Pool):
		case s.deleting() && s.open() == nil:
			leaving++
		case !s.deleting():
			members++
			if !taken[s] && s.record == nil && !s.Machine.CreationTimestamp.Before(&waiting[0].StartedAt) {
				candidates = append(candidates, s)
			}
		}
	}
	// After a move every Machine looks new, but only a new one is starting.
	slices.SortStableFunc(candidates, func(a, b *subject) int {
		return cmp.Or(trueFirst(a.State == Starting, b.State == Starting), b.Machine.CreationTimestamp.Compare(a.Machine.CreationTimestamp.Time))
	})

	arrived := len(candidates)
	if pool.Known {
		// A pool makes nothing for a Machine that is still draining, so that gap is not one of these repairs.
		arrived = max(len(waiting)-max(pool.Replicas-members, 0), min(len(waiting)-max(pool.Replicas-members-leaving, 0), len(candidates)))
	}
	for i, r := range waiting {
		switch {
		case i >= arrived:
			d.recheck(recheckWhileOpen)
		case i < len(candidates):
			r.Replacement, r.replacement = candidates[i].Machine.Name, candidates[i]
		case r.machine == nil:
			d.finish(r, v1beta1.StepMachineDeleted, v1beta1.OutcomeReplaced, "the Machine was deleted, and no pool wants another")
		}
	}
}
