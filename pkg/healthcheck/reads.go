package healthcheck

import (
	"cmp"
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// liveReads derives, from all that a Plan would write, the reads that must come first. No stage asks for
// one, so a new rule cannot forget to: a write is confirmed unless it is exempted here.
func liveReads(p *plan.Plan, rendered *Plan) targets.Needs {
	var needs targets.Needs
	if p.Paused {
		return needs
	}
	snapshot, judged := p.Snapshot, map[string]bool{}
	for _, r := range p.History.Records {
		changed := r.Changed() && !p.Pruned[r] && !r.OnlyAdopted()
		if changed {
			// A record tells of its Machine's health, and of its replacement's.
			judged[r.Replacement] = true
			if m := p.History.MachineOf(r); m != nil && !m.Deleting && !p.Repairs[m.Index].AtOnce {
				judged[m.Name] = true
			}
		}
		_, read := snapshot.Pools[r.Pool]
		if !read && r.Pool.Name != "" && snapshot.Cluster != nil && (p.AwaitsPool(r) || changed && restsOnPool(r)) {
			needs.Pools = input.AppendNew(needs.Pools, r.Pool)
		}
	}
	queued := func(r repair.Repair) bool { return r.State == repair.Queued || r.State == repair.Begun }
	anyQueued := slices.ContainsFunc(p.Repairs, queued)
	for i, m := range p.Machines {
		r, change := &p.Repairs[i], rendered.Machines[i].Change
		if judged[m.Name] || restsOnNode(r, change) {
			needs = withNode(needs, m)
		}
		// A request that has been deleted may still have its slot.
		lingers := anyQueued && m.Record != nil && !p.Reached(m.Record.FinishedAt.Add(repair.LingeringTime))
		if change != nil || m.State == health.Failed || m.StoredUnhealthy || m.Record.Open() || m.RequestCondition != nil || lingers {
			needs.RequestKinds = withUnread(needs.RequestKinds, snapshot.Requests, m.RequestKinds()...)
		}
		if template := r.Step().TemplateRef; template != nil {
			needs.Templates = withUnread(needs.Templates, snapshot.Templates, *template)
		}
		if queued(*r) {
			needs.Pools = withUnread(needs.Pools, snapshot.Pools, m.Pools()...)
		}
		needs.AllNodes = needs.AllNodes || r.State == repair.Begun && nodesAreCached(m.Cluster) && restsOnCount(p, m)
		if r.State == repair.Begun && !snapshot.Verified.Has(m.By.Name) {
			needs.Verify = input.AppendNew(needs.Verify, m.By.Name)
		}
	}
	for _, h := range p.HealthChecks {
		for _, ref := range h.Templates() {
			if _, known := snapshot.TemplateProblem(ref); !known {
				needs.Templates = input.AppendNew(needs.Templates, ref)
			}
		}
		needs.AllNodes = needs.AllNodes || h.Paused && h.Pause != nil && h.Pause.Ends && nodesAreCached(p.Cluster.Cluster)
	}
	// Last, or a repair that a read holds would take a slot and give it back in every pass.
	if needs.None() {
		needs.Slots = slotRequests(p)
	}
	return needs
}

func slotRequests(p *plan.Plan) (requests []targets.SlotRequest) {
	var asking []*verdict.Machine
	for i := range p.Repairs {
		if r := &p.Repairs[i]; r.State == repair.Begun && r.NeedsFleetSlot() && !p.Snapshot.Slots.Granted.Has(r.Record.Name) {
			asking = append(asking, r.Machine)
		}
	}
	isNew := func(m *verdict.Machine) bool { return p.Repairs[m.Index].Record.Interruptions.Repeats == 0 }
	goesFirst := func(m *verdict.Machine) bool { return fleetlimit.GoesFirst(m.Object, p.Snapshot.Records) }
	slices.SortStableFunc(asking, func(a, b *verdict.Machine) int {
		return cmp.Or(verdict.TrueFirst(goesFirst(a), goesFirst(b)), hold.LastTurn(a).Compare(hold.LastTurn(b)), hold.ByUrgency(a, b))
	})
	for _, m := range asking {
		r := p.Repairs[m.Index].Record
		tried := slices.ContainsFunc(r.Steps, func(step v1beta1.StepRecord) bool { return step.Type != v1beta1.StepApproval && step.Result != "" })
		requests = append(requests, targets.SlotRequest{Record: r.Name, ControlPlane: goesFirst(m), First: isNew(m) && !tried, Repeated: !isNew(m) && m.Record.Open()})
	}
	return requests
}

// restsOnNode exempts a first True verdict, which repairs nothing, and a withdrawal that no Node could change.
func restsOnNode(r *repair.Repair, change *MachineChange) bool {
	if change == nil || change.Routine {
		return false
	}
	// The verdict beside a mark is False already, and only gains the name of the hold.
	onlyWithdraws := change.Start == nil && len(change.RemoveAnnotations) == 0 && (r.Unmark && r.Machine.Marked() || len(change.Conditions)+len(change.V1Beta1Conditions) == 0)
	return !onlyWithdraws || !r.AtOnce
}

// restsOnCount reports whether a change to other Nodes could hold a repair, and the watch may have missed one.
func restsOnCount(p *plan.Plan, m *verdict.Machine) bool {
	if watch := p.Snapshot.Workload.Watch; watch != nil && watch.Current {
		return false
	}
	return slices.ContainsFunc(m.HealthChecks, func(h *input.HealthCheck) bool {
		breaker := p.HealthChecks[h.Index].Breaker
		return breaker.Min > 1 || breaker.Max < breaker.Total || h.Rules.Breaker.FailureDomain != nil || h.Rules.Breaker.Cluster != nil
	})
}

// restsOnPool reports whether a changed record has newly been given a replacement, an end without one, or a relapse.
func restsOnPool(r *record.Record) bool {
	stored := r.Loaded()
	return r.Replacement != stored.Replacement || r.Replacement == "" && r.Outcome == v1beta1.OutcomeReplaced && stored.Outcome == "" || r.Relapse != nil && stored.Relapse == nil
}

func nodesAreCached(c *input.Cluster) bool {
	return c.SeesNodes && !c.Snapshot.Workload.Listed
}

func withNode(needs targets.Needs, m *verdict.Machine) targets.Needs {
	switch name := m.Object.Status.NodeRef.Name; {
	case !nodesAreCached(m.Cluster):
	case name == "":
		// Only a list can show whether a Node has the Machine's providerID.
		needs.AllNodes = needs.AllNodes || m.Object.Spec.ProviderID != ""
	case !m.Cluster.Snapshot.Workload.Confirmed.Has(name):
		needs.Nodes = append(needs.Nodes, name)
	}
	return needs
}

func withUnread[K comparable, V any](needed []K, read map[K]V, keys ...K) []K {
	for _, key := range keys {
		if _, found := read[key]; !found {
			needed = input.AppendNew(needed, key)
		}
	}
	return needed
}
