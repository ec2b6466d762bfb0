package check

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

var deletedKey = Key{Reason: NodeDeleted}

func nodeDeleted(in Input, results []Result) []Result {
	nodeRef := in.Machine.Object.Status.NodeRef
	switch {
	case !in.Cluster.Initialized || in.Cluster.Unreachable || !nodeRef.IsDefined():
		return results
	case in.Machine.Node != nil:
		return append(results, Result{Key: deletedKey, Status: Clear})
	}
	result := Result{Key: deletedKey, Status: Failing, Message: fmt.Sprintf("Node %s is gone", text.Line(nodeRef.Name, 253))}
	grace := timers.Seconds(in.HealthCheck.Rules.Detection.NodeDeletedGraceSeconds)
	if grace == 0 {
		return append(results, result)
	}
	since := in.Timers.MissingSince
	if since.IsZero() || in.HealthCheck.WasPaused() {
		since = timers.Start(in.Cluster.Now)
	}
	result.Message += fmt.Sprintf(" since %s (grace %s)", text.Time(since), grace)
	result.Timer = &timers.Observation{Since: since}
	return append(results, in.timed(result, since, grace))
}
