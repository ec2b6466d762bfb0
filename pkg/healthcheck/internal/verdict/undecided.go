package verdict

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// awaitsReady keeps a request from being ended by the outage that its own reboot causes.
func awaitsReady(m *Machine) bool {
	request := m.LiveRequest()
	if request == nil || m.Node == nil || input.NodeIsReady(m.Node) {
		return false
	}
	if input.NodeCondition(m.Node, corev1.NodeReady) == nil || m.RequestedAt(request).Before(m.Node.CreationTimestamp.Time) {
		return true
	}
	deadline := m.Record.StepDeadline(m.By.Steps)
	return !deadline.IsZero() && !m.Cluster.Reached(deadline)
}

// keepsVerdict reports whether a Machine that is neither failed nor healthy gives no sign that the cause has gone.
func keepsVerdict(m *Machine) bool {
	// After a move, a Machine has no nodeRef for a moment.
	if m.Record.Open() && m.Record.NodeName != "" && !m.Object.Status.NodeRef.IsDefined() {
		return true
	}
	request := m.LiveRequest()
	causedByRepair := func(result check.Result) bool { return request != nil && !result.Since.Before(m.RequestedAt(request)) }
	changedStatus := func(result check.Result) bool { return changedListedStatus(m, result) }
	return slices.ContainsFunc(m.Assessments, func(a check.Assessment) bool {
		evidenceIsMissing := m.Cluster.Unreachable || len(a.Unknown) > 0
		return a.HealthCheck.Acts() && (evidenceIsMissing && !everyCauseIsClear(m) ||
			slices.ContainsFunc(a.Unknown, causedByRepair) || slices.ContainsFunc(a.Running, causedByRepair) || slices.ContainsFunc(a.Running, changedStatus))
	})
}

// everyCauseIsClear lets missing evidence keep only the cause that it is about.
func everyCauseIsClear(m *Machine) bool {
	for _, failed := range m.LastFailed {
		key, cleared := check.KeyOf(failed), false
		for _, a := range m.Assessments {
			if a.HealthCheck.Acts() && slices.ContainsFunc(slices.Concat(a.Running, a.Unknown), func(r check.Result) bool { return r.Key == key }) {
				return false
			}
			cleared = cleared || slices.Contains(a.Cleared, key)
		}
		if !cleared {
			return false
		}
	}
	return len(m.LastFailed) > 0
}

// changedListedStatus tells a condition that went from one unhealthy status to another from one whose timeout was raised.
func changedListedStatus(m *Machine, running check.Result) bool {
	i := slices.IndexFunc(m.LastFailed, func(failed v1beta1.FailedCheck) bool { return check.KeyOf(failed) == running.Key })
	if running.Listed == "" || i < 0 {
		return false
	}
	if m.LastFailed[i].Since.IsZero() {
		// The built-in controller does not say since when.
		return running.Since.After(m.Condition(clusterv1.MachineHealthCheckSucceededCondition).LastTransitionTime.Time)
	}
	now := running.FailedCheck()
	return !slices.ContainsFunc(m.LastFailed, func(failed v1beta1.FailedCheck) bool {
		return check.KeyOf(failed) == running.Key && failed.Status == now.Status && failed.Since.Equal(&now.Since)
	})
}
