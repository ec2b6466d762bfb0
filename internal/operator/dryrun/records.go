package dryrun

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const maxRecords = 1000

// records are the repairs that we would have begun under a policy, the oldest first, for pace.rate, the limits of steps and recovery to count.
// While its Machine stays failed each is kept as withdrawn: a decision takes it up again, and so never holds it against itself.
// It is open only while recovery.healthyForSeconds waits for proof.
type records []*v1beta1.MachineRemediation

func (all records) index(name string) int {
	return slices.IndexFunc(all, func(r *v1beta1.MachineRemediation) bool { return r.Name == name })
}

// with adds the repair that a Plan begins, unless that is known, or the step that follows a recovery which did not last.
func (all records) with(machine *healthcheck.MachinePlan) records {
	if machine.Change == nil || machine.Change.Start == nil {
		return all
	}
	begun := machine.Change.Start.Record
	if begun.Record == nil || begun.Record.Spec.Policy == "" {
		return all
	}
	r := begun.Record.DeepCopy()
	last := &r.Spec.Steps[len(r.Spec.Steps)-1]
	r.Labels, r.Annotations = nil, nil
	r.Spec.Outcome, last.Result, r.Spec.FinishedAt = v1beta1.OutcomeWithdrawn, v1beta1.StepWithdrawn, last.StartedAt
	switch i := all.index(r.Name); {
	case i < 0 && begun.Stored == nil:
		return append(all[max(len(all)+1-maxRecords, 0):], r)
	case i >= 0 && all[i].Spec.Outcome != v1beta1.OutcomeWithdrawn:
		all[i] = r
	}
	return all
}

// follow takes each step as done once its Machine is healthy again. It returns the Machines that have yet to prove that, with the time which they need.
func (all records) follow(plan *healthcheck.Plan, now time.Time) (unproven map[*clusterv1.Machine]time.Duration) {
	if len(all) == 0 {
		return nil
	}
	machines, unproven := map[types.UID]*healthcheck.MachinePlan{}, map[*clusterv1.Machine]time.Duration{}
	for _, machine := range plan.Machines {
		machines[machine.Machine.UID] = machine
	}
	for i, r := range all {
		machine := machines[r.Spec.MachineUID]
		if machine == nil || r.Spec.Outcome != v1beta1.OutcomeWithdrawn || !r.Spec.HealthySince.IsZero() {
			continue
		}
		all[i] = r.DeepCopy()
		spec := &all[i].Spec
		if spec.FinishedAt = metav1.NewTime(now); machine.State != healthcheck.Healthy {
			continue
		}
		last := &spec.Steps[len(spec.Steps)-1]
		spec.HealthySince, last.RequestedAt = metav1.NewTime(now), last.StartedAt
		if proof := healthyFor(plan, spec.Policy); proof > 0 {
			spec.Outcome, spec.FinishedAt, last.Result, last.EndedAt = "", metav1.Time{}, v1beta1.StepRecovered, metav1.NewTime(now)
			unproven[machine.Machine] = proof
		}
	}
	return unproven
}

// update takes what a Plan would write to the records, but for taking up one that is withdrawn.
func (all records) update(plan *healthcheck.Plan) {
	for _, change := range plan.Records {
		if change.Stored == nil || change.Record == nil {
			continue
		}
		if i := all.index(change.Stored.Name); i >= 0 && all[i].Spec.Outcome != v1beta1.OutcomeWithdrawn {
			all[i] = change.Record
		}
	}
}

func healthyFor(plan *healthcheck.Plan, policy string) time.Duration {
	for _, check := range plan.HealthChecks {
		if check.Policy != nil && check.Policy.Name == policy {
			return time.Duration(check.Policy.Spec.Recovery.HealthyForSeconds) * time.Second
		}
	}
	return 0
}
