package reconciler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// follow lists what a Plan rests on, before its first write.
func (g *guard) follow(plan *healthcheck.Plan) *guard {
	g.reads, g.starting = []*liveRead{&g.nodes, g.readAt(g.began, g.takeMachines)}, map[string]*clusterv1.Machine{}
	for _, m := range plan.Machines {
		if m.Change != nil && m.Change.Start != nil {
			g.starting[m.Machine.Name] = m.Machine
		}
	}
	for _, verify := range targets.SettingsVerifiers() {
		// It proves the caches current, which stillStarts then goes by.
		g.reads = append(g.reads, g.readAt(g.began, func(ctx context.Context) error {
			cached, err := g.Fleet.Settings(ctx, g.key)
			if err != nil {
				return err
			}
			return verify(cached, ctx, g.Applier.Client)
		}))
	}
	for ref, pool := range g.snapshot.Pools {
		if pool.Problem == "" {
			g.reads = append(g.reads, g.readAt(g.began, func(ctx context.Context) error { return g.verifyPool(ctx, ref) }))
		}
	}
	return g
}

func (g *guard) readAt(at time.Time, repeat func(context.Context) error) *liveRead {
	return &liveRead{clock: g.Clock, repeat: repeat, madeAt: at}
}

// confirmNodes reads the Nodes again. What it finds goes into the cache.
func (g *guard) confirmNodes(ctx context.Context) error {
	g.mu.Lock()
	needs := g.needs
	g.mu.Unlock()
	view, _ := g.Links.View(g.key)
	// A watch that was proved current then has not been since.
	needs.AllNodes = needs.AllNodes || g.snapshot.Workload.Watch != nil && g.snapshot.Workload.Watch.Current && (view.Watch == nil || !view.Watch.Current)
	if !g.Links.ConfirmAgain(ctx, g.key, view, needs) {
		return targets.ErrStale
	}
	return nil
}

func (g *guard) verifyPool(ctx context.Context, ref v1beta1.PoolReference) error {
	current := &targets.Snapshot{Key: g.key}
	if err := current.Fill(ctx, g.Applier.Client, targets.Needs{Pools: []v1beta1.PoolReference{ref}}); err != nil {
		return err
	}
	if pool, before := current.Pools[ref], g.snapshot.Pools[ref]; pool.Problem != "" || pool.Known != before.Known || pool.Paused != before.Paused {
		return targets.ErrStale
	}
	return nil
}

// verifyMachine finds an exclusion, a new label or a deletion, and has stillStarts see the rest, such as a recovery.
func (g *guard) verifyMachine(ctx context.Context, plan *healthcheck.MachinePlan) error {
	decided, current := plan.Machine, &clusterv1.Machine{}
	if err := g.Applier.Client.Get(ctx, client.ObjectKeyFromObject(decided), current); client.IgnoreNotFound(err) != nil {
		// Not wrapped, or it would be taken for the remediator's answer.
		return errors.New("reading the Machine again failed: " + err.Error())
	}
	trim.Machine(current)
	annotations := func(machine *clusterv1.Machine) map[string]string {
		others := maps.Clone(machine.Annotations)
		maps.DeleteFunc(others, func(key, _ string) bool { return slices.Contains(plan.Change.RemoveAnnotations, key) })
		return others
	}
	if current.UID != decided.UID || current.DeletionTimestamp != nil || !maps.Equal(current.Labels, decided.Labels) || !maps.Equal(annotations(current), annotations(decided)) {
		return targets.ErrStale
	}
	// The Plan has not read that Node.
	if current.Status.NodeRef != decided.Status.NodeRef || current.Spec.ProviderID != decided.Spec.ProviderID {
		return targets.ErrStale
	}
	g.mu.Lock()
	g.starting[decided.Name] = withoutOwnWrite(current, plan)
	g.mu.Unlock()
	return g.takeMachines(ctx)
}

// withoutOwnWrite undoes what the Plan has written to a Machine, after which it would not begin the step again.
func withoutOwnWrite(current *clusterv1.Machine, plan *healthcheck.MachinePlan) *clusterv1.Machine {
	decided, written := plan.Machine, slices.Clone(plan.Change.RemoveConditions)
	for _, condition := range plan.Change.Conditions {
		written = append(written, condition.Type)
	}
	for _, conditionType := range written {
		meta.RemoveStatusCondition(&current.Status.Conditions, conditionType)
		if before := meta.FindStatusCondition(decided.Status.Conditions, conditionType); before != nil {
			current.Status.Conditions = append(current.Status.Conditions, *before)
		}
	}
	current.Annotations, current.Status.Deprecated = decided.Annotations, decided.Status.Deprecated
	return current
}

// takeMachines has stillStarts see what the cache knows of the others, such as a member that leaves the control plane.
func (g *guard) takeMachines(ctx context.Context) error {
	cached, _, err := g.Fleet.Gather(ctx, g.key)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	machines := slices.DeleteFunc(cached.Machines, func(machine *clusterv1.Machine) bool { return g.starting[machine.Name] != nil })
	machines = slices.AppendSeq(machines, maps.Values(g.starting))
	slices.SortFunc(machines, func(a, b *clusterv1.Machine) int { return cmp.Compare(a.Name, b.Name) })
	if !slices.Equal(machines, g.machines) {
		g.machines, g.seen = machines, cacheState{}
	}
	return nil
}
