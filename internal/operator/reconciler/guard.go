package reconciler

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// No step is begun on a read of its Node that is older than this.
	maxReadAge = time.Second
	// A write that is slow is looked after at this interval.
	guardInterval = 250 * time.Millisecond
)

// guard keeps a Plan from beginning a step that has stopped being right while calls were slow.
type guard struct {
	*pass
	snapshot *targets.Snapshot
	options  healthcheck.Options
	reads    singleflight.Group

	mu sync.Mutex
	// needs are the reads of Nodes that the Plan rests on, and readAt is the time of the oldest.
	needs  targets.Needs
	readAt time.Time
	// seen is the state of the caches for which starts holds. starts is nil while that is what the Plan was made from.
	seen   cacheState
	starts map[string]v1beta1.StepType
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
	if g.readAt.IsZero() {
		g.readAt = g.Clock.Now()
	}
}

// Write implements remediation.Guard.
func (g *guard) Write(ctx context.Context, machine *healthcheck.MachinePlan, write func(context.Context) error) error {
	if read := <-g.refresh(ctx); read.Err != nil || !g.stillStarts(ctx, machine) {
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
			if g.refresh(ctx); !g.stillStarts(ctx, machine) {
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

// refresh reads the Nodes again if that is due. What it finds goes into the cache.
func (g *guard) refresh(ctx context.Context) <-chan singleflight.Result {
	return g.reads.DoChan("", func() (any, error) {
		g.mu.Lock()
		needs, due := g.needs, !g.readAt.IsZero() && g.Clock.Since(g.readAt) > maxReadAge
		g.mu.Unlock()
		if !due {
			return nil, nil
		}
		view, _ := g.Links.View(g.key)
		// A watch that was proved current then has not been since.
		needs.AllNodes = needs.AllNodes || g.snapshot.Workload.Watch != nil && g.snapshot.Workload.Watch.Current && (view.Watch == nil || !view.Watch.Current)
		if g.Links.Confirm(ctx, g.key, &view, needs); view.Link != targets.LinkUp {
			return nil, targets.ErrStale
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.readAt = g.Clock.Now()
		return nil, nil
	})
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
