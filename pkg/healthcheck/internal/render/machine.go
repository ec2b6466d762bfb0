package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/messages"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

const (
	verdictCondition = clusterv1.MachineHealthCheckSucceededCondition
	markCondition    = clusterv1.MachineOwnerRemediatedCondition
	requestCondition = clusterv1.MachineExternallyRemediatedCondition
)

var v1beta1Reasons = map[v1beta1.VerdictReason]string{
	check.HasRemediateAnnotation: clusterv1.HasRemediateMachineAnnotationV1Beta1Reason,
	check.UnhealthyMachine:       clusterv1.UnhealthyMachineConditionV1Beta1Reason,
	check.NodeDeleted:            clusterv1.NodeNotFoundV1Beta1Reason,
	check.NodeStartupTimeout:     clusterv1.NodeStartupTimeoutV1Beta1Reason,
	check.UnhealthyNode:          clusterv1.UnhealthyNodeConditionV1Beta1Reason,
}

// MachineWrites is where a Machine differs from what it should be. healthcheck.MachineChange describes the fields.
type MachineWrites struct {
	Conditions        []metav1.Condition
	V1Beta1Conditions []clusterv1.Condition
	RemoveConditions  []string
	RemoveAnnotations []string
	Routine           bool
	Events            []Event
}

// Any reports whether there is anything to write.
func (w *MachineWrites) Any() bool {
	return len(w.Conditions)+len(w.V1Beta1Conditions)+len(w.RemoveConditions)+len(w.RemoveAnnotations) > 0
}

// Machine returns the writes to a Machine.
func Machine(p *plan.Plan, m *verdict.Machine) (w MachineWrites) {
	if p.Paused {
		return w
	}
	r := &p.Repairs[m.Index]
	if r.Unmark {
		w.RemoveConditions = append(w.RemoveConditions, markCondition)
	}
	switch {
	case r.DropVerdict:
		w.RemoveConditions = append(w.RemoveConditions, verdictCondition)
	case m.State == health.Healthy:
		w.set(m, verdictCondition, metav1.ConditionTrue, clusterv1.MachineHealthCheckSucceededReason, "")
		w.setV1Beta1(m, clusterv1.Condition{Type: verdictCondition, Status: corev1.ConditionTrue})
		w.Routine = w.Any() && !r.Unmark && len(r.DeleteRequests) == 0 && !m.StoredUnhealthy
	case m.CausesAreComplete():
		w.setUnhealthy(m, p.Holds[m.Name])
	case m.StoredUnhealthy && m.By != nil && (m.State == health.Pending || m.State == health.Starting):
		// The verdict stays, but no repair is left to hold.
		if stored := *m.Condition(verdictCondition); messages.HasHolds(stored) {
			w.set(m, verdictCondition, stored.Status, stored.Reason, messages.WithoutHolds(stored))
		}
	}
	w.shieldFromK3s(r)
	w.useUpApproval(r)
	if r.State == repair.Begun {
		if step.Of(r.Step().Type).Marks() {
			w.setMark(m)
		}
		event := Event{Reason: "MachineMarkedUnhealthy", Message: fmt.Sprintf("Machine %s failed MachineHealthCheck %s: %s; %s", m.Name, m.By.Name, m.Causes[0].Message, Repair(p, m))}
		if r.Step().Type == v1beta1.StepApproval {
			event = Event{Warning: true, Reason: "ApprovalNeeded", Message: fmt.Sprintf("%s. Run kubectl mhc approve %s -n %s", event.Message, m.Name, m.Object.Namespace)}
		}
		w.Events = append(w.Events, event)
	}
	if r.Event != repair.Untouchable {
		w.setRequest(r, p.Hold(m))
	}
	if r.Recovered && len(r.DeleteRequests) > 0 && r.Withdrawn != "" && !r.Unmark {
		message := fmt.Sprintf("Machine %s has recovered, and its %s is deleted", m.Name, r.DeleteRequests[0].GetKind())
		if r.State == repair.Recovering {
			message += "; " + Repair(p, m)
		}
		w.Events = append(w.Events, Event{Reason: "MachineRecovered", Message: message})
	} else if r.Withdrawn != "" {
		w.Events = append(w.Events, Event{Reason: "RemediationWithdrawn", Message: fmt.Sprintf("The repair of Machine %s is withdrawn: %s", m.Name, r.Withdrawn)})
	}
	if m.Pause != nil && m.Pause.Ends {
		w.RemoveAnnotations, w.Events = append(w.RemoveAnnotations, rpol.PauseAnnotations()...), append(w.Events, pauseExpired("Machine", m.Object)...)
	}
	return w
}

