// Package reconciler runs one Cluster at a time through gather, decide and apply.
package reconciler

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/operator/dryrun"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 10 * time.Second
	// No call may hold a worker for ever.
	passTimeout = 2 * time.Minute
	// Filling the caches takes long in a large fleet.
	startTimeout = 10 * time.Minute
)

// Reconciler decides and applies for each Cluster.
type Reconciler struct {
	Fleet   *fleet.Fleet
	Links   *connection.Links
	Applier *remediation.Applier
	Metrics *metrics.Metrics
	Scope   handover.Scope
	Clock   clock.PassiveClock
	// Options lacks Marker and Standby, which come from the handover.
	Options    healthcheck.Options
	SyncPeriod time.Duration
	DryRun     bool
	Log        logr.Logger
	// Filled is closed once the caches are.
	Filled chan struct{}

	// view starts Node watches, which outlive the pass that asks for them.
	view     func(*targets.Snapshot) targets.Workload
	clusters sync.Map
}

// cluster is what is remembered of one between passes. Safety depends on none of it.
type cluster struct {
	contest handover.Contest
	trial   dryrun.Trial
	// warned is the last handover warning of each MachineHealthCheck.
	warned map[types.UID]string
	// timerRefusals are the MachineHealthChecks on which the last pass could not save its timers.
	timerRefusals map[types.UID]targets.Refusal
	retry         time.Duration
}

// Setup adds the controller to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager, concurrency int) error {
	return ctrl.NewControllerManagedBy(mgr).Named("machinehealthcheck").
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency, CacheSyncTimeout: startTimeout, ReconciliationTimeout: passTimeout}).
		Watches(&clusterv1.Cluster{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(source.Func(r.Start)).
		Complete(r)
}

// Start runs once this replica leads, so that its caches begin after the old leader's last write.
func (r *Reconciler) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	enqueue := func(key types.NamespacedName) {
		if key.Name != "" {
			queue.Add(ctrl.Request{NamespacedName: key})
		}
	}
	r.view = func(snapshot *targets.Snapshot) targets.Workload {
		// The watch keeps this function, which must not keep the snapshot.
		key := snapshot.Key
		r.Links.Start(ctx, key, healthcheck.NodeFieldsOf(snapshot), func() { enqueue(key) })
		view, _ := r.Links.View(key)
		return view
	}
	if err := r.Fleet.OnClusterChange(enqueue); err != nil {
		return fmt.Errorf("watching the management cluster: %w", err)
	}
	go func() {
		if r.Fleet.Run(ctx) == nil {
			r.Log.Info("Checking Machines", "instance", r.Scope.Instance, "dryRun", r.DryRun)
			r.Metrics.Activate()
			close(r.Filled)
		}
	}()
	return nil
}

// Reconcile returns no error, because the queue's own back-off would sleep through a deadline.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.Filled:
	case <-ctx.Done():
		return ctrl.Result{RequeueAfter: maxRetry}, nil
	}
	ctx = ctrl.LoggerInto(ctx, r.Log.WithValues("Cluster", request.String()))
	stored, _ := r.clusters.LoadOrStore(request.NamespacedName, &cluster{})
	p := &pass{Reconciler: r, cluster: stored.(*cluster), key: request.NamespacedName, wakeAt: r.Clock.Now().Add(r.SyncPeriod)}

	err := p.run(ctx)
	if p.gone {
		r.Links.Stop(p.key)
		r.Metrics.Forget(p.key)
		r.clusters.Delete(p.key)
		return ctrl.Result{}, nil
	}
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "The pass failed, and will be tried again")
	}
	if err != nil || p.stale {
		p.retry = min(max(2*p.retry, firstRetry), maxRetry)
		p.wakeIn(p.retry)
	} else {
		p.retry = 0
	}
	return ctrl.Result{RequeueAfter: max(p.wakeAt.Sub(r.Clock.Now()), time.Nanosecond)}, nil
}
