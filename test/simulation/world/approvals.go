package world

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Refusal is the value by which a person says no.
const Refusal = "no"

// approve is no edit that the operator could be excused for missing.
func (w *World) approve(h *Host) {
	w.Tell("%s: a person approves", h.Name)
	h.Approvals, h.Refused = append(h.Approvals, time.Now()), time.Time{}
	w.editMachine(h, func(m *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.ApprovedAnnotation, "")
	})
}

func (w *World) refuse(h *Host) {
	w.Tell("%s: a person refuses", h.Name)
	h.Refused = time.Now()
	w.editMachine(h, func(m *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1beta1.ApprovedAnnotation, Refusal)
	})
}

// repairIsApproved does not look whether any waits.
func repairIsApproved(w *World, d dice) {
	for _, h := range oneOf(d, w.Living(), []*Host{w.troubledHost(d)}) {
		w.approve(h)
	}
}

// awaitingApproval returns the hosts whose records wait for an answer that they have not had.
func (w *World) awaitingApproval() (waiting []*Host) {
	for _, r := range All[v1beta1.MachineRemediation](w.Management) {
		last, m := r.Spec.Steps[len(r.Spec.Steps)-1], Get[clusterv1.Machine](w.Management, r.Spec.MachineName)
		if last.Type == v1beta1.StepApproval && last.Result == "" && m != nil && !IsApproved(m) && !w.Faults.now(Migrating) {
			waiting = append(waiting, w.Host(m.Name))
		}
	}
	return waiting
}

// IsApproved reports whether a Machine has an answer, and that is no refusal.
func IsApproved(m *clusterv1.Machine) bool {
	answer, found := m.Annotations[v1beta1.ApprovedAnnotation]
	return found && answer != Refusal
}

func (w *World) answerApprovals() {
	for _, h := range w.awaitingApproval() {
		w.approve(h)
	}
}

// approvalIsDisturbed looks out for a wait, and pauses, edits or deletes what that rests on, before or after the answer.
func approvalIsDisturbed(w *World, d dice) {
	hostDies(w, d)
	var look func(left int)
	look = func(left int) {
		waiting := w.awaitingApproval()
		if len(waiting) == 0 && left > 0 {
			w.undoAfter(time.Minute, func() { look(left - 1) })
		}
		for _, h := range waiting {
			if d.percent(70) {
				w.approve(h)
			} else if d.percent(50) {
				w.refuse(h)
			}
			w.undoAfter(d.seconds(4, 30, 100), func() {
				oneOf(d, stepsAreEdited, policyIsReplaced, policyIsPaused, checkIsPaused, machineIsExcluded)(w, d)
			})
		}
	}
	look(15)
}