func (w *MachineWrites) setUnhealthy(m *verdict.Machine, holds []hold.Hold) {
	causes, reason := text.First(messagesOf(m.Causes), maxListed), m.Causes[0].Reason
	message := "* " + strings.Join(causes, "\n* ")
	// A hold's own message names other Machines, and so would have each one written again and again.
	for _, h := range holds {
		message += messages.HoldPrefix + describeRule(h.Rule)
	}
	w.set(m, verdictCondition, metav1.ConditionFalse, string(reason), message)
	w.setV1Beta1(m, clusterv1.Condition{
		Type: verdictCondition, Status: corev1.ConditionFalse, Severity: clusterv1.ConditionSeverityWarning, Reason: v1beta1Reasons[reason], Message: strings.Join(causes, "; "),
	})
}

// useUpApproval removes one that has served, and one that is older than the wait which begins now. A refusal stays.
func (w *MachineWrites) useUpApproval(r *repair.Repair) {
	m := r.Machine
	if !input.Annotated(m.Object, v1beta1.ApprovedAnnotation) || step.Refusal(m.Machine) != "" || r.Record == nil || m.By == nil || m.Deleting || m.Cluster.Restoring() {
		return
	}
	switch last := r.Record.LastApproval(); {
	case slices.Contains(r.Passed, repair.Approved):
		w.Events = append(w.Events, Event{Reason: "Approved", Message: fmt.Sprintf("The repair of Machine %s has been approved, and goes on", m.Name)})
	case last < 0 || r.Record.AtApproval() && (r.State != repair.Begun || !r.Record.Step().RequestedAt.Time.IsZero()):
		return
	// Any other has just served, and its removal was lost.
	case !r.Record.Open() || r.Record.Steps[last].Result != v1beta1.StepApproved || r.Record.Steps[last].Void || record.Requested(r.Record.Step()):
		w.Events = append(w.Events, Event{Warning: true, Reason: "ApprovalIgnored", Message: fmt.Sprintf("Machine %s had the annotation %s while its repair did not ask for it, so that is removed", m.Name, v1beta1.ApprovedAnnotation)})
	}
	w.RemoveAnnotations, w.Routine = append(w.RemoveAnnotations, v1beta1.ApprovedAnnotation), false
}

// shieldFromK3s keeps the deprecated verdict from being False without a mark: k3s's control plane deletes on that alone.
func (w *MachineWrites) shieldFromK3s(r *repair.Repair) {
	m := r.Machine
	if !belongsToK3s(m) || m.Deleting || r.DropVerdict || m.State == health.Healthy ||
		r.Marked() && r.MarkHeldBy == "" && r.Event != repair.Paused || r.State == repair.Begun && step.Of(r.Step().Type).Marks() {
		return
	}
	stored := input.V1Beta1Condition(m.Object.GetV1Beta1Conditions(), verdictCondition)
	if len(w.V1Beta1Conditions) > 0 || stored != nil && stored.Status == corev1.ConditionFalse && r.Event != repair.Untouchable {
		w.V1Beta1Conditions = nil
		w.setV1Beta1(m, clusterv1.Condition{Type: verdictCondition, Status: corev1.ConditionUnknown, Reason: "NotMarked", Message: "It has failed, and is not handed to its owner"})
	}
}

