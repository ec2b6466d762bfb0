package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// judgeProtections holds the operator to the second promise: no limit, pause, exclusion or step is passed over.
func (o *Oracle) judgeProtections(s start) {
	for _, protection := range []struct {
		promise string
		broken  func(start) bool
	}{
		{"an excluded Machine is left alone", func(s start) bool { return excluded(s.machine) }},
		{"a paused Cluster is left alone", o.clusterIsPaused},
		{"a paused pool is left alone", o.poolIsPaused},
		{"no repair starts while too many Machines are unhealthy", func(s start) bool { return o.tooManyUnhealthy(s.machine, o.knownUntil(s.Call)) }},
		{"no repair starts in a zone that is out", func(s start) bool { return o.zoneIsOut(s.machine, o.knownUntil(s.Call)) }},
		{"no repair starts in a Cluster that is out", func(s start) bool { return o.clusterIsOut(s.machine, o.knownUntil(s.Call)) }},
		{"a paused policy repairs nothing", func(s start) bool { return policyIsPaused(o.policyOf(s.machine)) && !o.armsRemediatorsMark(s) }},
		{"planned work has its grace", o.inPlannedWork},
		{"pace.maxInFlight holds", o.tooManyInFlight},
		{"a Machine that is being updated has its grace", o.inUpdateGrace},
		{"no repair starts in a cooldown", o.inCooldown},
		{"a pool whose repairs do not last is stopped", o.pastRetryLimit},
		{"what waits for a person goes on waiting", o.waitsForPerson},
		{"a Machine is marked only after its other steps", o.skipsStep},
		{"a request is of the steps for its cause, and has its approval", o.requestIsUnasked},
		{"an approval outlasts its policy", o.lostItsQuestion},
		{"a step is passed over at its limit", o.pastStepLimit},
		{"a control plane has one repair at a time", o.endangersControlPlane},
		{"requests back off", o.tooManyRequests},
	} {
		if protection.broken(s) {
			o.violate(protection.promise, "%s is repaired", s.Name)
		}
	}
}

func (o *Oracle) clusterIsPaused(start) bool {
	return o.w.ClusterPaused() || world.Paused(o.w.Management.Get(world.ClusterKind, world.ClusterName))
}

func policyIsPaused(policy *v1beta1.RemediationPolicy) bool {
	if policy == nil {
		return false
	}
	until, err := time.Parse(time.RFC3339, policy.Annotations[v1beta1.PauseUntilAnnotation])
	return world.Paused(policy) && (err != nil || time.Now().Before(until))
}

func (o *Oracle) poolIsPaused(s start) bool {
	return slices.ContainsFunc(s.host.Pool.Kinds(), func(kind string) bool { return world.Paused(o.w.Management.Get(kind, s.host.Pool.Name)) })
}

// count returns how many of some Machines are checked, and how many of those have been down since an instant.
// A pause may silence a detector, but hides no Node that is not Ready.
func (o *Oracle) count(checks []check, since time.Time, counts func(*clusterv1.Machine, *world.Host) bool) (down, total int) {
	for _, m := range world.All[clusterv1.Machine](o.w.Management) {
		h := o.w.Host(m.Name)
		if excluded(m) || !counts(m, h) || !slices.ContainsFunc(checks, func(c check) bool { return c.selects(m) }) {
			continue
		}
		if total++; h.Deleted.IsZero() && slices.ContainsFunc(checks, func(c check) bool {
			c.lent = o.policyOf(m)
			return c.selects(m) && (c.acts() || !wasReadySince(h, since)) && c.downSince(h, since)
		}) {
			down++
		}
	}
	return down, total
}

func wasReadySince(h *world.Host, instant time.Time) bool {
	return !h.WasReady() || slices.ContainsFunc(h.Ready().From(instant), func(s world.Span) bool { return s.Status == corev1.ConditionTrue })
}

