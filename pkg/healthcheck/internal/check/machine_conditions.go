package check

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

func unhealthyMachineConditions(in Input, results []Result) []Result {
	for _, entry := range in.HealthCheck.Object.Spec.Checks.UnhealthyMachineConditions {
		result := listedCondition(UnhealthyMachine, entry.Type, string(entry.Status), entry.TimeoutSeconds)
		if stored := in.Machine.Condition(entry.Type); stored != nil {
			result.Observed = string(stored.Status)
			result = machineCondition(in, result, stored)
		}
		results = append(results, result)
	}
	return results
}

func machineCondition(in Input, result Result, stored *metav1.Condition) Result {
	switch matches := result.Observed == result.Listed; {
	case mirrorsNode(stored) && (in.Cluster.Unreachable || in.Machine.Namesake != nil || in.nodeIsStarting() || in.inheritedNodeIsGone()):
	case mirrorsNode(stored) && in.Machine.Node != nil:
		return mirroredCondition(in, result, stored)
	case uninformed(stored) && (matches || wasCause(in.Machine, result.Key, stored)):
		result.Status, result.Message = Unknown, fmt.Sprintf("%s for %s, which says nothing about the Machine", result.Condition("Unknown"), stored.Reason)
	case uninformed(stored):
	case matches:
		return in.matched(result, stored.Reason, stored.LastTransitionTime.Time, nil)
	case !mirrorsNode(stored):
		result.Status = Clear
	}
	return result
}

func mirrorsNode(condition *metav1.Condition) bool {
	return condition.Type == clusterv1.MachineNodeReadyCondition || condition.Type == clusterv1.MachineNodeHealthyCondition
}

// mirroredCondition confirms and times NodeReady or NodeHealthy on the Node itself.
func mirroredCondition(in Input, result Result, stored *metav1.Condition) Result {
	switch status, changed, part := summarize(in.Machine.Node, stored.Type); {
	case string(status) != result.Listed:
		result.Status = Clear
	case result.Observed == result.Listed && !uninformed(stored):
		return in.matched(result, stored.Reason, changed, part)
	default:
		// A continuous timer runs on while the core manager catches up with the Node.
		result.Since, result.Timer = in.unhealthySince(result.Key, stateOf(result, changed, part), part)
		result.Status, result.Message = Unknown, fmt.Sprintf("the Node makes %s %s, which Cluster API has not confirmed", stored.Type, status)
	}
	return result
}

// uninformed reports whether a condition is Unknown because its writer could not look.
func uninformed(condition *metav1.Condition) bool {
	return condition.Status == metav1.ConditionUnknown && slices.Contains([]string{
		clusterv1.ConnectionDownReason, clusterv1.InspectionFailedReason, clusterv1.InternalErrorReason,
	}, condition.Reason)
}

// wasCause takes a failed check without a name for any condition that has changed since.
func wasCause(m *input.Machine, key Key, condition *metav1.Condition) bool {
	return slices.ContainsFunc(m.LastFailed, func(failed v1beta1.FailedCheck) bool {
		return KeyOf(failed) == key || KeyOf(failed) == Key{Reason: key.Reason} && !condition.LastTransitionTime.Before(&failed.Since)
	})
}

// summarize returns what a Machine's NodeReady or NodeHealthy should be, by the Node itself, and since when.
// It also returns the condition that has that time, or nil.
func summarize(node *corev1.Node, machineCondition string) (corev1.ConditionStatus, time.Time, *corev1.NodeCondition) {
	parts := []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
	if machineCondition == clusterv1.MachineNodeReadyCondition {
		parts = parts[:1]
	}
	since, first := map[corev1.ConditionStatus]time.Time{}, map[corev1.ConditionStatus]*corev1.NodeCondition{}
	for _, part := range parts {
		status, changed := corev1.ConditionUnknown, node.CreationTimestamp.Time
		if found := input.NodeCondition(node, part); found != nil {
			changed = found.LastTransitionTime.Time
			switch {
			case found.Status == corev1.ConditionUnknown:
			case (found.Status == corev1.ConditionTrue) == (part == corev1.NodeReady):
				status = corev1.ConditionTrue
			default:
				status = corev1.ConditionFalse
			}
		}
		if earlier, found := since[status]; !found || changed.Before(earlier) {
			since[status], first[status] = changed, input.NodeCondition(node, part)
		}
	}
	for _, worst := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		if changed, found := since[worst]; found {
			return worst, changed, first[worst]
		}
	}
	return corev1.ConditionTrue, since[corev1.ConditionTrue], first[corev1.ConditionTrue]
}
