package verdict

import (
	"cmp"
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// These settle under which MachineHealthCheck, and by which steps, a Machine is repaired.

// outranks reports whether a has a better right to repair the Machine than b, which is earlier by name.
// Which of them fails it comes last, or a check that is a second quicker would get round the other's policy.
func outranks(m *input.Machine, a, b check.Assessment) bool {
	began := func(x check.Assessment) bool { return m.Record.Open() && m.Record.HealthCheck == x.HealthCheck.Name }
	keepsPolicy := func(x check.Assessment) bool {
		return began(x) && x.HealthCheck.Policy != nil && x.HealthCheck.Policy.Name == m.Record.Policy
	}
	hasTemplate := func(x check.Assessment) bool { return x.HealthCheck.Object.Spec.Remediation.TemplateRef.IsDefined() }
	failed := func(x check.Assessment) bool { return x.State == health.Failed }
	first := func(holds func(check.Assessment) bool) int { return TrueFirst(holds(a), holds(b)) }
	return cmp.Or(first(keepsPolicy), input.ByPriority(a.HealthCheck.Policy, b.HealthCheck.Policy), first(began), first(failed), first(hasTemplate)) < 0
}

// stepsOf returns the policy that gives a Machine's steps, or nil, and the steps. A repair under way keeps its policy while that exists.
func stepsOf(m *Machine) (*v1beta1.RemediationPolicy, step.List) {
	inForce := m.By.Policy
	if began := m.RecordedPolicy(); began != nil && began != inForce && (m.Record.Open() || m.Interrupted()) && began.Spec.Mode != v1beta1.ModeObserve && ValidatePolicy(began) == nil {
		inForce = began
	}
	if inForce != nil {
		if list := stepsAt(inForce, placeFor(m, inForce)); len(list.Steps) > 0 {
			return inForce, list.WithLimits(m.Records, m.Cluster.Now)
		}
	}
	// Any template wins over the owner, who deletes.
	own := m.By.OwnStep
	for _, h := range m.HealthChecks {
		if own[0].TemplateRef == nil && h.Acts() {
			own = h.OwnStep
		}
	}
	return inForce, step.List{Steps: own}
}

// PausedPolicy returns a paused policy that covers the Machine, or nil. Which check fails it does not count,
// since a reboot changes that, and would be withdrawn and made again for as long as the pause lasts.
func (m *Machine) PausedPolicy(c *Cluster) *v1beta1.RemediationPolicy {
	if m.Policy != nil && rpol.PauseOf(m.Policy).Holds(c.Now) {
		return m.Policy
	}
	for _, h := range m.HealthChecks {
		if h.Acts() && h.PolicyPause.Holds(c.Now) {
			return h.PausePolicy
		}
	}
	return nil
}

// WaitsFor reports whether a paused MachineHealthCheck has the policy, or else the template, for a Machine that another check acts on.
func (m *Machine) WaitsFor(h *input.HealthCheck) (waits, byPolicy bool) {
	if m.By == nil || !h.WouldAct() {
		return false, false
	}
	byPolicy = input.ByPriority(h.Policy, m.By.Policy) < 0
	return byPolicy || !m.Steps.OfPolicy && m.Steps.Steps[0].TemplateRef == nil && h.OwnStep[0].TemplateRef != nil, byPolicy
}

// PlannedWork returns the result that announces work on the Machine's Node, or nil.
func (m *Machine) PlannedWork(c *Cluster) *check.Result {
	for _, h := range m.Guards(c) {
		if work := m.AssessmentBy(h.HealthCheck).PlannedWork; work != nil {
			return work
		}
	}
	return nil
}

// Guards returns the MachineHealthChecks whose limits hold for a Machine's repair: the one that repairs it, the one whose
// template that uses, and, unless one of those fails it, the first that does.
func (m *Machine) Guards(c *Cluster) []*HealthCheck {
	if m.By == nil {
		return nil
	}
	guards := []*HealthCheck{m.By}
	add := func(is func(check.Assessment) bool) {
		if !slices.ContainsFunc(guards, func(h *HealthCheck) bool { return is(*m.AssessmentBy(h.HealthCheck)) }) {
			if i := slices.IndexFunc(m.Assessments, func(a check.Assessment) bool { return a.HealthCheck.Acts() && is(a) }); i >= 0 {
				guards = append(guards, c.HealthChecks[m.HealthChecks[i].Index])
			}
		}
	}
	add(func(a check.Assessment) bool { return !m.Steps.OfPolicy && a.HealthCheck.OwnStep[0].TemplateRef != nil })
	add(func(a check.Assessment) bool { return a.State == health.Failed })
	return guards
}

// InOutage reports whether a Machine is down together with many, or their cooldown is running. That says nothing about its own last repair.
func (m *Machine) InOutage(c *Cluster) bool {
	guards := m.Guards(c)
	// A paused check that holds the repair still tells of an outage by its limits.
	for _, h := range m.HealthChecks {
		if waits, _ := m.WaitsFor(h); waits {
			guards = append(guards, c.HealthChecks[h.Index])
		}
	}
	for _, h := range guards {
		if h.overLimit() || h.Outages[m.FailureDomain] != (Outage{}) || h.Outages[timers.WholeCluster] != (Outage{}) || !h.Timers.CooldownFrom.IsZero() {
			return true
		}
	}
	return false
}

// TrueFirst compares for a sort.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
