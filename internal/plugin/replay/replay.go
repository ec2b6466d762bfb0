// Package replay plays a trace of faults against the operator's own decision, on fake time. It has no rule of its own:
// it stores what each Plan writes, and acts as the hosts, their owner and a remediator are assumed to.
package replay

import (
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// CuresAll is the entry of RebootCures that matches every fault.
const CuresAll = "all"

// Assumptions are what no trace tells. The times are whole seconds.
type Assumptions struct {
	// Replacement runs from a mark until the new Node is Ready. The new Machine exists for the last part of it, Startup.
	Replacement, Startup time.Duration
	// Reboot is what any remediation request brings about.
	Reboot time.Duration
	// RebootCures has reasons, types of condition, or TYPE=STATUS, in any letter case.
	RebootCures []string
	// Response is how long a person takes to approve a step, or to resume a stopped pool. With 0 nobody does.
	Response time.Duration
}

// Matches reports whether an entry of RebootCures is about a state of a fault.
func Matches(entry string, fault *trace.Fault, state trace.State) bool {
	return slices.ContainsFunc([]string{CuresAll, state.Reason, string(fault.Condition), string(fault.Condition) + "=" + string(state.Status)},
		func(name string) bool { return name != "" && strings.EqualFold(entry, name) })
}

// rebootCures goes by all that a fault has shown until the reboot.
func (a Assumptions) rebootCures(fault *trace.Fault, at time.Time) bool {
	return !fault.Start.After(at) && !slices.ContainsFunc(fault.States, func(state trace.State) bool {
		return !state.Since.After(at) && !slices.ContainsFunc(a.RebootCures, func(entry string) bool { return Matches(entry, fault, state) })
	})
}

// Scenario is what all runs share.
type Scenario struct {
	Assumptions
	Trace *trace.Trace
	Pool  Pool
	// Exhaustive keeps healthy Machines and finished records in each decision, and makes one after every write, as the operator does.
	// That is slower, and gives the same result.
	Exhaustive bool
}

// event reports whether it has changed anything.
type event struct {
	at time.Time
	do func() bool
}

// run is one play of a Scenario.
type run struct {
	Scenario
	*store
	now time.Time
	// agenda has what follows from the faults that have begun, the next one last.
	agenda []event
	hosts  hosts
	// healthy is what each condition says without a fault.
	healthy []corev1.NodeCondition
	result  Result
}

// Run plays the Scenario under some settings. It calls progress twice for each fault: at its start, and at its end in the trace.
func (s Scenario) Run(ctx context.Context, settings Settings, progress func()) (*Result, error) {
	// The Cluster has been at rest for longer than any window of a policy.
	r := &run{Scenario: s, now: s.Trace.From.AddDate(-1, 0, 0), healthy: healthyConditions(s.Trace, settings), result: newResult(settings.Name, s.Trace)}
	r.store = newStore(settings, s.Pool.Machines, r.now, s.Exhaustive)
	r.addHosts()
	plan, err := r.settle(ctx)
	if err != nil {
		return nil, err
	}
	r.result.noteSettings(plan, r.snapshot)
	for faults := r.result.Outcomes; len(faults)+len(r.agenda) > 0; {
		wake := r.wakeAt(plan)
		if r.now = wake; len(faults) > 0 {
			r.now = instant.Earliest(r.now, faults[0].Fault.Start)
		}
		if len(r.agenda) > 0 {
			r.now = instant.Earliest(r.now, r.agenda[len(r.agenda)-1].at)
		}
		changed := r.now.Equal(wake)
		for ; len(faults) > 0 && faults[0].Fault.Start.Equal(r.now); faults = faults[1:] {
			r.beginFault(faults[0], progress)
			changed = true
		}
		if changed = r.runEvents() || changed; changed {
			if plan, err = r.settle(ctx); err != nil {
				return nil, err
			}
		}
	}
	r.result.round()
	return &r.result, nil
}

// wakeAt adds the end of a fleet's slots, for which the operator has a timer outside the Plan.
func (r *run) wakeAt(plan *healthcheck.Plan) time.Time {
	wake := plan.WakeAt
	if len(r.snapshot.Slots.Refusals) > 0 {
		for _, record := range r.snapshot.Records {
			if repair := fleetlimit.RepairOf(record); repair.InFlight && !repair.Stuck(r.now) {
				wake = instant.Earliest(wake, repair.MovedAt.Add(fleetlimit.SlotTime))
			}
		}
	}
	return wake
}

// at keeps the events of one instant in the order in which they came.
func (r *run) at(when time.Time, do func() bool) {
	place := sort.Search(len(r.agenda), func(i int) bool { return !r.agenda[i].at.After(when) })
	r.agenda = slices.Insert(r.agenda, place, event{when, do})
}

func (r *run) runEvents() (changed bool) {
	for len(r.agenda) > 0 && r.agenda[len(r.agenda)-1].at.Equal(r.now) {
		next := r.agenda[len(r.agenda)-1]
		r.agenda = r.agenda[:len(r.agenda)-1]
		changed = next.do() || changed
	}
	return changed
}
