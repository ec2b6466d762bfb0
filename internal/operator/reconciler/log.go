package reconciler

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// logRepairs tells, at the highest verbosity, how each decision has moved each repair.
func logRepairs(ctx context.Context, plan *healthcheck.Plan) {
	log := ctrl.LoggerFrom(ctx).V(4)
	if !log.Enabled() {
		return
	}
	for _, machine := range plan.Machines {
		if len(machine.RepairStates) > 0 {
			var rules []string
			for _, hold := range machine.Holds {
				rules = append(rules, string(hold.Rule))
			}
			log.Info("Decided", "Machine", machine.Machine.Name, "states", machine.RepairStates, "holds", rules)
		}
	}
}
