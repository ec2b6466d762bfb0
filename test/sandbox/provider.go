package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Provider is the group and version of the simulated provider's kinds.
var Provider = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta1"}

// The rebooter answers to real providers' names, so that the shipped RBAC and samples apply.
var requestKinds = []string{"HCloudRemediation", "HetznerBareMetalRemediation", "Metal3Remediation"}

// Annotations that steer the simulation.
const (
	// BrokenImageAnnotation, on a Cluster, keeps its new Machines from getting Nodes.
	BrokenImageAnnotation = "sandbox.example/broken-image"
	// BeyondRebootAnnotation, on a Node, makes a reboot useless.
	BeyondRebootAnnotation = "sandbox.example/beyond-reboot"
)

const (
	providerTick = 200 * time.Millisecond
	rebootTime   = 3 * time.Second
)

// provider acts on whatever it finds at each tick, so an error only waits for the next.
type provider struct {
	*Sandbox
	cached client.Reader
}

func (s *Sandbox) startProvider(ctx context.Context) error {
	cached, err := cache.New(s.Management.Config, cache.Options{Scheme: Scheme, DefaultUnsafeDisableDeepCopy: new(true)})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.onStop(stop)
	go func() { _ = cached.Start(ctx) }()
	p := provider{s, cached}
	go func() {
		for ticks := time.Tick(providerTick); ctx.Err() == nil; <-ticks {
			p.each(ctx, "SimCluster", p.provisionCluster)
			p.each(ctx, "SimControlPlane", p.provisionControlPlane)
			p.each(ctx, "SimConfig", p.provisionConfig)
			p.each(ctx, "SimMachine", p.provisionMachine)
			for _, kind := range requestKinds {
				p.each(ctx, kind, p.reboot)
			}
		}
	}()
	return nil
}

// each visits the objects that have no status yet, in Clusters that are not paused.
func (p provider) each(ctx context.Context, kind string, visit func(context.Context, *clusterv1.Cluster, *unstructured.Unstructured) error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(Provider.WithKind(kind + "List"))
	if p.cached.List(ctx, list) != nil {
		return
	}
	for _, object := range list.Items {
		cluster := &clusterv1.Cluster{}
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[clusterv1.ClusterNameLabel]}
		if object.Object["status"] == nil && p.cached.Get(ctx, key, cluster) == nil && (cluster.Spec.Paused == nil || !*cluster.Spec.Paused) {
			_ = visit(ctx, cluster, object.DeepCopy())
		}
	}
}

func (p provider) setStatus(ctx context.Context, object client.Object, status string) error {
	return p.Management.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))
}

func (p provider) provisionCluster(ctx context.Context, _ *clusterv1.Cluster, object *unstructured.Unstructured) error {
	return p.setStatus(ctx, object, `{"initialization":{"provisioned":true}}`)
}

func (p provider) provisionControlPlane(ctx context.Context, cluster *clusterv1.Cluster, object *unstructured.Unstructured) error {
	if err := p.Management.Create(ctx, KubeconfigSecret(cluster, Kubeconfig(p.Workload.Config))); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return p.setStatus(ctx, object, `{"initialization":{"controlPlaneInitialized":true},"externalManagedControlPlane":true,"version":"`+KubernetesVersion+`"}`)
}

func (p provider) provisionConfig(ctx context.Context, _ *clusterv1.Cluster, object *unstructured.Unstructured) error {
	return p.setStatus(ctx, object, `{"initialization":{"dataSecretCreated":true},"dataSecretName":"none"}`)
}

func (p provider) provisionMachine(ctx context.Context, cluster *clusterv1.Cluster, object *unstructured.Unstructured) error {
	machine := &clusterv1.Machine{}
	if err := p.cached.Get(ctx, client.ObjectKeyFromObject(object), machine); err != nil {
		return err
	}
	_, broken := cluster.Annotations[BrokenImageAnnotation]
	if machine.Spec.Bootstrap.DataSecretName == nil || !machine.DeletionTimestamp.IsZero() || broken {
		return nil
	}
	// A Machine that has been moved here has its Node already.
	if id, _, _ := unstructured.NestedString(object.Object, "spec", "providerID"); id == "" {
		node := NewNode(object.GetName(), time.Now())
		if zone := machine.Spec.FailureDomain; zone != "" {
			node.Labels = map[string]string{corev1.LabelTopologyZone: zone}
		}
		if err := p.Workload.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		if err := p.Management.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"providerID":"`+node.Spec.ProviderID+`"}}`))); err != nil {
			return err
		}
	}
	return p.setStatus(ctx, object, `{"initialization":{"provisioned":true}}`)
}

func (p provider) reboot(ctx context.Context, _ *clusterv1.Cluster, request *unstructured.Unstructured) error {
	if time.Since(request.GetCreationTimestamp().Time) < rebootTime {
		return nil
	}
	node := &corev1.Node{}
	err := p.Workload.Get(ctx, client.ObjectKey{Name: request.GetName()}, node)
	if err == nil && !metav1.HasAnnotation(node.ObjectMeta, BeyondRebootAnnotation) {
		if metav1.HasAnnotation(node.ObjectMeta, HostDownAnnotation) {
			err = p.SetHost(ctx, node.Name, true)
		} else {
			err = SetNodeCondition(ctx, p.Workload, node.Name, corev1.NodeReady, corev1.ConditionTrue, time.Now())
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return p.setStatus(ctx, request, `{"phase":"Waiting"}`)
}
