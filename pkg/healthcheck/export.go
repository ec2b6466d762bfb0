package healthcheck

import (
	"slices"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/render"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// export renders a finished plan in the exported types.
func export(p *plan.Plan, marker string) *Plan {
	exported := &Plan{Machines: make([]*MachinePlan, len(p.Machines)), Unreachable: p.Unreachable, Distrusted: p.Distrusted(), Protection: render.Protection(p)}
	// These records are written with the step that they begin.
	beginning := map[*record.Record]bool{}
	for i, m := range p.Machines {
		exported.Machines[i] = exportMachine(p, m)
		if p.Repairs[i].State == repair.Begun {
			beginning[p.Repairs[i].Record] = true
		}
	}
	for _, r := range slices.Backward(p.History.Records) {
		switch {
		case p.Paused || p.Restoring() || beginning[r]:
		case p.Pruned[r]:
			exported.Records = append(exported.Records, RecordChange{Stored: r.Stored})
		case r.Changed():
			exported.Records = append(exported.Records, recordChange(p, r))
		}
	}
	for _, r := range p.KeptForStepLimits {
		exported.KeptForStepLimits = append(exported.KeptForStepLimits, r.Name)
	}
	for _, h := range p.HealthChecks {
		exported.HealthChecks = append(exported.HealthChecks, exportHealthCheck(p, h, marker))
	}
	return exported
}

func exportMachine(p *plan.Plan, m *verdict.Machine) *MachinePlan {
	exported := &MachinePlan{
		Machine: m.Object, Node: m.Node, State: State(m.State), Causes: findings(m.Causes),
		Assessments: make([]Assessment, len(m.Assessments)), Repair: render.Repair(p, m), Change: machineChange(p, m), failureDomain: m.FailureDomain,
	}
	for i, a := range m.Assessments {
		exported.Assessments[i] = Assessment{
			HealthCheck: a.HealthCheck.Name, State: State(a.State), Causes: findings(a.Causes), Running: findings(a.Running), Reported: findings(a.Reported), Doubt: a.Doubt,
			machine: m.Machine, healthCheck: a.HealthCheck,
		}
	}
	if r := &p.Repairs[m.Index]; len(r.Passed) > 0 || r.State != repair.Idle {
		for _, state := range append(slices.Clip(r.Passed), r.State) {
			exported.RepairStates = append(exported.RepairStates, string(state))
		}
	}
	if m.By != nil {
		exported.RepairedBy, exported.OwnerDeletes, exported.OwnerRefuses = m.By.Name, m.Owner() != nil, m.MarkIsRefused()
	}
	if r := &p.Repairs[m.Index]; r.Event == repair.Failed && r.State != repair.GaveUp || r.State == repair.AwaitingApproval {
		for _, place := range r.StepsLeft() {
			exported.StepsLeft = append(exported.StepsLeft, m.Steps.Steps[place])
		}
		if exported.PolicyRule = m.Steps.Rule; r.State == repair.AwaitingApproval {
			exported.AwaitsApprovalSince = r.Record.Step().RequestedAt.Time
		}
	}
	for _, h := range p.Holds[m.Name] {
		purpose, command := render.Command(p, m, h)
		exported.Holds = append(exported.Holds, Hold{Rule: Rule(h.Rule.Name), Message: h.Message, Until: h.Until, Record: h.Record, Purpose: purpose, Command: command})
	}
	if len(exported.Holds) > 0 {
		exported.Hold = &exported.Holds[0]
	}
	return exported
}

func findings(results []check.Result) []Finding {
	var all []Finding
	for _, r := range results {
		all = append(all, Finding{Reason: r.Reason, Check: r.Condition(r.Listed), Message: r.Message, Since: r.Since, Deadline: r.Deadline})
	}
	return all
}

func machineChange(p *plan.Plan, m *verdict.Machine) *MachineChange {
	r, w := &p.Repairs[m.Index], render.Machine(p, m)
	if !w.Any() && len(r.DeleteRequests) == 0 && r.State != repair.Begun {
		return nil
	}
	change := &MachineChange{
		Conditions: w.Conditions, V1Beta1Conditions: w.V1Beta1Conditions, RemoveConditions: w.RemoveConditions, RemoveAnnotations: w.RemoveAnnotations,
		DeleteRequests: r.DeleteRequests, AfterRecords: r.AfterRecords, Routine: w.Routine, Events: events(w.Events),
	}
	if r.State == repair.Begun {
		next := r.Step()
		change.Start = &Start{Step: next, Due: r.Due, Deletes: step.Of(next.Type).Marks() && m.Owner() != nil}
		if r.Record.Changed() {
			change.Start.Record = recordChange(p, r.Record)
		} else {
			change.Start.Recorded = r.Record.Stored
		}
		if next.TemplateRef != nil {
			change.Start.Template = p.Snapshot.Templates[*next.TemplateRef]
		}
	}
	return change
}

func recordChange(p *plan.Plan, r *record.Record) RecordChange {
	return RecordChange{Stored: r.Stored, Record: render.Record(p.Snapshot, r), Required: (r.Policy != "" || p.History.PolicyOf(r) != nil) && !r.OnlyAdopted()}
}

func exportHealthCheck(p *plan.Plan, h *verdict.HealthCheck, marker string) *CheckPlan {
	report := render.HealthCheck(p, h, marker)
	exported := &CheckPlan{
		Stored: h.Object, Desired: report.Desired, Policy: h.Policy, Paused: h.Paused || p.Paused, Observes: h.Observes(),
		Breaker: Breaker(h.Breaker), States: map[State]int{}, Held: map[Rule]int{}, Holds: map[Rule]int{},
		Reported: render.Reported(h), Affected: render.Affected(p, h),
		Unrepaired: render.Unrepaired(p, h), Warnings: report.Warnings, WarningMessages: report.WarningMessages,
		StatusAfterMetadata: report.StatusAfterMetadata, MetadataEvents: events(report.MetadataEvents), StatusEvents: events(report.StatusEvents),
	}
	for _, r := range render.Stops(p, h) {
		exported.StoppedPools = append(exported.StoppedPools, r.Pool.Name)
	}
	for _, m := range h.Machines {
		exported.States[State(m.StateUnder(h.HealthCheck))]++
		if held := p.Hold(m); held != nil && m.By == h {
			exported.Held[Rule(held.Rule.Name)]++
			for _, each := range p.Holds[m.Name] {
				exported.Holds[Rule(each.Rule.Name)]++
			}
		}
		if m.State == health.Excluded && seemsUnhealthy(m, m.AssessmentBy(h.HealthCheck)) {
			exported.ExcludedUnhealthy++
		}
	}
	return exported
}

// seemsUnhealthy includes what would have a warning or an alert, were the Machine not excluded.
func seemsUnhealthy(m *verdict.Machine, a *check.Assessment) bool {
	startsForever := a.State == health.Starting && m.Object.Status.NodeRef.IsDefined() && len(a.Running) == 0
	return a.State == health.Failed || m.Namesake != nil || len(a.Restamped()) > 0 || startsForever
}

func events(rendered []render.Event) []Event {
	var all []Event
	for _, event := range rendered {
		all = append(all, Event(event))
	}
	return all
}
