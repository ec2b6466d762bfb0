package render

import (
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// A tenant reads these, so they name no Cluster but its own.

// fleetLines tell what fleet policies add to a MachineHealthCheck's policy.
func fleetLines(p *plan.Plan, h *verdict.HealthCheck) (lines []string) {
	for _, policy := range p.Policies.Fleet {
		as := p.Policies.As(policy)
		if policy == p.Policies.Defaults && as != h.Policy {
			lines = append(lines, rpol.Title(as.Name)+" gives the fields that it leaves out")
		}
		if frpol.HasLimits(policy) {
			lines = append(lines, rpol.Title(as.Name)+" allows "+frpol.DescribeLimits(policy.Spec.Limits)+", over all of its Clusters")
		}
	}
	return lines
}

func fleetWarnings(p *plan.Plan) (w warnings) {
	if problem := hold.FleetProblem(p.Snapshot); problem != "" {
		w.add("FleetPolicyUnreadable", "No repair starts, because %s", problem)
	}
	for _, policy := range p.Policies.Fleet {
		for _, message := range Mistyped("FleetRemediationPolicy", policy) {
			w.add("MistypedAnnotation", "%s", message)
		}
	}
	return w
}
