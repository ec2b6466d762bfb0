package verdict

import (
	"maps"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
)

// Outage counts the Machines of a failure domain that has reached the policy's breaker.failureDomain.
type Outage struct{ Unhealthy, Total int }

func outagesUnder(c *Cluster, policy *v1beta1.RemediationPolicy) map[string]Outage {
	if policy == nil || policy.Spec.Breaker.FailureDomain == nil || c.Unreachable {
		return nil
	}
	domains := map[string]Outage{}
	for m, state := range c.Under(policy) {
		domain := domains[m.FailureDomain]
		if domain.Total++; state == health.Failed || state == health.Pending {
			domain.Unhealthy++
		}
		domains[m.FailureDomain] = domain
	}
	limit := policy.Spec.Breaker.FailureDomain
	maps.DeleteFunc(domains, func(name string, domain Outage) bool {
		return name == "" || domain.Unhealthy < max(int(limit.MinUnhealthy), 1) || domain.Unhealthy*100 < int(limit.UnhealthyPercent)*domain.Total
	})
	return domains
}
