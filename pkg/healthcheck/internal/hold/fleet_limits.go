package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Until the fleet's limits have been asked, they hold nothing: a step that begins is what has them asked.

func fleetRateLimit(in Input) *Hold {
	return fleetLimit(in, true)
}

func fleetMaxInFlight(in Input) *Hold {
	return fleetLimit(in, false)
}

func fleetLimit(in Input, ofRate bool) *Hold {
	slots := in.Cluster.Snapshot.Slots
	for _, refusal := range slots.Refusals {
		for _, policy := range in.Cluster.Policies.Fleet {
			if policy.Name != refusal.Policy || refusal.OfRate != ofRate || !in.Repair.NeedsFleetSlot() {
				continue
			}
			if name := in.Repair.RecordName(); slots.Granted.Has(name) || slots.Holders.Has(name) {
				return nil
			}
			limit := v1beta1.FleetLimits{MaxInFlight: policy.Spec.Limits.MaxInFlight}
			if ofRate {
				limit = v1beta1.FleetLimits{Rate: policy.Spec.Limits.Rate}
			}
			turn := "it waits for this Cluster's turn"
			if !refusal.Until.IsZero() {
				turn += ", which comes at " + text.Time(refusal.Until)
			}
			return &Hold{Until: refusal.Until, FleetPolicy: policy.Name, Message: fmt.Sprintf(
				"FleetRemediationPolicy %s allows %s, over all of its Clusters; %s", policy.Name, frpol.DescribeLimits(limit), turn)}
		}
	}
	return nil
}

// FleetProblem returns why a fleet's limit or pause may have been missed, or "".
func FleetProblem(snapshot *targets.Snapshot) string {
	if snapshot.Fleet == nil {
		return ""
	}
	return snapshot.Fleet.Problem
}
