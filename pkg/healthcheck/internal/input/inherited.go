package input

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
)

const (
	// A Node that is this much older than its Machine was an earlier Machine's.
	inheritedNodeAge = 10 * time.Second
	// Tests of other projects make a Node just before its Machine, and back-date its conditions.
	backDatedNodeAge = 2 * time.Minute
)

// InheritedNodeAt returns when the Machine was given the Node of one that has gone, whose faults are not its own, or zero.
func (m *Machine) InheritedNodeAt() time.Time {
	if m.Node == nil {
		return time.Time{}
	}
	created := m.Object.CreationTimestamp
	if m.Moved() {
		for _, h := range m.HealthChecks {
			stored := m.StoredTimers(h)
			if at := instant.Latest(stored.InheritedNodeAt, stored.MayBeCopySince); !at.IsZero() {
				return at
			}
		}
		// It may also be a new Machine, made while a restore could still have brought old ones.
		if r := m.Cluster.repairedOn[m.Node.Name]; r != nil && r.Spec.MachineName != m.Name && m.Record == nil {
			began := r.Spec.Steps[len(r.Spec.Steps)-1].StartedAt
			if ready := NodeCondition(m.Node, corev1.NodeReady); ready != nil && !ready.LastTransitionTime.After(began.Time) {
				return began.UTC()
			}
		} else if !created.After(m.Cluster.copiesCameBy) {
			return time.Time{}
		}
	}
	if m.nodeCameFirst() && (m.Record == nil || !m.Record.StartedAt.Before(&created)) {
		return created.UTC()
	}
	return time.Time{}
}

// MayBeCopy reports whether nothing tells a new Machine on an old Node from an old Machine that a move or a restore has brought late.
func (m *Machine) MayBeCopy() bool {
	return m.Moved() && m.Node != nil && (m.InheritedNodeAt().Equal(m.Object.CreationTimestamp.Time) ||
		slices.ContainsFunc(m.HealthChecks, func(h *HealthCheck) bool { return !m.StoredTimers(h).MayBeCopySince.IsZero() }))
}

func (m *Machine) nodeCameFirst() bool {
	registered, margin := m.Node.CreationTimestamp, inheritedNodeAge
	if ready := NodeCondition(m.Node, corev1.NodeReady); ready != nil && ready.LastTransitionTime.Before(&registered) {
		margin = backDatedNodeAge
	}
	return !registered.IsZero() && m.Object.CreationTimestamp.Sub(registered.Time) > margin
}
