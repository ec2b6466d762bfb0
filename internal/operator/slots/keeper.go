// Package slots holds repairs to the limits of fleet policies. The counts are in each policy's status, which every instance
// writes with the resourceVersion that it read, so the API server gives each slot once. Memory holds only who waits.
package slots

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// After so many conflicts the pass begins again.
const maxAttempts = 5

// After so many passes without a decision, a Cluster lets others go first.
const maxUndecided = 3

// Keeper takes and frees the slots of one instance.
type Keeper struct {
	// Client must not read from a cache.
	Client client.Client
	Fleet  *fleet.Fleet
	// Namespace is empty for an instance that sees all.
	Instance, Namespace string
	Log                 logr.Logger

	wake func(types.NamespacedName)
	// writing is locked while counts are read, changed and written. Unlike a mutex it can be waited for with a context.
	writing chan struct{}
	changed chan struct{}
	// turns has when each other instance's Cluster was first seen to have its turn.
	turns map[turn]time.Time
	// failed goes by the policy's name.
	failed map[string]failedWrite

	mu sync.Mutex
	// waits and reserving go by NAMESPACE/NAME. reserving has the Clusters whose running pass may use a reservation.
	waits     map[string]wait
	reserving sets.Set[string]
}

// wait is a Cluster's place in the queues, and what its last pass was told.
type wait struct {
	v1beta1.QueuedCluster
	// policies have it in their queues. With none it only keeps its place, as after a pass that failed.
	policies sets.Set[string]
	holders  sets.Set[string]
	// undecided counts the passes in a row that have come to no decision.
	undecided int
	told      []targets.SlotRefusal
}

// Start runs once the caches are filled, and before any pass. wake is called with each Cluster whose turn has come.
func (k *Keeper) Start(ctx context.Context, wake func(types.NamespacedName)) error {
	k.wake, k.writing, k.changed = wake, make(chan struct{}, 1), make(chan struct{}, 1)
	k.waits, k.reserving, k.failed = map[string]wait{}, sets.New[string](), map[string]failedWrite{}
	for _, policy := range k.Fleet.FleetPolicies.List() {
		for _, queued := range policy.Status.Queue {
			if k.owns(queued) {
				k.waits[queued.Cluster] = wait{QueuedCluster: queued, policies: sets.New(policy.Name).Union(k.waits[queued.Cluster].policies)}
				wake(keyOf(queued.Cluster))
			}
		}
	}
	go k.run(ctx)
	return k.Fleet.OnCountsChange(k.noteChange)
}

func keyOf(cluster string) types.NamespacedName {
	namespace, name, _ := strings.Cut(cluster, "/")
	return types.NamespacedName{Namespace: namespace, Name: name}
}

func (k *Keeper) sees(cluster string) bool {
	return k.Namespace == "" || keyOf(cluster).Namespace == k.Namespace
}

func (k *Keeper) owns(queued v1beta1.QueuedCluster) bool {
	return queued.Instance == k.Instance && k.sees(queued.Cluster)
}

func (k *Keeper) noteChange() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

