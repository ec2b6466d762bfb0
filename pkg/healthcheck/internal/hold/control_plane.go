package hold

import (
	"fmt"
)

// controlPlaneRequestOpen guards quorum, which no owner does for a request.
func controlPlaneRequestOpen(in Input) *Hold {
	if in.Repair.Step().TemplateRef == nil || !in.Machine.ControlPlane() {
		return nil
	}
	for _, other := range in.others.controlPlaneRequests {
		if other != in.Machine.Name {
			return &Hold{Message: fmt.Sprintf("only one control-plane Machine has a request at a time; it waits until that of %s ends", other), Recheck: recheckLater}
		}
	}
	return nil
}
