package repair

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// These actions take a failed Machine through its steps.

// Beyond what a person reads, skipFor needs one cause of each reason, and rules the one that chose the steps.
const maxCauses = 10

const maxHolds = 20

func keep(r Repair) Repair { return r }

func queueNextStep(r Repair) Repair {
	r.Next = nextStep(r)
	return deleteRequests(r, nil)
}

// Begin begins a Queued step.
func Begin(r Repair) Repair {
	m, next := r.Machine, r.Step()
	r = FreeReplacedSlot(r)
	if r.SoFar() == nil {
		for _, cause := range m.Causes {
			r.Due = instant.Earliest(r.Due, cause.Deadline)
		}
	}
	begun := withHolds(withStepBegun(r, r.Next), m)
	if step.Of(next.Type).Marks() {
		// A mark that is False already stays, with its owner's reason.
		r.Unmark, r.Withdrawn = false, ""
	}
	r = r.in(Begun)
	r.AfterRecords = m.By.Policy != nil
	return withFailedChecks(r.withRecord(begun.With(func(begun *record.Record) {
		// A cause that has taken the repair over must lead the next decision to the same steps.
		if i := slices.IndexFunc(m.Causes, func(cause check.Result) bool { return m.ChoosesSteps(cause.Cause()) }); i >= 0 && !slices.ContainsFunc(begun.Causes, m.ChoosesSteps) {
			begun.Causes = append(slices.Clip(begun.Causes), m.Causes[i].Cause())
		}
		begun.HealthCheck, begun.Policy, begun.Rule = m.By.Name, nameOf(m.Policy), m.Steps.Rule
		if need := m.Steps.Approval(begun.CausedBy); step.AsksLess(begun.Approval, need) {
			begun.Approval = need
		}
	})))
}

func adoptMark(r Repair) Repair {
	markedAt := r.Machine.Condition(clusterv1.MachineOwnerRemediatedCondition).LastTransitionTime.Time
	return r.withRecord(withHolds(withStepBegun(r, len(r.Machine.Steps.Steps)-1), r.Machine).With(func(adopted *record.Record) {
		// A step that is later than its mark tells that the mark was not ours.
		adopted.Steps[len(adopted.Steps)-1].StartedAt = record.Stamp(instant.Latest(r.now(), markedAt.Add(time.Second)))
	}))
}

func adoptRequest(r Repair) Repair {
	return r.withRecord(withStepBegun(r, unrecordedStep(r)))
}

// passOverStep records a step that never had its request.
func passOverStep(r Repair) Repair {
	return r.withRecord(withStepBegun(r, nextStep(r)).WithStepEnded(v1beta1.StepTimedOut, r.now()))
}

func leaveToOwner(r Repair) Repair {
	return r.withRecord(r.Record.WithStepEnded(v1beta1.StepHandedToOwner, r.now()))
}

// startTimeout does not wait for a failed verdict: a reboot can make its Node pending before its request is first seen.
func startTimeout(r Repair) Repair {
	return r.withRecord(r.Record.WithRequestedAt(observeStep(r).Since))
}

// followStep also deletes the requests that are not the step's own.
func followStep(r Repair) Repair {
	return deleteRequests(startTimeout(r), r.Record.Step().TemplateRef)
}

func dropStep(r Repair) Repair {
	return r.withRecord(r.Record.WithStepEnded(v1beta1.StepWithdrawn, r.now()))
}

func endStep(result v1beta1.StepResult) func(Repair) Repair {
	return func(r Repair) Repair {
		r = followStep(r)
		r = r.withRecord(r.Record.WithStepEnded(result, r.now()))
		// Were the request deleted first, a kill would make the step start over.
		r.AfterRecords = r.Machine.By.Policy != nil && nextStep(r) < len(r.Machine.Steps.Steps)
		return r
	}
}

func giveUpWithRemediator(r Repair) Repair {
	r = followStep(r)
	return r.withRecord(r.Record.Finished(v1beta1.StepProviderStopped, v1beta1.OutcomeGaveUp, "the remediator stopped on purpose", r.now()))
}

func giveUp(r Repair) Repair {
	why := cmp.Or(r.LostApproval(), "no step is left")
	return r.withRecord(withLapsedStep(r, r.Record).Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeGaveUp, why, r.now()))
}

// giveUpAtOnce leaves a record though no step was begun, so that the Machine goes on waiting if its policy goes.
func giveUpAtOnce(r Repair) Repair {
	r = FreeReplacedSlot(r)
	unbegun := newRecord(r.Machine, r.Machine.Causes).WithStep(0, r.Machine.Steps.Steps[0], r.now())
	why := "skipFor passes over every step"
	if len(unbegun.OverLimit) > 0 {
		why = "every step that applies has reached its limit"
	}
	return r.withRecord(unbegun.Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeGaveUp, why, r.now()))
}

