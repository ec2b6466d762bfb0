package world

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUFault is the condition that a detector on each host writes.
const GPUFault corev1.NodeConditionType = "GPUFault"

// A Timeline has these beside the statuses of a condition.
const (
	// NotJoined is a host whose kubelet has not spoken yet, and NodeGone one whose Node has been deleted.
	NotJoined corev1.ConditionStatus = "NotJoined"
	NodeGone  corev1.ConditionStatus = "NodeGone"
)

// A kubelet reports an unchanged status at this interval.
const heartbeatInterval = 5 * time.Minute

// Span is a status, and the real time at which it began.
type Span struct {
	Status corev1.ConditionStatus
	Since  time.Time
	// Skew is that of the clock which stamped it.
	Skew time.Duration
}

// Timeline is the true history of a condition, the oldest first.
type Timeline []Span

// Last returns the present span.
func (t Timeline) Last() Span { return t[len(t)-1] }

// Until returns the timeline as it was at an instant, or its first span.
func (t Timeline) Until(instant time.Time) Timeline {
	for len(t) > 1 && t.Last().Since.After(instant) {
		t = t[:len(t)-1]
	}
	return t
}

// From returns the spans from an instant on, however short.
func (t Timeline) From(instant time.Time) Timeline { return t[len(t.Until(instant))-1:] }

// Host is a server, and all that is true of it. It has the name of its Machine.
type Host struct {
	Name, NodeName, ProviderID, Zone string
	Pool                             *Pool
	Born                             time.Time
	// Replaces is the host that was deleted to make room for it, or nil.
	Replaces *Host
	// Deleted is when its Machine began to be deleted, or zero.
	Deleted    time.Time
	Conditions map[corev1.NodeConditionType]Timeline
	// Skew is how far its clock is ahead. SkewShown is when it first sent a heartbeat by that clock, or zero.
	Skew      time.Duration
	SkewShown time.Time
	// RefusalEnded is when its owner last took up a mark that it had refused.
	RefusalEnded time.Time
	// Provisioned is when its infrastructure was ready, or zero.
	Provisioned time.Time
	// Approvals are when a person has annotated its Machine so.
	Approvals []time.Time
	// Refused is since when that annotation says no, or zero.
	Refused time.Time
	// RestampsDetector is true when its detector renews lastTransitionTime with each report.
	RestampsDetector bool
	// NameTaken is true once another host has registered a Node with its name.
	NameTaken   bool
	NameTakenAt time.Time

	// kubelet is what Ready is while the host can be heard, and detector what GPUFault is.
	kubelet, detector corev1.ConditionStatus
	// A broken host is beyond a reboot.
	broken, joined, rebooting bool
	slow                      bool
	states                    map[corev1.NodeConditionType]bool
	// It hangs again after each of so many reboots, this much later.
	relapses     int
	relapseAfter time.Duration
}

// Ready returns the timeline of its Ready condition.
func (h *Host) Ready() Timeline { return h.Conditions[corev1.NodeReady] }

// WasReady reports whether it has ever been Ready.
func (h *Host) WasReady() bool {
	return slices.ContainsFunc(h.Ready(), func(s Span) bool { return s.Status == corev1.ConditionTrue })
}

// Host returns the host of a Machine, or nil.
func (w *World) Host(machine string) *Host {
	if i := slices.IndexFunc(w.Hosts, func(h *Host) bool { return h.Name == machine }); i >= 0 {
		return w.Hosts[i]
	}
	return nil
}

// Living returns the hosts whose Machines are not being deleted.
func (w *World) Living() []*Host {
	return slices.DeleteFunc(slices.Clone(w.Hosts), func(h *Host) bool { return !h.Deleted.IsZero() })
}

func (w *World) newHost(pool *Pool, zone string) *Host {
	name := fmt.Sprint(pool.Name, "-", len(w.Hosts))
	h := &Host{
		Name: name, NodeName: name, ProviderID: "sim://" + name, Zone: zone, Pool: pool, Born: time.Now(), kubelet: corev1.ConditionTrue, detector: corev1.ConditionFalse,
		Provisioned: time.Now(), Conditions: map[corev1.NodeConditionType]Timeline{}, states: map[corev1.NodeConditionType]bool{},
	}
	for _, each := range []corev1.NodeConditionType{corev1.NodeReady, GPUFault, Tainted, InDeletion, PlannedWork, AgentDown} {
		h.Conditions[each] = Timeline{{NotJoined, time.Now(), 0}}
	}
	w.Hosts = append(w.Hosts, h)
	w.Every(heartbeatInterval-time.Duration(len(w.Hosts))*100*time.Millisecond, func() bool {
		w.report(h, true)
		return h.Deleted.IsZero()
	})
	return h
}

