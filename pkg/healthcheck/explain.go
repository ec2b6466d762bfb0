package healthcheck

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/render"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These tell the plugin and the dry run what a Plan means, so that neither has a rule of its own.

// Evidence is the result of one check on one Machine.
type Evidence struct {
	Check string `json:"check"`
	// Result is passed, running, failed, reported or unknown.
	Result   string    `json:"result"`
	Evidence string    `json:"evidence"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Evidence lists the results behind an assessment that Decide made, with the checks that found nothing.
func (a Assessment) Evidence() []Evidence {
	if a.machine == nil {
		return nil
	}
	var all []Evidence
	for _, e := range render.EvidenceOf(a.machine, a.healthCheck) {
		all = append(all, Evidence(e))
	}
	return all
}

// FailureDomain returns that of the Machine, else the zone that its Node has or had.
func (m *MachinePlan) FailureDomain() string {
	return cmp.Or(m.failureDomain, input.ReadMachine(m.Machine, m.Node).FailureDomain)
}

// Deadline returns when the first running timeout ends, or zero.
func (m *MachinePlan) Deadline() time.Time {
	var first time.Time
	for _, a := range m.Assessments {
		for _, running := range a.Running {
			first = instant.Earliest(first, running.Deadline)
		}
	}
	return first
}

// Action is the weightiest thing that a Plan does to a Machine.
type Action string

// The actions. A Machine that is left as it is has none.
const (
	ActionMark    Action = "Mark"
	ActionRequest Action = "Request"
	// ActionAskApproval begins to wait for a person.
	ActionAskApproval Action = "AskApproval"
	// ActionUnmark takes back a mark on which an owner would act.
	ActionUnmark        Action = "Unmark"
	ActionDeleteRequest Action = "DeleteRequest"
	// ActionVerdict changes the status of HealthCheckSucceeded.
	ActionVerdict Action = "Verdict"
)

// Action returns what the Plan does to the Machine.
func (m *MachinePlan) Action() Action {
	if m.Change == nil {
		return ""
	}
	stored := input.ReadMachine(m.Machine, nil)
	switch change, next := m.Change, meta.FindStatusCondition(m.Change.Conditions, clusterv1.MachineHealthCheckSucceededCondition); {
	case change.Start != nil && step.Of(change.Start.Step.Type).Marks():
		return ActionMark
	case change.Start != nil && change.Start.Step.TemplateRef != nil:
		return ActionRequest
	case stored.Marked() && slices.Contains(change.RemoveConditions, clusterv1.MachineOwnerRemediatedCondition):
		return ActionUnmark
	case change.Start != nil && change.Start.Step.Type == v1beta1.StepApproval:
		return ActionAskApproval
	case len(change.DeleteRequests) > 0:
		return ActionDeleteRequest
	case next != nil && !meta.IsStatusConditionPresentAndEqual(m.Machine.Status.Conditions, next.Type, next.Status):
		return ActionVerdict
	}
	return ""
}

// Stops returns the records that hold repairs back until the resume annotation lifts them, even while no Machine waits behind them.
func Stops(snapshot *targets.Snapshot, now time.Time) []*v1beta1.MachineRemediation {
	var stops []*v1beta1.MachineRemediation
	for _, r := range input.Read(snapshot, "", now).Records {
		if r.GaveUp() && r.HasMachine || repair.HoldsPool(r, now) {
			stops = append(stops, r.Stored)
		}
	}
	return stops
}

// Unmarks returns the Plan that only takes back the marks which this one would. It needs no live read, even if this one does.
func (p *Plan) Unmarks() *Plan {
	unmarks := &Plan{HealthChecks: p.HealthChecks}
	for _, m := range p.Machines {
		if m.Action() == ActionUnmark {
			only := *m
			only.Change = &MachineChange{RemoveConditions: []string{clusterv1.MachineOwnerRemediatedCondition}, Events: m.Change.Events}
			// A verdict that the Plan would change goes too, since some owners act on that alone.
			if len(m.Change.Conditions)+len(m.Change.V1Beta1Conditions) > 0 || slices.Contains(m.Change.RemoveConditions, clusterv1.MachineHealthCheckSucceededCondition) {
				only.Change.RemoveConditions = append(only.Change.RemoveConditions, clusterv1.MachineHealthCheckSucceededCondition)
			}
			unmarks.Machines = append(unmarks.Machines, &only)
		}
	}
	return unmarks
}
