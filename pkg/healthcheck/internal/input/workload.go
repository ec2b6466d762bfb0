package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// NeedsNodes reports whether a decision about a Cluster would look at its Nodes.
func NeedsNodes(snapshot *targets.Snapshot) bool {
	return snapshot.Cluster != nil && len(snapshot.HealthChecks) > 0 && (hasHadNodes(snapshot) || provisionedControlPlane(snapshot) > 0)
}

// hasHadNodes does not go by ControlPlaneInitialized alone, which a restore unsets.
func hasHadNodes(snapshot *targets.Snapshot) bool {
	status := snapshot.Cluster.Status
	return meta.IsStatusConditionTrue(status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition) || ptr.Deref(status.Initialization.ControlPlaneInitialized, false) ||
		len(knownWorkloadClusters(snapshot)) > 0 || provisionedControlPlane(snapshot) > 1
}

func provisionedControlPlane(snapshot *targets.Snapshot) (count int) {
	for _, machine := range snapshot.Machines {
		if _, found := machine.Labels[clusterv1.MachineControlPlaneLabel]; found && machine.Spec.ProviderID != "" {
			count++
		}
	}
	return count
}

func knownWorkloadClusters(snapshot *targets.Snapshot) (uids []types.UID) {
	for _, mhc := range sortedByName(snapshot.HealthChecks) {
		if uid := timers.ParseIdentity(mhc.Annotations[v1beta1.ClusterAnnotation]).KubeSystemUID; uid != "" {
			uids = append(uids, uid)
		}
	}
	return uids
}

// withWorkload settles whether the Nodes can be read, and whether they are the Cluster's own.
func withWorkload(c Cluster) Cluster {
	view, known := c.Snapshot.Workload, knownWorkloadClusters(c.Snapshot)
	if c.LinkReason, c.LinkMessage = view.Reason, view.Message; len(known) > 0 {
		c.KubeSystemUID = known[0]
	}
	switch {
	case view.Link != targets.LinkUp:
		c.Unreachable = hasHadNodes(c.Snapshot) || view.Link == targets.LinkConnecting && view.Reason != ""
	case hasMatchingNode(c.Snapshot, len(known) == 0):
		c.SeesNodes, c.KubeSystemUID = true, cmp.Or(view.ClusterUID, c.KubeSystemUID)
	case view.ClusterUID == "" || len(known) == 0:
		// A caller that tells nothing of the cluster behind its Nodes vouches for it.
		c.SeesNodes, c.Unverified = true, view.Watch != nil || view.ClusterUID != ""
	case slices.Contains(known, view.ClusterUID):
		c.SeesNodes, c.KubeSystemUID = true, view.ClusterUID
	default:
		c.Unreachable, c.LinkReason = true, v1beta1.WrongClusterReason
		c.LinkMessage = fmt.Sprintf("Secret %s-kubeconfig leads to another cluster: correct it. No Node there belongs to a Machine, and its kube-system has the UID %s, not %s",
			c.Snapshot.Key.Name, text.Line(string(view.ClusterUID), 40), text.Line(string(known[0]), 40))
	}
	return c
}

// hasMatchingNode goes by a name where neither side has a providerID, and with byName also where only one has.
func hasMatchingNode(snapshot *targets.Snapshot, byName bool) bool {
	nodes, byProviderID := snapshot.Workload.Nodes, providerIDIndex(snapshot.Workload.Nodes)
	return slices.ContainsFunc(snapshot.Machines, func(machine *clusterv1.Machine) bool {
		if node := nodes[machine.Status.NodeRef.Name]; node != nil {
			return strings.EqualFold(node.Spec.ProviderID, machine.Spec.ProviderID) || byName && !ofAnotherHost(node, machine)
		}
		return machine.Spec.ProviderID != "" && byProviderID()[machine.Spec.ProviderID] != nil
	})
}

func ofAnotherHost(node *corev1.Node, machine *clusterv1.Machine) bool {
	return node.Spec.ProviderID != "" && machine.Spec.ProviderID != "" && !strings.EqualFold(node.Spec.ProviderID, machine.Spec.ProviderID)
}

// UninitializedTaint is on a Node until the cloud controller manager has given it a providerID.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// AwaitsProviderID reports whether a Node has just registered, and may be any host's.
func AwaitsProviderID(node *corev1.Node) bool {
	return node.Spec.ProviderID == "" && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == UninitializedTaint })
}

func providerIDIndex(nodes map[string]*corev1.Node) func() map[string]*corev1.Node {
	return sync.OnceValue(func() map[string]*corev1.Node {
		index := make(map[string]*corev1.Node, len(nodes))
		for _, node := range nodes {
			if other := index[node.Spec.ProviderID]; other == nil || node.Name < other.Name {
				index[node.Spec.ProviderID] = node
			}
		}
		return index
	})
}

// nodeFinder returns a Machine's own Node, or else one of another host that has its name.
// It also finds a Node that has joined while the core manager was too slow to set nodeRef.
func nodeFinder(c *Cluster) func(*clusterv1.Machine) (own, namesake *corev1.Node) {
	nodes, byProviderID := c.Snapshot.Workload.Nodes, providerIDIndex(c.Snapshot.Workload.Nodes)
	return func(machine *clusterv1.Machine) (own, namesake *corev1.Node) {
		switch named := nodes[machine.Status.NodeRef.Name]; {
		case !c.SeesNodes:
		case named != nil && (ofAnotherHost(named, machine) || AwaitsProviderID(named) && machine.Spec.ProviderID != ""):
			return nil, named
		case machine.Status.NodeRef.IsDefined():
			return named, nil
		case machine.Spec.ProviderID != "":
			return byProviderID()[machine.Spec.ProviderID], nil
		}
		return nil, nil
	}
}

// nodesWithoutProviderID returns, by name, those that no Machine has, and so cannot be matched to one.
func nodesWithoutProviderID(snapshot *targets.Snapshot) func() []string {
	return sync.OnceValue(func() []string {
		names := sets.New[string]()
		for name, node := range snapshot.Workload.Nodes {
			if node.Spec.ProviderID == "" {
				names.Insert(name)
			}
		}
		for _, machine := range snapshot.Machines {
			names.Delete(machine.Status.NodeRef.Name)
		}
		return sets.List(names)
	})
}

// NodeHistory returns what the watch has seen of the Machine's Node, or of its name.
func (m *Machine) NodeHistory() targets.NodeHistory {
	watch := m.Cluster.Snapshot.Workload.Watch
	switch {
	case watch == nil:
		return targets.NodeHistory{}
	case m.Node != nil:
		return watch.Histories[m.Node.Name]
	}
	return watch.Histories[m.Object.Status.NodeRef.Name]
}

// HasHadNodes reports whether the Cluster is, or seems to be, past its first start.
func (c *Cluster) HasHadNodes() bool {
	return c.Initialized || hasHadNodes(c.Snapshot)
}

// Distrusted reports whether the Nodes that were read may be another cluster's.
func (c *Cluster) Distrusted() bool {
	return c.Unverified || c.LinkReason == v1beta1.WrongClusterReason
}
