package repair

import (
	"slices"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// History is a Cluster's records, and the Machines that they are about. With returns another.
type History struct {
	// Records are the oldest first.
	Records []*record.Record

	cluster *verdict.Cluster
	// current is each Machine's open or newest record, and replacedBy the open record that each Machine is the replacement in.
	current, replacedBy map[string]*record.Record
	limiting            bool
}

// FollowUp returns the records with what has become of earlier repairs: their replacements, and whether they lasted.
func FollowUp(c *verdict.Cluster, stored []*record.Record) History {
	h := newHistory(c, stored)
	if c.Paused || c.Restoring() {
		return h
	}
	for _, update := range []func(History) []*record.Record{adoptDeletions, endDeletedSteps, assignReplacements, timeRecoveries, endInterruptions, noteAddedApprovals, voidRefusedApprovals, finishReplaced, countPauses, countRequestPauses, forgetOutages, liftForNewTemplates, liftForRecoveries, liftPools} {
		h = h.With(update(h)...)
	}
	return withRelapses(h)
}

func newHistory(c *verdict.Cluster, records []*record.Record) History {
	h := History{Records: records, cluster: c, current: record.ByMachine(records), replacedBy: map[string]*record.Record{}}
	for _, r := range records {
		if r.Open() && r.Replacement != "" {
			h.replacedBy[r.Replacement] = r
		}
	}
	for _, r := range records {
		// Under pace.retry any repair may turn out not to have lasted.
		if h.limiting = r.Policy != "" && (r.Open() || h.retryOf(r) != nil || !c.Reached(h.countsUntil(r))) || r.GaveUp() && r.HasMachine || HoldsPool(r, c.Now); h.limiting {
			break
		}
	}
	return h
}

// With returns the History with new records, and new versions of its own.
func (h History) With(edited ...*record.Record) History {
	if len(edited) == 0 {
		return h
	}
	records, places := slices.Clone(h.Records), make(map[string]int, len(h.Records))
	for i, r := range records {
		places[r.Name] = i
	}
	for _, r := range edited {
		if i, known := places[r.Name]; known {
			records[i] = r
		} else {
			places[r.Name], records = len(records), append(records, r)
		}
	}
	return newHistory(h.cluster, records)
}

// After returns the History with all that the repairs have edited.
func (h History) After(repairs []Repair) History {
	var edited []*record.Record
	for i := range repairs {
		edited = append(edited, repairs[i].Edited...)
	}
	return h.With(edited...)
}

// MachineOf returns a record's Machine, or nil when that is gone.
func (h History) MachineOf(r *record.Record) *verdict.Machine {
	if !r.HasMachine {
		return nil
	}
	return h.cluster.Machine(r.MachineName)
}

// HadRepair reports whether a Machine of a name, which may be gone, has a record.
func (h History) HadRepair(machine string) bool {
	return slices.ContainsFunc(h.Records, func(r *record.Record) bool { return r.MachineName == machine })
}

// Deleted reports whether a record's Machine is gone, or being deleted.
func (h History) Deleted(r *record.Record) bool {
	return !r.HasMachine || h.MachineOf(r).Deleting
}

// PolicyOf returns the policy under whose limits a repair counts now, or nil.
func (h History) PolicyOf(r *record.Record) *v1beta1.RemediationPolicy {
	if m := h.MachineOf(r); r.Open() && m != nil && m.By != nil {
		return m.By.Policy
	}
	if healthCheck := h.cluster.HealthCheck(r.HealthCheck); healthCheck != nil {
		return healthCheck.Policy
	}
	return h.cluster.Policies.Named(r.Policy)
}

// LimitsRepairs reports whether repairs would go further without the records.
func (h History) LimitsRepairs() bool {
	return h.limiting
}

// each returns what edit makes of the records. edit returns nil, or the record itself, for one that stays as it is.
func (h History) each(edit func(*record.Record) *record.Record) []*record.Record {
	var edited []*record.Record
	for _, r := range h.Records {
		if changed := edit(r); changed != nil && changed != r {
			edited = append(edited, changed)
		}
	}
	return edited
}
