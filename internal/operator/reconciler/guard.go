package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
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
	// began is earlier than every read of the management cluster that the Plan rests on.
	began time.Time
	nodes liveRead
	// reads grow old, each by itself: a recovery, a pause or a deletion may follow them.
	reads []*liveRead

	mu sync.Mutex
	// needs are the reads of Nodes that the Plan rests on.
	needs targets.Needs
	// seen is the state of the caches for which starts holds. starts is nil while that is what the Plan was made from.
	seen   cacheState
	starts map[string]v1beta1.StepType
	// machines are the cached ones, but for the starting ones, whose steps the Plan begins.
	machines []*clusterv1.Machine
	starting map[string]*clusterv1.Machine
}

func (p *pass) newGuard(snapshot *targets.Snapshot) *guard {
	g := &guard{pass: p, snapshot: snapshot, options: p.Options, began: p.Clock.Now(), machines: snapshot.Machines}
	g.nodes.clock, g.nodes.repeat = p.Clock, g.confirmNodes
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

// Write implements remediation.Guard. Reads go on beside one another and beside the write, so a slow call ages only its own answer.
func (g *guard) Write(ctx context.Context, machine *healthcheck.MachinePlan, write func(context.Context) error) error {
	if withdraws := machine.Change.Start == nil; withdraws {
		defer g.withdrawals.note(machine)()
		return write(ctx)
	}
	reads, own := g.reads, &liveRead{}
	if machine.Change.Start.Step.TemplateRef != nil {
		// A request does not carry its Machine's resourceVersion, as a mark does.
		own = g.readAt(g.Clock.Now(), func(ctx context.Context) error { return g.verifyMachine(ctx, machine) })
		reads = append(slices.Clip(reads), own)
	}
	refresh := func() (ends []<-chan singleflight.Result) {
		for _, read := range reads {
			ends = append(ends, read.refresh(ctx))
		}
		return ends
	}
	holds := func() bool {
		return !slices.ContainsFunc(reads, func(read *liveRead) bool { return read.failure() != nil }) && g.stillStarts(ctx, machine)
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
			if refresh(); !holds() {
				cutShort(targets.ErrStale)
			}
		}
	}()
	for _, ended := range refresh() {
		<-ended
	}
	if !holds() {
		return cmp.Or(own.failure(), targets.ErrStale)
	}
	err := write(writing)
	if err != nil && errors.Is(context.Cause(writing), targets.ErrStale) {
		// The next decision repeats every read but this one, and so would not tell of its failure.
		return cmp.Or(own.failure(), targets.ErrStale)
	}
	return err
}

// stillStarts decides again if a cache has changed. Records stay as they were, since the Plan's own writes change those.
func (g *guard) stillStarts(ctx context.Context, machine *healthcheck.MachinePlan) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	current, err := g.Fleet.Settings(ctx, g.key)
	if err != nil || !g.stillOurs(current) {
		return false
	}
	// The slots were taken under the fleet policies as they were.
	if !rpol.SameVersions(frpol.Covering(current.FleetPolicies(), current.Cluster), frpol.Covering(g.snapshot.FleetPolicies(), g.snapshot.Cluster)) {
		return false
	}
	if state := stateOf(current, g.Links.Revision(g.key)); state != g.seen {
		fresh := *g.snapshot
		fresh.Cluster, fresh.HealthChecks, fresh.Expressions = current.Cluster, current.HealthChecks, current.Expressions
		fresh.Policies, fresh.Fleet, fresh.Machines = current.Policies, current.Fleet, g.machines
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

// stillOurs finds a Cluster that has left our scope, and a claim that has been wiped or taken. A decision knows of neither.
func (g *guard) stillOurs(current *targets.Snapshot) bool {
	sameClaim := func(a, b *clusterv1.MachineHealthCheck) bool { return claim.Of(a).Instance == claim.Of(b).Instance }
	return current.Cluster != nil && g.Scope.Covers(current.Cluster) && slices.EqualFunc(current.HealthChecks, g.snapshot.HealthChecks, sameClaim)
}
