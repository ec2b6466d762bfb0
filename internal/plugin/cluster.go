package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const parallelClusters = 16

// cluster is one Cluster as the plugin sees it.
type cluster struct {
	*targets.Snapshot
	// plan is set by examine.
	plan *healthcheck.Plan
}

// gather reads the management cluster, and no Node.
func (s *session) gather(ctx context.Context) ([]*cluster, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	s.leases = sync.OnceValues(func() ([]coordinationv1.Lease, error) {
		var list coordinationv1.LeaseList
		err := s.client.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "mhc-manager"})
		return list.Items, err
	})
	snapshots, err := live.Gather(ctx, s.client, s.namespace, s.cluster)
	if err == nil && s.cluster != "" && len(snapshots) == 0 {
		err = fmt.Errorf("there is no Cluster %s %s: check the name, or pass -n", s.cluster, s.where())
	}
	var clusters []*cluster
	for snapshot := range maps.Values(snapshots) {
		clusters = append(clusters, &cluster{Snapshot: snapshot})
	}
	slices.SortFunc(clusters, func(a, b *cluster) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return clusters, err
}

// examine reads the Clusters' Nodes, and decides.
func (s *session) examine(ctx context.Context, clusters ...*cluster) error {
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for _, c := range clusters {
		group.Go(func() (err error) {
			if c.initialized() && len(c.HealthChecks) > 0 {
				c.Workload = s.readNodes(ctx, c)
			}
			c.plan, err = s.decide(ctx, c.Snapshot, s.now)
			return err
		})
	}
	return group.Wait()
}

func (s *session) readNodes(ctx context.Context, c *cluster) targets.Workload {
	config, problem := workload.ReadKubeconfig(ctx, s.client, c.Key, &corev1.Secret{})
	if problem != nil {
		return workload.Down(problem)
	}
	reader, err := workload.NewNodes(config, healthcheck.NodeFieldsOf(c.Snapshot))
	var nodes map[string]*corev1.Node
	if err == nil {
		nodes, err = reader.List(ctx)
	}
	if err != nil {
		return workload.Down(reader.Explain(err))
	}
	return targets.Workload{Link: targets.LinkUp, Nodes: nodes}
}

// decide leaves policies out where the built-in controller is in charge, as that does.
func (s *session) decide(ctx context.Context, snapshot *targets.Snapshot, at time.Time) (*healthcheck.Plan, error) {
	var options healthcheck.Options
	for _, mhc := range snapshot.HealthChecks {
		if holder := claim.Of(mhc); holder.Instance != "" {
			options.Marker = holder.String()
		}
		if allowed := meta.FindStatusCondition(mhc.Status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition); allowed != nil && allowed.Reason == v1beta1.StandingByReason {
			options.Standby = allowed.Message
		}
	}
	decided := *snapshot
	if options.Marker == "" {
		decided.Policies, decided.Records = nil, nil
	}
	return s.loop(at).Decide(ctx, &decided, options)
}

func (s *session) loop(at time.Time) live.Loop {
	return live.Loop{Management: s.client, Clock: live.At(at)}
}

func (c *cluster) initialized() bool {
	return c.Cluster != nil && meta.IsStatusConditionTrue(c.Cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
}

func (c *cluster) paused() bool {
	return c.Cluster != nil && ptr.Deref(c.Cluster.Spec.Paused, false)
}

// unreadable tells why the plugin cannot see the Nodes, which the operator may well see.
func (c *cluster) unreadable() string {
	if c.Workload.Link != targets.LinkDown {
		return ""
	}
	return fmt.Sprintf("the Nodes of Cluster %s cannot be read from here: %s", c.Key.Name, c.Workload.Message)
}

// draft returns a copy whose Machines, checks, records and Nodes may be changed.
func (c *cluster) draft() *targets.Snapshot {
	draft := *c.Snapshot
	draft.Machines, draft.HealthChecks, draft.Records = copies(c.Machines), copies(c.HealthChecks), copies(c.Records)
	draft.Workload.Nodes = make(map[string]*corev1.Node, len(c.Workload.Nodes))
	for name, node := range c.Workload.Nodes {
		draft.Workload.Nodes[name] = node.DeepCopy()
	}
	return &draft
}

func copies[T interface{ DeepCopy() T }](objects []T) []T {
	copied := make([]T, len(objects))
	for i, object := range objects {
		copied[i] = object.DeepCopy()
	}
	return copied
}

func named[T client.Object](objects []T, name string) (found T) {
	if i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return found
}

func machineIn(plan *healthcheck.Plan, name string) *healthcheck.MachinePlan {
	i, _ := slices.BinarySearchFunc(plan.Machines, name, func(m *healthcheck.MachinePlan, name string) int { return cmp.Compare(m.Machine.Name, name) })
	return plan.Machines[i]
}

func starts(m *healthcheck.MachinePlan) bool {
	return m.Change != nil && m.Change.Start != nil
}

// fate words what a Plan does about a failed Machine.
func fate(m *healthcheck.MachinePlan) string {
	if m.Hold != nil {
		return fmt.Sprintf("held by %s: %s", m.Hold.Rule, m.Hold.Message)
	}
	return cmp.Or(m.Repair, "not repaired while the Cluster is paused")
}
