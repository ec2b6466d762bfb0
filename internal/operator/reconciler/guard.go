package reconciler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A write that is slow is looked after at this interval.
const guardInterval = 250 * time.Millisecond

// guard keeps a Plan from beginning a step that has stopped being right while calls were slow.
type guard struct {
	*pass
	snapshot *targets.Snapshot
	options  healthcheck.Options
	// nodes and settings are the live reads that grow old: a recovery or a pause may follow them.
	nodes, settings liveRead

	mu sync.Mutex
	// needs are the reads of Nodes that the Plan rests on.
	needs targets.Needs
	// seen is the state of the caches for which starts holds. starts is nil while that is what the Plan was made from.
	seen   cacheState
	starts map[string]v1beta1.StepType
}

func (p *pass) newGuard(snapshot *targets.Snapshot) *guard {
	g := &guard{pass: p, snapshot: snapshot, options: p.Options}
	g.nodes.clock, g.nodes.repeat = p.Clock, g.confirmNodes
	g.settings.clock, g.settings.repeat = p.Clock, g.verifySettings
	// They are verified after this, so their age is never too low.
	g.settings.note()
	return g
}

// cacheState changes with all that can overrule a start and that the Machine's own resourceVersion does not cover.
type cacheState struct {
	nodes      connection.Revision
	management string
}

func stateOf(snapshot *targets.Snapshot, nodes connection.Revision) cacheState {
	var versions []string
	if snapshot.Cluster != nil {
		versions = append(versions, snapshot.Cluster.ResourceVersion)
	}
	for _, mhc := range snapshot.HealthChecks {
		versions = append(versions, mhc.ResourceVersion)
	}
	for _, p := range snapshot.Policies {
		versions = append(versions, fmt.Sprint(rpol.VersionOf(p)))
	}
	return cacheState{nodes, strings.Join(versions, " ")}
}

// noteRead takes in a live read of Nodes.
func (g *guard) noteRead(needs targets.Needs) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.needs.AllNodes, g.needs.Nodes = g.needs.AllNodes || needs.AllNodes, append(g.needs.Nodes, needs.Nodes...)
	g.nodes.note()
}

// Write implements remediation.Guard.
func (g *guard) Write(ctx context.Context, machine *healthcheck.MachinePlan, write func(context.Context) error) error {
	// Either read, if it is slow, ages the other. If both are, the Nodes have the last word.
	for _, read := range []*liveRead{&g.nodes, &g.settings, &g.nodes} {
		if <-read.refresh(ctx); read.failure() != nil {
			return targets.ErrStale
		}
	}
	if !g.stillStarts(ctx, machine) {
		return targets.ErrStale
	}
	writing, cutShort := context.WithCancelCause(ctx)
	defer cutShort(nil)
	go func() {
		ticker := time.NewTicker(guardInterval)
		defer ticker.Stop()
		for {
			select {
			case <-writing.Done():
				return
			case <-ticker.C:
			}
			g.nodes.refresh(ctx)
			g.settings.refresh(ctx)
			if errors.Is(g.settings.failure(), targets.ErrStale) || !g.stillStarts(ctx, machine) {
				cutShort(targets.ErrStale)
			}
		}
	}()
	err := write(writing)
	if err != nil && errors.Is(context.Cause(writing), targets.ErrStale) {
		return targets.ErrStale
	}
	return err
}

// confirmNodes reads the Nodes again. What it finds goes into the cache.
func (g *guard) confirmNodes(ctx context.Context) error {
	g.mu.Lock()
	needs := g.needs
	g.mu.Unlock()
	view, _ := g.Links.View(g.key)
	// A watch that was proved current then has not been since.
	needs.AllNodes = needs.AllNodes || g.snapshot.Workload.Watch != nil && g.snapshot.Workload.Watch.Current && (view.Watch == nil || !view.Watch.Current)
	if g.Links.Confirm(ctx, g.key, &view, needs); view.Link != targets.LinkUp {
		return targets.ErrStale
	}
	return nil
}

// verifySettings proves the caches current, which stillStarts then goes by.
func (g *guard) verifySettings(ctx context.Context) error {
	cached, err := g.Fleet.Settings(ctx, g.key)
	if err != nil {
		return err
	}
	return cached.VerifySettings(ctx, g.Applier.Client)
}

// stillStarts decides again if a cache has changed. Machines and records stay as they were, since the Plan's own writes change those.
func (g *guard) stillStarts(ctx context.Context, machine *healthcheck.MachinePlan) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	current, err := g.Fleet.Settings(ctx, g.key)
	if err != nil {
		return false
	}
	if state := stateOf(current, g.Links.Revision(g.key)); state != g.seen {
		fresh := *g.snapshot
		fresh.Cluster, fresh.HealthChecks, fresh.Expressions, fresh.Policies = current.Cluster, current.HealthChecks, current.Expressions, current.Policies
		fresh.Workload, state.nodes = g.Links.View(g.key)
		g.seen, g.starts = state, map[string]v1beta1.StepType{}
		for _, m := range decideAside(ctx, &fresh, g.options, g.Clock.Now()).Machines {
			if m.Change != nil && m.Change.Start != nil {
				g.starts[m.Machine.Name] = m.Change.Start.Step.Type
			}
		}
	}
	return g.starts == nil || g.starts[machine.Machine.Name] == machine.Change.Start.Step.Type
}
