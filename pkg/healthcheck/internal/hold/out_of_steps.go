package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
)

func outOfSteps(in Input) *Hold {
	if in.Repair.State == repair.NoStepApplies {
		return &Hold{Message: "skipFor passes over every step of the policy; add a step for this cause, or repair it by hand"}
	}
	r := in.Repair.Record
	return &Hold{Record: r.Name, Message: fmt.Sprintf("%s; it waits until it recovers, or until MachineRemediation %s gets the annotation %s",
		lastStep(r.Step().Result), r.Name, v1beta1.ResumeAnnotation)}
}

func lastStep(result v1beta1.StepResult) string {
	if result == v1beta1.StepProviderStopped {
		return "the remediator stopped on purpose"
	}
	return fmt.Sprintf("no step is left (last step: %s)", result)
}
