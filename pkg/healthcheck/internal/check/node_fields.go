package check

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Enabled has a bit for each row of the table that needs a policy field, and has it.
type Enabled uint64

// EnabledIn returns the checks that the policies in force on a Cluster turn on.
func EnabledIn(snapshot *targets.Snapshot) Enabled {
	var enabled Enabled
	for row, c := range checks {
		if c.enabled != nil && c.reads != nil && slices.ContainsFunc(snapshot.HealthChecks, func(mhc *clusterv1.MachineHealthCheck) bool {
			policies := input.PoliciesOf(mhc, snapshot.Policies)
			return len(policies) > 0 && c.enabled(policies[0].Spec)
		}) {
			enabled |= 1 << row
		}
	}
	return enabled
}

// TrimNode cuts a Node down, in place, to what identifies it and what the checks read.
func TrimNode(node *corev1.Node, enabled Enabled) {
	kept := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, CreationTimestamp: node.CreationTimestamp},
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
	}
	if input.AwaitsProviderID(node) {
		kept.Spec.Taints = []corev1.Taint{{Key: input.UninitializedTaint}}
	}
	if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" {
		kept.Labels = map[string]string{corev1.LabelTopologyZone: zone}
	}
	for row, c := range checks {
		if c.reads != nil && (c.enabled == nil || enabled&(1<<row) != 0) {
			c.reads(node, &kept)
		}
	}
	kept.Labels = trim.ShareMap(kept.Labels)
	*node = kept
}
