package healthcheck

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// The API allows a deprecated condition's message 10,240 characters.
const maxV1Beta1Message = 10240

var v1beta1Reasons = map[v1beta1.VerdictReason]string{
	clusterv1.MachineHealthCheckHasRemediateAnnotationReason: clusterv1.HasRemediateMachineAnnotationV1Beta1Reason,
	clusterv1.MachineHealthCheckUnhealthyMachineReason:       clusterv1.UnhealthyMachineConditionV1Beta1Reason,
	clusterv1.MachineHealthCheckNodeDeletedReason:            clusterv1.NodeNotFoundV1Beta1Reason,
	clusterv1.MachineHealthCheckNodeStartupTimeoutReason:     clusterv1.NodeStartupTimeoutV1Beta1Reason,
	clusterv1.MachineHealthCheckUnhealthyNodeReason:          clusterv1.UnhealthyNodeConditionV1Beta1Reason,
}

// writeVerdict plans the conditions of a Machine that a check acts on.
func (d *decision) writeVerdict(s *subject) {
	untouched := s.Change == nil
	switch {
	case s.by == nil:
	case s.State == Healthy:
		d.set(s, clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue, clusterv1.MachineHealthCheckSucceededReason, "")
		d.setV1Beta1(s, clusterv1.Condition{Type: clusterv1.MachineHealthCheckSucceededV1Beta1Condition, Status: corev1.ConditionTrue})
		if s.Change != nil {
			d.needRequests(s)
			s.Change.Routine = untouched && !s.condemned()
		}
	case len(s.Causes) > 0 && (!d.blind || !s.condemned()):
		d.condemn(s)
	}
	if s.by != nil && !s.deleting() {
		d.writeRequestCondition(s)
	}
	if s.withdrawn != "" {
		s.Change.Events = append(s.Change.Events, withdrawnEvent(s))
	}
	if s.Change != nil && s.Change.empty() {
		s.Change = nil
	}
}

func (c *MachineChange) empty() bool {
	return c.Start == nil && len(c.Conditions)+len(c.V1Beta1Conditions)+len(c.RemoveConditions)+len(c.DeleteRequests) == 0
}

func (d *decision) condemn(s *subject) {
	causes := text.First(messagesOf(s.Causes), maxListed)
	reason := s.Causes[0].Reason
	changed := d.set(s, clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionFalse, string(reason), "* "+strings.Join(causes, "\n* "))
	changed = d.setV1Beta1(s, clusterv1.Condition{
		Type: clusterv1.MachineHealthCheckSucceededV1Beta1Condition, Status: corev1.ConditionFalse,
		Severity: clusterv1.ConditionSeverityWarning, Reason: v1beta1Reasons[reason], Message: strings.Join(causes, "; "),
	}) || changed
	if changed {
		d.confirm(s)
	}

	switch {
	case s.Change != nil && s.Change.Start != nil && s.Change.Start.Step.Type == v1beta1.StepOwner:
		d.mark(s)
	case !s.marked() && !s.deleting():
		s.unmark("no repair of the Machine has been asked for")
	}
}

// mark leaves the reason and message of a mark that is already False to the owner.
func (d *decision) mark(s *subject) {
	if !s.isFalse(clusterv1.MachineOwnerRemediatedCondition) {
		d.set(s, clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse,
			clusterv1.MachineOwnerRemediatedWaitingForRemediationReason, "Handed to its owner by MachineHealthCheck "+s.by.mhc.Name)
	}
	if stored := s.v1beta1Condition(clusterv1.MachineOwnerRemediatedCondition); stored == nil || stored.Status != corev1.ConditionFalse {
		d.setV1Beta1(s, clusterv1.Condition{
			Type: clusterv1.MachineOwnerRemediatedV1Beta1Condition, Status: corev1.ConditionFalse,
			Severity: clusterv1.ConditionSeverityWarning, Reason: clusterv1.WaitingForRemediationV1Beta1Reason,
		})
	}
}

// writeRequestCondition keeps ExternallyRemediated for as long as a request exists or cannot be made.
func (d *decision) writeRequestCondition(s *subject) {
	const requestCondition = clusterv1.MachineExternallyRemediatedCondition
	const waiting = clusterv1.MachineExternallyRemediatedWaitingForRemediationReason
	stored := s.condition(requestCondition)
	switch {
	case s.requestsProblem != "" || s.endingRequests():
	case s.Hold != nil && s.Hold.Rule == HeldByTemplate:
		d.set(s, requestCondition, metav1.ConditionFalse, clusterv1.MachineExternallyRemediatedRemediationTemplateNotFoundReason, s.Hold.Message)
	case s.Hold != nil && s.Hold.Rule == HeldByRequest:
		d.set(s, requestCondition, metav1.ConditionFalse, clusterv1.MachineExternallyRemediatedRemediationRequestCreationFailedReason, s.Hold.Message)
	case s.liveRequest() != nil:
		d.set(s, requestCondition, metav1.ConditionFalse, waiting, "")
	case s.Change != nil && s.Change.Start != nil && s.Change.Start.Step.TemplateRef != nil:
		// A refusal stands until a request exists, or each retry would flip the condition.
		if stored == nil || stored.Reason != clusterv1.MachineExternallyRemediatedRemediationRequestCreationFailedReason {
			d.set(s, requestCondition, metav1.ConditionFalse, waiting, "")
		}
	case stored != nil && (!d.blind || stored.Reason == waiting):
		s.remove(requestCondition)
	}
}

func (s *subject) v1beta1Condition(conditionType string) *clusterv1.Condition {
	return findV1Beta1(s.Machine.GetV1Beta1Conditions(), clusterv1.ConditionType(conditionType))
}

func findV1Beta1(conditions clusterv1.Conditions, conditionType clusterv1.ConditionType) *clusterv1.Condition {
	if i := slices.IndexFunc(conditions, func(c clusterv1.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return &conditions[i]
	}
	return nil
}

func (s *subject) remove(conditionType string) {
	addOnce(&s.change().RemoveConditions, conditionType)
}

// set plans a condition unless it is stored already, and reports whether it did.
func (d *decision) set(s *subject, conditionType string, status metav1.ConditionStatus, reason, message string) bool {
	desired := metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message,
		ObservedGeneration: s.Machine.Generation,
	}
	if stored := s.condition(conditionType); stored != nil && stored.Status == status {
		if desired.LastTransitionTime = stored.LastTransitionTime; desired == *stored {
			return false
		}
	}
	desired.LastTransitionTime = cmp.Or(desired.LastTransitionTime, d.stamp())
	s.change().Conditions = append(s.change().Conditions, desired)
	return true
}

func (d *decision) setV1Beta1(s *subject, desired clusterv1.Condition) bool {
	desired, changed := d.mergeV1Beta1(s.v1beta1Condition(string(desired.Type)), desired)
	if changed {
		s.change().V1Beta1Conditions = append(s.change().V1Beta1Conditions, desired)
	}
	return changed
}

func (d *decision) mergeV1Beta1(stored *clusterv1.Condition, desired clusterv1.Condition) (merged clusterv1.Condition, changed bool) {
	desired.Message = text.Cut(desired.Message, maxV1Beta1Message)
	if stored != nil && stored.Status == desired.Status {
		desired.LastTransitionTime = stored.LastTransitionTime
		return desired, desired != *stored
	}
	desired.LastTransitionTime = d.stamp()
	return desired, true
}

func messagesOf(findings []Finding) []string {
	messages := make([]string, len(findings))
	for i, finding := range findings {
		messages[i] = finding.Message
	}
	return messages
}
