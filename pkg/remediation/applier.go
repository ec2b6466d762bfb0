// Package remediation makes a Plan happen: marks for owners, external requests, records and reports.
package remediation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// A Cluster has at most this many writes at the client's rate limiter, ahead of another's repair.
	parallelWrites = 8
	// A Plan grows stale while it is written, so what is left after this long is decided again.
	repairBudget  = time.Second
	routineBudget = 300 * time.Millisecond
)

// Memory is told of every write, so that the next pass sees it before any cache does.
type Memory interface {
	Remember(client.Object)
	Forget(client.Object)
}

// Guard looks after each write that begins a step or withdraws a mark.
type Guard interface {
	// Write calls write. Once a step is no longer right, it returns targets.ErrStale in its place, or cuts it short.
	// If a read of its own fails, it may return that error.
	Write(ctx context.Context, machine *healthcheck.MachinePlan, write func(context.Context) error) error
}

// Applier writes Plans. Its Client must not read from a cache.
type Applier struct {
	Client   client.Client
	Recorder record.EventRecorder
	Memory   Memory
	// Guard may be nil.
	Guard Guard
	// Withdrawer, if not nil, removes marks and requests. With rate limiters of its own, that waits for no other Cluster's repairs.
	Withdrawer client.Client
}

func (a *Applier) withdrawer() client.Client {
	if a.Withdrawer == nil {
		return a.Client
	}
	return a.Withdrawer
}

// Result tells what came of a Plan.
type Result struct {
	// Stale is true when an object changed after the decision, which must be made again.
	Stale bool
	// Unfinished is true when writes were left for the next pass, and Hurried when repairs are among them and none failed.
	Unfinished, Hurried bool
	Refusals            map[types.UID]targets.Refusal
	// Written are the Machines whose change was made, and Finished the repairs whose end was recorded.
	Written  []*healthcheck.MachinePlan
	Finished []*v1beta1.MachineRemediation
	// WrittenAt is when each of those Machines had its change.
	WrittenAt map[types.UID]time.Time
	Err       error
}

// run is one application of a Plan.
type run struct {
	*Applier
	plan *healthcheck.Plan

	mu     sync.Mutex
	result Result
	// inBurst is true when repairs wait for one another. Their bookkeeping is then postponed.
	inBurst   bool
	postponed []bookkeeping
}

// note files an error, and reports whether there was none.
func (r *run) note(err error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stale(err) {
		r.result.Stale = true
	} else if err != nil {
		r.result.Err = errors.Join(r.result.Err, err)
	}
	return err == nil
}

func stale(err error) bool {
	return errors.Is(err, targets.ErrStale) || apierrors.IsConflict(err)
}

func (r *run) refuse(uid types.UID, refusal targets.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result.Refusals == nil {
		r.result.Refusals = map[types.UID]targets.Refusal{}
	}
	r.result.Refusals[uid] = refusal
}

// each runs write on the items in order, a few at a time.
func each[T any](r *run, items []T, write func(T)) {
	eachUntil(r, items, func(T) bool { return false }, write)
}

// eachUntil stops at the first item for which it is too late. That is never one of the first few.
func eachUntil[T any](r *run, items []T, tooLate func(T) bool, write func(T)) {
	if len(items) == 1 {
		write(items[0])
		return
	}
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for i, item := range items {
		if i >= parallelWrites && tooLate(item) {
			r.result.Unfinished = true
			break
		}
		group.Go(func() error { write(item); return nil })
	}
	_ = group.Wait()
}

func after[T any](deadline time.Time) func(T) bool {
	return func(T) bool { return time.Now().After(deadline) }
}

// Repair writes a Plan's changes to Machines, requests and records: withdrawals first,
// then repairs, then the rest. One Machine's error holds up no other.
func (a *Applier) Repair(ctx context.Context, plan *healthcheck.Plan) Result {
	if !plan.Needs.None() {
		return Result{Err: fmt.Errorf("the plan rests on data that was not read live: %+v", plan.Needs)}
	}
	r := &run{Applier: a, plan: plan}
	var withdrawals, repairs, routine []*healthcheck.MachinePlan
	for _, machine := range plan.Machines {
		switch change := machine.Change; {
		case change == nil:
		case change.Routine:
			routine = append(routine, machine)
		case change.Start == nil && !change.AfterRecords && len(change.RemoveConditions)+len(change.DeleteRequests) > 0:
			withdrawals = append(withdrawals, machine)
		default:
			repairs = append(repairs, machine)
		}
	}
	slices.SortStableFunc(repairs, func(a, b *healthcheck.MachinePlan) int { return urgency(a) - urgency(b) })
	var required, history []healthcheck.RecordChange
	for _, change := range plan.Records {
		if change.Required {
			required = append(required, change)
		} else {
			history = append(history, change)
		}
	}
	began := time.Now()
	each(r, withdrawals, func(machine *healthcheck.MachinePlan) { r.changeMachine(ctx, machine) })

	// A slot is free only once the record that held it says so, and that only once its withdrawal is written.
	var recordsErr error
	premature := func(change healthcheck.RecordChange) bool {
		return change.Record != nil && change.Record.Spec.Outcome != "" && slices.ContainsFunc(withdrawals, func(machine *healthcheck.MachinePlan) bool {
			return machine.Machine.UID == change.Record.Spec.MachineUID && !slices.Contains(r.result.Written, machine)
		})
	}
	if slices.ContainsFunc(required, premature) {
		recordsErr = targets.ErrStale
	}
	required, history = slices.DeleteFunc(required, premature), slices.DeleteFunc(history, premature)
	each(r, required, func(change healthcheck.RecordChange) {
		if err := r.writeRecord(ctx, change); !r.note(err) {
			r.mu.Lock()
			defer r.mu.Unlock()
			recordsErr = err
		}
	})
	if len(repairs) > 0 && time.Since(began) > repairBudget && r.result.Err == nil && a.Guard == nil {
		// The live reads have grown old. After an error the next pass would be no quicker.
		r.result.Unfinished = true
		return r.result
	}
	r.writeRepairs(ctx, repairs, began, recordsErr)

	r.result.Hurried = r.result.Unfinished && r.result.Err == nil
	deadline := r.deadline(time.Now().Add(routineBudget))
	eachUntil(r, history, after[healthcheck.RecordChange](deadline), func(change healthcheck.RecordChange) { r.note(r.writeRecord(ctx, change)) })
	eachUntil(r, routine, after[*healthcheck.MachinePlan](deadline), func(machine *healthcheck.MachinePlan) { r.changeMachine(ctx, machine) })
	return r.result
}

// deadline returns an instant, or the Plan's wake time if that comes first.
func (r *run) deadline(latest time.Time) time.Time {
	if wake := r.plan.WakeAt; !wake.IsZero() && wake.Before(latest) {
		return wake
	}
	return latest
}

func urgency(machine *healthcheck.MachinePlan) int {
	if machine.Change.Start != nil {
		return 0
	}
	return 1
}

func (a *Applier) emit(object client.Object, events []healthcheck.Event) {
	for _, event := range events {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		a.Recorder.Event(object, eventType, event.Reason, event.Message)
	}
}
