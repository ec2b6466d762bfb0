// Package metrics renders Plans and their results for Prometheus. No label names a Machine.
package metrics

import (
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const prefix = "mhc_manager_"

func clusterGauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append([]string{"namespace", "cluster"}, labels...), nil)
}

var (
	machines   = clusterGauge("machines", "Machines that a MachineHealthCheck selects, by state.", "healthcheck", "state")
	overLimit  = clusterGauge("breaker_tripped", "1 while too many unhealthy Machines hold a failed Machine's repair.", "healthcheck")
	held       = clusterGauge("held_repairs", "Failed Machines whose repair waits, by the rule that holds it.", "healthcheck", "reason")
	excluded   = clusterGauge("excluded_unhealthy_machines", "Skipped and paused Machines that fail the checks.", "healthcheck")
	holds      = clusterGauge("holds", "Failed Machines that each rule holds. A Machine counts for all of its holds.", "healthcheck", "reason")
	stopped    = clusterGauge("stopped_pools", "Pools whose repairs did not last and are stopped, whether or not a Machine waits.", "healthcheck")
	unrepaired = clusterGauge("unrepaired_machines", "Machines in trouble that no rule holds, and nothing will repair.", "healthcheck", "reason")
	reported   = clusterGauge("reported_machines", "Machines with a fault that a policy's rule only reports.", "healthcheck", "rule")
	affected   = clusterGauge("affected_machines", "Machines on which a field of their policy has an effect now.", "healthcheck", "field")
	warnings   = clusterGauge("warnings", "Warnings in the status of a MachineHealthCheck.", "healthcheck", "reason")
	paused     = clusterGauge("healthcheck_paused", "1 while the MachineHealthCheck or its Cluster is paused.", "healthcheck")
	claimed    = clusterGauge("healthcheck_claimed", "1 when this instance reconciles the MachineHealthCheck.", "healthcheck")
	contested  = clusterGauge("handover_contested", "1 while this instance yields to another controller, for want of the admission policy.")
	lapses     = clusterGauge("claim_lapses", "1 when the built-in controller takes the Cluster over while this instance is down.")
	handedBack = clusterGauge("handed_back", "1 while the built-in controller has a Cluster that this instance cannot serve.", "reason")
	reachable  = clusterGauge("workload_cluster_reachable", "1 when the Cluster's Nodes can be read.")
	oldest     = clusterGauge("oldest_repair_start_timestamp_seconds", "When the oldest unfinished repair began.")

	states = []healthcheck.State{
		healthcheck.Healthy, healthcheck.Starting, healthcheck.Pending, healthcheck.Failed,
		healthcheck.Deleting, healthcheck.Unknown, healthcheck.Excluded,
	}
)

type sample struct {
	desc   *prometheus.Desc
	value  float64
	labels []string
}

// Metrics is a prometheus.Collector.
type Metrics struct {
	mu       sync.Mutex
	clusters map[types.NamespacedName][]sample
	counting sets.Set[types.NamespacedName]
	fleet    []sample

	active prometheus.Gauge
	// failover has no series until it is known.
	failover                                  *prometheus.GaugeVec
	steps, ruleSteps, repairs                 *prometheus.CounterVec
	dryActions, dryAgreements, dryDifferences *prometheus.CounterVec
	delay, recovery                           prometheus.Histogram
}

// New returns metrics that know of no Cluster.
func New(dryRun bool) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, append([]string{"namespace", "cluster"}, labels...))
	}
	return &Metrics{
		clusters: map[types.NamespacedName][]sample{}, counting: sets.New[types.NamespacedName](),
		active: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: prefix + "active", Help: "1 on the replica that leads and has filled its caches.",
			ConstLabels: prometheus.Labels{"dry_run": strconv.FormatBool(dryRun)},
		}),
		failover:       prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "failover_available", Help: "1 when the admission policy lets this instance's claims lapse."}, nil),
		steps:          counter("steps_started_total", "Handoffs to an owner, a remediator or a person.", "cause", "action"),
		ruleSteps:      counter("rule_steps_started_total", "Those handoffs that are by a policy's rule.", "rule", "action"),
		repairs:        counter("repairs_total", "Finished repairs, by first cause, last action and outcome.", "cause", "action", "outcome"),
		dryActions:     counter("dry_run_actions_total", "What a dry run would have done.", "action"),
		dryAgreements:  counter("dry_run_agreements_total", "Repairs of the built-in controller that a dry run would have begun too."),
		dryDifferences: counter("dry_run_differences_total", "Where a dry run disagrees with the built-in controller.", "difference"),
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "action_delay_seconds", Help: "From a timeout's end to the handoff, holds included.",
			Buckets: []float64{.025, .05, .1, .25, .5, 1, 5, 30, 300, 3600},
		}),
		recovery: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "recovery_seconds", Help: "From the start of a fault until the Machine or its replacement is healthy.",
			Buckets: []float64{60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 21600, 86400},
		}),
	}
}

func (m *Metrics) vectors() []*prometheus.CounterVec {
	return []*prometheus.CounterVec{m.steps, m.ruleSteps, m.repairs, m.dryActions, m.dryAgreements, m.dryDifferences}
}

func (m *Metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.active, m.failover, m.delay, m.recovery, m.steps, m.ruleSteps, m.repairs, m.dryActions, m.dryAgreements, m.dryDifferences}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		machines, overLimit, held, holds, stopped, unrepaired, reported, affected, warnings, paused, excluded, claimed, contested, lapses, handedBack, reachable, oldest,
		fleetClusters, fleetPaused, fleetWaiting, fleetUsed, fleetLimit, fleetExpired,
	} {
		out <- desc
	}
	for _, collector := range m.collectors() {
		collector.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.collectors() {
		collector.Collect(out)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.fleet {
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, s.value, s.labels...)
	}
	for key, samples := range m.clusters {
		for _, s := range samples {
			out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, s.value, append([]string{key.Namespace, key.Name}, s.labels...)...)
		}
	}
}

// Activate says that this replica is at work.
func (m *Metrics) Activate() {
	m.active.Set(1)
}

// SetFailover says whether --failover-after works.
func (m *Metrics) SetFailover(available bool) {
	m.failover.WithLabelValues().Set(OneIf(available))
}

// Census counts the Clusters that have been decided, and the unreachable ones.
func (m *Metrics) Census() (census trial.Census) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, samples := range m.clusters {
		if slices.ContainsFunc(samples, func(s sample) bool { return s.desc == machines }) {
			census.Clusters++
		}
		if slices.ContainsFunc(samples, func(s sample) bool { return s.desc == reachable && s.value == 0 }) {
			census.Unreachable++
		}
	}
	return census
}

// Forget drops every series of a Cluster.
func (m *Metrics) Forget(key types.NamespacedName) {
	for _, vector := range m.vectors() {
		vector.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "cluster": key.Name})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.clusters, key)
	m.counting.Delete(key)
}
