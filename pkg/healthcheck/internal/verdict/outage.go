package verdict

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// Outage counts the Machines of a failure domain that has reached the policy's breaker.failureDomain.
type Outage struct{ Unhealthy, Total int }

// domainLimit returns that of a MachineHealthCheck's policy, or nil. One that holds a zone outlasts its policy, unless another takes its place.
func domainLimit(h *HealthCheck) *timers.DomainLimit {
	switch limit, stored := h.Rules.Breaker.FailureDomain, h.StoredTimers.DomainsHeldBy; {
	case limit != nil:
		return &timers.DomainLimit{Policy: h.Policy.Name, FailureDomainBreaker: *limit}
	case stored != nil && (h.Policy == nil || h.Policy.Name != stored.Policy):
		return stored
	}
	return nil
}

// OutlastsPolicy reports whether its Outages are held by a policy that no longer covers it.
func (h *HealthCheck) OutlastsPolicy() bool {
	return len(h.Outages) > 0 && h.Rules.Breaker.FailureDomain == nil
}

// outagesOf counts once for all the MachineHealthChecks of a policy.
func outagesOf(c *Cluster, h *HealthCheck, byPolicy map[*v1beta1.RemediationPolicy]map[string]Outage) map[string]Outage {
	limit := domainLimit(h)
	if limit == nil || c.Unreachable {
		return nil
	}
	if h.Rules.Breaker.FailureDomain == nil {
		outages := outagesAmong(c.Under(h.Policy), limit)
		maps.DeleteFunc(outages, func(domain string, _ Outage) bool { return !slices.Contains(h.StoredTimers.HeldDomains, domain) })
		return outages
	}
	if byPolicy[h.Policy] == nil {
		byPolicy[h.Policy] = outagesAmong(c.Under(h.Policy), limit)
	}
	return byPolicy[h.Policy]
}

func outagesAmong(machines iter.Seq2[*Machine, health.State], limit *timers.DomainLimit) map[string]Outage {
	domains := map[string]Outage{}
	for m, state := range machines {
		domain := domains[m.FailureDomain]
		// After a move, a Machine seems to be starting until it has its nodeRef again.
		if domain.Total++; state == health.Failed || state == health.Pending || state == health.Starting && m.Moved() && !input.NodeIsReady(m.Node) && m.Object.Spec.ProviderID != "" {
			domain.Unhealthy++
		}
		domains[m.FailureDomain] = domain
	}
	maps.DeleteFunc(domains, func(name string, domain Outage) bool {
		return name == "" || domain.Unhealthy < max(int(limit.MinUnhealthy), 1) || domain.Unhealthy*100 < int(limit.UnhealthyPercent)*domain.Total
	})
	return domains
}

// withHeldDomains returns timers that remember the Outages.
func withHeldDomains(next timers.Set, c *input.Cluster, h *HealthCheck) timers.Set {
	stored := h.StoredTimers
	if next.HeldDomains = slices.Sorted(maps.Keys(h.Outages)); (c.Unreachable || c.Restoring()) && domainLimit(h) != nil {
		next.HeldDomains = stored.HeldDomains
	}
	if len(next.HeldDomains) > 0 {
		next.DomainsHeldBy, next.DomainsHeldSince = domainLimit(h), map[string]time.Time{}
	}
	for _, domain := range next.HeldDomains {
		next.DomainsHeldSince[domain] = cmp.Or(stored.DomainsHeldSince[domain], timers.Start(c.Now))
	}
	return next
}

// So many zones fill half of the annotation. Beyond them, only those of Machines that are not healthy are kept.
const maxStoredZones = 8000

// zonesOf returns the zones to remember, where a policy counts by them.
func zonesOf(h *HealthCheck) timers.Zones {
	if domainLimit(h) == nil {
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
