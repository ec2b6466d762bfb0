package check

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func unhealthyNodeConditions(in Input, results []Result) []Result {
	listed := in.HealthCheck.Object.Spec.Checks.UnhealthyNodeConditions
	applies := in.nodeConditionsCount()
	for _, entry := range listed {
		result, found := listedCondition(UnhealthyNode, string(entry.Type), string(entry.Status), entry.TimeoutSeconds), input.NodeCondition(in.Machine.Node, entry.Type)
		if found != nil {
			result.Observed = string(found.Status)
		}
		switch {
		case !applies:
		case found != nil && found.Status == entry.Status:
			result = in.matched(result, found.Reason, found.LastTransitionTime.Time, found)
		default:
			result.Status = Clear
		}
		results = append(results, result)
	}
	return results
}

// nodeConditionsCount reports whether the Machine has a Node of its own that has started.
func (in Input) nodeConditionsCount() bool {
	return in.Cluster.Initialized && in.Machine.Node != nil && in.Machine.Object.Status.NodeRef.IsDefined() && !in.nodeIsStarting()
}

// nodeConditions leaves out messages, which no check reads.
func nodeConditions(from, to *corev1.Node) {
	if to.Status.Conditions != nil {
		return
	}
	to.Status.Conditions = make([]corev1.NodeCondition, len(from.Status.Conditions))
	for i, c := range from.Status.Conditions {
		to.Status.Conditions[i] = corev1.NodeCondition{
			Type: trim.Share(c.Type), Status: trim.Share(c.Status), Reason: trim.Share(c.Reason), LastTransitionTime: c.LastTransitionTime, LastHeartbeatTime: c.LastHeartbeatTime,
		}
	}
}

// listedCondition returns the Skipped result of one entry of a list of unhealthy conditions.
func listedCondition(reason v1beta1.VerdictReason, conditionType, status string, timeoutSeconds *int32) Result {
	return Result{Key: Key{reason, text.Line(conditionType, 100)}, Listed: text.Line(status, 40), Timeout: timers.Seconds(ptr.Deref(timeoutSeconds, 0))}
}

// From this size on, people are told why our time is not the Node's.
const noticeableOffset = 10 * time.Second

// matched times a condition that has its listed status. ofNode is the Node's condition whose time that is, or nil.
func (in Input) matched(result Result, reason string, changed time.Time, ofNode *corev1.NodeCondition) Result {
	if result.ConditionReason, result.Rule = text.Line(reason, 1024), reportedBy(in, result.Name, reason); result.Rule != "" {
		return reported(result, stateOf(result, changed, ofNode))
	}
	var since time.Time
	since, result.Timer = in.unhealthySince(result.Key, stateOf(result, changed, ofNode), ofNode)
	if reason != "" {
		reason = ", reason " + text.Line(reason, 80)
	}
	timeout := result.Timeout
	if awaitsDetector(result.Timer, ofNode) {
		timeout = max(timeout, detectorStartup)
	}
	switch timer := result.Timer; {
	case timer == nil:
	case timer.Inherited:
		reason += "; it is older than the Machine, and is timed from the kubelet's report"
	case timer.WasReported:
		reason += "; until then it was only reported"
	case ofNode != nil && timer.Skewed && !changed.IsZero():
		if offset := timer.Began().Sub(changed); offset >= noticeableOffset {
			reason += "; the Node's clock is " + duration.HumanDuration(offset) + " behind"
		} else if -offset >= noticeableOffset {
			reason += "; the Node's clock is " + duration.HumanDuration(-offset) + " ahead"
		}
	}
	result.Message = fmt.Sprintf("%s, unhealthy since %s (timeout %s%s)", result.Condition(result.Listed), text.Time(since), timeout, reason)
	return in.timed(result, since, timeout)
}

func stateOf(result Result, changed time.Time, ofNode *corev1.NodeCondition) targets.ConditionState {
	if ofNode != nil {
		return targets.StateOf(ofNode)
	}
	return targets.ConditionState{Status: corev1.ConditionStatus(result.Observed), Changed: changed.UTC()}
}

// Condition says that a result's condition has a status. It is empty for a result of another kind.
func (r Result) Condition(status string) string {
	switch {
	case r.Listed == "":
		return ""
	case r.Reason == UnhealthyMachine:
		return DescribeCondition("Machine", r.Name, status)
	}
	return DescribeCondition("Node", r.Name, status)
}

// DescribeCondition says that a condition of a Node or a Machine has a status.
func DescribeCondition(kind, conditionType, status string) string {
	return kind + " condition " + text.Line(conditionType, 100) + " is " + text.Line(status, 40)
}
