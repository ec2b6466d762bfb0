package fleet

import (
	"context"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
)

// PausedPools follows the pauses of MachineDeployments, which the built-in controller ignores.
// Only a failover or a handback asks, so its watch begins with the first question.
type PausedPools struct {
	pools   store[*metav1.PartialObjectMetadata]
	start   sync.Once
	failure atomic.Pointer[error]
	// settled is called when the watch has first worked or failed.
	settled func()
}

func newPausedPools(live client.WithWatch, namespace string) *PausedPools {
	p := &PausedPools{}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineDeploymentList"))
	p.pools.groupOf = func(pool *metav1.PartialObjectMetadata) types.NamespacedName { return clusterByLabel(pool) }
	p.pools.informer = trim.Informer(listWatch(live, namespace, list), &metav1.PartialObjectMetadata{}, p.pools.indexers(), trim.With(trimPool))
	// It fails only on an informer that has started.
	_ = p.pools.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if cache.DefaultWatchErrorHandler(ctx, r, err); p.failure.Swap(&err) == nil {
			p.settled()
		}
	})
	return p
}

func trimPool(pool *metav1.PartialObjectMetadata) {
	kept := metav1.ObjectMeta{
		Namespace: pool.Namespace, Name: pool.Name, ResourceVersion: pool.ResourceVersion,
		Labels: map[string]string{clusterv1.ClusterNameLabel: pool.Labels[clusterv1.ClusterNameLabel]},
	}
	if isPaused(pool) {
		kept.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	}
	pool.ObjectMeta = kept
}

func isPaused(pool *metav1.PartialObjectMetadata) bool {
	return metav1.HasAnnotation(pool.ObjectMeta, clusterv1.PausedAnnotation)
}

func samePause(before, after *metav1.PartialObjectMetadata) bool {
	return isPaused(before) == isPaused(after) && clusterByLabel(before) == clusterByLabel(after)
}

// Of names a Cluster's paused MachineDeployments. It returns nil while they are being listed, and with an error. The watch ends with lifetime.
func (p *PausedPools) Of(lifetime context.Context, cluster types.NamespacedName) (sets.Set[string], error) {
	p.start.Do(func() {
		go p.pools.informer.RunWithContext(lifetime)
		go func() {
			if cache.WaitForCacheSync(lifetime.Done(), p.pools.informer.HasSynced) {
				p.settled()
			}
		}()
	})
	if !p.pools.informer.HasSynced() {
		if failure := p.failure.Load(); failure != nil {
			return nil, *failure
		}
		return nil, nil
	}
	paused := sets.New[string]()
	for _, pool := range p.pools.list(cluster) {
		if isPaused(pool) {
			paused.Insert(pool.Name)
		}
	}
	return paused, nil
}
