package hold

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

func inPlaceUpdate(in Input) *Hold {
	grace, updating := timers.Seconds(in.Machine.By.Rules.Detection.UpdateGraceSeconds), in.Machine.Condition(clusterv1.MachineUpdatingCondition)
	if grace == 0 || updating == nil || updating.Status != metav1.ConditionTrue {
		return nil
	}
	// An update makes no progress while its Cluster is paused.
	if meta.IsStatusConditionTrue(in.Cluster.Snapshot.Cluster.Status.Conditions, clusterv1.PausedCondition) {
		return &Hold{Message: "it is being updated in place, and its grace begins again once the Cluster's condition Paused is False"}
	}
	if until := instant.Latest(updating.LastTransitionTime.Time, in.Cluster.ResumedAt()).Add(grace); !in.Cluster.Reached(until) {
		return &Hold{Until: until, Message: "it is being updated in place, and has until " + text.Time(until)}
	}
	return nil
}
