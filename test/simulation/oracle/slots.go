package oracle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// inFlight reports whether a host's repair certainly has a slot.
func (o *Oracle) inFlight(h *world.Host) bool {
	m := world.Get[clusterv1.Machine](o.w.Management, h.Name)
	if m == nil || o.repairOf(h).started.IsZero() || o.w.Faults.EditedAfter(o.repairOf(h).started.Add(-slowPass), world.PolicyKind, world.CheckKind, h.Name) {
		return false
	}
	if o.repairOf(h).marked && world.Marked(m) {
		return !o.scalingReplaced(h) && !o.markIsUnanswered(m, h, time.Minute) && time.Since(h.RefusalEnded) > readToWrite
	}
	if r := o.openRecord(h); r != nil && h.Deleted.IsZero() {
		switch last := r.Spec.Steps[len(r.Spec.Steps)-1]; {
		case last.Type == v1beta1.StepApproval:
			return false
		case last.Result == v1beta1.StepRecovered && !r.Spec.HealthySince.IsZero():
			return true
		}
	}
	return h.Deleted.IsZero() && slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
		return r.Host == h && o.w.Exists(r) && r.Done.IsZero() && !world.Marked(m) && (r.Withdrawn.IsZero() || time.Since(r.Withdrawn) < 10*time.Minute)
	})
}

// scalingReplaced reports whether a pool has been scaled so that it has all its Machines, while one is still being deleted.
func (o *Oracle) scalingReplaced(h *world.Host) bool {
	members := slices.DeleteFunc(o.w.Living(), func(other *world.Host) bool { return other.Pool != h.Pool })
	return !h.Deleted.IsZero() && o.w.Faults.EditedAfter(o.repairOf(h).started, h.Pool.Name) && len(members) >= h.Pool.Replicas
}

// markIsUnanswered reports whether an owner has refused a mark, or is one that may never answer and has been silent for a time.
func (o *Oracle) markIsUnanswered(m *clusterv1.Machine, h *world.Host, silent time.Duration) bool {
	mark := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	return mark != nil && h.Deleted.IsZero() && (mark.Reason == "CannotBeRemediated" || h.Pool.OwnerKind != world.MachineSet && time.Since(mark.LastTransitionTime.Time) > silent)
}

func (o *Oracle) tooManyInFlight(s start) bool {
	policy := o.policyOf(s.machine)
	// A repair that has a slot keeps it for its later steps.
	if policy == nil || policy.Spec.Pace.MaxInFlight == nil || o.hadSlot(s.host) {
		return false
	}
	others := 0
	for _, h := range o.w.Living() {
		// The repair that made it is not over.
		if h.Replaces != nil && h != s.host && !h.WasReady() && o.repairOf(h).started.IsZero() && o.openRecord(h) == nil && time.Since(h.Born) < 9*time.Minute && o.repairOf(h.Replaces).marked &&
			!o.w.Faults.Edited.After(o.repairOf(h.Replaces).started.Add(-slowPass)) && !s.host.Pool.ControlPlane() && !o.machinesAreStale() && o.w.Faults.Migrated.Before(o.repairOf(h.Replaces).started) {
			if m := world.Get[clusterv1.Machine](o.w.Management, h.Name); m != nil && o.policyOf(m) == policy && !o.failedInFleet(m, h) {
				others++
			}
		}
	}
	for _, m := range world.All[clusterv1.Machine](o.w.Management) {
		h := o.w.Host(m.Name)
		// The control plane waits for no worker, so it may begin together with one.
		together := h.Pool.ControlPlane() && !s.host.Pool.ControlPlane() && time.Since(o.repairOf(h).started) < readToWrite
		if h != s.host && o.policyOf(m) == policy && o.inFlight(h) && (h.Pool.ControlPlane() || !s.host.Pool.ControlPlane()) && !together {
			others++
		}
	}
	return others >= policy.Spec.Pace.MaxInFlight.IntValue()
}

// failedInFleet reports whether a replacement has failed too, where a fleet's limits may keep it from taking over the slot.
func (o *Oracle) failedInFleet(m *clusterv1.Machine, h *world.Host) bool {
	return (o.fleet.mayBeFull(o, true) || o.fleet.mayBeFull(o, false)) && slices.ContainsFunc(o.checksOf(m), func(c check) bool {
		due := c.failedSince(h)
		return !due.IsZero() && time.Until(due) <= rounding
	})
}

// hadSlot reports whether a host's repair goes on with a later step, or takes over from the repair that made it.
func (o *Oracle) hadSlot(h *world.Host) bool {
	return h.Replaces != nil && o.repairOf(h).started.IsZero() ||
		slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
			last := len(r.Spec.Steps) - 1
			if last > 0 && r.Spec.Steps[last-1].Type == v1beta1.StepApproval && time.Since(r.Spec.Steps[last].StartedAt.Time) < readToWrite && r.Spec.Interruptions.Repeats == 0 {
				return false
			}
			return r.Spec.MachineName == h.Name && r.Spec.Outcome == "" && (len(r.Spec.Steps) > 1 || r.Spec.Interruptions.Repeats > 0 || time.Since(r.Spec.StartedAt.Time) > readToWrite)
		}) || o.remediatorMarked(h)
}
