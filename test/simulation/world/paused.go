package world

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// A provider was paused too, and takes this long to report what has happened meanwhile.
const providerCatchesUp = 20 * time.Second

// startsIntoAPause has a slow Machine's timeouts end while its Cluster is paused.
func startsIntoAPause(w *World, d dice) {
	pool := w.Pools[0]
	pool.image = oneOf(d, JoinsLate, ProvisionsLate, ProvisionsTooLate)
	pool.Replicas++
	w.Faults.noteEdit(pool.OwnerKind, pool.Name)
	w.writePool(pool, 0)
	w.undoAfter(d.seconds(100, 420), func() {
		if pool.image = Sound; !w.ClusterPaused() {
			w.pauseCluster(true)
			w.undoAfter(d.seconds(500, 900), func() { w.pauseCluster(false) })
		}
	})
}

// pauseMachines sets the condition only on those that are starting. No other has a status that a pause leaves out of date.
func (w *World) pauseMachines() {
	for _, m := range All[clusterv1.Machine](w.Management) {
		if !m.Status.NodeRef.IsDefined() {
			w.setPaused(m, metav1.ConditionTrue)
		}
	}
}

func (w *World) resumeMachines() {
	for _, m := range All[clusterv1.Machine](w.Management) {
		if meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.PausedCondition) {
			w.setPaused(m, metav1.ConditionFalse)
			w.After(providerCatchesUp, w.changed)
		}
	}
}

func (w *World) setPaused(m *clusterv1.Machine, status metav1.ConditionStatus) {
	w.editMachine(w.Host(m.Name), func(m *clusterv1.Machine) {
		setCondition(&m.Status.Conditions, clusterv1.PausedCondition, status, "Cluster")
	})
}

// PausedWithin reports whether a Machine's condition shows a pause in the last stretch of time.
func PausedWithin(m *clusterv1.Machine, last time.Duration) bool {
	paused := meta.FindStatusCondition(m.Status.Conditions, clusterv1.PausedCondition)
	return paused != nil && (paused.Status == metav1.ConditionTrue || time.Since(paused.LastTransitionTime.Time) < last)
}
