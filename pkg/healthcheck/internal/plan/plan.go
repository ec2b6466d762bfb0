// Package plan holds a finished decision, and derives from it when to decide again. No stage asks to be woken.
package plan

import (
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Requests and pools are read again after one of these.
const (
	recheckAfterWrite = 200 * time.Millisecond
	recheckWhileOpen  = 5 * time.Second
)

// Plan is what the stages have decided about one Cluster. It is only read from here on.
type Plan struct {
	*verdict.Cluster
	// Repairs are in the order of the Machines.
	Repairs []repair.Repair
	// Holds are by Machine, in the order of the table.
	Holds     map[string][]hold.Hold
	History   repair.History
	Retention repair.Retention
	Pruned    map[*record.Record]bool
}

// Hold returns the hold that is shown for a Machine, or nil.
func (p *Plan) Hold(m *verdict.Machine) *hold.Hold {
	if holds := p.Holds[m.Name]; len(holds) > 0 {
		return &holds[0]
	}
	return nil
}

// WakeAt returns the first deadline to come of all that the Plan holds, or zero.
func (p *Plan) WakeAt() time.Time {
	var first time.Time
	consider := func(deadlines ...time.Time) {
		for _, deadline := range deadlines {
			if !p.Reached(deadline) {
				first = timers.Earliest(first, deadline)
			}
		}
	}
	consider(p.RestoringUntil)
	for _, h := range p.HealthChecks {
		consider(h.CooldownEnd(h.Timers.CooldownFrom), repair.TakeoverDeadline(p.Cluster, h), pauseEnd(h.Pause))
		for _, machine := range h.Timers.Machines {
			consider(h.CooldownEnd(machine.ResumedAt))
		}
	}
	for i, m := range p.Machines {
		for j := range m.Assessments {
			for _, running := range m.Assessments[j].Running {
				consider(running.Deadline)
			}
		}
		if consider(pauseEnd(m.Pause)); m.By != nil {
			consider(p.Repairs[i].Record.StepDeadline(m.By.Steps))
		}
	}
	for _, holds := range p.Holds {
		for _, h := range holds {
			consider(h.Until)
		}
	}
	for _, r := range p.History.Records {
		consider(repair.Deadlines(p.History, r, p.Retention)...)
	}
	return first
}

func pauseEnd(expiry *verdict.PauseExpiry) time.Time {
	if expiry == nil {
		return time.Time{}
	}
	return expiry.Until
}

// Recheck returns how soon to read again what the Plan rests on and nothing watches, or zero.
func (p *Plan) Recheck() time.Duration {
	var soonest time.Duration
	consider := func(applies bool, after time.Duration) {
		if applies && after > 0 && (soonest == 0 || after < soonest) {
			soonest = after
		}
	}
	for i, m := range p.Machines {
		r := &p.Repairs[i]
		consider(len(r.DeleteRequests) > 0 || r.State == repair.Begun && r.Step().TemplateRef != nil, recheckAfterWrite)
		consider(m.RequestsProblem != "" || r.Event != repair.Untouchable && m.LiveRequest() != nil, recheckWhileOpen)
		if h := p.Hold(m); h != nil {
			consider(true, h.Recheck)
		}
	}
	for _, r := range p.History.Records {
		consider(p.AwaitsPool(r), recheckWhileOpen)
	}
	return soonest
}

// AwaitsPool reports whether a change in its pool would change a record.
func (p *Plan) AwaitsPool(r *record.Record) bool {
	return !p.Paused && (p.History.AwaitsReplacement(r) || p.History.AwaitsTemplate(r))
}
