package hold

import (
	"fmt"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

func awaitingApproval(in Input) *Hold {
	steps := in.Machine.Steps
	_, place := steps.Place(in.Repair.Record)
	hold := &Hold{Until: steps.Deadline(in.Repair.Record), Message: fmt.Sprintf("step %d of %d asks a person; it waits for kubectl mhc approve, or the annotation %s", place+1, len(steps.Steps), v1beta1.ApprovedAnnotation)}
	if refusal := step.Refusal(in.Machine.Machine); refusal != "" {
		hold.Until, hold.Message = time.Time{}, hold.Message+fmt.Sprintf(", whose value %q refuses for now", refusal)
	} else if !hold.Until.IsZero() {
		hold.Message += ", and goes on unapproved at " + text.Time(hold.Until)
	}
	return hold
}
