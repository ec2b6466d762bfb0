package sandbox

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HostDownAnnotation stops the kubelet of a Node. The node lifecycle controller then notices that by itself.
const HostDownAnnotation = "sandbox.example/host-down"

// SetHost stops or starts the kubelet of a Node.
func (s *Sandbox) SetHost(ctx context.Context, node string, up bool) error {
	value := map[bool]string{true: "null", false: `""`}[up]
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, HostDownAnnotation, value)
	return s.Workload.Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}, client.RawPatch(types.MergePatchType, patch))
}

// startKubelets renews the Lease of each Node. A kubelet reports only when it starts, so a test can set any condition by hand.
func (s *Sandbox) startKubelets(ctx context.Context) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.onStop(stop)
	renewed, down := map[types.UID]time.Time{}, map[types.UID]bool{}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		var nodes corev1.NodeList
		_ = s.Workload.List(ctx, &nodes)
		for _, node := range nodes.Items {
			switch {
			case metav1.HasAnnotation(node.ObjectMeta, HostDownAnnotation):
				down[node.UID] = true
			case down[node.UID]:
				down[node.UID] = s.renewLease(ctx, node.Name) != nil || EditNodeStatus(ctx, s.Workload, node.Name, func(node *corev1.Node) { setHealthy(node, time.Now()) }) != nil
			case time.Since(renewed[node.UID]) > s.options.nodeGrace()/5 && s.renewLease(ctx, node.Name) == nil:
				renewed[node.UID] = time.Now()
			}
		}
	}, time.Second)
}

func (s *Sandbox) renewLease(ctx context.Context, node string) error {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &node, RenewTime: new(metav1.NowMicro())},
	}
	err := s.Workload.Patch(ctx, lease.DeepCopy(), client.Merge)
	if apierrors.IsNotFound(err) {
		return s.Workload.Create(ctx, lease)
	}
	return err
}
