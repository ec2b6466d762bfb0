package hold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

const (
	// Cluster API sets Paused to False first. The provider and the rest of the status follow.
	catchUpTime = time.Minute
	// An object gets its first Paused within this time, which tells of no pause, unless it is a copy.
	firstConditionTime = time.Minute
)

type pausable interface {
	metav1.Object
	GetConditions() []metav1.Condition
}

// staleStatus is for a Machine that fails by its own status, which nobody updates in a pause.
func staleStatus(in Input) *Hold {
	m, cluster := in.Machine, in.Cluster.Snapshot.Cluster
	byStatus := func(cause check.Result) bool {
		return cause.Reason == check.UnhealthyMachine || cause.Reason == check.NodeStartupTimeout
	}
	if cluster == nil || !slices.ContainsFunc(m.Causes, byStatus) || input.Annotated(m.Object, clusterv1.RemediateMachineAnnotation) {
		return nil
	}
	var resumed time.Time
	// Cluster API does not tell each Machine of its Cluster's pause.
	for _, object := range []pausable{m.Object, cluster} {
		switch paused := meta.FindStatusCondition(object.GetConditions(), clusterv1.PausedCondition); {
		case paused == nil:
		case paused.Status == metav1.ConditionTrue:
			return &Hold{Message: "its status is from before a pause; it waits until Cluster API has set Paused to False on it and on its Cluster"}
		case m.Moved() || paused.LastTransitionTime.Sub(object.GetCreationTimestamp().Time) > firstConditionTime:
			resumed = instant.Latest(resumed, paused.LastTransitionTime.Time)
		}
	}
	if until := resumed.Add(catchUpTime); !in.Cluster.Reached(until) {
		return &Hold{Until: until, Message: "its status may be from before a pause, and Cluster API has until " + text.Time(until) + " to update it"}
	}
	return nil
}
