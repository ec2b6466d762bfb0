package fleetlimit

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
)

// What counts for a fleet's limits follows from a record alone, so that every instance agrees, and a move loses nothing.

// SlotTime is how long a repair keeps its slot without moving on.
const SlotTime = time.Hour

// Repair is a record as the limits see it.
type Repair struct {
	v1beta1.FleetRepair
	// InFlight is true from a mark or a request until the repair ends, or waits for approval.
	InFlight bool
	// MovedAt is when it last moved on. BegunAt is when it last came to be in flight, or zero.
	MovedAt, BegunAt time.Time
}

// RepairOf reads a record.
func RepairOf(record *v1beta1.MachineRemediation) Repair {
	spec := stored.Spec(record)
	r := Repair{FleetRepair: v1beta1.FleetRepair{Cluster: record.Namespace + "/" + spec.ClusterName, Record: record.Name}}
	if len(spec.Steps) == 0 {
		return r
	}
	last := spec.Steps[len(spec.Steps)-1]
	if spec.Outcome == v1beta1.OutcomeGaveUp && last.Result == v1beta1.StepWithdrawn && last.RequestedAt.IsZero() && last.EndedAt.Equal(&spec.StartedAt) {
		// No step applied.
		return r
	}
	afterApproval := true
	for _, step := range spec.Steps {
		if step.Type != v1beta1.StepApproval && afterApproval {
			r.BegunAt = step.StartedAt.Time
		}
		afterApproval = step.Type == v1beta1.StepApproval
	}
	if !afterApproval {
		r.InFlight, r.BegunAt = spec.Outcome == "", instant.Latest(r.BegunAt, spec.ReopenedAt.Time)
	}
	r.MovedAt = instant.Latest(r.BegunAt, last.StartedAt.Time, last.RequestedAt.Time, last.EndedAt.Time, spec.Interruptions.RepeatedAt.Time, spec.HealthySince.Time)
	return r
}

// GoesFirst reports whether a Machine is of a control plane, and its step is not one that has been made again. Such a step would otherwise have every turn.
func GoesFirst(machine *clusterv1.Machine, records []*v1beta1.MachineRemediation) bool {
	_, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]
	return controlPlane && !slices.ContainsFunc(records, func(record *v1beta1.MachineRemediation) bool {
		if record.Spec.MachineName != machine.Name || record.Spec.Outcome != "" {
			return false
		}
		spec := stored.Spec(record)
		return spec.Interruptions.Repeats > 0 && len(spec.Steps) > 0 && spec.Steps[len(spec.Steps)-1].Result == ""
	})
}

// Stuck reports whether a repair in flight has lost its slot to time.
func (r Repair) Stuck(now time.Time) bool {
	return r.InFlight && !now.Before(r.MovedAt.Add(SlotTime))
}
