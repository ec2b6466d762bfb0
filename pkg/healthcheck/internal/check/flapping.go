package check

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// FlappingField is the Field of the results about flapping.
const FlappingField = "detection.flapping"

// Without the field, this much flapping gets a warning.
var worthAWarning = v1beta1.Flapping{Failures: 4, WithinSeconds: 3600}

// flapping looks at the results of the listed Node conditions.
func flapping(in Input, results []Result) []Result {
	limit := in.HealthCheck.Rules.Detection.Flapping
	if len(in.Timers.Flapping)+len(in.Machine.NodeHistory().Transitions) == 0 && (limit == nil || !slices.ContainsFunc(results, underTimeout)) {
		return results
	}
	excused := limit != nil && !in.Machine.StoredUnhealthy && (inOutage(in) || inPlannedWork(in, results))
	troubled := troubledConditions(in, results)
	for _, listed := range results {
		if listed.Listed == "" || !troubled.Has(listed.Name) {
			continue
		}
		// A condition may be listed with several statuses, and is counted once.
		troubled.Delete(listed.Name)
		sameCondition := func(other Result) bool { return other.Key == listed.Key }
		if j := slices.IndexFunc(results, func(other Result) bool { return sameCondition(other) && other.Status >= Pending }); j >= 0 {
			listed = results[j]
		}
		if limit == nil {
			results = append(results, flappingWarning(in, listed, "look at the Node, or have it repaired by a policy's detection.flapping"))
			continue
		}
		result := flappingFailure(in, listed, *limit, excused)
		if results = append(results, result); result.Status != Failing && result.Failures != nil && result.Failures.After.After(lastRequest(in.Machine)) {
			results = append(results, flappingWarning(in, listed, "failures in outages and planned work do not count as flapping, so look for the cause"))
		}
	}
	return results
}

// troubledConditions returns those that are unhealthy, have changed under the watch, or have a count. No other needs one.
func troubledConditions(in Input, results []Result) sets.Set[string] {
	troubled := sets.KeySet(in.Timers.Flapping)
	for i := range results {
		if results[i].Status >= Pending {
			troubled.Insert(results[i].Name)
		}
	}
	for _, transition := range in.Machine.NodeHistory().Transitions {
		if transition.From.Status != "" {
			troubled.Insert(string(transition.Type))
		}
	}
	return troubled
}

// inOutage reports whether the last pass found the Machine down together with many.
func inOutage(in Input) bool {
	h := in.HealthCheck
	return slices.Contains(h.StoredTimers.HeldDomains, timers.WholeCluster) || slices.Contains(h.StoredTimers.HeldDomains, in.Machine.FailureDomain) ||
		h.Stored(clusterv1.MachineHealthCheckRemediationAllowedCondition).Reason == clusterv1.MachineHealthCheckTooManyUnhealthyReason && h.Object.Spec.Remediation.TriggerIf.UnhealthyInRange == ""
}

func underTimeout(result Result) bool {
	return result.Listed != "" && (result.Status == Pending || result.Status == Failing)
}

// flappingWarning goes by the watch alone, so that nothing is stored for a field that is not set.
func flappingWarning(in Input, listed Result, remedy string) Result {
	result, window := Result{Key: listed.Key, Field: FlappingField}, timers.Seconds(worthAWarning.WithinSeconds)
	watched, _ := watchedFailures(in, listed)
	if at := after(watched, in.Cluster.Now.Add(-window)); len(at) >= int(worthAWarning.Failures) {
		result.Warning, result.Changes = "NodeFlapping", at[len(at)-int(worthAWarning.Failures)].Add(window)
		result.Message = fmt.Sprintf("Node condition %s has turned unhealthy %d times or more within an hour: %s", listed.Name, worthAWarning.Failures, remedy)
	}
	return result
}

