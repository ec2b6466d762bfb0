package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

const (
	// quietTime is longer than any timeout, grace or cooldown of a history.
	quietTime = 17 * time.Minute
	// restTime without a write is rest.
	restTime = 5 * time.Minute
	// patience is how long the operator has to come to rest.
	patience = 6 * time.Hour
)

// Sample is one series of the operator's metrics.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// rested holds the operator to the third promise, once the faults have stopped: each failed host has been repaired, or waits
// for a person, and an alert says so. It reports whether the history is over.
func (o *Oracle) rested(calmSince time.Time, alerts []Alert, scrape func() []Sample) bool {
	lastChange := slices.MaxFunc([]time.Time{calmSince, o.lastChange()}, time.Time.Compare)
	overdue := time.Since(calmSince) > patience
	quiet := time.Since(lastChange) >= quietTime || time.Since(lastChange) >= restTime && !slices.ContainsFunc(o.w.Living(), func(h *world.Host) bool { return !healthyFor(h, 0) })
	if !overdue && !quiet {
		return false
	}
	found := o.unrest(alerts, scrape())
	if found != nil && overdue {
		o.violate(found.Promise, "%s", found.Detail)
	}
	return found == nil || overdue
}

func (o *Oracle) unrest(alerts []Alert, samples []Sample) *Violation {
	// A condition that is stamped anew changes what is said of it.
	lastWrite := slices.MaxFunc([]time.Time{o.lastWrite, o.w.Fleet.LastWrite}, time.Time.Compare)
	if o.w.Restamping() || o.fleet.takingTurns {
		lastWrite = time.Time{}
	}
	if time.Since(lastWrite) < restTime {
		return &Violation{"at rest nothing is written", fmt.Sprintf("the last write was %s ago", time.Since(lastWrite).Round(time.Second))}
	}
	for _, m := range world.All[clusterv1.Machine](o.w.Management) {
		h := o.w.Host(m.Name)
		for _, c := range o.checksOf(m) {
			if c.failedSince(h).IsZero() || !h.Deleted.IsZero() {
				continue
			}
			firing := firingAlerts(alerts, o.samplesAbout(m, samples))
			said := meta.FindStatusCondition(c.Status.Conditions, v1beta1.HealthCheckSucceededCondition)
			switch {
			case !slices.ContainsFunc(firing, func(name string) bool { return (name == "MHCExcludedMachineUnhealthy") == excluded(m) }):
				return &Violation{"a failed host is repaired, or an alert says that it waits", fmt.Sprintf("%s has failed, and these fire: %v\n%v", h.Name, firing, said)}
			case said == nil || !strings.Contains(said.Message, h.Name):
				return &Violation{"a check names its failed Machines", fmt.Sprintf("%s says nothing of %s: %v", c.Name, h.Name, said)}
			}
		}
	}
	return o.needlessHold(samples)
}

// samplesAbout returns the series that lead to a Machine: those of its checks and its holds, and the age of a repair that is its own, or that it waits for.
func (o *Oracle) samplesAbout(m *clusterv1.Machine, samples []Sample) []Sample {
	holds := holdsOn(m)
	underWay := slices.Contains(holds, "MaxInFlight") || slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
		return r.Spec.Outcome == "" && (r.Spec.MachineName == m.Name || r.Spec.Replacement == m.Name)
	})
	return slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool {
		if s.Labels["namespace"] != "" && s.Labels["namespace"] != m.Namespace {
			return true
		} else if s.Labels["healthcheck"] == "" {
			return s.Name == "mhc_manager_oldest_repair_start_timestamp_seconds" && !underWay
		}
		return !slices.ContainsFunc(o.checksOf(m), func(c check) bool { return c.Name == s.Labels["healthcheck"] }) ||
			s.Name == "mhc_manager_held_repairs" && !slices.Contains(holds, s.Labels["reason"])
	})
}

// needlessHold finds a repair that waits for nothing that a person could put right, or waits unannounced.
func (o *Oracle) needlessHold(samples []Sample) *Violation {
	held := func(rule string) bool {
		return slices.ContainsFunc(samples, func(s Sample) bool {
			return s.Name == "mhc_manager_held_repairs" && s.Labels["namespace"] == o.w.Namespace && s.Labels["reason"] == rule && s.Value > 0
		})
	}
	var holders []string
	stopHasCause := false
	for _, r := range world.All[v1beta1.MachineRemediation](o.w.Management) {
		m, h := world.Get[clusterv1.Machine](o.w.Management, r.Spec.MachineName), o.w.Host(r.Spec.MachineName)
		refused := m != nil && world.Marked(m) && o.markIsUnanswered(m, h, 10*time.Minute)
		if r.Spec.Outcome == "" && (!refused || h.Pool.ControlPlane() && h.Pool.OwnerKind != world.Talos) {
			holders = append(holders, h.Name, r.Spec.Replacement)
		}
		if r.Spec.Relapse != nil && r.Spec.Relapse.Stopped && r.Spec.LiftedAt.IsZero() {
			cause := o.w.Host(cmp.Or(r.Spec.Replacement, r.Spec.MachineName))
			stopHasCause = stopHasCause || !healthyFor(cause, quietTime) || !cause.Deleted.IsZero() || o.w.Faults.EditedAfter(r.Spec.StartedAt.Time, world.CheckKind, world.PolicyKind, world.ClusterKind, cause.Name)
		}
		if r.Spec.Outcome == "" && h.Pool.OwnerKind == world.Talos && refused && slices.ContainsFunc(o.w.Living(), func(other *world.Host) bool {
			return other != h && other.Pool == h.Pool && !healthyFor(other, 0)
		}) {
			holders = append(holders, h.Name)
		}
	}
	announced := slices.ContainsFunc(o.warnings, func(warning string) bool {
		return slices.ContainsFunc(holders, func(name string) bool { return name != "" && strings.Contains(warning, name) })
	})
	switch {
	case held("MaxInFlight") && len(holders) == 0:
		return &Violation{"a mark that its owner will not act on keeps no slot", "a repair is held by MaxInFlight"}
	case held("MaxInFlight") && !announced:
		return &Violation{"a repair that blocks others is announced", fmt.Sprintf("no Warning names any of %q", holders)}
	case held("RetryStopped") && !stopHasCause:
		return &Violation{"a stop ends with its cause", "a repair is held by RetryStopped"}
	}
	return nil
}
