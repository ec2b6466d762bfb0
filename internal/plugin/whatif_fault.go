package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// nodeFault is what a forecast supposes of Nodes: a taint, a deletion, or else a condition.
type nodeFault struct {
	condition corev1.NodeCondition
	taint     string
	deleting  bool
}

func (f nodeFault) String() string {
	switch {
	case f.taint != "":
		return "the taint " + f.taint
	case f.deleting:
		return "a deletion that hangs"
	}
	return fmt.Sprintf("%s=%s", f.condition.Type, f.condition.Status)
}

// after returns the decision once the Nodes of some Machines have had the fault for a time.
// That moves into the past rather than the clock on, which would also fail each Machine that is merely starting.
func (f nodeFault) after(ctx context.Context, mgmt *management, c *cluster, machines []string, lasted time.Duration) (*healthcheck.Plan, error) {
	draft := c.draft()
	for _, name := range machines {
		machine := named(draft.Machines, name)
		switch node := draft.Workload.Nodes[machine.Status.NodeRef.Name]; {
		case node == nil:
		case f.taint != "":
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: f.taint})
		case f.deleting:
			node.DeletionTimestamp = new(metav1.NewTime(cmp.Or(node.DeletionTimestamp, &metav1.Time{Time: mgmt.now}).Add(-lasted)))
		default:
			breakNode(node, machine, f.condition, mgmt.now.Add(-lasted))
		}
	}
	if f.taint == "" || lasted == 0 {
		return mgmt.decide(ctx, draft, mgmt.now)
	}
	// A taint has no past: it is timed from the whole second at which it is first seen.
	policies := slices.Clone(draft.Policies)
	for _, policy := range draft.FleetPolicies() {
		policies = append(policies, frpol.AsPolicy(policy))
	}
	for _, policy := range policies {
		taints := rpol.Taints(policy.Spec)
		if i := slices.IndexFunc(taints, func(taint v1beta1.UnhealthyNodeTaint) bool { return string(taint.Key) == f.taint }); i >= 0 {
			taints[i].TimeoutSeconds = 0
		}
	}
	return mgmt.decide(ctx, draft, mgmt.now.Truncate(time.Second))
}

// breakNode also does what the core manager would: it copies the news to the Machine.
func breakNode(node *corev1.Node, machine *clusterv1.Machine, fault corev1.NodeCondition, since time.Time) {
	fault.LastTransitionTime = metav1.NewTime(since)
	if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == fault.Type }) {
		node.Status.Conditions = append(node.Status.Conditions, fault)
	}
	cutOff := fault.Type == corev1.NodeReady && fault.Status == corev1.ConditionUnknown
	for i, c := range node.Status.Conditions {
		byKubelet := slices.Contains([]corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}, c.Type)
		if (c.Type == fault.Type || byKubelet && cutOff) && (c.Status != fault.Status || c.LastTransitionTime.After(since) || fault.Reason != "" && c.Reason != fault.Reason) {
			node.Status.Conditions[i] = fault
			node.Status.Conditions[i].Type = c.Type
		}
	}
	if fault.Type != corev1.NodeReady {
		return
	}
	for _, mirror := range []string{clusterv1.MachineNodeReadyCondition, clusterv1.MachineNodeHealthyCondition, clusterv1.MachineReadyCondition} {
		meta.SetStatusCondition(&machine.Status.Conditions, metav1.Condition{Type: mirror, Status: metav1.ConditionStatus(fault.Status), Reason: "Supposed", LastTransitionTime: metav1.NewTime(since)})
	}
}
