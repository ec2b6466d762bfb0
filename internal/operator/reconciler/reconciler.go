// Package reconciler runs one Cluster at a time through gather, decide and apply.
package reconciler

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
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
	"github.com/mhc-manager/mhc-manager/internal/operator/failover"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/operator/schema"
	"github.com/mhc-manager/mhc-manager/internal/operator/templates"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	firstRetry = 100 * time.Millisecond
	maxRetry   = 10 * time.Second
	// No call may hold a Cluster for ever.
	passTimeout = 2 * time.Minute
	// A pass that takes longer than this goes on without its worker, so that slow Clusters cannot use them all up.
	slowPass = 50 * time.Millisecond
	// Filling the caches takes long in a large fleet.
	startTimeout = 10 * time.Minute
)

// Slots holds repairs to the limits of fleet policies.
type Slots interface {
	Start(_ context.Context, wake func(types.NamespacedName)) error
	// Outlook says what would be refused, without a call.
	Outlook(*targets.Snapshot) targets.Slots
	Take(context.Context, *targets.Snapshot, []targets.SlotRequest) (targets.Slots, error)
	EndPass(_ types.NamespacedName, _ *targets.Snapshot, _ *healthcheck.Plan, settled bool)
}

// Reconciler decides and applies for each Cluster.
type Reconciler struct {
	Fleet   *fleet.Fleet
	Links   *connection.Links
	Applier *remediation.Applier
	Slots   Slots
	Turns   Turns
	Metrics *metrics.Metrics
	Scope   handover.Scope
	// Failover is nil where no claim may lapse.
	Failover *failover.Failover
	// Schema is nil where all CRDs are taken to have status.deprecated.
	Schema *schema.Schema
	Clock  clock.PassiveClock
	// Options lacks Marker and Standby, which come from the handover.
	Options    healthcheck.Options
	SyncPeriod time.Duration
	DryRun     bool
	Log        logr.Logger
	// Filled is closed once the caches are.
	Filled chan struct{}

	// Node watches and slow passes outlive the call that starts them, and end with lifetime.
	lifetime context.Context
	queue    workqueue.TypedRateLimitingInterface[ctrl.Request]
	clusters sync.Map
}

// cluster is what is remembered of one between passes. Safety depends on none of it.
type cluster struct {
	contest handover.Contest
	trial   dryrun.Trial
	// tried is true once the trial has had a pass.
	tried atomic.Bool
	// warned is the last handover warning of each MachineHealthCheck.
	warned map[types.UID]string
	// timerRefusals are the MachineHealthChecks on which the last pass could not save its timers.
	timerRefusals map[types.UID]targets.Refusal
	refused       refusalBackoff
	routine       routineBackoff
	retry         time.Duration
	forecast      forecast
	templates     templates.Cache
	// staleSince is when the first ended of the passes in a row that were stale, or zero.
	staleSince time.Time
	// slow is true when the last pass was.
	slow bool
	// calls counts those of Reconcile since its pass began, and is 0 while none runs.
	calls atomic.Int32
}

// Setup adds the controller to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager, concurrency int) error {
	return ctrl.NewControllerManagedBy(mgr).Named("machinehealthcheck").
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency, CacheSyncTimeout: startTimeout}).
		Watches(&clusterv1.Cluster{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(source.Func(r.Start)).
		Complete(r)
}

// Start runs once this replica leads, so that its caches begin after the old leader's last write.
func (r *Reconciler) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.lifetime, r.queue = ctx, queue
	err := r.Fleet.OnClusterChange(r.enqueue)
	if err == nil && r.DryRun {
		err = r.startTrial(ctx)
	}
	if err != nil {
		return fmt.Errorf("watching the management cluster: %w", err)
	}
	go func() {
		if r.Fleet.Run(ctx) != nil || r.Slots.Start(ctx, r.enqueue) != nil {
			return
		}
		if r.Schema != nil {
			r.Schema.Read(ctx, r.Applier.Client, r.Log)
			go r.Schema.Follow(ctx, r.Applier.Client, r.Log, r.SyncPeriod, func() { r.Fleet.EachCluster(r.enqueue) })
		}
		r.Log.Info("Checking Machines", "instance", r.Scope.Instance, "dryRun", r.DryRun)
		r.Metrics.Activate()
		close(r.Filled)
		if r.Failover != nil {
			r.Failover.Run(ctx, func() *clusterv1.MachineHealthCheck { return r.Fleet.ClaimedBy(r.Scope.Instance) }, func(available bool) {
				r.Metrics.SetFailover(available)
				r.Fleet.EachCluster(r.enqueue)
			})
		}
	}()
	return nil
}

func (r *Reconciler) enqueue(key types.NamespacedName) {
	if key.Name != "" {
		r.queue.Add(ctrl.Request{NamespacedName: key})
	}
}

func (r *Reconciler) connect(key types.NamespacedName, fields healthcheck.NodeFields) {
	r.Links.Start(r.lifetime, key, fields, func() { r.enqueue(key) })
}

// Reconcile returns no error, because the queue's own back-off would sleep through a deadline. A pass queues its Cluster again by itself.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.Filled:
	case <-ctx.Done():
		return ctrl.Result{RequeueAfter: maxRetry}, nil
	}
	stored, _ := r.clusters.LoadOrStore(request.NamespacedName, &cluster{routine: routineBackoff{}})
	c := stored.(*cluster)
	if c.calls.Add(1) > 1 {
		return ctrl.Result{}, nil
	}
	began, wasSlow, ended := r.Clock.Now(), c.slow, make(chan struct{})
	p := &pass{Reconciler: r, cluster: c, key: request.NamespacedName, wakeAt: began.Add(r.SyncPeriod)}
	go func() {
		defer close(ended)
		p.runAndBackOff()
		c.slow = r.Clock.Since(began) > slowPass
		if calledMeanwhile := c.calls.Swap(0) > 1; calledMeanwhile {
			r.queue.Add(request)
		} else if !p.gone {
			r.queue.AddAfter(request, max(p.wakeAt.Sub(r.Clock.Now()), time.Nanosecond))
		}
	}()
	if !wasSlow {
		select {
		case <-ended:
		case <-time.After(slowPass):
		}
	}
	return ctrl.Result{}, nil
}

func (p *pass) runAndBackOff() {
	ctx, cancel := context.WithTimeout(ctrl.LoggerInto(p.lifetime, p.Log.WithValues("Cluster", p.key.String())), passTimeout)
	defer cancel()
	err := p.run(ctx)
	p.Slots.EndPass(p.key, p.gathered, p.decided, err == nil && !p.stale)
	if p.gone {
		p.Links.Stop(p.key)
		p.forecast.cancel()
		p.Metrics.Forget(p.key)
		p.clusters.Delete(p.key)
		return
	}
	if err != nil && p.lifetime.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "The pass failed, and will be tried again")
	}
	if !p.stale {
		p.staleSince = time.Time{}
	} else if p.staleSince.IsZero() {
		p.staleSince = p.Clock.Now()
		p.wakeIn(staleTime)
	}
	if err != nil || p.stale {
		p.retry = min(max(2*p.retry, firstRetry), maxRetry)
		p.wakeIn(p.retry)
	} else {
		p.retry = 0
	}
}
