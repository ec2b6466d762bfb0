package verdict

import (
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// ruleOf returns the rule for a Machine's repair, or nil for the policy's own steps. One under way goes by the
// causes that it began with, or the outage of its own reboot would hand it to another rule.
func ruleOf(m *Machine, rules []v1beta1.Rule) *v1beta1.Rule {
	if len(rules) == 0 {
		return nil
	}
	const none = math.MaxInt
	placeOf := func(cause v1beta1.Cause) int {
		if i := rpol.RuleFor(rules, cause.ConditionType, cause.ConditionReason); i == len(rules) || !rules[i].ReportOnly {
			return i
		}
		return none
	}
	r, recorded := m.Record, none
	if r.Open() || m.Interrupted() || r.GaveUp() && !r.NeverBegun() {
		for _, cause := range r.Causes {
			recorded = min(recorded, placeOf(cause))
		}
	}
	first := recorded
	for _, cause := range m.Causes {
		if i := placeOf(cause.Cause()); recorded == none || i < min(first, len(rules)) && takesOver(r, cause, rules[i]) {
			first = min(first, i)
		}
	}
	if first >= len(rules) {
		return nil
	}
	return &rules[first]
}

// takesOver lets a cause that came after a brief recovery or a withdrawal bring its own rule, unless that would drop an approval.
func takesOver(r *record.Record, cause check.Result, rule v1beta1.Rule) bool {
	isNew := r.Open() && r.Step().Result == v1beta1.StepRecovered || r.Interrupted() && cause.Since.After(r.FinishedAt.Time)
	return isNew && (!r.AsksApproval || step.List{Steps: rule.Steps}.AsksApproval())
}

// Interrupted reports whether a withdrawn repair goes on with its rule and its approval. It does not once the
// Machine shows that its causes went and others came, as it may have done unseen in a pause.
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
	return len(m.Causes) == 0 || m.Node == nil || slices.ContainsFunc(m.Causes, isOld) || slices.ContainsFunc(r.FailedChecks, mayRemain)
}
