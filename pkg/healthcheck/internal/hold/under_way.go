package hold

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// underWay is what the Cluster's other repairs take up. Rules only read it; Admit adds to it as steps begin.
type underWay struct {
	history repair.History
	// slots has an entry for each policy that sets pace.maxInFlight.
	slots map[*v1beta1.RemediationPolicy]*slots
	// holders are the records that have a slot, by name.
	holders map[string]*record.Record
	// controlPlaneRequests names the control-plane Machines that have a request, or may have, in order.
	controlPlaneRequests []string
	// relapses are the records that hold a pool.
	relapses []*record.Record
}

// slots is what pace.maxInFlight allows, and the sorted names of the Machines that have it.
type slots struct {
	limit             int
	all, controlPlane []string
}

func underWayIn(c *verdict.Cluster, history repair.History, repairs []repair.Repair) *underWay {
	u := &underWay{history: history, slots: map[*v1beta1.RemediationPolicy]*slots{}, holders: map[string]*record.Record{}}
	for _, h := range c.HealthChecks {
		if h.Rules.Pace.MaxInFlight != nil && u.slots[h.Policy] == nil {
			u.slots[h.Policy] = &slots{limit: slotsUnder(c, h.Policy)}
		}
	}
	for _, r := range history.Records {
		if u.count(r); repair.HoldsPool(r, c.Now) {
			u.relapses = append(u.relapses, r)
		}
	}
	for i := range repairs {
		m := repairs[i].Machine
		if (m.RequestsProblem != "" || slices.ContainsFunc(m.Requests, func(request targets.Request) bool { return !m.Inherited(request) })) && m.ControlPlane() {
			u.controlPlaneRequests = append(u.controlPlaneRequests, m.Name)
		}
	}
	return u
}

func slotsUnder(c *verdict.Cluster, policy *v1beta1.RemediationPolicy) int {
	machines := 0
	for range c.Under(policy) {
		machines++
	}
	// An unreadable limit comes to 0, and so to one repair at a time.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(policy.Spec.Pace.MaxInFlight, machines, true)
	return max(limit, 1)
}

// add takes in a repair that has just changed.
func (u *underWay) add(r repair.Repair) {
	for _, edited := range r.Edited {
		u.count(edited)
	}
	if r.State == repair.Begun && r.Step().TemplateRef != nil && r.Machine.ControlPlane() {
		u.controlPlaneRequests = withName(u.controlPlaneRequests, r.Machine.Name)
	}
}

// count puts a record in the place of its earlier version.
func (u *underWay) count(r *record.Record) {
	if earlier := u.holders[r.Name]; earlier != nil {
		u.slots[u.history.PolicyOf(earlier)].edit(earlier, withoutName)
		delete(u.holders, r.Name)
	}
	if !u.holdsSlot(r) {
		return
	}
	if s := u.slots[u.history.PolicyOf(r)]; s != nil {
		s.edit(r, withName)
		u.holders[r.Name] = r
	}
}

func (u *underWay) holdsSlot(r *record.Record) bool {
	return r.Open() && (!r.HasMachine || step.Of(r.Step().Type).TakesSlot(u.history.MachineOf(r).Machine))
}

func (s *slots) edit(r *record.Record, change func([]string, string) []string) {
	if s.all = change(s.all, r.MachineName); r.ControlPlane {
		s.controlPlane = change(s.controlPlane, r.MachineName)
	}
}

func withName(sorted []string, name string) []string {
	i, _ := slices.BinarySearch(sorted, name)
	return slices.Insert(sorted, i, name)
}

func withoutName(sorted []string, name string) []string {
	i, _ := slices.BinarySearch(sorted, name)
	return slices.Delete(sorted, i, i+1)
}
