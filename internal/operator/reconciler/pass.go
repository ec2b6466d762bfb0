package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// A pass decides again after a claim, a conflict or a refusal, but not for ever.
	maxRounds = 4
	// Once all passes have been stale for this long, a cache that is behind holds repairs visibly.
	staleTime = 800 * time.Millisecond
)

var standingBy = &workload.Problem{Reason: v1beta1.StandingByReason, Message: "No connection is kept to a Cluster that is out of scope"}

// pass is one reconciliation of one Cluster.
type pass struct {
	*Reconciler
	*cluster
	key         types.NamespacedName
	refusals    map[types.UID]targets.Refusal
	turn        turn
	withdrawals sentWithdrawals

	// gathered and decided are those of the last round, or nil where it did not come so far.
	gathered *targets.Snapshot
	decided  *healthcheck.Plan

	wakeAt      time.Time
	gone, stale bool
}

func (p *pass) wakeBy(t time.Time) {
	if !t.IsZero() && t.Before(p.wakeAt) {
		p.wakeAt = t
	}
}

func (p *pass) wakeIn(d time.Duration) {
	p.wakeBy(p.Clock.Now().Add(d))
}

func (p *pass) run(ctx context.Context) (errs error) {
	// A bug that one Cluster meets must not stop the others.
	defer func() {
		if cause := recover(); cause != nil {
			errs = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	p.refusals = map[types.UID]targets.Refusal{}
	maps.Copy(p.refusals, p.timerRefusals)
	maps.Copy(p.refusals, p.refused.current(p.Clock.Now()))
	defer func() { p.wakeBy(p.refused.until) }()
	for round := 1; ; round++ {
		again, err := p.round(ctx, round >= maxRounds)
		if errs = errors.Join(errs, err); !again {
			return errs
		}
	}
}

// round reports whether to gather and decide again at once.
func (p *pass) round(ctx context.Context, last bool) (bool, error) {
	snapshot, unknown, err := p.Fleet.Gather(ctx, p.key)
	if p.gathered, p.decided = snapshot, nil; err != nil {
		return false, err
	}
	snapshot.WithoutDeprecatedStatus = p.Schema.WithoutDeprecatedStatus()
	ownership := p.Scope.Ownership(snapshot)
	if p.gone = snapshot.Cluster == nil && len(snapshot.HealthChecks) == 0 && (len(snapshot.Records) == 0 || ownership.Action != handover.Manage); p.gone {
		return false, nil
	}
	if ownership.Action == handover.Manage && !ownership.Claim.Offered {
		var settled bool
		if ownership, settled, err = p.handBackIfUnserved(ctx, snapshot, ownership, unknown); !settled {
			return false, p.unlessStale(err)
		}
	}
	if managed, err := p.settleHandover(ctx, snapshot, ownership); !managed {
		p.forecast.cancel()
		p.Links.Stop(p.key)
		return false, err
	}

	g := p.newGuard(snapshot)
	g.options.Marker, g.options.Standby = ownership.Claim.String(), ownership.Standby
	defer p.withdrawMeanwhile(ctx, g.options)()
	view, revision := p.workloadOf(snapshot, ownership)
	snapshot.Refusals, snapshot.Workload, g.seen = maps.Clone(p.refusals), view, stateOf(snapshot, revision)
	snapshot.Slots = p.Slots.Outlook(snapshot)
	plan, err := p.decide(ctx, g)
	if p.turn.cameLate {
		p.turn.cameLate = false
		return true, nil
	}
	if p.stale = false; err != nil {
		// One Machine's repair must not keep another's mark waiting for the back-off.
		p.withdrawMarks(ctx, snapshot.Workload, g.options)
		return false, p.unlessStale(err)
	}
	p.decided = plan
	terms := p.setTerms(snapshot, plan, ownership.Claim)
	p.Metrics.Observe(snapshot, plan, metrics.Handover{Ours: !p.DryRun, Lapses: terms.Lapses()})
	logRepairs(ctx, plan)
	if p.DryRun {
		return false, p.unlessStale(p.tell(ctx, g, plan))
	}
	p.forecastNext(g, plan)
	// Outside our scope a claim is only kept, never made.
	if claims := handover.Claims(plan, p.Scope.Instance); len(claims) > 0 && !ownership.Claim.Offered {
		return p.claim(ctx, claims, last)
	}
	// If this fails, the rest of the Plan still goes ahead, and tries again.
	if secured := handover.Secured(plan); len(secured) > 0 && !last {
		if result := p.Applier.Report(ctx, secured); result.Err == nil {
			return true, nil
		}
	}
	return p.apply(ctx, g, plan, last)
}

// unlessStale takes a cache that is behind for no failure. The pass is tried again all the same.
func (p *pass) unlessStale(err error) error {
	if p.stale = errors.Is(err, targets.ErrStale); p.stale {
		return nil
	}
	return err
}

// apply reports whether to gather and decide again at once.
func (p *pass) apply(ctx context.Context, g *guard, plan *healthcheck.Plan, last bool) (bool, error) {
	applier := *p.Applier
	applier.Guard = g.follow(plan)
	if g.snapshot.Unverifiable == live.CacheIsBehind {
		leaveFailedAlone(plan)
	}
	p.wakeBy(p.routine.postpone(plan, p.Clock.Now()))
	result := applier.Repair(ctx, plan)
	p.routine.note(plan, result, p.Clock.Now())
	p.Metrics.Count(p.key, result)
	p.contest.SeeWrites(plan, result.Written, p.Clock.Now())
	p.refused.note(result.Refusals, p.Clock.Now())
	known := len(p.refusals)
	maps.Copy(p.refusals, result.Refusals)
	if (result.Stale || len(p.refusals) > known) && !last {
		return true, result.Err
	}
	// After an error the rest waits for the back-off.
	if result.Unfinished && result.Err == nil {
		p.wakeIn(0)
	}
	if result.Hurried {
		// The status would tell of repairs that are not written yet, and delay them.
		return false, nil
	}
	reported := applier.Report(ctx, handover.Claimed(plan.HealthChecks, p.Scope.Instance))
	p.timerRefusals = reported.Refusals
	p.stale = result.Stale || reported.Stale || g.snapshot.Unverifiable != ""
	return false, errors.Join(result.Err, reported.Err)
}

// leaveFailedAlone drops the verdicts that an edit, which the caches have missed, may forbid.
func leaveFailedAlone(plan *healthcheck.Plan) {
	for _, machine := range plan.Machines {
		if machine.State == healthcheck.Failed && machine.Action() != healthcheck.ActionUnmark {
			machine.Change = nil
		}
	}
}

func (p *pass) workloadOf(snapshot *targets.Snapshot, ownership handover.Ownership) (targets.Workload, connection.Revision) {
	switch {
	case !healthcheck.NeedsNodes(snapshot):
		p.Links.Stop(p.key)
		return targets.Workload{}, connection.Revision{}
	case ownership.Claim.Offered:
		p.Links.Stop(p.key)
		return workload.Down(standingBy), connection.Revision{}
	}
	p.connect(p.key, healthcheck.NodeFieldsOf(snapshot))
	return p.Links.View(p.key)
}

func (p *pass) loop(g *guard) live.Loop {
	impatient := !p.staleSince.IsZero() && p.Clock.Since(p.staleSince) >= staleTime
	return live.Loop{Management: p.Applier.Client, Clock: p.Clock, Impatient: impatient, TakeSlots: p.Slots.Take, ConfirmNodes: func(ctx context.Context, view *targets.Workload, needs targets.Needs) {
		cached := *view
		if p.Links.Confirm(ctx, p.key, view, needs); view.Link != targets.LinkUp {
			p.withdrawMarks(ctx, cached, g.options)
		}
		g.noteRead(needs)
	}}
}

// decide also notes when the Plan wants the next pass.
func (p *pass) decide(ctx context.Context, g *guard) (*healthcheck.Plan, error) {
	snapshot := g.snapshot
	if p.DryRun {
		p.trial.Restore(snapshot)
	}
	snapshot.EarlierTemplates = p.templates.Problems(p.lifetime, p.Applier.Client, p.key.Namespace, func() { p.enqueue(p.key) })
	loop := p.loop(g)
	loop.InTurn = func(ctx context.Context, verify func() error) error {
		return p.Turns.take(ctx, &p.turn, func() bool { return mustNotWait(snapshot, p.Scope.Instance) }, verify)
	}
	if forecast := p.forecast.take(p.Clock.Now()); snapshot.Workload.Link == targets.LinkUp {
		loop.Forecast = forecast
	}
	plan, err := loop.Decide(ctx, snapshot, g.options)
	p.templates.Keep(snapshot.Templates)
	p.Links.Prepare(p.key, snapshot.Workload, plan.WakeAt)
	p.Links.Distrust(p.key, plan.Distrusted)
	if p.wakeBy(plan.WakeAt); err == nil && plan.Recheck > 0 {
		p.wakeIn(p.recheckAfter(plan))
	}
	return plan, err
}

// recheckAfter keeps a write that is never made, or keeps failing, from being planned again and again at speed.
func (p *pass) recheckAfter(plan *healthcheck.Plan) time.Duration {
	if p.DryRun {
		return max(plan.Recheck, maxRetry)
	}
	return max(plan.Recheck, p.retry)
}
