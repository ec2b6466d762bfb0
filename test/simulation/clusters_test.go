package simulation

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// clusterCache stands in for the manager's cache of Clusters, which is filled before any controller runs.
type clusterCache struct {
	byNamespace sync.Map
}

func (c *clusterCache) follow(ctx context.Context, w *world.World, changed func()) {
	if cluster := world.Get[clusterv1.Cluster](w.Management, world.ClusterName); cluster != nil {
		c.byNamespace.Store(w.Namespace, cluster)
	}
	events := w.Management.Watch(world.ClusterKind)
	go func() {
		defer events.Stop()
		for {
			select {
			case event := <-events.ResultChan():
				c.byNamespace.Store(w.Namespace, event.Object)
				changed()
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (c *clusterCache) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	cluster, found := c.byNamespace.Load(key.Namespace)
	if !found {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "clusters"}, key.Name)
	}
	cluster.(*clusterv1.Cluster).DeepCopyInto(into.(*clusterv1.Cluster))
	return nil
}

func (c *clusterCache) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	list := into.(*clusterv1.ClusterList)
	for _, cluster := range c.byNamespace.Range {
		list.Items = append(list.Items, *cluster.(*clusterv1.Cluster))
	}
	return nil
}
