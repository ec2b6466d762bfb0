package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// KubernetesVersion is what the simulated clusters claim to run.
const KubernetesVersion = "v1.34.0"

// ProviderID returns the providerID of a simulated Node.
func ProviderID(node string) string { return "sim://" + node }

// NewNode returns a Node that has been healthy since a time.
func NewNode(name string, since time.Time) *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: ProviderID(name)}}
	setHealthy(node, since)
	return node
}

func setHealthy(node *corev1.Node, since time.Time) {
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		setNodeCondition(node, pressure, corev1.ConditionFalse, since)
	}
	setNodeCondition(node, corev1.NodeReady, corev1.ConditionTrue, since)
}

func setNodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, since time.Time) {
	condition := corev1.NodeCondition{Type: conditionType, Status: status, LastTransitionTime: metav1.NewTime(since), LastHeartbeatTime: metav1.NewTime(since)}
	if conditionType == corev1.NodeReady {
		condition.Reason = map[corev1.ConditionStatus]string{"True": "KubeletReady", "False": "KubeletNotReady", "Unknown": "NodeStatusUnknown"}[status]
	}
	node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionType }), condition)
}

// SetNodeCondition does what a kubelet or the node lifecycle controller would.
func SetNodeCondition(ctx context.Context, workload client.Client, name string, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, since time.Time) error {
	return EditNodeStatus(ctx, workload, name, func(node *corev1.Node) { setNodeCondition(node, conditionType, status, since) })
}

// EditNodeStatus writes what edit makes of a Node's status.
func EditNodeStatus(ctx context.Context, workload client.Client, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node := &corev1.Node{}
		if err := workload.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return err
		}
		edit(node)
		return workload.Status().Update(ctx, node)
	})
}

// KubeconfigSecret returns the Secret by which a Cluster is reached.
func KubeconfigSecret(cluster *clusterv1.Cluster, kubeconfig []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig", Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name}},
		Data:       map[string][]byte{"value": kubeconfig},
	}
}

// Decode returns the objects of a YAML stream.
func Decode(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Create creates the objects of a YAML stream in a namespace.
func Create(ctx context.Context, c client.Client, namespace, manifest string) error {
	objects, err := Decode(manifest)
	if err != nil {
		return err
	}
	for _, object := range objects {
		object.SetNamespace(namespace)
		if err := c.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
			return fmt.Errorf("creating %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// ClusterManifest returns a Cluster of the simulated provider, which has a managed control plane.
func ClusterManifest(name string) string {
	return fmt.Sprintf(`---
{apiVersion: %[2]s, kind: SimCluster, metadata: {name: %[1]s}, spec: {}}
---
{apiVersion: %[2]s, kind: SimControlPlane, metadata: {name: %[1]s}, spec: {version: %[4]s}}
---
{apiVersion: %[2]s, kind: SimMachineTemplate, metadata: {name: %[1]s}, spec: {template: {spec: {}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: %[1]s, labels: {name: %[1]s}}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}
  infrastructureRef: {apiGroup: %[3]s, kind: SimCluster, name: %[1]s}
  controlPlaneRef: {apiGroup: %[3]s, kind: SimControlPlane, name: %[1]s}
`, name, Provider, Provider.Group, KubernetesVersion)
}

// PoolManifest returns a MachineDeployment, in a failure domain unless that is empty.
func PoolManifest(cluster, name string, replicas int, failureDomain string) string {
	if failureDomain != "" {
		failureDomain = "failureDomain: " + failureDomain
	}
	return fmt.Sprintf(`---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: %[2]s}
spec:
  clusterName: %[1]s
  replicas: %[3]d
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[2]s}}
  template:
    metadata: {labels: {cluster.x-k8s.io/deployment-name: %[2]s, role: worker}}
    spec:
      clusterName: %[1]s
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: %[4]s, kind: SimMachineTemplate, name: %[1]s}
      %[5]s
`, cluster, name, replicas, Provider.Group, failureDomain)
}

// RebootTemplateManifest returns a remediation template that the simulated rebooter answers to.
func RebootTemplateManifest(name string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: HCloudRemediationTemplate, metadata: {name: %s}, spec: {template: {spec: {strategy: {type: Reboot}}}}}\n", Provider, name)
}

// RebootTemplateRef returns, as YAML, a reference to that template.
func RebootTemplateRef(name string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: HCloudRemediationTemplate, name: %s}", Provider, name)
}

// AwaitMachines waits until a Cluster has exactly count Machines, all with Ready Nodes and none going, and returns their names.
func (s *Sandbox) AwaitMachines(ctx context.Context, cluster client.ObjectKey, count int) ([]string, error) {
	var names []string
	err := Await(ctx, 3*time.Minute, func() error {
		var machines clusterv1.MachineList
		if err := s.Management.List(ctx, &machines, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); err != nil {
			return err
		}
		names = nil
		for _, machine := range machines.Items {
			if !machine.DeletionTimestamp.IsZero() || !meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineNodeReadyCondition) {
				return fmt.Errorf("the Machine %s is not running: %v", machine.Name, machine.Status.Conditions)
			}
			names = append(names, machine.Name)
		}
		if len(names) != count {
			return fmt.Errorf("the Cluster %s has %d Machines, not %d", cluster.Name, len(names), count)
		}
		return nil
	})
	return names, err
}
