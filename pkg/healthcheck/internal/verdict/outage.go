package verdict

import (
	"maps"
	"strings"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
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
		// After a move, a Machine that has lost its Node seems to be starting.
		if domain.Total++; state == health.Failed || state == health.Pending || state == health.Starting && m.Moved() && m.Node == nil && m.Object.Spec.ProviderID != "" {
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

// So many zones fill half of the annotation. Beyond them, only those of Machines that are not healthy are kept.
const maxStoredZones = 8000

// zonesOf returns the zones to remember, where a policy counts by them.
func zonesOf(h *HealthCheck) timers.Zones {
	if h.Rules.Breaker.FailureDomain == nil {
		return nil
	}
	keys := map[string][]string{}
	for i, m := range h.Machines {
		if m.FailureDomain != "" && m.Object.Spec.FailureDomain == "" && m.Object.Status.FailureDomain == "" && (i < maxStoredZones || m.State != health.Healthy) {
			keys[m.FailureDomain] = append(keys[m.FailureDomain], timers.ZoneKey(m.Object))
		}
	}
	zones := timers.Zones{}
	for zone, ofZone := range keys {
		zones[zone] = strings.Join(ofZone, "")
	}
	return zones
}
