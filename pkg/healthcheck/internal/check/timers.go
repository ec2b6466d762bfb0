package check

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A timer runs on through a gap in the watch that ended this soon after the timer was stored. No Node has recovered in so short a time.
const quickRestart = 20 * time.Second

// timerName is a stored format.
func timerName(key Key) string {
	if key.Reason == UnhealthyMachine {
		return "Machine condition " + key.Name
	}
	return "Node condition " + key.Name
}

// storedTimers gives a check that has none for a Machine, as a new one, what the others know of its Node and cannot be seen again.
func storedTimers(m *input.Machine, h *input.HealthCheck) timers.Machine {
	own := m.StoredTimers(h)
	if len(m.HealthChecks) == 1 || !own.IsZero() {
		return own
	}
	for _, other := range m.HealthChecks {
		if other.Paused || other.WasPaused() {
			continue
		}
		known := m.StoredTimers(other)
		own.NeverReady, own.InheritedNodeAt = cmp.Or(own.NeverReady, known.NeverReady), instant.Latest(own.InheritedNodeAt, known.InheritedNodeAt)
		own.BehindSeconds = max(own.BehindSeconds, known.BehindSeconds)
		for name, seen := range known.Unhealthy {
			if seen.Skewed && listsTimer(h, name, seen.Status) {
				// A continuous timer is of the statuses that the other check lists.
				seen.Since = seen.Began()
				own.Unhealthy = with(own.Unhealthy, name, seen)
			}
		}
	}
	return own
}

// listsTimer reports whether a check lists the condition and the status that a timer is of.
func listsTimer(h *input.HealthCheck, name, status string) bool {
	checks := h.Object.Spec.Checks
	return slices.ContainsFunc(checks.UnhealthyNodeConditions, func(entry clusterv1.UnhealthyNodeCondition) bool {
		return timerName(Key{UnhealthyNode, string(entry.Type)}) == name && string(entry.Status) == status
	}) || slices.ContainsFunc(checks.UnhealthyMachineConditions, func(entry clusterv1.UnhealthyMachineCondition) bool {
		return timerName(Key{UnhealthyMachine, entry.Type}) == name && string(entry.Status) == status
	})
}

// timersOf collects the timers that the results ask for. While a Machine's Node cannot be looked at, the stored ones stay.
func timersOf(in Input, results []Result) *timers.Machine {
	next, stored := timers.Machine{BehindSeconds: int32(in.clockBehind() / time.Second)}, in.Timers
	for i := range results {
		switch result := &results[i]; {
		case result.Failures != nil:
			next.Flapping = with(next.Flapping, result.Name, *result.Failures)
		case !result.PlannedSince.IsZero():
			next.PlannedWork = with(next.PlannedWork, result.Name, result.PlannedSince)
		case result.Timer == nil:
		case result.Key == startupKey:
			next.NeverReady = result.Timer
		case result.Key == deletedKey:
			next.MissingSince = result.Timer.Since
		default:
			next.Unhealthy = with(next.Unhealthy, timerName(result.Key), *result.Timer)
		}
	}
	starting := in.nodeIsStarting()
	if starting {
		next.InheritedNodeAt = in.Machine.InheritedNodeAt()
	}
	if in.Machine.MayBeCopy() && (starting || nodeFailedFirst(in.Machine)) {
		next.MayBeCopySince = in.Machine.InheritedNodeAt()
	}
	if in.Cluster.Unreachable || in.inheritedNodeIsGone() {
		next.InheritedNodeAt, next.MayBeCopySince = stored.InheritedNodeAt, stored.MayBeCopySince
	}
	if namesake := in.Machine.Namesake; namesake != nil && namesake.Spec.ProviderID != "" {
		next.TakenNode = namesake.Name
	} else if !in.Cluster.SeesNodes {
		next.TakenNode = stored.TakenNode
	}
	switch m := in.Machine; {
	case in.Cluster.Unreachable:
		next.NeverReady, next.MissingSince, next.Unhealthy = stored.NeverReady, stored.MissingSince, stored.Unhealthy
	case m.Namesake != nil && (!input.AwaitsProviderID(m.Namesake) || !input.NodeIsReady(m.Namesake)):
		next.NeverReady = stored.NeverReady
	case m.Moved() && (!m.Object.Status.NodeRef.IsDefined() || !in.Cluster.Initialized):
		next.Unhealthy = stored.Unhealthy
	}
	if next.IsZero() {
		return nil
	}
	return new(next)
}

// with makes a map only when there is something to put in it.
func with[V any](values map[string]V, key string, value V) map[string]V {
	if values == nil {
		values = map[string]V{}
	}
	values[key] = value
	return values
}

func (in Input) continuous() bool {
	return in.HealthCheck.Rules.Detection.TimeoutClock == v1beta1.ClockContinuous && !in.forExpression
}

