package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// repairWarnings are about repairs that wait, or have stopped moving.
func repairWarnings(p *plan.Plan, h *verdict.HealthCheck) (w warnings) {
	for _, r := range Stops(p, h) {
		w.add("PoolStopped", "%s", describeStop(r))
		if r.Policy != "" && !slices.ContainsFunc(poolPolicies(h, r), func(policy *v1beta1.RemediationPolicy) bool {
			return frpol.Gone(policy, r.Policy, r.DefaultsFrom) == ""
		}) {
			w.add("PolicyGone", "%s %s stays stopped, though %s does not cover it any more", r.Pool.Kind, r.Pool.Name, rpol.Title(cmp.Or(frpol.Gone(h.Policy, r.Policy, r.DefaultsFrom), r.Policy)))
		}
	}
	heldBy := ""
	if limit := h.StoredTimers.DomainsHeldBy; h.OutlastsPolicy {
		heldBy = rpol.Title(text.Line(frpol.Gone(h.Policy, limit.Policy, limit.DefaultsFrom), 259))
	}
	if h.OutlastsPolicy && slices.Contains(h.Timers.HeldDomains, timers.WholeCluster) {
		w.add("PolicyGone", "The Cluster's outage stays held, though %s does not cover it any more: to have it repaired, cover it with that policy or a new one, with a higher breaker.cluster",
			heldBy)
	} else if h.OutlastsPolicy {
		w.add("PolicyGone", "Failure domain %s stays held, though %s does not cover it any more: to have it repaired, cover it with that policy or a new one, with a higher breaker.failureDomain",
			text.Line(strings.Join(h.Timers.HeldDomains, ", "), 200), heldBy)
	}
	for _, r := range p.History.Records {
		if at := p.StalledAt(r); !at.IsZero() && p.Reached(at) && showsRepair(p, h, r) {
			w.add("RepairStalled", "The repair of Machine %s has not moved since %s: %s", r.MachineName, text.Time(at.Add(-plan.StallTime)), describeStall(p, r))
		}
	}
	for _, m := range h.Machines {
		r, held := &p.Repairs[m.Index], p.Hold(m)
		if m.By != h {
			continue
		}
		if held != nil && held.Rule.Announce == hold.AsBlocked {
			w = input.AppendNew(w, warning{"RemediationBlocked", text.Cut(held.Message, maxLine)})
		}
		if r.State == repair.GaveUp && r.Event == repair.Failed && r.PolicyIsGone() {
			w.add("PolicyGone", "Machine %s goes on waiting for a person, though %s does not cover it any more: run kubectl mhc resume %[1]s to have it repaired by the steps that apply now, which may delete it", m.Name, rpol.Title(frpol.Gone(h.Policy, r.Record.Policy, r.Record.DefaultsFrom)))
		}
		if r.State == repair.GaveUp && r.Event == repair.Failed && h.Policy == nil && !r.PolicyIsGone() {
			w.add("RemediationBlocked", "Machine %s: %s", m.Name, held.Message)
		}
		if r.State == repair.Running && r.Event == repair.Failed && hasNewFault(r) {
			w.add("RequestOlderThanFault", "The request of Machine %s was made at %s for another fault, and its remediator may not act again: %s. Delete the request to have a new one made",
				m.Name, text.Time(r.Record.LastBegun()), sharedCause(m.Causes[0]))
		}
	}
	return w
}

// hasNewFault reports whether all that is wrong with a Machine began after its request was made.
func hasNewFault(r *repair.Repair) bool {
	return !slices.ContainsFunc(r.Machine.Causes, func(cause check.Result) bool {
		if cause.Since.IsZero() {
			return cause.Reason != check.NodeDeleted || r.Record.CausedBy(cause.Reason)
		}
		return !cause.Since.After(r.Record.LastBegun())
	})
}

