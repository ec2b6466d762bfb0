// Package fleetlimit keeps the counts of a fleet's limits in its policy's status, and says who gets a slot. It calls no server:
// a change takes effect once the status is written with the resourceVersion that it was read with.
package fleetlimit

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
)

const (
	// The CRD allows no higher limit, so more slots or starts would hold nothing more.
	maxCounted = 1000
	// A slot outlasts its time by this much while a step is being begun in it, which is longer than any pass.
	reservedGrace = 5 * time.Minute
)

// Counts is a policy whose status may be changed, as of an instant.
type Counts struct {
	*v1beta1.FleetRemediationPolicy
	Now time.Time
}

// Open returns the counts of a copy of a policy. The copy has its own slots, starts and queue, and shares the rest.
func Open(policy *v1beta1.FleetRemediationPolicy, now time.Time) *Counts {
	copied := *policy
	status := &copied.Status
	status.Slots, status.Starts, status.Queue = slices.Clone(status.Slots), slices.Clone(status.Starts), slices.Clone(status.Queue)
	return &Counts{&copied, now}
}

// Concerns reports whether Count would take a repair in.
func (c *Counts) Concerns(r Repair) bool {
	return r.InFlight || c.countsUntil(r.BegunAt).After(c.Now)
}

// Count takes in a repair, whether or not the limits have room for it. It lowers no count.
func (c *Counts) Count(r Repair) {
	switch place := c.place(r.FleetRepair); {
	case !r.InFlight:
	case place >= 0:
		c.Status.Slots[place].Since.Time = instant.Latest(c.Status.Slots[place].Since.Time, r.MovedAt)
	case !r.Stuck(c.Now) && len(c.Status.Slots) < maxCounted:
		c.Status.Slots = append(c.Status.Slots, v1beta1.FleetSlot{FleetRepair: r.FleetRepair, Since: metav1.NewTime(r.MovedAt)})
	}
	c.countStart(r.FleetRepair, r.BegunAt)
}

// Keep ends the reservation of a slot whose repair has been found in flight.
func (c *Counts) Keep(r Repair) {
	c.Status.Slots[c.place(r.FleetRepair)].ReservedBy = ""
	c.Count(r)
}

// Free ends a repair's slot. One that was reserved and never used gives its start back.
func (c *Counts) Free(r Repair) {
	place := c.place(r.FleetRepair)
	if start := c.start(r.FleetRepair); start >= 0 && c.Status.Slots[place].ReservedBy != "" {
		c.Status.Starts = slices.Delete(c.Status.Starts, start, start+1)
	}
	c.Status.Slots = slices.Delete(c.Status.Slots, place, place+1)
	c.countStart(r.FleetRepair, r.BegunAt)
}

func (c *Counts) countStart(repair v1beta1.FleetRepair, at time.Time) {
	if !c.countsUntil(at).After(c.Now) {
		return
	}
	if i := c.start(repair); i >= 0 {
		c.Status.Starts[i].At.Time = instant.Latest(c.Status.Starts[i].At.Time, at)
	} else {
		c.Status.Starts = append(c.Status.Starts, v1beta1.FleetStart{FleetRepair: repair, At: metav1.NewTime(at)})
	}
}

// countsUntil allows for the second that a start has lost to rounding. It is zero without limits.rate.
func (c *Counts) countsUntil(start time.Time) time.Time {
	if c.Spec.Limits.Rate == nil {
		return time.Time{}
	}
	return start.Add(time.Duration(c.Spec.Limits.Rate.PerSeconds)*time.Second + time.Second)
}

func endOf(slot v1beta1.FleetSlot) time.Time {
	if slot.ReservedBy != "" {
		return slot.Since.Add(SlotTime + reservedGrace)
	}
	return slot.Since.Add(SlotTime)
}

// Expire drops what time has ended, and puts the starts in order.
func (c *Counts) Expire() {
	c.Status.Slots = slices.DeleteFunc(c.Status.Slots, func(slot v1beta1.FleetSlot) bool { return !c.Now.Before(endOf(slot)) })
	starts := slices.DeleteFunc(c.Status.Starts, func(start v1beta1.FleetStart) bool { return !c.countsUntil(start.At.Time).After(c.Now) })
	slices.SortFunc(starts, func(a, b v1beta1.FleetStart) int {
		return cmp.Or(a.At.Compare(b.At.Time), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Record, b.Record))
	})
	c.Status.Starts = starts[max(len(starts)-maxCounted, 0):]
}

// Expiries returns the instants at which time alone changes the counts.
func (c *Counts) Expiries() (all []time.Time) {
	for _, slot := range c.Status.Slots {
		all = append(all, endOf(slot))
	}
	if len(c.Status.Starts) > 0 {
		all = append(all, c.countsUntil(c.Status.Starts[0].At.Time))
	}
	return all
}

// Room returns how many more repairs both limits allow now.
func (c *Counts) Room() int {
	return max(min(c.slotRoom(), c.rateRoom()), 0)
}

func (c *Counts) slotRoom() int {
	if c.Spec.Limits.MaxInFlight == 0 {
		return math.MaxInt
	}
	return int(c.Spec.Limits.MaxInFlight) - len(c.Status.Slots)
}

func (c *Counts) rateRoom() int {
	if c.Spec.Limits.Rate == nil {
		return math.MaxInt
	}
	return int(c.Spec.Limits.Rate.Limit) - len(c.Status.Starts)
}

func (c *Counts) place(repair v1beta1.FleetRepair) int {
	return slices.IndexFunc(c.Status.Slots, func(slot v1beta1.FleetSlot) bool { return slot.FleetRepair == repair })
}

func (c *Counts) start(repair v1beta1.FleetRepair) int {
	return slices.IndexFunc(c.Status.Starts, func(start v1beta1.FleetStart) bool { return start.FleetRepair == repair })
}
