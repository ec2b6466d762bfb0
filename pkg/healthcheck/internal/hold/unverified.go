package hold

import (
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
)

// workloadClusterUnverified finds a Machine that lacks its Node in what may be the wrong cluster.
func workloadClusterUnverified(in Input) *Hold {
	otherCause := func(cause check.Result) bool {
		return cause.Reason != check.NodeDeleted && !derivedFromNode(cause) && (cause.Reason != check.NodeStartupTimeout || !in.Cluster.HasHadNodes() || in.Cluster.Initialized && !in.Machine.Moved())
	}
	if !in.Cluster.Unverified || len(in.Machine.Causes) == 0 || slices.ContainsFunc(in.Machine.Causes, otherCause) {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("no Node belongs to any Machine, so Secret %s-kubeconfig may lead to another cluster; it waits until one does", in.Cluster.Snapshot.Key.Name)}
}

// derivedFromNode finds what Cluster API says of a Node, which it looks for by the same Secret.
func derivedFromNode(cause check.Result) bool {
	derived := []string{clusterv1.MachineNodeReadyCondition, clusterv1.MachineNodeHealthyCondition, clusterv1.MachineReadyCondition, clusterv1.MachineAvailableCondition}
	return cause.Reason == check.UnhealthyMachine && slices.Contains(derived, cause.Name) ||
		slices.ContainsFunc(cause.Asked, func(query expression.Query) bool { return slices.Contains(derived, query.Type) })
}
