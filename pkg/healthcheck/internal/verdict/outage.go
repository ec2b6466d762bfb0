package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// Outage counts the Machines of a failure domain that has reached the policy's breaker.failureDomain, or of a Cluster that has reached its breaker.cluster.
type Outage struct{ Unhealthy, Total int }

var noLimit v1beta1.FailureDomainBreaker

// ownDomainLimit returns that of a MachineHealthCheck's policy, or nil.
func ownDomainLimit(h *HealthCheck) *timers.DomainLimit {
	if limits := h.Rules.Breaker; limits.FailureDomain != nil || limits.Cluster != nil {
		return &timers.DomainLimit{Policy: h.Policy.Name, DefaultsFrom: frpol.GiverOf(h.Policy), FailureDomainBreaker: ptr.Deref(limits.FailureDomain, noLimit), Cluster: ptr.Deref(limits.Cluster, noLimit)}
	}
	return nil
}

// earlierDomainLimit returns that of a policy which held a zone and covers the check no more, or nil.
// Only a limit that a person has made since takes its place: an older one applies by a mistyped label too.
func earlierDomainLimit(c *input.Cluster, h *HealthCheck) *timers.DomainLimit {
	stored := h.StoredTimers
	if stored.DomainsHeldBy == nil || h.Policy == nil {
		return stored.DomainsHeldBy
	}
	created := h.Policy.CreationTimestamp.Time
	answers := ownDomainLimit(h) != nil && created.After(c.MovedBefore) && !slices.ContainsFunc(stored.HeldDomains, func(domain string) bool {
		return created.Before(stored.DomainsHeldSince[domain]) || limitOn(domain, ownDomainLimit(h)) == noLimit
	})
	if answers || frpol.Gone(h.Policy, stored.DomainsHeldBy.Policy, stored.DomainsHeldBy.DefaultsFrom) == "" {
		return nil
	}
	return stored.DomainsHeldBy
}

// domainLimit returns the one to remember, or nil.
func domainLimit(c *input.Cluster, h *HealthCheck) *timers.DomainLimit {
	if earlier := earlierDomainLimit(c, h); earlier != nil && (h.OutlastsPolicy || c.Unreachable || c.Restoring() || ownDomainLimit(h) == nil) {
		return earlier
	}
	return ownDomainLimit(h)
}

// outagesOf counts once for all the MachineHealthChecks of a policy. It reports whether any is held by an earlier policy.
func outagesOf(c *Cluster, h *HealthCheck, byPolicy map[*v1beta1.RemediationPolicy]map[string]Outage) (map[string]Outage, bool) {
	if c.Unreachable {
		return nil, false
	}
	if limit := ownDomainLimit(h); limit != nil && byPolicy[h.Policy] == nil {
		byPolicy[h.Policy] = c.outagesUnder(limit)
	}
	own, earlier := byPolicy[h.Policy], earlierDomainLimit(c.Cluster, h)
	if earlier == nil {
		return own, false
	}
	outages := c.outagesUnder(earlier)
	maps.DeleteFunc(outages, func(domain string, _ Outage) bool { return !slices.Contains(h.StoredTimers.HeldDomains, domain) })
	outlasts := len(outages) > 0
	maps.Copy(outages, own)
	return outages, outlasts
}

// outagesUnder counts the Machines under a limit's policy, and those of the checks that it still holds a zone on.
func (c *Cluster) outagesUnder(limits *timers.DomainLimit) map[string]Outage {
	counts := func(h *input.HealthCheck) bool {
		stored := h.StoredTimers.DomainsHeldBy
		return h.Policy != nil && h.Policy.Name == limits.Policy || stored != nil && stored.Policy == limits.Policy
	}
	domains, whole := map[string]Outage{}, Outage{}
	for m := range c.machinesOf(counts) {
		down := m.downUnder(counts)
		domain := domains[m.FailureDomain]
		if domain.Total, whole.Total = domain.Total+1+m.Peers, whole.Total+1+m.Peers; down {
			domain.Unhealthy, whole.Unhealthy = domain.Unhealthy+1, whole.Unhealthy+1
		}
		domains[m.FailureDomain] = domain
	}
	domains[timers.WholeCluster] = whole
	maps.DeleteFunc(domains, func(name string, domain Outage) bool {
		limit := limitOn(name, limits)
		return name == "" || limit == noLimit || domain.Unhealthy < max(int(limit.MinUnhealthy), 1) || domain.Unhealthy*100 < int(limit.UnhealthyPercent)*domain.Total
	})
	return domains
}

func limitOn(domain string, limits *timers.DomainLimit) v1beta1.FailureDomainBreaker {
	if domain == timers.WholeCluster {
		return limits.Cluster
	}
	return limits.FailureDomainBreaker
}

// withHeldDomains returns timers that remember the Outages.
func withHeldDomains(next timers.Set, c *input.Cluster, h *HealthCheck) timers.Set {
	stored := h.StoredTimers
	if next.HeldDomains = slices.Sorted(maps.Keys(h.Outages)); (c.Unreachable || c.Restoring()) && domainLimit(c, h) != nil {
		next.HeldDomains = stored.HeldDomains
	}
	if len(next.HeldDomains) > 0 {
		next.DomainsHeldBy, next.DomainsHeldSince = domainLimit(c, h), map[string]time.Time{}
	}
	for _, domain := range next.HeldDomains {
		next.DomainsHeldSince[domain] = cmp.Or(stored.DomainsHeldSince[domain], timers.Start(c.Now))
	}
	return next
}

// So many zones fill half of the annotation. Beyond them, only those of Machines that are not healthy are kept.
const maxStoredZones = 8000

// zonesOf returns the zones to remember, where a policy counts by them.
func zonesOf(c *input.Cluster, h *HealthCheck) timers.Zones {
	if limits := domainLimit(c, h); limits == nil || limits.FailureDomainBreaker == noLimit {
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