// showsRepair leaves a repair to its own MachineHealthCheck, or to all when that has gone.
func showsRepair(p *plan.Plan, h *verdict.HealthCheck, r *record.Record) bool {
	if m := p.History.MachineOf(r); m != nil && m.By != nil {
		return m.By == h
	}
	return r.HealthCheck == h.Name || p.HealthCheck(r.HealthCheck) == nil
}

// Stops returns a record for each pool of a MachineHealthCheck's Machines whose repairs are stopped.
func Stops(p *plan.Plan, h *verdict.HealthCheck) (stops []*record.Record) {
	for _, r := range slices.Backward(p.History.Records) {
		holds := func(policy *v1beta1.RemediationPolicy) bool { return repair.HoldsUnder(r, policy, p.Now) }
		if r.Relapse != nil && r.Relapse.Stopped && !r.Lifted() && slices.ContainsFunc(poolPolicies(h, r), holds) &&
			!slices.ContainsFunc(stops, func(other *record.Record) bool { return input.SamePool(other.Pool, r.Pool) }) {
			stops = append(stops, r)
		}
	}
	return stops
}

// poolPolicies returns those under which a MachineHealthCheck's Machines in a record's pool are repaired. One may be nil.
func poolPolicies(h *verdict.HealthCheck, r *record.Record) (policies []*v1beta1.RemediationPolicy) {
	for _, m := range h.Machines {
		if input.SamePool(m.Pool(), r.Pool) {
			policies = input.AppendNew(policies, cmp.Or(m.By, h).Policy)
		}
	}
	return policies
}

func describeStop(r *record.Record) string {
	return fmt.Sprintf("Repairs in %s %s are stopped, because %d in a row did not last: fix the cause, and run kubectl mhc resume mrem/%s. The stop also ends once Machine %s, or one in its place, has been healthy for stableSeconds",
		r.Pool.Kind, r.Pool.Name, r.Relapse.InARow, r.Name, cmp.Or(r.Replacement, r.MachineName))
}

func describeStall(p *plan.Plan, r *record.Record) string {
	switch m := p.History.MachineOf(r); {
	case m != nil && m.Deleting:
		return "its deletion waits for " + deletionBlockers(m)
	case m == nil && r.Replacement != "":
		return "its replacement " + r.Replacement + " is not healthy"
	case m == nil:
		return "its pool has made no replacement"
	case p.Hold(m) != nil:
		return "it is held by " + p.Hold(m).Rule.Name
	case m.Marked() && p.Repairs[m.Index].State == repair.MarkedByRemediator && m.Owner() != nil && Repair(p, m) != "":
		return Repair(p, m)
	case m.Marked() && Repair(p, m) != "":
		return "it is " + Repair(p, m)
	case m.LiveRequest() != nil:
		return fmt.Sprintf("%s %s has not brought it back. Look at its remediator, or use a policy whose step has a timeout", m.LiveRequest().GetKind(), m.Name)
	}
	return "it is neither failed nor healthy"
}

// deletionBlockers names the hooks, else the stage that the core manager is at, and the finalizers.
func deletionBlockers(m *verdict.Machine) string {
	var blockers []string
	for _, key := range slices.Sorted(maps.Keys(m.Object.Annotations)) {
		if strings.HasPrefix(key, clusterv1.PreDrainDeleteHookAnnotationPrefix) || strings.HasPrefix(key, clusterv1.PreTerminateDeleteHookAnnotationPrefix) {
			blockers = append(blockers, "the hook "+text.Line(key, 320))
		}
	}
	for _, finalizer := range m.Object.Finalizers {
		blockers = append(blockers, "the finalizer "+text.Line(finalizer, 320))
	}
	described := strings.Join(text.First(blockers, 4), ", ")
	if deleting := m.Condition(clusterv1.MachineDeletingCondition); deleting != nil && deleting.Status == metav1.ConditionTrue {
		described += " (" + text.Line(deleting.Reason, 80) + ")"
	}
	return described
}
