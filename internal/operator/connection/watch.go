package connection

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// nodeWatch is one unbroken view of a cluster's Nodes. It ends at its first failure, so
// that a cache which has missed events is never taken for the truth.
type nodeWatch struct {
	*workload.Nodes
	config  *rest.Config
	store   *nodeStore
	started time.Time
	stop    context.CancelFunc
	failure atomic.Pointer[workload.Problem]
}

func startWatch(ctx context.Context, config *rest.Config, fields healthcheck.NodeFields, notify func()) (*nodeWatch, error) {
	nodes, err := workload.NewNodes(config, fields)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &nodeWatch{Nodes: nodes, config: config, started: time.Now(), stop: stop, store: &nodeStore{fields: fields, notify: notify}}
	failOn := func(err error) {
		if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			w.fail(w.Explain(err))
			notify()
		}
	}

	source := nodes.ListWatch()
	reflector := cache.NewReflector(trim.Source(&cache.ListWatch{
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
	}, w.store.Transformer()), &corev1.Node{}, w.store, 0)
	go func() {
		reflector.RunWithContext(ctx)
		nodes.Close()
	}()
	return w, nil
}

func (w *nodeWatch) fail(problem *workload.Problem) {
	w.failure.CompareAndSwap(nil, problem)
	w.stop()
}
