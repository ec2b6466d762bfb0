package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// reportedUnder returns the Machines of a MachineHealthCheck that have a fault which a rule only reports.
func reportedUnder(h *verdict.HealthCheck) (machines []*verdict.Machine) {
	if len(h.Rules.Rules) == 0 && !slices.ContainsFunc(h.Machines, func(m *verdict.Machine) bool { return len(m.HealthChecks) > 1 }) {
		return nil
	}
	for _, m := range h.Machines {
		if len(m.AssessmentBy(h.HealthCheck).Reported) > 0 && m.State != health.Excluded && !m.Deleting {
			machines = append(machines, m)
		}
	}
	return machines
}

// Reported counts those Machines by rule.
func Reported(h *verdict.HealthCheck) map[string]int {
	counts := map[string]int{}
	for _, m := range reportedUnder(h) {
		var rules []string
		for _, result := range m.AssessmentBy(h.HealthCheck).Reported {
			rules = input.AppendNew(rules, result.Rule)
		}
		for _, rule := range rules {
			counts[rule]++
		}
	}
	return counts
}

// Affected counts, by the fields of a policy that are no holds, the Machines of a MachineHealthCheck on which they have an effect now.
func Affected(p *plan.Plan, h *verdict.HealthCheck) map[string]int {
	counts := map[string]int{}
	for _, m := range h.Machines {
		if h.Policy == nil || m.State == health.Excluded || m.Deleting {
			continue
		}
		var fields []string
		a, r := m.AssessmentBy(h.HealthCheck), &p.Repairs[m.Index]
		for _, result := range slices.Concat(a.Causes, a.Running) {
			fields = input.AppendNew(fields, result.Field)
		}
		if a.PlannedWork != nil {
			fields = append(fields, a.PlannedWork.Field)
		}
		if r.State == repair.Recovering || !p.History.ProvenAt(r.Replaces).IsZero() {
			fields = append(fields, "recovery.healthyForSeconds")
		}
		if r.Event == repair.Failed && len(r.OverLimit()) > 0 {
			fields = append(fields, "steps.limit")
		}
		for _, field := range fields {
			counts[field]++
		}
	}
	delete(counts, "")
	return counts
}

// ruleWarnings tells of the faults that rules only report, and of a rule that misses a listed condition by a typo.
func ruleWarnings(p *plan.Plan, h *verdict.HealthCheck) (w warnings) {
	for _, rule := range slices.Sorted(maps.Keys(Reported(h))) {
		w.add("CauseReported", "Some Machines of this check have a fault that rule %s only reports, so nothing repairs it: look at their detector", rule)
	}
	for i, rule := range h.Rules.Rules {
		if found := pitfall.RuleType(rule.Match.ConditionType, listedTypes(h)); found != "" {
			w.add("RuleNeverMatches", "In %s, %s", ruleField(p, h, i), found)
		}
	}
	return w
}

// ruleField says where a rule of a MachineHealthCheck's policy is written.
func ruleField(p *plan.Plan, h *verdict.HealthCheck, i int) string {
	if slices.ContainsFunc(p.Snapshot.Policies, func(own *v1beta1.RemediationPolicy) bool { return own.Name == h.Policy.Name && len(own.Spec.Rules) > 0 }) {
		return fmt.Sprintf("spec.rules[%d] of %s", i, rpol.Title(h.Policy.Name))
	}
	return fmt.Sprintf("spec.defaults.rules[%d] of FleetRemediationPolicy %s", i, p.Policies.Defaults.Name)
}

func listedTypes(h *verdict.HealthCheck) (types []string) {
	for _, entry := range h.Object.Spec.Checks.UnhealthyNodeConditions {
		types = append(types, string(entry.Type))
	}
	for _, entry := range h.Object.Spec.Checks.UnhealthyMachineConditions {
		types = append(types, entry.Type)
	}
	return types
}
