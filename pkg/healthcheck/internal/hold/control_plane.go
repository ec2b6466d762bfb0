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

// controlPlaneReplacing keeps a member that may still vote in etcd from being rebooted while another is leaving or joining.
func controlPlaneReplacing(in Input) *Hold {
	if in.Repair.Step().TemplateRef == nil || !in.Machine.ControlPlane() {
		return nil
	}
	for _, other := range in.others.controlPlaneLeaving {
		if other != in.Machine.Name && (in.Repair.Replaces == nil || other != in.Repair.Replaces.MachineName) {
			return &Hold{Message: fmt.Sprintf("control-plane Machine %s is marked, being deleted, being replaced or starting; it waits until that is over", other)}
		}
	}
	return nil
}
