package connection

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	probeInterval = 10 * time.Second
	// The watch has to prove itself at this interval. An idle one gets a bookmark each minute, so the Nodes are listed only after maxSilence.
	proofInterval = 30 * time.Second
	maxSilence    = 90 * time.Second
)

var (
	errChanged = errors.New("the kubeconfig Secret, or the cluster behind it, has changed")
	errSilent  = errors.New("the watch delivers no events")
)

// follow watches and probes until one of them fails.
func (k *link) follow(ctx context.Context, c connection) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return k.watch(ctx, c) })
	group.Go(func() error { return k.probe(ctx, c) })
	return group.Wait()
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

func (k *link) probe(ctx context.Context, c connection) error {
	probes := time.NewTicker(probeInterval)
	defer probes.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case err = <-k.failed:
		case <-probes.C:
			err = k.sameCluster(ctx, c)
		case <-k.proofWanted.C:
			err = c.askForProof(ctx)
		case <-k.proofs.C:
			err = c.checkWatch(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (k *link) sameCluster(ctx context.Context, c connection) error {
	uid, err := c.nodes.ClusterUID(ctx)
	if reportProbe(k.key, err == nil); err != nil {
		return err
	}
	kubeconfig := c.kubeconfig
	if k.distrusted.Load() {
		if _, stored, problem := k.readKubeconfig(ctx); problem == nil {
			kubeconfig = stored
		}
	}
	if uid != c.clusterUID || kubeconfig != c.kubeconfig {
		return errChanged
	}
	return nil
}

func (c connection) askForProof(ctx context.Context) error {
	asked := time.Now()
	version, err := c.nodes.Version(ctx)
	if err == nil {
		c.store.expect(proof{version, asked})
	}
	return err
}

// checkWatch finds a watch that is open and delivers nothing, as behind a proxy that buffers. Lists then stand in for it.
func (c connection) checkWatch(ctx context.Context) error {
	before := c.store.progress()
	if !before.silent && time.Since(before.currentAt) < maxSilence && time.Since(before.heardAt) < maxSilence {
		return c.askForProof(ctx)
	}
	missed, err := c.list(ctx)
	if err == nil && missed && time.Since(c.store.progress().heardAt) >= maxSilence {
		c.store.noteSilence()
		return errSilent
	}
	return err
}
