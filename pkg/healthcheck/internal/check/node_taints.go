package check

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const taintPrefix = "taint "

func unhealthyNodeTaints(in Input, results []Result) []Result {
	for _, entry := range rpol.Taints(in.HealthCheck.Rules) {
		result, timeout := Result{Key: Key{UnhealthyNode, taintPrefix + string(entry.Key)}, Field: "detection.unhealthyNodeTaints"}, timers.Seconds(entry.TimeoutSeconds)
		switch taint := taintOf(in.Machine.Node, entry.Key); {
		case !in.nodeConditionsCount():
		case taint == nil:
			if result.Status = Clear; in.explains {
				result.Evidence = fmt.Sprintf("Its Node does not have the taint %s (which fails after %s)", entry.Key, timeout)
			}
		default:
			result.Timer = taintTimer(in, result.Key, taint, timeout)
			result.Message = fmt.Sprintf("Its Node has had the taint %s since %s (timeout %s)", entry.Key, text.Time(result.Timer.Since), timeout)
			result = in.timed(result, result.Timer.Since, timeout)
		}
		results = append(results, result)
	}
	return results
}

// taintTimer begins when the taint is first seen, since few have a time. It begins again for one that may have gone and come back unseen.
func taintTimer(in Input, key Key, taint *corev1.Taint, timeout time.Duration) *timers.Observation {
	state := targets.ConditionState{Status: "present", Changed: ptr.Deref(taint.TimeAdded, in.Machine.Node.CreationTimestamp).UTC()}
	stored := in.Timers.Unhealthy[timerName(key)]
	// A move drops the verdict, but not these.
	wasFailed := in.Machine.Record.Open() || in.Machine.Record.GaveUp() || len(in.Timers.Held) > 0
	if !stored.Shows(state) || in.sleptThrough(stored.Since.Add(timeout)) && !wasFailed {
		return &timers.Observation{Since: timers.Start(in.Cluster.Now), Status: string(state.Status), Changed: state.Changed}
	}
	return &stored
}

// taintOf returns nil when the Node, or its taint, is missing.
func taintOf(node *corev1.Node, key v1beta1.Key) *corev1.Taint {
	if node == nil {
		return nil
	}
	if i := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == string(key) }); i >= 0 {
		return &node.Spec.Taints[i]
	}
	return nil
}

func unhealthyTaints(rules v1beta1.RemediationPolicySpec) (keys []v1beta1.Key) {
	for _, entry := range rpol.Taints(rules) {
		keys = append(keys, entry.Key)
	}
	return keys
}
