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

// check is a MachineHealthCheck, with the policy of highest priority that selects it.
type check struct {
	*clusterv1.MachineHealthCheck
	policy *v1beta1.RemediationPolicy
	// lent is the policy of the Machine that it is asked about, or nil.
	lent *v1beta1.RemediationPolicy
	// earlier is set where a continuous timer may count what was listed before an edit.
	earlier []world.EarlierCheck
}

func (o *Oracle) checks() []check {
	var all []check
	for _, mhc := range world.All[clusterv1.MachineHealthCheck](o.w.Management) {
		c := check{MachineHealthCheck: mhc}
		for _, policy := range o.policies() {
			if tier := policy.Spec.HealthCheckSelector.MatchLabels["tier"]; (tier == "" || tier == mhc.Labels["tier"]) && (c.policy == nil || policy.Spec.Priority > c.policy.Spec.Priority) {
				c.policy = policy
			}
		}
		all = append(all, c)
	}
	return all
}

func (c check) rules() v1beta1.RemediationPolicySpec {
	if c.policy == nil {
		return v1beta1.RemediationPolicySpec{}
	}
	return c.policy.Spec
}

func (c check) selects(m *clusterv1.Machine) bool {
	return slices.Contains(c.Spec.Selector.MatchExpressions[0].Values, m.Labels["pool"])
}

func (c check) observes() bool { return c.rules().Mode == v1beta1.ModeObserve }
func (c check) acts() bool     { return !c.observes() && !world.Paused(c) }

func (o *Oracle) checksOf(m *clusterv1.Machine) []check {
	checks, own := slices.DeleteFunc(o.checks(), func(c check) bool { return !c.selects(m) }), o.policyOf(m)
	for i := range checks {
		if !checks[i].observes() {
			checks[i].lent = own
		}
	}
	return checks
}

// policyOf returns the enforcing policy of highest priority that covers a Machine, or nil.
func (o *Oracle) policyOf(m *clusterv1.Machine) (policy *v1beta1.RemediationPolicy) {
	for _, c := range o.checks() {
		if c.selects(m) && c.policy != nil && !c.observes() && (policy == nil || c.policy.Spec.Priority > policy.Spec.Priority) {
			policy = c.policy
		}
	}
	return policy
}

func excluded(m *clusterv1.Machine) bool {
	return world.Paused(m) || metav1.HasAnnotation(m.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// fault is something that a check lists, and that is true of a host.
type fault struct {
	// began is its first span, and due the real time at which it has lasted its timeout.
	began world.Span
	due   time.Time
	// starting is true for a host that has not started.
	starting bool
	// dueAtFaceValue is earlier where only watching shows that a part of the time does not count.
	dueAtFaceValue time.Time
	ofGPU          bool
}

// faults returns those that a host had at an instant.
func (c check) faults(h *world.Host, at time.Time) []fault {
	var found []fault
	ready, detection := h.Ready().Until(at), c.rules().Detection
	neverReady := !slices.ContainsFunc(ready, func(s world.Span) bool { return s.Status == corev1.ConditionTrue })
	if ready.Last().Status == world.NotJoined || neverReady && detection.StartupEndsAt == v1beta1.StartupEndsAtNodeReady {
		found = append(found, fault{began: ready[0], due: c.startupDue(h, at), starting: true})
	}
	if ready.Last().Status == world.NodeGone {
		found = append(found, fault{began: ready.Last(), due: ready.Last().Since.Add(seconds(detection.NodeDeletedGraceSeconds))})
	}
	for _, entry := range c.Spec.Checks.UnhealthyNodeConditions {
		timeline := h.Conditions[entry.Type].Until(at)
		if timeline.Last().Status != entry.Status || entry.Type == world.GPUFault && c.onlyReports(h, at) {
			continue
		}
		first := len(timeline) - 1
		for detection.TimeoutClock == v1beta1.ClockContinuous && c.listed(entry.Type, timeline[first-1].Status, timeline[first].Since) {
			first--
		}
		began := timeline[first]
		for _, span := range timeline[first:] {
			began.Skew = min(began.Skew, span.Skew)
		}
		f := fault{began: began, due: began.Since.Add(seconds(*entry.TimeoutSeconds)), ofGPU: entry.Type == world.GPUFault}
		if agent := h.Conditions[world.AgentDown].Until(at); f.ofGPU && c.reportsAgents() && agent.Last().Since.After(began.Since) {
			f.dueAtFaceValue, f.due = f.due, agent.Last().Since.Add(seconds(*entry.TimeoutSeconds))
		}
		found = append(found, f)
	}
	return append(found, c.stateFaults(h, at)...)
}

// listed reports whether the check lists a status, or still did when that ended.
func (c check) listed(condition corev1.NodeConditionType, status corev1.ConditionStatus, ended time.Time) bool {
	lists := func(mhc *clusterv1.MachineHealthCheck) bool {
		return slices.ContainsFunc(mhc.Spec.Checks.UnhealthyNodeConditions, func(entry clusterv1.UnhealthyNodeCondition) bool {
			return entry.Type == condition && entry.Status == status
		})
	}
	return lists(c.MachineHealthCheck) || slices.ContainsFunc(c.earlier, func(e world.EarlierCheck) bool {
		return e.Name == c.Name && !e.Until.Before(ended) && lists(e.MachineHealthCheck)
	})
}

// failedSince returns when a host's first present fault had lasted its timeout, which may be still to come, or zero.
func (c check) failedSince(h *world.Host) (due time.Time) {
	for _, f := range c.faults(h, time.Now()) {
		if due.IsZero() || f.due.Before(due) {
			due = f.due
		}
	}
	return due
}

// downSince reports whether a host that once worked has had a fault from an instant until now.
func (c check) downSince(h *world.Host, instant time.Time) bool {
	return h.WasReady() && !h.NameTaken && slices.ContainsFunc(c.faults(h, time.Now()), func(f fault) bool { return f.began.Since.Before(instant) })
}

// healthyFor reports whether nothing has been wrong with a host for a time.
func healthyFor(h *world.Host, d time.Duration) bool {
	return h.Is(corev1.NodeReady) && h.Conditions[world.GPUFault].Last().Status == corev1.ConditionFalse && !h.Is(world.Tainted) && !h.Is(world.InDeletion) && time.Since(h.LastChange()) >= d
}

// sometime reports whether something was true at an instant from one until now.
func sometime(from time.Time, isTrue func(time.Time) bool) bool {
	for at := from; at.Before(time.Now()); at = at.Add(250 * time.Millisecond) {
		if isTrue(at) {
			return true
		}
	}
	return isTrue(time.Now())
}
