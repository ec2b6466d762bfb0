package main

import (
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	namespace = "default"
	timeout   = 300 * time.Second
	// clusterLabel lets one API server hold the Nodes of many clusters.
	clusterLabel = "sandbox.example/cluster"

	checkManifest = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: %[1]s-%[2]s}, spec: {clusterName: %[1]s,
  selector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[2]s}},
  checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: Ready, status: "False", timeoutSeconds: 300}]}}}`

	// Every field is set, and none holds a repair here. The reboot is skipped, because the mark is what is timed.
	policyManifest = `{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: RemediationPolicy, metadata: {name: full}, spec: {healthCheckSelector: {}, priority: 1, mode: Enforce,
  detection: {timeoutClock: Continuous, startupEndsAt: NodeReady, nodeDeletedGraceSeconds: 60, updateGraceSeconds: 1800, provisioningTimeoutSeconds: 3600,
    flapping: {failures: 50, withinSeconds: 3600}, unhealthyNodeTaints: [{key: example.com/broken, timeoutSeconds: 900}], nodeDeletingTimeoutSeconds: 600,
    plannedWork: {nodeAnnotations: [example.com/reboot], nodeTaints: [example.com/reboot], graceSeconds: 3600}},
  breaker: {minAllowed: 1, ignore: [Starting, Deleting], cooldownSeconds: 300, failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}, cluster: {unhealthyPercent: 55, minUnhealthy: 3}},
  pace: {maxInFlight: 100%%, retry: {limit: 3, backoffSeconds: 60, stableSeconds: 3600}, rate: {limit: 100000, perSeconds: 3600}}, recovery: {healthyForSeconds: 1},
  rules: [{name: detector-down, match: {conditionType: Ready, reasonPattern: "DCGM.*"}, reportOnly: true}, {name: gpu, match: {conditionType: GPU}, steps: [{type: Approval}, {type: Owner}]}],
  steps: [{type: External, templateRef: %s, timeoutSeconds: 180, skipFor: [UnhealthyNode], limit: {count: 2, withinSeconds: 86400}}, {type: Owner}]}}`
)

var longAgo = metav1.NewTime(time.Now().Add(-time.Hour).Truncate(time.Second))

// server is one Machine and its Node, which share a name.
type server struct{ name, cluster, pool, zone string }

func (s server) digest(salt int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.name, salt)))
}

func (s server) systemInfo() corev1.NodeSystemInfo {
	return corev1.NodeSystemInfo{
		MachineID: s.digest(1)[:32], SystemUUID: s.digest(2)[:36], BootID: s.digest(3)[:36], KernelVersion: "6.8.0-51-generic", OSImage: "Ubuntu 24.04.1 LTS",
		ContainerRuntimeVersion: "containerd://2.0.2", KubeletVersion: sandbox.KubernetesVersion, OperatingSystem: "linux", Architecture: "amd64",
	}
}

func (s server) node() *corev1.Node {
	node := sandbox.NewNode(s.name, longAgo.Time)
	node.Labels = map[string]string{
		clusterLabel: s.cluster, corev1.LabelHostname: s.name, corev1.LabelTopologyZone: s.zone, corev1.LabelTopologyRegion: "region-1",
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", corev1.LabelInstanceTypeStable: "general-8",
	}
	node.Annotations = map[string]string{
		clusterv1.ClusterNameAnnotation: s.cluster, clusterv1.ClusterNamespaceAnnotation: namespace, clusterv1.MachineAnnotation: s.name,
		clusterv1.OwnerKindAnnotation: "MachineSet", clusterv1.OwnerNameAnnotation: s.pool,
	}
	capacity := corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("32Gi"), "pods": resource.MustParse("110"), "ephemeral-storage": resource.MustParse("100Gi")}
	node.Status.Capacity, node.Status.Allocatable, node.Status.NodeInfo = capacity, capacity, s.systemInfo()
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, {Type: corev1.NodeHostName, Address: s.name}}
	for i := range 30 {
		repository := fmt.Sprint("registry.example/team/service-", i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{repository + "@sha256:" + server{}.digest(i), repository + ":v1.2.3"}, SizeBytes: 1 << 27})
	}
	return node
}

func (s server) machine() *clusterv1.Machine {
	return &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: s.name, Finalizers: []string{clusterv1.MachineFinalizer},
			Labels: map[string]string{
				clusterv1.ClusterNameLabel: s.cluster, clusterv1.MachineDeploymentNameLabel: s.pool,
				clusterv1.MachineSetNameLabel: s.pool + "-x7k2p", clusterv1.MachineDeploymentUniqueLabel: "2904915587-x7k2p",
			},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: s.pool + "-x7k2p", UID: "1", Controller: new(true)}},
		},
		Spec: clusterv1.MachineSpec{
			ClusterName: s.cluster, ProviderID: sandbox.ProviderID(s.name), Version: sandbox.KubernetesVersion, FailureDomain: s.zone,
			Bootstrap: clusterv1.Bootstrap{
				DataSecretName: &s.name, ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfig", Name: s.name},
			},
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: sandbox.Provider.Group, Kind: "SimMachine", Name: s.name},
		},
	}
}

// status is that of a healthy Machine that has been checked.
func (s server) status() clusterv1.MachineStatus {
	status := clusterv1.MachineStatus{
		NodeRef: clusterv1.MachineNodeReference{Name: s.name}, NodeInfo: new(s.systemInfo()), Phase: "Running", ObservedGeneration: 1,
		Addresses:      clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: "192.0.2.1"}, {Type: clusterv1.MachineHostName, Address: s.name}},
		Initialization: clusterv1.MachineInitializationStatus{InfrastructureProvisioned: new(true), BootstrapDataSecretCreated: new(true)},
		Deprecated:     &clusterv1.MachineDeprecatedStatus{V1Beta1: &clusterv1.MachineV1Beta1DeprecatedStatus{}},
	}
	add := func(conditionType string, holds metav1.ConditionStatus, reason string) {
		status.Conditions = append(status.Conditions, metav1.Condition{Type: conditionType, Status: holds, Reason: reason, ObservedGeneration: 1, LastTransitionTime: longAgo})
	}
	for _, conditionType := range []string{"Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy", "NodeReady", "HealthCheckSucceeded"} {
		add(conditionType, metav1.ConditionTrue, conditionType)
	}
	add("Paused", metav1.ConditionFalse, "NotPaused")
	add("Deleting", metav1.ConditionFalse, "NotDeleting")
	for _, conditionType := range []clusterv1.ConditionType{"Ready", "BootstrapReady", "HealthCheckSucceeded", "InfrastructureReady", "NodeHealthy"} {
		status.Deprecated.V1Beta1.Conditions = append(status.Deprecated.V1Beta1.Conditions, clusterv1.Condition{Type: conditionType, Status: corev1.ConditionTrue, LastTransitionTime: longAgo})
	}
	return status
}
