package input

import (
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// A Machine's own policy is that of highest priority among its checks. No second check gets round what that allows a Node.

// PolicyCheck returns the MachineHealthCheck that has the Machine's own policy, as h sees it. One that only observes keeps to itself.
func (m *Machine) PolicyCheck(h *HealthCheck) *HealthCheck {
	first := h
	for _, other := range m.HealthChecks {
		if !h.Observes() && !other.Observes() && ByPriority(other.Policy, first.Policy) < 0 {
			first = other
		}
	}
	return first
}

// ReadyAwaitedBy returns the MachineHealthCheck whose startup timeout, for h, runs until the Node is Ready, or nil.
func (m *Machine) ReadyAwaitedBy(h *HealthCheck) *HealthCheck {
	for _, each := range [...]*HealthCheck{m.PolicyCheck(h), h} {
		if each.Rules.Detection.StartupEndsAt == v1beta1.StartupEndsAtNodeReady {
			return each
		}
	}
	return nil
}

// NodeDeletedGrace returns the longer of a MachineHealthCheck's and the Machine's own policy's.
func (m *Machine) NodeDeletedGrace(h *HealthCheck) time.Duration {
	return timers.Seconds(max(h.Rules.Detection.NodeDeletedGraceSeconds, m.PolicyCheck(h).Rules.Detection.NodeDeletedGraceSeconds))
}
