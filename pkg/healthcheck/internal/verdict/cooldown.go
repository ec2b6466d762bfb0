package verdict

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// CooldownEnd returns the end of a cooldown that began at from, or zero if none did.
func (h *HealthCheck) CooldownEnd(from time.Time) time.Time {
	if from.IsZero() {
		return from
	}
	return from.Add(timers.Seconds(h.Rules.Breaker.CooldownSeconds))
}

// timersOf returns the checks' timers, and those of the cooldowns that are running.
func timersOf(c *input.Cluster, h *HealthCheck) timers.Set {
	next, cools := timers.Set{Machines: map[types.UID]timers.Machine{}}, h.Rules.Breaker.CooldownSeconds > 0
	for _, m := range h.Machines {
		var machine timers.Machine
		if ofChecks := m.AssessmentBy(h.HealthCheck).Timers; ofChecks != nil {
			machine = *ofChecks
		}
		if cools {
			machine.Paused, machine.ResumedAt = machineCooldown(m, h)
		}
		if !machine.IsZero() {
			machine.Name = m.Name
			next.Machines[m.Object.UID] = machine
		}
	}
	stored := h.StoredTimers
	if next.Zones = zonesOf(c, h); c.Restoring() {
		// Their Machines may be still to come.
		next.Zones = stored.Zones
		for uid, machine := range stored.Machines {
			if !slices.ContainsFunc(h.Machines, func(m *Machine) bool { return m.Name == machine.Name }) {
				next.Machines[uid] = machine
			}
		}
	}
	if next = withHeldDomains(next, c, h); !cools {
		return next
	}
	if next.PolicyPaused = h.PolicyPause.Holds(c.Now); c.Unreachable {
		next.AboveRangeSince = stored.AboveRangeSince
	} else if h.Breaker.Min > 0 && h.overLimit() {
		next.AboveRangeSince = cmp.Or(stored.AboveRangeSince, timers.Start(c.Now))
	}
	if ended := disturbanceEnded(c, h); ended != "" {
		next.CooldownFrom, next.CooldownAfter = timers.Start(c.Now), ended
	} else if !c.Reached(h.CooldownEnd(stored.CooldownFrom)) {
		next.CooldownFrom, next.CooldownAfter = stored.CooldownFrom, stored.CooldownAfter
	}
	return next
}

// A blip that is shorter starts no cooldown, or a flapping Node would hold a dead one for ever.
const shortestOutage = 15 * time.Second

// disturbanceEnded tells what has ended since the last pass, and so starts a cooldown.
func disturbanceEnded(c *input.Cluster, h *HealthCheck) string {
	lasted := func(since time.Time) bool { return c.Reached(since.Add(shortestOutage)) }
	cleared := func(domain string) bool {
		return h.Outages[domain] == Outage{} && lasted(h.StoredTimers.DomainsHeldSince[domain])
	}
	switch allowed, pause := h.Stored(clusterv1.MachineHealthCheckRemediationAllowedCondition), h.PolicyPause; {
	case h.WasPaused():
		return "the pause ended"
	case h.StoredTimers.PolicyPaused && !h.PolicyPause.Holds(c.Now),
		// It may have begun and ended unseen.
		pause.Annotated && pause.Expired(c.Now) && h.StoredTimers.CooldownFrom.Before(pause.Until) && !c.Reached(h.CooldownEnd(pause.Until)):
		return "the pause of its policy ended"
	case c.Unreachable:
	case h.WasUnreachable() && lasted(h.Stored(v1beta1.WorkloadClusterReachableCondition).LastTransitionTime.Time):
		return "the connection returned"
	case h.Breaker.Min == 0 && allowed.Reason == clusterv1.MachineHealthCheckTooManyUnhealthyReason && !h.TooManyUnhealthy && lasted(allowed.LastTransitionTime.Time),
		!h.StoredTimers.AboveRangeSince.IsZero() && !h.overLimit() && lasted(h.StoredTimers.AboveRangeSince):
		return "the breaker cleared"
	case c.Restoring():
	case slices.Contains(h.StoredTimers.HeldDomains, timers.WholeCluster) && cleared(timers.WholeCluster):
		return "the Cluster's outage ended"
	case slices.ContainsFunc(h.StoredTimers.HeldDomains, cleared):
		return "a failure domain cleared"
	}
	return ""
}

func machineCooldown(m *Machine, h *HealthCheck) (paused bool, resumedAt time.Time) {
	switch stored := m.StoredTimers(h.HealthCheck); {
	case input.Annotated(m.Object, clusterv1.PausedAnnotation):
		return true, time.Time{}
	case stored.Paused:
		return false, timers.Start(m.Cluster.Now)
	case !m.Cluster.Reached(h.CooldownEnd(stored.ResumedAt)):
		return false, stored.ResumedAt
	}
	return false, time.Time{}
}
