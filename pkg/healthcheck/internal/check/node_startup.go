package check

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

var startupKey = Key{Reason: NodeStartupTimeout}

func nodeStartupTimeout(in Input, results []Result) []Result {
	if in.Cluster.Unreachable {
		return results
	}
	result, node := Result{Key: startupKey, Status: Clear, Timer: in.neverReady()}, in.Machine.Node
	switch registered := in.Cluster.Initialized && in.Machine.Object.Status.NodeRef.IsDefined(); {
	case !registered && node == nil:
		result = stillStarting(in, result, "has not registered")
	case !registered:
		return append(results, result, Result{
			Key: Key{NodeStartupTimeout, "status.nodeRef"}, Status: Unknown,
			Message: fmt.Sprintf("Node %s has its providerID, but Cluster API has not set nodeRef yet", node.Name),
		})
	case in.nodeIsStarting():
		result = stillStarting(in, result, "has not been Ready")
	}
	return append(results, result)
}

func stillStarting(in Input, result Result, lack string) Result {
	timeout := timers.Seconds(ptr.Deref(in.HealthCheck.Object.Spec.Checks.NodeStartupTimeoutSeconds, clusterv1.DefaultNodeStartupTimeoutSeconds))
	if timeout == 0 {
		result.Status = Pending
		return result
	}
	since := startupBegan(in.Machine)
	result.Message = fmt.Sprintf("Its Node %s since startup began at %s (timeout %s)", lack, text.Time(since), timeout)
	return in.timed(result, since, timeout)
}

func startupBegan(m *input.Machine) time.Time {
	since, cluster := m.Object.CreationTimestamp.Time, m.Cluster.Snapshot.Cluster
	for _, milestone := range [...]*metav1.Condition{
		m.Condition(clusterv1.MachineInfrastructureReadyCondition),
		meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition),
		meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
	} {
		if milestone != nil && milestone.Status == metav1.ConditionTrue {
			since = timers.Latest(since, milestone.LastTransitionTime.Time)
		}
	}
	return since
}

// nodeIsStarting reports whether the Machine has a Node that is still under the startup timeout.
func (in Input) nodeIsStarting() bool {
	return in.Machine.Node != nil && in.neverReady() != nil
}

// neverReady returns the timer of a Machine that has been watched from before its Node registered,
// under startupEndsAt: NodeReady. A Node whose history is not known counts as having been Ready.
func (in Input) neverReady() *timers.Observation {
	node, machine := in.Machine.Node, in.Machine.Object
	if in.HealthCheck.Rules.Detection.StartupEndsAt != v1beta1.StartupEndsAtNodeReady || input.NodeIsReady(node) {
		return nil
	}
	var seen timers.Observation
	if ready := input.NodeCondition(node, corev1.NodeReady); ready != nil {
		seen = timers.Observation{Status: string(ready.Status), Changed: ready.LastTransitionTime.UTC()}
	}
	switch stored := in.Timers.NeverReady; {
	case stored == nil:
		// After a move a working Machine has no nodeRef for a moment, and its Cluster seems new.
		if node != nil || machine.Status.NodeRef.IsDefined() || !in.Cluster.Initialized && machine.Spec.ProviderID != "" {
			return nil
		}
	case seen.Status == "":
	case stored.Status == "":
		if seen.Changed.Sub(node.CreationTimestamp.Time) > unwatchedAfter {
			return nil
		}
	case !in.unbroken(*stored, seen):
		return nil
	}
	return &seen
}
