package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var startupKey = Key{Reason: NodeStartupTimeout}

func nodeStartupTimeout(in Input, results []Result) []Result {
	if in.Cluster.Unreachable || in.Machine.Namesake != nil {
		return results
	}
	result, node := Result{Key: startupKey, Status: Clear, Timer: in.neverReady()}, in.Machine.Node
	switch registered := in.Cluster.Initialized && in.Machine.Object.Status.NodeRef.IsDefined(); {
	case !registered && node == nil:
		result = stillStarting(in, result, "has not registered", in.HealthCheck)
		if result.Message != "" && result.Field == "" {
			result.Message += unmatchedNode(in.Machine)
		}
	case in.inheritedNodeIsSilent():
		result = stillStarting(in, result, "has not reported", in.HealthCheck)
	case !registered:
		return append(results, result, Result{
			Key: Key{NodeStartupTimeout, "status.nodeRef"}, Status: Unknown,
			Message: fmt.Sprintf("Node %s has its providerID, but Cluster API has not set nodeRef yet", node.Name),
		})
	case in.nodeIsStarting():
		result = stillStarting(in, result, "has not been Ready", in.readyTimedBy())
	}
	return append(results, result)
}

// unmatchedNode names a Node that may be the Machine's, and that a missing providerID keeps apart from it.
func unmatchedNode(m *input.Machine) string {
	if !m.Cluster.SeesNodes {
		return ""
	}
	if node := m.Cluster.Snapshot.Workload.Nodes[m.Name]; node != nil && node.Spec.ProviderID != "" {
		return fmt.Sprintf("; Node %s has the providerID %q, and the Machine has %q", m.Name, text.Line(node.Spec.ProviderID, 200), text.Line(m.Object.Spec.ProviderID, 200))
	}
	names := m.Cluster.NodesWithoutProviderID()
	if len(names) == 0 {
		return ""
	}
	i, found := slices.BinarySearch(names, m.Name)
	if !found {
		i = 0
	}
	return fmt.Sprintf("; Node %s has no providerID, and so belongs to no Machine: check the cloud controller manager, or the kubelet's --provider-id", names[i])
}

func startupTimeout(h *input.HealthCheck) time.Duration {
	return timers.Seconds(ptr.Deref(h.Object.Spec.Checks.NodeStartupTimeoutSeconds, clusterv1.DefaultNodeStartupTimeoutSeconds))
}

func stillStarting(in Input, result Result, lack string, timedBy *input.HealthCheck) Result {
	since, timeout := startupBegan(in.Machine), provisioningTimeout(in, timedBy)
	if timeout > 0 {
		result.Field, result.Message = "detection.provisioningTimeoutSeconds", fmt.Sprintf("Its infrastructure has not been ready since %s (provisioning timeout %s)", text.Time(since), timeout)
		return in.timed(result, since, timeout)
	}
	if timeout = startupTimeout(timedBy); timeout == 0 {
		result.Status = Pending
		return result
	}
	result.Message = fmt.Sprintf("Its Node %s since startup began at %s (timeout %s)", lack, text.Time(since), timeout)
	return in.timed(result, since, timeout)
}

// provisioningTimeout is 0 unless a policy has one, and the Machine's infrastructure is not ready yet. The Machine's own policy can only give another check more time.
func provisioningTimeout(in Input, timedBy *input.HealthCheck) time.Duration {
	m := in.Machine
	own, lent := timers.Seconds(timedBy.Rules.Detection.ProvisioningTimeoutSeconds), timers.Seconds(m.PolicyCheck(timedBy).Rules.Detection.ProvisioningTimeoutSeconds)
	switch ready := m.Condition(clusterv1.MachineInfrastructureReadyCondition); {
	case ready == nil && m.Object.Spec.ProviderID != "", ready != nil && ready.Status == metav1.ConditionTrue:
		return 0
	case own > 0 || startupTimeout(timedBy) > 0 && lent > startupTimeout(timedBy):
		return withTimeToStart(m, max(own, lent), startupTimeout(timedBy))
	}
	return 0
}

// A Machine gets its first InfrastructureReady within this time.
const firstConditionTime = time.Minute

// withTimeToStart lengthens a provisioning timeout if the infrastructure's condition has changed since: it may have been True, and begun the startup timeout.
func withTimeToStart(m *input.Machine, timeout, startup time.Duration) time.Duration {
	if ready := m.Condition(clusterv1.MachineInfrastructureReadyCondition); ready != nil {
		if changed := ready.LastTransitionTime.Sub(startupBegan(m)); changed > firstConditionTime && startup == 0 {
			return changed + timeout
		} else if changed > firstConditionTime {
			return max(timeout, min(changed, timeout)+startup)
		}
	}
	return timeout
}

