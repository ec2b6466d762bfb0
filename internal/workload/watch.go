package workload

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/mhc-manager/mhc-manager/internal/trim"
)

// nodeWatch is one unbroken view of a cluster's Nodes. It ends at its first failure, so
// that a cache which has missed events is never taken for the truth.
type nodeWatch struct {
	*Nodes
	config   *rest.Config
	informer cache.SharedIndexInformer
	started  time.Time
	stop     context.CancelFunc
	failure  atomic.Pointer[Problem]
}

func startWatch(ctx context.Context, config *rest.Config, notify func()) (*nodeWatch, error) {
	nodes, err := NewNodes(config)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &nodeWatch{Nodes: nodes, config: config, started: time.Now(), stop: stop}
	failOn := func(err error) {
		if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			w.fail(w.Explain(err))
			notify()
		}
	}

	source := cache.NewListWatchFromClient(nodes.client, "nodes", "", fields.Everything())
	w.informer = trim.Informer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContext(ctx, options)
			failOn(err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source.WatchWithContext(ctx, options)
			// An older API server refuses a streamed list, and gets a plain one next.
			if status := apierrors.APIStatus(nil); options.SendInitialEvents == nil || !errors.As(err, &status) {
				failOn(err)
			}
			return events, err
		},
	}, &corev1.Node{}, nil, trim.With(trim.Node))

	if _, err := w.informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(_ any, initial bool) {
			if !initial {
				notify()
			}
		},
		UpdateFunc: func(before, after any) {
			if !trim.SameNode(before.(*corev1.Node), after.(*corev1.Node)) {
				notify()
			}
		},
		DeleteFunc: func(any) { notify() },
	}); err != nil {
		stop()
		return nil, err
	}
	go func() {
		w.informer.RunWithContext(ctx)
		utilnet.CloseIdleConnectionsFor(nodes.client.Client.Transport)
	}()
	go func() {
		select {
		case <-w.informer.HasSyncedChecker().Done():
			notify()
		case <-ctx.Done():
		}
	}()
	return w, nil
}

func (w *nodeWatch) fail(problem *Problem) {
	w.failure.CompareAndSwap(nil, problem)
	w.stop()
}

func (w *nodeWatch) cached() map[string]*corev1.Node {
	items := w.informer.GetStore().List()
	nodes := make(map[string]*corev1.Node, len(items))
	for _, item := range items {
		node := item.(*corev1.Node)
		nodes[node.Name] = node
	}
	return nodes
}
