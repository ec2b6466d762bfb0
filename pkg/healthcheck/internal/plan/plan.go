// Package plan holds a finished decision, and derives from it when to decide again. No stage asks to be woken.
package plan

import (
	"maps"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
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
	// The end of a hold that is not the first only changes what is said.
	recheckLesserHold     = 30 * time.Second
	recheckUnusedTemplate = time.Minute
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
	// KeptForStepLimits would be pruned, but for the limits of their own Machine's steps.
	KeptForStepLimits []*record.Record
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
				first = instant.Earliest(first, deadline)
			}
		}
	}
	consider(p.RestoringUntil, p.RecordsAwaited)
	for _, h := range p.HealthChecks {
		consider(h.CooldownEnd(h.Timers.CooldownFrom), repair.TakeoverDeadline(p.Cluster, h), pauseEnd(h.Pause), h.PolicyPause.Until)
		for _, machine := range h.Timers.Machines {
			consider(h.CooldownEnd(machine.ResumedAt))
		}
	}
	for i, m := range p.Machines {
		for j := range m.Assessments {
			consider(m.Assessments[j].Changes)
			for _, running := range m.Assessments[j].Running {
				consider(running.Deadline)
			}
		}
		if consider(pauseEnd(m.Pause)); m.By != nil {
			consider(m.Steps.Deadline(p.Repairs[i].Record), p.Repairs[i].HalfTime(), m.Steps.LimitEases)
		}
	}
	for _, holds := range p.Holds {
		for _, h := range holds {
			consider(h.Until)
		}
	}
	for _, r := range p.History.Records {
		consider(p.StalledAt(r))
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
		for place, h := range p.Holds[m.Name] {
			consider(place == 0, h.Recheck)
			consider(h.Recheck > 0, recheckLesserHold)
		}
	}
	for _, h := range p.HealthChecks {
		for _, ref := range h.Templates() {
			problem, _ := p.Snapshot.TemplateProblem(ref)
			consider(problem != "", recheckUnusedTemplate)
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

// StallTime is how long a repair may stay at one point before people are told.
const StallTime = 15 * time.Minute

// StalledAt returns when an open repair has stalled, or zero. One that has a timeout to come will move on by itself, and one that waits for approval has said so.
func (p *Plan) StalledAt(r *record.Record) time.Time {
	if !r.Open() || r.AtApproval() || !p.Reached(p.History.ProvenAt(r)) {
		return time.Time{}
	}
	moved := instant.Latest(r.LastBegun(), r.Step().EndedAt.Time)
	if m := p.History.MachineOf(r); m != nil && m.Deleting {
		moved = m.Object.DeletionTimestamp.Time
	} else if m != nil {
		moved = instant.Latest(moved, m.Steps.Deadline(r))
	}
	return moved.Add(StallTime)
}

// So many Machines' holds fit beside the timers that decisions need.
const maxHeldMachines = 200

// TimersOf returns those of a MachineHealthCheck, with the time for which each rule has held each failed Machine.
func (p *Plan) TimersOf(h *verdict.HealthCheck) timers.Set {
	all, room := h.Timers, maxHeldMachines
	all.Machines = maps.Clone(all.Machines)
	for _, m := range h.Machines {
		if event := p.Repairs[m.Index].Event; m.By != h || event != repair.Failed && event != repair.Undecided || room == 0 {
			continue
		}
		var rules []string
		for _, held := range p.Holds[m.Name] {
			rules = append(rules, held.Rule.Name)
		}
		machine := all.Machines[m.Object.UID]
		if machine.Held = timers.HeldBy(m.StoredTimers(h.HealthCheck).Held, rules, p.Now); len(machine.Held) > 0 {
			machine.Name, room = m.Name, room-1
			all.Machines[m.Object.UID] = machine
		}
	}
	return all
}
