package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

func failureDomainOutage(in Input) *Hold {
	domain := in.Machine.FailureDomain
	outage, found := in.Machine.By.Outages[domain]
	for _, other := range in.Machine.HealthChecks {
		if h := in.Cluster.HealthChecks[other.Index]; !found && h.OutlastsPolicy {
			outage, found = h.Outages[domain]
		}
	}
	if !found {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("%d of the %d Machines in failure domain %s have failed or are pending, which looks like an outage; "+
		"it waits until the domain returns, or breaker.failureDomain is raised", outage.Unhealthy, outage.Total, text.Line(domain, 80))}
}