func waitForPerson(r Repair) Repair {
	if remediatorIsDone(r) {
		return r
	}
	return deleteRequests(r, nil)
}

// FreeReplacedSlot ends the repair whose replacement the Machine is, now that the Machine has failed too.
func FreeReplacedSlot(r Repair) Repair {
	if r.Replaces != nil {
		r.Edited, r.Replaces = append(slices.Clip(r.Edited), replacementFailed(r.Replaces, r.now())), nil
	}
	return r
}

// withFailedChecks keeps the causes by key, for the day when the Machine is neither failed nor healthy.
func withFailedChecks(r Repair) Repair {
	if !r.Record.Open() && !r.Record.GaveUp() || !r.Machine.CausesAreComplete() {
		return r
	}
	var failed []v1beta1.FailedCheck
	for _, cause := range r.Machine.Causes {
		failed = input.AppendNew(input.AppendNew(failed, cause.FailedCheck()), cause.Timed().FailedCheck())
	}
	// A cause that can no longer be seen has not gone.
	for _, earlier := range r.Record.FailedChecks {
		if r.Machine.CannotSee(earlier) && !slices.ContainsFunc(failed, func(now v1beta1.FailedCheck) bool { return check.KeyOf(now) == check.KeyOf(earlier) }) {
			failed = append(failed, earlier)
		}
	}
	if slices.EqualFunc(failed, r.Record.FailedChecks, sameFailedCheck) {
		return r
	}
	return r.withRecord(r.Record.With(func(edited *record.Record) { edited.FailedChecks = failed }))
}

func sameFailedCheck(a, b v1beta1.FailedCheck) bool {
	sameTime := a.Since.Equal(&b.Since)
	a.Since = b.Since
	return sameTime && a == b
}

// withHolds brings the record up to date with what has held the Machine, which its MachineHealthCheck's timers add up.
func withHolds(r *record.Record, m *verdict.Machine) *record.Record {
	holds := slices.Clone(r.Holds)
	for _, held := range m.StoredTimers(m.By.HealthCheck).Held {
		entry := v1beta1.HoldRecord{Rule: held.Rule, Since: record.Stamp(held.Since), Seconds: held.Ended(m.Cluster.Now).Seconds}
		if i := slices.IndexFunc(holds, func(h v1beta1.HoldRecord) bool { return h.Rule == entry.Rule && h.Since.Equal(&entry.Since) }); i >= 0 {
			holds[i] = entry
		} else if entry.Seconds > 0 && len(holds) < maxHolds {
			holds = append(holds, entry)
		}
	}
	return r.With(func(r *record.Record) { r.Holds = holds })
}

// newRecord returns a record that still lacks its first step.
func newRecord(m *verdict.Machine, causes []check.Result) *record.Record {
	snapshot, now := m.Cluster.Snapshot, m.Cluster.Now
	r := &record.Record{Name: record.NextName(m.Object, snapshot.Records), HasMachine: true, MachineRemediationSpec: v1beta1.MachineRemediationSpec{
		ClusterName: snapshot.Cluster.Name, ClusterUID: snapshot.Cluster.UID,
		MachineName: m.Name, MachineUID: m.Object.UID, NodeName: m.Object.Status.NodeRef.Name,
		Pool: m.Pool(), FailureDomain: m.FailureDomain, ControlPlane: m.ControlPlane(),
		HealthCheck: m.By.Name, Policy: nameOf(m.Policy), DefaultsFrom: frpol.GiverOf(m.Policy), Rule: m.Steps.Rule, Approval: m.Steps.Approval(m.CausedBy), OverLimit: m.Steps.OverLimit,
		UnhealthySince: metav1.NewTime(UnhealthySince(causes, now)), StartedAt: record.Stamp(now),
	}}
	for _, result := range causes {
		if cause := result.Cause(); len(r.Causes) < maxCauses || !r.CausedBy(cause.Reason) || m.ChoosesSteps(cause) && !slices.ContainsFunc(r.Causes, m.ChoosesSteps) {
			r.Causes = append(r.Causes, cause)
		}
		if result.Deadline.Before(r.StartedAt.Time) && !result.Deadline.IsZero() {
			r.FailedAt = record.Stamp(instant.Earliest(r.FailedAt.Time, result.Deadline))
		}
	}
	return r
}

func nameOf(policy *v1beta1.RemediationPolicy) string {
	if policy == nil {
		return ""
	}
	return policy.Name
}

// UnhealthySince returns when the oldest of the causes began, or now.
func UnhealthySince(causes []check.Result, now time.Time) time.Time {
	since := record.Stamp(now).Time
	for _, cause := range causes {
		since = instant.Earliest(since, cause.Since.UTC())
	}
	return since
}
