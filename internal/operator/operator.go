// Package operator wires mhc-manager together.
package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/flags"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/operator/failover"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/lease"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/operator/policystatus"
	"github.com/mhc-manager/mhc-manager/internal/operator/reconciler"
	"github.com/mhc-manager/mhc-manager/internal/operator/schema"
	"github.com/mhc-manager/mhc-manager/internal/operator/slots"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/version"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
)

const requestTimeout = 15 * time.Second

// Run works until ctx ends.
func Run(ctx context.Context, o *Options) error {
	scope, err := o.scope()
	if err = errors.Join(err, o.validate(), setUpLogging(o.logFormat, o.verbosity)); err != nil {
		return err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("no management cluster to connect to; set --kubeconfig: %w", err)
	}
	config.QPS, config.Burst, config.UserAgent = o.qps, o.burst, "mhc-manager/"+version.String()

	ourKinds, err := preflight(config)
	if err != nil {
		return err
	}
	if !ourKinds && !o.dryRun {
		return errors.New("the kinds of healthcheck.cluster.x-k8s.io are not installed: run `kubectl apply -k config/crd`")
	}
	mgr, mayWrite, err := newManager(config, o)
	if err != nil {
		return err
	}
	if err := addControllers(ctx, mgr, o, scope, mayWrite); err != nil {
		return err
	}
	ctrl.Log.Info("Starting mhc-manager", "version", version.String())
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, o *Options) (ctrl.Manager, func() bool, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)); err != nil {
		return nil, nil, err
	}
	_, diagnostics, err := flags.GetManagerOptions(o.diagnostics)
	if err != nil {
		return nil, nil, fmt.Errorf("the --tls flags are not valid: %w", err)
	}
	// It sets klog's level, which our logger does not follow.
	delete(diagnostics.ExtraHandlers, "/debug/flags/v")
	options := ctrl.Options{
		Scheme:                 scheme,
		Metrics:                *diagnostics,
		HealthProbeBindAddress: o.healthAddress,
		PprofBindAddress:       o.profilerAddress,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
	}
	if o.namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{o.namespace: {}}
	}

	mayWrite := func() bool { return !o.dryRun }
	// A dry run takes no Lease, which would be a write.
	if o.leaderElect && !o.dryRun {
		lock, err := newLock(config, o)
		if err != nil {
			return nil, nil, err
		}
		mayWrite = lock.Held
		options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
		options.LeaderElectionResourceLockInterface, options.LeaderElectionID = lock, claim.LeaseName(o.instance)
		options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &o.leaseDuration, &o.renewDeadline, &o.retryPeriod
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, nil, err
	}
	return mgr, mayWrite, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}

func newLock(config *rest.Config, o *Options) (*lease.Lock, error) {
	config = rest.CopyConfig(config)
	// One request that hangs must not use up the whole deadline.
	config.Timeout = max(o.renewDeadline/2, time.Second)
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	return &lease.Lock{Validity: o.renewDeadline, LapsesAfter: o.failoverAfter, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: o.leaseNamespace, Name: claim.LeaseName(o.instance)},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
		Labels:     map[string]string{"app.kubernetes.io/name": "mhc-manager"},
	}}, nil
}

func addControllers(ctx context.Context, mgr ctrl.Manager, o *Options, scope handover.Scope, mayWrite func() bool) error {
	watcher, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	guarded := rest.CopyConfig(mgr.GetConfig())
	guarded.Timeout = requestTimeout
	guarded.Wrap(lease.Guard(mayWrite))
	crds := schema.New()
	guarded.WarningHandlerWithContext = crds
	writer, err := newClient(guarded, client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), FieldOwner: claim.FieldManager})
	if err != nil {
		return err
	}
	withdrawer, err := writer.another()
	if err != nil {
		return err
	}
	// The default lets an object have 25 events and then one in 5 minutes, which would hide the one that matters.
	events := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(event *corev1.Event) string { return string(event.InvolvedObject.UID) + event.Reason },
		QPS:         0.2, LRUCacheSize: 1024,
	}))
	if !o.dryRun {
		core, err := coreclient.NewForConfig(guarded)
		if err != nil {
			return err
		}
		events.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: core.Events("")})
	}

	links := &connection.Links{Secrets: writer, Self: connection.OwnPod(mgr.GetConfig()), Configure: func(config *rest.Config) { config.UserAgent = guarded.UserAgent }}
	ctrlmetrics.Registry.MustRegister(connection.Collectors()...)
	caches := fleet.New(watcher, mgr.GetCache(), o.namespace, !o.dryRun)
	checker := &reconciler.Reconciler{
		Fleet: caches, Links: links, Metrics: metrics.New(o.dryRun), Scope: scope, Clock: clock.RealClock{}, Turns: reconciler.NewTurns(o.qps),
		Applier:    &remediation.Applier{Client: writer, Withdrawer: withdrawer, Memory: caches, Recorder: events.NewRecorder(mgr.GetScheme(), corev1.EventSource{Component: "mhc-manager"})},
		Options:    healthcheck.Options{HistoryMaxAge: o.historyMaxAge, HistoryMaxCount: o.historyMaxCount},
		SyncPeriod: o.syncPeriod, DryRun: o.dryRun, Log: ctrl.Log, Filled: make(chan struct{}),
	}
	if checker.Slots = (&slots.Trial{}); !o.dryRun {
		checker.Schema = crds
		checker.Slots = &slots.Keeper{Client: writer, Fleet: caches, Instance: o.instance, Namespace: o.namespace, Log: ctrl.Log}
	}
	if o.failoverAfter > 0 && !o.dryRun {
		checker.Failover = &failover.Failover{
			After: o.failoverAfter, LeaseDuration: o.leaseDuration, Client: writer, Log: ctrl.Log,
			Lease: types.NamespacedName{Namespace: o.leaseNamespace, Name: claim.LeaseName(o.instance)},
		}
	}
	if err := errors.Join(ctrlmetrics.Registry.Register(checker.Metrics), checker.Setup(mgr, o.concurrency)); err != nil || o.dryRun {
		return err
	}
	return errors.Join(
		(&policystatus.Reconciler{Client: writer, Fleet: caches, Filled: checker.Filled}).Setup(mgr),
		(&policystatus.FleetReconciler{Client: writer, Fleet: caches, Namespace: o.namespace, Metrics: checker.Metrics, Filled: checker.Filled}).Setup(mgr))
}