func (k *Keeper) lock(ctx context.Context) (unlock func(), _ error) {
	select {
	case k.writing <- struct{}{}:
		return func() { <-k.writing }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// waitOf returns the last place for a Cluster that has none.
func (k *Keeper) waitOf(cluster string) wait {
	if known, found := k.waits[cluster]; found {
		return known
	}
	return wait{QueuedCluster: v1beta1.QueuedCluster{Cluster: cluster, Instance: k.Instance, Since: fleetlimit.QueuedAt(time.Now())}}
}

// Outlook goes by the cached counts, so that a Cluster which must wait makes no live read for a repair.
func (k *Keeper) Outlook(snapshot *targets.Snapshot) targets.Slots {
	k.mu.Lock()
	asker := k.waitOf(snapshot.Key.String()).QueuedCluster
	k.mu.Unlock()
	return fleetlimit.Stored(snapshot, time.Now()).Outlook(asker)
}

// Take returns once the API server has stored each slot that it grants.
func (k *Keeper) Take(ctx context.Context, snapshot *targets.Snapshot, requests []targets.SlotRequest) (answer targets.Slots, err error) {
	unlock, err := k.lock(ctx)
	if err != nil {
		return answer, fmt.Errorf("the fleet's limits cannot be asked: %w", err)
	}
	defer unlock()
	cluster := snapshot.Key.String()
	k.mu.Lock()
	k.reserving.Insert(cluster)
	waiting := k.waitOf(cluster)
	k.mu.Unlock()

	for range maxAttempts {
		limits, err := k.current(ctx, snapshot)
		if err != nil {
			return targets.Slots{}, err
		}
		answer, place := limits.Take(waiting.QueuedCluster, requests)
		for _, counts := range limits {
			// A grant is written even if it changes nothing, which proves that it was made on the current counts.
			if err == nil && (len(answer.Granted) > 0 || k.differs(counts)) {
				err = k.write(ctx, counts)
			}
		}
		if err == nil {
			waiting.Since = place.Since
			k.mu.Lock()
			k.waits[cluster] = waiting
			k.mu.Unlock()
			return answer, nil
		} else if !apierrors.IsConflict(err) {
			return targets.Slots{}, err
		}
	}
	return targets.Slots{}, targets.ErrStale
}

// current returns a Cluster's limits with every repair that we see counted, as is needed under a new policy and after a move.
func (k *Keeper) current(ctx context.Context, snapshot *targets.Snapshot) (limits fleetlimit.Limits, _ error) {
	policies := frpol.Covering(k.Fleet.FleetPolicies.List(), snapshot.Cluster)
	if !rpol.SameVersions(policies, frpol.Covering(snapshot.FleetPolicies(), snapshot.Cluster)) {
		return nil, targets.ErrStale
	}
	members, err := k.Fleet.Members(ctx)
	for _, policy := range policies {
		if frpol.HasLimits(policy) {
			counts := fleetlimit.Open(policy, time.Now())
			countRecords(counts, members)
			counts.Expire()
			limits = append(limits, counts)
		}
	}
	return limits, err
}

// countRecords takes the oldest repair first, since only those within the limit go on to a next step.
func countRecords(counts *fleetlimit.Counts, members map[string]fleet.Member) {
	var repairs []fleetlimit.Repair
	for member := range maps.Values(members) {
		if len(member.Records) == 0 || !frpol.Selects(counts.FleetRemediationPolicy, member.Cluster) {
			continue
		}
		for _, record := range member.Records {
			if repair := fleetlimit.RepairOf(record); counts.Concerns(repair) {
				repairs = append(repairs, repair)
			}
		}
	}
	slices.SortFunc(repairs, func(a, b fleetlimit.Repair) int {
		return cmp.Or(a.BegunAt.Compare(b.BegunAt), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Record, b.Record))
	})
	for _, repair := range repairs {
		counts.Count(repair)
	}
}

// EndPass follows every pass. plan is nil for a Cluster that was not decided, and settled false if the pass will be tried again.
func (k *Keeper) EndPass(key types.NamespacedName, snapshot *targets.Snapshot, plan *healthcheck.Plan, settled bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	cluster := key.String()
	waiting, waited := k.waitOf(cluster), k.waits[cluster].Cluster != ""
	queued := waitingMachines(plan)
	switch {
	case len(queued) > 0:
		waiting.undecided = 0
		waiting.policies, waiting.holders, waiting.told = refusers(snapshot.Slots), snapshot.Slots.Holders, snapshot.Slots.Refusals
		waiting.ControlPlane = slices.ContainsFunc(queued, func(machine *clusterv1.Machine) bool { return fleetlimit.GoesFirst(machine, snapshot.Records) })
		k.waits[cluster] = waiting
	case !settled && waited:
		// A cache that is a moment behind costs no turn, and a Cluster that keeps failing holds up no other.
		if waiting.undecided++; plan != nil || waiting.undecided > maxUndecided {
			waiting.policies = nil
		}
		k.waits[cluster] = waiting
	default:
		delete(k.waits, cluster)
	}
	// A change of a Cluster's labels or of its claim shows only as a pass.
	repairing := snapshot != nil && slices.ContainsFunc(snapshot.Records, func(record *v1beta1.MachineRemediation) bool { return record.Spec.Outcome == "" })
	if waited || len(queued) > 0 || repairing || k.reserving.Has(cluster) {
		k.noteChange()
	}
	k.reserving.Delete(cluster)
}

// waitingMachines returns those that nothing but a fleet's limits holds.
func waitingMachines(plan *healthcheck.Plan) (waiting []*clusterv1.Machine) {
	if plan == nil {
		return nil
	}
	for _, m := range plan.Machines {
		if len(m.Holds) > 0 && !slices.ContainsFunc(m.Holds, func(hold healthcheck.Hold) bool {
			return hold.Rule != healthcheck.HeldByFleetRate && hold.Rule != healthcheck.HeldByFleetInFlight
		}) {
			waiting = append(waiting, m.Machine)
		}
	}
	return waiting
}

func refusers(answer targets.Slots) sets.Set[string] {
	policies := sets.New[string]()
	for _, refusal := range answer.Refusals {
		policies.Insert(refusal.Policy)
	}
	return policies
}
