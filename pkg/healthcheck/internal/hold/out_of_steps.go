package hold

import (
	"cmp"
	"fmt"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

func outOfSteps(in Input) *Hold {
	r, result := in.Repair.Record, in.Repair.Record.Step().Result
	why := fmt.Sprintf("%s (last step: %s)", cmp.Or(text.Line(r.Message, 200), "no step is left"), result)
	switch {
	case in.Repair.LostApproval() != "":
		why = in.Repair.LostApproval()
	case r.NeverBegun() && len(in.Machine.Steps.OverLimit) > 0:
		why = "every step that applies has reached its limit, until " + text.Time(in.Machine.Steps.LimitEases)
	case result == v1beta1.StepRecovered:
		why = "it failed again within recovery.healthyForSeconds, and no step is left"
	case r.NeverBegun():
		why = "skipFor passes over every step of the policy: add a step for this cause, or repair it by hand"
	case result == v1beta1.StepProviderStopped:
		why = "the remediator stopped on purpose"
	case result == v1beta1.StepProviderGaveUp && !in.Machine.Steps.OfPolicy:
		why = "the remediator gave up, and nothing replaces the Machine: delete it, or add a RemediationPolicy whose last step is Owner"
	}
	return &Hold{Record: r.Name, Message: fmt.Sprintf("%s; it waits until it recovers, or until MachineRemediation %s gets the annotation %s", why, r.Name, v1beta1.ResumeAnnotation)}
}
