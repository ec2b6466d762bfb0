package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// PlannedWorkField is the Field of the results about planned work.
const PlannedWorkField = "detection.plannedWork"

// plannedWork finds no fault. It times the annotations and taints that announce work, for the hold of that name.
// Tenants can write those, so no grace begins again until the Machine has been seen healthy without them.
func plannedWork(in Input, results []Result) []Result {
	rules, node := in.HealthCheck.Rules.Detection.PlannedWork, in.Machine.Node
	troubled := node == nil || slices.ContainsFunc(results, func(r Result) bool { return r.Status >= Pending })
	begins := timers.Start(in.Cluster.Now)
	if troubled && len(in.Timers.PlannedWork) > 0 {
		begins = slices.MaxFunc(slices.Collect(maps.Values(in.Timers.PlannedWork)), time.Time.Compare)
	}
	add := func(what string, key v1beta1.Key, present bool) {
		name := what + string(key)
		since, known := in.Timers.PlannedWork[name]
		if present || known && troubled {
			results = append(results, markerResult(in, Result{Key: Key{Name: name}, Field: PlannedWorkField, PlannedSince: cmp.Or(since, begins)}, present))
		}
	}
	for _, key := range rules.NodeAnnotations {
		add("annotation ", key, node != nil && input.Annotated(node, string(key)))
	}
	for _, key := range rules.NodeTaints {
		add("taint ", key, taintOf(node, key) != nil)
	}
	return results
}

func inPlannedWork(in Input, results []Result) bool {
	return in.HealthCheck.Rules.Detection.PlannedWork != nil && slices.ContainsFunc(plannedWork(in, slices.Clip(results)), Result.announcesWork)
}

func markerResult(in Input, result Result, present bool) Result {
	switch until := result.PlannedSince.Add(timers.Seconds(in.HealthCheck.Rules.Detection.PlannedWork.GraceSeconds)); {
	case !present:
	case in.Cluster.Reached(until):
		result.Warning = "PlannedWorkOverrun"
		result.Message = fmt.Sprintf("its Node still has the %s, which has held no repair since %s: remove it, or it will not protect the next planned work", result.Name, text.Time(until))
	default:
		result.Changes, result.Message = until, fmt.Sprintf("its Node has the %s of planned work, which holds repairs until %s", result.Name, text.Time(until))
	}
	return result
}

func (r Result) announcesWork() bool {
	return !r.PlannedSince.IsZero() && !r.Changes.IsZero()
}

func plannedWorkAnnotations(rules v1beta1.RemediationPolicySpec) []v1beta1.Key {
	return rules.Detection.PlannedWork.NodeAnnotations
}

func plannedWorkTaints(rules v1beta1.RemediationPolicySpec) []v1beta1.Key {
	return rules.Detection.PlannedWork.NodeTaints
}
