package render

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/messages"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// statusEvents tells what a new status says that the stored one did not. The stored status
// is the only memory, so a restart repeats no event.
func statusEvents(p *plan.Plan, h *verdict.HealthCheck, desired *clusterv1.MachineHealthCheck, warnings []warning) []Event {
	var events []Event
	conditions := func(conditionType string) (before, after metav1.Condition) {
		return h.Stored(conditionType), ptr.Deref(meta.FindStatusCondition(desired.Status.Conditions, conditionType), metav1.Condition{})
	}

	switch before, after := conditions(clusterv1.MachineHealthCheckRemediationAllowedCondition); after.Reason {
	case clusterv1.MachineHealthCheckTooManyUnhealthyReason:
		// A scale-up can pass the limit, which matters only once a Machine has failed.
		healthBefore, healthAfter := conditions(v1beta1.HealthCheckSucceededCondition)
		firstFailure := healthBefore.Reason != "" && healthBefore.Reason != healthAfter.Reason
		if healthAfter.Reason == v1beta1.MachinesFailedReason && (before.Reason != after.Reason || firstFailure) {
			events = append(events, Event{Warning: true, Reason: "RemediationRestricted", Message: text.Line(after.Message, maxLine)})
		}
	case "", clusterv1.MachineHealthCheckRemediationAllowedReason, v1beta1.WorkloadClusterUnreachableReason, v1beta1.ClusterOutageReason:
	default:
		ofSpec := after.Reason == v1beta1.InvalidSelectorReason || after.Reason == v1beta1.InvalidLimitReason
		if before.Reason != after.Reason || ofSpec && before.ObservedGeneration != after.ObservedGeneration {
			events = append(events, Event{Warning: true, Reason: after.Reason, Message: after.Message})
		}
	}

	switch before, after := conditions(v1beta1.WorkloadClusterReachableCondition); {
	case after.Status == metav1.ConditionFalse && before.Reason != after.Reason:
		events = append(events, Event{Warning: true, Reason: v1beta1.WorkloadClusterUnreachableReason, Message: after.Message})
	case after.Status == metav1.ConditionTrue && before.Status == metav1.ConditionFalse:
		events = append(events, Event{Reason: v1beta1.WorkloadClusterReachableCondition, Message: "The workload cluster can be reached again"})
	}

	if before, after := conditions(v1beta1.RemediationHeldCondition); after.Status == metav1.ConditionTrue && before.Reason != after.Reason {
		if held := heldBy(p, h); len(held) > 0 && p.Hold(held[0]).Rule.Announce != hold.Elsewhere {
			first := held[0]
			events = append(events, Event{
				Warning: p.Hold(first).Rule.Announce != hold.AsNormal, Reason: v1beta1.RemediationHeldCondition, Message: text.Cut(first.Name+": "+describeHold(p.Hold(first)), maxLine),
			})
		}
	}

	for _, w := range warnings {
		if messages.Shows(desired.Status.Conditions, w.message) && !messages.Shows(h.Object.Status.Conditions, w.message) {
			events = append(events, Event{Warning: true, Reason: w.reason, Message: text.Cut(w.message, 1024)})
		}
	}
	return events
}
