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
)

// Contest notices another controller at work on one Cluster, and keeps us out of its way.
// A restart forgets it, which costs one more claim.
type Contest struct {
	claimed  sets.Set[types.UID]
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
		c.claimed = sets.New[types.UID]()
	}
	c.claimed.Insert(mhc.UID)
}

// Reset forgets the claims, which are being given up.
func (c *Contest) Reset() {
	c.claimed = nil
}

// SeeClaims yields when a claim of ours has been wiped.
func (c *Contest) SeeClaims(healthChecks []*clusterv1.MachineHealthCheck, instance string, now time.Time) {
	before := c.claimed
	c.claimed = nil
	for _, mhc := range healthChecks {
		switch holder := claim.Of(mhc).Instance; {
		case holder == instance:
			c.Claimed(mhc)
		case holder == "" && before.Has(mhc.UID):
			c.yield("the claim on MachineHealthCheck "+mhc.Name+" was wiped", now)
		}
	}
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
