package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// warning is a line of a condition that also raises an event when it first appears.
type warning struct{ reason, message string }

type warnings []warning

func (w *warnings) add(reason, format string, args ...any) {
	*w = append(*w, warning{reason, text.Cut(fmt.Sprintf(format, args...), maxLine)})
}

// warningsOf lists what a person should look at under a MachineHealthCheck, the most pressing first.
func warningsOf(p *plan.Plan, h *verdict.HealthCheck) warnings {
	return slices.Concat(repairWarnings(p, h), evidenceWarnings(p, h), ruleWarnings(p, h), policyPauseWarnings(h), fleetWarnings(p), setupWarnings(p, h))
}

// evidenceWarnings are about what a Node says, and cannot be taken at its word.
func evidenceWarnings(p *plan.Plan, h *verdict.HealthCheck) (w warnings) {
	for _, m := range h.Machines {
		if m.State == health.Excluded || m.Deleting {
			continue
		}
		if m.Namesake != nil && m.Namesake.Spec.ProviderID == "" {
			w.add("NodeNameTaken", "Node %s has no providerID yet, so nothing tells whether it is that of Machine %s. If this lasts, check the cloud controller manager", m.Namesake.Name, m.Name)
		} else if m.Namesake != nil {
			w.add("NodeNameTaken", "Node %s has the providerID %s, and Machine %s has %s: another host has taken the name, so nothing tells whether the Machine works. Look at both",
				m.Namesake.Name, text.Line(m.Namesake.Spec.ProviderID, 200), m.Name, text.Line(m.Object.Spec.ProviderID, 200))
		}
		a := m.AssessmentBy(h.HealthCheck)
		for _, result := range a.Warnings {
			w.add(result.Warning, "On Machine %s, %s", m.Name, result.Message)
		}
		for _, running := range a.Restamped() {
			w.add("ConditionRestamped", "On Machine %s, %s, and its writer renews lastTransitionTime, so the timeout begins again: fix that writer, or use a policy with detection.timeoutClock: Continuous",
				m.Name, running.Condition(running.Listed))
		}
		if r := p.Repairs[m.Index].Record; m.State == health.Healthy && r != nil && r.Outcome != v1beta1.OutcomeReplaced {
			for _, failed := range r.FailedChecks {
				if m.CannotSee(failed) && r.Outcome != v1beta1.OutcomeRecovered && !r.Lifted() {
					w.add("RecoveryNotSeen", "Machine %s is not known to have recovered: %s, which no check lists. Look at what writes it",
						m.Name, check.Result{Key: check.KeyOf(failed), Listed: failed.Status}.Condition(cmp.Or(m.StatusOf(failed), "absent")))
				}
			}
		}
	}
	return w
}

// setupWarnings are about mistakes in a MachineHealthCheck, its policy, and its Machines' annotations.
func setupWarnings(p *plan.Plan, h *verdict.HealthCheck) warnings {
	w, known := pitfalls(h), typos{}
	for _, problem := range templateProblems(p, h) {
		w.add(hold.TemplateUnavailable, "A repair would be held: %s", problem)
	}
	for _, message := range known.on("MachineHealthCheck", h.Object) {
		w.add("MistypedAnnotation", "%s", message)
	}
	if h.Policy != nil && !strings.HasPrefix(h.Policy.Name, rpol.FleetPrefix) {
		for _, message := range known.on("RemediationPolicy", h.Policy) {
			w.add("MistypedAnnotation", "%s", message)
		}
	}
	w = append(w, expressionWarnings(h)...)
	overlaps, checked := map[string]bool{}, 0
	for _, m := range h.Machines {
		for _, message := range known.on("Machine", m.Object) {
			w.add("MistypedAnnotation", "%s", message)
		}
		if m.State == health.Excluded {
			w = append(w, pauseWarnings("Machine", m.Object, m.Pause)...)
			continue
		}
		checked++
		for _, other := range m.HealthChecks {
			if other != h.HealthCheck && other.Acts() && h.Acts() {
				overlaps[other.Name] = true
			}
		}
	}
	if len(overlaps) > 0 {
		w.add("OverlappingChecks", "Some of these Machines are also selected by %s; a Machine fails if any of its checks says so, and is repaired once",
			strings.Join(text.First(slices.Sorted(maps.Keys(overlaps)), 3), ", "))
	}
	if b := h.Breaker; h.Problem == nil && b.Max == 0 && b.Total > 0 && b.Starting == 0 && strings.HasSuffix(b.Limit, "%") && b.Limit != "0%" {
		w.add("LimitRoundsToZero", "The limit %s of so few Machines rounds down to 0, so none is ever repaired: use a number, or a policy's breaker.minAllowed", b.Limit)
	}
	if checked > maxTargets {
		w.add("TargetsCut", "status.targets is cut at the API's limit of %d names; all Machines are checked", maxTargets)
	}
	return w
}

