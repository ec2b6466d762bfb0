package healthcheck

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// notice is a line of a condition that also raises a Warning when it first appears.
type notice struct{ reason, message string }

func markedEvent(s *subject) Event {
	return Event{Reason: "MachineMarkedUnhealthy", Message: fmt.Sprintf("Machine %s failed MachineHealthCheck %s: %s; %s",
		s.Machine.Name, s.by.mhc.Name, s.Causes[0].Message, s.Repair)}
}

func withdrawnEvent(s *subject) Event {
	return Event{Reason: "RemediationWithdrawn", Message: fmt.Sprintf("The repair of Machine %s is withdrawn: %s", s.Machine.Name, s.withdrawn)}
}

func pauseExpiredEvents(kind string, object metav1.Object) []Event {
	if !annotated(object, clusterv1.PausedAnnotation) {
		return nil
	}
	return []Event{{Reason: "PauseExpired", Message: fmt.Sprintf("%s %s was paused%s, and is not any more", kind, object.GetName(), PauseTerms(object))}}
}

// statusEvents tells what a new status says that the stored one did not. The stored status
// is the only memory, so a restart repeats no event.
func statusEvents(plan *CheckPlan, notices []notice) []Event {
	var events []Event
	conditions := func(conditionType string) (before, after metav1.Condition) {
		if found := meta.FindStatusCondition(plan.Stored.Status.Conditions, conditionType); found != nil {
			before = *found
		}
		if found := meta.FindStatusCondition(plan.Desired.Status.Conditions, conditionType); found != nil {
			after = *found
		}
		return before, after
	}

	const noneFailed = "(0 failed,"
	switch before, after := conditions(clusterv1.MachineHealthCheckRemediationAllowedCondition); after.Reason {
	case clusterv1.MachineHealthCheckTooManyUnhealthyReason:
		if !strings.Contains(after.Message, noneFailed) && (before.Reason != after.Reason || strings.Contains(before.Message, noneFailed)) {
			events = append(events, Event{Warning: true, Reason: "RemediationRestricted", Message: after.Message})
		}
	case clusterv1.MachineHealthCheckRemediationAllowedReason, v1beta1.WorkloadClusterUnreachableReason:
	default:
		if before.Message != after.Message {
			events = append(events, Event{Warning: true, Reason: after.Reason, Message: after.Message})
		}
	}

	switch before, after := conditions(v1beta1.WorkloadClusterReachableCondition); {
	case after.Status == metav1.ConditionFalse && before.Reason != after.Reason:
		events = append(events, Event{Warning: true, Reason: v1beta1.WorkloadClusterUnreachableReason, Message: after.Message})
	case after.Status == metav1.ConditionTrue && before.Status == metav1.ConditionFalse:
		events = append(events, Event{Reason: v1beta1.WorkloadClusterReachableCondition, Message: "The workload cluster can be reached again"})
	}

	if before, after := conditions(v1beta1.RemediationHeldCondition); after.Status == metav1.ConditionTrue && before.Reason != after.Reason && after.Reason != string(HeldByBreaker) {
		first, _, _ := strings.Cut(strings.TrimPrefix(after.Message, "* "), "\n")
		events = append(events, Event{Warning: after.Reason != string(HeldByMaxInFlight) && after.Reason != string(HeldByOldRequest), Reason: v1beta1.RemediationHeldCondition, Message: first})
	}

	saidBefore, saidAfter := conditions(v1beta1.HealthCheckSucceededCondition)
	pausedBefore, pausedAfter := conditions(clusterv1.PausedCondition)
	for _, n := range notices {
		if strings.Contains(saidAfter.Message+pausedAfter.Message, n.message) && !strings.Contains(saidBefore.Message+pausedBefore.Message, n.message) {
			events = append(events, Event{Warning: true, Reason: n.reason, Message: text.Cut(n.message, 1024)})
		}
	}
	return events
}
