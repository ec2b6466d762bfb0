// Package hold is the fourth stage. It finds every hold on a wanted repair, and begins the steps that have none.
package hold

import (
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// These two keep a Cluster from the built-in controller even while its Nodes cannot be read.
const (
	OutOfSteps           = "OutOfSteps"
	InvalidConfiguration = "InvalidConfiguration"
)

// Cluster API has conditions of its own for these two rules.
const (
	TemplateUnavailable = "TemplateUnavailable"
	RequestRefused      = "RequestRefused"
)

// Approval is the hold on a repair that waits at such a step.
const Approval = "Approval"

// RetryStopped is shown even while it holds no Machine.
const RetryStopped = "RetryStopped"

// Nothing watches requests and templates, so a hold that rests on one asks for a read after one of these.
const (
	recheckSoon  = time.Second
	recheckLater = 5 * time.Second
)

// Rule is one reason to hold a repair.
type Rule struct {
	// Name is a condition's reason and a metric's label. Once released, it stays.
	Name string
	// find returns nil when the rule does not apply. It changes nothing, and is asked any number of times.
	find func(Input) *Hold
	// states are those of a repair in which it is asked. The default is Queued.
	states []repair.State

	// WithdrawsMark also takes back a mark that still waits for the Machine's owner.
	WithdrawsMark bool
	// FreesSlot ends the Machine's open repair, which would otherwise keep its place under pace.maxInFlight.
	FreesSlot bool
	// FreesReplacedSlot ends only the repair that made the Machine, whose slot it would otherwise wait for.
	FreesReplacedSlot bool
	// OnlyAlone is for what is not told beside any other hold, because its end would not wake the Cluster then.
	OnlyAlone bool
	// NeedsPerson is true when waiting may never lift it. MHCRepairBlocked then fires, unless the rule has its OwnAlert.
	NeedsPerson bool
	OwnAlert    string
	// BuiltInToo is true when what it waits for stops the built-in controller as well, or is our own trouble.
	// Any other hold that needs a person keeps its Cluster from that controller.
	BuiltInToo bool
	// OfSettings is true when it is a pause or a mistake, which can end while Nodes cannot be read.
	OfSettings bool
	// LiftedBy completes "it is lifted by", and Remedy "what to do:". Both are Markdown.
	LiftedBy, Remedy string
	// LookFor, if set, is what to rule out before the Command.
	LookFor  string
	Command  Command
	Announce Announce
}

// Command is what `kubectl mhc explain` offers for a hold.
type Command int

// The commands.
const (
	Describe Command = iota
	EditHealthCheck
	EditPolicy
	// Resume is for a hold that names a Record. Without one, the policy is to be edited.
	Resume
	ResumePolicy
	Approve
)

// Announce is the event that tells of a hold.
type Announce int

// The ways to announce a hold. RemediationHeld needs a policy.
const (
	// AsWarning and AsNormal are the two types of RemediationHeld.
	AsWarning Announce = iota
	AsNormal
	// AsBlocked adds RemediationBlocked, which needs no policy.
	AsBlocked
	// Elsewhere is for a hold that a condition's own event tells of.
	Elsewhere
)

// Input is what a rule looks at.
type Input struct {
	Cluster *verdict.Cluster
	// Machine has failed, or has a mark. Machine.By is its MachineHealthCheck, and Machine.By.Rules its policy.
	Machine *verdict.Machine
	// Repair.Step() is the step that would begin.
	Repair repair.Repair

	others *underWay
}

// Hold is one rule's finding.
type Hold struct {
	// Rule is filled in from the table.
	Rule *Rule
	// Message tells what is wrong, and ends with what lifts the hold. It does not name the Machine, so that many can share it.
	Message string
	// Until is when time alone lifts it, or zero. The Cluster is then woken.
	Until time.Time
	// Record names the MachineRemediation on which the resume annotation lifts it.
	Record string
	// FleetPolicy names the FleetRemediationPolicy whose limit it is.
	FleetPolicy string
	// Recheck, when not zero, is how soon to look again at something that is not watched.
	Recheck time.Duration
}

// appliesIn reports whether a rule is asked about a repair in a state.
func (r *Rule) appliesIn(state repair.State) bool {
	return slices.Contains(r.states, state) || len(r.states) == 0 && state == repair.Queued
}

// on returns the holds of the rules that want accepts, in the table's order.
func on(in Input, want func(*Rule) bool) []Hold {
	var holds []Hold
	for i := range Rules {
		if rule := &Rules[i]; want(rule) {
			if found := rule.find(in); found != nil {
				found.Rule = rule
				holds = append(holds, *found)
			}
		}
	}
	onlyAlone := func(held Hold) bool { return held.Rule.OnlyAlone }
	if slices.ContainsFunc(holds, func(held Hold) bool { return !onlyAlone(held) }) {
		return slices.DeleteFunc(holds, onlyAlone)
	}
	return holds
}
