package policystatus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
)

// Each round looks at every Cluster.
const fleetSettleTime = time.Second

// FleetReconciler takes all fleet policies at once. It leaves their slots, starts and queues as they are.
type FleetReconciler struct {
	Client client.Client
	Fleet  *fleet.Fleet
	// Namespace is empty for an instance that sees all.
	Namespace string
	Metrics   *metrics.Metrics
	// Filled is closed once the Fleet's caches are.
	Filled <-chan struct{}

	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
}

// Setup adds the controller to a manager.
func (r *FleetReconciler) Setup(mgr ctrl.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{{}} })
	return ctrl.NewControllerManagedBy(mgr).Named("fleetremediationpolicy").
		Watches(&clusterv1.Cluster{}, all, builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WatchesRawSource(source.Func(r.Start)).
		Complete(r)
}

// Start feeds a queue.
func (r *FleetReconciler) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.queue = queue
	return r.Fleet.OnFleetStatusChange(func() { queue.AddAfter(ctrl.Request{}, fleetSettleTime) })
}

// Reconcile writes each status that differs from what is stored.
func (r *FleetReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.Filled:
	case <-ctx.Done():
		return ctrl.Result{}, nil
	}
	policies := r.Fleet.FleetPolicies.List()
	if len(policies) == 0 {
		r.Metrics.ObserveFleet(nil)
		return ctrl.Result{}, nil
	}
	members, err := r.Fleet.Members(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	census := newCensus(policies, r.Namespace)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		census.add(name, members[name])
	}
	pauseEnds, errs := endPauses(ctx, r.Client, policies)
	for _, next := range []time.Time{pauseEnds, census.nextExpiry} {
		if !next.IsZero() {
			r.queue.AddAfter(request, time.Until(next))
		}
	}
	observed := make([]metrics.FleetPolicy, len(policies))
	for i, stored := range policies {
		policy := stored.DeepCopy()
		policy.Status = census.statusOf(stored)
		observed[i] = metrics.FleetPolicy{FleetRemediationPolicy: policy, Paused: isPaused(policy), ExpiredSlots: census.covered[stored].expired}
		if equality.Semantic.DeepEqual(policy.Status, stored.Status) {
			continue
		}
		written := policy.DeepCopy()
		// After a conflict the newer version comes by itself.
		if err := r.Client.Status().Update(ctx, written); err == nil {
			r.Fleet.Remember(written)
		} else if !apierrors.IsConflict(err) {
			errs = errors.Join(errs, client.IgnoreNotFound(err))
		}
	}
	r.Metrics.ObserveFleet(observed)
	return ctrl.Result{}, errs
}
