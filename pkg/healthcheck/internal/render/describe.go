package render

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Each function here words one thing about one Machine.

// Repair tells how far a repair under way has come. It is alike before and after a step is written, so that the status is written once.
func Repair(p *plan.Plan, m *verdict.Machine) string {
	r := &p.Repairs[m.Index]
	if r.State == repair.Recovering {
		return "its repair ends at " + text.Time(p.History.ProvenAt(r.Record)) + " if it stays healthy"
	}
	if r.Event != repair.Failed && r.Event != repair.Undecided || p.Hold(m) != nil {
		return ""
	}
	if progress := describeProgress(r); progress != "" {
		return progress + ChoiceOfSteps(r)
	}
	return ""
}

// ChoiceOfSteps tells which rule has given a repair its steps, and which of those their limits pass over. It follows other words.
func ChoiceOfSteps(r *repair.Repair) string {
	var notes []string
	if rule := r.Machine.Steps.Rule; rule != "" {
		notes = append(notes, "rule "+rule)
	}
	for _, place := range r.OverLimit() {
		limit := r.Machine.Steps.Steps[place].Limit
		notes = append(notes, fmt.Sprintf("step %d has reached its limit of %d in %s", place+1, limit.Count, timers.Seconds(limit.WithinSeconds)))
	}
	if len(notes) == 0 {
		return ""
	}
	return " (" + strings.Join(notes, "; ") + ")"
}

func describeProgress(r *repair.Repair) string {
	switch m, request := r.Machine, r.Request(); {
	case r.State == repair.Begun:
		return step.Of(r.Step().Type).Describe(m.Machine, r.Step()) + ownersAnswer(m, step.Of(r.Step().Type).Marks())
	case r.MarkHeldBy != "" && belongsToK3s(m):
		return "its remediator gave up, and k3s is not told of that mark: " + r.MarkHeldBy
	case r.Marked():
		described := step.Of(v1beta1.StepOwner).Describe(m.Machine, v1beta1.Step{})
		if r.State == repair.MarkedByRemediator && m.Owner() != nil {
			described = "its remediator gave up, and it is " + described
		}
		return described + ownersAnswer(m, true)
	case request != nil:
		return "handed to " + request.GetKind() + " " + m.Name + stepTimeout(r)
	case r.State == repair.Running || r.State == repair.AwaitingApproval:
		_, place := m.Steps.Place(r.Record)
		return step.Of(r.Record.Step().Type).Describe(m.Machine, m.Steps.Steps[place]) + stepTimeout(r)
	case r.Record.Open() && !r.Record.StepOpen():
		return "its next step waits until it is seen to fail"
	}
	return ""
}

func ownersAnswer(m *verdict.Machine, marks bool) string {
	mark := m.Condition(markCondition)
	if !marks || !m.Marked() || m.Owner() == nil || mark.Reason == clusterv1.MachineOwnerRemediatedWaitingForRemediationReason {
		return ""
	}
	return ", which says " + text.Reason(mark.Reason, mark.Message)
}

func stepTimeout(r *repair.Repair) string {
	deadline := r.Machine.Steps.Deadline(r.Record)
	if deadline.IsZero() || r.Record.AtApproval() && step.Refusal(r.Machine.Machine) != "" {
		return ""
	}
	_, place := r.Machine.Steps.Place(r.Record)
	return fmt.Sprintf(", step %d of %d, which times out at %s", place+1, len(r.Machine.Steps.Steps), text.Time(deadline))
}

func describeHold(h *hold.Hold) string {
	return fmt.Sprintf("held by %s: %s", h.Rule.Name, h.Message)
}

func ruleNames(holds []hold.Hold) string {
	names := make([]string, len(holds))
	for i, h := range holds {
		names[i] = h.Rule.Name
	}
	return strings.Join(names, ", ")
}

func describeRule(rule *hold.Rule) string {
	return rule.Name + ", which is lifted by " + strings.ReplaceAll(rule.LiftedBy, "`", "")
}

// causesUnder returns a failed Machine's causes as one MachineHealthCheck sees them.
func causesUnder(m *verdict.Machine, h *verdict.HealthCheck) []check.Result {
	if !h.Acts() {
		return m.AssessmentBy(h.HealthCheck).Causes
	}
	return m.Causes
}

