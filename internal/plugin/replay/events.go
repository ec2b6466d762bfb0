package replay

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Each write can lead to another, but no repair has nearly so many at one instant.
const maxPasses = 100

// settle decides, and acts on the Plan, until one moves no repair on. A message, a status, a timer or a record only tells of the decision that was just made.
func (r *run) settle(ctx context.Context) (*healthcheck.Plan, error) {
	for range maxPasses {
		for _, h := range r.hosts.inFocus {
			h.report(r.healthy, r.now)
		}
		r.gather()
		plan, err := r.decide(ctx, r.now)
		if err != nil {
			return nil, err
		}
		if moved, reported := r.apply(plan, r.now); !moved && (!reported || !r.Exhaustive) {
			return plan, r.rest(plan)
		}
		for _, m := range plan.Machines {
			if m.Change != nil && m.Change.Start != nil {
				if err := r.startStep(m); err != nil {
					return nil, err
				}
			}
		}
	}
	return nil, fmt.Errorf("the decisions at %s do not come to rest, which is a bug of ours: please report it", text.Time(r.now))
}

func (r *run) beginFault(outcome *Outcome, progress func()) {
	progress()
	fault, h := outcome.Fault, r.focusOn(r.Pool.placeOf[outcome.Fault.Node])
	h.faults, h.open, h.last = append(h.faults, outcome), append(h.open, outcome), outcome
	isOn := func() bool { return slices.Contains(h.faults, outcome) }
	for _, state := range slices.Backward(fault.States[1:]) {
		r.at(state.Since, isOn)
	}
	r.at(fault.End, func() bool {
		progress()
		wasOn := isOn()
		h.faults = slices.DeleteFunc(h.faults, func(other *Outcome) bool { return other == outcome })
		return wasOn
	})
}

// startStep acts as the owner or the remediator does.
func (r *run) startStep(m *healthcheck.MachinePlan) error {
	switch h, start := r.hosts.byMachine[m.Machine], m.Change.Start; {
	case h == nil || h.last == nil:
		return fmt.Errorf("a healthy Machine would be repaired (%s): correct MachineHealthCheck %s", m.Causes[0].Message, m.RepairedBy)
	case h.node == nil:
		return fmt.Errorf("every replacement would fail before its Node joins, after --startup-time of %s (%s): raise the timeout of MachineHealthCheck %s, or lower the flag",
			r.Startup, m.Causes[0].Message, m.RepairedBy)
	case start.Deletes:
		r.replace(h)
	case start.Step.TemplateRef != nil:
		r.reboot(h)
	}
	return nil
}

func (r *run) replace(h *host) {
	ready := r.now.Add(r.Replacement)
	needless := !slices.ContainsFunc(h.faults, func(outcome *Outcome) bool { return outcome.Fault.EndUnseen || !outcome.Fault.End.Before(ready) })
	if r.result.Deleted++; needless {
		r.result.DeletedNeedlessly++
	}
	if h.reboot != nil {
		h.reboot.Until, h.reboot = r.now, nil
	}
	h.replacement, h.faults, h.machine.DeletionTimestamp = h.begin(Replacement, r.now), nil, new(metav1.NewTime(r.now))
	h.replacement.Until, h.replacement.Needless = ready, needless
	r.at(ready.Add(-r.Startup), func() bool {
		r.removeRequests(h.machine)
		h.replacements++
		h.machine, h.node = r.newMachine(h.machineName(), h.zone, r.now), nil
		for _, mirror := range []string{clusterv1.MachineNodeReadyCondition, clusterv1.MachineNodeHealthyCondition} {
			setCondition(&h.machine.Status.Conditions, mirror, metav1.ConditionUnknown, r.now)
		}
		return true
	})
	r.at(ready, func() bool {
		h.replacement = nil
		h.join(r.healthy, r.now)
		return true
	})
}

// reboot begins anew on a host that is rebooting.
func (r *run) reboot(h *host) {
	if r.result.Requests++; h.reboot != nil {
		h.reboot.Until = r.now
	}
	period := h.begin(Reboot, r.now)
	h.reboot, period.Until = period, r.now.Add(r.Reboot)
	r.at(period.Until, func() bool {
		if h.reboot != period {
			return false
		}
		h.reboot = nil
		h.faults = slices.DeleteFunc(h.faults, func(outcome *Outcome) bool { return r.rebootCures(outcome.Fault, period.From) })
		return true
	})
}

// rest takes the last Plan of an instant.
func (r *run) rest(plan *healthcheck.Plan) error {
	for _, m := range plan.Machines {
		h := r.hosts.byMachine[m.Machine]
		if h == nil || h.last == nil {
			if m.State != healthcheck.Healthy && (m.State != healthcheck.Unchecked || len(m.Assessments) == 0) {
				return fmt.Errorf("a Machine without a fault would count as %s: correct MachineHealthCheck %s", m.State, plan.HealthChecks[0].Stored.Name)
			}
			continue
		}
		r.noteHold(h, m)
		r.result.UnhealthyNodeHours += h.account(r.now).Hours()
	}
	r.narrowFocus(plan)
	return nil
}

// noteHold goes by the first rule, as the status does, so that the rules' times add up.
func (r *run) noteHold(h *host, m *healthcheck.MachinePlan) {
	if h.hold != nil && (m.Hold == nil || m.Hold.Rule != h.hold.Rule || m.Hold.Record != h.hold.record || !m.AwaitsApprovalSince.Equal(h.hold.asked)) {
		r.result.HeldHours[h.hold.Rule] += r.now.Sub(h.hold.From).Hours()
		h.hold.Until, h.hold = r.now, nil
	}
	if h.hold != nil || m.Hold == nil {
		return
	}
	period := h.begin(Hold, r.now)
	h.hold, period.Rule, period.record, period.asked = period, m.Hold.Rule, m.Hold.Record, m.AwaitsApprovalSince
	if r.Response > 0 && (period.Rule == healthcheck.HeldByApproval || period.Rule == healthcheck.HeldByRetryLimit) {
		r.at(r.now.Add(r.Response), func() bool {
			if h.hold == period {
				r.respond(h)
			}
			return h.hold == period
		})
	}
}

// respond does what `kubectl mhc approve` or `resume` would.
func (r *run) respond(h *host) {
	if h.hold.Rule == healthcheck.HeldByApproval {
		metav1.SetMetaDataAnnotation(&h.machine.ObjectMeta, v1beta1.ApprovedAnnotation, "")
		return
	}
	for _, record := range r.snapshot.Records {
		if record.Name == h.hold.record {
			metav1.SetMetaDataAnnotation(&record.ObjectMeta, v1beta1.ResumeAnnotation, "")
		}
	}
}
