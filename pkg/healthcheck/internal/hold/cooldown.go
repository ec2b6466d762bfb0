package hold

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

func cooldown(in Input) *Hold {
	for _, h := range in.Machine.Guards(in.Cluster) {
		if hold := cooldownOf(in, h); hold != nil {
			return hold
		}
	}
	return nil
}

func cooldownOf(in Input, h *verdict.HealthCheck) *Hold {
	from, after := h.Timers.CooldownFrom, h.Timers.CooldownAfter
	if resumed := h.Timers.Machines[in.Machine.Object.UID].ResumedAt; resumed.After(from) {
		from, after = resumed, "its pause ended"
	}
	if from.IsZero() {
		return nil
	}
	until := h.CooldownEnd(from)
	return &Hold{Until: until, Message: fmt.Sprintf("%s, and no repair starts until %s", text.Line(after, 80), text.Time(until))}
}
