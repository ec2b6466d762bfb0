package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// These tell what the fields under a policy's detection, and its reportOnly rules, make of the truth.

func (c check) reportsAgents() bool {
	return slices.ContainsFunc([]*v1beta1.RemediationPolicy{c.policy, c.lent}, func(p *v1beta1.RemediationPolicy) bool {
		return p != nil && slices.ContainsFunc(p.Spec.Rules, func(rule v1beta1.Rule) bool { return rule.ReportOnly })
	})
}

func (c check) onlyReports(h *world.Host, at time.Time) bool {
	return c.reportsAgents() && h.Conditions[world.AgentDown].Until(at).Last().Status == corev1.ConditionTrue
}

// startup is the timeout of every check.
const startup = 10 * time.Minute

// startupDue returns when a host that has not started has had its time, as of an instant.
func (c check) startupDue(h *world.Host, at time.Time) time.Time {
	if !h.Provisioned.IsZero() && !h.Provisioned.After(at) {
		return h.Provisioned.Add(startup)
	}
	allowed := max(startup, seconds(c.rules().Detection.ProvisioningTimeoutSeconds))
	if c.lent != nil {
		allowed = max(allowed, seconds(c.lent.Spec.Detection.ProvisioningTimeoutSeconds))
	}
	return h.Born.Add(allowed)
}

func (c check) stateFaults(h *world.Host, at time.Time) (found []fault) {
	detection := c.rules().Detection
	if taints := h.Conditions[world.Tainted].Until(at); detection.UnhealthyNodeTaints != nil && taints.Last().Status == corev1.ConditionTrue {
		timeout, first := seconds((*detection.UnhealthyNodeTaints)[0].TimeoutSeconds), firstTrue(taints)
		found = append(found, fault{began: taints.Last(), due: taints.Last().Since.Add(timeout), dueAtFaceValue: first.Add(timeout)})
	}
	if deletion := h.Conditions[world.InDeletion].Until(at).Last(); detection.NodeDeletingTimeoutSeconds > 0 && deletion.Status == corev1.ConditionTrue {
		found = append(found, fault{began: deletion, due: deletion.Since.Add(seconds(detection.NodeDeletingTimeoutSeconds))})
	}
	return found
}

func firstTrue(t world.Timeline) time.Time {
	if i := slices.IndexFunc(t, func(s world.Span) bool { return s.Status == corev1.ConditionTrue }); i >= 0 {
		return t[i].Since
	}
	return time.Time{}
}

// flaps reports whether a condition that is unhealthy at an instant has turned so often enough. With atMost, every unhealthy span counts, however old.
func (c check) flaps(h *world.Host, at time.Time, slack time.Duration, atMost bool) bool {
	limit := c.rules().Detection.Flapping
	return limit != nil && slices.ContainsFunc(c.Spec.Checks.UnhealthyNodeConditions, func(entry clusterv1.UnhealthyNodeCondition) bool {
		timeline := h.Conditions[entry.Type].Until(at)
		if timeline.Last().Status != entry.Status || entry.Type == world.GPUFault && c.onlyReports(h, at) {
			return false
		}
		var failures []time.Time
		for i := 1; i < len(timeline); i++ {
			before := timeline[i-1].Status
			if c.listed(entry.Type, timeline[i].Status, time.Time{}) && (atMost || !c.listed(entry.Type, before, time.Now()) && (slack > 0 || before == corev1.ConditionTrue && entry.Type == corev1.NodeReady)) {
				failures = append(failures, timeline[i].Since)
			}
		}
		if entry.Type == world.GPUFault && slack > 0 {
			// A reason that stops being only reported is a failure too.
			for _, span := range h.Conditions[world.AgentDown].Until(at) {
				if span.Status == corev1.ConditionFalse && span.Since.After(firstTrue(h.Conditions[world.AgentDown])) && !firstTrue(h.Conditions[world.AgentDown]).IsZero() {
					failures = append(failures, span.Since)
				}
			}
			slices.SortFunc(failures, time.Time.Compare)
		}
		n := len(failures) - int(limit.Failures)
		return n >= 0 && (atMost || failures[len(failures)-1].Sub(failures[n]) < seconds(limit.WithinSeconds)+slack)
	})
}

// mayFlap allows for rounding, and for what could not be watched.
func (o *Oracle) mayFlap(c check, h *world.Host, at time.Time) bool {
	return c.flaps(h, at, rounding, o.mayHaveMissed(o.w.Began, h) || h.Skew != 0 || h.NodeName != h.Name)
}

// certainlyFlaps is for a host whose whole past has been watched, and that has had no request, no planned work and no outage.
func (o *Oracle) certainlyFlaps(c check, h *world.Host) bool {
	company := func(other *world.Host) bool {
		return other != h && (other.LastChange().After(o.w.Began.Add(promptly)) || other.Born.After(o.w.Began) || !other.Deleted.IsZero())
	}
	return c.flaps(h, time.Now(), -rounding, false) && firstTrue(h.Conditions[world.PlannedWork]).IsZero() && !slices.ContainsFunc(o.w.Hosts, company) && time.Since(h.LastChange()) > rounding && !o.mayHaveMissed(o.w.Began, h) && h.NodeName == h.Name &&
		!slices.ContainsFunc(h.Ready(), func(s world.Span) bool { return s.Skew != 0 || s.Status == world.NodeGone }) &&
		!slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool { return r.Host == h })
}

// inPlannedWork goes by the first annotation that a Node had, since a later one need not begin the grace again.
func (o *Oracle) inPlannedWork(s start) bool {
	policy, work := o.policyOf(s.machine), s.host.Conditions[world.PlannedWork]
	if policy == nil || policy.Spec.Detection.PlannedWork == nil || o.armsRemediatorsMark(s) || o.keepsEarlierPolicy(s.machine) || s.host.NodeName != s.host.Name || s.host.NameTaken {
		return false
	}
	return s.host.Is(world.PlannedWork) && work.Last().Since.Before(o.knownUntil(s.Call)) && time.Since(firstTrue(work)) < seconds(policy.Spec.Detection.PlannedWork.GraceSeconds)-rounding
}

// mayBeInPlannedWork is false once the grace must have ended.
func (o *Oracle) mayBeInPlannedWork(c check, h *world.Host) bool {
	rules, node, since := c.rules().Detection.PlannedWork, world.Get[corev1.Node](o.w.Nodes, h.NodeName), h.Conditions[world.PlannedWork].Last().Since
	if rules == nil || node == nil || !metav1.HasAnnotation(node.ObjectMeta, world.PlannedKey) {
		return false
	}
	return time.Since(since) < seconds(rules.GraceSeconds)+promptly || o.mayHaveMissed(time.Now().Add(-seconds(rules.GraceSeconds)), h) || h.NodeName != h.Name
}
