package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A Cluster that does not answer takes 10 s.
const parallelClusters = 64

// management is the management cluster as of one instant. It prints nothing.
type management struct {
	client client.Client
	// namespace and cluster are empty for all.
	namespace, cluster string
	now                time.Time
	leases             func() ([]coordinationv1.Lease, error)
	// These report whether it is certain that no admission policy holds the claims that can lapse, and those that cannot.
	failoverPoliciesAreGone, lastingPoliciesAreGone func() bool
}

func (mgmt *management) where() string {
	if mgmt.namespace == "" {
		return "in any namespace"
	}
	return "in namespace " + mgmt.namespace
}

// gather reads the management cluster, and no Node.
func (mgmt *management) gather(ctx context.Context) ([]*cluster, error) {
	snapshots, err := live.Gather(ctx, mgmt.client, mgmt.namespace, mgmt.cluster)
	if err == nil && mgmt.cluster != "" && len(snapshots) == 0 {
		err = fmt.Errorf("there is no Cluster %s %s: check the name, or pass -n", mgmt.cluster, mgmt.where())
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
func (mgmt *management) examine(ctx context.Context, clusters ...*cluster) error {
	var group errgroup.Group
	group.SetLimit(parallelClusters)
	for _, c := range clusters {
		group.Go(func() (err error) {
			if healthcheck.NeedsNodes(c.Snapshot) {
				c.Workload = mgmt.readNodes(ctx, c)
			}
			c.plan, err = mgmt.decide(ctx, c.Snapshot, mgmt.now)
			return err
		})
	}
	return group.Wait()
}

func (mgmt *management) readNodes(ctx context.Context, c *cluster) targets.Workload {
	config, problem := workload.ReadKubeconfig(ctx, mgmt.client, c.Key, &corev1.Secret{})
	if problem != nil {
		return workload.Down(problem)
	}
	reader, err := workload.NewNodes(config, healthcheck.NodeFieldsOf(c.Snapshot))
	view, list := targets.Workload{Link: targets.LinkUp}, workload.NodeList{}
	if err == nil {
		view.ClusterUID, err = reader.ClusterUID(ctx)
	}
	if err == nil {
		list, err = reader.List(ctx)
	}
	if err != nil {
		return workload.Down(reader.Explain(err))
	}
	view.Nodes = list.Nodes
	return view
}

// decide leaves policies out where the built-in controller is in charge, as that does.
func (mgmt *management) decide(ctx context.Context, snapshot *targets.Snapshot, at time.Time) (*healthcheck.Plan, error) {
	var options healthcheck.Options
	for _, mhc := range snapshot.HealthChecks {
		if holder := claim.Of(mhc); mgmt.controllerOf(mhc).Instance != "" {
			options.Marker = holder.String()
		}
		if allowed := meta.FindStatusCondition(mhc.Status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition); allowed != nil && allowed.Reason == v1beta1.StandingByReason {
			options.Standby = allowed.Message
		}
	}
	decided := *snapshot
	if options.Marker == "" {
		decided.Policies, decided.Fleet, decided.Records = nil, nil, nil
	}
	return mgmt.loop(at).Decide(ctx, &decided, options)
}

func (mgmt *management) loop(at time.Time) live.Loop {
	return live.Loop{Management: mgmt.client, Clock: live.At(at)}
}
