package hold

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
)

const (
	// Cluster API sets Paused to False first. The provider and the rest of the status follow.
	catchUpTime = time.Minute
	// A Machine gets its first Paused within this time, which tells of no pause.
	firstConditionTime = time.Minute
)

// staleStatus is for a Machine that fails by its own status, which nobody updates in a pause.
func staleStatus(in Input) *Hold {
	m, paused := in.Machine, in.Machine.Condition(clusterv1.PausedCondition)
	failsBy := func(reasons ...v1beta1.VerdictReason) bool {
		return slices.ContainsFunc(m.Causes, func(cause check.Result) bool { return slices.Contains(reasons, cause.Reason) })
	}
	if paused == nil || !failsBy(check.UnhealthyMachine, check.NodeStartupTimeout) || failsBy(check.HasRemediateAnnotation) {
		return nil
	}
	if paused.Status == metav1.ConditionTrue {
		return &Hold{Message: "its status is from before a pause; it waits until Cluster API has set its condition Paused to False"}
	}
	until := paused.LastTransitionTime.Add(catchUpTime)
	if paused.LastTransitionTime.Sub(m.Object.CreationTimestamp.Time) <= firstConditionTime || in.Cluster.Reached(until) {
		return nil
	}
	return &Hold{Until: until, Message: "its status may be from before a pause, and Cluster API has until " + text.Time(until) + " to update it"}
}