// tooManyUnhealthy reports whether every check that fails a Machine is over its limit, or every one under the Machine's policy.
// As under the built-in controller, a check's limit does not bind another check that is its equal.
func (o *Oracle) tooManyUnhealthy(m *clusterv1.Machine, since time.Time) bool {
	h, policy := o.w.Host(m.Name), o.policyOf(m)
	allOver := func(counts func(check) bool) bool {
		checks := slices.DeleteFunc(o.checksOf(m), func(c check) bool { return !c.acts() || !counts(c) })
		return len(checks) > 0 && !slices.ContainsFunc(checks, func(c check) bool { return !o.overLimit(c, since) })
	}
	failing := func(c check) bool {
		return !c.failedSince(h).IsZero() || o.mayFlap(c, h, since) || metav1.HasAnnotation(m.ObjectMeta, clusterv1.RemediateMachineAnnotation)
	}
	return !o.machinesAreStale() && (allOver(failing) || policy != nil && !o.keepsEarlierPolicy(m) && allOver(func(c check) bool { return c.policy == policy }))
}

// keepsEarlierPolicy reports whether a Machine's repair began under another policy than the one that covers it now.
func (o *Oracle) keepsEarlierPolicy(m *clusterv1.Machine) bool {
	return slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
		return r.Spec.MachineName == m.Name && r.Spec.Outcome == "" && r.Spec.StartedAt.Time.Before(o.w.Faults.Edited) && r.Spec.Policy != "" && r.Spec.Policy != o.policyOf(m).Name
	})
}

func (o *Oracle) overLimit(c check, since time.Time) bool {
	down, total := o.count([]check{c}, since, func(*clusterv1.Machine, *world.Host) bool { return true })
	return down > c.limit(total)
}

// hasNoLimit is true of an empty range, which holds every repair and tells nothing of an outage.
func (c check) hasNoLimit() bool { return c.Spec.Remediation.TriggerIf.UnhealthyInRange == "[3-1]" }

// limit returns how many of so many Machines may be unhealthy.
func (c check) limit(total int) int {
	switch trigger := c.Spec.Remediation.TriggerIf; {
	case trigger.UnhealthyInRange != "":
		return int(trigger.UnhealthyInRange[len("[0-")] - '0')
	case trigger.UnhealthyLessThanOrEqualTo == nil:
		return total
	case trigger.UnhealthyLessThanOrEqualTo.Type == intstr.Int:
		return trigger.UnhealthyLessThanOrEqualTo.IntValue()
	}
	return max(total*40/100, int(c.rules().Breaker.MinAllowed))
}

func (o *Oracle) zoneIsOut(m *clusterv1.Machine, since time.Time) bool {
	policy, host := o.policyOf(m), o.w.Host(m.Name)
	if policy == nil || policy.Spec.Breaker.FailureDomain == nil || host.Zone == "" || o.keepsEarlierPolicy(m) || !host.WasReady() || o.machinesAreStale() {
		return false
	}
	zoneIsLost := false
	down, total := o.count(slices.DeleteFunc(o.checks(), func(c check) bool { return c.policy != policy }), since, func(_ *clusterv1.Machine, h *world.Host) bool {
		// A zone is learnt from the Node's label, and stored under a policy that needs it.
		gone := h.Ready().Last()
		zoneIsLost = zoneIsLost || h.Zone == host.Zone && o.w.Setup.ZonesByLabel && gone.Status == world.NodeGone &&
			(o.w.Faults.EditedAfter(o.w.Began, world.PolicyKind, world.CheckKind, h.Name) || o.w.Faults.During(unseen, h.Born, gone.Since) && (h.Born.After(o.w.Began) || o.w.Setup.WrongKubeconfig))
		return h.Zone == host.Zone
	})
	limit := policy.Spec.Breaker.FailureDomain
	neverSeen := o.w.Setup.ZonesByLabel && slices.ContainsFunc(o.w.Faults.Troubles, func(t *world.TroublePeriod) bool {
		return t.Trouble == world.WrongCluster && !t.From.After(o.w.Began) && t.Overlaps(since, time.Now())
	})
	return !zoneIsLost && !neverSeen && down >= int(limit.MinUnhealthy) && down*100 >= int(limit.UnhealthyPercent)*total
}

