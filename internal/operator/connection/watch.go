package connection

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// follow watches and probes until one of them fails.
func (k *link) follow(ctx context.Context, c connection) error {
	ctx, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { end(k.watch(ctx, c)) })
	end(k.probe(ctx, c))
	watching.Wait()
	return context.Cause(ctx)
}

func (k *link) watch(ctx context.Context, c connection) error {
	for {
		began := time.Now()
		events, err := c.nodes.Watch(ctx, c.store.progress().version)
		if err == nil {
			err = k.receive(ctx, c, events)
		}
		switch {
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			// What has happened since cannot be had any more, so a new store begins.
			k.connection.Store(&connection{})
			return err
		case err != nil:
			return err
		case time.Since(began) < time.Second:
			return errors.New("the watch ends at once")
		}
	}
}

func (k *link) receive(ctx context.Context, c connection, events watch.Interface) error {
	defer events.Stop()
	for event := range events.ResultChan() {
		node, isNode := event.Object.(*corev1.Node)
		if !isNode {
			return apierrors.FromObject(event.Object)
		}
		k.fields.Trim(node)
		c.store.See(event.Type, node, time.Now())
	}
	return ctx.Err()
}
