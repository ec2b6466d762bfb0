package targets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// Verifier is one live read. It returns ErrStale if a Snapshot has missed something.
type Verifier func(*Snapshot, context.Context, client.Reader) error

// SettingsVerifiers find a pause, a changed limit or a new policy. A Machine's resourceVersion guards none of these.
func SettingsVerifiers() []Verifier {
	return []Verifier{(*Snapshot).verifyCluster, (*Snapshot).verifyPolicies, (*Snapshot).verifyFleetPolicies, (*Snapshot).verifyHealthChecks}
}

// verify also looks for a repair that the cache has missed.
func (s *Snapshot) verify(ctx context.Context, live client.Reader, healthChecks []string) error {
	if len(healthChecks) == 0 {
		return nil
	}
	if err := s.verifyAll(ctx, live, append(SettingsVerifiers(), (*Snapshot).verifyRecords)); err != nil {
		return err
	}
	s.Verified = s.Verified.Union(sets.New(healthChecks...))
	for _, mhc := range s.HealthChecks {
		s.Verified.Insert(mhc.Name)
	}
	return nil
}

func (s *Snapshot) verifyAll(ctx context.Context, live client.Reader, parts []Verifier) error {
	reads, ctx := errgroup.WithContext(ctx)
	for _, verify := range parts {
		reads.Go(func() error { return verify(s, ctx, live) })
	}
	if err := reads.Wait(); apierrors.IsNotFound(err) {
		return ErrStale
	} else if err != nil {
		return fmt.Errorf("the management cluster cannot be read: %w", err)
	}
	return nil
}

func (s *Snapshot) verifyPolicies(ctx context.Context, live client.Reader) error {
	return verifyList(ctx, live, s.Key.Namespace, "RemediationPolicyList", s.Policies, nil)
}

func (s *Snapshot) verifyFleetPolicies(ctx context.Context, live client.Reader) error {
	if s.Fleet == nil {
		return nil
	}
	return verifyList(ctx, live, "", "FleetRemediationPolicyList", s.Fleet.Policies, nil)
}

// verifyRecords reads only repairs under way, which are all that a limit counts, so history delays none.
func (s *Snapshot) verifyRecords(ctx context.Context, live client.Reader) error {
	if len(s.Policies)+len(s.FleetPolicies()) == 0 {
		return nil
	}
	underWay := slices.DeleteFunc(slices.Clone(s.Records), func(record *v1beta1.MachineRemediation) bool {
		return !metav1.HasLabel(record.ObjectMeta, v1beta1.UnderWayLabel)
	})
	return verifyList(ctx, live, s.Key.Namespace, "MachineRemediationList", underWay, map[string]string{clusterv1.ClusterNameLabel: s.Key.Name, v1beta1.UnderWayLabel: "true"})
}

func (s *Snapshot) verifyCluster(ctx context.Context, live client.Reader) error {
	current := &clusterv1.Cluster{}
	if err := live.Get(ctx, s.Key, current); err != nil {
		return err
	}
	same := s.Cluster != nil && current.UID == s.Cluster.UID && maps.Equal(current.Labels, s.Cluster.Labels) &&
		metav1.HasAnnotation(current.ObjectMeta, clusterv1.PausedAnnotation) == metav1.HasAnnotation(s.Cluster.ObjectMeta, clusterv1.PausedAnnotation) &&
		ptr.Deref(current.Spec.Paused, false) == ptr.Deref(s.Cluster.Spec.Paused, false)
	for _, gate := range []string{clusterv1.ClusterInfrastructureReadyCondition, clusterv1.ClusterControlPlaneInitializedCondition} {
		same = same && meta.IsStatusConditionTrue(current.Status.Conditions, gate) == meta.IsStatusConditionTrue(s.Cluster.Status.Conditions, gate)
	}
	if !same {
		return ErrStale
	}
	return nil
}

// verifyHealthChecks reads them all, since any that covers a Machine may protect it. Cluster API's webhook gives each the label.
func (s *Snapshot) verifyHealthChecks(ctx context.Context, live client.Reader) error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineHealthCheckList"))
	if err := live.List(ctx, list, client.InNamespace(s.Key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: s.Key.Name}); err != nil {
		return err
	}
	versions := map[string]string{}
	for _, item := range list.Items {
		versions[item.Name] = item.ResourceVersion
	}
	for _, mhc := range s.HealthChecks {
		version, listed := versions[mhc.Name]
		if delete(versions, mhc.Name); listed && version != mhc.ResourceVersion {
			return ErrStale
		} else if !listed {
			if err := verifyHealthCheck(ctx, live, mhc); err != nil {
				return err
			}
		}
	}
	for name := range versions {
		// A copy of another Cluster's check may have kept the label.
		unknown := &clusterv1.MachineHealthCheck{}
		if err := live.Get(ctx, client.ObjectKey{Namespace: s.Key.Namespace, Name: name}, unknown); err != nil || unknown.Spec.ClusterName == s.Key.Name {
			return cmp.Or(err, ErrStale)
		}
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
	versions := make(map[types.UID]rpol.Version, len(known))
	for _, object := range known {
		versions[object.GetUID()] = rpol.VersionOf(object)
	}
	if len(current.Items) != len(known) || slices.ContainsFunc(current.Items, func(item metav1.PartialObjectMetadata) bool {
		return versions[item.UID] != rpol.VersionOf(&item)
	}) {
		return ErrStale
	}
	return nil
}
