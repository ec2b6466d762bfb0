package operator

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// limitedByKind lists each kind's metadata through a client of its own. One client has a rate limiter
// for each kind, but a single one for all metadata, and a repair lists that of four kinds.
type limitedByKind struct {
	client.Client
	another func() (client.Client, error)

	mu      sync.Mutex
	listers map[schema.GroupVersionKind]client.Client
}

func newClient(config *rest.Config, options client.Options) (*limitedByKind, error) {
	c := &limitedByKind{another: func() (client.Client, error) { return client.New(config, options) }, listers: map[schema.GroupVersionKind]client.Client{}}
	var err error
	c.Client, err = c.another()
	return c, err
}

func (c *limitedByKind) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	metadata, ok := list.(*metav1.PartialObjectMetadataList)
	if !ok {
		return c.Client.List(ctx, list, options...)
	}
	lister, err := c.listerOf(metadata.GroupVersionKind())
	if err != nil {
		return err
	}
	return lister.List(ctx, list, options...)
}

func (c *limitedByKind) listerOf(kind schema.GroupVersionKind) (client.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.listers[kind] == nil {
		lister, err := c.another()
		if err != nil {
			return nil, err
		}
		c.listers[kind] = lister
	}
	return c.listers[kind], nil
}
