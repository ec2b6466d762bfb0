package check

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// The reasons of a False verdict.
const (
	HasRemediateAnnotation v1beta1.VerdictReason = clusterv1.MachineHealthCheckHasRemediateAnnotationReason
	UnhealthyMachine       v1beta1.VerdictReason = clusterv1.MachineHealthCheckUnhealthyMachineReason
	NodeDeleted            v1beta1.VerdictReason = clusterv1.MachineHealthCheckNodeDeletedReason
	NodeStartupTimeout     v1beta1.VerdictReason = clusterv1.MachineHealthCheckNodeStartupTimeoutReason
	UnhealthyNode          v1beta1.VerdictReason = clusterv1.MachineHealthCheckUnhealthyNodeReason
)

// Reasons are in the order in which they name a verdict that has several causes.
var Reasons = []v1beta1.VerdictReason{HasRemediateAnnotation, UnhealthyMachine, NodeDeleted, NodeStartupTimeout, UnhealthyNode}

// ByReason orders results as Reasons does.
func ByReason(a, b Result) int {
	return cmp.Compare(slices.Index(Reasons, a.Reason), slices.Index(Reasons, b.Reason))
}

// Assessment sums up the results of one MachineHealthCheck on one Machine.
type Assessment struct {
	HealthCheck *input.HealthCheck
	State       health.State
	// Causes are the Failing results, Running those with a deadline to come, and Unknown the Unknown ones.
	Causes, Running, Unknown []Result
	// Reported are the faults that rules only report, and Warnings the results that have one.
	Reported, Warnings []Result
	// PlannedWork is the result whose grace is the last to end, or nil while none runs.
	PlannedWork *Result
	// UnhealthyWithoutNodeRef is true of a starting Machine whose Node will count against it once it has a nodeRef.
	UnhealthyWithoutNodeRef bool
	// Doubt tells people why the Machine is neither failed nor healthy, if no timeout does.
	Doubt string
	// CanTell has an entry for each of the Machine's last failed checks that has a result now: whether there is evidence for it.
	CanTell map[Key]bool
	// Changes is the first of its results' Changes, and Problems are theirs.
	Changes  time.Time
	Problems []string
	// Timers is nil when none is to be stored.
	Timers *timers.Machine
}

// Restamped returns the timeouts that began again because a writer renewed lastTransitionTime, and not the status.
func (a *Assessment) Restamped() (restamped []Result) {
	for _, r := range a.Running {
		continuous := a.HealthCheck.Rules.Detection.TimeoutClock == v1beta1.ClockContinuous && r.Basis == nil
		if r = r.Timed(); r.Timer != nil && r.Timer.Restamped && !continuous {
			restamped = append(restamped, r)
		}
	}
	return restamped
}

// A Result is large, so growing their list would be much of a small Cluster's decision.
const usualResults = 16

// Assess returns, for each Machine, the assessment of each MachineHealthCheck that selects it.
func Assess(machines []*input.Machine) [][]Assessment {
	all := make([][]Assessment, len(machines))
	var stored timers.Machine
	results := make([]Result, 0, usualResults)
	for i, m := range machines {
		all[i] = make([]Assessment, len(m.HealthChecks))
		for j, h := range m.HealthChecks {
			stored = storedTimers(m, h)
			in := Input{Cluster: m.Cluster, Machine: m, HealthCheck: h, Timers: &stored}
			results = run(results[:0], in)
			a := assess(in, results)
			unhealthy, changes := foreseeNodeRef(in, a.State)
			a.UnhealthyWithoutNodeRef, a.Changes = unhealthy, instant.Earliest(a.Changes, changes)
			all[i][j] = a
		}
	}
	return all
}

// Run returns the results of every check. It never stops at the first cause.
func Run(m *input.Machine, h *input.HealthCheck) []Result {
	return run(nil, Input{Cluster: m.Cluster, Machine: m, HealthCheck: h, Timers: new(storedTimers(m, h)), explains: true})
}

func run(results []Result, in Input) []Result {
	gate := closedGate(in.Machine)
	for _, c := range checks {
		if c.enabled != nil && !c.enabled(in.HealthCheck.Rules) {
			continue
		}
		first := len(results)
		results = c.run(in, results)
		for i := first; i < len(results); i++ {
			if result := &results[i]; gate != "" && !c.ungated && (result.Status == Pending || result.Status == Failing) {
				result.Status, result.Message, result.Deadline = Unknown, gate, time.Time{}
			}
		}
	}
	return results
}

const nodeUnreadable = "its Node cannot be read"

// closedGate tells why the Cluster is in no state to have a Machine blamed.
func closedGate(m *input.Machine) string {
	switch c := m.Cluster; {
	case c.Unreachable:
		return nodeUnreadable
	case !c.InfrastructureReady:
		return "no Machine is marked unhealthy until the Cluster's InfrastructureReady is True"
	case !c.Initialized && !m.ControlPlane():
		return "no worker is marked unhealthy until the Cluster's ControlPlaneInitialized is True"
	}
	return ""
}

func assess(in Input, results []Result) Assessment {
	m, a, starting := in.Machine, Assessment{HealthCheck: in.HealthCheck}, false
	for i := range results {
		result := &results[i]
		if a.Changes = instant.Earliest(a.Changes, result.Changes); result.Problem != "" {
			a.Problems = append(a.Problems, result.Problem)
		}
		if result.Warning != "" {
			a.Warnings = append(a.Warnings, *result)
		}
		if result.announcesWork() && (a.PlannedWork == nil || result.Changes.After(a.PlannedWork.Changes)) {
			a.PlannedWork = new(*result)
		}
		switch result.Status {
		case Skipped, Clear:
			continue
		case Reported:
			a.Reported = append(a.Reported, *result)
			continue
		case Failing:
			a.Causes = append(a.Causes, *result)
		case Unknown:
			a.Unknown, a.Doubt = append(a.Unknown, *result), result.Message
		case Pending:
			if !result.Deadline.IsZero() {
				a.Running = append(a.Running, *result)
			}
		}
		starting = starting || result.Reason == NodeStartupTimeout
	}
	slices.SortStableFunc(a.Causes, ByReason)
	slices.SortStableFunc(a.Running, ByReason)
	a.CanTell, a.Timers = canTell(m.LastFailed, results), timersOf(in, results)
	if m.Cluster.Unreachable {
		a.Doubt = nodeUnreadable
	}

	switch {
	case len(a.Causes) > 0:
		a.State = health.Failed
	case m.Cluster.Unreachable:
		a.State = health.Unknown
	case starting:
		a.State = health.Starting
	case len(a.Running)+len(a.Unknown) > 0:
		a.State = health.Pending
	default:
		a.State = health.Healthy
	}
	return a
}

// canTell needs evidence in every result of a key, because a condition may be listed with several statuses.
func canTell(lastFailed []v1beta1.FailedCheck, results []Result) map[Key]bool {
	if len(lastFailed) == 0 {
		return nil
	}
	keys := map[Key]bool{}
	for _, result := range results {
		if (result.Field != FlappingField || result.Status == Failing) && slices.ContainsFunc(lastFailed, func(failed v1beta1.FailedCheck) bool { return KeyOf(failed) == result.Key }) {
			sofar, seen := keys[result.Key]
			keys[result.Key] = (sofar || !seen) && result.Status != Unknown && result.Status != Skipped
		}
	}
	return keys
}
