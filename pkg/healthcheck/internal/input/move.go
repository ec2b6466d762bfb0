package input

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// A restore brings objects in any order. Repairs wait this long after the last that is seen, and for a check, a policy or records up to record.RestoreTime.
const restoreSettles = time.Minute

// withMove notices that the Cluster has come from another management cluster, or from a backup.
func withMove(c Cluster, healthChecks []*HealthCheck) Cluster {
	cluster := c.Snapshot.Cluster
	// `clusterctl move` points owner references at the new Cluster, and keeps it paused until all has come.
	restored := func(object metav1.Object) {
		if !slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == cluster.UID }) {
			c.RestoredAt = instant.Latest(c.RestoredAt, object.GetCreationTimestamp().Time, cluster.CreationTimestamp.Time)
		}
	}
	// A paused check keeps its old annotation, and must not make the move last.
	known := slices.ContainsFunc(healthChecks, func(h *HealthCheck) bool {
		return h.Identity.ClusterUID == cluster.UID && !h.Identity.MovedBefore.IsZero()
	})
	for _, h := range healthChecks {
		switch h.Identity.ClusterUID {
		case "":
		case cluster.UID:
			c.MovedBefore, c.RestoredAt = instant.Latest(c.MovedBefore, h.Identity.MovedBefore), instant.Latest(c.RestoredAt, h.Identity.RestoredAt)
		default:
			if restored(h.Object); !known {
				c.MovedBefore = timers.Start(c.Now)
			}
		}
	}
	for _, stored := range c.Snapshot.Records {
		if stored.Spec.ClusterUID != cluster.UID {
			restored(stored)
		}
	}
	var firstCheck time.Time
	for _, h := range healthChecks {
		firstCheck = instant.Earliest(firstCheck, h.Object.CreationTimestamp.Time)
	}
	c.copiesCameBy = instant.Latest(instant.Latest(firstCheck, cluster.CreationTimestamp.Time).Add(restoreSettles), c.ResumedAt())
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.PausedCondition) {
		c.copiesCameBy = c.Now
	}
	if !c.MovedBefore.IsZero() || !c.RestoredAt.IsZero() {
		c.repairedOn = newestOpenByNode(c.Snapshot.Records)
	}
	if c.RestoredAt.IsZero() {
		return c
	}
	c.MovedBefore, c.RestoringUntil = instant.Latest(c.MovedBefore, c.RestoredAt.Add(record.RestoreTime)), c.RestoredAt.Add(restoreSettles)
	if len(healthChecks) == 0 {
		c.RestoringUntil = c.RestoredAt.Add(record.RestoreTime)
	}
	for _, h := range healthChecks {
		if h.Identity.HasRecords && len(c.Snapshot.Records) == 0 {
			c.RestoringUntil = c.RestoredAt.Add(record.RestoreTime)
		}
		for _, name := range append([]string{h.Identity.Policy}, h.Identity.FleetPolicies...) {
			if name != "" && c.Policies.Named(name) == nil {
				c.AwaitedPolicy, c.RestoringUntil = name, c.RestoredAt.Add(record.RestoreTime)
			}
		}
	}
	if c.Reached(c.RestoringUntil) {
		c.RestoredAt, c.RestoringUntil, c.AwaitedPolicy = time.Time{}, time.Time{}, ""
	}
	return c
}

func newestOpenByNode(records []*v1beta1.MachineRemediation) map[string]*v1beta1.MachineRemediation {
	newest := map[string]*v1beta1.MachineRemediation{}
	for _, r := range records {
		if other := newest[r.Spec.NodeName]; r.Spec.Outcome == "" && len(r.Spec.Steps) > 0 && (other == nil || other.Spec.StartedAt.Before(&r.Spec.StartedAt)) {
			newest[r.Spec.NodeName] = r
		}
	}
	return newest
}

// Restoring reports whether objects of a backup may still be coming. No repair moves meanwhile, and no record is written.
func (c *Cluster) Restoring() bool {
	return !c.RestoringUntil.IsZero()
}

// Moved reports whether the Machine is a new copy of an old one.
func (m *Machine) Moved() bool {
	return !m.Cluster.MovedBefore.Before(m.Object.CreationTimestamp.Time)
}

// rememberedNamesake returns the Node that had taken the name of a Machine's own before a move, if it is still there.
func rememberedNamesake(m *Machine) *corev1.Node {
	for _, h := range m.HealthChecks {
		if node := m.Cluster.Snapshot.Workload.Nodes[m.StoredTimers(h).TakenNode]; m.Cluster.SeesNodes && node != nil && ofAnotherHost(node, m.Object) {
			return node
		}
	}
	return nil
}

// StoredTimers returns the Machine's timers on a MachineHealthCheck. A moved one finds its own by name.
func (m *Machine) StoredTimers(h *HealthCheck) timers.Machine {
	stored, found := h.StoredTimers.Machines[m.Object.UID]
	if !found && len(h.StoredTimers.Machines) > 0 && m.Moved() {
		return h.timersByName()[m.Name]
	}
	return stored
}
