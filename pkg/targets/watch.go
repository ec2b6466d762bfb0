package targets

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// NodeWatch is what only an unbroken watch can tell of the Nodes.
type NodeWatch struct {
	// Since is when it began. What a Node showed then, it has shown since, unless its history says otherwise.
	Since time.Time
	// Histories are by name. A Node of which there is nothing to tell has none.
	Histories map[string]NodeHistory
	// Current is true when it was proved, within the last second, to have missed nothing.
	Current bool
	// Silent is true while it delivers no events, and the Nodes come from lists.
	Silent bool
}

// NodeHistory is what a watch has seen of one Node.
type NodeHistory struct {
	// Transitions are the latest changes to its conditions, the oldest first.
	Transitions []Transition
	// Behind is how far its clock was behind ours at its last heartbeat. It is zero for a few seconds or less.
	Behind time.Duration
	// Deleted is when a Node of this name was last deleted, or zero.
	Deleted time.Time
}

// Transition is a change to the status or the lastTransitionTime of a Node's condition.
type Transition struct {
	Type corev1.NodeConditionType
	// From is the zero value when the condition is new, or something may have come in between.
	From, To ConditionState
	// Reason is the one that came with To.
	Reason string
	// At is To.Changed by our own clock.
	At time.Time
}

// ConditionState is a condition's status, with its lastTransitionTime.
type ConditionState struct {
	Status  corev1.ConditionStatus
	Changed time.Time
}

// StateOf returns that of a condition.
func StateOf(condition *corev1.NodeCondition) ConditionState {
	return ConditionState{condition.Status, condition.LastTransitionTime.UTC()}
}

// WrittenByNode reports whether a condition has the times of its Node's clock. The node lifecycle controller has its own.
func WrittenByNode(condition *corev1.NodeCondition) bool {
	return condition.Reason != "NodeStatusUnknown" && condition.Reason != "NodeStatusNeverUpdated"
}
