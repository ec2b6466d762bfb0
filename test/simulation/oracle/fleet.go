package oracle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// A repair that does not move on has its slot in the fleet for this long.
const slotTime = time.Hour

// Fleet follows one history. It has an Oracle for each Cluster, and judges the limits that they share.
type Fleet struct {
	// Violation is the first, or nil.
	Violation *Violation
	// Starts counts the marks and requests.
	Starts int

	oracles []*Oracle
	begun   []begun
	// turns are the requests that were made again after their slot had run out.
	turns []begun
	// takingTurns is true while a repair waits for the limits.
	takingTurns bool
}

// begun is the first mark or request of a repair.
type begun struct {
	oracle *Oracle
	host   *world.Host
	record string
	at     time.Time
	// under are the fleet policies that covered the Cluster then.
	under []types.UID
}

// New returns the judge of all of a management cluster.
func New(fleet *world.Fleet) *Fleet {
	f := &Fleet{}
	for _, w := range fleet.Worlds {
		f.oracles = append(f.oracles, newOracle(f, w))
	}
	return f
}

// In returns the Oracle of a namespace, or for none the first.
func (f *Fleet) In(namespace string) *Oracle {
	return f.oracles[max(slices.IndexFunc(f.oracles, func(o *Oracle) bool { return o.w.Namespace == namespace }), 0)]
}

// Rested reports whether the history is over. Time alone ends a wait for the fleet, so that is no rest.
func (f *Fleet) Rested(calmSince time.Time, alerts []Alert, scrape func() []Sample) bool {
	f.JudgeTurns(calmSince)
	others := slices.DeleteFunc(slices.Clone(f.oracles), func(o *Oracle) bool { return len(o.waitingForFleet()) > 0 })
	// Where repairs that never succeed take turns, the writes never end.
	if f.takingTurns = len(others) < len(f.oracles); f.takingTurns && time.Since(calmSince) <= patience {
		return false
	}
	return !slices.ContainsFunc(others, func(o *Oracle) bool { return !o.rested(calmSince, alerts, scrape) })
}

// TakingTurns reports whether a repair still waited for the limits when Rested last looked.
func (f *Fleet) TakingTurns() bool {
	return f.takingTurns
}

// JudgeTurns lets no repair have two turns before a host that waits in its own Cluster, or before another Cluster under the same limits.
func (f *Fleet) JudgeTurns(calmSince time.Time) {
	for _, o := range f.oracles {
		for _, m := range o.waitingForFleet() {
			f.judgeWait(o, o.w.Host(m.Name), calmSince)
		}
	}
}

func (f *Fleet) judgeWait(o *Oracle, waiting *world.Host, calmSince time.Time) {
	// For an hour it may have had another hold.
	since := slices.MaxFunc([]time.Time{calmSince, waiting.LastChange(), o.repairOf(waiting).started}, time.Time.Compare).Add(slotTime)
	clusterWaits := !slices.ContainsFunc(o.w.Hosts, func(h *world.Host) bool { return o.repairOf(h).started.After(since) })
	had := map[*world.Host]bool{}
	for _, turn := range f.turns {
		competes := turn.oracle == o || clusterWaits && slices.Equal(turn.oracle.w.FleetPolicies(), o.w.FleetPolicies())
		if turn.at.Before(since) || !competes {
			continue
		}
		if had[turn.host] {
			o.violate("the repairs of a fleet take turns", "%s waits while %s of %s has one after another", waiting.Name, turn.host.Name, turn.oracle.w.Namespace)
		}
		had[turn.host] = true
	}
}

func (o *Oracle) waitingForFleet() []*clusterv1.Machine {
	return slices.DeleteFunc(world.All[clusterv1.Machine](o.w.Management), func(m *clusterv1.Machine) bool { return !waitsForFleet(m) })
}

func waitsForFleet(m *clusterv1.Machine) bool {
	holds := holdsOn(m)
	return len(holds) > 0 && !slices.ContainsFunc(holds, func(hold string) bool { return hold != "FleetRateLimit" && hold != "FleetMaxInFlight" })
}

func (f *Fleet) noteStart(o *Oracle, s start) {
	first := begun{oracle: o, host: s.host, at: time.Now()}
	if r := o.openRecord(s.host); r != nil {
		first.record = r.Name
	}
	if f.hasBegun(s.host, first.record) {
		if time.Since(o.repairOf(s.host).started) > slotTime-rounding {
			f.turns = append(f.turns, first)
		}
		return
	}
	for _, policy := range o.w.FleetPolicies() {
		first.under = append(first.under, policy.UID)
	}
	f.begun = append(f.begun, first)
}

// noteRecord names a repair that began under no policy, where the record follows the mark.
func (f *Fleet) noteRecord(o *Oracle, r *v1beta1.MachineRemediation) {
	for i, b := range f.begun {
		if b.oracle == o && b.host.Name == r.Spec.MachineName && b.record == "" && r.Spec.Outcome == "" {
			f.begun[i].record = r.Name
		}
	}
}

