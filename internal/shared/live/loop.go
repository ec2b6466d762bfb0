// Package live is the one way from a gathered Snapshot to a Plan that may be acted on. The operator,
// the plugin and the tests differ only in where they gather, and in the clock and the readers that they give it.
package live

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Each live read can show the need for another.
const maxReads = 9

// CacheIsBehind is the Snapshot's Unverifiable when Loop is Impatient.
const CacheIsBehind = "the watch on the management cluster is behind its API server"

// Loop decides, makes the live reads that the Plan needs, and decides again, until it needs none.
type Loop struct {
	// Management must not read from a cache.
	Management client.Reader
	// ConfirmNodes replaces the Nodes that are needed with live ones, or says in the view that they cannot be read.
	// It is nil where the Snapshot was gathered live just now, which leaves nothing of that to confirm.
	ConfirmNodes func(context.Context, *targets.Workload, targets.Needs)
	// TakeSlots asks the fleet's limits. It is nil for a Plan that will begin no step, which goes by their stored counts.
	TakeSlots func(context.Context, *targets.Snapshot, []targets.SlotRequest) (targets.Slots, error)
	Clock     clock.PassiveClock
	// Impatient makes a cache that is behind a hold on repairs, where it would be targets.ErrStale. Any other failure to verify always is one.
	Impatient bool
	// Forecast may spare decisions. It never spares a read.
	Forecast Forecast
	// InTurn, if not nil, is given the reads that verify the caches, and chooses when to make them.
	InTurn func(_ context.Context, verify func() error) error
}

// Decide returns what should happen to a Cluster. With an error it returns the last forecast, which must not be applied.
func (l Loop) Decide(ctx context.Context, snapshot *targets.Snapshot, options healthcheck.Options) (*healthcheck.Plan, error) {
	return l.run(ctx, snapshot, func(now time.Time) *healthcheck.Plan { return l.Forecast.decide(snapshot, options, now) })
}

// HandBack returns what should happen before the built-in controller gets a Cluster back.
func (l Loop) HandBack(ctx context.Context, snapshot *targets.Snapshot) (*healthcheck.Plan, error) {
	return l.run(ctx, snapshot, func(now time.Time) *healthcheck.Plan { return healthcheck.HandBack(snapshot, now) })
}

func (l Loop) run(ctx context.Context, snapshot *targets.Snapshot, decide func(time.Time) *healthcheck.Plan) (plan *healthcheck.Plan, _ error) {
	if l.ConfirmNodes == nil {
		snapshot.Workload.Listed, snapshot.Verified = true, healthCheckNames(snapshot)
	}
	// One instant throughout: a deadline that passes during the reads is for the next pass.
	now := l.Clock.Now()
	if before := snapshot.Unverifiable; !l.Forecast.Reads.None() {
		// A failure to verify counts only if the Plan asks for that, and then it is found again.
		_ = l.read(ctx, snapshot, l.Forecast.Reads)
		snapshot.Unverifiable = before
	}
	for range maxReads {
		if plan = decide(now); plan.Needs.None() {
			return plan, nil
		}
		if err := l.read(ctx, snapshot, plan.Needs); err != nil {
			return plan, err
		}
	}
	return plan, fmt.Errorf("each read about Cluster %s shows the need for another: %w", snapshot.Key, targets.ErrStale)
}

func healthCheckNames(snapshot *targets.Snapshot) sets.Set[string] {
	names := sets.New[string]()
	for _, mhc := range snapshot.HealthChecks {
		names.Insert(mhc.Name)
	}
	return names
}

// read fails only with targets.ErrStale. The snapshot tells of every other failure.
func (l Loop) read(ctx context.Context, snapshot *targets.Snapshot, needs targets.Needs) error {
	read := l.fill
	if len(needs.Slots) > 0 {
		read = l.takeSlots
	}
	switch err := read(ctx, snapshot, needs); {
	case err == nil:
	case !errors.Is(err, targets.ErrStale):
		snapshot.Unverifiable = text.Line(err.Error(), 400)
	case l.Impatient:
		snapshot.Unverifiable = CacheIsBehind
	default:
		return err
	}
	return nil
}

func (l Loop) fill(ctx context.Context, snapshot *targets.Snapshot, needs targets.Needs) error {
	if l.ConfirmNodes != nil {
		// A user may pause while these reads are made.
		snapshot.Verified = nil
	}
	var nodes sync.WaitGroup
	defer nodes.Wait()
	if needs.AllNodes || len(needs.Nodes) > 0 {
		nodes.Go(func() { l.ConfirmNodes(ctx, &snapshot.Workload, needs) })
	}
	if l.InTurn == nil || len(needs.Verify) == 0 {
		return snapshot.Fill(ctx, l.Management, needs)
	}
	// A provider's kinds may be slow for this Cluster alone, so they are read before its turn.
	others := needs
	others.Verify = nil
	err := snapshot.Fill(ctx, l.Management, others)
	if err == nil {
		err = l.InTurn(ctx, func() error { return snapshot.Fill(ctx, l.Management, targets.Needs{Verify: needs.Verify}) })
	}
	if err != nil {
		snapshot.Verified = nil
	}
	return err
}

func (l Loop) takeSlots(ctx context.Context, snapshot *targets.Snapshot, needs targets.Needs) (err error) {
	before := snapshot.Slots
	if l.TakeSlots == nil {
		snapshot.Slots = fleetlimit.Forecast(snapshot, needs.Slots, l.Clock.Now())
	} else {
		snapshot.Slots, err = l.TakeSlots(ctx, snapshot, needs.Slots)
	}
	// What was refused stays so for this decision, or two repairs could take turns at asking.
	if snapshot.Slots.Granted = snapshot.Slots.Granted.Union(before.Granted); len(before.Refusals) > 0 {
		snapshot.Slots.Refusals, snapshot.Slots.Holders = before.Refusals, before.Holders.Intersection(snapshot.Slots.Holders)
	}
	return err
}

// At is a clock that stands still, for a forecast.
type At time.Time

// Now implements clock.PassiveClock.
func (a At) Now() time.Time { return time.Time(a) }

// Since implements clock.PassiveClock.
func (a At) Since(t time.Time) time.Duration { return a.Now().Sub(t) }
