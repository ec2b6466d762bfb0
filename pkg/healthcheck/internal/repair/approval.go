package repair

import (
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// These keep a repair from reaching its later steps unasked.

// noteAddedApprovals records an Approval that an edit has put into a repair's steps, so that it outlasts the next edit.
func noteAddedApprovals(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		m := h.MachineOf(r)
		if !r.Open() && !r.Interrupted() || h.Deleted(r) || m.By == nil || h.current[m.Name] != r || !isOf(r, m.Policy) || m.Steps.Rule != r.Rule {
			return nil
		}
		if need := m.Steps.Approval(r.CausedBy); step.AsksLess(r.Approval, need) {
			return r.With(func(r *record.Record) { r.Approval = need })
		}
		return nil
	})
}

// voidRefusedApprovals lets a refusal that comes after the wait begin another.
func voidRefusedApprovals(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if !r.Open() || r.AtApproval() || h.Deleted(r) || step.Refusal(h.MachineOf(r).Machine) == "" {
			return nil
		}
		return r.WithApprovalVoid()
	})
}

func approvalIsLost(r Repair) bool {
	return (r.Record.Open() || r.interrupted()) && r.LostApproval() != ""
}

// LostApproval tells why a repair would go on by steps that ask less, though nobody edited its own so, or is empty.
func (r Repair) LostApproval() string {
	switch m := r.Machine; {
	case !step.AsksLess(m.Steps.Approval(r.Record.CausedBy), r.Record.Approval):
	case !isOf(r.Record, m.Policy):
		return "its policy, which asks for approval, has gone"
	case m.Steps.Rule != r.Record.Rule:
		return "its steps, which ask for approval, no longer apply since the rules were edited"
	}
	return ""
}
