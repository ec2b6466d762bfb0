package render

import (
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Unrepaired counts, by reason, the Machines of a MachineHealthCheck that are in trouble, and that nothing will repair though no rule holds them.
func Unrepaired(p *plan.Plan, h *verdict.HealthCheck) map[string]int {
	counts := map[string]int{}
	for _, m := range h.Machines {
		if reason := whyUnrepaired(p, h, m); reason != "" {
			counts[reason]++
		}
	}
	return counts
}

func whyUnrepaired(p *plan.Plan, h *verdict.HealthCheck, m *verdict.Machine) string {
	r := &p.Repairs[m.Index]
	switch state := m.StateUnder(h.HealthCheck); {
	case state == health.Pending:
		if first, doubts := waitOf(m, h); first == nil && len(doubts) > 0 {
			return "InDoubt"
		}
	case state == health.Starting && m.Object.Status.NodeRef.IsDefined():
		// Without a startup timeout, nothing ends the wait for a Node that is dead or never Ready.
		if first, _ := waitOf(m, h); first == nil {
			return "InDoubt"
		}
	case state != health.Failed:
	case p.Paused || h.Paused && m.State != health.Failed:
		return "Paused"
	case m.State != health.Failed:
		return "Observe"
	case m.By != h || !r.Marked() || !h.Acts():
	case m.MarkIsRefused():
		return "OwnerRefuses"
	case m.Owner() == nil:
		return "NoOwner"
	case !r.Record.Open() || p.Reached(p.StalledAt(r.Record)):
		return "OwnerWaits"
	}
	return ""
}
