package connection

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	probeInterval = 10 * time.Second
	// Deadlines fall on whole seconds, and their repairs come first.
	probeOffset = 250 * time.Millisecond
	// The watch has to prove itself at this interval. An idle one gets a bookmark each minute, so the Nodes are listed only after maxSilence.
	proofInterval = 30 * time.Second
	maxSilence    = 90 * time.Second
	proofPoll     = 5 * time.Millisecond
)

var (
	errChanged = errors.New("the kubeconfig Secret, or the cluster behind it, has changed")
	errSilent  = errors.New("the watch delivers no events")
)

// untilProbe has the probes of one second made together, because waking the process costs more than a probe does.
func untilProbe() time.Duration {
	return time.Until(time.Now().Truncate(time.Second).Add(probeInterval + probeOffset))
}

func (k *link) probe(ctx context.Context, c connection) error {
	due := time.NewTimer(untilProbe())
	defer due.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case err = <-k.failed:
		case <-k.proofWanted.C:
			err = c.askForProof(ctx)
		case <-due.C:
			due.Reset(untilProbe())
			err = k.probeOnce(ctx, c)
		}
		if err != nil {
			return err
		}
	}
}

// probeOnce makes one request, since any shows that the cluster answers. Each third is the watch's proof.
func (k *link) probeOnce(ctx context.Context, c connection) (err error) {
	if time.Since(k.watchCheckedAt) > proofInterval-probeInterval/2 {
		k.watchCheckedAt = time.Now()
		err = c.checkWatch(ctx)
	} else {
		err = c.sameCluster(ctx)
	}
	if reportProbe(k.key, err == nil || errors.Is(err, errChanged) || errors.Is(err, errSilent)); err == nil && k.distrusted.Load() {
		if _, stored, problem := k.readKubeconfig(ctx); problem == nil && stored != c.kubeconfig {
			return errChanged
		}
	}
	return err
}

func (c connection) sameCluster(ctx context.Context) error {
	uid, err := c.nodes.ClusterUID(ctx)
	if err == nil && uid != c.clusterUID {
		return errChanged
	}
	return err
}

func (c connection) askForProof(ctx context.Context) error {
	asked, seen := time.Now(), c.store.progress().version
	version, err := c.nodes.Version(ctx)
	// After a restore of etcd the watch is ahead of the cluster, which proves nothing.
	if err == nil && atLeast(version, seen) {
		c.store.expect(proof{version, asked})
	}
	return err
}

// watchCatchesUp reports whether the watch proves, within patience, that it has missed nothing until now.
func (c connection) watchCatchesUp(ctx context.Context, patience time.Duration) bool {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return c.askForProof(ctx) == nil && wait.PollUntilContextCancel(ctx, proofPoll, true, func(context.Context) (bool, error) {
		return !c.store.progress().currentAt.Before(asked), nil
	}) == nil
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
