package verdict

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// Machine is a Machine with its verdict.
type Machine struct {
	*input.Machine
	State health.State
	// Assessments are in the order of its HealthChecks.
	Assessments []check.Assessment
	// Causes is not empty when the Machine has failed, even while it is being deleted.
	Causes []check.Result
	// By is the MachineHealthCheck that repairs it, or nil when none that acts selects it.
	By *HealthCheck
	// Steps are those of its Policy, which may be nil, or else a MachineHealthCheck's own.
	Policy *v1beta1.RemediationPolicy
	Steps  step.List
	// Undecided is true when a Machine that is not failed now gives no sign that its last failure is over.
	Undecided bool
	Pause     *PauseExpiry
}

// statesByWeight ends with the state that wins in an overlap.
var statesByWeight = []health.State{health.Unchecked, health.Healthy, health.Pending, health.Starting, health.Unknown, health.Failed}

func judge(machine *input.Machine, assessments []check.Assessment, healthChecks []*HealthCheck) *Machine {
	m := &Machine{Machine: machine, State: health.Unchecked, Assessments: assessments, Pause: machinePause(machine, assessments)}
	if len(assessments) > 0 && m.Exclusion != "" {
		m.State = health.Excluded
		return m
	}
	chosen := -1
	for i, a := range assessments {
		if !a.HealthCheck.Acts() {
			continue
		}
		if slices.Index(statesByWeight, a.State) > slices.Index(statesByWeight, m.State) {
			m.State = a.State
		}
		for _, cause := range a.Causes {
			if !slices.ContainsFunc(m.Causes, func(other check.Result) bool { return sameCause(cause, other) }) {
				m.Causes = append(m.Causes, cause)
			}
		}
		if chosen < 0 || outranks(machine, a, assessments[chosen]) {
			chosen = i
		}
	}
	if chosen < 0 {
		return m
	}
	m.By = healthChecks[assessments[chosen].HealthCheck.Index]
	m.Policy, m.Steps = stepsOf(m)
	slices.SortStableFunc(m.Causes, check.ByReason)

	switch {
	case m.Deleting:
		m.State = health.Deleting
	case m.State == health.Failed:
	case m.State != health.Healthy:
		m.Undecided = awaitsReady(m) || keepsVerdict(m)
	case awaitsReady(m):
		m.State, m.Undecided, m.Assessments = health.Pending, true, slices.Clone(assessments)
		m.Assessments[chosen].State, m.Assessments[chosen].Doubt = health.Pending, "its Node has not reported Ready since the repair began"
	}
	return m
}

func sameCause(a, b check.Result) bool {
	return a.Key == b.Key && a.Listed == b.Listed && a.Since.Equal(b.Since) && a.Deadline.Equal(b.Deadline)
}

// AssessmentBy returns the assessment of a MachineHealthCheck that selects the Machine.
func (m *Machine) AssessmentBy(h *input.HealthCheck) *check.Assessment {
	return &m.Assessments[slices.Index(m.HealthChecks, h)]
}

// StateUnder is the Machine's state as one MachineHealthCheck counts it. One that does not act goes by its own assessment.
func (m *Machine) StateUnder(h *input.HealthCheck) health.State {
	switch {
	case m.State == health.Excluded || h.Acts():
		return m.State
	case m.Deleting:
		return health.Deleting
	}
	return m.AssessmentBy(h).State
}

// HealthyUnder counts a Machine whose Node cannot be read by its stored verdict.
func (m *Machine) HealthyUnder(h *input.HealthCheck) bool {
	state := m.StateUnder(h)
	return state == health.Healthy || state == health.Unknown && meta.IsStatusConditionTrue(m.Object.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
}

// downUnder reports whether the Machine counts towards an outage. Where a chosen check acts, the others have a say
// only on a Node that is not Ready: a pause silences a broken detector, but hides no partition.
func (m *Machine) downUnder(chosen func(*input.HealthCheck) bool) bool {
	someAct := slices.ContainsFunc(m.HealthChecks, func(h *input.HealthCheck) bool { return chosen(h) && h.Acts() })
	return slices.ContainsFunc(m.HealthChecks, func(h *input.HealthCheck) bool {
		if !chosen(h) || !h.Acts() && someAct && input.NodeIsReady(m.Node) {
			return false
		}
		state := m.StateUnder(h)
		return state == health.Failed || state == health.Pending || state == health.Starting && m.mayBeDown(h)
	})
}

// mayBeDown is for a Machine that is starting. Any seems to be until it has its nodeRef, which a move drops and a pause delays.
func (m *Machine) mayBeDown(under *input.HealthCheck) bool {
	return m.Moved() && !input.NodeIsReady(m.Node) && m.Object.Spec.ProviderID != "" ||
		slices.ContainsFunc(m.Assessments, func(a check.Assessment) bool {
			return a.UnhealthyWithoutNodeRef && (a.HealthCheck == under || under.Acts() && a.HealthCheck.Acts())
		})
}

// CausesAreComplete is false while Nodes cannot be read, and the stored verdict may know of more causes.
func (m *Machine) CausesAreComplete() bool {
	return len(m.Causes) > 0 && (!m.Cluster.Unreachable || !m.StoredUnhealthy)
}