// audible reports whether the workload cluster hears from a host.
func (w *World) audible(h *Host) bool {
	return h.kubelet != corev1.ConditionUnknown && !h.rebooting && w.cutZones[h.Zone] == 0
}

// report brings a host's Node up to date, as its kubelet and its detector would, or the node lifecycle controller.
func (w *World) report(h *Host, heartbeat bool) {
	audible := w.audible(h)
	stored := Get[corev1.Node](w.Nodes, h.NodeName)
	if !h.joined || h.NameTaken || !h.Deleted.IsZero() || !audible && (stored == nil || h.Ready().Last().Status == NotJoined) {
		return
	}
	node, changed := stored.DeepCopy(), audible && heartbeat
	if node == nil {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.NodeName}, Spec: corev1.NodeSpec{ProviderID: h.ProviderID}}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady}, {Type: GPUFault}}
		if w.Setup.ZonesByLabel {
			node.Labels = map[string]string{corev1.LabelTopologyZone: h.Zone}
		}
	}
	set := func(c *corev1.NodeCondition, status corev1.ConditionStatus, reason string, skew time.Duration) {
		if timeline := h.Conditions[c.Type]; timeline.Last().Status != status {
			w.Tell("%s: %s=%s", h.Name, c.Type, status)
			h.Conditions[c.Type], changed = append(timeline, Span{status, time.Now(), skew}), true
		}
		if c.Reason = reason; c.Status != status {
			c.Status, c.LastTransitionTime = status, stamp(skew)
		}
	}
	ready, gpu := &node.Status.Conditions[0], &node.Status.Conditions[1]
	if !audible {
		set(ready, corev1.ConditionUnknown, "NodeStatusUnknown", 0)
	} else {
		set(ready, h.kubelet, "Kubelet", h.Skew)
		if changed = w.noteState(h, AgentDown) || changed; h.states[AgentDown] {
			set(gpu, corev1.ConditionTrue, string(AgentDown), h.Skew)
		} else {
			set(gpu, h.detector, "Detector", h.Skew)
		}
		ready.LastHeartbeatTime, gpu.LastHeartbeatTime = stamp(h.Skew), stamp(h.Skew)
		if h.RestampsDetector && heartbeat {
			gpu.LastTransitionTime = stamp(h.Skew)
		}
		if changed && h.SkewShown.IsZero() && stored != nil {
			h.SkewShown = time.Now()
		}
	}
	if w.showStates(h, node) || changed {
		w.Nodes.put(node)
	}
}

// join has a new host register, and turn Ready once its CNI runs.
func (w *World) join(h *Host) {
	if h.joined, h.kubelet = true, corev1.ConditionFalse; h.Pool.Seamless {
		h.kubelet = corev1.ConditionTrue
	}
	w.report(h, false)
	w.After(20*time.Second, func() {
		if !h.broken && h.kubelet == corev1.ConditionFalse {
			h.kubelet = corev1.ConditionTrue
			w.report(h, false)
		}
	})
}

func (w *World) deleteNode(h *Host) {
	inherited := slices.ContainsFunc(w.Hosts, func(other *Host) bool { return other.NodeName == h.NodeName && other.Born.After(h.Born) })
	if !h.joined || h.NameTaken || inherited || w.Nodes.Get(nodeKind, h.NodeName) == nil {
		return
	}
	w.Tell("%s: its Node is deleted", h.Name)
	w.removeNode(h)
	for conditionType, timeline := range h.Conditions {
		h.Conditions[conditionType] = append(timeline, Span{NodeGone, time.Now(), 0})
	}
}

func (w *World) cure(h *Host) {
	h.kubelet, h.detector, h.broken = corev1.ConditionTrue, corev1.ConditionFalse, false
	h.states[Tainted] = false
	w.report(h, false)
}

func (w *World) reboot(h *Host) {
	h.rebooting = true
	w.report(h, false)
	w.After(90*time.Second, func() {
		if h.rebooting = false; h.broken {
			w.report(h, false)
		} else {
			w.cure(h)
		}
		if h.relapses > 0 {
			h.relapses--
			w.undoAfter(h.relapseAfter, func() { w.setKubelet(h, corev1.ConditionUnknown) })
		}
	})
}

func healthyNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: "elsewhere://" + name},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: stamp(0), LastHeartbeatTime: stamp(0)}}},
	}
}

// Restamping reports whether a detector goes on renewing the lastTransitionTime of a fault.
func (w *World) Restamping() bool {
	return slices.ContainsFunc(w.Living(), func(h *Host) bool { return h.RestampsDetector && h.Is(GPUFault) })
}
