package repair

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// A repair that is interrupted stays one repair. These tell what it has had so far, and when a step may be begun again.

const (
	// The wait before a step is begun again doubles each time.
	firstRepeatAfter = 30 * time.Second
	maxRequestWait   = time.Hour
	maxMarkWait      = 5 * time.Minute
	// A mark is made again at once this many times, since it does nothing until its owner acts.
	freeMarks = 2
	// The last request that pace.retry allows has this long to work.
	lastRequestTime = 5 * time.Minute
	// A cause that has no time of its own is taken to be the same one for this long, where nothing else tells.
	sameCauseTime = 10 * time.Minute
)

// SoFar returns the record that the repair goes on with: an open one, or one that was withdrawn while the fault went on. It may be nil.
func (r Repair) SoFar() *record.Record {
	if r.Record.Open() {
		return r.Record
	}
	sofar := r.Record
	if sofar.GaveUp() && step.Spent(sofar.Step()) && !r.Machine.Steps.OfPolicy && !waitsForPerson(r) {
		// Its request has been deleted, which asks for another attempt.
		sofar = sofar.With(func(edited *record.Record) {
			edited.Outcome, edited.Steps[len(edited.Steps)-1].Result = v1beta1.OutcomeWithdrawn, v1beta1.StepWithdrawn
		})
	}
	if sofar == nil || sofar.Outcome != v1beta1.OutcomeWithdrawn || sofar.Stored != nil && sofar.Stored.DeletionTimestamp != nil {
		return nil
	}
	// Its own reboot may have changed the causes, so only health ends a repair that has a rule or an approval.
	if r.interrupted() {
		return sofar
	} else if !sofar.HealthySince.IsZero() || sofar.Rule != r.Machine.Steps.Rule {
		return nil
	}
	withdrawn := sofar.FinishedAt.Time
	if !slices.ContainsFunc(r.Machine.Causes, func(cause check.Result) bool {
		if cause.Since.IsZero() {
			return r.Record.CausedBy(cause.Reason) && failedEverSince(r.Machine, cause, withdrawn)
		}
		return !cause.Since.After(withdrawn)
	}) {
		return nil
	}
	return sofar
}

// interrupted asks the record too, which this decision may have changed since the verdict.
func (r Repair) interrupted() bool {
	return r.Record.Interrupted() && r.Machine.Interrupted()
}

// failedEverSince is for a cause that has no time of its own.
func failedEverSince(m *verdict.Machine, cause check.Result, withdrawn time.Time) bool {
	stored, deleted := m.Condition(clusterv1.MachineHealthCheckSucceededCondition), m.NodeHistory().Deleted
	switch {
	case stored != nil && stored.Status == metav1.ConditionTrue:
		return false
	case m.StoredUnhealthy && !stored.LastTransitionTime.After(withdrawn):
	case cause.Reason == check.NodeDeleted && !deleted.IsZero() && deleted.Before(withdrawn):
	default:
		return m.Cluster.Now.Sub(withdrawn) < sameCauseTime
	}
	return true
}

// attemptsAreUsedUp reports whether a record's last step has had as many requests as pace.retry allows.
func attemptsAreUsedUp(r Repair, sofar *record.Record) bool {
	retry := r.Machine.By.Rules.Pace.Retry
	return retry != nil && retry.Limit > 0 && sofar.Interruptions.Repeats+1 >= retry.Limit
}

// wasHandedOver reports whether a record's last step has had a mark or a request, and is not over.
func wasHandedOver(sofar *record.Record) bool {
	last := sofar.Step()
	if step.Of(last.Type).Marks() {
		return last.Result == v1beta1.StepWithdrawn
	}
	return record.Requested(last) && (last.Result == "" || last.Result == v1beta1.StepWithdrawn)
}

// lastChance returns when a step that will not be begun again is over, or zero if it will be.
func lastChance(r Repair, sofar *record.Record) time.Time {
	if !wasHandedOver(sofar) || step.Of(sofar.Step().Type).Marks() {
		return time.Time{}
	}
	timeout := r.Machine.Steps.Timeout(sofar)
	deadline, stopped := sofar.StepDeadline(timeout), sofar.Step().EndedAt.Time
	switch usedUp := attemptsAreUsedUp(r, sofar) && sofar.StepOpen(); {
	case deadline.IsZero() && usedUp:
		return sofar.LastBegun().Add(lastRequestTime)
	case deadline.IsZero():
	case usedUp, !cmp.Or(stopped, instant.Latest(r.now(), repeatAt(sofar))).Before(tooLateToRepeat(deadline, timeout)):
		return deadline
	}
	return time.Time{}
}

