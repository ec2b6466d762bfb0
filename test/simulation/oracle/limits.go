package oracle

import (
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// asked is the first request from a template in one repair.
type asked struct {
	host           *world.Host
	kind, template string
	repairBegan    time.Time
	at             time.Time
}

// pastStepLimit counts what was certainly recorded, whether or not that has been pruned.
func (o *Oracle) pastStepLimit(s start) bool {
	r, faults := o.openRecord(s.host), &o.w.Faults
	if !s.request || r == nil {
		return false
	}
	this := asked{s.host, s.Kind, s.template, r.Spec.StartedAt.Time, time.Now()}
	earlier := slices.DeleteFunc(slices.Clone(o.asked), func(a asked) bool { return a.host != this.host || a.kind != this.kind || a.template != this.template })
	if slices.ContainsFunc(earlier, func(a asked) bool { return a.repairBegan.Equal(this.repairBegan) }) {
		return false
	}
	o.asked = append(o.asked, this)
	return faults.Resumed.IsZero() && !faults.EditedAfter(o.w.Began, world.PolicyKind, world.CheckKind, s.Name) && !slices.ContainsFunc(o.stepsOf(s.machine), func(steps []v1beta1.Step) bool {
		place := slices.IndexFunc(steps, func(step v1beta1.Step) bool { return makes(step, s.Kind, s.template) })
		if place < 0 || steps[place].Limit == nil {
			return true
		}
		counted := slices.DeleteFunc(slices.Clone(earlier), func(a asked) bool {
			return this.repairBegan.Sub(a.at) > seconds(steps[place].Limit.WithinSeconds)-rounding || faults.During(world.AnyTrouble, a.at, a.at.Add(rounding))
		})
		return len(counted) < int(steps[place].Limit.Count)
	})
}

// mayBeAtLimit reports whether a host has had as many requests as a step allows.
func (o *Oracle) mayBeAtLimit(h *world.Host, step v1beta1.Step) bool {
	r, count := o.openRecord(h), 0
	if step.Limit == nil || r == nil {
		return false
	}
	for _, request := range o.w.Requests {
		edited := o.w.Faults.EditedAfter(request.Made, world.PolicyKind, world.CheckKind, h.Name)
		if request.Host == h && makes(step, request.Kind, request.Template) && (r.Spec.StartedAt.Sub(request.Made) < seconds(step.Limit.WithinSeconds)+rounding || edited) {
			count++
		}
	}
	return count >= int(step.Limit.Count)
}

// judgeRate goes by the records that were made, whether or not they have been pruned.
func (o *Oracle) judgeRate(written *v1beta1.MachineRemediation) {
	policy := o.policy(written.Spec.Policy)
	if policy == nil || policy.Spec.Pace.Rate == nil || written.Spec.Outcome != "" {
		return
	}
	from := written.Spec.StartedAt.Add(-seconds(policy.Spec.Pace.Rate.PerSeconds))
	recent := append(slices.DeleteFunc(o.begun[policy.Name], from.After), written.Spec.StartedAt.Time)
	if o.begun[policy.Name] = recent; len(recent) > int(policy.Spec.Pace.Rate.Limit) && !o.w.Faults.EditedAfter(from.Add(-slowPass), world.PolicyKind, world.CheckKind, written.Spec.MachineName) {
		o.violate("pace.rate holds", "%s is one of %d repairs", written.Name, len(recent))
	}
}

func (o *Oracle) mayBeAtRate(c check) bool {
	rate := c.rules().Pace.Rate
	return rate != nil && len(slices.DeleteFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
		return min(time.Since(r.Spec.StartedAt.Time), time.Since(r.Spec.ReopenedAt.Time)) > seconds(rate.PerSeconds)+rounding
	})) >= int(rate.Limit)
}
