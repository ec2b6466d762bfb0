package world

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// These disturbances befall hosts and pools.

func (w *World) anyHost(d dice) *Host {
	return oneOf(d, append(w.Living(), w.Hosts[0])...)
}

// troubledHost prefers a host that something is wrong with.
func (w *World) troubledHost(d dice) *Host {
	troubled := slices.DeleteFunc(w.Living(), func(h *Host) bool {
		return h.Ready().Last().Status == corev1.ConditionTrue && h.detector == corev1.ConditionFalse && h.Skew == 0
	})
	if d.percent(20) || len(troubled) == 0 {
		return w.anyHost(d)
	}
	return oneOf(d, troubled...)
}

func (w *World) setKubelet(h *Host, status corev1.ConditionStatus) {
	h.kubelet = status
	w.report(h, false)
}

func hostDies(w *World, d dice) {
	h := w.anyHost(d)
	h.broken = true
	w.Tell("%s is dead, and beyond a reboot", h.Name)
	w.setKubelet(h, corev1.ConditionUnknown)
}

func hostHangs(w *World, d dice) {
	h := w.anyHost(d)
	w.Tell("%s hangs", h.Name)
	w.setKubelet(h, corev1.ConditionUnknown)
}

func hostRelapses(w *World, d dice) {
	h := w.anyHost(d)
	h.relapses, h.relapseAfter = 1+d.IntN(4), d.seconds(20, 250, 700)
	w.Tell("%s hangs, and will again %s after a reboot", h.Name, h.relapseAfter)
	w.setKubelet(h, corev1.ConditionUnknown)
}

func kubeletIsSick(w *World, d dice) {
	h := w.anyHost(d)
	h.broken = d.percent(40)
	w.setKubelet(h, corev1.ConditionFalse)
}

func gpuFails(w *World, d dice) {
	h := w.anyHost(d)
	h.detector, h.broken = corev1.ConditionTrue, d.percent(40)
	w.report(h, false)
}

func hostReturns(w *World, d dice) { w.cure(w.troubledHost(d)) }

func (w *World) blip(h *Host, status corev1.ConditionStatus, lasts time.Duration) {
	if before := h.kubelet; before != status {
		w.setKubelet(h, status)
		w.undoAfter(lasts, func() { w.setKubelet(h, before) })
	}
}

func blip(w *World, d dice) {
	w.blip(w.troubledHost(d), oneOf(d, corev1.ConditionFalse, corev1.ConditionUnknown, corev1.ConditionTrue), d.seconds(1, 3, 20, 100))
}

func flapping(w *World, d dice) {
	h, period := w.anyHost(d), d.seconds(10, 240)
	lasts := oneOf(d, 2*time.Second, period*9/10)
	for i := range 8 {
		w.undoAfter(time.Duration(i)*period, func() { w.blip(h, corev1.ConditionFalse, lasts) })
	}
}

// swinging goes between two unhealthy statuses.
func swinging(w *World, d dice) {
	h, period := w.anyHost(d), d.seconds(40, 100)
	for i := range 5 {
		w.undoAfter(time.Duration(i)*period, func() { w.setKubelet(h, []corev1.ConditionStatus{corev1.ConditionUnknown, corev1.ConditionFalse}[i%2]) })
	}
}

func (w *World) cut(zones []string, lasts time.Duration) {
	change := func(by int) {
		for _, zone := range zones {
			w.cutZones[zone] += by
		}
		for _, h := range w.Hosts {
			w.report(h, false)
		}
	}
	if w.Setup.Zones == 0 {
		w.Tell("all hosts run on, unheard for %s", lasts)
	} else {
		w.Tell("the hosts in the zones %q run on, unheard for %s", zones, lasts)
	}
	change(1)
	w.undoAfter(lasts, func() { change(-1) })
}

func zoneIsCut(w *World, d dice) { w.cut([]string{w.anyHost(d).Zone}, d.seconds(30, 400, 900)) }

func allHostsAreCut(w *World, d dice) {
	w.cut([]string{w.zone(0), w.zone(1), w.zone(2)}, d.seconds(30, 400))
}

func clockIsWrong(w *World, d dice) {
	h := w.troubledHost(d)
	h.Skew, h.SkewShown = d.seconds(-3600, -3600, -45, 0, 600, 8*3600), time.Time{}
	w.Tell("%s: its clock is ahead by %s", h.Name, h.Skew)
}

func detectorBreaks(w *World, d dice) {
	h := w.troubledHost(d)
	h.detector = corev1.ConditionUnknown
	w.report(h, false)
}

func detectorRestamps(w *World, d dice) {
	h := w.anyHost(d)
	h.detector, h.RestampsDetector = corev1.ConditionTrue, true
	w.report(h, false)
}

// nodeIsDeleted lets a kubelet that runs register again.
func nodeIsDeleted(w *World, d dice) {
	h := w.troubledHost(d)
	w.deleteNode(h)
	w.undoAfter(d.seconds(5, 40, 200), func() { w.report(h, false) })
}

func nameIsTaken(w *World, d dice) {
	if h := w.troubledHost(d); h.Ready().Last().Status == corev1.ConditionUnknown && h.Deleted.IsZero() && !h.NameTaken {
		w.Tell("%s: another host registers a Node with its name", h.Name)
		h.NameTaken, h.NameTakenAt = true, time.Now()
		w.removeNode(h)
		w.Nodes.put(healthyNode(h.NodeName))
	}
}

func badImage(w *World, d dice) {
	pool := oneOf(d, w.Pools...)
	pool.image = oneOf(d, JoinsLate, NeverJoins, NeverReady, ProvisionsLate, ProvisionsTooLate)
	w.undoAfter(d.seconds(900, 2400), func() { pool.image = Sound })
}

func scaling(w *World, d dice) {
	pool := w.Pools[0]
	pool.Replicas = max(pool.Replicas+oneOf(d, -1, 1, 2), 1)
	w.Faults.noteEdit(pool.OwnerKind, pool.Name)
	w.writePool(pool, 0)
}

func inPlaceUpdate(w *World, d dice) {
	h := w.troubledHost(d)
	set := func(status metav1.ConditionStatus) {
		w.editMachine(h, func(m *clusterv1.Machine) {
			setCondition(&m.Status.Conditions, clusterv1.MachineUpdatingCondition, status, "InPlace")
		})
	}
	set(metav1.ConditionTrue)
	w.undoAfter(d.seconds(400, 1200), func() { set(metav1.ConditionFalse) })
}
