package check

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestANodeFieldIsKeptOnlyWhereAPolicyEnablesItsCheck(t *testing.T) {
	table := checks
	defer func() { checks = table }()
	checks = append(slices.Clip(checks), check{
		reads:   func(from, to *corev1.Node) { to.Spec.PodCIDR = from.Spec.PodCIDR },
		enabled: func(rules v1beta1.RemediationPolicySpec) bool { return rules.Priority == 7 },
	})
	for priority, kept := range map[int32]bool{0: false, 7: true} {
		enabled := EnabledIn(&targets.Snapshot{
			HealthChecks: []*clusterv1.MachineHealthCheck{{}},
			Policies:     []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{Priority: priority}}},
		})
		trimmed := func(cidr string, heartbeat int64) *corev1.Node {
			node := &corev1.Node{Spec: corev1.NodeSpec{PodCIDR: cidr}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: "Ready", LastHeartbeatTime: metav1.Unix(heartbeat, 0)}}}}
			node.ResourceVersion = fmt.Sprint(heartbeat)
			TrimNode(node, enabled)
			return node
		}
		if node := trimmed("a", 1); (node.Spec.PodCIDR == "a") != kept || len(node.Status.Conditions) != 1 {
			t.Errorf("with priority %d the Node is trimmed to %v", priority, node)
		}
		if trim.SameNode(trimmed("a", 1), trimmed("b", 1)) == kept || !trim.SameNode(trimmed("a", 1), trimmed("a", 2)) {
			t.Errorf("with priority %d the comparison does not follow what is kept", priority)
		}
	}
}
