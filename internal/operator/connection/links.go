// Package connection keeps a connection to each workload cluster. Cluster API's clustercache makes,
// probes and renews it; the Node watch on top is ours, to know when it has broken.
package connection

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// RetryInterval is how soon a link that is not up is looked at again. Looking makes no request.
	RetryInterval = 2 * time.Second
	// clustercache probes at this interval, and is told to reconnect at it too.
	probeInterval = 10 * time.Second
	syncTimeout   = time.Minute
	// An unreachable cluster blocks one of clustercache's workers for 5 s.
	connectWorkers = 100
)

// Links holds the connection to each workload cluster.
type Links struct {
	cache clustercache.ClusterCache

	mu    sync.Mutex
	links map[types.NamespacedName]*link
	// secrets holds what the last reading of each kubeconfig Secret showed.
	secrets map[types.NamespacedName]secretState
}

// link is touched only by its Cluster's pass.
type link struct {
	wanted time.Time
	watch  *nodeWatch
	// down is the last failure. It is kept until a new watch has listed the Nodes.
	down *workload.Problem
}

type secretState struct {
	server  string
	problem *workload.Problem
}

// Over uses connections that the caller keeps.
func Over(cache clustercache.ClusterCache) *Links {
	return &Links{cache: cache, links: map[types.NamespacedName]*link{}, secrets: map[types.NamespacedName]secretState{}}
}

// New connects to each Cluster that inScope accepts.
func New(ctx context.Context, mgr ctrl.Manager, userAgent string, inScope func(*clusterv1.Cluster) bool) (*Links, error) {
	l := Over(nil)
	var err error
	l.cache, err = clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient:  vettedSecrets{mgr.GetAPIReader(), l},
		ClusterFilter: inScope,
		Client:        clustercache.ClientOptions{UserAgent: userAgent},
	}, controller.Options{MaxConcurrentReconciles: connectWorkers})
	if tunable, ok := l.cache.(interface{ SetConnectionCreationRetryInterval(time.Duration) }); ok {
		tunable.SetConnectionCreationRetryInterval(probeInterval)
	}
	return l, err
}

// vettedSecrets lets clustercache see only kubeconfigs that are safe to use, and keeps the
// reason for a refusal, which clustercache would only log.
type vettedSecrets struct {
	client.Reader
	links *Links
}

func (v vettedSecrets) Get(ctx context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	secret, ok := object.(*corev1.Secret)
	if !ok {
		return fmt.Errorf("expected to read a Secret, not %T", object)
	}
	cluster := types.NamespacedName{Namespace: key.Namespace, Name: strings.TrimSuffix(key.Name, workload.SecretSuffix)}
	config, problem := workload.ReadKubeconfig(ctx, v.Reader, cluster, secret)
	v.links.mu.Lock()
	defer v.links.mu.Unlock()
	if problem != nil {
		v.links.secrets[cluster] = secretState{problem: problem}
		return problem
	}
	v.links.secrets[cluster] = secretState{server: config.Host}
	return nil
}

// Source tells of each Cluster that connects, disconnects or fails a probe.
func (l *Links) Source() source.Source {
	return l.cache.GetClusterSource("mhc-manager", func(_ context.Context, cluster client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
	}, clustercache.WatchForProbeFailure(probeInterval), clustercache.WatchForProbeFailure(2*probeInterval))
}

// View returns a Cluster's cached Nodes. The first call starts a watch, which lasts until Stop,
// the end of ctx or a call for other fields. It calls notify when one of a Node's fields changes.
func (l *Links) View(ctx context.Context, cluster *clusterv1.Cluster, fields healthcheck.NodeFields, notify func()) targets.Workload {
	key := client.ObjectKeyFromObject(cluster)
	l.mu.Lock()
	k, secret := l.links[key], l.secrets[key]
	if k == nil {
		k = &link{wanted: time.Now()}
		l.links[key] = k
	}
	l.mu.Unlock()

	config, err := l.cache.GetRESTConfig(ctx, key)
	switch failing := l.cache.GetHealthCheckingState(ctx, key).ConsecutiveFailures > 0; {
	case err != nil && !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) && time.Since(k.wanted) > probeInterval:
		k.drop(&workload.Problem{Reason: v1beta1.ConnectionFailedReason, Message: "No connection is made until the Cluster's infrastructure is provisioned"})
	case failing && secret.problem != nil:
		k.drop(secret.problem)
	case failing:
		k.drop(workload.ConnectionFailed(secret.server, "does not answer, or refuses the credentials of the kubeconfig Secret"))
	case err != nil:
		k.drop(k.down)
	case k.watch != nil && k.watch.failure.Load() != nil && time.Since(k.watch.started) < RetryInterval:
		k.down = k.watch.failure.Load()
	case k.watch == nil || k.watch.config != config || k.watch.Fields != fields || k.watch.failure.Load() != nil:
		if k.watch != nil && k.watch.failure.Load() != nil {
			k.down = k.watch.failure.Load()
		}
		k.drop(k.down)
		if k.watch, err = startWatch(ctx, config, fields, notify); err != nil {
			k.down = workload.ConnectionFailed(config.Host, "cannot be addressed")
		}
	case k.watch.store.view() != nil:
		k.down = nil
		return targets.Workload{Link: targets.LinkUp, Nodes: k.watch.store.view()}
	case time.Since(k.watch.started) > syncTimeout:
		k.drop(workload.ConnectionFailed(config.Host, "does not finish listing its Nodes"))
	}
	return workload.Down(k.down)
}

func (k *link) drop(why *workload.Problem) {
	if k.watch != nil {
		k.watch.stop()
	}
	k.watch, k.down = nil, why
}

// Confirm replaces the cached Nodes that needs names with live ones. If it cannot, the link is down.
func (l *Links) Confirm(ctx context.Context, key types.NamespacedName, view *targets.Workload, needs targets.Needs) {
	l.mu.Lock()
	k := l.links[key]
	l.mu.Unlock()
	if err := k.watch.Confirm(ctx, view, needs); err != nil {
		k.down = k.watch.Explain(err)
		k.watch.fail(k.down)
		*view = workload.Down(k.down)
	}
}

// Stop ends a Cluster's Node watch. With gone, it also forgets what is known of its Secret.
func (l *Links) Stop(key types.NamespacedName, gone bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.links[key]; k != nil {
		k.drop(nil)
		delete(l.links, key)
	}
	if gone {
		delete(l.secrets, key)
	}
}
