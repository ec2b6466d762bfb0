package step

import (
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// approval waits for a person. It begins by removing any earlier approval, and has its requestedAt only once that is done.
type approval struct{}

// Any other value approves, so that it can be a name or a ticket.
var refusals = []string{"false", "no", "n", "0", "off", "deny", "denied", "reject", "rejected", "pending", "never"}

// Refusal returns the word by which a Machine's annotation says no, or "".
func Refusal(m *input.Machine) string {
	if answer := strings.ToLower(strings.TrimSpace(m.Object.Annotations[v1beta1.ApprovedAnnotation])); slices.Contains(refusals, answer) {
		return answer
	}
	return ""
}

func (approval) Marks() bool                   { return false }
func (approval) TakesSlot(*input.Machine) bool { return false }

func (approval) Observe(m *input.Machine, step v1beta1.StepRecord) Observation {
	switch {
	case step.RequestedAt.IsZero():
		return Observation{Progress: NotStarted}
	case Refusal(m) != "":
		return Observation{Progress: Refused}
	case input.Annotated(m.Object, v1beta1.ApprovedAnnotation):
		return Observation{Progress: Approved}
	}
	return Observation{Progress: Waiting}
}

func (approval) Describe(*input.Machine, v1beta1.Step) string {
	return "left to wait for approval"
}

func isApproval(step v1beta1.Step) bool { return step.Type == v1beta1.StepApproval }

// Approval returns what the steps need that skipFor leaves in a repair, or "".
func (l List) Approval(causedBy func(v1beta1.VerdictReason) bool) (need v1beta1.ApprovalNeed) {
	for _, step := range l.Steps {
		switch {
		case !isApproval(step) || slices.ContainsFunc(step.SkipFor, causedBy):
		case step.TimeoutSeconds == 0:
			return v1beta1.ApprovalRequired
		default:
			need = v1beta1.ApprovalTimesOut
		}
	}
	return need
}

// AsksLess reports whether a lets a repair go on more easily than b.
func AsksLess(a, b v1beta1.ApprovalNeed) bool {
	return a != b && (a == "" || b == v1beta1.ApprovalRequired)
}

// AsksAt reports whether the step at a place is an Approval.
func (l List) AsksAt(place int) bool {
	return isApproval(l.Steps[place])
}

// askedAbout names the steps from an Approval to the next one. It is empty for any other step.
func (l List) askedAbout(place int) string {
	var names []string
	for _, step := range l.Steps[place+1:] {
		if isApproval(step) || !l.AsksAt(place) {
			break
		}
		if ref := step.TemplateRef; ref != nil {
			names = append(names, ref.Kind+"/"+ref.Name)
		} else {
			names = append(names, string(step.Type))
		}
	}
	if len(names) > 0 && l.Rule != "" {
		return strings.Join(names, ", ") + " (rule " + l.Rule + ")"
	}
	return strings.Join(names, ", ")
}

// asksTheSame keeps an edit from turning the approval of a reboot into that of a deletion.
func (l List) asksTheSame(recorded v1beta1.StepRecord, place int) bool {
	return int(recorded.Index) == place && recorded.FollowedBy == l.askedAbout(place)
}

// asksAgain reports whether a recorded step has ended in a way that does not answer an Approval step.
func asksAgain(recorded v1beta1.StepRecord, step v1beta1.Step) bool {
	return recorded.Void || isApproval(step) && recorded.Result == v1beta1.StepTimedOut && step.TimeoutSeconds == 0
}
