// Package record holds MachineRemediations as values. A Record never changes: an edit returns another.
package record

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/interruption"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
)

// Record is a MachineRemediation as a decision would leave it. It has at least one step.
type Record struct {
	v1beta1.MachineRemediationSpec
	Name string
	// Stored is nil for a new record.
	Stored *v1beta1.MachineRemediation
	// HasMachine is false when its Machine is gone, even if another has taken the name.
	HasMachine bool
	// Moved is true until it has been written for the Cluster's new UID.
	Moved bool

	edited bool
}

// Stamp is an instant as the API stores it.
func Stamp(t time.Time) metav1.Time {
	return metav1.NewTime(t.UTC().Truncate(time.Second))
}

// Open reports whether there is a record, and its repair is under way.
func (r *Record) Open() bool {
	return r != nil && r.Outcome == ""
}

// GaveUp reports whether there is a record, its repair gave up, and nothing has lifted that.
func (r *Record) GaveUp() bool {
	return r != nil && r.Outcome == v1beta1.OutcomeGaveUp && !r.Lifted()
}

// Interrupted reports whether there is a record whose rule or approval still binds, though it was withdrawn: its Machine has not been healthy since.
func (r *Record) Interrupted() bool {
	return r != nil && r.Outcome == v1beta1.OutcomeWithdrawn && (r.Rule != "" || r.Approval != "") && r.HealthySince.IsZero()
}

// Lifted reports whether the record has stopped holding repairs back.
func (r *Record) Lifted() bool {
	return !r.LiftedAt.IsZero()
}

// Loaded returns the spec that is stored, which is empty for a new record.
func (r *Record) Loaded() v1beta1.MachineRemediationSpec {
	if r.Stored == nil {
		return v1beta1.MachineRemediationSpec{}
	}
	return stored.Spec(r.Stored)
}

// Changed reports whether the record differs from what is stored.
func (r *Record) Changed() bool {
	return r.Stored == nil || r.edited && !equality.Semantic.DeepEqual(new(r.Loaded()), &r.MachineRemediationSpec)
}

// OnlyAdopted reports whether all that changes is that a finished record is tied to a Cluster that has moved. Nothing waits for that.
func (r *Record) OnlyAdopted() bool {
	if r.Stored == nil || r.Open() {
		return false
	}
	loaded := r.Loaded()
	loaded.ClusterUID, loaded.MachineUID = r.ClusterUID, r.MachineUID
	return (!r.HasMachine || !r.GaveUp()) && equality.Semantic.DeepEqual(&loaded, &r.MachineRemediationSpec)
}

// NeverBegun reports whether the record only tells that no step applied.
func (r *Record) NeverBegun() bool {
	return len(r.Steps) == 1 && r.Step().Result == v1beta1.StepWithdrawn && r.Step().RequestedAt.Time.IsZero() && r.Step().EndedAt.Time.Equal(r.StartedAt.Time)
}

// LastBegun returns when the last step last had its mark or its request made.
func (r *Record) LastBegun() time.Time {
	return instant.Latest(r.Step().StartedAt.Time, r.Step().RequestedAt.Time, r.Interruptions.RepeatedAt.Time)
}

// BegunAt returns when the repair began, or began again. It is zero for one that never did.
func (r *Record) BegunAt() time.Time {
	if r.NeverBegun() && r.Outcome == v1beta1.OutcomeGaveUp {
		return time.Time{}
	}
	return instant.Latest(r.StartedAt.Time, r.ReopenedAt.Time)
}

// AtApproval reports whether there is a record, and its open step is an Approval.
func (r *Record) AtApproval() bool {
	return r.StepOpen() && r.Step().Type == v1beta1.StepApproval
}

// Requested reports whether a recorded step has had a request made from its template.
func Requested(step v1beta1.StepRecord) bool {
	return step.TemplateRef != nil && !step.RequestedAt.IsZero()
}

// Step returns the newest step.
func (r *Record) Step() v1beta1.StepRecord {
	return r.Steps[len(r.Steps)-1]
}

