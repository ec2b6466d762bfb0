package check

import (
	"fmt"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

var deletedKey = Key{Reason: NodeDeleted}

func nodeDeleted(in Input, results []Result) []Result {
	nodeRef := in.Machine.Object.Status.NodeRef
	switch {
	// The startup timeout leaves a Machine with a namesake out, so without a result here it would be healthy.
	case in.Cluster.Unreachable || in.Machine.Namesake == nil && (!in.Cluster.Initialized || !nodeRef.IsDefined()):
		return results
	case in.Machine.Namesake != nil && in.Machine.Namesake.Spec.ProviderID == "":
		return append(results, Result{Key: deletedKey, Status: Unknown, Message: fmt.Sprintf("Node %s has no providerID yet, and may be another host's", in.Machine.Namesake.Name)})
	case in.Machine.Namesake != nil:
		return append(results, Result{Key: deletedKey, Status: Unknown, Message: fmt.Sprintf("Node %s is another host's, with the providerID %s",
			in.Machine.Namesake.Name, text.Line(in.Machine.Namesake.Spec.ProviderID, 200))})
	case in.Machine.Node != nil:
		return append(results, Result{Key: deletedKey, Status: Clear})
	}
	result := Result{Key: deletedKey, Status: Failing, Message: fmt.Sprintf("Node %s is gone", text.Line(nodeRef.Name, 253))}
	if grace := in.Machine.NodeDeletedGrace(in.HealthCheck); grace > 0 {
		since := in.missingSince(grace)
		result.Message += fmt.Sprintf(" since %s (grace %s)", text.Time(since), grace)
		result.Timer = &timers.Observation{Since: since}
		result = in.timed(result, since, grace)
	}
	if result.Status == Failing && in.inheritedNodeIsGone() {
		result.Status = Skipped
		results = append(results, stillStarting(in, Result{Key: startupKey}, "has not reported", in.HealthCheck))
	}
	return append(results, result)
}

// missingSince counts only time that was watched: a Node may have come and gone in any other. A mark that has been made stays.
func (in Input) missingSince(grace time.Duration) time.Time {
	stored := in.Timers.MissingSince
	switch watch, deleted := in.watch(), in.Machine.NodeHistory().Deleted; {
	case watch != nil && (stored.IsZero() || deleted.After(stored) || watch.Since.Sub(stored) > quickRestart && !in.Machine.Marked()):
		return timers.Start(instant.Latest(watch.Since, deleted))
	case watch != nil:
	case stored.IsZero() || in.HealthCheck.WasPaused() || in.sleptThrough(stored.Add(grace)):
		return timers.Start(in.Cluster.Now)
	}
	return stored
}