func pitfalls(h *verdict.HealthCheck) (w warnings) {
	spec := h.Object.Spec
	add := func(reason, field, found string) {
		if found != "" {
			w.add(reason, "In spec.%s, %s", field, found)
		}
	}
	for i, entry := range spec.Checks.UnhealthyNodeConditions {
		field, conditionType := "checks.unhealthyNodeConditions["+strconv.Itoa(i)+"]", string(entry.Type)
		add("CheckNeverFires", field, cmp.Or(pitfall.Status(string(entry.Status)), pitfall.NodeConditionType(conditionType)))
		add("CheckFailsHealthyMachines", field, cmp.Or(pitfall.HealthyNodeStatus(conditionType, string(entry.Status)), pitfall.NodeTimeout(conditionType, timers.Seconds(ptr.Deref(entry.TimeoutSeconds, 0)))))
	}
	for i, entry := range spec.Checks.UnhealthyMachineConditions {
		add("CheckNeverFires", "checks.unhealthyMachineConditions["+strconv.Itoa(i)+"]", pitfall.Status(string(entry.Status)))
	}
	add("SuspectLimit", "remediation.triggerIf.unhealthyInRange", pitfall.RangeStart(h.Breaker.Min))
	if trigger := spec.Remediation.TriggerIf; trigger.UnhealthyInRange != "" && trigger.UnhealthyLessThanOrEqualTo != nil {
		add("SuspectLimit", "remediation.triggerIf.unhealthyLessThanOrEqualTo", pitfall.LimitBesideRange)
	}
	return w
}

// expressionWarnings tells of each mistake once, also before any Machine meets it.
func expressionWarnings(h *verdict.HealthCheck) (w warnings) {
	var problems []string
	for _, entry := range h.Expressions {
		field := "spec.checks.unhealthyExpressions[" + strconv.Itoa(entry.Index) + "]"
		if entry.Err != nil {
			problems = append(problems, entry.Problem(entry.Err))
		} else if found := pitfall.ExpressionTypo(entry.Program); found != "" {
			w.add("CheckNeverFires", "In %s, %s", field, found)
		} else if found := cmp.Or(pitfall.HealthyExpression(&entry.Evaluator), pitfall.HastyExpression(&entry.Evaluator)); found != "" {
			w.add("CheckFailsHealthyMachines", "In %s, %s", field, found)
		}
	}
	if len(h.Expressions) > 0 {
		for _, m := range h.Machines {
			for _, problem := range m.AssessmentBy(h.HealthCheck).Problems {
				problems = input.AppendNew(problems, problem)
			}
		}
	}
	for _, problem := range problems[:min(len(problems), maxListed)] {
		w.add("InvalidExpression", "%s", problem)
	}
	return w
}

// templateProblems tells of a mistyped template before any Machine needs it.
func templateProblems(p *plan.Plan, h *verdict.HealthCheck) (problems []string) {
	for _, ref := range h.Templates() {
		if problem, _ := p.Snapshot.TemplateProblem(ref); problem != "" {
			problems = append(problems, problem)
		}
	}
	return problems
}
