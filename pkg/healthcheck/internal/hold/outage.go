package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

func clusterOutage(in Input) *Hold {
	outage, found := outageOf(in, timers.WholeCluster)
	if !found {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("%d of the Cluster's %d Machines under its policy have failed or are pending, which looks like an outage; "+
		"it waits until they return, or breaker.cluster is raised", outage.Unhealthy, outage.Total)}
}

func failureDomainOutage(in Input) *Hold {
	outage, found := outageOf(in, in.Machine.FailureDomain)
	if !found {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("%d of the %d Machines in failure domain %s have failed or are pending, which looks like an outage; "+
		"it waits until the domain returns, or breaker.failureDomain is raised", outage.Unhealthy, outage.Total, text.Line(in.Machine.FailureDomain, 80))}
}

func outageOf(in Input, domain string) (verdict.Outage, bool) {
	outage, found := in.Machine.By.Outages[domain]
	for _, other := range in.Machine.HealthChecks {
		if h := in.Cluster.HealthChecks[other.Index]; !found && h.OutlastsPolicy {
			outage, found = h.Outages[domain]
		}
	}
	return outage, found
}
