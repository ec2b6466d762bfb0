package fleetlimit

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// ByTurn orders a queue: control planes, and then the Cluster that has waited longest.
func ByTurn(a, b v1beta1.QueuedCluster) int {
	switch {
	case a.ControlPlane && !b.ControlPlane:
		return -1
	case b.ControlPlane && !a.ControlPlane:
		return 1
	}
	return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.Cluster, b.Cluster))
}

// Limits are the counts of all the policies that limit one Cluster.
type Limits []*Counts

// Stored returns those of a Snapshot.
func Stored(snapshot *targets.Snapshot, now time.Time) (all Limits) {
	for _, policy := range frpol.Covering(snapshot.FleetPolicies(), snapshot.Cluster) {
		if frpol.HasLimits(policy) {
			c := Open(policy, now)
			c.Expire()
			all = append(all, c)
		}
	}
	return all
}

// Outlook says what a Cluster would be refused, and takes nothing.
func (all Limits) Outlook(asker v1beta1.QueuedCluster) targets.Slots {
	outlook := targets.Slots{Refusals: all.refusals(asker, ""), Holders: sets.New[string]()}
	try := func(repair v1beta1.FleetRepair) {
		if repair.Cluster == asker.Cluster && len(all.refusals(asker, repair.Record)) == 0 {
			outlook.Holders.Insert(repair.Record)
		}
	}
	for _, c := range all {
		for _, slot := range c.Status.Slots {
			try(slot.FleetRepair)
		}
		for _, start := range c.Status.Starts {
			try(start.FleetRepair)
		}
	}
	return outlook
}

// Take reserves a slot under all of the limits, or under none, for each request. It also returns the Cluster's next place in the queues.
func (all Limits) Take(asker v1beta1.QueuedCluster, requests []targets.SlotRequest) (targets.Slots, v1beta1.QueuedCluster) {
	answer, refused := targets.Slots{Granted: sets.New[string]()}, sets.New[string]()
	for i, request := range requests {
		// The others wait behind its place in the queue, so it must be able to use that.
		asker.ControlPlane = request.ControlPlane || i == 0 && asker.ControlPlane
		if refusals := all.refusals(asker, request.Record); len(refusals) > 0 {
			if refused.Insert(request.Record); answer.Refusals == nil {
				answer.Refusals = refusals
			}
			continue
		}
		answer.Granted.Insert(request.Record)
		for _, c := range all {
			if c.reserve(asker, request) {
				// It has had its turn.
				asker.Since = QueuedAt(c.Now)
			}
		}
	}
	answer.Holders = all.Outlook(asker).Holders.Difference(refused)
	return answer, asker
}

// QueuedAt is an instant as a queue stores it.
func QueuedAt(t time.Time) metav1.MicroTime {
	return metav1.NewMicroTime(t.Truncate(time.Microsecond))
}

// refusals returns the limits that have no room for a repair, once the Clusters before its own have had theirs.
func (all Limits) refusals(asker v1beta1.QueuedCluster, record string) (refusals []targets.SlotRefusal) {
	own := v1beta1.FleetRepair{Cluster: asker.Cluster, Record: record}
	for _, c := range all {
		if c.holds(own) {
			continue
		}
		ahead := c.ahead(asker)
		served := min(ahead, c.Room())
		// A repair that begins again after a withdrawal does not count against itself.
		if c.rateRoom() <= served && c.start(own) < 0 {
			refusal := targets.SlotRefusal{Policy: c.Name, OfRate: true}
			if ahead == 0 {
				refusal.Until = c.countsUntil(c.Status.Starts[-c.rateRoom()].At.Time)
			}
			refusals = append(refusals, refusal)
		}
		if c.slotRoom() <= served {
			refusals = append(refusals, targets.SlotRefusal{Policy: c.Name})
		}
	}
	return refusals
}

func (c *Counts) ahead(asker v1beta1.QueuedCluster) (count int) {
	for _, queued := range c.Status.Queue {
		if queued.Cluster != asker.Cluster && ByTurn(queued, asker) < 0 {
			count++
		}
	}
	return count
}

// holds reports whether a repair has a slot within the limit. One beyond it, as after the limit was lowered, counts against others and begins no step.
func (c *Counts) holds(repair v1beta1.FleetRepair) bool {
	place, limit := c.place(repair), int(c.Spec.Limits.MaxInFlight)
	return place >= 0 && (limit == 0 || place < limit)
}

// reserve reports whether the slot is a new one.
func (c *Counts) reserve(asker v1beta1.QueuedCluster, request targets.SlotRequest) bool {
	own, now := v1beta1.FleetRepair{Cluster: asker.Cluster, Record: request.Record}, c.Now.Truncate(time.Second)
	if place := c.place(own); place >= 0 {
		if c.Status.Slots[place].ReservedBy = asker.Instance; request.First {
			// Its first write has failed so far, and the rate counts from the one that succeeds.
			c.countStart(own, now)
		}
		return false
	}
	c.Status.Slots = append(c.Status.Slots, v1beta1.FleetSlot{FleetRepair: own, Since: metav1.NewTime(now), ReservedBy: asker.Instance})
	c.Status.Queue = slices.DeleteFunc(c.Status.Queue, func(queued v1beta1.QueuedCluster) bool { return queued.Cluster == asker.Cluster })
	// One that is made again each hour would otherwise never leave the rate's window.
	if !request.Repeated || c.start(own) < 0 {
		c.countStart(own, now)
	}
	return true
}

// Forecast answers as the operator would, from the stored counts and a Cluster's own records. It takes nothing.
func Forecast(snapshot *targets.Snapshot, requests []targets.SlotRequest, now time.Time) targets.Slots {
	all, asker := Stored(snapshot, now), v1beta1.QueuedCluster{Cluster: snapshot.Key.String(), Since: QueuedAt(now)}
	for _, c := range all {
		for _, record := range snapshot.Records {
			c.Count(RepairOf(record))
		}
		if i := slices.IndexFunc(c.Status.Queue, func(queued v1beta1.QueuedCluster) bool { return queued.Cluster == asker.Cluster }); i >= 0 {
			asker = c.Status.Queue[i]
		}
		c.Expire()
	}
	answer, _ := all.Take(asker, requests)
	return answer
}
