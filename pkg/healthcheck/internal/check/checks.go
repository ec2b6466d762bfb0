// Package check is the first stage. Each check looks at one Machine for one MachineHealthCheck, and returns results.
package check

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// checks is the table of all checks. Each is named for the fault that it finds, and has a file of its own.
var checks = []check{
	{run: remediateAnnotation, ungated: true},
	{run: unhealthyNodeConditions, reads: nodeConditions},
	{run: flapping, reads: nodeConditions},
	{run: unhealthyMachineConditions, reads: nodeConditions},
	{run: unhealthyExpressions, reads: nodeConditions},
	{run: nodeDeleted},
	{run: nodeStartupTimeout, reads: nodeConditions},
	{run: unhealthyNodeTaints, taints: unhealthyTaints, enabled: func(p v1beta1.RemediationPolicySpec) bool { return len(rpol.Taints(p)) > 0 }},
	{run: nodeDeleting, reads: nodeDeletion, enabled: func(p v1beta1.RemediationPolicySpec) bool { return p.Detection.NodeDeletingTimeoutSeconds > 0 }},
	// Last, because it looks at what the others have found.
	{run: plannedWork, taints: plannedWorkTaints, annotations: plannedWorkAnnotations, enabled: func(p v1beta1.RemediationPolicySpec) bool { return p.Detection.PlannedWork != nil }},
}

type check struct {
	// run appends its results to those of the other checks.
	run func(in Input, results []Result) []Result
	// reads copies the Node fields that run needs. No others are cached, watched for changes, or compared with a live read.
	reads func(from, to *corev1.Node)
	// annotations and taints return the keys of those that run needs. Each may be nil.
	annotations, taints func(v1beta1.RemediationPolicySpec) []v1beta1.Key
	// enabled is nil for a check that needs no policy field. Otherwise the check runs, and its Node fields are cached, only where it is true.
	enabled func(v1beta1.RemediationPolicySpec) bool
	// ungated lets it fail a Machine even while the Cluster is not ready, or its Nodes cannot be read.
	ungated bool
}

// Input is what a check looks at.
type Input struct {
	Cluster     *input.Cluster
	Machine     *input.Machine
	HealthCheck *input.HealthCheck
	// Timers are those that the last decision stored for this Machine. They are never nil.
	Timers *timers.Machine

	// explains asks for each result's Evidence. forExpression is true while a condition is timed for an expression.
	explains, forExpression bool
}

// Key identifies a result from one decision to the next, in timers and in the repair's record.
type Key struct {
	// Reason becomes that of the Machine's HealthCheckSucceeded.
	Reason v1beta1.VerdictReason
	// Name tells the results of one Reason apart: a condition's type, or a field's path.
	Name string
}

// Status is what a check has found.
type Status int

// The statuses.
const (
	// Skipped says nothing: the check does not apply, or has nothing to look at.
	Skipped Status = iota
	// Clear has seen that the fault is not there, and so can end a repair.
	Clear
	// Reported has a fault that a rule only reports. It counts as no failure, and as no recovery from one.
	Reported
	// Pending has a timeout running.
	Pending
	Failing
	// Unknown has evidence that cannot be trusted. It neither fails the Machine nor lets it be healthy.
	Unknown
)

// Result is one finding of a check.
type Result struct {
	Key
	Status Status
	// Message is for people. It names no time but Since, or it would be written again in each pass.
	Message string
	// Since is when the fault began, and Deadline when its timeout ends. Either may be zero.
	Since, Deadline time.Time
	// Changes is when time alone may change the result in another way than by its Deadline, or zero.
	Changes time.Time
	// Field names the field of a policy that has brought it about, and Rule the rule that only reports it.
	Field, Rule string
	// Warning, if set, is the reason under which the Message is given as one.
	Warning string
	// Problem is a mistake in the check that only running it shows.
	Problem string
	// Evidence, if set, is what `kubectl mhc explain` shows in place of the Message.
	Evidence string
	// Basis is the condition by which an expression is timed, or nil, and Asked are all that make it true.
	Basis *Result
	Asked []expression.Query
	// Timer, if not nil, is stored, and comes back in the next Input.
	Timer *timers.Observation
	// Failures and PlannedSince are stored likewise, if they are set. Planned work holds a repair until Changes.
	Failures     *timers.Failures
	PlannedSince time.Time

	// A condition's result has the status that is Listed as unhealthy, its Timeout, and the status that was Observed. Where they are the same, it has the condition's reason.
	Listed, Observed, ConditionReason string
	Timeout                           time.Duration
}

// timed returns a result that is Pending until its timeout has passed, and Failing from then on.
func (in Input) timed(result Result, since time.Time, timeout time.Duration) Result {
	result.Status, result.Since, result.Deadline = Pending, since, since.Add(timeout)
	if in.Cluster.Reached(result.Deadline) {
		result.Status = Failing
	}
	return result
}

// Timed returns the result whose time this one has: its Basis, or itself.
func (r Result) Timed() Result {
	if r.Basis != nil {
		return *r.Basis
	}
	return r
}

// Cause returns a result as a record begins with it.
func (r Result) Cause() v1beta1.Cause {
	cause := v1beta1.Cause{Reason: r.Reason, Message: r.Message}
	if condition := r.Timed(); condition.Listed != "" {
		cause.ConditionType, cause.ConditionReason = condition.Name, condition.ConditionReason
	}
	return cause
}

// FailedCheck returns a result as a record keeps it.
func (r Result) FailedCheck() v1beta1.FailedCheck {
	return v1beta1.FailedCheck{Reason: r.Reason, Name: r.Name, Status: r.Listed, Since: record.Stamp(r.Since)}
}

// KeyOf returns the key of the result that a record has kept.
func KeyOf(failed v1beta1.FailedCheck) Key {
	return Key{failed.Reason, failed.Name}
}
