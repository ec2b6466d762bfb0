package targets

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// verify returns ErrStale if a cache has missed a pause, a changed limit, a new policy
// or another repair. A Machine's resourceVersion guards none of these.
func (s *Snapshot) verify(ctx context.Context, live client.Reader, healthChecks []string) error {
	if len(healthChecks) == 0 {
		return nil
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() error { return s.verifyCluster(ctx, live) })
	reads.Go(func() error { return verifyList(ctx, live, s.Key.Namespace, "RemediationPolicyList", s.Policies, nil) })
	if len(s.Policies) > 0 {
		reads.Go(func() error {
			return verifyList(ctx, live, s.Key.Namespace, "MachineRemediationList", s.Records, map[string]string{clusterv1.ClusterNameLabel: s.Key.Name})
		})
	}
	for _, mhc := range s.HealthChecks {
		if slices.Contains(healthChecks, mhc.Name) {
			reads.Go(func() error { return verifyHealthCheck(ctx, live, mhc) })
		}
	}
	if err := reads.Wait(); apierrors.IsNotFound(err) {
		return ErrStale
	} else if err != nil {
		return fmt.Errorf("checking that nothing has changed before a repair: %w", err)
	}
	s.Verified = s.Verified.Union(sets.New(healthChecks...))
	return nil
}

func (s *Snapshot) verifyCluster(ctx context.Context, live client.Reader) error {
	current := &clusterv1.Cluster{}
	if err := live.Get(ctx, s.Key, current); err != nil {
		return err
	}
	same := current.UID == s.Cluster.UID && maps.Equal(current.Labels, s.Cluster.Labels) &&
		ptr.Deref(current.Spec.Paused, false) == ptr.Deref(s.Cluster.Spec.Paused, false)
	for _, gate := range []string{clusterv1.ClusterInfrastructureReadyCondition, clusterv1.ClusterControlPlaneInitializedCondition} {
		same = same && meta.IsStatusConditionTrue(current.Status.Conditions, gate) == meta.IsStatusConditionTrue(s.Cluster.Status.Conditions, gate)
	}
	if !same {
		return ErrStale
	}
	return nil
}

func verifyHealthCheck(ctx context.Context, live client.Reader, mhc *clusterv1.MachineHealthCheck) error {
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineHealthCheck"))
	if err := live.Get(ctx, client.ObjectKeyFromObject(mhc), current); err != nil {
		return err
	}
	if current.ResourceVersion != mhc.ResourceVersion {
		return ErrStale
	}
	return nil
}

func verifyList[T client.Object](ctx context.Context, live client.Reader, namespace, listKind string, known []T, labels client.MatchingLabels) error {
	current := &metav1.PartialObjectMetadataList{}
	current.SetGroupVersionKind(v1beta1.GroupVersion.WithKind(listKind))
	err := live.List(ctx, current, client.InNamespace(namespace), labels)
	if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		return err
	}
	generations := make(map[string]int64, len(known))
	for _, object := range known {
		generations[string(object.GetUID())] = object.GetGeneration()
	}
	if len(current.Items) != len(known) || slices.ContainsFunc(current.Items, func(item metav1.PartialObjectMetadata) bool {
		return generations[string(item.UID)] != item.Generation
	}) {
		return ErrStale
	}
	return nil
}
