package step

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// external makes a request from a template, for a remediator to act on.
type external struct{}

func (external) Marks() bool                   { return false }
func (external) TakesSlot(*input.Machine) bool { return true }

func (external) Observe(m *input.Machine, step v1beta1.StepRecord) Observation {
	for _, request := range m.Requests {
		if input.MadeBy(request, step.TemplateRef) && request.GetDeletionTimestamp() == nil && !m.Inherited(request) {
			return Observation{Progress: ProgressOf(request), Since: request.GetCreationTimestamp().Time}
		}
	}
	return Observation{Progress: NotStarted}
}

func (external) Describe(m *input.Machine, step v1beta1.Step) string {
	return "handed to " + step.TemplateRef.RequestKind().Kind + " " + m.Name
}

// ProgressOf reads the signs by which Metal3 and Hetzner say that they are done with a request.
func ProgressOf(request targets.Request) Progress {
	phase, _, _ := unstructured.NestedString(request.Object, "status", "phase")
	switch {
	// Hetzner does no more after Succeeded, whether or not the Machine has recovered.
	case strings.EqualFold(phase, "Deleting machine"), phase == "Succeeded":
		return GaveUp
	case phase == "Failed":
		return Stopped
	}
	for _, path := range [][]string{{"status", "conditions"}, {"status", "v1beta2", "conditions"}} {
		conditions, _, _ := unstructured.NestedSlice(request.Object, path...)
		for _, entry := range conditions {
			if condition, ok := entry.(map[string]any); ok && condition["type"] == "RemediationSkipped" && skipped(condition) {
				return Stopped
			}
		}
	}
	return Running
}

// skipped also knows the older form of the condition, which is False with a severity when the repair is skipped.
func skipped(condition map[string]any) bool {
	reason, _ := condition["reason"].(string)
	return condition["status"] == "True" || condition["status"] == "False" && !strings.HasPrefix(reason, "Not")
}
