// Package workload reaches the workload clusters. Cluster API's clustercache makes, probes and
// renews each connection; the Node watch on top of it is ours, to know when it has broken.
package workload

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/trim"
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
	// Up to this size a list costs about as much as a get, and also confirms the breaker's count.
	smallCluster = 100
	maxGets      = 100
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
	// down is the last failure. It stands until a new watch has listed the Nodes.
	down *Problem
}

type secretState struct {
	server  string
	problem *Problem
}

// New connects to each Cluster that inScope accepts.
func New(ctx context.Context, mgr ctrl.Manager, userAgent string, inScope func(*clusterv1.Cluster) bool) (*Links, error) {
	l := &Links{links: map[types.NamespacedName]*link{}, secrets: map[types.NamespacedName]secretState{}}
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
	cluster := types.NamespacedName{Namespace: key.Namespace, Name: strings.TrimSuffix(key.Name, secretSuffix)}
	config, problem := ReadKubeconfig(ctx, v.Reader, cluster, secret)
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

// View returns a Cluster's cached Nodes. The first call starts a watch, which lasts until
// Stop or the end of ctx, and calls notify when a Node changes in more than its heartbeat.
func (l *Links) View(ctx context.Context, cluster *clusterv1.Cluster, notify func()) targets.Workload {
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
		k.drop(&Problem{v1beta1.ConnectionFailedReason, "No connection is made until the Cluster's infrastructure is provisioned"})
	case failing && secret.problem != nil:
		k.drop(secret.problem)
	case failing:
		k.drop(connectionFailed(secret.server, "does not answer, or refuses the credentials of the kubeconfig Secret"))
	case err != nil:
		k.drop(k.down)
	case k.watch != nil && k.watch.failure.Load() != nil && time.Since(k.watch.started) < RetryInterval:
		k.down = k.watch.failure.Load()
	case k.watch == nil || k.watch.config != config || k.watch.failure.Load() != nil:
		if k.watch != nil && k.watch.failure.Load() != nil {
			k.down = k.watch.failure.Load()
		}
		k.drop(k.down)
		if k.watch, err = startWatch(ctx, config, notify); err != nil {
			k.down = connectionFailed(config.Host, "cannot be addressed")
		}
	case k.watch.store.view() != nil:
		k.down = nil
		return targets.Workload{Link: targets.LinkUp, Nodes: k.watch.store.view()}
	case time.Since(k.watch.started) > syncTimeout:
		k.drop(connectionFailed(config.Host, "does not finish listing its Nodes"))
	}
	return Down(k.down)
}

// Down returns the view of a cluster that cannot be read. Without a problem, it is still connecting.
func Down(problem *Problem) targets.Workload {
	if problem == nil {
		return targets.Workload{Link: targets.LinkConnecting}
	}
	return targets.Workload{Link: targets.LinkDown, Reason: problem.Reason, Message: problem.Message}
}

func (k *link) drop(why *Problem) {
	if k.watch != nil {
		k.watch.stop()
	}
	k.watch, k.down = nil, why
}

// Confirm replaces the cached Nodes that needs names with live ones. If it cannot, the link is down.
func (l *Links) Confirm(ctx context.Context, key types.NamespacedName, view *targets.Workload, needs targets.Needs) {
	if !needs.AllNodes && len(needs.Nodes) == 0 {
		return
	}
	l.mu.Lock()
	k := l.links[key]
	l.mu.Unlock()
	if err := confirm(ctx, k.watch.Nodes, view, needs); err != nil {
		k.down = k.watch.Explain(err)
		k.watch.fail(k.down)
		*view = Down(k.down)
	}
}

func confirm(ctx context.Context, nodes *Nodes, view *targets.Workload, needs targets.Needs) error {
	if !needs.AllNodes && len(view.Nodes) > smallCluster && len(needs.Nodes) <= maxGets {
		live, err := nodes.get(ctx, needs.Nodes)
		if err != nil {
			return err
		}
		current := true
		for name, node := range live {
			cached := view.Nodes[name]
			current = current && (node == nil && cached == nil || node != nil && cached != nil && trim.SameNode(node, cached))
		}
		// A cache that is wrong about one Node may be wrong about the breaker's count.
		if current {
			view.Confirmed = view.Confirmed.Union(sets.New(needs.Nodes...))
			return nil
		}
	}
	live, err := nodes.List(ctx)
	view.Nodes, view.Listed = live, true
	return err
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
