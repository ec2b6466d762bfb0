package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// The fleet policies that a history may have, and the labels of a Cluster.
const (
	// EdgePolicy selects the Clusters with EdgeLabel, and may have defaults. CeilingPolicy selects all, and has only limits.
	EdgePolicy    = "edge"
	CeilingPolicy = "ceiling"
	EdgeLabel     = "edge"
	// InstanceLabel names the instance that has the Cluster in its scope.
	InstanceLabel = "instance"
)

// FleetSetup is a management cluster as a history finds it.
type FleetSetup struct {
	Clusters []Setup
	Policies map[string]v1beta1.FleetRemediationPolicySpec
	// ByNamespace gives each Cluster an instance that sees no other. Otherwise two share them by label.
	ByNamespace bool
}

// Alone returns a management cluster with one Cluster, and no fleet policy.
func Alone(setup Setup) FleetSetup { return FleetSetup{Clusters: []Setup{setup}} }

// Fleet is the management cluster, with the instances of the operator that run in it.
type Fleet struct {
	*timeline
	Setup     FleetSetup
	Worlds    []*World
	Instances []*Instance
	// Policies holds the objects that have no namespace.
	Policies *Store
	// LastWrite is when an operator last wrote one of those.
	LastWrite time.Time
}

// Operator is the process under test.
type Operator interface {
	Start()
	Kill()
}

// Instance is one Deployment of the operator. Namespace is empty if it sees all.
type Instance struct {
	Name, Namespace string
	Operator        Operator
	running         bool
}

// start and kill may be called for each of its Clusters.
func (i *Instance) start() {
	if !i.running {
		i.running = true
		i.Operator.Start()
	}
}

func (i *Instance) kill() {
	if i.running {
		i.running = false
		i.Operator.Kill()
	}
}

// New returns healthy Clusters, whose instances have no Operator yet.
func New(setup FleetSetup) *Fleet {
	f := &Fleet{timeline: &timeline{Began: time.Now(), rescheduled: make(chan struct{}, 1)}, Setup: setup}
	f.Policies = &Store{timeline: f.timeline, version: new(0), objects: map[string]map[string]client.Object{}, log: map[string][]change{}}
	for i, cluster := range setup.Clusters {
		w := f.newWorld(fmt.Sprint("site-", i), cluster)
		if setup.ByNamespace {
			f.Instances = append(f.Instances, &Instance{Name: w.Namespace, Namespace: w.Namespace})
		} else if i < 2 {
			f.Instances = append(f.Instances, &Instance{Name: []string{"default", "second"}[i]})
		}
		f.Worlds, w.Instance = append(f.Worlds, w), f.Instances[i%len(f.Instances)]
		w.labelCluster(InstanceLabel, w.Instance.Name)
		w.labelCluster(EdgeLabel, "true")
	}
	for _, name := range slices.Sorted(maps.Keys(setup.Policies)) {
		f.writePolicy(name, setup.Policies[name])
	}
	f.Story = nil
	return f
}

// Start starts every instance.
func (f *Fleet) Start() {
	for _, instance := range f.Instances {
		f.Locked(instance.start)
	}
}

// Kill ends every instance.
func (f *Fleet) Kill() {
	for _, instance := range f.Instances {
		f.Locked(instance.kill)
	}
}

// Tell adds a line to the story.
func (f *Fleet) Tell(format string, args ...any) {
	f.Story = append(f.Story, fmt.Sprintf("%9.1fs  ", time.Since(f.Began).Seconds())+fmt.Sprintf(format, args...))
}

func (f *Fleet) noteCounts(instance string, before, after *v1beta1.FleetRemediationPolicy) {
	f.LastWrite = time.Now()
	counts := func(status v1beta1.FleetRemediationPolicyStatus) string {
		var slots, queue []string
		for _, slot := range status.Slots {
			slots = append(slots, strings.Replace(slot.Cluster, ClusterName, slot.Record, 1)+map[bool]string{true: "?"}[slot.ReservedBy != ""])
		}
		for _, queued := range status.Queue {
			queue = append(queue, queued.Cluster)
		}
		return fmt.Sprintf("slots %v, %d starts, queue %v", slots, len(status.Starts), queue)
	}
	if counts(before.Status) != counts(after.Status) {
		f.Tell("operator %s: fleet policy %s has %s", instance, after.Name, counts(after.Status))
	}
}

// In returns the World of a namespace. For no namespace it is the first: a fault of the management cluster befalls them all.
func (f *Fleet) In(namespace string) *World {
	return f.Worlds[max(slices.IndexFunc(f.Worlds, func(w *World) bool { return w.Namespace == namespace }), 0)]
}

// FleetPolicies returns those that select the Cluster.
func (w *World) FleetPolicies() []*v1beta1.FleetRemediationPolicy {
	cluster := w.Management.Get(ClusterKind, ClusterName)
	return slices.DeleteFunc(All[v1beta1.FleetRemediationPolicy](w.Fleet.Policies), func(policy *v1beta1.FleetRemediationPolicy) bool {
		return cluster == nil || policy.Name == EdgePolicy && cluster.GetLabels()[EdgeLabel] != "true"
	})
}

func (w *World) labelCluster(key, value string) {
	edit(w.Management, ClusterKind, ClusterName, func(cluster client.Object) {
		cluster.SetLabels(labels.Merge(cluster.GetLabels(), labels.Set{key: value}))
	})
}

func (f *Fleet) writePolicy(name string, spec v1beta1.FleetRemediationPolicySpec) {
	policy := cmp.Or(Get[v1beta1.FleetRemediationPolicy](f.Policies, name).DeepCopy(), &v1beta1.FleetRemediationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}})
	policy.Spec, policy.Generation = spec, policy.Generation+1
	f.Policies.put(policy)
}

// String has a line for each part of the setup.
func (s FleetSetup) String() string {
	if len(s.Clusters) == 1 {
		return s.Clusters[0].String()
	}
	lines := []string{fmt.Sprintf("an instance for each namespace: %t", s.ByNamespace)}
	for _, name := range slices.Sorted(maps.Keys(s.Policies)) {
		lines = append(lines, "fleet policy "+name+": "+describe(s.Policies[name]))
	}
	for i, cluster := range s.Clusters {
		lines = append(lines, fmt.Sprintf("site-%d: %s", i, strings.ReplaceAll(cluster.String(), "\n", "\n  ")))
	}
	return strings.Join(lines, "\n")
}
