package check

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These keep what a Node said for an earlier Machine from failing the one that has it now.

// The node lifecycle controller takes up to this long to call a silent Node Unknown.
const lifecycleDelay = 2 * time.Minute

// inheritedNodeIsSilent reports whether all that the Node says is from before its Machine.
func (in Input) inheritedNodeIsSilent() bool {
	ready := input.NodeCondition(in.Machine.Node, corev1.NodeReady)
	if ready == nil || ready.Status == corev1.ConditionTrue {
		return false
	}
	created := in.Machine.InheritedNodeAt()
	// One that may be a copy has the startup timeout, as a new one would, and then fails only as an old one would.
	if created.IsZero() || in.Machine.MayBeCopy() && in.startupIsOver(in.HealthCheck) {
		return false
	}
	if !targets.WrittenByNode(ready) && ready.LastTransitionTime.Time.Before(created) {
		return true
	}
	if !targets.WrittenByNode(ready) && ready.LastTransitionTime.Time.Before(created.Add(lifecycleDelay)) && !ready.LastHeartbeatTime.After(ready.LastTransitionTime.Time) {
		// Some tools stamp the heartbeat with the transition, so only an earlier one is the Node's.
		return !ready.LastHeartbeatTime.After(created) && !ready.LastHeartbeatTime.IsZero()
	}
	// A Machine that has been healthy has started, whatever its Node's clock says.
	hasStarted := meta.IsStatusConditionTrue(in.Machine.Object.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) || in.Machine.StoredUnhealthy && !in.Machine.FailedToStart()
	return !hasStarted && ready.LastHeartbeatTime.Time.Before(created) && in.began(targets.StateOf(ready), ready, in.transitions(ready)).Before(created)
}

// nodeFailedFirst reports whether an inherited Node is not Ready, and has been so since before the Machine.
func nodeFailedFirst(m *input.Machine) bool {
	ready := input.NodeCondition(m.Node, corev1.NodeReady)
	return ready != nil && ready.Status != corev1.ConditionTrue && !ready.LastTransitionTime.After(m.InheritedNodeAt())
}

// inheritedNodeIsGone reports whether the Node was deleted before it had said anything for this Machine.
func (in Input) inheritedNodeIsGone() bool {
	return in.Machine.Node == nil && !in.Timers.InheritedNodeAt.IsZero()
}

// takenOverAt returns when the kubelet reported for this Machine, if another condition is from before the Machine, or zero.
func (in Input) takenOverAt(condition *corev1.NodeCondition, began time.Time) time.Time {
	inherited, ready := instant.Latest(in.Machine.InheritedNodeAt(), in.Timers.InheritedNodeAt), input.NodeCondition(in.Machine.Node, corev1.NodeReady)
	if condition == nil || ready == nil || condition.Type == corev1.NodeReady || !began.Before(inherited) {
		return time.Time{}
	}
	return instant.Latest(inherited, in.began(targets.StateOf(ready), ready, in.transitions(ready)))
}

// A detector's Pod has this long to start on a new host, and take back what it said on the old one.
const detectorStartup = 5 * time.Minute

// awaitsDetector reports whether nothing has written an inherited condition since the kubelet reported.
func awaitsDetector(timer *timers.Observation, condition *corev1.NodeCondition) bool {
	return timer != nil && timer.Inherited && condition != nil && condition.LastHeartbeatTime.Add(clockTolerance).Before(timer.Began())
}