func startupBegan(m *input.Machine) time.Time {
	since, cluster := m.Object.CreationTimestamp.Time, m.Cluster.Snapshot.Cluster
	for _, milestone := range [...]*metav1.Condition{
		m.Condition(clusterv1.MachineInfrastructureReadyCondition),
		meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition),
		meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
	} {
		if milestone != nil && milestone.Status == metav1.ConditionTrue {
			since = instant.Latest(since, milestone.LastTransitionTime.Time)
		}
	}
	return since
}

// nodeIsStarting reports whether the Machine has a Node that is still under the startup timeout.
func (in Input) nodeIsStarting() bool {
	return in.Machine.Node != nil && (in.inheritedNodeIsSilent() || in.neverReady() != nil && !in.lentTimeIsOver())
}

// lentTimeIsOver leaves it to the check whose policy awaits Ready to fail a Node for that. Any other then goes by its own conditions.
func (in Input) lentTimeIsOver() bool {
	return in.Machine.ReadyAwaitedBy(in.HealthCheck) != in.HealthCheck && in.startupIsOver(in.readyTimedBy())
}

func (in Input) startupIsOver(timedBy *input.HealthCheck) bool {
	timeout := cmp.Or(provisioningTimeout(in, timedBy), startupTimeout(timedBy))
	return timeout > 0 && in.Cluster.Reached(startupBegan(in.Machine).Add(timeout))
}

// readyTimedBy returns the check whose startup timeout a Node has to become Ready. One that has none cannot turn another's off.
func (in Input) readyTimedBy() *input.HealthCheck {
	if lender := in.Machine.ReadyAwaitedBy(in.HealthCheck); startupTimeout(lender) > 0 {
		return lender
	}
	return in.HealthCheck
}

// neverReady returns the timer of a Machine that has been watched from before its Node registered,
// under startupEndsAt: NodeReady. A Node whose history is not known counts as having been Ready.
func (in Input) neverReady() *timers.Observation {
	node, machine := in.Machine.Node, in.Machine.Object
	if input.NodeIsReady(node) || in.Machine.ReadyAwaitedBy(in.HealthCheck) == nil {
		return nil
	}
	ready, stored := input.NodeCondition(node, corev1.NodeReady), in.Timers.NeverReady
	switch {
	case in.Machine.MayBeCopy() && in.startupIsOver(in.readyTimedBy()):
		return nil
	case in.inheritedNodeIsSilent():
	case stored == nil:
		// After a move a working Machine has no nodeRef for a moment, and its Cluster seems new.
		if node != nil || machine.Status.NodeRef.IsDefined() || !in.Cluster.Initialized && machine.Spec.ProviderID != "" || in.Machine.Moved() {
			return nil
		}
	case ready != nil && !in.stayedUnready(*stored, ready):
		return nil
	}
	if ready == nil {
		return &timers.Observation{}
	}
	return &timers.Observation{Status: string(ready.Status), Changed: ready.LastTransitionTime.UTC()}
}

// stayedUnready reports whether a Node cannot have been Ready since a timer was stored.
func (in Input) stayedUnready(stored timers.Observation, ready *corev1.NodeCondition) bool {
	state, transitions := targets.StateOf(ready), in.transitions(ready)
	if stored.Shows(state) {
		return true
	}
	for _, transition := range slices.Backward(transitions) {
		if state = transition.From; stored.Shows(state) {
			return true
		} else if state.Status == corev1.ConditionTrue {
			return false
		} else if state.Status == "" {
			// Either the Node is new, or something may have been missed.
			state = transition.To
			return stored.Status == "" && transition.At.Sub(in.Machine.Node.CreationTimestamp.Time) <= registrationTime
		}
	}
	sinceRegistration := state.Changed.Sub(in.Machine.Node.CreationTimestamp.Time)
	if in.watch() != nil {
		return stored.Status == "" && sinceRegistration.Abs() <= registrationTime
	}
	if stored.Status == "" {
		return sinceRegistration <= unwatchedAfter
	}
	return !in.HealthCheck.WasPaused() && !in.HealthCheck.WasUnreachable() && (state.Changed.IsZero() || in.Cluster.Now.Sub(state.Changed) <= unwatchedAfter)
}

// A kubelet writes its first conditions within this time of registering.
const registrationTime = 15 * time.Second
