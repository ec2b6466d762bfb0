package remediation

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const (
	// A Guard keeps steps from growing stale, so a burst goes on for this long if every write succeeds. Its records then get as long.
	// The Guard does not read templates again, so requests get less.
	burstBudget, requestBudget = 10 * time.Second, 5 * time.Second
	// With this much for each Machine, postponed events do not overflow the recorder's queue, which drops them.
	bookkeepingPace = parallelWrites * 5 * time.Millisecond
)

// bookkeeping is what a kill may lose of a Machine's change: its events, and a record that is only history.
type bookkeeping struct {
	machine *healthcheck.MachinePlan
	// history is empty where there is none to write.
	history healthcheck.RecordChange
}

// writeRepairs makes the changes in order, for as long as the Plan is fresh, and then the bookkeeping that would have delayed them.
// recordsErr is that of the records which some of them wait for.
func (r *run) writeRepairs(ctx context.Context, repairs []*healthcheck.MachinePlan, began time.Time, recordsErr error) {
	tooLate := func(machine *healthcheck.MachinePlan) bool {
		goesOn := r.Guard != nil && machine.Change.Start != nil && r.allSucceeded() && time.Now().Before(r.deadline(began.Add(budgetOf(machine.Change.Start))))
		return !goesOn && time.Since(began) > repairBudget
	}
	r.inBurst = len(repairs) > parallelWrites
	eachUntil(r, repairs, tooLate, func(machine *healthcheck.MachinePlan) {
		if recordsErr == nil || !machine.Change.AfterRecords {
			r.changeMachine(ctx, machine)
		} else if !stale(recordsErr) {
			r.refuse(machine.Machine.UID, recordRefusal(recordsErr))
		}
	})
	r.inBurst = false
	r.catchUp(ctx)
}

func budgetOf(start *healthcheck.Start) time.Duration {
	if start.Step.TemplateRef != nil {
		return requestBudget
	}
	return burstBudget
}

func (r *run) allSucceeded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.result.Stale && r.result.Err == nil
}

func (r *run) keepBooks(ctx context.Context, b bookkeeping) {
	if !r.inBurst {
		r.note(r.writeRecord(ctx, b.history))
		r.announce(b.machine)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.postponed = append(r.postponed, b)
}

// catchUp leaves the records out once one fails, or time is up. A later Plan adopts a mark that has none.
func (r *run) catchUp(ctx context.Context) {
	var failed atomic.Bool
	began := time.Now()
	each(r, r.postponed, func(b bookkeeping) {
		paced := time.After(bookkeepingPace)
		if !failed.Load() && time.Since(began) < burstBudget {
			if err := r.writeRecord(ctx, b.history); !r.note(err) && !stale(err) {
				failed.Store(true)
			}
		}
		r.announce(b.machine)
		select {
		case <-paced:
		case <-ctx.Done():
		}
	})
}
