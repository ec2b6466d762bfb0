package reconciler

import (
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A forecast begins before its deadline by more than the time that it takes to gather and decide.
const (
	minLead        = 20 * time.Millisecond
	leadPerMachine = 15 * time.Microsecond
	maxLead        = 400 * time.Millisecond
)

// forecast learns ahead of a deadline which live reads the pass at it will need, and so spares that pass a decision.
// The pass gathers and reads afresh, so a wrong forecast only adds reads. A Node read that fails takes the link down, needed or not.
type forecast struct {
	deadline time.Time
	timer    *time.Timer
	needs    chan targets.Needs
}

// schedule replaces the forecast, unless it has been made for this deadline already. A zero deadline has none.
func (f *forecast) schedule(deadline time.Time, machines int, needsAt func(time.Time) targets.Needs) {
	if made := f.timer != nil && !f.timer.Stop(); made && deadline.Equal(f.deadline) {
		return
	}
	if *f = (forecast{deadline: deadline}); deadline.IsZero() {
		return
	}
	lead, needs := min(minLead+time.Duration(machines)*leadPerMachine, maxLead), make(chan targets.Needs, 1)
	f.needs, f.timer = needs, time.AfterFunc(time.Until(deadline)-lead, func() { needs <- needsAt(deadline) })
}

func (f *forecast) cancel() {
	f.schedule(time.Time{}, 0, nil)
}

// take gives the reads to the first pass after the deadline. It never waits for them.
func (f *forecast) take(now time.Time) (needs targets.Needs) {
	if !now.Before(f.deadline) {
		select {
		case needs = <-f.needs:
		default:
		}
	}
	return needs
}

// forecastNext goes by the caches alone, and writes nothing.
func (p *pass) forecastNext(g *guard, plan *healthcheck.Plan) {
	options, templates, schema := g.options, g.snapshot.EarlierTemplates, g.snapshot.WithoutDeprecatedStatus
	p.forecast.schedule(plan.WakeAt, len(plan.Machines), func(deadline time.Time) targets.Needs {
		snapshot, _, err := p.Fleet.Gather(p.lifetime, p.key)
		if err != nil || p.lifetime.Err() != nil {
			return targets.Needs{}
		}
		snapshot.EarlierTemplates, snapshot.WithoutDeprecatedStatus = templates, schema
		snapshot.Workload, _ = p.Links.View(p.key)
		snapshot.Slots = p.Slots.Outlook(snapshot)
		return decideAside(p.lifetime, snapshot, options, deadline).Needs
	})
}