// belongsToK3s also knows a Machine that a restore has left without its owner.
func belongsToK3s(m *verdict.Machine) bool {
	const kind = "KThreesControlPlane"
	if owner := m.Owner(); owner != nil {
		return owner.Kind == kind
	}
	return m.ControlPlane() && m.Cluster.Snapshot.Cluster != nil && m.Cluster.Snapshot.Cluster.Spec.ControlPlaneRef.Kind == kind
}

// setMark leaves the reason and message of a mark that is already False to the owner.
func (w *MachineWrites) setMark(m *verdict.Machine) {
	if !m.HasMark {
		w.set(m, markCondition, metav1.ConditionFalse, clusterv1.MachineOwnerRemediatedWaitingForRemediationReason, "Handed to its owner by MachineHealthCheck "+m.By.Name)
	}
	if !m.HasV1Beta1Mark {
		w.setV1Beta1(m, clusterv1.Condition{
			Type: markCondition, Status: corev1.ConditionFalse, Severity: clusterv1.ConditionSeverityWarning, Reason: clusterv1.WaitingForRemediationV1Beta1Reason,
		})
	}
}

// setRequest keeps ExternallyRemediated for as long as a request exists or cannot be made.
func (w *MachineWrites) setRequest(r *repair.Repair, held *hold.Hold) {
	const waiting, refused = clusterv1.MachineExternallyRemediatedWaitingForRemediationReason, clusterv1.MachineExternallyRemediatedRemediationRequestCreationFailedReason
	switch m := r.Machine; {
	case m.RequestsProblem != "" || len(r.DeleteRequests) > 0:
	case held != nil && held.Rule.Name == hold.TemplateUnavailable:
		w.set(m, requestCondition, metav1.ConditionFalse, clusterv1.MachineExternallyRemediatedRemediationTemplateNotFoundReason, held.Message)
	case held != nil && held.Rule.Name == hold.RequestRefused:
		w.set(m, requestCondition, metav1.ConditionFalse, refused, held.Message)
	case m.LiveRequest() != nil:
		w.set(m, requestCondition, metav1.ConditionFalse, waiting, "")
	case r.State == repair.Begun && r.Step().TemplateRef != nil:
		// A refusal is kept until a request exists, or each retry would flip the condition.
		if stored := m.RequestCondition; stored == nil || stored.Reason != refused {
			w.set(m, requestCondition, metav1.ConditionFalse, waiting, "")
		}
	case r.RequestConditionIsStale():
		w.RemoveConditions = append(w.RemoveConditions, requestCondition)
	}
}

// set adds a condition unless it is stored already.
func (w *MachineWrites) set(m *verdict.Machine, conditionType string, status metav1.ConditionStatus, reason, message string) {
	desired := metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: m.Object.Generation}
	if stored := m.Condition(conditionType); stored != nil && stored.Status == status {
		if desired.LastTransitionTime = stored.LastTransitionTime; desired == *stored {
			return
		}
	}
	desired.LastTransitionTime = cmp.Or(desired.LastTransitionTime, record.Stamp(m.Cluster.Now))
	w.Conditions = append(w.Conditions, desired)
}

func (w *MachineWrites) setV1Beta1(m *verdict.Machine, desired clusterv1.Condition) {
	if m.Cluster.Snapshot.WithoutDeprecatedStatus.Machines {
		return
	}
	if merged, changed := mergeV1Beta1(input.V1Beta1Condition(m.Object.GetV1Beta1Conditions(), desired.Type), desired, m.Cluster.Now); changed {
		w.V1Beta1Conditions = append(w.V1Beta1Conditions, merged)
	}
}

func messagesOf(results []check.Result) []string {
	all := make([]string, len(results))
	for i, result := range results {
		all[i] = result.Message
	}
	return all
}
