package connection

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const maxRetry = 10 * time.Second

// link keeps the connection to one workload cluster.
type link struct {
	*Links
	key    types.NamespacedName
	fields healthcheck.NodeFields
	notify func()
	stop   context.CancelFunc

	// failed takes the error of a live read, and proofWanted fires shortly before a deadline.
	failed      chan error
	proofWanted *time.Timer
	// watchCheckedAt outlasts each connection, which a proxy may end sooner.
	watchCheckedAt time.Time
	distrusted     atomic.Bool
	// failedRead is the client whose live read was the last to fail, or nil once one has worked.
	failedRead atomic.Pointer[workload.Nodes]
	connection atomic.Pointer[connection]
}

// connection is one reading of the kubeconfig Secret, and what it led to. It never changes.
type connection struct {
	nodes      *workload.Nodes
	kubeconfig [sha256.Size]byte
	clusterUID types.UID
	// store is nil until the Nodes are listed, and while the link is down.
	store *Store
	down  *workload.Problem
}

func (k *link) current() connection {
	if k == nil {
		return connection{}
	}
	return ptr.Deref(k.connection.Load(), connection{})
}

// run takes one failure for no outage: it may be an expired token, or a lost packet. It connects again at once, and the watch goes on where it was.
func (k *link) run(ctx context.Context) {
	defer forgetMetrics(k.key)
	k.watchCheckedAt = time.Now()
	var kubeconfig [sha256.Size]byte
	for failures := 0; ctx.Err() == nil; {
		c, problem := k.connect(ctx)
		if c.kubeconfig != kubeconfig {
			kubeconfig, failures = c.kubeconfig, 0
			k.failedRead.Store(nil)
		}
		failedBefore := k.failedRead.Load()
		if firstProbe := time.Now().Add(untilProbe()); problem == nil {
			k.connection.Store(&c)
			reportConnection(k.key, true)
			ctrl.Log.V(2).Info("Connected", "Cluster", k.key.String())
			k.notify()
			ended := k.follow(ctx, c)
			problem = c.nodes.Explain(ended)
			if readsKeepFailing := failedBefore != nil && k.failedRead.Load() == c.nodes; readsKeepFailing {
				failures++
			} else if !time.Now().Before(firstProbe) || errors.Is(ended, errSilent) {
				failures = 0
			}
		} else {
			failures++
		}
		if c.nodes != nil {
			c.nodes.Close()
		}
		if failures++; failures > 1 {
			k.beDown(ctx, problem, min(time.Duration(failures)*time.Second, maxRetry))
		}
	}
}

func (k *link) beDown(ctx context.Context, problem *workload.Problem, wait time.Duration) {
	if ctx.Err() != nil {
		return
	}
	if before := k.connection.Swap(&connection{down: problem}); before == nil || before.down == nil || *before.down != *problem {
		k.notify()
	}
	reportConnection(k.key, false)
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

func (k *link) readKubeconfig(ctx context.Context) (*rest.Config, [sha256.Size]byte, *workload.Problem) {
	secret := &corev1.Secret{}
	config, problem := workload.ReadKubeconfig(ctx, k.Secrets, k.key, secret)
	return config, sha256.Sum256(secret.Data["value"]), problem
}

func (k *link) connect(ctx context.Context) (c connection, problem *workload.Problem) {
	var config *rest.Config
	if config, c.kubeconfig, problem = k.readKubeconfig(ctx); problem != nil {
		return c, problem
	}
	k.Configure(config)
	nodes, err := workload.NewNodes(config, k.fields)
	if err == nil {
		nodes, err = k.Self.directly(ctx, nodes, config)
	}
	if err != nil {
		return c, workload.ConnectionFailed(config.Host, "cannot be addressed")
	}
	c.nodes = nodes
	if c.clusterUID, err = nodes.ClusterUID(ctx); err != nil {
		return c, nodes.Explain(err)
	}
	select {
	case <-k.failed:
	default:
	}
	if before := k.current(); before.store != nil && before.clusterUID == c.clusterUID && (c.clusterUID != "" || before.kubeconfig == c.kubeconfig) {
		c.store = before.store
		return c, nil
	}
	return k.withNewStore(ctx, c)
}

func (k *link) withNewStore(ctx context.Context, c connection) (connection, *workload.Problem) {
	list, err := c.nodes.List(ctx)
	if err != nil {
		return c, c.nodes.Explain(err)
	}
	c.store = NewStore(list, time.Now(), k.notify)
	return c, nil
}

// noteRead has the link connect again after a live read has failed. If it fails on the new connection too, that is an outage.
func (k *link) noteRead(ctx context.Context, c connection, err error) {
	switch {
	case err == nil:
		k.failedRead.Store(nil)
	case ctx.Err() == nil && k.current().nodes == c.nodes:
		k.failedRead.Store(c.nodes)
		select {
		case k.failed <- err:
		default:
		}
	}
}

// list brings the store up to date, and reports whether its watch had missed anything.
func (c connection) list(ctx context.Context) (missed bool, err error) {
	before := proof{c.store.progress().version, time.Now()}
	list, err := c.nodes.List(ctx)
	if err == nil && c.store.hasMoreThan(list) {
		// A proxy may have begun to send new requests to another cluster, and left the watch alone.
		err = c.sameCluster(ctx)
	}
	return err == nil && c.store.merge(list, before, time.Now()), err
}
