package plugin

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// noteworthy is the status in which an owner's condition may keep it from repairing.
var noteworthy = map[string]metav1.ConditionStatus{
	clusterv1.RemediatingCondition: metav1.ConditionTrue, clusterv1.RollingOutCondition: metav1.ConditionTrue,
	clusterv1.ScalingUpCondition: metav1.ConditionTrue, clusterv1.ScalingDownCondition: metav1.ConditionTrue,
	clusterv1.PausedCondition: metav1.ConditionTrue, "EtcdClusterHealthy": metav1.ConditionFalse,
}

func askOwner(ctx context.Context, mgmt *management, machine *clusterv1.Machine, e *explanation) {
	for _, c := range machine.Status.Conditions {
		mark := c.Type == clusterv1.MachineOwnerRemediatedCondition
		// A mark has our words until its owner has answered.
		ours := mark && c.Reason == clusterv1.MachineOwnerRemediatedWaitingForRemediationReason || c.Type == clusterv1.MachineExternallyRemediatedCondition
		if ours || mark || c.Type == clusterv1.MachineDeletingCondition && c.Status == metav1.ConditionTrue {
			e.Owner = append(e.Owner, describeCondition(c))
		}
		if ours {
			e.handoffs = append(e.handoffs, describeCondition(c))
		}
	}
	// A rollout is told by the owner's own owner, the MachineDeployment.
	for ref, depth := metav1.GetControllerOf(machine), 0; ref != nil && ref.Kind != "Cluster" && depth < 2; depth++ {
		owner := &unstructured.Unstructured{}
		owner.SetAPIVersion(ref.APIVersion)
		owner.SetKind(ref.Kind)
		if err := mgmt.client.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, owner); err != nil {
			e.CannotSee = append(e.CannotSee, fmt.Sprintf("%s %s cannot be read: %v", ref.Kind, ref.Name, err))
			return
		}
		var fields struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(owner.Object, &fields)
		for _, c := range fields.Status.Conditions {
			if noteworthy[c.Type] == c.Status {
				e.Owner = append(e.Owner, ref.Kind+" "+ref.Name+": "+describeCondition(c))
			}
		}
		ref = metav1.GetControllerOf(owner)
	}
}
