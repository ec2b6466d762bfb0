package check

import (
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// A change that is older than this when first seen happened while nobody watched.
// The condition may have been healthy in between.
const unwatchedAfter = time.Minute

// timerName is a stored format.
func timerName(key Key) string {
	if key.Reason == UnhealthyMachine {
		return "Machine condition " + key.Name
	}
	return "Node condition " + key.Name
}

// timersOf collects the timers that the results ask for. While Nodes cannot be read, the stored ones stay.
func timersOf(m *input.Machine, h *input.HealthCheck, results []Result) *timers.Machine {
	var next timers.Machine
	for _, result := range results {
		switch {
		case result.Timer == nil:
		case result.Key == startupKey:
			next.NeverReady = result.Timer
		case result.Key == deletedKey:
			next.MissingSince = result.Timer.Since
		case next.Unhealthy == nil:
			next.Unhealthy = map[string]timers.Observation{timerName(result.Key): *result.Timer}
		default:
			next.Unhealthy[timerName(result.Key)] = *result.Timer
		}
	}
	if m.Cluster.Unreachable {
		stored := h.StoredTimers.Machines[m.Object.UID]
		next = timers.Machine{NeverReady: stored.NeverReady, MissingSince: stored.MissingSince, Unhealthy: stored.Unhealthy}
	}
	if next.IsZero() {
		return nil
	}
	return new(next)
}

// unhealthySince returns when a fault's timeout began, and the Timer for its result, if one is needed.
// changed is the fault's lastTransitionTime. Where it has none, the fault is timed from when it was first seen.
func (in Input) unhealthySince(key Key, status string, changed time.Time) (time.Time, *timers.Observation) {
	continuous := in.HealthCheck.Rules.Detection.TimeoutClock == v1beta1.ClockContinuous
	if !continuous && !changed.IsZero() {
		return changed, nil
	}
	seen := timers.Observation{Since: changed.UTC(), Status: status, Changed: changed.UTC()}
	if changed.IsZero() {
		seen.Since = timers.Start(in.Cluster.Now)
	}
	if stored := in.Timers.Unhealthy[timerName(key)]; !stored.Since.IsZero() && (continuous || stored.Status == status) && in.unbroken(stored, seen) {
		seen.Since = stored.Since.UTC()
	}
	return seen.Since, &seen
}

// unbroken reports whether a condition went straight from what was stored to what is seen now.
func (in Input) unbroken(stored, seen timers.Observation) bool {
	if stored.Status == seen.Status {
		return stored.Changed.Equal(seen.Changed)
	}
	return !in.HealthCheck.WasPaused() && !in.HealthCheck.WasUnreachable() && (seen.Changed.IsZero() || in.Cluster.Now.Sub(seen.Changed) <= unwatchedAfter)
}
