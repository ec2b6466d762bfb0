package simulation

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/operator/policystatus"
	"github.com/mhc-manager/mhc-manager/internal/operator/reconciler"
	"github.com/mhc-manager/mhc-manager/internal/operator/slots"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// operator is the real one, with its caches, its Node watches and its writes, wired to a Fleet.
type operator struct {
	*world.Instance
	fleet    *world.Fleet
	judge    *oracle.Fleet
	coverage coverage
	metrics  *metrics.Metrics
	kill     func()
}

// install gives each instance its operator. scrape returns the series of them all.
func install(f *world.Fleet, judge *oracle.Fleet) (reached coverage, scrape func() []oracle.Sample) {
	reached = coverage{&sync.Map{}}
	for _, instance := range f.Instances {
		instance.Operator = &operator{Instance: instance, fleet: f, judge: judge, coverage: reached}
	}
	return reached, func() (samples []oracle.Sample) {
		for _, instance := range f.Instances {
			samples = append(samples, instance.Operator.(*operator).scrape()...)
		}
		return samples
	}
}

// controller is what controller-runtime's manager would run.
type controller interface {
	reconcile.Reconciler
	Start(context.Context, workqueue.TypedRateLimitingInterface[ctrl.Request]) error
}

func (o *operator) Start() {
	ctx, kill := context.WithCancel(klog.NewContext(context.Background(), logr.Discard()))
	management, clusters, logger := o.fleet.Client(o.Name), &clusterCache{}, logr.New(log{o.coverage, o})
	caches := fleet.New(management, clusters, o.Namespace, true)
	inScope, err := labels.Parse("!" + world.OutOfScopeLabel + "," + world.InstanceLabel + "=" + o.Name)
	utilruntime.Must(err)
	links := &connection.Links{Secrets: management, Configure: func(config *rest.Config) { config.Transport = o.fleet }}
	o.metrics, o.kill = metrics.New(false), kill
	checker := &reconciler.Reconciler{
		Fleet: caches, Links: links, Metrics: o.metrics, Scope: handover.Scope{Instance: o.Name, Clusters: inScope}, Clock: clock.RealClock{},
		Applier: &remediation.Applier{Client: management, Memory: caches, Recorder: recorder{operator: o}},
		Slots:   &slots.Keeper{Client: management, Fleet: caches, Instance: o.Name, Namespace: o.Namespace, Log: logger},
		Options: healthcheck.Options{HistoryMaxAge: 30 * 24 * time.Hour, HistoryMaxCount: world.HistoryMaxCount}, SyncPeriod: 10 * time.Minute,
		// One turn, so that even a few Clusters come to wait for it.
		Turns: reconciler.NewTurns(1), Log: logger, Filled: make(chan struct{}),
	}
	queue := run(ctx, checker)
	run(ctx, &policystatus.Reconciler{Client: management, Fleet: caches, Filled: checker.Filled})
	ofFleet := run(ctx, &policystatus.FleetReconciler{Client: management, Fleet: caches, Namespace: o.Namespace, Metrics: o.metrics, Filled: checker.Filled})
	var started []func()
	for _, w := range o.fleet.Worlds {
		if o.Namespace == "" || o.Namespace == w.Namespace {
			clusters.follow(ctx, w, func() {
				queue.Add(ctrl.Request{NamespacedName: types.NamespacedName{Namespace: w.Namespace, Name: world.ClusterName}})
				ofFleet.Add(ctrl.Request{})
			})
		}
		if w.Instance == o.Instance {
			started = append(started, w.Faults.Begin(world.OperatorStarting))
		}
	}
	go func() {
		select {
		case <-checker.Filled:
		case <-ctx.Done():
		}
		for _, end := range started {
			o.fleet.Locked(end)
		}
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
	l.operator.fleet.Locked(func() { l.operator.judge.In("").SeeError(err) })
}

type recorder struct {
	record.EventRecorder
	operator *operator
}

func (r recorder) Event(object runtime.Object, eventType, reason, message string) {
	r.operator.fleet.Locked(func() {
		r.operator.judge.In(object.(client.Object).GetNamespace()).SeeEvent(eventType, reason, message)
	})
}
