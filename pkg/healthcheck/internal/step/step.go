// Package step has one file for each type of step: what it hands over, and how it sees that going.
package step

import (
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

var types = map[v1beta1.StepType]Type{
	v1beta1.StepOwner:    owner{},
	v1beta1.StepExternal: external{},
	v1beta1.StepApproval: approval{},
}

// Type is one way to repair a Machine. Whatever its type, a step that has a templateRef begins with
// a request, and one that has timeoutSeconds ends that long after Observation.Since.
type Type interface {
	// Marks reports whether the step begins by marking the Machine for its owner.
	Marks() bool
	// TakesSlot reports whether the step counts against pace.maxInFlight.
	TakesSlot(*input.Machine) bool
	// Observe tells how far the step that the record has open has come.
	Observe(*input.Machine, v1beta1.StepRecord) Observation
	// Describe completes "the Machine is", for a step that begins or runs.
	Describe(*input.Machine, v1beta1.Step) string
}

// Progress is how far a step has come.
type Progress int

// The kinds of progress.
const (
	// NotStarted has no handoff, which is then made again.
	NotStarted Progress = iota
	Running
	// Waiting is Running, for a step that waits for a person. Refused waits too, and does not time out.
	Waiting
	Refused
	// Approved and GaveUp lead to the next step.
	Approved
	GaveUp
	// Stopped ends the repair: somebody wants the Machine left alone.
	Stopped
)

// Observation is what a Type sees of its step.
type Observation struct {
	Progress Progress
	// Since is when the handoff was made, or zero.
	Since time.Time
}

// Known reports whether this release implements a type.
func Known(name v1beta1.StepType) bool {
	return types[name] != nil
}

// Of returns a type. One that a later release has written does nothing.
func Of(name v1beta1.StepType) Type {
	if Known(name) {
		return types[name]
	}
	return unknown{}
}

type unknown struct{}

func (unknown) Marks() bool                   { return false }
func (unknown) TakesSlot(*input.Machine) bool { return true }

func (unknown) Observe(*input.Machine, v1beta1.StepRecord) Observation {
	return Observation{Progress: NotStarted}
}

func (unknown) Describe(*input.Machine, v1beta1.Step) string {
	return "at a step that this release does not know"
}
