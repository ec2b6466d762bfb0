package world

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// These are true or false of a Node beside its conditions, and have Timelines as those do.
const (
	Tainted     corev1.NodeConditionType = "Tainted"
	InDeletion  corev1.NodeConditionType = "InDeletion"
	PlannedWork corev1.NodeConditionType = "PlannedWork"
	// AgentDown is also the reason with which a detector that cannot look reports a GPUFault.
	AgentDown corev1.NodeConditionType = "AgentDown"
)

// The keys of the taint and of the annotation.
const (
	TaintKey   = "example.com/broken"
	PlannedKey = "example.com/reboot"
)

// Is reports whether a condition or a state is True of a host now.
func (h *Host) Is(state corev1.NodeConditionType) bool {
	return h.Conditions[state].Last().Status == corev1.ConditionTrue
}

// LastChange returns when anything about a host's Node last changed.
func (h *Host) LastChange() (last time.Time) {
	for _, timeline := range h.Conditions {
		if timeline.Last().Since.After(last) {
			last = timeline.Last().Since
		}
	}
	return last
}

// noteState reports whether a state has changed.
func (w *World) noteState(h *Host, state corev1.NodeConditionType) bool {
	status, timeline := map[bool]corev1.ConditionStatus{true: corev1.ConditionTrue, false: corev1.ConditionFalse}[h.states[state]], h.Conditions[state]
	if timeline.Last().Status == status {
		return false
	}
	if h.Conditions[state] = append(timeline, Span{Status: status, Since: time.Now()}); h.states[state] || timeline.Last().Status == corev1.ConditionTrue {
		w.Tell("%s: %s=%s", h.Name, state, status)
	}
	return true
}

// showStates puts those on a Node that need no kubelet, and reports whether any has changed.
func (w *World) showStates(h *Host, node *corev1.Node) (changed bool) {
	node.Spec.Taints, node.Annotations = nil, nil
	if h.states[Tainted] {
		node.Spec.Taints = []corev1.Taint{{Key: TaintKey, Effect: corev1.TaintEffectNoSchedule}}
	}
	if h.states[PlannedWork] {
		node.Annotations = map[string]string{PlannedKey: ""}
	}
	if h.states[InDeletion] && node.DeletionTimestamp == nil {
		node.DeletionTimestamp, node.Finalizers = new(stamp(0)), []string{"example.com/hold"}
	}
	for _, state := range []corev1.NodeConditionType{Tainted, InDeletion, PlannedWork} {
		changed = w.noteState(h, state) || changed
	}
	return changed
}

// removeNode goes past a finalizer.
func (w *World) removeNode(h *Host) {
	h.states[InDeletion] = false
	edit(w.Nodes, nodeKind, h.NodeName, func(node *corev1.Node) { node.DeletionTimestamp, node.Finalizers = new(stamp(0)), nil })
}

func (w *World) stateFor(lasts time.Duration, h *Host, state corev1.NodeConditionType) {
	set := func(on bool) {
		h.states[state] = on
		w.report(h, false)
	}
	if set(true); lasts != forGood {
		w.undoAfter(lasts, func() { set(false) })
	}
}

func nodeIsTainted(w *World, d dice) {
	h := w.anyHost(d)
	h.broken = h.broken || d.percent(40)
	w.stateFor(d.seconds(30, 200, -1, -1), h, Tainted)
}

func nodeHangsInDeletion(w *World, d dice) {
	if h := w.anyHost(d); w.Nodes.Get(nodeKind, h.NodeName) != nil && h.WasReady() {
		w.stateFor(forGood, h, InDeletion)
	}
}

// plannedReboot may take too long, and may leave its annotation behind.
func plannedReboot(w *World, d dice) {
	h := w.troubledHost(d)
	w.stateFor(d.seconds(30, 450, 450, 1200, -1), h, PlannedWork)
	w.undoAfter(10*time.Second, func() { w.blip(h, corev1.ConditionUnknown, d.seconds(100, 400, 400, 900)) })
}

func agentsFail(w *World, d dice) {
	lasts := d.seconds(30, 400, 900, -1)
	for _, h := range oneOf(d, w.Living(), []*Host{w.troubledHost(d)}) {
		w.stateFor(lasts, h, AgentDown)
	}
}