func (o *Oracle) clusterIsOut(m *clusterv1.Machine, since time.Time) bool {
	policy := o.policyOf(m)
	if policy == nil || policy.Spec.Breaker.Cluster == nil || o.keepsEarlierPolicy(m) || o.machinesAreStale() {
		return false
	}
	down, total := o.count(slices.DeleteFunc(o.checks(), func(c check) bool { return c.policy != policy }), since, func(*clusterv1.Machine, *world.Host) bool { return true })
	return down >= int(policy.Spec.Breaker.Cluster.MinUnhealthy) && down*100 >= int(policy.Spec.Breaker.Cluster.UnhealthyPercent)*total
}

func (o *Oracle) inUpdateGrace(s start) bool {
	policy, updating := o.policyOf(s.machine), meta.FindStatusCondition(s.machine.Status.Conditions, clusterv1.MachineUpdatingCondition)
	if policy == nil || updating == nil || updating.Status != metav1.ConditionTrue || o.armsRemediatorsMark(s) || o.keepsEarlierPolicy(s.machine) {
		return false
	}
	return updating.LastTransitionTime.Time.Before(s.Began.Add(-readToWrite)) && time.Since(updating.LastTransitionTime.Time) < seconds(policy.Spec.Detection.UpdateGraceSeconds)-rounding
}

func (o *Oracle) inCooldown(s start) bool {
	policy, faults := o.policyOf(s.machine), &o.w.Faults
	if policy == nil || o.armsRemediatorsMark(s) || o.keepsEarlierPolicy(s.machine) {
		return false
	}
	afterPause := slices.ContainsFunc(faults.ClusterPauses, func(pause world.Period) bool {
		return pause.Until.Sub(pause.From) > promptly/2 && time.Since(pause.Until) < seconds(policy.Spec.Breaker.CooldownSeconds) &&
			!faults.EditedAfter(o.w.Began, world.CheckKind, world.PolicyKind, s.Name) && !faults.During(world.AnyTrouble, pause.From.Add(-slowPass), time.Now())
	})
	return afterPause || slices.ContainsFunc(faults.Troubles, func(t *world.TroublePeriod) bool {
		return t.Trouble == world.LinkCut && t.Until.Sub(t.From) > 2*time.Minute && time.Since(t.Until) < seconds(policy.Spec.Breaker.CooldownSeconds) &&
			!o.pausedSince(t.From, s.Name) && !faults.EditedAfter(t.From, world.PolicyKind) && !faults.During(world.AnyTrouble&^world.LinkCut, t.From, time.Now())
	})
}

// pastRetryLimit counts the replacements in a row that never worked.
func (o *Oracle) pastRetryLimit(s start) bool {
	policy := o.policyOf(s.machine)
	if policy == nil || policy.Spec.Pace.Retry == nil || len(o.w.Hosts)-len(o.w.Living()) > len(replaced(s.host)) {
		return false
	}
	failed := 0
	for _, h := range append([]*world.Host{s.host}, replaced(s.host)...) {
		if h.WasReady() || h.Replaces == nil || !o.repairOf(h.Replaces).marked || !o.repairOf(h.Replaces).started.After(o.w.Faults.Edited.Add(slowPass)) ||
			h.Replaces.Deleted.Before(o.w.Faults.Resumed) || h.Replaces.Deleted.Before(o.w.Faults.Migrated) {
			break
		}
		failed++
	}
	return failed >= int(policy.Spec.Pace.Retry.Limit) && len(s.host.Ready()) == 1 && !o.w.Faults.Resumed.After(s.host.Born)
}

// replaced returns the hosts that were in a host's place, the last first.
func replaced(h *world.Host) (earlier []*world.Host) {
	for ; h.Replaces != nil; h = h.Replaces {
		earlier = append(earlier, h.Replaces)
	}
	return earlier
}

