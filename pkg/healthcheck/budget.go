package healthcheck

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// budget is what pace.maxInFlight allows under one policy, and who has it.
type budget struct {
	limit                  int
	holders, controlPlanes []string
}

func (b *budget) take(machine string, controlPlane bool) {
	b.holders = append(b.holders, machine)
	if controlPlane {
		b.controlPlanes = append(b.controlPlanes, machine)
	}
}

func (d *decision) budgetOf(policy *v1beta1.RemediationPolicy) *budget {
	machines := 0
	d.eachUnder(policy, func(*subject, State) { machines++ })
	// An unreadable limit comes to 0, and so to one repair at a time.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(policy.Spec.Pace.MaxInFlight, machines, true)
	b := &budget{limit: max(limit, 1)}
	for _, r := range d.records {
		if r.holdsSlot() && d.policyOf(r) == policy {
			b.take(r.MachineName, r.ControlPlane)
		}
	}
	return b
}

func (r *record) holdsSlot() bool {
	unanswered := r.step().Type == v1beta1.StepOwner && r.machine != nil && r.machine.owner() == nil
	return r.open() && !unanswered
}

// paceHold takes a slot for the Machine unless it returns a hold, so it is asked last.
func (d *decision) paceHold(s *subject, step v1beta1.Step, budgets map[*v1beta1.RemediationPolicy]*budget) *Hold {
	if s.by.rules.Pace.MaxInFlight == nil || s.open() != nil && s.record.holdsSlot() || step.Type == v1beta1.StepOwner && s.owner() == nil {
		return nil
	}
	if s.replaces != nil && d.policyOf(s.replaces) == s.by.policy {
		return nil
	}
	if b := d.budgetFor(s, budgets); len(b.rivalsOf(s)) < b.limit {
		b.take(s.Machine.Name, s.controlPlane())
		return nil
	}
	return &Hold{Rule: HeldByMaxInFlight}
}

func (d *decision) budgetFor(s *subject, budgets map[*v1beta1.RemediationPolicy]*budget) *budget {
	if budgets[s.by.policy] == nil {
		budgets[s.by.policy] = d.budgetOf(s.by.policy)
	}
	return budgets[s.by.policy]
}

func (b *budget) rivalsOf(s *subject) []string {
	if s.controlPlane() {
		return b.controlPlanes
	}
	return b.holders
}

// nameSlotHolders words the holds last, because a replacement may yet take over a slot.
func (d *decision) nameSlotHolders(waiting []*subject) {
	budgets := map[*v1beta1.RemediationPolicy]*budget{}
	for _, s := range waiting {
		if s.Hold != nil && s.Hold.Rule == HeldByMaxInFlight {
			b := d.budgetFor(s, budgets)
			slices.Sort(b.rivalsOf(s))
			s.Hold.Message = fmt.Sprintf("pace.maxInFlight allows %d; it waits until the repair of %s ends", b.limit, strings.Join(text.First(b.rivalsOf(s), 3), ", "))
		}
	}
}
