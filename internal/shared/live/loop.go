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

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Each live read can show the need for another.
const maxReads = 6

// CacheIsBehind is the Snapshot's Unverifiable when Loop is Impatient.
const CacheIsBehind = "the watch on the management cluster is behind its API server"

// Loop decides, makes the live reads that the Plan needs, and decides again, until it needs none.
type Loop struct {
	// Management must not read from a cache.
	Management client.Reader
	// ConfirmNodes replaces the Nodes that are needed with live ones, or says in the view that they cannot be read.
	// It is nil where the Snapshot was gathered live just now, which leaves nothing of that to confirm.
	ConfirmNodes func(context.Context, *targets.Workload, targets.Needs)
	Clock        clock.PassiveClock
	// Impatient makes a cache that is behind a hold on repairs, where it would be targets.ErrStale. Any other failure to verify always is one.
	Impatient bool
}

// Decide returns what should happen to a Cluster. With an error it returns the last forecast, which must not be applied.
func (l Loop) Decide(ctx context.Context, snapshot *targets.Snapshot, options healthcheck.Options) (*healthcheck.Plan, error) {
	return l.run(ctx, snapshot, func(now time.Time) *healthcheck.Plan { return healthcheck.Decide(snapshot, options, now) })
}

// HandBack returns what should happen before the built-in controller gets a Cluster back.
func (l Loop) HandBack(ctx context.Context, snapshot *targets.Snapshot) (*healthcheck.Plan, error) {
	return l.run(ctx, snapshot, func(now time.Time) *healthcheck.Plan { return healthcheck.HandBack(snapshot, now) })
}

func (l Loop) run(ctx context.Context, snapshot *targets.Snapshot, decide func(time.Time) *healthcheck.Plan) (plan *healthcheck.Plan, _ error) {
	if l.ConfirmNodes == nil {
		snapshot.Workload.Listed, snapshot.Verified = true, sets.New[string]()
		for _, mhc := range snapshot.HealthChecks {
			snapshot.Verified.Insert(mhc.Name)
		}
	}
	// One instant throughout: a deadline that passes during the reads is for the next pass.
	now := l.Clock.Now()
	for range maxReads {
		if plan = decide(now); plan.Needs.None() {
			return plan, nil
		}
		var nodes sync.WaitGroup
		if needs := plan.Needs; needs.AllNodes || len(needs.Nodes) > 0 {
			nodes.Go(func() { l.ConfirmNodes(ctx, &snapshot.Workload, needs) })
		}
		err := snapshot.Fill(ctx, l.Management, plan.Needs)
		switch nodes.Wait(); {
		case err == nil:
		case !errors.Is(err, targets.ErrStale):
			snapshot.Unverifiable = text.Line(err.Error(), 400)
		case l.Impatient:
			snapshot.Unverifiable = CacheIsBehind
		default:
			return plan, err
		}
	}
	return plan, fmt.Errorf("each read about Cluster %s shows the need for another: %w", snapshot.Key, targets.ErrStale)
}

// At is a clock that stands still, for a forecast.
type At time.Time

// Now implements clock.PassiveClock.
func (a At) Now() time.Time { return time.Time(a) }

// Since implements clock.PassiveClock.
func (a At) Since(t time.Time) time.Duration { return a.Now().Sub(t) }