// StepOpen reports whether the repair is under way, and not between two steps.
func (r *Record) StepOpen() bool {
	return r.Open() && r.Step().Result == ""
}

// StepDeadline returns when the last step has run for a timeout, or zero.
func (r *Record) StepDeadline(timeout time.Duration) time.Time {
	requested := r.Step().RequestedAt.Time
	if requested.IsZero() || timeout == 0 || !r.Interruptions.PausedAt.IsZero() {
		return time.Time{}
	}
	// RequestedAt has lost up to a second to rounding.
	return requested.Add(timeout + time.Duration(r.Interruptions.PausedSeconds+1)*time.Second)
}

// CausedBy reports whether the repair began with a cause of this reason.
func (r *Record) CausedBy(reason v1beta1.VerdictReason) bool {
	return slices.ContainsFunc(r.Causes, func(cause v1beta1.Cause) bool { return cause.Reason == reason })
}

// MayHaveRequested does not go by requestedAt, which is missing when the reply to a request was lost.
func (r *Record) MayHaveRequested(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.Steps, func(step v1beta1.StepRecord) bool {
		return step.TemplateRef != nil && step.TemplateRef.RequestKind().GroupKind() == kind
	})
}

// With returns a copy that edit has changed. edit may change the steps in place, and no other list.
func (r *Record) With(edit func(*Record)) *Record {
	copied := *r
	copied.Steps, copied.edited = slices.Clone(r.Steps), true
	edit(&copied)
	return &copied
}

// WithStep returns the record with one more step. The pauses of the one before go to its holds.
func (r *Record) WithStep(index int, step v1beta1.Step, now time.Time) *Record {
	return r.With(func(r *Record) {
		r.Holds = slices.Concat(r.Holds, interruption.Holds(&r.MachineRemediationSpec, now))
		r.Steps = append(r.Steps, v1beta1.StepRecord{Index: int32(index), Type: step.Type, TemplateRef: step.TemplateRef, StartedAt: Stamp(now)})
		r.Interruptions = v1beta1.Interruptions{}
	})
}

// WithRequestedAt returns the record with the start of its open step's timeout, unless it has one.
func (r *Record) WithRequestedAt(at time.Time) *Record {
	if at.IsZero() || !r.Step().RequestedAt.Time.IsZero() {
		return r
	}
	return r.With(func(r *Record) { r.Steps[len(r.Steps)-1].RequestedAt = Stamp(at) })
}

// WithStepEnded returns the record without an open step.
func (r *Record) WithStepEnded(result v1beta1.StepResult, now time.Time) *Record {
	if !r.StepOpen() {
		return r
	}
	return r.With(func(r *Record) {
		step := &r.Steps[len(r.Steps)-1]
		step.Result, step.EndedAt = result, Stamp(now)
	})
}

// Finished returns the record of a repair that has ended. result is for its open step, if it has one.
func (r *Record) Finished(result v1beta1.StepResult, outcome v1beta1.Outcome, message string, now time.Time) *Record {
	if outcome == v1beta1.OutcomeWithdrawn {
		r = r.WithApprovalVoid()
	}
	return r.WithStepEnded(result, now).With(func(r *Record) { r.Outcome, r.Message, r.FinishedAt = outcome, message, Stamp(now) })
}

// LastApproval returns the place of the latest Approval among its steps, or -1.
func (r *Record) LastApproval() int {
	for i, step := range slices.Backward(r.Steps) {
		if step.Type == v1beta1.StepApproval {
			return i
		}
	}
	return -1
}

// WithApprovalVoid returns the record with its latest approval taken back, which a person does by a pause.
func (r *Record) WithApprovalVoid() *Record {
	i := r.LastApproval()
	if i < 0 || r.Steps[i].Void {
		return r
	}
	return r.With(func(r *Record) { r.Steps[i].Void = true })
}

// WithLift returns a record that holds no repair back.
func (r *Record) WithLift(at time.Time) *Record {
	return r.With(func(r *Record) { r.LiftedAt = Stamp(at) })
}
