package handover

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Claims returns the writes that claim the MachineHealthChecks which a Plan finds unclaimed. They precede all others.
func Claims(plan *healthcheck.Plan, instance string) []*healthcheck.CheckPlan {
	var writes []*healthcheck.CheckPlan
	for _, check := range plan.HealthChecks {
		holder := claim.Of(check.Stored).Instance
		if holder == instance {
			continue
		}
		write := &healthcheck.CheckPlan{Stored: check.Stored, Desired: check.Stored.DeepCopy()}
		meta.SetStatusCondition(&write.Desired.Status.Conditions, *meta.FindStatusCondition(check.Desired.Status.Conditions, clusterv1.PausedCondition))
		// A claim that we give up takes this condition along, and one that is wiped leaves it.
		if holder == "" && meta.FindStatusCondition(check.Stored.Status.Conditions, v1beta1.HealthCheckSucceededCondition) != nil {
			write.StatusEvents = []healthcheck.Event{takenBack(plan, check.Stored.Name)}
		}
		writes = append(writes, write)
	}
	return writes
}

// Secured returns the writes that keep claims from lapsing. Nothing else in a Plan may delay them.
func Secured(plan *healthcheck.Plan) []*healthcheck.CheckPlan {
	var writes []*healthcheck.CheckPlan
	for _, check := range plan.HealthChecks {
		if desired := claim.Of(check.Desired); claim.Of(check.Stored).Lapses() && !desired.Lapses() {
			write := &healthcheck.CheckPlan{Stored: check.Stored, Desired: check.Stored.DeepCopy()}
			desired.Replace(write.Desired)
			writes = append(writes, write)
		}
	}
	return writes
}

func takenBack(plan *healthcheck.Plan, healthCheck string) healthcheck.Event {
	var begun []string
	for _, m := range plan.Machines {
		conditions := m.Machine.Status.Conditions
		if slices.ContainsFunc(m.Assessments, func(a healthcheck.Assessment) bool { return a.HealthCheck == healthCheck }) &&
			(meta.IsStatusConditionFalse(conditions, clusterv1.MachineOwnerRemediatedCondition) || meta.IsStatusConditionFalse(conditions, clusterv1.MachineExternallyRemediatedCondition)) {
			begun = append(begun, m.Machine.Name)
		}
	}
	event := healthcheck.Event{Reason: "TakenBack", Message: "mhc-manager has taken this MachineHealthCheck back from the built-in controller"}
	if len(begun) > 0 {
		event.Message += ", and adopts the repairs under way: " + strings.Join(text.First(begun, 10), ", ")
	}
	return event
}

// Claimed returns the reports on the MachineHealthChecks that an instance holds.
func Claimed(reports []*healthcheck.CheckPlan, instance string) []*healthcheck.CheckPlan {
	return slices.DeleteFunc(slices.Clone(reports), func(check *healthcheck.CheckPlan) bool { return claim.Of(check.Stored).Instance != instance })
}

// Releases returns the writes that give an instance's claims up.
func Releases(healthChecks []*clusterv1.MachineHealthCheck, instance string) []*healthcheck.CheckPlan {
	var writes []*healthcheck.CheckPlan
	for _, mhc := range healthChecks {
		if claim.Of(mhc).Instance != instance {
			continue
		}
		released := mhc.DeepCopy()
		meta.FindStatusCondition(released.Status.Conditions, clusterv1.PausedCondition).Message = ""
		// The built-in controller would leave these to go stale.
		for _, ours := range []string{v1beta1.HealthCheckSucceededCondition, v1beta1.WorkloadClusterReachableCondition, v1beta1.PolicyEnforcedCondition, v1beta1.RemediationHeldCondition} {
			meta.RemoveStatusCondition(&released.Status.Conditions, ours)
		}
		writes = append(writes, &healthcheck.CheckPlan{Stored: mhc, Desired: released})
	}
	return writes
}
