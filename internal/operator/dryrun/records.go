package dryrun

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const maxRecords = 1000

// records are the repairs that we would have begun under a policy, the oldest first, for pace.rate and the limits of steps to count.
// Each is kept as withdrawn: while its Machine stays failed a decision takes it up again, and so never holds it against itself.
type records []*v1beta1.MachineRemediation

// with adds the repair that a Plan begins, unless that is known.
func (all records) with(machine *healthcheck.MachinePlan) records {
	if machine.Change == nil || machine.Change.Start == nil {
		return all
	}
	begun := machine.Change.Start.Record
	if begun.Stored != nil || begun.Record == nil || begun.Record.Spec.Policy == "" || slices.ContainsFunc(all, func(r *v1beta1.MachineRemediation) bool { return r.Name == begun.Record.Name }) {
		return all
	}
	r := begun.Record.DeepCopy()
	r.Labels, r.Annotations = nil, nil
	r.Spec.Outcome, r.Spec.Steps[0].Result, r.Spec.FinishedAt = v1beta1.OutcomeWithdrawn, v1beta1.StepWithdrawn, r.Spec.StartedAt
	return append(all[max(len(all)+1-maxRecords, 0):], r)
}

// follow takes each step as done once its Machine is healthy again.
func (all records) follow(plan *healthcheck.Plan, now time.Time) {
	states := map[types.UID]healthcheck.State{}
	for _, machine := range plan.Machines {
		if len(all) > 0 {
			states[machine.Machine.UID] = machine.State
		}
	}
	for i, r := range all {
		if state, exists := states[r.Spec.MachineUID]; exists && r.Spec.HealthySince.IsZero() {
			all[i] = r.DeepCopy()
			if all[i].Spec.FinishedAt = metav1.NewTime(now); state == healthcheck.Healthy {
				all[i].Spec.HealthySince, all[i].Spec.Steps[0].RequestedAt = metav1.NewTime(now), r.Spec.StartedAt
			}
		}
	}
}
