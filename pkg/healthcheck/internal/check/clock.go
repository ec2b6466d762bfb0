package check

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These put a time that a Node's clock has stamped on our own.

// A stamp may be this far in the future, between two clocks that are both right.
const clockTolerance = 2 * time.Second

func (in Input) watch() *targets.NodeWatch {
	return in.Cluster.Snapshot.Workload.Watch
}

// transitions returns those that the watch has seen of a Node's condition, the oldest first. The last led to its present state.
func (in Input) transitions(condition *corev1.NodeCondition) []targets.Transition {
	var own []targets.Transition
	for _, transition := range in.Machine.NodeHistory().Transitions {
		if condition != nil && transition.Type == condition.Type {
			own = append(own, transition)
		}
	}
	if len(own) == 0 || own[len(own)-1].To != targets.StateOf(condition) {
		return nil
	}
	return own
}

// realTime takes a stamp at its word unless its clock was seen to be wrong.
func realTime(transition targets.Transition) time.Time {
	if transition.At.Sub(transition.To.Changed).Abs() <= clockTolerance {
		return transition.To.Changed
	}
	return timers.Start(transition.At)
}

// began returns the real time at which a condition took on its state, or a later one. It is never in the future.
func (in Input) began(state targets.ConditionState, condition *corev1.NodeCondition, transitions []targets.Transition) time.Time {
	if len(transitions) > 0 {
		return realTime(transitions[len(transitions)-1])
	}
	changed, firstSeen := state.Changed, in.Cluster.Now
	if condition != nil && in.watch() != nil {
		firstSeen = in.watch().Since
	}
	switch shown, stored := in.Machine.NodeHistory().Behind, timers.Seconds(in.Timers.BehindSeconds); {
	case condition == nil || !targets.WrittenByNode(condition) || condition.LastHeartbeatTime.Time.Before(changed) || changed.IsZero():
	case shown > 0:
		changed = timers.Start(instant.Earliest(changed.Add(shown+time.Second), firstSeen))
	case stored > 0:
		// The heartbeat, too, was sent before it was first seen.
		changed = timers.Start(changed.Add(max(min(stored+time.Second, firstSeen.Sub(condition.LastHeartbeatTime.Time)), 0)))
	}
	if changed.IsZero() || changed.After(firstSeen.Add(clockTolerance)) {
		return timers.Start(firstSeen)
	}
	return changed
}

// clockBehind returns how far the Node's clock is known to be behind. That is kept for a change that no watch sees.
func (in Input) clockBehind() time.Duration {
	if behind := in.Machine.NodeHistory().Behind; behind > 0 {
		return behind
	}
	if in.Timers.BehindSeconds > 0 && in.watch() != nil {
		// A heartbeat that has arrived since, and showed no offset, was by a clock that has been put right.
		if ready := input.NodeCondition(in.Machine.Node, corev1.NodeReady); ready != nil && ready.LastHeartbeatTime.After(in.watch().Since) {
			return 0
		}
	}
	return timers.Seconds(in.Timers.BehindSeconds)
}
