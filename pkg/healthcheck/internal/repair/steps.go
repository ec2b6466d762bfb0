package repair

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// These actions take a failed Machine through its steps.

// Beyond what a person reads, skipFor needs one cause of each reason.
const maxCauses = 10

func keep(r Repair) Repair { return r }

func queueNextStep(r Repair) Repair {
	r.Next = nextStep(r)
	return deleteRequests(r, nil)
}

// Begin begins a Queued step.
func Begin(r Repair) Repair {
	m, next := r.Machine, r.Step()
	r = freeReplacedSlot(r)
	begun := r.Record
	if !begun.Open() {
		begun = newRecord(m, m.Causes)
		for _, cause := range m.Causes {
			r.Due = timers.Earliest(r.Due, cause.Deadline)
		}
	}
	if len(begun.Steps) == 0 || !begun.StepOpen() {
		begun = begun.WithStep(r.Next, next, r.now())
	}
	if step.Of(next.Type).Marks() {
		// A mark that is False already stays, with its owner's reason.
		r.Unmark, r.Withdrawn = false, ""
	}
	r = r.in(Begun)
	r.AfterRecords = m.By.Policy != nil
	return withFailedChecks(r.withRecord(begun.With(func(begun *record.Record) { begun.HealthCheck = m.By.Name })))
}

func adoptMark(r Repair) Repair {
	return r.withRecord(newRecord(r.Machine, r.Machine.Causes).WithStep(len(r.Machine.By.Steps)-1, v1beta1.Step{Type: v1beta1.StepOwner}, r.now()))
}

func adoptRequest(r Repair) Repair {
	index := unrecordedStep(r)
	return r.withRecord(newRecord(r.Machine, r.Machine.Causes).WithStep(index, r.Machine.By.Steps[index], r.now()))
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
		r.AfterRecords = r.Machine.By.Policy != nil && nextStep(r) < len(r.Machine.By.Steps)
		return r
	}
}

func giveUpWithRemediator(r Repair) Repair {
	r = followStep(r)
	return r.withRecord(r.Record.Finished(v1beta1.StepProviderStopped, v1beta1.OutcomeGaveUp, "the remediator stopped on purpose", r.now()))
}

func giveUp(r Repair) Repair {
	return r.withRecord(r.Record.Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeGaveUp, "no step is left", r.now()))
}

func waitForPerson(r Repair) Repair {
	if remediatorIsDone(r) {
		return r
	}
	return deleteRequests(r, nil)
}

// freeReplacedSlot ends the repair whose replacement the Machine is, now that the Machine has failed too.
func freeReplacedSlot(r Repair) Repair {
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
		failed = input.AppendNew(failed, cause.FailedCheck())
	}
	if equality.Semantic.DeepEqual(failed, r.Record.FailedChecks) {
		return r
	}
	// A record without keys is not written for their sake alone while the verdict tells the same. Under
	// the CRD of an earlier release, which Helm leaves in place, they would be dropped and written for ever.
	if len(r.Record.FailedChecks) == 0 && !r.Record.Changed() && (len(r.Machine.Causes) > maxCauses || sameChecks(failed, r.Machine.LastFailed)) {
		return r
	}
	return r.withRecord(r.Record.With(func(edited *record.Record) { edited.FailedChecks = failed }))
}

// sameChecks compares the times of conditions only, as a verdict's message has no others.
func sameChecks(a, b []v1beta1.FailedCheck) bool {
	identities := func(checks []v1beta1.FailedCheck) sets.Set[v1beta1.FailedCheck] {
		all := sets.New[v1beta1.FailedCheck]()
		for _, failed := range checks {
			if failed.Since = record.Stamp(failed.Since.Time); failed.Status == "" {
				failed = v1beta1.FailedCheck{Reason: failed.Reason}
			}
			all.Insert(failed)
		}
		return all
	}
	return identities(a).Equal(identities(b))
}

// newRecord returns a record that still lacks its first step.
func newRecord(m *verdict.Machine, causes []check.Result) *record.Record {
	snapshot, now := m.Cluster.Snapshot, m.Cluster.Now
	r := &record.Record{Name: record.NextName(m.Object, snapshot.Records), HasMachine: true, MachineRemediationSpec: v1beta1.MachineRemediationSpec{
		ClusterName: snapshot.Cluster.Name, ClusterUID: snapshot.Cluster.UID,
		MachineName: m.Name, MachineUID: m.Object.UID, NodeName: m.Object.Status.NodeRef.Name,
		Pool: m.Pool(), FailureDomain: m.FailureDomain, ControlPlane: m.ControlPlane(),
		HealthCheck: m.By.Name, UnhealthySince: metav1.NewTime(UnhealthySince(causes, now)), StartedAt: record.Stamp(now),
	}}
	if m.By.Policy != nil {
		r.Policy = m.By.Policy.Name
	}
	for _, cause := range causes {
		if len(r.Causes) < maxCauses || !r.CausedBy(cause.Reason) {
			r.Causes = append(r.Causes, v1beta1.Cause{Reason: cause.Reason, Message: cause.Message})
		}
	}
	return r
}

// UnhealthySince returns when the oldest of the causes began, or now.
func UnhealthySince(causes []check.Result, now time.Time) time.Time {
	since := record.Stamp(now).Time
	for _, cause := range causes {
		since = timers.Earliest(since, cause.Since.UTC())
	}
	return since
}
