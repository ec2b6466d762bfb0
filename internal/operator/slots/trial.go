package slots

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Trial counts in memory what a dry run would have begun. A repair keeps its slot while each pass would begin it
// again, or while the built-in controller is replacing a Machine of its Cluster.
type Trial struct {
	wake func(types.NamespacedName)

	mu sync.Mutex
	// counted goes by policy.
	counted map[types.UID]*v1beta1.FleetRemediationPolicyStatus
	// granted has the slots of the passes that are running.
	granted sets.Set[v1beta1.FleetRepair]
	refused sets.Set[types.NamespacedName]
}

// Start runs before any pass. wake is called with each Cluster that may have room now.
func (t *Trial) Start(_ context.Context, wake func(types.NamespacedName)) error {
	t.wake, t.counted = wake, map[types.UID]*v1beta1.FleetRemediationPolicyStatus{}
	t.granted, t.refused = sets.New[v1beta1.FleetRepair](), sets.New[types.NamespacedName]()
	return nil
}

// Outlook refuses nothing, so that each pass asks again.
func (t *Trial) Outlook(*targets.Snapshot) targets.Slots {
	return targets.Slots{}
}

// Take writes nothing.
func (t *Trial) Take(_ context.Context, snapshot *targets.Snapshot, requests []targets.SlotRequest) (targets.Slots, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, limits := snapshot.Key.String(), fleetlimit.Stored(snapshot, time.Now())
	for _, counts := range limits {
		if counts.Status = (v1beta1.FleetRemediationPolicyStatus{}); t.counted[counts.UID] != nil {
			counts.Status = *t.counted[counts.UID]
		}
		t.counted[counts.UID] = &counts.Status
		counts.Expire()
	}
	answer, _ := limits.Take(v1beta1.QueuedCluster{Cluster: cluster}, requests)
	for record := range answer.Granted {
		t.granted.Insert(v1beta1.FleetRepair{Cluster: cluster, Record: record})
	}
	if len(answer.Refusals) > 0 {
		t.refused.Insert(snapshot.Key)
	}
	return answer, nil
}

// EndPass frees the slots that a pass has not asked for.
func (t *Trial) EndPass(key types.NamespacedName, snapshot *targets.Snapshot, plan *healthcheck.Plan, settled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A real repair would have begun, and would not lose its slot to a read that fails later.
	settled = settled && (snapshot == nil || !readFailed(snapshot))
	replacing := plan != nil && slices.ContainsFunc(plan.Machines, func(m *healthcheck.MachinePlan) bool {
		return m.State == healthcheck.Deleting || m.State == healthcheck.Starting || m.State == healthcheck.Failed && m.Hold == nil && (m.Change == nil || m.Change.Start == nil)
	})
	freed := false
	for _, status := range t.counted {
		status.Slots = slices.DeleteFunc(status.Slots, func(slot v1beta1.FleetSlot) bool {
			over := settled && !replacing && slot.Cluster == key.String() && !t.granted.Has(slot.FleetRepair)
			freed = freed || over
			return over
		})
	}
	for repair := range t.granted {
		if repair.Cluster == key.String() {
			t.granted.Delete(repair)
		}
	}
	for cluster := range t.refused {
		if freed {
			t.wake(cluster)
			t.refused.Delete(cluster)
		}
	}
}

func readFailed(s *targets.Snapshot) bool {
	connecting := s.Workload.Link == targets.LinkConnecting && s.Workload.Reason != ""
	return s.Unverifiable != "" || s.Fleet != nil && s.Fleet.Problem != "" || connecting || s.Workload.Link == targets.LinkDown ||
		hasValue(s.Pools, func(pool targets.Pool) bool { return pool.Problem != "" }) ||
		hasValue(s.Requests, func(list targets.RequestList) bool { return list.Problem != "" }) ||
		hasValue(s.Templates, func(template targets.Template) bool { return template.Problem != "" })
}

func hasValue[K comparable, V any](m map[K]V, matches func(V) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(m)), matches)
}
