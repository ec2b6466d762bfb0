package repair

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// These actions end a repair, or take a part of it back.

func finishRecovered(r Repair) Repair {
	result, outcome, doubt := v1beta1.StepRecovered, v1beta1.OutcomeRecovered, RecoveryDoubt(r.Machine, r.Record)
	if r.Recovered = doubt == ""; !r.Recovered {
		result, outcome, r.Why = v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, "no check fails the Machine any more, but "+doubt
	}
	wasOpen := r.Record.Open()
	if r = end(unmarkHealthy(r), result, outcome); wasOpen && !r.Record.Open() && !r.Recovered {
		r = r.withRecord(r.Record.With(func(edited *record.Record) { edited.HealthySince = metav1.Time{} }))
	}
	if r.Record.GaveUp() && r.Recovered {
		r = r.withRecord(r.Record.WithLift(r.now()))
	}
	return r
}

// RecoveryDoubt tells why a Machine that no check fails cannot be said to have recovered from the causes of its record, or is empty.
func RecoveryDoubt(m *verdict.Machine, r *record.Record) string {
	if r == nil || r.Outcome == v1beta1.OutcomeRecovered || r.Lifted() {
		return ""
	}
	causes := r.FailedChecks
	if len(causes) == 0 {
		causes = m.LastFailed
	}
	for _, failed := range causes {
		if check.Dropped(m.Machine, failed) {
			return "its Node's " + failed.Name + " is no longer checked"
		}
		if status := m.StatusOf(failed); m.CannotSee(failed) || failed.Status != "" && status == failed.Status {
			return check.Result{Key: check.KeyOf(failed), Listed: failed.Status}.Condition(cmp.Or(status, "absent"))
		}
	}
	if !input.NodeIsReady(m.Node) {
		return "its Node is not Ready"
	}
	return ""
}

// withdraw also drops the verdict that went with a mark or a request.
func withdraw(r Repair) Repair {
	r = end(unmark(r, r.Why), v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn)
	r.DropVerdict = r.Withdrawn != "" && r.Machine.StoredUnhealthy
	return r
}

func withdrawWithVerdict(r Repair) Repair {
	r = withdraw(r)
	r.DropVerdict = r.Machine.StoredUnhealthy
	return r
}

// withdrawOurs leaves a remediator's mark, and the verdict.
func withdrawOurs(r Repair) Repair {
	if !r.Machine.MarkedByRemediator() {
		r = unmark(r, r.Why)
	}
	return end(r, v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn)
}

// withdrawForPause leaves only a verdict that may still be true.
func withdrawForPause(r Repair) Repair {
	r = withdrawOurs(r)
	r.DropVerdict = r.Machine.StoredUnhealthy && !slices.ContainsFunc(r.Machine.Assessments, func(a check.Assessment) bool {
		return a.HealthCheck.WouldAct() && a.State != health.Healthy && (a.State == health.Failed || a.Doubt != "" || r.Marked()) && mayHaveSameFault(r.Machine, a)
	})
	return r
}

// mayHaveSameFault is false once the Node is Ready and a check finds none of the verdict's causes, whatever else it finds.
func mayHaveSameFault(m *verdict.Machine, a check.Assessment) bool {
	causes := m.LastFailed
	if m.MarkRecord != nil && len(m.MarkRecord.FailedChecks) > 0 {
		causes = m.MarkRecord.FailedChecks
	}
	return m.Cluster.Unreachable || !input.NodeIsReady(m.Node) || slices.ContainsFunc(slices.Concat(a.Causes, a.Running, a.Unknown), func(found check.Result) bool {
		return slices.ContainsFunc(causes, func(failed v1beta1.FailedCheck) bool {
			return found.Reason == failed.Reason && (failed.Name == "" || found.Name == failed.Name)
		})
	})
}

// withdrawAndKeepRecord closes the record only once the Machine is clean: nothing else tells a later pass that the mark was ours.
func withdrawAndKeepRecord(r Repair) Repair {
	withdrawn := withdrawWithVerdict(r)
	if withdrawn.Unmark || withdrawn.RequestConditionIsStale() {
		withdrawn.Record, withdrawn.Edited = r.Record, r.Edited
	}
	return withdrawn
}

// withdrawMark lets a repair that has had earlier steps keep its place.
func withdrawMark(r Repair) Repair {
	switch r = unmark(r, r.Why); {
	case !r.Record.Open():
		return r
	case len(r.Record.Steps) == 1:
		return r.withRecord(r.Record.Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, r.Why, r.now()))
	}
	return dropStep(r)
}

// disarm removes a mark that an owner wrote back, and that a False verdict would now arm.
func disarm(r Repair) Repair {
	if r.Machine.Marked() {
		return r
	}
	return unmark(r, "no repair of the Machine has been asked for")
}

// Vacate frees the slots that wait on a Queued Machine which will not be repaired.
func Vacate(r Repair, why string) Repair {
	if r.Record.Open() && len(r.DeleteRequests) == 0 {
		r = r.withRecord(r.Record.Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, why, r.now()))
	}
	return FreeReplacedSlot(r)
}

func unmark(r Repair, why string) Repair {
	if r.Machine.HasMark {
		r.Unmark, r.Withdrawn = true, why
	}
	return r
}

// unmarkHealthy also removes a mark that is on the deprecated list alone, which is how Metal3 gives up.
func unmarkHealthy(r Repair) Repair {
	r.Unmark = r.Unmark || r.Machine.HasV1Beta1Mark
	return unmark(r, r.Why)
}

// end deletes the requests, and closes the record once none can be left behind.
func end(r Repair, result v1beta1.StepResult, outcome v1beta1.Outcome) Repair {
	if r = withdrawRequests(r); r.Record.Open() && len(r.DeleteRequests) == 0 && r.Machine.RequestsProblem == "" {
		r = r.withRecord(r.Record.Finished(result, outcome, r.Why, r.now()))
	}
	return r
}

func withdrawRequests(r Repair) Repair {
	if r.Request() != nil {
		r.Withdrawn = r.Why
	}
	return deleteRequests(r, nil)
}

// deleteRequests spares the Machine's own request from one template, if that is not nil.
func deleteRequests(r Repair, spare *v1beta1.TemplateReference) Repair {
	for _, request := range r.Machine.Requests {
		if spared := input.MadeBy(request, spare) && !r.Machine.Inherited(request); !spared && request.GetDeletionTimestamp() == nil {
			r.DeleteRequests = input.AppendNew(slices.Clip(r.DeleteRequests), request)
		}
	}
	return r
}
