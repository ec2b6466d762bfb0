// Package input arranges a Snapshot for the stages: each Machine with its Node, MachineHealthChecks,
// record and requests. It decides nothing, and no stage changes what it returns.
package input

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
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
	Standby  string
	Policies Policies

	// Paused is spec.paused, and Annotated the annotation of that name.
	Paused, Annotated, InfrastructureReady, Initialized bool
	// SeesNodes is true when Nodes have been read, and Unreachable when they are needed and have not. LinkReason and LinkMessage then say why.
	SeesNodes, Unreachable  bool
	LinkReason, LinkMessage string
	// KubeSystemUID is the one to remember. Unverified is true when nothing shows that the Nodes are this Cluster's.
	KubeSystemUID          types.UID
	Unverified             bool
	NodesWithoutProviderID func() []string

	// MovedBefore and RestoredAt are as in timers.Identity. No repair starts until RestoringUntil, or until the AwaitedPolicy has come.
	MovedBefore, RestoredAt, RestoringUntil time.Time
	AwaitedPolicy                           string
	// RecordsAwaited is when the records that wait for their Machines stop waiting, or zero.
	RecordsAwaited time.Time

	// copiesCameBy is when a move or a restore had most likely brought its last Machine.
	copiesCameBy time.Time
	// repairedOn has, by Node, the newest record that is under way, also of those that a restore has brought without their Machines.
	repairedOn map[string]*v1beta1.MachineRemediation
}

// Reached reports whether a deadline has come.
func (c *Cluster) Reached(deadline time.Time) bool {
	return !c.Now.Before(deadline)
}

// ResumedAt returns when the core manager saw the Cluster's last pause end, or zero.
func (c *Cluster) ResumedAt() time.Time {
	if paused := meta.FindStatusCondition(c.Snapshot.Cluster.Status.Conditions, clusterv1.PausedCondition); paused != nil && paused.Status == metav1.ConditionFalse {
		return paused.LastTransitionTime.Time
	}
	return time.Time{}
}

// Read arranges a Snapshot as of now.
func Read(snapshot *targets.Snapshot, standby string, now time.Time) Input {
	c := &Cluster{Snapshot: snapshot, Now: now, Standby: standby, Policies: ReadPolicies(snapshot), NodesWithoutProviderID: nodesWithoutProviderID(snapshot)}
	in := Input{Cluster: c}
	for i, mhc := range sortedByName(snapshot.HealthChecks) {
		in.HealthChecks = append(in.HealthChecks, readHealthCheck(i, mhc, c.Policies, snapshot))
	}
	if cluster := snapshot.Cluster; cluster != nil {
		c.Paused, c.Annotated = ptr.Deref(cluster.Spec.Paused, false), Annotated(cluster, clusterv1.PausedAnnotation)
		c.InfrastructureReady = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition)
		c.Initialized = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
		*c = withMove(withWorkload(*c), in.HealthChecks)
	}
	objects := sortedByName(snapshot.Machines)
	in.Records, c.RecordsAwaited = record.Load(snapshot, func(name string) *clusterv1.Machine {
		if i, found := slices.BinarySearchFunc(objects, name, func(m *clusterv1.Machine, name string) int { return cmp.Compare(m.Name, name) }); found {
			return objects[i]
		}
		return nil
	}, now)

	records, nodeOf := record.ByMachine(in.Records), nodeFinder(c)
	zones, histories := map[string]string{}, map[string][]*record.Record{}
	for _, r := range in.Records {
		if r.HasMachine {
			histories[r.MachineName] = append(histories[r.MachineName], r)
		}
	}
	for _, h := range in.HealthChecks {
		h.StoredTimers.Zones.AddTo(zones)
	}
	var selecting []*HealthCheck
	in.Machines = make([]*Machine, len(objects))
	for i, object := range objects {
		// The Machines of a pool are neighbours, and have the same labels.
		if i == 0 || !maps.Equal(object.Labels, objects[i-1].Labels) {
			selecting = slices.DeleteFunc(slices.Clone(in.HealthChecks), func(h *HealthCheck) bool { return !h.Selector.Matches(labels.Set(object.Labels)) })
		}
		node, namesake := nodeOf(object)
		m := new(ReadMachine(object, node))
		if m.Namesake = namesake; m.FailureDomain == "" && len(zones) > 0 {
			m.FailureDomain = zones[timers.ZoneKey(object)]
		}
		m.Index, m.Cluster, m.HealthChecks, m.Record, m.Records = i, c, selecting, records[m.Name], histories[m.Name]
		if m.Requests, m.RequestsProblem = requestsOf(m); node == nil && !object.Status.NodeRef.IsDefined() {
			m.Namesake = rememberedNamesake(m)
		}
		m.MarkRecord, m.LastFailed, m.Peers = markRecord(m), lastFailed(m), snapshot.HealthyPeers[m.Name]
		in.Machines[i] = m
	}
	return in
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