func describeCauses(causes []check.Result) string {
	return strings.Join(text.First(messagesOf(causes), 2), "; ")
}

// describeFate tells what becomes of a failed Machine.
func describeFate(p *plan.Plan, m *verdict.Machine, h *verdict.HealthCheck) string {
	switch {
	case h.Acts() || m.State == health.Failed:
	case h.Observes():
		return "only observed, not repaired"
	default:
		return "not repaired while this MachineHealthCheck is paused"
	}
	fate := Repair(p, m)
	if held := p.Hold(m); held != nil {
		fate = describeHold(held)
		if others := ruleNames(p.Holds[m.Name][1:]); others != "" {
			fate += "; also held by " + others
		}
		fate += ChoiceOfSteps(&p.Repairs[m.Index])
	}
	if m.By != h {
		return "left to MachineHealthCheck " + m.By.Name + "; " + fate
	}
	return fate
}

// waitOf returns the first timeout that runs for a Machine, or nil, and the doubts about it.
func waitOf(m *verdict.Machine, h *verdict.HealthCheck) (first *check.Result, doubts []string) {
	for _, a := range m.Assessments {
		if a.HealthCheck != h.HealthCheck && (!h.Acts() || !a.HealthCheck.Acts()) {
			continue
		}
		for i, running := range a.Running {
			if first == nil || running.Deadline.Before(first.Deadline) {
				first = &a.Running[i]
			}
		}
		if a.Doubt != "" {
			doubts = input.AppendNew(doubts, a.Doubt)
		}
	}
	return first, doubts
}

func describeWait(p *plan.Plan, m *verdict.Machine, h *verdict.HealthCheck) string {
	first, parts := waitOf(m, h)
	if first != nil {
		parts = append(parts, first.Message+"; fails at "+text.Time(first.Deadline))
	} else if len(parts) == 0 {
		parts = append(parts, "its Node has not started, and the startup timeout is off")
	}
	if work := m.AssessmentBy(h.HealthCheck).PlannedWork; work != nil {
		parts = append(parts, work.Message)
	}
	if earlier := Repair(p, m); earlier != "" && h.Acts() {
		parts = append(parts, "from an earlier failure, "+earlier)
	}
	return strings.Join(parts, "; ")
}

func describeExclusion(m *verdict.Machine) string {
	described := "annotated " + m.Exclusion + PauseTerms(m.Object) + "; "
	ready := input.NodeCondition(m.Node, corev1.NodeReady)
	switch {
	case m.Cluster.Unreachable:
		return described + "its Node cannot be read"
	case m.Node == nil:
		return described + "it has no Node"
	case ready == nil:
		return described + "its Node has no Ready condition"
	}
	described += "its Node is Ready=" + text.Line(string(ready.Status), 40)
	for _, a := range m.Assessments {
		if a.State == health.Failed {
			return described + "; it would fail: " + describeCauses(a.Causes)
		}
	}
	return described
}

func describeRecord(p *plan.Plan, r *record.Record) string {
	outcome := "deleted, and the pool has no replacement yet"
	switch {
	case !r.Open():
		outcome = fmt.Sprintf("%s at %s: %s", r.Outcome, text.Time(r.FinishedAt.Time), r.Message)
	case !p.History.ProvenAt(r).IsZero():
		outcome = "deleted, and the repair ends at " + text.Time(p.History.ProvenAt(r)) + " if its replacement " + r.Replacement + " stays healthy"
	case r.Replacement != "":
		outcome = "deleted, and its replacement " + r.Replacement + " is not healthy yet"
	}
	if r.Relapse != nil {
		outcome += "; it did not last, and failed again at " + text.Time(r.Relapse.At.Time)
	} else if m := p.Machine(r.Replacement); r.ReplacementHealthy && (m != nil && m.State == health.Failed || p.History.HadRepair(r.Replacement)) {
		outcome += "; " + r.Replacement + " has failed since"
	}
	return text.Line(fmt.Sprintf("%s: %s; %s", r.MachineName, r.Causes[0].Message, outcome), maxLine)
}
