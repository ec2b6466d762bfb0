package check

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Enabled tells which Node fields a Cluster's policies need. Values can be compared.
type Enabled struct {
	// rows has a bit for each row of the table that needs a policy field, and has it.
	rows uint64
	// annotations and taints are keys, with a space between them.
	annotations, taints string
}

// EnabledIn returns the checks that the policies in force on a Cluster turn on.
func EnabledIn(snapshot *targets.Snapshot) (enabled Enabled) {
	annotations, taints, policiesOf := sets.New[string](), sets.New[string](), input.ReadPolicies(snapshot).Of
	for _, mhc := range snapshot.HealthChecks {
		policies := policiesOf(mhc)
		for row, c := range checks {
			if len(policies) == 0 || c.enabled == nil || !c.enabled(policies[0].Spec) {
				continue
			}
			enabled.rows |= 1 << row
			addKeys(annotations, c.annotations, policies[0].Spec)
			addKeys(taints, c.taints, policies[0].Spec)
		}
	}
	enabled.annotations, enabled.taints = strings.Join(sets.List(annotations), " "), strings.Join(sets.List(taints), " ")
	return enabled
}

func addKeys(to sets.Set[string], keysOf func(v1beta1.RemediationPolicySpec) []v1beta1.Key, spec v1beta1.RemediationPolicySpec) {
	if keysOf != nil {
		for _, key := range keysOf(spec) {
			to.Insert(string(key))
		}
	}
}

// TrimNode cuts a Node down, in place, to what identifies it and what the checks read.
func TrimNode(node *corev1.Node, enabled Enabled) {
	kept := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, CreationTimestamp: node.CreationTimestamp},
		Spec:       corev1.NodeSpec{ProviderID: node.Spec.ProviderID},
	}
	for key := range strings.FieldsSeq(enabled.taints) {
		if taint := taintOf(node, v1beta1.Key(key)); taint != nil {
			kept.Spec.Taints = append(kept.Spec.Taints, corev1.Taint{Key: key, TimeAdded: taint.TimeAdded})
		}
	}
	if input.AwaitsProviderID(node) && !input.AwaitsProviderID(&kept) {
		kept.Spec.Taints = append(kept.Spec.Taints, corev1.Taint{Key: input.UninitializedTaint})
	}
	if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" {
		kept.Labels = map[string]string{corev1.LabelTopologyZone: zone}
	}
	for row, c := range checks {
		if c.reads != nil && (c.enabled == nil || enabled.rows&(1<<row) != 0) {
			c.reads(node, &kept)
		}
	}
	for key := range strings.FieldsSeq(enabled.annotations) {
		if input.Annotated(node, key) {
			kept.Annotations = with(kept.Annotations, key, "")
		}
	}
	kept.Labels = trim.ShareMap(kept.Labels)
	*node = kept
}
