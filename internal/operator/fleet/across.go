package fleet

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
)

// These look across Clusters, for fleet policies. What they return is shared with the caches.

// Member is a Cluster with its MachineHealthChecks and records.
type Member struct {
	*clusterv1.Cluster
	HealthChecks []*clusterv1.MachineHealthCheck
	Records      []*v1beta1.MachineRemediation
}

// Instance names the one that has claimed the Cluster, or is empty.
func (m Member) Instance() string {
	for _, mhc := range m.HealthChecks {
		if instance := claim.Of(mhc).Instance; instance != "" {
			return instance
		}
	}
	return ""
}

// Members returns every Cluster, by NAMESPACE/NAME.
func (f *Fleet) Members(ctx context.Context) (map[string]Member, error) {
	var clusters clusterv1.ClusterList
	if err := f.clusters.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	members := make(map[string]Member, len(clusters.Items))
	for i := range clusters.Items {
		key := client.ObjectKeyFromObject(&clusters.Items[i])
		member := Member{Cluster: &clusters.Items[i], Records: f.records.list(key)}
		for _, mhc := range f.healthChecks.list(key) {
			member.HealthChecks = append(member.HealthChecks, &mhc.MachineHealthCheck)
		}
		members[key.String()] = member
	}
	return members, nil
}

// OnCountsChange calls notify when a fleet policy or a record has changed.
func (f *Fleet) OnCountsChange(notify func()) error {
	changed := func(types.NamespacedName) { notify() }
	return errors.Join(f.FleetPolicies.policies.onChange(nil, changed), f.records.onChange(nil, changed))
}

// OnFleetStatusChange calls notify when the status of a fleet policy may have changed, but for a Cluster's labels.
func (f *Fleet) OnFleetStatusChange(notify func()) error {
	return errors.Join(f.OnCountsChange(notify), f.healthChecks.onChange(nil, func(types.NamespacedName) { notify() }))
}
