package connection

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// historyWith returns a Node's history with a version that has just arrived. cached is the one before it, or nil.
func historyWith(history targets.NodeHistory, cached, node *corev1.Node, next bool, cachedAt, now time.Time) targets.NodeHistory {
	// Two versions share a second only if they come close together, or a break in the watch has parted them.
	mayShareSecond := !next || history.Behind > 0 || now.Sub(cachedAt) <= rememberedOffset
	for i := range node.Status.Conditions {
		condition := &node.Status.Conditions[i]
		var before corev1.NodeCondition
		if cached != nil {
			if j := slices.IndexFunc(cached.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type }); j >= 0 {
				before = cached.Status.Conditions[j]
			}
		}
		// Only a heartbeat that is new shows the offset of a clock. An old one may just be old.
		var offset time.Duration
		if heartbeat := condition.LastHeartbeatTime; hasNewHeartbeat(condition, &before, mayShareSecond) && targets.WrittenByNode(condition) {
			if offset = now.Sub(heartbeat.Time); offset.Abs() <= clockTolerance {
				offset = 0
			}
			if condition.Type == corev1.NodeReady && cached != nil && next {
				history.Behind = rememberedBehind(history.Behind, offset)
			}
		}
		transition := targets.Transition{Type: condition.Type, To: targets.StateOf(condition), Reason: condition.Reason, At: condition.LastTransitionTime.Add(offset)}
		if transition.To == targets.StateOf(&before) {
			continue
		}
		if transition.At.After(now) || transition.To.Changed.IsZero() {
			transition.At = now
		}
		if next && before.Status != "" {
			transition.From = targets.StateOf(&before)
		}
		history.Transitions = withTransition(history.Transitions, transition)
	}
	return history
}

// hasNewHeartbeat also knows a change that came in the same second as the heartbeat before it.
func hasNewHeartbeat(condition, before *corev1.NodeCondition, mayShareSecond bool) bool {
	heartbeat := condition.LastHeartbeatTime
	stampedTogether := mayShareSecond && targets.StateOf(condition) != targets.StateOf(before) && heartbeat.Sub(condition.LastTransitionTime.Time).Abs() <= clockTolerance
	return !heartbeat.IsZero() && (!heartbeat.Equal(&before.LastHeartbeatTime) || stampedTogether)
}

// rememberedBehind leaves an offset as it is while it hardly changes.
func rememberedBehind(remembered, offset time.Duration) time.Duration {
	switch {
	case remembered > 0 && (offset-remembered).Abs() <= clockTolerance:
		return remembered
	case offset < rememberedOffset:
		return 0
	}
	return offset
}

// withTransition returns a new list. Each condition has its own room in it, since a kubelet that is cut off changes four at once.
func withTransition(transitions []targets.Transition, latest targets.Transition) []targets.Transition {
	transitions = append(slices.Clone(transitions), latest)
	kept := 0
	for i, transition := range slices.Backward(transitions) {
		if transition.Type != latest.Type {
			continue
		}
		if kept++; kept > maxTransitions {
			return slices.Delete(transitions, i, i+1)
		}
	}
	return transitions
}
