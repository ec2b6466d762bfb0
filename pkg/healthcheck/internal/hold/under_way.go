package hold

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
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
	// begun has an entry for each policy that sets pace.rate, the first to expire first.
	begun map[*v1beta1.RemediationPolicy][]begun
	// holders are the records that have a slot, by name.
	holders map[string]holder
	// These name, in order, the control-plane Machines that have a request or may have, and those that are marked, being deleted, being replaced or starting.
	controlPlaneRequests, controlPlaneLeaving []string
	// bootedAt is when time alone next ends one of those requests' turns, or zero.
	bootedAt time.Time
	// controlPlaneDown names those that have no Ready Node.
	controlPlaneDown []string
	// relapses are the records that hold a pool.
	relapses []*record.Record
}

type holder struct {
	*record.Record
	repair.Slot
}

// slots is what pace.maxInFlight allows, and the sorted names of the Machines that have it.
type slots struct {
	limit             int
	all, controlPlane []string
	// freedAt is when time alone next frees one, or zero. lingering is true when a deleted request has one.
	freedAt   time.Time
	lingering bool
}

func underWayIn(c *verdict.Cluster, history repair.History, repairs []repair.Repair) *underWay {
	u := &underWay{history: history, slots: map[*v1beta1.RemediationPolicy]*slots{}, holders: map[string]holder{}, begun: map[*v1beta1.RemediationPolicy][]begun{}}
	for _, h := range c.HealthChecks {
		if h.Rules.Pace.MaxInFlight != nil && u.slots[h.Policy] == nil {
			u.slots[h.Policy] = &slots{limit: slotsUnder(c, h.Policy)}
		}
		if h.Rules.Pace.Rate != nil {
			u.begun[h.Policy] = nil
		}
	}
	for _, r := range history.Records {
		u.countForRate(r, c.Now)
		if u.count(r); repair.HoldsPool(r, c.Now) {
			u.relapses = append(u.relapses, r)
		}
		if r.Open() && r.ControlPlane && history.Deleted(r) {
			u.controlPlaneLeaving = withName(u.controlPlaneLeaving, r.MachineName)
		}
	}
	for i := range repairs {
		m, booted := repairs[i].Machine, bootsUntil(repairs[i])
		if !m.ControlPlane() {
			continue
		}
		if m.RequestsProblem != "" || slices.ContainsFunc(m.Requests, func(request targets.Request) bool { return mayAct(m, request) }) {
			u.controlPlaneRequests = append(u.controlPlaneRequests, m.Name)
			for _, request := range m.Requests {
				if until := actsUntil(m, request); !c.Reached(until) {
					u.bootedAt = instant.Earliest(u.bootedAt, until)
				}
			}
		} else if !booted.IsZero() {
			u.controlPlaneRequests, u.bootedAt = append(u.controlPlaneRequests, m.Name), instant.Earliest(u.bootedAt, booted)
		}
		if !input.NodeIsReady(m.Node) {
			u.controlPlaneDown = append(u.controlPlaneDown, m.Name)
		}
		// A mark that is being withdrawn is still there when a request is made.
		if m.Deleting || m.Marked() || m.State == health.Starting {
			u.controlPlaneLeaving = withName(u.controlPlaneLeaving, m.Name)
		}
	}
	return u
}

// A host has this long to boot after a request that its remediator has deleted, or that we have withdrawn.
const bootTime = 5 * time.Minute

// bootsUntil returns until when a Machine may be booting, or zero.
func bootsUntil(r repair.Repair) time.Time {
	if r.Record == nil || !record.Requested(r.Record.Step()) || !r.Record.StepOpen() && r.Record.Step().Result != v1beta1.StepWithdrawn {
		return time.Time{}
	}
	if until := instant.Latest(r.Record.LastBegun(), r.Record.Step().EndedAt.Time).Add(bootTime); !r.Machine.Cluster.Reached(until) {
		return until
	}
	return time.Time{}
}

func mayAct(m *verdict.Machine, request targets.Request) bool {
	until := actsUntil(m, request)
	return !m.Inherited(request) && (until.IsZero() || !m.Cluster.Reached(until))
}

// actsUntil is zero but for a request that only a finalizer keeps, beside a Machine that is healthy.
func actsUntil(m *verdict.Machine, request targets.Request) time.Time {
	if deleted := request.GetDeletionTimestamp(); deleted != nil && m.State == health.Healthy {
		return deleted.Add(repair.LingeringTime)
	}
	return time.Time{}
}

func slotsUnder(c *verdict.Cluster, policy *v1beta1.RemediationPolicy) int {
	// An unreadable limit comes to 0, and so to one repair at a time.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(policy.Spec.Pace.MaxInFlight, c.CountUnder(policy), true)
	return max(limit, 1)
}

// add takes in a repair that has just changed.
func (u *underWay) add(r repair.Repair) {
	for _, edited := range r.Edited {
		u.count(edited)
		u.countForRate(edited, r.Machine.Cluster.Now)
	}
	switch {
	case r.State != repair.Begun || !r.Machine.ControlPlane():
	case r.Step().TemplateRef != nil:
		u.controlPlaneRequests = withName(u.controlPlaneRequests, r.Machine.Name)
	case step.Of(r.Step().Type).Marks():
		u.controlPlaneLeaving = withName(u.controlPlaneLeaving, r.Machine.Name)
	}
}

// count puts a record in the place of its earlier version.
func (u *underWay) count(r *record.Record) {
	if earlier, found := u.holders[r.Name]; found {
		u.slots[u.history.PolicyOf(earlier.Record)].edit(earlier, withoutName)
		delete(u.holders, r.Name)
	}
	if len(u.slots) == 0 {
		return
	}
	h := holder{r, u.history.SlotOf(r)}
	if !h.OfAll && !h.OfControlPlane {
		return
	}
	if s := u.slots[u.history.PolicyOf(r)]; s != nil {
		s.edit(h, withName)
		s.freedAt, s.lingering, u.holders[r.Name] = instant.Earliest(s.freedAt, h.Until), s.lingering || h.Lingers, h
	}
}

func (s *slots) edit(h holder, change func([]string, string) []string) {
	if h.OfAll {
		s.all = change(s.all, h.MachineName)
	}
	if h.OfControlPlane {
		s.controlPlane = change(s.controlPlane, h.MachineName)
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
