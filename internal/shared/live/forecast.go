package live

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A Plan stamps what it writes with its own instant, which must not lie far back.
const forecastLasts = 100 * time.Millisecond

// Forecast is a decision that is made ahead of its deadline. Decide is pure, so the pass at the deadline
// need not decide again if what it gathers and reads is what the Forecast was made from. The zero value has no reads and no Plan.
type Forecast struct {
	// Reads are those that the pass is likely to need. It makes them before its first decision.
	Reads targets.Needs

	snapshot targets.Snapshot
	options  healthcheck.Options
	deadline time.Time
	plan     *healthcheck.Plan
}

// NewForecast makes no read.
func NewForecast(snapshot *targets.Snapshot, options healthcheck.Options, deadline time.Time) Forecast {
	plan := healthcheck.Decide(snapshot, options, deadline)
	return Forecast{Reads: plan.Needs, snapshot: *snapshot, options: options, deadline: deadline, plan: plan}
}

// AfterReads decides again, as if the Reads had found the caches right. It reads only what no cache has.
func (f Forecast) AfterReads(ctx context.Context, management client.Reader) Forecast {
	snapshot, uncached := f.snapshot, f.Reads
	uncached.Verify = nil
	if f.Reads.None() || len(f.Reads.Slots) > 0 || snapshot.Fill(ctx, management, uncached) != nil {
		return f
	}
	if len(f.Reads.Nodes) > 0 {
		snapshot.Workload.Confirmed = sets.New(f.Reads.Nodes...)
	}
	if len(f.Reads.Verify) > 0 {
		snapshot.Verified = healthCheckNames(&snapshot)
	}
	f.snapshot, f.plan = snapshot, healthcheck.Decide(&snapshot, f.options, f.deadline)
	return f
}

func (f Forecast) decide(snapshot *targets.Snapshot, options healthcheck.Options, now time.Time) *healthcheck.Plan {
	if f.plan != nil && f.lastsUntil(now) && f.options == options && sameSnapshot(f.snapshot, *snapshot) {
		return f.plan
	}
	return healthcheck.Decide(snapshot, options, now)
}

func (f Forecast) lastsUntil(now time.Time) bool {
	return !now.Before(f.deadline) && now.Sub(f.deadline) < forecastLasts && (f.plan.WakeAt.IsZero() || now.Before(f.plan.WakeAt))
}

// sameSnapshot excuses one difference: the heartbeat of a Node that no write rests on.
func sameSnapshot(a, b targets.Snapshot) bool {
	for name, node := range a.Workload.Nodes {
		if other := b.Workload.Nodes[name]; node != other && (a.Workload.Confirmed.Has(name) || !trim.SameNode(node, other)) {
			return false
		}
	}
	// A cache replaces an object that changes, so the long lists are compared by their pointers.
	same := len(a.Workload.Nodes) == len(b.Workload.Nodes) && slices.Equal(a.Machines, b.Machines) && slices.Equal(a.Records, b.Records) && maps.Equal(a.Refusals, b.Refusals)
	b.Workload.Nodes, b.Machines, b.Records, b.Refusals = a.Workload.Nodes, a.Machines, a.Records, a.Refusals
	return same && reflect.DeepEqual(a, b)
}
