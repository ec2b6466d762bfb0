package handover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Obstacle returns the warning about a Cluster that only the built-in controller can serve, or one without a Reason.
// unknown holds the spec fields that we do not implement, by MachineHealthCheck.
func Obstacle(unknown map[string][]string, workload targets.Workload) healthcheck.Event {
	switch {
	case len(unknown) > 0:
		name := slices.Min(slices.Collect(maps.Keys(unknown)))
		return warning("UnsupportedField", "MachineHealthCheck %s uses %s, which this mhc-manager does not implement; remove that, or upgrade mhc-manager",
			name, strings.Join(text.First(unknown[name], 3), ", "))
	case workload.Reason == v1beta1.KubeconfigRefusedReason:
		return warning(workload.Reason, "%s", workload.Message)
	}
	return healthcheck.Event{}
}

// Unserved settles who has a Cluster with an Obstacle. whyKept is why the built-in controller must not, or "".
func (o Ownership) Unserved(obstacle healthcheck.Event, whyKept string) Ownership {
	if whyKept != "" {
		o.Standby = fmt.Sprintf("%s. No repair starts. The Cluster is not handed back to the built-in controller, because %s", obstacle.Message, whyKept)
		return o
	}
	obstacle.Message += leftToBuiltIn
	if o.Held {
		return Ownership{Action: Release, Warning: obstacle, HandedBack: obstacle.Reason}
	}
	return Ownership{Warning: obstacle, HandedBack: obstacle.Reason}
}

// Protection returns why the built-in controller must not get a Cluster, or "". pausedPools names its paused MachineDeployments.
func Protection(plan *healthcheck.Plan, pausedPools sets.Set[string]) string {
	if plan.Protection != "" || len(pausedPools) == 0 {
		return plan.Protection
	}
	for _, machine := range plan.Machines {
		if pool := machine.Machine.Labels[clusterv1.MachineDeploymentNameLabel]; len(machine.Assessments) > 0 && pausedPools.Has(pool) {
			return fmt.Sprintf("MachineDeployment %s has the annotation %s", pool, clusterv1.PausedAnnotation)
		}
	}
	return ""
}
