package hold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

func maxInFlight(in Input) *Hold {
	m, r := in.Machine, in.Repair
	slots := in.others.slots[m.By.Policy]
	// A repair keeps its slot from step to step, and a replacement that fails takes over that of the repair which made it.
	hasSlot := func(open *record.Record) bool {
		return open.Open() && in.others.holders[open.Name].Record != nil && in.others.history.PolicyOf(open) == m.By.Policy
	}
	if slots == nil || hasSlot(r.Record) || hasSlot(r.Replaces) || !step.Of(r.Step().Type).TakesSlot(m.Machine) {
		return nil
	}
	rivals := slots.all
	if m.ControlPlane() {
		rivals = slots.controlPlane
	}
	if _, own := slices.BinarySearch(rivals, m.Name); len(rivals) < slots.limit || own && len(rivals) == slots.limit {
		return nil
	}
	hold := &Hold{Until: slots.freedAt, Message: fmt.Sprintf("pace.maxInFlight allows %d; it waits until the repair of %s ends", slots.limit, strings.Join(text.First(rivals, 3), ", "))}
	if slots.lingering {
		hold.Recheck = recheckSoon
	}
	return hold
}
