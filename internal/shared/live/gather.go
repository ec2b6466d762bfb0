package live

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Gather returns a snapshot, without Nodes, for each Cluster of a namespace, or of all, that anything refers to,
// for programs that have no cache. With a name, it returns that Cluster's alone. For a tenant who may not read fleet policies, none has a Fleet.
func Gather(ctx context.Context, reader client.Reader, namespace, name string) (map[types.NamespacedName]*targets.Snapshot, error) {
	var (
		clusters     clusterv1.ClusterList
		healthChecks = decode.HealthCheckList()
		machines     clusterv1.MachineList
		policyList   = decode.PolicyList()
		records      v1beta1.MachineRemediationList
	)
	in, ofCluster := client.InNamespace(namespace), client.MatchingLabels{}
	if name != "" {
		ofCluster[clusterv1.ClusterNameLabel] = name
	}
	err := reader.List(ctx, &clusters, in)
	if meta.IsNoMatchError(err) {
		return nil, errors.New("this cluster does not serve cluster.x-k8s.io/v1beta2: use the context of a management cluster with Cluster API 1.11 or newer")
	} else if err != nil {
		return nil, err
	}
	// Before mhc-manager is installed, there are no policies and no records.
	optional := func(err error) error {
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	if err := errors.Join(reader.List(ctx, healthChecks, in), reader.List(ctx, &machines, in, ofCluster),
		optional(reader.List(ctx, policyList, in)), optional(reader.List(ctx, &records, in, ofCluster))); err != nil {
		return nil, err
	}
	policies := map[string][]*decode.Policy{}
	for i := range policyList.Items {
		policy, err := decode.ReadPolicy(&policyList.Items[i])
		if err != nil {
			return nil, fmt.Errorf("reading RemediationPolicy %s: %w", policyList.Items[i].GetName(), err)
		}
		policies[policy.Namespace] = append(policies[policy.Namespace], policy)
	}
	fleet, err := FleetPolicies(ctx, reader)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	mayReadFleet := err == nil

	snapshots := map[types.NamespacedName]*targets.Snapshot{}
	of := func(object client.Object, cluster string) *targets.Snapshot {
		key := types.NamespacedName{Namespace: object.GetNamespace(), Name: cluster}
		if name != "" && cluster != name {
			return &targets.Snapshot{}
		}
		if snapshots[key] == nil {
			snapshots[key] = &targets.Snapshot{Key: key, Fleet: &targets.Fleet{Policies: fleet}}
			for _, policy := range policies[key.Namespace] {
				policy.AddTo(snapshots[key])
			}
			if !mayReadFleet {
				snapshots[key].Fleet = nil
			}
		}
		return snapshots[key]
	}
	for _, cluster := range clusters.Items {
		of(&cluster, cluster.Name).Cluster = &cluster
	}
	for i := range healthChecks.Items {
		mhc := decode.ReadHealthCheck(&healthChecks.Items[i])
		mhc.AddTo(of(mhc, mhc.Spec.ClusterName))
	}
	for _, machine := range machines.Items {
		s := of(&machine, machine.Spec.ClusterName)
		s.Machines = append(s.Machines, &machine)
	}
	for _, record := range records.Items {
		s := of(&record, record.Spec.ClusterName)
		s.Records = append(s.Records, &record)
	}
	return snapshots, nil
}

// FleetPolicies returns all, or none where their CRD is not installed.
func FleetPolicies(ctx context.Context, reader client.Reader) (policies []*v1beta1.FleetRemediationPolicy, _ error) {
	var list v1beta1.FleetRemediationPolicyList
	if err := reader.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	for i := range list.Items {
		policies = append(policies, &list.Items[i])
	}
	return policies, nil
}
