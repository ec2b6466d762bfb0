// Package repair is the third stage. From a Machine's verdict, its record and what its step observes,
// it names the state of the repair and moves it on. transitions.go has the whole table.
package repair

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Repair is one Machine's repair, and the writes that have been planned for it. It is a value: each action returns another.
type Repair struct {
	Machine *verdict.Machine
	State   State
	// Passed are the states that it has left in this decision.
	Passed []State
	// Event is the last that was applied, and Why explains one that ends the repair.
	Event Event
	Why   string
	// MarkHeldBy is the message of a hold on a remediator's mark, which stays all the same.
	MarkHeldBy string
	// Record is the Machine's open record, else its newest, else nil.
	Record *record.Record
	// Replaces is the open repair whose replacement the Machine is, or nil.
	Replaces *record.Record
	// Next is the index of the step that is Queued or Begun.
	Next int
	// Due is the deadline that a first step answers.
	Due time.Time

	// Edited holds each version of a record that an action has made, the newest last.
	Edited         []*record.Record
	DeleteRequests []targets.Request
	// Unmark removes OwnerRemediated, and DropVerdict HealthCheckSucceeded.
	Unmark, DropVerdict bool
	// Withdrawn tells why a mark or a request goes.
	Withdrawn string
	// Recovered is true when they go because the repair has worked.
	Recovered bool
	// AtOnce is true when all that happens is that a person or a limit takes the repair back, which no Node needs to confirm.
	AtOnce bool
	// AfterRecords forbids the writes to the Machine until the records that a policy depends on are written.
	AfterRecords bool
}

// Observe returns each Machine's repair as it is stored.
func Observe(c *verdict.Cluster, history History) []Repair {
	repairs := make([]Repair, len(c.Machines))
	for i, m := range c.Machines {
		repairs[i] = Repair{Machine: m, Record: history.current[m.Name], Replaces: history.replacedBy[m.Name]}
		repairs[i].State = stateOf(repairs[i])
	}
	return repairs
}

// Step returns the step that is Queued or Begun, or the zero value.
func (r Repair) Step() v1beta1.Step {
	if r.State != Queued && r.State != Begun {
		return v1beta1.Step{}
	}
	return r.Machine.Steps.Steps[r.Next]
}

// RecordName returns the name of the record that a Queued or Begun step has, or will have.
func (r Repair) RecordName() string {
	if sofar := r.SoFar(); sofar != nil {
		return sofar.Name
	}
	return record.NextName(r.Machine.Object, r.Machine.Cluster.Snapshot.Records)
}

// NeedsFleetSlot reports whether a Queued or Begun step counts for a fleet's limits.
func (r Repair) NeedsFleetSlot() bool {
	return r.Step().Type != v1beta1.StepApproval && r.Machine.Cluster.Policies.Limited()
}

// Marked reports whether the Machine has a mark that stays.
func (r Repair) Marked() bool {
	return !r.Unmark && r.Machine.Marked()
}

// Request returns a request that is at work on the Machine and stays, or nil.
func (r Repair) Request() *targets.Request {
	return r.Machine.LiveRequest(r.DeleteRequests...)
}

// RequestConditionIsStale reports whether ExternallyRemediated is left over from a request that has gone.
// While Nodes cannot be read, one that tells why no request was made stays.
func (r Repair) RequestConditionIsStale() bool {
	stored := r.Machine.RequestCondition
	return stored != nil && r.Machine.RequestsProblem == "" && r.Machine.LiveRequest() == nil &&
		(!r.Machine.Cluster.Unreachable || stored.Reason == clusterv1.MachineExternallyRemediatedWaitingForRemediationReason)
}

func (r Repair) now() time.Time {
	return r.Machine.Cluster.Now
}

func (r Repair) in(state State) Repair {
	if state != r.State {
		r.Passed, r.State = append(slices.Clip(r.Passed), r.State), state
	}
	return r
}

func (r Repair) withRecord(edited *record.Record) Repair {
	if edited != r.Record {
		r.Record, r.Edited = edited, append(slices.Clip(r.Edited), edited)
	}
	return r
}
