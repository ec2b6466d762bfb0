package oracle

import (
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// question is the latest wait for approval in a host's repair.
type question struct {
	record, policy string
	// asked is as the record has it, in whole seconds. So two may share it, and differ only in their place among the record's steps.
	asked, written time.Time
	place          int
	// about are the steps that followed an Approval when it was asked. With mayBeAboutAny an edit was too new to tell.
	about         []v1beta1.Step
	mayBeAboutAny bool
	// takenBack is true once the repair has been withdrawn.
	takenBack bool
}

// seeQuestion follows the waits by the writes of their records.
func (o *Oracle) seeQuestion(h *world.Host, record string, before, after v1beta1.MachineRemediationSpec) {
	last, m := after.Steps[len(after.Steps)-1], world.Get[clusterv1.Machine](o.w.Management, h.Name)
	switch q := o.questions[h]; {
	case m != nil && last.Type == v1beta1.StepApproval && last.Result == "" && (q == nil || q.record != record || q.takenBack || !q.asked.Equal(last.StartedAt.Time) || q.place != len(after.Steps)):
		q = &question{record: record, policy: after.Policy, asked: last.StartedAt.Time, written: time.Now(), place: len(after.Steps), mayBeAboutAny: o.recordMayBeBehind(h)}
		for _, steps := range o.stepsOf(m) {
			if place := int(last.Index); place < len(steps) && isApproval(steps[place]) {
				q.about = append(q.about, upToApproval(steps[place+1:])...)
			}
		}
		o.questions[h] = q
	case q != nil && q.record == record && before.Outcome == "" && after.Outcome == v1beta1.OutcomeWithdrawn:
		q.takenBack = true
	}
}

func isApproval(step v1beta1.Step) bool { return step.Type == v1beta1.StepApproval }

func needsAnswer(step v1beta1.Step) bool { return isApproval(step) && step.TimeoutSeconds == 0 }

func upToApproval(steps []v1beta1.Step) []v1beta1.Step {
	if i := slices.IndexFunc(steps, isApproval); i >= 0 {
		return steps[:i]
	}
	return steps
}

// lacksApproval reports whether some steps have an Approval before a place, and no answer that still counts is about the step there.
func (o *Oracle) lacksApproval(h *world.Host, steps []v1beta1.Step, place int) bool {
	i := place - 1
	for i >= 0 && !isApproval(steps[i]) {
		i--
	}
	if i < 0 {
		return false
	}
	q, r, next := o.questions[h], o.openRecord(h), steps[place]
	if q == nil || r == nil || q.record != r.Name || q.takenBack || !q.mayBeAboutAny && !slices.ContainsFunc(q.about, func(step v1beta1.Step) bool {
		return step.Type == next.Type && (step.TemplateRef == nil || *step.TemplateRef == *next.TemplateRef)
	}) {
		return true
	}
	timeout := seconds(steps[i].TimeoutSeconds)
	refused := !h.Refused.IsZero() && h.Refused.Add(slowPass).Before(q.asked.Add(timeout)) && !o.w.Faults.During(world.AnyTrouble, h.Refused, time.Now())
	timedOut := timeout > 0 && time.Since(q.asked)+rounding >= timeout && !refused
	return !timedOut && !slices.ContainsFunc(h.Approvals, q.written.Before)
}

// lostItsQuestion reports whether a host that was waiting for approval is repaired only because its policy has been deleted.
func (o *Oracle) lostItsQuestion(s start) bool {
	q := o.questions[s.host]
	if q == nil || o.policy(q.policy) != nil || o.armsRemediatorsMark(s) {
		return false
	}
	answered := o.repairOf(s.host).started.After(q.asked) || o.w.Faults.Resumed.After(q.asked) || slices.ContainsFunc(s.host.Approvals, q.asked.Before)
	sameFault := s.host.LastChange().Before(q.asked) && !o.w.Faults.EditedAfter(q.asked, world.CheckKind, s.Name)
	return !answered && sameFault && !slices.ContainsFunc(o.stepsOf(s.machine), func(steps []v1beta1.Step) bool { return slices.ContainsFunc(steps, isApproval) })
}
