package hold

import (
	"fmt"
	"strings"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

func maxInFlight(in Input) *Hold {
	m, r := in.Machine, in.Repair
	slots := in.others.slots[m.By.Policy]
	if slots == nil || in.others.holdsSlot(r.Record) || !step.Of(r.Step().Type).TakesSlot(m.Machine) {
		return nil
	}
	// A replacement that fails takes over the slot of the repair that made it.
	if r.Replaces != nil && in.others.history.PolicyOf(r.Replaces) == m.By.Policy {
		return nil
	}
	rivals := slots.all
	if m.ControlPlane() {
		rivals = slots.controlPlane
	}
	if len(rivals) < slots.limit {
		return nil
	}
	return &Hold{Message: fmt.Sprintf("pace.maxInFlight allows %d; it waits until the repair of %s ends", slots.limit, strings.Join(text.First(rivals, 3), ", "))}
}