// tooLateToRepeat is when half of a step's timeout is left. After a later request, the next step would catch the host in mid-boot.
func tooLateToRepeat(deadline time.Time, timeout time.Duration) time.Time {
	return deadline.Add(-timeout / 2)
}

// HalfTime returns when a Queued step that has lost its request comes to have too little of its timeout left for another, or zero.
func (r Repair) HalfTime() time.Time {
	if r.State != Queued || !r.Record.StepOpen() {
		return time.Time{}
	}
	timeout := r.Machine.Steps.Timeout(r.Record)
	if deadline := r.Record.StepDeadline(timeout); !deadline.IsZero() {
		return tooLateToRepeat(deadline, timeout)
	}
	return time.Time{}
}

func repeatAt(sofar *record.Record) time.Time {
	repeats, longest := sofar.Interruptions.Repeats, maxRequestWait
	if step.Of(sofar.Step().Type).Marks() {
		if repeats, longest = repeats-freeMarks, maxMarkWait; repeats < 0 {
			return time.Time{}
		}
	}
	return sofar.LastBegun().Add(min(firstRepeatAfter<<min(repeats, 10), longest))
}

// NotBefore returns until when a Queued step waits because it has been begun before, or zero.
func (r Repair) NotBefore() time.Time {
	if sofar := r.SoFar(); sofar != nil && wasHandedOver(sofar) && r.repeats(sofar) {
		return cmp.Or(lastChance(r, sofar), repeatAt(sofar))
	}
	return time.Time{}
}

// repeats reports whether the Queued step is the one that a record has last.
func (r Repair) repeats(sofar *record.Record) bool {
	sofar = withLapsedStep(r, sofar)
	_, last := r.Machine.Steps.Place(sofar)
	return last == r.Next && !step.Spent(sofar.Step())
}

// withLapsedStep counts a step that was withdrawn, and whose time has run out, as timed out.
func withLapsedStep(r Repair, sofar *record.Record) *record.Record {
	if over := lastChance(r, sofar); sofar.StepOpen() || over.IsZero() || !r.Machine.Cluster.Reached(over) {
		return sofar
	}
	return sofar.With(func(edited *record.Record) { edited.Steps[len(edited.Steps)-1].Result = v1beta1.StepTimedOut })
}

// withStepBegun returns the record in which a step of the list is open: the one so far, opened again if need be, or a new one.
func withStepBegun(r Repair, index int) *record.Record {
	m, sofar, now := r.Machine, r.SoFar(), r.now()
	if r.Next = index; sofar == nil {
		return m.Steps.WithStep(newRecord(m, m.Causes), index, now)
	}
	repeats, again := r.repeats(sofar), wasHandedOver(sofar)
	reopened := withLapsedStep(r, sofar).With(func(edited *record.Record) {
		if !sofar.Open() {
			edited.Outcome, edited.Message, edited.FinishedAt = "", "", metav1.Time{}
		}
		if !sofar.Open() && (m.By.Rules.Pace.Rate != nil || m.Cluster.Policies.Limited()) {
			edited.ReopenedAt = record.Stamp(now)
		}
	})
	if last := sofar.Step(); !repeats || last.Result == v1beta1.StepHandedToOwner || last.Type == v1beta1.StepApproval && last.Result != "" && (last.Void || last.Result != v1beta1.StepRecovered) {
		return m.Steps.WithStep(reopened, index, now)
	}
	return reopened.With(func(edited *record.Record) {
		last := &edited.Steps[len(edited.Steps)-1]
		if last.Type == v1beta1.StepApproval && last.Result == "" {
			// The wait begins anew, so that no approval from in between counts.
			last.StartedAt, last.RequestedAt, edited.Interruptions = record.Stamp(now), metav1.Time{}, v1beta1.Interruptions{}
		}
		if again {
			edited.Interruptions.Repeats, edited.Interruptions.RepeatedAt = edited.Interruptions.Repeats+1, record.Stamp(now)
		}
		if !last.EndedAt.IsZero() && !last.RequestedAt.IsZero() {
			// A pause of its request that was going on then is a part of the same wait.
			stopped := instant.Earliest(last.EndedAt.Time, edited.Interruptions.PausedAt.Time)
			edited.Interruptions.PausedSeconds += int32(now.Sub(stopped) / time.Second)
			edited.Interruptions.PausedAt = metav1.Time{}
		}
		last.Result, last.EndedAt = "", metav1.Time{}
	})
}
