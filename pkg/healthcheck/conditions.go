package healthcheck

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// reading is a condition of a Node or a Machine.
type reading struct {
	status, reason string
	changed        time.Time
}

// CheckName names a condition check; kind is Node or Machine.
func CheckName(kind, conditionType, status string) string {
	return conditionName(kind, conditionType) + " is " + text.Line(status, 40)
}

func conditionName(kind, conditionType string) string {
	return kind + " condition " + text.Line(conditionType, 100)
}

func (d *decision) unhealthyNodeConditions(s *subject, a *Assessment) {
	for _, listed := range a.check.mhc.Spec.Checks.UnhealthyNodeConditions {
		if found := nodeCondition(s.Node, listed.Type); found != nil && found.Status == listed.Status {
			seen := reading{string(found.Status), found.Reason, found.LastTransitionTime.Time}
			d.fileCondition(s, a, "Node", string(listed.Type), seen, listed.TimeoutSeconds)
		}
	}
}

func (d *decision) unhealthyMachineConditions(s *subject, a *Assessment, starting bool) {
	for _, listed := range a.check.mhc.Spec.Checks.UnhealthyMachineConditions {
		stored := s.condition(listed.Type)
		if stored == nil || mirrorsNode(listed.Type) && starting {
			continue
		}
		matches := stored.Status == listed.Status
		seen := reading{string(stored.Status), stored.Reason, stored.LastTransitionTime.Time}

		if mirrorsNode(listed.Type) && s.Node != nil {
			live := summarize(s.Node, listed.Type)
			if live.status != string(listed.Status) {
				continue
			}
			if !matches || uninformed(stored) {
				// A continuous clock runs on while the core manager catches up with a swing.
				d.unhealthySince(s, a.check, conditionName("Machine", listed.Type), live)
				a.Doubt = fmt.Sprintf("the Node makes %s %s, which Cluster API has not confirmed", listed.Type, live.status)
				continue
			}
			seen.changed = live.changed
		} else if uninformed(stored) {
			if matches || s.condemnedFor(conditionName("Machine", listed.Type)) {
				a.Doubt = fmt.Sprintf("%s is Unknown for %s, which says nothing about the Machine", conditionName("Machine", listed.Type), stored.Reason)
			}
			continue
		}
		if matches {
			d.fileCondition(s, a, "Machine", listed.Type, seen, listed.TimeoutSeconds)
		}
	}
}

func mirrorsNode(machineCondition string) bool {
	return machineCondition == clusterv1.MachineNodeReadyCondition || machineCondition == clusterv1.MachineNodeHealthyCondition
}

// uninformed reports whether a condition is Unknown because its writer could not look.
func uninformed(condition *metav1.Condition) bool {
	return condition.Status == metav1.ConditionUnknown && slices.Contains([]string{
		clusterv1.ConnectionDownReason, clusterv1.InspectionFailedReason, clusterv1.InternalErrorReason,
	}, condition.Reason)
}

// summarize returns what a Machine's NodeReady or NodeHealthy should be, by the Node itself.
func summarize(node *corev1.Node, machineCondition string) reading {
	parts := []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
	if machineCondition == clusterv1.MachineNodeReadyCondition {
		parts = parts[:1]
	}
	since := map[corev1.ConditionStatus]time.Time{}
	for _, part := range parts {
		status, changed := corev1.ConditionUnknown, node.CreationTimestamp.Time
		if found := nodeCondition(node, part); found != nil {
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
			since[status] = changed
		}
	}
	for _, worst := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionUnknown} {
		if changed, found := since[worst]; found {
			return reading{status: string(worst), changed: changed}
		}
	}
	return reading{status: string(corev1.ConditionTrue), changed: since[corev1.ConditionTrue]}
}

func (d *decision) fileCondition(s *subject, a *Assessment, kind, conditionType string, seen reading, timeoutSeconds *int32) {
	timeout := seconds(ptr.Deref(timeoutSeconds, 0))
	finding := Finding{
		Reason:    v1beta1.VerdictReason("Unhealthy" + kind),
		Check:     CheckName(kind, conditionType, seen.status),
		condition: conditionName(kind, conditionType),
	}
	finding.Since = d.unhealthySince(s, a.check, finding.condition, seen)
	finding.Message = fmt.Sprintf("%s (timeout %s", finding.spell(), timeout)
	if seen.reason != "" {
		finding.Message += ", reason " + text.Line(seen.reason, 80)
	}
	finding.Message += ")"
	d.file(a, finding, timeout)
}

// spell names one stay of one condition in one status.
func (f Finding) spell() string {
	return f.Check + ", unhealthy since " + text.Time(f.Since)
}
