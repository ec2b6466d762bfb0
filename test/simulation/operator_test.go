package simulation

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/operator/policystatus"
	"github.com/mhc-manager/mhc-manager/internal/operator/reconciler"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// operator is the real one, with its caches, its Node watch and its writes, wired to a World.
type operator struct {
	world    *world.World
	oracle   *oracle.Oracle
	coverage coverage
	metrics  *metrics.Metrics
	kill     func()
}

// controller is what controller-runtime's manager would run.
type controller interface {
	reconcile.Reconciler
	Start(context.Context, workqueue.TypedRateLimitingInterface[ctrl.Request]) error
}

func (o *operator) Start() {
	ctx, kill := context.WithCancel(klog.NewContext(context.Background(), logr.Discard()))
	management, clusters := o.world.Client(), &clusterCache{}
	caches := fleet.New(management, clusters, world.Namespace, true)
	inScope, err := labels.Parse("!" + world.OutOfScopeLabel)
	utilruntime.Must(err)
	links := &connection.Links{Secrets: management, Configure: func(config *rest.Config) { config.Transport = o.world }}
	o.metrics, o.kill = metrics.New(false), kill
	checker := &reconciler.Reconciler{
		Fleet: caches, Links: links, Metrics: o.metrics, Scope: handover.Scope{Instance: "default", Clusters: inScope}, Clock: clock.RealClock{},
		Applier: &remediation.Applier{Client: management, Memory: caches, Recorder: recorder{operator: o}},
		Options: healthcheck.Options{HistoryMaxAge: 30 * 24 * time.Hour, HistoryMaxCount: world.HistoryMaxCount}, SyncPeriod: 10 * time.Minute,
		Log: logr.New(log{o.coverage, o}), Filled: make(chan struct{}),
	}
	queue := run(ctx, checker)
	run(ctx, &policystatus.Reconciler{Client: management, Fleet: caches, Filled: checker.Filled})
	enqueue := func() {
		queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{Namespace: world.Namespace, Name: world.ClusterName}})
	}
	clusters.follow(ctx, o.world, enqueue)
	started := o.world.Faults.Begin(world.OperatorStarting)
	go func() {
		select {
		case <-checker.Filled:
		case <-ctx.Done():
		}
		o.world.Locked(started)
	}()
}

func (o *operator) Kill() { o.kill() }

func run(ctx context.Context, c controller) workqueue.TypedRateLimitingInterface[ctrl.Request] {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](5*time.Millisecond, 1000*time.Second))
	utilruntime.Must(c.Start(ctx, queue))
	context.AfterFunc(ctx, queue.ShutDown)
	go func() {
		for request, ended := queue.Get(); !ended && ctx.Err() == nil; request, ended = queue.Get() {
			result, err := c.Reconcile(ctx, request)
			if err != nil {
				queue.AddRateLimited(request)
			} else if queue.Forget(request); result.RequeueAfter > 0 {
				queue.AddAfter(request, result.RequeueAfter)
			}
			queue.Done(request)
		}
	}()
	return queue
}

func (o *operator) scrape() []oracle.Sample {
	registry := prometheus.NewRegistry()
	registry.MustRegister(o.metrics)
	families, err := registry.Gather()
	utilruntime.Must(err)
	var samples []oracle.Sample
	for _, family := range families {
		for _, metric := range family.Metric {
			sample := oracle.Sample{Name: family.GetName(), Labels: map[string]string{}, Value: metric.GetGauge().GetValue()}
			for _, label := range metric.Label {
				sample.Labels[label.GetName()] = label.GetValue()
			}
			samples = append(samples, sample)
		}
	}
	return samples
}

// log shows the oracle each error, since a pass recovers from a panic and only logs it.
type log struct {
	coverage
	operator *operator
}

func (l log) WithValues(...any) logr.LogSink { return l }
func (l log) WithName(string) logr.LogSink   { return l }

func (l log) Error(err error, _ string, _ ...any) {
	l.operator.world.Locked(func() { l.operator.oracle.SeeError(err) })
}

type recorder struct {
	record.EventRecorder
	operator *operator
}

func (r recorder) Event(_ runtime.Object, eventType, reason, message string) {
	r.operator.world.Locked(func() { r.operator.oracle.SeeEvent(eventType, reason, message) })
}

// clusterCache stands in for the manager's cache of Clusters, which is filled before any controller runs.
type clusterCache struct {
	client.Reader
	cluster atomic.Pointer[clusterv1.Cluster]
}

func (c *clusterCache) follow(ctx context.Context, w *world.World, changed func()) {
	c.cluster.Store(world.Get[clusterv1.Cluster](w.Management, world.ClusterName))
	events := w.Management.Watch(world.ClusterKind)
	go func() {
		defer events.Stop()
		for {
			select {
			case event := <-events.ResultChan():
				c.cluster.Store(event.Object.(*clusterv1.Cluster))
				changed()
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (c *clusterCache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	cluster := c.cluster.Load()
	if cluster == nil {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "clusters"}, key.Name)
	}
	cluster.DeepCopyInto(into.(*clusterv1.Cluster))
	return nil
}
