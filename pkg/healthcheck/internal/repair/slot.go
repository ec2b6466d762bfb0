package repair

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

const (
	// LingeringTime is how long a deleted request keeps its slot, while its remediator holds on to it.
	LingeringTime = 15 * time.Minute
	// An owner that acts at all does so within this time.
	answerTime = 2 * time.Minute
)

// Slot is a repair's claim on pace.maxInFlight.
type Slot struct {
	// OfAll counts against every Machine, and OfControlPlane against those of the control plane.
	OfAll, OfControlPlane bool
	// Until is when time alone lessens the claim, or zero. Lingers is true when a deleted request has it.
	Until   time.Time
	Lingers bool
}

// SlotOf returns what a record's repair takes up now.
func (h History) SlotOf(r *record.Record) Slot {
	m, held := h.MachineOf(r), Slot{OfAll: true, OfControlPlane: r.ControlPlane}
	switch {
	case !r.Open():
		if m != nil && h.current[m.Name].Name == r.Name {
			for _, request := range m.Requests {
				deleted := request.GetDeletionTimestamp()
				if deleted == nil && len(request.GetFinalizers()) > 0 && (m.Steps.OfPolicy && step.ProgressOf(request) == step.Running || !r.GaveUp()) {
					// It is deleted together with the end of its record.
					deleted = &r.FinishedAt
				}
				if deleted != nil && !h.cluster.Reached(deleted.Add(LingeringTime)) && !m.Inherited(request) {
					held.Until, held.Lingers = deleted.Add(LingeringTime), true
					return held
				}
			}
		}
		return Slot{}
	case m == nil || m.Deleting:
		return held
	case !step.Of(r.Step().Type).TakesSlot(m.Machine):
		return Slot{}
	// The mark of a Machine that has just recovered is as good as withdrawn.
	case !m.Marked(), r.Step().Result == v1beta1.StepRecovered:
		return held
	case m.MarkIsRefused():
		return Slot{}
	}
	// Talos and MachinePools never answer, and a control plane may defer for long.
	mark := m.Condition(clusterv1.MachineOwnerRemediatedCondition)
	if r.ControlPlane || m.Owner() == nil && mark.Reason == clusterv1.MachineOwnerRemediatedWaitingForRemediationReason {
		if until := mark.LastTransitionTime.Add(answerTime); h.cluster.Reached(until) {
			held.OfAll = false
		} else {
			held.Until = until
		}
	}
	return held
}
