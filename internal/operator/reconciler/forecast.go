package reconciler

import (
	"time"

	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// A forecast begins before its deadline by more than the time that it takes to gather, read and decide twice.
const (
	minLead        = 20 * time.Millisecond
	leadPerMachine = 25 * time.Microsecond
	maxLead        = 600 * time.Millisecond
)

// forecast decides ahead of a deadline, so that the repair waits only for its live reads. The pass at the deadline gathers
// and reads afresh, so a wrong forecast only adds reads. A Node read that fails takes the link down, needed or not.
type forecast struct {
	deadline time.Time
	timer    *time.Timer
	// made gets the forecast before its reads, and may get the one after them.
	made chan live.Forecast
}

// schedule replaces the forecast, unless it has been made for this deadline already. A zero deadline has none.
func (f *forecast) schedule(deadline time.Time, machines int, makeFor func(time.Time, chan<- live.Forecast)) {
	if begun := f.timer != nil && !f.timer.Stop(); begun && deadline.Equal(f.deadline) {
		return
	}
	if *f = (forecast{deadline: deadline}); deadline.IsZero() {
		return
	}
	lead, made := min(minLead+time.Duration(machines)*leadPerMachine, maxLead), make(chan live.Forecast, 2)
	f.made, f.timer = made, time.AfterFunc(time.Until(deadline)-lead, func() { makeFor(deadline, made) })
}

func (f *forecast) cancel() {
	f.schedule(time.Time{}, 0, nil)
}

// take gives the newest forecast to the first pass after the deadline. It never waits for one.
func (f *forecast) take(now time.Time) (newest live.Forecast) {
	for !now.Before(f.deadline) && len(f.made) > 0 {
		newest = <-f.made
	}
	return newest
}

// forecastNext writes nothing, and reads no Node.
func (p *pass) forecastNext(g *guard, plan *healthcheck.Plan) {
	options, templates, schema := g.options, g.snapshot.EarlierTemplates, g.snapshot.WithoutDeprecatedStatus
	p.forecast.schedule(plan.WakeAt, len(plan.Machines), func(deadline time.Time, made chan<- live.Forecast) {
		defer logPanic(p.lifetime)
		snapshot, _, err := p.Fleet.Gather(p.lifetime, p.key)
		if err != nil || p.lifetime.Err() != nil {
			return
		}
		snapshot.EarlierTemplates, snapshot.WithoutDeprecatedStatus = templates, schema
		snapshot.Workload, _ = p.Links.View(p.key)
		snapshot.Slots = p.Slots.Outlook(snapshot)
		first := live.NewForecast(snapshot, options, deadline)
		if made <- first; connection.ConfirmsByName(snapshot.Workload, first.Reads) {
			made <- first.AfterReads(p.lifetime, p.Applier.Client)
		}
	})
}
