package verdict

import (
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// A place is that of a rule in its policy. The policy's own steps come after the last.
const noPlace = math.MaxInt

func placeOf(policy *v1beta1.RemediationPolicy, cause v1beta1.Cause) int {
	rules := policy.Spec.Rules
	if i := rpol.RuleFor(rules, cause.ConditionType, cause.ConditionReason); i == len(rules) || !rules[i].ReportOnly {
		return i
	}
	return noPlace
}

func stepsAt(policy *v1beta1.RemediationPolicy, place int) step.List {
	if rules := policy.Spec.Rules; place < len(rules) {
		return step.List{Steps: rules[place].Steps, OfPolicy: true, Rule: rules[place].Name}
	}
	return step.List{Steps: policy.Spec.Steps, OfPolicy: true}
}

// placeFor returns where a Machine's repair has its steps. One under way goes by the causes
// that it began with, or the outage of its own reboot would hand it to another rule.
func placeFor(m *Machine, policy *v1beta1.RemediationPolicy) int {
	present, recorded := presentPlace(m, policy), recordedPlace(m, policy)
	if recorded == noPlace || takesOver(m, policy, present, recorded) {
		return present
	}
	return recorded
}

func presentPlace(m *Machine, policy *v1beta1.RemediationPolicy) int {
	first := noPlace
	for _, cause := range m.Causes {
		first = min(first, placeOf(policy, cause.Cause()))
	}
	return first
}

// recordedPlace keeps a repair at the steps that it has, where those of an earlier cause ask less.
func recordedPlace(m *Machine, policy *v1beta1.RemediationPolicy) int {
	r, first, own := m.Record, noPlace, noPlace
	if !r.Open() && !m.Interrupted() && (!r.GaveUp() || r.NeverBegun()) {
		return noPlace
	}
	for _, cause := range r.Causes {
		place := placeOf(policy, cause)
		if first = min(first, place); place != noPlace && stepsAt(policy, place).Rule == r.Rule {
			own = place
		}
	}
	if own != noPlace && step.AsksLess(stepsAt(policy, first).Approval(r.CausedBy), r.Approval) {
		return own
	}
	return first
}

// takesOver lets the present causes bring their steps while none is at work, if those ask more.
// After a brief recovery or a withdrawal, a new cause with an earlier rule that asks as much does too.
func takesOver(m *Machine, policy *v1beta1.RemediationPolicy, present, recorded int) bool {
	r := m.Record
	if present == noPlace || r.StepOpen() || r.GaveUp() {
		return false
	}
	need := stepsAt(policy, present).Approval(func(reason v1beta1.VerdictReason) bool { return r.CausedBy(reason) || m.CausedBy(reason) })
	if need != r.Approval {
		return step.AsksLess(r.Approval, need)
	}
	return present < recorded && slices.ContainsFunc(m.Causes, func(cause check.Result) bool {
		return placeOf(policy, cause.Cause()) == present && (r.Open() && r.Step().Result == v1beta1.StepRecovered || r.Interrupted() && cause.Since.After(r.FinishedAt.Time))
	})
}

// CausedBy reports whether the Machine has a cause of this reason now.
func (m *Machine) CausedBy(reason v1beta1.VerdictReason) bool {
	return slices.ContainsFunc(m.Causes, func(cause check.Result) bool { return cause.Reason == reason })
}

// ChoosesSteps reports whether a cause leads to the steps that the Machine has from its policy.
func (m *Machine) ChoosesSteps(cause v1beta1.Cause) bool {
	if !m.Steps.OfPolicy {
		return false
	}
	place := placeOf(m.Policy, cause)
	return place != noPlace && stepsAt(m.Policy, place).Rule == m.Steps.Rule
}

// Interrupted reports whether a withdrawn repair goes on with its rule and its approval. It does not once the Machine shows that
// its causes went and others came, as it may have done unseen in a pause. A reboot looks the same, so that never drops an approval.
func (m *Machine) Interrupted() bool {
	r := m.Record
	if !r.Interrupted() {
		return false
	}
	isOld := func(cause check.Result) bool { return !cause.Since.After(r.FinishedAt.Time) }
	mayRemain := func(failed v1beta1.FailedCheck) bool {
		cameAgain := slices.ContainsFunc(m.Causes, func(cause check.Result) bool { return cause.Timed().Key == check.KeyOf(failed) })
		return failed.Status != "" && !cameAgain && slices.Contains([]string{"", failed.Status, string(metav1.ConditionUnknown)}, m.StatusOf(failed))
	}
	return len(m.Causes) == 0 || m.Node == nil || slices.ContainsFunc(m.Causes, isOld) || slices.ContainsFunc(r.FailedChecks, mayRemain) ||
		step.AsksLess(approvalOfNewRepair(m), r.Approval)
}

func approvalOfNewRepair(m *Machine) v1beta1.ApprovalNeed {
	if m.By == nil || m.By.Policy == nil {
		return ""
	}
	return stepsAt(m.By.Policy, presentPlace(m, m.By.Policy)).Approval(m.CausedBy)
}
