package verdict

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// awaitsReady keeps a repair from being ended by the outage that its own reboot causes, whether or not a check lists that.
func awaitsReady(m *Machine) bool {
	request := m.LiveRequest()
	if m.Node == nil || input.NodeIsReady(m.Node) || request == nil && (!m.Record.Open() || m.Record.Step().RequestedAt.Time.IsZero()) {
		return false
	}
	ready := input.NodeCondition(m.Node, corev1.NodeReady)
	if ready == nil || request != nil && m.RequestedAt(request).Before(m.Node.CreationTimestamp.Time) {
		return true
	}
	if !m.Record.Open() {
		return false
	}
	requested := m.Record.Step().RequestedAt.Time
	if request != nil {
		requested = m.RequestedAt(request)
	}
	// A Node that is just as it was when it failed has had its check removed. Once the verdict has gone, only the record tells how it was.
	causes := m.LastFailed
	if !timedAnewSince(m, requested) {
		causes = slices.Concat(causes, m.Record.FailedChecks)
	}
	return !slices.ContainsFunc(causes, func(failed v1beta1.FailedCheck) bool {
		return failed.Reason == check.UnhealthyNode && failed.Name == string(corev1.NodeReady) && failed.Status == string(ready.Status)
	})
}

// timedAnewSince reports whether a Machine is starting, or its Node's Ready is under a timeout that began at or after an instant.
func timedAnewSince(m *Machine, instant time.Time) bool {
	return slices.ContainsFunc(m.Assessments, func(a check.Assessment) bool {
		return a.HealthCheck.Acts() && (a.State == health.Starting || slices.ContainsFunc(a.Running, func(result check.Result) bool {
			return result.Timed().Key == check.Key{Reason: check.UnhealthyNode, Name: string(corev1.NodeReady)} && !result.Since.Before(instant)
		}))
	})
}

// keepsVerdict reports whether a Machine that is neither failed nor healthy gives no sign that the cause has gone.
func keepsVerdict(m *Machine) bool {
	// After a move, a Machine has no nodeRef for a moment.
	if m.Record.Open() && m.Record.NodeName != "" && !m.Object.Status.NodeRef.IsDefined() {
		return true
	}
	request := m.LiveRequest()
	causedByRepair := func(result check.Result) bool { return request != nil && !result.Since.Before(m.RequestedAt(request)) }
	changedStatus := func(result check.Result) bool { return changedListedStatus(m, result.Timed()) }
	return slices.ContainsFunc(m.Assessments, func(a check.Assessment) bool {
		evidenceIsMissing := m.Cluster.Unreachable || len(a.Unknown) > 0
		return a.HealthCheck.Acts() && (evidenceIsMissing && aCauseLacksEvidence(m) ||
			slices.ContainsFunc(a.Unknown, causedByRepair) || slices.ContainsFunc(a.Running, causedByRepair) || slices.ContainsFunc(a.Running, changedStatus))
	})
}

// aCauseLacksEvidence lets missing evidence keep only the cause that it is about.
func aCauseLacksEvidence(m *Machine) bool {
	return len(m.LastFailed) == 0 || slices.ContainsFunc(m.LastFailed, func(failed v1beta1.FailedCheck) bool {
		// A named check without a result has been removed, unless it had no Node to look at.
		told := failed.Name != "" && m.Node != nil
		for _, a := range m.Assessments {
			canTell, hasResult := a.CanTell[check.KeyOf(failed)]
			if hasResult && !canTell && a.HealthCheck.Acts() {
				return true
			}
			told = told || canTell
		}
		return !told
	})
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