// unhealthySince returns when a fault's timeout began, and the Timer for its result, if one is needed.
// condition is nil for one of the Machine's, of which no watch keeps a history.
func (in Input) unhealthySince(key Key, state targets.ConditionState, condition *corev1.NodeCondition) (time.Time, *timers.Observation) {
	if in.forExpression {
		key = expressionTimer(key)
	}
	stored, seen := in.Timers.Unhealthy[timerName(key)], timers.Observation{Status: string(state.Status), Changed: state.Changed, Seen: record.Stamp(in.Cluster.Now).Time}
	transitions := in.transitions(condition)
	began := in.began(state, condition, transitions)
	switch seen.Since = began; {
	case stored.Reported && stored.Shows(state):
		began, seen.Since, seen.WasReported = timers.Start(in.Cluster.Now), timers.Start(in.Cluster.Now), true
	case stored.Shows(state) && !stored.Skewed && len(transitions) == 0 && condition != nil && in.Machine.NodeHistory().Behind > 0:
		// Its clock has only now shown to be behind.
		began, seen.Seen = instant.Latest(stored.Changed, instant.Earliest(began, stored.Seen.Add(time.Second))), stored.Seen
		seen.Since = stored.Since.Add(began.Sub(stored.Changed))
	case stored.Shows(state):
		began, seen.Since, seen.Restamped, seen.Inherited = stored.Began(), stored.Since, stored.Restamped, stored.Inherited
		seen.WasReported = stored.WasReported
		if condition != nil || in.watchedSince(stored.Seen) {
			seen.Seen = stored.Seen
		}
	case stored.Reported:
	case len(transitions) > 0:
		last := transitions[len(transitions)-1]
		seen.Restamped = last.From.Status == state.Status && state.Changed.After(last.From.Changed)
	case condition == nil:
		seen.Restamped = stored.Status == seen.Status && state.Changed.After(stored.Changed) && in.watchedSince(stored.Seen)
	}
	switch {
	case !in.continuous() || stored.Reported:
		seen.Since = began
	case stored.Shows(state):
	case len(transitions) == 0 && !stored.Seen.IsZero() && in.watch() != nil && in.watch().Since.After(stored.Seen) && in.watch().Since.Sub(stored.Seen) <= quickRestart:
		seen.Since = instant.Earliest(began, stored.Since)
	case condition != nil && in.watch() != nil:
		seen.Since = instant.Earliest(began, in.runBegan(key, transitions, stored))
	case !stored.Since.IsZero() && in.presumedUnbroken(key, stored, seen):
		seen.Since = instant.Earliest(began, stored.Since)
	}
	// What a Node said for an earlier Machine is no part of this one's fault.
	inherited := in.Machine.InheritedNodeAt()
	if at := in.takenOverAt(condition, began); !at.IsZero() {
		began, seen.Since, seen.Inherited = at, at, true
	}
	if condition != nil && (seen.Since.Before(inherited) || !in.Timers.InheritedNodeAt.IsZero()) {
		seen.Since = began
	}
	if !began.Equal(seen.Since) && !began.Equal(seen.Changed) {
		seen.ChangedAt = began
	}
	since := seen.Since
	if condition != nil {
		since = instant.Latest(since, inherited)
	}
	if !in.continuous() && began.Equal(state.Changed) && !seen.Restamped && (condition != nil || in.watch() == nil) {
		return since, nil
	}
	seen.Skewed = !began.Equal(seen.Changed)
	return since, &seen
}

// watchedSince reports whether the operator has been watching without a break since an instant.
func (in Input) watchedSince(instant time.Time) bool {
	return in.watch() == nil || !instant.Before(in.watch().Since.Truncate(time.Second))
}

// runBegan follows a condition back through the statuses that are listed, for as far as it was watched.
func (in Input) runBegan(key Key, transitions []targets.Transition, stored timers.Observation) (since time.Time) {
	for i, transition := range slices.Backward(transitions) {
		from := transition.From
		if _, listed := in.timeoutOf(key, string(from.Status)); !listed && !stored.Shows(from) && from.Status != transition.To.Status {
			break
		}
		switch {
		case stored.Shows(from):
			return stored.Since
		case i > 0 && transitions[i-1].To == from:
			since = realTime(transitions[i-1])
		case i == 0 && in.Timers.BehindSeconds == 0 && in.Machine.NodeHistory().Behind == 0 && realTime(transition).Equal(transition.To.Changed) && !from.Changed.IsZero():
			// The Node vouches for what it showed when the watch began, if its clock is right.
			return from.Changed
		default:
			return since
		}
	}
	return since
}

// A change that is older than this when first seen happened while nobody watched. The condition may have been healthy in between.
const unwatchedAfter = time.Minute

// presumedUnbroken reports, where there is no history, whether a condition went straight from what was stored to what is seen now.
func (in Input) presumedUnbroken(key Key, stored, seen timers.Observation) bool {
	if in.HealthCheck.WasPaused() || in.HealthCheck.WasUnreachable() || !in.watchedSince(stored.Seen) {
		return false
	}
	timeout, _ := in.timeoutOf(key, stored.Status)
	return (seen.Changed.IsZero() || in.Cluster.Now.Sub(seen.Changed) <= unwatchedAfter) && !in.sleptThrough(stored.Since.Add(timeout))
}

// sleptThrough reports whether a deadline is long past, and no verdict shows that anybody was there.
func (in Input) sleptThrough(deadline time.Time) bool {
	return in.Cluster.Now.Sub(deadline) > unwatchedAfter && !in.Machine.StoredUnhealthy && in.Machine.Exclusion == "" && in.HealthCheck.Acts() &&
		closedGate(in.Machine) == ""
}

// timeoutOf returns that of a condition's status, and whether the status is listed.
func (in Input) timeoutOf(key Key, status string) (timeout time.Duration, listed bool) {
	checks := &in.HealthCheck.Object.Spec.Checks
	for _, entry := range checks.UnhealthyNodeConditions {
		if key == (Key{UnhealthyNode, string(entry.Type)}) && string(entry.Status) == status {
			timeout, listed = timers.Seconds(ptr.Deref(entry.TimeoutSeconds, 0)), true
		}
	}
	for _, entry := range checks.UnhealthyMachineConditions {
		if key == (Key{UnhealthyMachine, entry.Type}) && string(entry.Status) == status {
			timeout, listed = timers.Seconds(ptr.Deref(entry.TimeoutSeconds, 0)), true
		}
	}
	return timeout, listed
}
