package hold

import (
	"fmt"
)

func tooManyUnhealthy(in Input) *Hold {
	h := in.Machine.By
	if !h.TooManyUnhealthy {
		return nil
	}
	field, _ := h.LimitField()
	return &Hold{Message: fmt.Sprintf("%s for the breaker of MachineHealthCheck %s (%s: %s); it waits until the count or the limit changes", h.Breaker.Excess(), h.Name, field, h.Breaker.Limit)}
}
