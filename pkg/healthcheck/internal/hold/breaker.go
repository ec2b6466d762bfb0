package hold

import (
	"fmt"
)

func tooManyUnhealthy(in Input) *Hold {
	for _, h := range in.Machine.Guards(in.Cluster) {
		if h.TooManyUnhealthy {
			field, _ := h.LimitField()
			return &Hold{Message: fmt.Sprintf("%s for the breaker of MachineHealthCheck %s (%s: %s); it waits until the count or the limit changes", h.Breaker.Excess(), h.Name, field, h.Breaker.Limit)}
		}
	}
	return nil
}
