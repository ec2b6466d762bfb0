package handover

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const (
	firstBackoff = 2 * time.Minute
	maxBackoff   = time.Hour
	// One overwrite is a pass of the built-in controller that began before our claim.
	maxOverwrites   = 3
	overwriteWindow = 10 * time.Minute
	// Claims that keep lapsing while we run are made for good, for this long.
	lapseBan = time.Hour
)

// Contest notices another controller at work on one Cluster, and keeps us out of its way.
// A restart forgets it, which costs one more claim.
type Contest struct {
	// claimed tells of each claim whether it can lapse, and lapsed when it last did.
	claimed  map[types.UID]bool
	lapsed   map[types.UID]time.Time
	banUntil time.Time
	verdicts map[types.UID]verdict
	backoff  time.Duration
	until    time.Time
	warning  healthcheck.Event
}

// verdict is the last one by which we replaced its opposite.
type verdict struct {
	status     metav1.ConditionStatus
	overwrites int
	at         time.Time
}

// Yielding reports whether to write nothing now, until when, and why.
func (c *Contest) Yielding(now time.Time) (bool, time.Time, healthcheck.Event) {
	return now.Before(c.until), c.until, c.warning
}

// Claimed notes a claim that was written, which may be wiped before any pass sees it.
func (c *Contest) Claimed(mhc *clusterv1.MachineHealthCheck) {
	if c.claimed == nil {
		c.claimed = map[types.UID]bool{}
	}
	c.claimed[mhc.UID] = claim.Of(mhc).Lapses()
}

// Reset forgets the claims, which are being given up.
func (c *Contest) Reset() {
	c.claimed = nil
}

// SeeClaims yields when a claim of ours has been wiped. One that can lapse is no sign of a missing admission policy, and is only reported.
func (c *Contest) SeeClaims(healthChecks []*clusterv1.MachineHealthCheck, instance string, now time.Time) (lapsed bool) {
	maps.DeleteFunc(c.lapsed, func(_ types.UID, at time.Time) bool { return now.Sub(at) > overwriteWindow })
	before := c.claimed
	c.claimed = nil
	for _, mhc := range healthChecks {
		couldLapse, wasOurs := before[mhc.UID]
		switch holder := claim.Of(mhc).Instance; {
		case holder == instance:
			c.Claimed(mhc)
		case holder != "" || !wasOurs:
		case couldLapse:
			lapsed = true
			c.noteLapse(mhc.UID, now)
		default:
			c.yield("the claim on MachineHealthCheck "+mhc.Name+" was wiped", now)
		}
	}
	return lapsed
}

func (c *Contest) noteLapse(uid types.UID, now time.Time) {
	if _, again := c.lapsed[uid]; again {
		c.banUntil = now.Add(lapseBan)
	}
	if c.lapsed == nil {
		c.lapsed = map[types.UID]time.Time{}
	}
	c.lapsed[uid] = now
}

// Protection returns why the Cluster's claims must not lapse for now, or "".
func (c *Contest) Protection(now time.Time) string {
	if now.Before(c.banUntil) {
		return "it lapsed twice while mhc-manager was running; check the clocks of the management cluster"
	}
	return ""
}

// SeeWrites yields when the same verdict has had to be written again and again.
func (c *Contest) SeeWrites(plan *healthcheck.Plan, written []*healthcheck.MachinePlan, now time.Time) {
	maps.DeleteFunc(c.verdicts, func(_ types.UID, v verdict) bool { return now.Sub(v.at) > overwriteWindow })
	done := sets.New(written...)
	for _, machine := range plan.Machines {
		if machine.Change == nil {
			continue
		}
		ours := meta.FindStatusCondition(machine.Change.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
		stored := meta.FindStatusCondition(machine.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
		last, known := c.verdicts[machine.Machine.UID]
		switch {
		case ours == nil || stored != nil && stored.Status == ours.Status:
			continue
		case stored == nil:
			delete(c.verdicts, machine.Machine.UID)
			continue
		// A write that failed may have taken effect all the same, so our next one is no sign of another writer.
		case known && last.status == ours.Status && !done.Has(machine):
			continue
		case known && last.status == ours.Status:
			last.overwrites++
		default:
			last = verdict{status: ours.Status}
		}
		if c.verdicts == nil {
			c.verdicts = map[types.UID]verdict{}
		}
		last.at = now
		c.verdicts[machine.Machine.UID] = last
		if last.overwrites >= maxOverwrites {
			c.yield("the verdict on Machine "+machine.Machine.Name+" keeps being overwritten", now)
		}
	}
}

func (c *Contest) yield(evidence string, now time.Time) {
	c.verdicts = nil
	if now.Before(c.until) {
		return
	}
	if now.Sub(c.until) > maxBackoff {
		c.backoff = 0
	}
	c.backoff = min(max(2*c.backoff, firstBackoff), maxBackoff)
	c.until = now.Add(c.backoff)
	c.warning = warning("FenceMissing", "Another controller is at work on this Cluster: %s. mhc-manager writes nothing here until %s. "+
		"To disable Cluster API's built-in controller, run: kubectl apply -k config/admission", evidence, text.Time(c.until))
}
