package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func fleetGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+"fleet_"+name, help, append([]string{"policy"}, labels...), nil)
}

var (
	fleetClusters = fleetGauge("clusters", "Clusters on which a FleetRemediationPolicy is in force.")
	fleetPaused   = fleetGauge("paused", "1 while a FleetRemediationPolicy is paused.")
	fleetWaiting  = fleetGauge("waiting_clusters", "Clusters in the queue for a fleet's limits, up to 500.")
	fleetUsed     = fleetGauge("limit_used", "Repairs that count for a fleet's limit.", "limit")
	fleetLimit    = fleetGauge("limit", "Repairs that a fleet's limit allows.", "limit")
	fleetExpired  = fleetGauge("expired_slots", "Repairs that have not moved on for an hour, and so no longer count for limits.maxInFlight.", "namespace", "cluster")
)

// FleetPolicy is one with its status.
type FleetPolicy struct {
	*v1beta1.FleetRemediationPolicy
	Paused       bool
	ExpiredSlots map[types.NamespacedName]int
}

// ObserveFleet replaces the gauges of all fleet policies.
func (m *Metrics) ObserveFleet(policies []FleetPolicy) {
	var samples []sample
	for _, policy := range policies {
		add := func(desc *prometheus.Desc, value float64, labels ...string) {
			samples = append(samples, sample{desc, value, append([]string{policy.Name}, labels...)})
		}
		add(fleetClusters, float64(policy.Status.ClusterCount))
		add(fleetPaused, OneIf(policy.Paused))
		add(fleetWaiting, float64(len(policy.Status.Queue)))
		if limit := policy.Spec.Limits.MaxInFlight; limit > 0 {
			add(fleetUsed, float64(len(policy.Status.Slots)), "maxInFlight")
			add(fleetLimit, float64(limit), "maxInFlight")
		}
		if rate := policy.Spec.Limits.Rate; rate != nil {
			add(fleetUsed, float64(len(policy.Status.Starts)), "rate")
			add(fleetLimit, float64(rate.Limit), "rate")
		}
		for cluster, count := range policy.ExpiredSlots {
			add(fleetExpired, float64(count), cluster.Namespace, cluster.Name)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fleet = samples
}
