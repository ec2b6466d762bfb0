package slots

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// The Clusters behind these wait all the same, in their instances' memory.
	maxQueued = 500
	// Another instance that leaves a turn unused for this long is taken to be down.
	turnTime = 15 * time.Second
)

// turn is room that a policy has for a Cluster.
type turn struct{ policy, cluster string }

// enqueue replaces our entries in a queue with the Clusters that wait now.
func (k *Keeper) enqueue(counts *fleetlimit.Counts) {
	queue := slices.DeleteFunc(counts.Status.Queue, k.owns)
	k.mu.Lock()
	defer k.mu.Unlock()
	for waiting := range maps.Values(k.waits) {
		if waiting.policies.Has(counts.Name) {
			queue = append(queue, waiting.QueuedCluster)
		}
	}
	slices.SortFunc(queue, fleetlimit.ByTurn)
	counts.Status.Queue = queue[:min(len(queue), maxQueued)]
}

// dropAbsent takes out of the queues the Clusters of each instance that misses a turn. If it runs, it puts them back in their places.
// It returns when the turns that are open end.
func (k *Keeper) dropAbsent(limited []*fleetlimit.Counts) (ends []time.Time) {
	open := map[turn]time.Time{}
	for _, counts := range limited {
		absent := sets.New[string]()
		for _, queued := range counts.Status.Queue[:min(len(counts.Status.Queue), counts.Room())] {
			offered := turn{counts.Name, queued.Cluster}
			since, seen := k.turns[offered]
			if !seen {
				since = counts.Now
			}
			switch end := since.Add(turnTime); {
			case k.owns(queued):
			case counts.Now.Before(end):
				open[offered], ends = since, append(ends, end)
			default:
				absent.Insert(queued.Instance)
			}
		}
		counts.Status.Queue = slices.DeleteFunc(counts.Status.Queue, func(queued v1beta1.QueuedCluster) bool { return absent.Has(queued.Instance) })
	}
	k.turns = open
	return ends
}

// wakeNext wakes each Cluster that may begin a step now, or whose status names a limit that has room. One that another policy holds leaves this one's queue, and keeps its place.
func (k *Keeper) wakeNext(limited []*fleetlimit.Counts, members map[string]fleet.Member) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for cluster, waiting := range k.waits {
		if len(waiting.policies) == 0 {
			continue
		}
		outlook := fleetlimit.Limits(slices.DeleteFunc(slices.Clone(limited), func(counts *fleetlimit.Counts) bool {
			return !frpol.Selects(counts.FleetRemediationPolicy, members[cluster].Cluster)
		})).Outlook(waiting.QueuedCluster)
		eased := slices.ContainsFunc(waiting.told, func(told targets.SlotRefusal) bool {
			return !slices.ContainsFunc(outlook.Refusals, func(now targets.SlotRefusal) bool { return now.Policy == told.Policy && now.OfRate == told.OfRate })
		})
		switch refusing := refusers(outlook); {
		case len(refusing) == 0 || eased || !waiting.holders.IsSuperset(outlook.Holders):
			k.wake(keyOf(cluster))
		case !refusing.Equal(waiting.policies):
			waiting.policies = refusing
			k.waits[cluster] = waiting
			k.noteChange()
		}
	}
}
