package reconciler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/operator/dryrun"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const censusInterval = 10 * time.Second

// startTrial adds what only a dry run follows.
func (r *Reconciler) startTrial(ctx context.Context) error {
	var told trial.Census
	var toldAt time.Time
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-r.Filled:
		case <-ctx.Done():
			return
		}
		// Only news is told sooner, so that a week fits into the log that a kubelet keeps.
		if now := r.Metrics.Census(); time.Since(toldAt) >= trial.WatchingInterval || (now.Clusters == 0) != (told.Clusters == 0) || (now.Unreachable == 0) != (told.Unreachable == 0) {
			told, toldAt = now, time.Now()
			r.Log.Info(trial.Watching, "clusters", now.Clusters, "unreachable", now.Unreachable)
		}
	}, censusInterval)
	return r.Fleet.OnMachineGone(func(key types.NamespacedName, machine *clusterv1.Machine) {
		if c, known := r.clusters.Load(key); known && c.(*cluster).tried.Load() {
			c.(*cluster).trial.NoteGone(machine)
			r.enqueue(key)
		}
	})
}

// tell takes the place of applying a Plan.
func (p *pass) tell(ctx context.Context, g *guard, plan *healthcheck.Plan) (err error) {
	// Until the Nodes are read, each repair of the built-in controller would seem to be its alone.
	if isConnecting(g.snapshot) {
		return nil
	}
	var before *healthcheck.Plan
	if snapshot := p.trial.BeforeTheirRepairs(g.snapshot); snapshot != nil {
		loop := p.loop(g)
		loop.Clock = live.At(p.Clock.Now().Add(dryrun.OurDelay))
		if before, err = loop.Decide(ctx, snapshot, g.options); err != nil {
			return err
		}
	}
	p.tried.Store(true)
	p.wakeBy(p.trial.Report(ctx, g.snapshot, plan, before, p.Metrics, p.Clock.Now()))
	return nil
}
