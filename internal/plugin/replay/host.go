package replay

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A Node's history has room for so many changes for each of its conditions, as in the operator's watch. Here they share it.
const maxTransitions = 16

// host is one place in the pool. A replacement takes it over, with the faults that are still to come.
type host struct {
	place, replacements int
	zone                string

	// machine is nil while the host is not in focus and has no timers, and node also while its Machine starts.
	machine *clusterv1.Machine
	node    *corev1.Node
	history targets.NodeHistory
	// records and timers are kept here while the host is not in focus.
	records []*v1beta1.MachineRemediation
	timers  []storedTimers

	// faults are on now. open also has those whose reboot or replacement goes on, and last is the newest of all.
	faults, open []*Outcome
	last         *Outcome
	// Each of these is nil while there is none.
	reboot, replacement, hold *Period
	downSince                 time.Time
}

func (h *host) machineName() string { return fmt.Sprintf("m%06d-%d", h.place, h.replacements) }

// stateOf returns what a condition says under the last of the host's faults, and whether it has one.
func (h *host) stateOf(condition corev1.NodeConditionType, now time.Time) (trace.State, bool) {
	if h.reboot != nil && condition == corev1.NodeReady {
		return trace.State{Status: corev1.ConditionUnknown}, true
	}
	for _, outcome := range slices.Backward(h.faults) {
		if states := outcome.Fault.States; outcome.Fault.Condition == condition {
			next, begins := slices.BinarySearchFunc(states, now, func(s trace.State, now time.Time) int { return s.Since.Compare(now) })
			if begins {
				return states[next], true
			}
			return states[next-1], true
		}
	}
	return trace.State{}, false
}

// join gives the Machine a Node.
func (h *host) join(healthy []corev1.NodeCondition, now time.Time) {
	h.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.machine.Name, CreationTimestamp: metav1.NewTime(now)}, Spec: corev1.NodeSpec{ProviderID: h.machine.Spec.ProviderID}}
	h.node.Status.Conditions, h.history, h.machine.Status.NodeRef.Name = make([]corev1.NodeCondition, len(healthy)), targets.NodeHistory{}, h.node.Name
	h.report(healthy, now)
}

// report brings the Node up to date, and then the Machine, as Cluster API would.
func (h *host) report(healthy []corev1.NodeCondition, now time.Time) {
	if h.node == nil || !h.machine.DeletionTimestamp.IsZero() {
		return
	}
	summary := metav1.ConditionTrue
	for i, normal := range healthy {
		state, faulty := h.stateOf(normal.Type, now)
		if !faulty {
			state.Status = normal.Status
		} else if normal.Type == corev1.NodeReady && state.Status == corev1.ConditionUnknown && state.Reason == "" {
			state.Reason = "NodeStatusUnknown"
		}
		// A host that is rebooting reports nothing.
		if h.reboot == nil || normal.Type == corev1.NodeReady {
			h.set(&h.node.Status.Conditions[i], normal.Type, state, now)
		}
		switch {
		case !faulty || i >= len(trace.KubeletConditions):
		case state.Status != corev1.ConditionUnknown:
			summary = metav1.ConditionFalse
		case summary == metav1.ConditionTrue:
			summary = metav1.ConditionUnknown
		}
	}
	setCondition(&h.machine.Status.Conditions, clusterv1.MachineNodeReadyCondition, metav1.ConditionStatus(h.node.Status.Conditions[0].Status), now)
	setCondition(&h.machine.Status.Conditions, clusterv1.MachineNodeHealthyCondition, summary, now)
}

func (h *host) set(condition *corev1.NodeCondition, conditionType corev1.NodeConditionType, state trace.State, now time.Time) {
	if condition.Type, condition.Reason = conditionType, state.Reason; condition.Status == state.Status {
		return
	}
	transition := targets.Transition{Type: conditionType, From: targets.StateOf(condition), Reason: state.Reason, At: now}
	condition.Status, condition.LastTransitionTime, condition.LastHeartbeatTime = state.Status, metav1.NewTime(now), metav1.NewTime(now)
	transition.To = targets.StateOf(condition)
	h.history.Transitions = append(h.history.Transitions, transition)
	h.history.Transitions = h.history.Transitions[max(len(h.history.Transitions)-maxTransitions*len(h.node.Status.Conditions), 0):]
}

// blamed returns the faults that what happens now is put down to.
func (h *host) blamed() []*Outcome {
	if len(h.open) == 0 {
		return []*Outcome{h.last}
	}
	return h.open
}

func (h *host) begin(kind Kind, now time.Time) *Period {
	period := &Period{Kind: kind, From: now}
	for _, outcome := range h.blamed() {
		outcome.Periods = append(outcome.Periods, period)
	}
	return period
}

// account closes the faults that are over, and returns the length of a time without a healthy Node that has just ended.
func (h *host) account(now time.Time) (down time.Duration) {
	if h.reboot == nil && h.replacement == nil {
		h.open = slices.DeleteFunc(h.open, func(outcome *Outcome) bool {
			outcome.Until = now
			return !slices.Contains(h.faults, outcome)
		})
	}
	switch isDown := len(h.faults) > 0 || h.reboot != nil || h.replacement != nil; {
	case isDown && h.downSince.IsZero():
		h.downSince = now
	case !isDown && !h.downSince.IsZero():
		down, h.downSince = now.Sub(h.downSince), time.Time{}
	}
	return down
}
