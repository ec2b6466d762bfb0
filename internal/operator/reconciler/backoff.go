package reconciler

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	firstRoutineRetry = 10 * time.Second
	maxRoutineRetry   = 10 * time.Minute
)

// routineBackoff spaces out the writes that start and stop nothing, to Machines on which they keep failing.
type routineBackoff map[types.UID]failedWrite

type failedWrite struct {
	at   time.Time
	wait time.Duration
}

// postpone takes the writes that are not due out of a Plan. It returns when the first is, or zero.
func (b routineBackoff) postpone(plan *healthcheck.Plan, now time.Time) (next time.Time) {
	waiting := map[types.UID]bool{}
	for _, machine := range plan.Machines {
		failed, found := b[machine.Machine.UID]
		if !found || machine.Change == nil || !machine.Change.Routine {
			continue
		}
		if waiting[machine.Machine.UID] = true; now.Before(failed.at.Add(failed.wait)) {
			if machine.Change = nil; next.IsZero() || failed.at.Add(failed.wait).Before(next) {
				next = failed.at.Add(failed.wait)
			}
		}
	}
	maps.DeleteFunc(b, func(uid types.UID, _ failedWrite) bool { return !waiting[uid] })
	return next
}

// note takes the refusals of routine writes out of a result: they hold no repair.
func (b routineBackoff) note(plan *healthcheck.Plan, result remediation.Result, now time.Time) {
	for _, machine := range plan.Machines {
		uid := machine.Machine.UID
		if _, refused := result.Refusals[uid]; refused && machine.Change != nil && machine.Change.Routine {
			b[uid] = failedWrite{now, min(max(2*b[uid].wait, firstRoutineRetry), maxRoutineRetry)}
			delete(result.Refusals, uid)
		}
	}
}

// refusalBackoff keeps a refused repair from being tried in each pass. Telling of the refusal is a write, which begins another pass.
type refusalBackoff struct {
	refusals map[types.UID]targets.Refusal
	// until is zero while none waits. ended is what it last was.
	until, ended time.Time
	wait         time.Duration
}

// current returns the refusals that are not to be tried again yet.
func (b *refusalBackoff) current(now time.Time) map[types.UID]targets.Refusal {
	if now.Before(b.until) {
		return b.refusals
	}
	if b.refusals != nil {
		b.refusals, b.until, b.ended = nil, time.Time{}, b.until
	}
	// A pass without a refusal is no success yet: it may have met a conflict.
	if now.Sub(b.ended) > maxRetry {
		b.wait = 0
	}
	return nil
}

func (b *refusalBackoff) note(refusals map[types.UID]targets.Refusal, now time.Time) {
	if len(refusals) > 0 && b.refusals == nil {
		b.wait = min(max(2*b.wait, firstRetry), maxRetry)
		b.refusals, b.until = map[types.UID]targets.Refusal{}, now.Add(b.wait)
	}
	maps.Copy(b.refusals, refusals)
}
