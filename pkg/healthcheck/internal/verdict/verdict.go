// Package verdict is the second stage. It joins the assessments of all MachineHealthChecks into one
// verdict for each Machine, so that they never overwrite each other, and counts the verdicts for the breakers.
package verdict

import (
	"cmp"
	"iter"
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// Cluster is a Cluster with its verdicts. Both lists are sorted by name.
type Cluster struct {
	*input.Cluster
	HealthChecks []*HealthCheck
	Machines     []*Machine
}

// HealthCheck is a MachineHealthCheck with what the verdicts add up to.
type HealthCheck struct {
	*input.HealthCheck
	Machines []*Machine
	// Problem, if not nil, keeps it from repairing until a person fixes it.
	Problem *Problem
	Breaker Breaker
	// TooManyUnhealthy is false while Nodes cannot be read: a guess must not withdraw a mark.
	TooManyUnhealthy bool
	// Outages are the failure domains that its policy holds.
	Outages map[string]Outage
	// OutlastsPolicy is true when one of them is held by a policy that covers it no more.
	OutlastsPolicy bool
	// Timers are those to be stored.
	Timers timers.Set
	Pause  *PauseExpiry
}

// Judge returns the verdicts. assessments has an entry for each of the input's Machines.
func Judge(in input.Input, assessments [][]check.Assessment) *Cluster {
	c := &Cluster{Cluster: in.Cluster, Machines: make([]*Machine, len(in.Machines))}
	for _, h := range in.HealthChecks {
		c.HealthChecks = append(c.HealthChecks, &HealthCheck{HealthCheck: h})
	}
	for i, machine := range in.Machines {
		c.Machines[i] = judge(machine, assessments[i], c.HealthChecks)
		for _, h := range machine.HealthChecks {
			c.HealthChecks[h.Index].Machines = append(c.HealthChecks[h.Index].Machines, c.Machines[i])
		}
	}
	outages := map[*v1beta1.RemediationPolicy]map[string]Outage{}
	for _, h := range c.HealthChecks {
		var limitErr error
		h.Breaker, limitErr = breakerOf(h)
		h.Problem = problemOf(c.Cluster, h.HealthCheck, limitErr)
		h.TooManyUnhealthy = !c.Unreachable && h.Problem == nil && h.Breaker.OutsideLimit()
		h.Outages, h.OutlastsPolicy = outagesOf(c, h, outages)
		h.Timers = timersOf(c.Cluster, h)
		h.Pause = healthCheckPause(c.Cluster, h)
	}
	return c
}

// Machine returns the Machine of a name, or nil.
func (c *Cluster) Machine(name string) *Machine {
	if i, found := slices.BinarySearchFunc(c.Machines, name, func(m *Machine, name string) int { return cmp.Compare(m.Name, name) }); found {
		return c.Machines[i]
	}
	return nil
}

// HealthCheck returns the MachineHealthCheck of a name, or nil.
func (c *Cluster) HealthCheck(name string) *HealthCheck {
	if i, found := slices.BinarySearchFunc(c.HealthChecks, name, func(h *HealthCheck, name string) int { return cmp.Compare(h.Name, name) }); found {
		return c.HealthChecks[i]
	}
	return nil
}

// CountUnder counts, once each, the Machines of the MachineHealthChecks under one policy.
func (c *Cluster) CountUnder(policy *v1beta1.RemediationPolicy) (machines int) {
	for m := range c.machinesOf(func(h *input.HealthCheck) bool { return h.Policy == policy }) {
		machines += 1 + m.Peers
	}
	return machines
}

// machinesOf yields, once each, the Machines that count for the chosen MachineHealthChecks.
func (c *Cluster) machinesOf(chosen func(*input.HealthCheck) bool) iter.Seq[*Machine] {
	return func(yield func(*Machine) bool) {
		for _, m := range c.Machines {
			if slices.ContainsFunc(m.HealthChecks, chosen) && m.State != health.Excluded && !m.Deleting && !yield(m) {
				return
			}
		}
	}
}