func (f *Fleet) hasBegun(h *world.Host, record string) bool {
	return slices.ContainsFunc(f.begun, func(b begun) bool { return b.host == h && b.record == record })
}

// judgeLimits counts by the marks and requests, whatever the policy's status says.
func (f *Fleet) judgeLimits(o *Oracle, s start) {
	r := o.openRecord(s.host)
	if o.armsRemediatorsMark(s) {
		return
	}
	for _, policy := range o.w.FleetPolicies() {
		if r == nil {
			o.violate("a repair in a fleet has its record first", "%s has none", s.Name)
			return
		}
		inFlight, recent, limits := 0, 0, policy.Spec.Limits
		for _, b := range f.begun {
			if b.host == s.host && b.record == r.Name || !b.countsFor(policy) {
				continue
			}
			if b.hasSlot() {
				inFlight++
			}
			if limits.Rate != nil && time.Since(b.at) < seconds(limits.Rate.PerSeconds)-b.lateness() && !b.oracle.w.Faults.EditedAfter(b.at, world.FleetKind) {
				recent++
			}
		}
		goesOn := f.hasBegun(s.host, r.Name)
		// One that is within a limit which has been lowered goes on to its next step.
		keepsSlot := goesOn && f.mayBeOverLimit(r.Spec.StartedAt.Time)
		if limits.MaxInFlight > 0 && inFlight >= int(limits.MaxInFlight) && !keepsSlot {
			o.violate("limits.maxInFlight holds", "%s is repaired beside %d others under %s", s.Name, inFlight, policy.Name)
		}
		if limits.Rate != nil && recent >= int(limits.Rate.Limit) && !goesOn {
			o.violate("limits.rate holds", "%s is repaired after %d others under %s", s.Name, recent, policy.Name)
		}
	}
}

// mayBeOverLimit reports whether, since an instant, people may have brought more repairs under a limit than it allows.
func (f *Fleet) mayBeOverLimit(since time.Time) bool {
	return slices.ContainsFunc(f.oracles, func(o *Oracle) bool {
		return o.w.Faults.EditedAfter(since, world.FleetKind, "fleet/"+world.EdgePolicy) || o.w.Faults.Migrated.After(since)
	})
}

// lateness is how long after it was counted a repair's first write may have taken effect.
func (b begun) lateness() time.Duration {
	if b.oracle.w.Faults.During(world.AnyTrouble, b.at.Add(-slowPass), b.at) {
		return slowPass
	}
	return readToWrite
}

// countsFor excuses a repair that began under no such policy, until its own instance has had the time to count it.
func (b begun) countsFor(policy *v1beta1.FleetRemediationPolicy) bool {
	o := b.oracle
	if !slices.Contains(o.w.FleetPolicies(), policy) {
		return false
	}
	if slices.Contains(b.under, policy.UID) && !o.w.Faults.EditedAfter(b.at.Add(-slowPass), "fleet/"+policy.Name) {
		return true
	}
	stored := o.w.Management.Get(world.RecordKind, b.record) != nil
	return stored && time.Since(o.w.Faults.Edited) > readToWrite && !o.troubled(world.AnyTrouble, promptly)
}

// hasSlot reports whether a repair is certainly under way, and has moved on within the hour.
func (b begun) hasSlot() bool {
	o, h := b.oracle, b.host
	if r := o.openRecord(h); r == nil || r.Name != b.record || time.Since(r.Spec.Steps[len(r.Spec.Steps)-1].StartedAt.Time) > slotTime-rounding {
		return false
	}
	// The operator's own word is enough for a replacement that is still starting.
	replacing := !h.Deleted.IsZero() && o.repairOf(h).marked
	return replacing || o.inFlight(h)
}

// mayBeFull reports whether one of a Cluster's fleet limits may have no room for it.
func (f *Fleet) mayBeFull(asker *Oracle, ofRate bool) bool {
	for _, policy := range asker.w.FleetPolicies() {
		limit, window := policy.Spec.Limits.MaxInFlight, slotTime
		if rate := policy.Spec.Limits.Rate; ofRate && rate != nil {
			limit, window = rate.Limit, seconds(rate.PerSeconds)
		} else if ofRate || limit == 0 {
			continue
		}
		count := 0
		for _, o := range f.oracles {
			// An instance that cannot write frees nothing.
			if o.troubled(world.AnyTrouble, map[bool]time.Duration{true: window}[ofRate]+promptly) || time.Since(o.w.Faults.Edited) < promptly {
				return true
			}
			count += o.mayCount(ofRate, window+promptly)
		}
		if count >= int(limit) {
			return true
		}
	}
	return false
}

// mayCount returns how many of a Cluster's repairs may count for a rate, or for slots.
func (o *Oracle) mayCount(ofRate bool, window time.Duration) (count int) {
	for name, last := range o.recordWrites {
		if time.Since(last.at) < window && (ofRate || last.open && o.w.Management.Get(world.RecordKind, name) != nil) {
			count++
		}
	}
	return count
}

// recordWrite is the latest of one record, which may have been pruned since.
type recordWrite struct {
	at   time.Time
	open bool
}
