package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// controlPlaneRequestOpen guards quorum, which no owner does for a request.
func controlPlaneRequestOpen(in Input) *Hold {
	if in.Repair.Step().TemplateRef == nil || !in.Machine.ControlPlane() {
		return nil
	}
	for _, other := range in.others.controlPlaneRequests {
		if other != in.Machine.Name {
			return &Hold{Message: fmt.Sprintf("only one control-plane Machine has a request at a time; it waits until that of %s ends", other), Until: in.others.bootedAt, Recheck: recheckLater}
		}
	}
	return nil
}

// controlPlaneReplacing keeps a member that may still vote in etcd from being rebooted while another is leaving, joining or down.
func controlPlaneReplacing(in Input) *Hold {
	if in.Repair.Step().TemplateRef == nil || !in.Machine.ControlPlane() {
		return nil
	}
	for _, other := range in.others.controlPlaneLeaving {
		if other != in.Machine.Name && (in.Repair.Replaces == nil || other != in.Repair.Replaces.MachineName) {
			return &Hold{Message: fmt.Sprintf("control-plane Machine %s is marked, being deleted, being replaced or starting; it waits until that is over", other)}
		}
	}
	if down := in.others.controlPlaneDown; len(down) > 0 && input.NodeIsReady(in.Machine.Node) {
		return &Hold{Message: fmt.Sprintf("its Node is Ready, and that of control-plane Machine %s is not, so a reboot may cost the quorum; it waits until that one is Ready or gone", down[0])}
	}
	return nil
}
