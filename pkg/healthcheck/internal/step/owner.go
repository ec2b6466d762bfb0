package step

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// owner marks the Machine, which its MachineSet or control plane then deletes.
type owner struct{}

func (owner) Marks() bool { return true }

// Without an owner nobody could answer a mark.
func (owner) TakesSlot(m *input.Machine) bool { return metav1.GetControllerOfNoCopy(m.Object) != nil }

// A repair looks for a mark before it asks its step, so here the mark is missing.
func (owner) Observe(*input.Machine, v1beta1.StepRecord) Observation {
	return Observation{Progress: NotStarted}
}

func (owner) Describe(m *input.Machine, _ v1beta1.Step) string {
	switch controller := metav1.GetControllerOfNoCopy(m.Object); {
	case controller == nil:
		return "marked, but it has no owner to act on that: delete it by hand, or use a remediation template"
	case m.Owner() == nil:
		return "marked, but a MachinePool does not act on that: delete it by hand, or use a remediation template"
	default:
		return fmt.Sprintf("handed to %s %s", text.Line(controller.Kind, 63), text.Line(controller.Name, 253))
	}
}
