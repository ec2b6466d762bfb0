package oracle

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

var heldBy = regexp.MustCompile(`Held by (\w+)`)

// holdsOn returns the holds that `kubectl describe machine` shows.
func holdsOn(m *clusterv1.Machine) (names []string) {
	if verdict := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition); verdict != nil {
		for _, match := range heldBy.FindAllStringSubmatch(verdict.Message, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// judgeWaits holds the operator to the third promise while nothing troubles it: a failed host is repaired at once, or held for a true reason.
func (o *Oracle) judgeWaits() {
	before := o.suspects
	o.suspects = map[*world.Host]Violation{}
	for _, m := range world.All[clusterv1.Machine](o.w.Management) {
		h := o.w.Host(m.Name)
		if found := o.needlessWait(m, h); found != nil && before[h] == *found && !o.changedWithin(inspectionInterval) {
			o.violate(found.Promise, "%s", found.Detail)
		} else if found != nil {
			o.suspects[h] = *found
		}
	}
}

func (o *Oracle) needlessWait(m *clusterv1.Machine, h *world.Host) *Violation {
	failed := func(by func(check, time.Time) bool) bool {
		return slices.ContainsFunc(o.checksOf(m), func(c check) bool {
			due := c.failedSince(h)
			if o.certainlyFlaps(c, h) {
				due = h.Ready().Last().Since
			}
			return c.acts() && !due.IsZero() && time.Since(due) > rounding && by(c, due)
		})
	}
	if excluded(m) || !h.Deleted.IsZero() || h.NameTaken || world.Marked(m) || o.hasRequest(h) || time.Since(o.repairOf(h).started) < 10*time.Second || o.w.Restamping() || justSwung(h) || !failed(func(check, time.Time) bool { return true }) {
		return nil
	}
	holds := holdsOn(m)
	if len(holds) == 0 && failed(func(_ check, due time.Time) bool { return o.timedFromItsStart(m, h, due) }) {
		return &Violation{"a repair that nothing holds begins at once", h.Name + " has failed"}
	}
	for _, hold := range holds {
		if failed(func(_ check, due time.Time) bool {
			return o.timedFromItsStart(m, h, due) || time.Since(due) > quietTime
		}) && !o.hasCause(hold, m, h) {
			return &Violation{"each hold has a true cause", fmt.Sprintf("%s is held by %s", h.Name, hold)}
		}
	}
	return nil
}

// timedFromItsStart reports whether nothing has given the operator a reason to time a host's fault from later than it began.
func (o *Oracle) timedFromItsStart(m *clusterv1.Machine, h *world.Host, due time.Time) bool {
	began, skewed := due.Add(-10*time.Minute), func(s world.Span) bool { return s.Skew != 0 }
	return !o.w.Faults.During(world.AnyTrouble, began, time.Now()) && !o.w.Faults.Edited.After(began) && h.NodeName == h.Name && h.Skew == 0 &&
		!slices.ContainsFunc(slices.Concat(h.Ready(), h.Conditions[world.GPUFault]), skewed) && !h.Born.Before(o.w.Faults.Migrated) &&
		(h.WasReady() || len(h.Ready()) == 1) && (len(o.checksOf(m)) == 1 || h.Ready().Last().Status != world.NodeGone)
}

// justSwung finds a change between two unhealthy statuses. A list that shows it before the watch does cannot tell that the Node was never Ready in between.
func justSwung(h *world.Host) bool {
	ready := h.Ready()
	return len(ready) > 1 && ready[len(ready)-2].Status != corev1.ConditionTrue && ready.Last().Status != world.NodeGone && time.Since(ready.Last().Since) < 6*time.Minute
}

func (o *Oracle) hasRequest(h *world.Host) bool {
	return slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool { return r.Host == h && o.w.Exists(r) && r.Withdrawn.IsZero() })
}

// lastChange returns when a host last changed, came or went.
func (o *Oracle) lastChange() (last time.Time) {
	for _, h := range o.w.Hosts {
		last = slices.MaxFunc([]time.Time{last, h.Born, h.Deleted, h.Provisioned, h.LastChange()}, time.Time.Compare)
	}
	return last
}

func (o *Oracle) changedWithin(d time.Duration) bool {
	return time.Since(o.lastChange()) < d
}

// hasCause knows no cause for a hold that only a trouble brings about, nor for a new one.
func (o *Oracle) hasCause(hold string, m *clusterv1.Machine, h *world.Host) bool {
	anyCheck := func(is func(check) bool) bool { return slices.ContainsFunc(o.checksOf(m), is) }
	anyRecord := func(is func(v1beta1.MachineRemediationSpec) bool) bool {
		return slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool { return r.Spec.LiftedAt.IsZero() && is(r.Spec) })
	}
	stored := func(h *world.Host) bool {
		return slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool { return r.Host == h && o.w.Exists(r) })
	}
	atWork := func(h *world.Host) bool {
		return stored(h) || anyRecord(func(r v1beta1.MachineRemediationSpec) bool { return r.MachineName == h.Name && r.Outcome == "" })
	}
	others := func(is func(*world.Host) bool) (count int) {
		for _, other := range o.w.Hosts {
			if other != h && is(other) {
				count++
			}
		}
		return count
	}
	switch hold {
	case "Breaker":
		return anyCheck(o.mayBeOverLimit)
	case "InvalidConfiguration":
		return anyCheck(check.hasNoLimit)
	case "FailureDomain":
		return h.Zone != "" && others(func(other *world.Host) bool {
			return other.Zone == h.Zone && other.Deleted.IsZero() && o.mayBeUnhealthy(other)
		}) > 0
	case "ClusterOutage":
		return others(func(other *world.Host) bool { return other.Deleted.IsZero() && o.mayBeUnhealthy(other) }) > 0
	case "PolicyPaused":
		return slices.ContainsFunc(o.policies(), policyIsPaused)
	case "PlannedWork":
		return anyCheck(func(c check) bool { return o.mayBeInPlannedWork(c, h) })
	case "RateLimit":
		return anyCheck(o.mayBeAtRate)
	case "FleetRateLimit", "FleetMaxInFlight":
		return o.fleet.mayBeFull(o, hold == "FleetRateLimit")
	case "Approval":
		return slices.ContainsFunc(o.stepsOf(m), func(steps []v1beta1.Step) bool {
			return slices.ContainsFunc(steps, isApproval)
		}) && !world.IsApproved(m)
	case "ClusterPaused":
		return o.clusterIsPaused(start{})
	case "HealthCheckPaused":
		return anyCheck(func(c check) bool { return world.Paused(c) })
	case "PoolPaused":
		return o.poolIsPaused(start{host: h})
	case "StaleStatus":
		return world.PausedWithin(m, time.Minute)
	case "UpdateGrace":
		updating := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineUpdatingCondition)
		return updating != nil && updating.Status == metav1.ConditionTrue && anyCheck(func(c check) bool {
			return time.Since(updating.LastTransitionTime.Time) < seconds(c.rules().Detection.UpdateGraceSeconds)
		})
	case "TemplateUnavailable":
		return o.w.Management.Get(world.HCloud+"Template", "soft") == nil
	case "Cooldown":
		return anyCheck(func(c check) bool {
			lasts := seconds(c.rules().Breaker.CooldownSeconds) + promptly
			return lasts > promptly && (o.changedWithin(lasts+time.Minute) || o.troubled(world.AnyTrouble, lasts) || time.Since(o.w.Faults.Edited) < lasts)
		})
	case "Restoring":
		return time.Since(o.w.Faults.Migrated) < 10*time.Minute
	case "OutOfSteps":
		return anyRecord(func(r v1beta1.MachineRemediationSpec) bool {
			return r.MachineName == h.Name && r.Outcome == v1beta1.OutcomeGaveUp
		})
	case "RetryStopped", "RetryBackoff":
		return anyRecord(func(r v1beta1.MachineRemediationSpec) bool {
			return r.Pool.Name == h.Pool.Name && r.Relapse != nil && (r.Relapse.Stopped || time.Now().Before(r.Relapse.RetryAfter.Time))
		})
	case "RepeatBackoff":
		return time.Since(o.repairOf(h).started) < time.Hour+promptly || o.w.Faults.During(world.AnyTrouble, time.Now().Add(-time.Hour), time.Now())
	case "RequestNotGone":
		return stored(h)
	case "ControlPlaneRequestOpen":
		return h.Pool.ControlPlane() && others(func(other *world.Host) bool {
			return other.Pool == h.Pool && (stored(other) || time.Since(o.repairOf(other).started) < 6*time.Minute || slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
				return r.Host == other && time.Since(slices.MaxFunc([]time.Time{o.recordableAt(r.Withdrawn), o.w.Faults.Edited}, time.Time.Compare)) < 6*time.Minute
			}))
		}) > 0
	case "ControlPlaneReplacing":
		return h.Pool.ControlPlane() && others(func(other *world.Host) bool {
			return other.Pool == h.Pool && (atWork(other) || o.mayBeUnhealthy(other))
		}) > 0
	case "MaxInFlight":
		return anyCheck(func(c check) bool {
			return c.rules().Pace.MaxInFlight != nil && others(atWork) >= c.rules().Pace.MaxInFlight.IntValue()
		})
	case "WorkloadClusterUnverified":
		return others(func(other *world.Host) bool {
			return other.Ready().Last().Status == corev1.ConditionTrue && other.Deleted.IsZero()
		}) == 0
	}
	return false
}

// mayBeUnhealthy reports whether a host has a Machine that a breaker may count.
func (o *Oracle) mayBeUnhealthy(h *world.Host) bool {
	m := world.Get[clusterv1.Machine](o.w.Management, h.Name)
	return m != nil && (!h.Deleted.IsZero() || h.NameTaken || h.Ready().Last().Status != corev1.ConditionTrue || h.Is(world.GPUFault) || h.Is(world.Tainted) || h.Is(world.InDeletion) ||
		metav1.HasAnnotation(m.ObjectMeta, clusterv1.RemediateMachineAnnotation))
}

func (o *Oracle) mayBeOverLimit(c check) bool {
	unhealthy, lasting := 0, 0
	for _, m := range world.All[clusterv1.Machine](o.w.Management) {
		h := o.w.Host(m.Name)
		if !c.selects(m) || excluded(m) {
			continue
		}
		if o.mayBeUnhealthy(h) {
			unhealthy++
		}
		if len(c.rules().Breaker.Ignore) == 0 || h.Deleted.IsZero() && h.WasReady() {
			lasting++
		}
	}
	return unhealthy > c.limit(lasting)
}