// flappingFailure begins the count anew at a failure that is excused: it says nothing about this host.
func flappingFailure(in Input, listed Result, limit v1beta1.Flapping, excused bool) Result {
	failures, window := failuresOf(in, listed), timers.Seconds(limit.WithinSeconds)
	if excused && len(failures.At) > 0 && (failures.Unhealthy || in.Timers.Flapping[listed.Name].Unhealthy) {
		failures.After = instant.Latest(failures.After, failures.At[len(failures.At)-1])
	}
	// The window ends at the present failure, so that the cause stays for as long as that does.
	end := in.Cluster.Now
	if failures.Unhealthy && len(failures.At) > 0 {
		end = instant.Earliest(end, failures.At[len(failures.At)-1])
	}
	failures.At = after(failures.At, instant.Latest(end.Add(-window), failures.After))
	failures.At = failures.At[max(len(failures.At)-int(limit.Failures), 0):]

	result := Result{Key: listed.Key, Field: FlappingField}
	// The watch remembers the failures that have been answered, so that is kept for as long.
	if forgotten := failures.After.Add(window); !in.Cluster.Reached(forgotten) && !failures.Unhealthy {
		result.Failures, result.Changes = &failures, forgotten
	} else if len(failures.At) > 0 || failures.Unhealthy {
		result.Failures = &failures
	}
	if len(failures.At) == 0 {
		return result
	}
	if in.explains {
		result.Evidence = fmt.Sprintf("Node condition %s has turned unhealthy %d of the %d times within %s that make it flapping", listed.Name, len(failures.At), limit.Failures, window)
	}
	if result.Changes = failures.At[len(failures.At)-1].Add(window); failures.Unhealthy {
		result.Changes = time.Time{}
	}
	if underTimeout(listed) && len(failures.At) == int(limit.Failures) {
		result.Status, result.Evidence, result.Since = Failing, "", failures.At[len(failures.At)-1]
		result.Deadline, result.Listed, result.Observed, result.ConditionReason = result.Since, listed.Listed, listed.Observed, listed.ConditionReason
		result.Message = fmt.Sprintf("%s, unhealthy since %s (flapping: it has turned unhealthy %d times within %s)", result.Condition(result.Listed), text.Time(result.Since), limit.Failures, window)
	}
	return result
}

// failuresOf adds what has happened since to the stored failures.
func failuresOf(in Input, listed Result) timers.Failures {
	stored := in.Timers.Flapping[listed.Name]
	if listed.Status == Skipped {
		return stored
	}
	next := timers.Failures{At: slices.Clone(stored.At), Unhealthy: listed.Status >= Pending, After: stored.After}
	watched, sawPresent := watchedFailures(in, listed)
	// Several may share a second, so each stored one answers for only one that was watched.
	known := slices.Clone(stored.At)
	for _, at := range watched {
		if i := slices.IndexFunc(known, at.Equal); i >= 0 {
			known = slices.Delete(known, i, i+1)
		} else {
			next.At = append(next.At, at)
		}
	}
	if next.Unhealthy && !stored.Unhealthy && !sawPresent && hasBeenHealthy(in.Machine) {
		next.At = append(next.At, listed.Since.UTC())
	}
	slices.SortFunc(next.At, time.Time.Compare)
	// A request has answered the failures before it once the Node has been healthy again.
	if requested := lastRequest(in.Machine); !next.Unhealthy || len(next.At) > 0 && next.At[len(next.At)-1].After(requested) {
		next.After = instant.Latest(next.After, requested)
	}
	return next
}

// watchedFailures returns when the watch saw a condition go from a healthy status to a listed one, and whether it saw the present trouble begin.
func watchedFailures(in Input, listed Result) (at []time.Time, sawPresent bool) {
	for _, transition := range in.transitions(input.NodeCondition(in.Machine.Node, corev1.NodeConditionType(listed.Name))) {
		_, was := in.timeoutOf(listed.Key, string(transition.From.Status))
		_, is := in.timeoutOf(listed.Key, string(transition.To.Status))
		turned := is && !was && transition.From.Status != "" && reportedBy(in, listed.Name, transition.Reason) == ""
		if sawPresent = turned || sawPresent && is; turned && !realTime(transition).Before(in.Machine.InheritedNodeAt()) {
			at = append(at, realTime(transition).UTC())
		}
	}
	return at, sawPresent
}

// hasBeenHealthy keeps the start of a new Node, which is not Ready yet, from counting as a failure.
func hasBeenHealthy(m *input.Machine) bool {
	return m.Condition(clusterv1.MachineHealthCheckSucceededCondition) != nil && !m.FailedToStart() || m.Moved()
}

func lastRequest(m *input.Machine) (last time.Time) {
	for _, r := range m.Records {
		for _, step := range r.Steps {
			if record.Requested(step) {
				last = instant.Latest(last, step.RequestedAt.UTC())
			}
		}
	}
	return last
}

// after returns those of some sorted times that are later than an instant.
func after(sorted []time.Time, instant time.Time) []time.Time {
	for len(sorted) > 0 && !sorted[0].After(instant) {
		sorted = sorted[1:]
	}
	return sorted
}
