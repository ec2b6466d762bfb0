package check

import (
	"slices"

	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// reportedBy names the rule that only reports a condition, or is empty.
func reportedBy(in Input, conditionType, reason string) string {
	for _, h := range slices.Compact([]*input.HealthCheck{in.Machine.PolicyCheck(in.HealthCheck), in.HealthCheck}) {
		// The rules after the last that only reports need not be matched.
		rules := h.Rules.Rules
		for len(rules) > 0 && !rules[len(rules)-1].ReportOnly {
			rules = rules[:len(rules)-1]
		}
		if i := rpol.RuleFor(rules, conditionType, reason); i < len(rules) && rules[i].ReportOnly {
			return rules[i].Name
		}
	}
	return ""
}

// reported has a timer because a reason can change while lastTransitionTime stays. The time that was only reported must then not count.
func reported(result Result, state targets.ConditionState) Result {
	result.Status, result.Timer = Reported, &timers.Observation{Status: string(state.Status), Changed: state.Changed, Reported: true}
	if result.Message = result.Condition(result.Listed); result.ConditionReason != "" {
		result.Message += " (reason " + text.Line(result.ConditionReason, 80) + ")"
	}
	result.Message += ", which rule " + result.Rule + " only reports"
	return result
}