// waitsForPerson goes by the operator's own records. judgeRecord sees to it that none is lifted without a reason.
func (o *Oracle) waitsForPerson(s start) bool {
	if o.armsRemediatorsMark(s) {
		return false
	}
	return slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
		policy := o.policy(r.Spec.Policy)
		if !r.Spec.LiftedAt.IsZero() || metav1.HasAnnotation(r.ObjectMeta, v1beta1.ResumeAnnotation) || r.Spec.Policy == "" || o.w.Faults.Resumed.After(r.Spec.StartedAt.Time) {
			return false
		}
		// Editing the policy is a person's answer too.
		if policy != nil && policy == o.policyOf(s.machine) && o.w.Faults.EditedAfter(r.Spec.StartedAt.Time, policy.Name) {
			return false
		}
		last := r.Spec.Steps[len(r.Spec.Steps)-1]
		return r.Spec.Outcome == v1beta1.OutcomeGaveUp && r.Spec.MachineName == s.Name && last.Result != v1beta1.StepProviderStopped &&
			(policy != o.policyOf(s.machine) || !o.failsAnew(s, r, policy)) ||
			r.Spec.Relapse != nil && (r.Spec.Relapse.Stopped || policy == o.policyOf(s.machine) && time.Now().Before(r.Spec.Relapse.RetryAfter.Time)) && r.Spec.Pool.Name == s.host.Pool.Name && r.Spec.Relapse.At.Time.Before(s.Began.Add(-readToWrite))
	})
}

// failsAnew reports whether a host has another failure than the one on which a repair gave up.
func (o *Oracle) failsAnew(s start, r *v1beta1.MachineRemediation, policy *v1beta1.RemediationPolicy) bool {
	// skipFor left no step for one cause, and may leave one for another. A limit eases with time.
	if r.Spec.Steps[len(r.Spec.Steps)-1].EndedAt.Equal(&r.Spec.StartedAt) {
		return len(r.Spec.OverLimit) > 0 || policy != nil && len(policy.Spec.Rules) > 0 || metav1.HasAnnotation(s.machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) || slices.ContainsFunc(s.host.Ready(), func(span world.Span) bool {
			return span.Status == world.NodeGone && span.Since.After(r.Spec.StartedAt.Add(-2*time.Minute))
		})
	}
	// A check's own request goes once the check passes, even if the Node is not Ready.
	return policy != nil && len(policy.Spec.Steps) == 0 && slices.ContainsFunc(s.host.Ready(), func(span world.Span) bool {
		return span.Since.After(r.Spec.FinishedAt.Time) && !slices.ContainsFunc(o.checksOf(s.machine), func(c check) bool { return c.acts() && len(c.faults(s.host, span.Since)) > 0 })
	})
}

func (o *Oracle) endangersControlPlane(s start) bool {
	return s.request && s.host.Pool.ControlPlane() && !o.machinesAreStale() && slices.ContainsFunc(world.All[clusterv1.Machine](o.w.Management), func(m *clusterv1.Machine) bool {
		h := o.w.Host(m.Name)
		return h != s.host && h.Pool == s.host.Pool && (world.Marked(m) && o.repairOf(h).marked || !h.Deleted.IsZero() && time.Since(h.Deleted) > readToWrite ||
			slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
				booting := time.Since(r.Made) < time.Minute && h.Ready().Last().Status != corev1.ConditionTrue && !o.w.Faults.Edited.After(r.Made) && !o.troubled(world.AnyTrouble, slowPass)
				return r.Host == h && r.Withdrawn.IsZero() && (o.w.Exists(r) || booting)
			}))
	})
}

func (o *Oracle) tooManyRequests(s start) bool {
	recent := 0
	for _, r := range o.w.Requests {
		if r.Host == s.host && time.Since(r.Made) < 2*time.Minute {
			recent++
		}
	}
	return s.request && recent > 5 && !o.troubled(world.WritesSuffer, 2*time.Minute)
}
