// Package input arranges a Snapshot for the stages: each Machine with its Node, MachineHealthChecks,
// record and requests. It decides nothing, and no stage changes what it returns.
package input

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Input is what one decision is about.
type Input struct {
	Cluster *Cluster
	// HealthChecks and Machines are sorted by name, and Records by age.
	HealthChecks []*HealthCheck
	Machines     []*Machine
	Records      []*record.Record
}

// Cluster is what holds for all Machines.
type Cluster struct {
	Snapshot *targets.Snapshot
	Now      time.Time
	// Standby, when set, is the reason why no repair may start.
	Standby string

	Paused, InfrastructureReady, Initialized bool
	// Unreachable is true when Nodes are needed and cannot be read.
	Unreachable bool
}

// Reached reports whether a deadline has come.
func (c *Cluster) Reached(deadline time.Time) bool {
	return !c.Now.Before(deadline)
}

// Read arranges a Snapshot as of now.
func Read(snapshot *targets.Snapshot, standby string, now time.Time) Input {
	c := &Cluster{Snapshot: snapshot, Now: now, Standby: standby}
	if cluster := snapshot.Cluster; cluster != nil {
		c.Paused = ptr.Deref(cluster.Spec.Paused, false)
		c.InfrastructureReady = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition)
		c.Initialized = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
		c.Unreachable = c.Initialized && snapshot.Workload.Link != targets.LinkUp
	}
	in := Input{Cluster: c}
	for i, mhc := range sortedByName(snapshot.HealthChecks) {
		in.HealthChecks = append(in.HealthChecks, readHealthCheck(i, mhc, snapshot))
	}
	objects := sortedByName(snapshot.Machines)
	in.Records = record.Load(snapshot, func(name string) *clusterv1.Machine {
		if i, found := slices.BinarySearchFunc(objects, name, func(m *clusterv1.Machine, name string) int { return cmp.Compare(m.Name, name) }); found {
			return objects[i]
		}
		return nil
	}, now)

	records, nodeOf := record.ByMachine(in.Records), nodeFinder(c)
	var selecting []*HealthCheck
	in.Machines = make([]*Machine, len(objects))
	for i, object := range objects {
		// The Machines of a pool are neighbours, and have the same labels.
		if i == 0 || !maps.Equal(object.Labels, objects[i-1].Labels) {
			selecting = slices.DeleteFunc(slices.Clone(in.HealthChecks), func(h *HealthCheck) bool { return !h.Selector.Matches(labels.Set(object.Labels)) })
		}
		m := new(ReadMachine(object, nodeOf(object)))
		m.Index, m.Cluster, m.HealthChecks, m.Record = i, c, selecting, records[m.Name]
		m.Requests, m.RequestsProblem = requestsOf(m)
		m.LastFailed = lastFailed(m)
		in.Machines[i] = m
	}
	return in
}

// nodeFinder also finds a Node that has joined while the core manager was too slow to set nodeRef.
func nodeFinder(c *Cluster) func(*clusterv1.Machine) *corev1.Node {
	nodes := c.Snapshot.Workload.Nodes
	var byProviderID map[string]*corev1.Node
	return func(machine *clusterv1.Machine) *corev1.Node {
		switch {
		case !c.Initialized || c.Unreachable:
			return nil
		case machine.Status.NodeRef.IsDefined():
			return nodes[machine.Status.NodeRef.Name]
		case machine.Spec.ProviderID == "":
			return nil
		case byProviderID == nil:
			byProviderID = make(map[string]*corev1.Node, len(nodes))
			for _, node := range nodes {
				if other := byProviderID[node.Spec.ProviderID]; other == nil || node.Name < other.Name {
					byProviderID[node.Spec.ProviderID] = node
				}
			}
		}
		return byProviderID[machine.Spec.ProviderID]
	}
}

func sortedByName[T metav1.Object](objects []T) []T {
	byName := func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) }
	if slices.IsSortedFunc(objects, byName) {
		return objects
	}
	return slices.SortedFunc(slices.Values(objects), byName)
}

// Annotated reports whether an object has an annotation, of any value.
func Annotated(object metav1.Object, key string) bool {
	_, found := object.GetAnnotations()[key]
	return found
}

// AppendNew appends an item unless the list has it.
func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
