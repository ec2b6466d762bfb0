package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// warning is a line of a condition that also raises an event when it first appears.
type warning struct{ reason, message string }

// warningsOf lists what a person should fix about a MachineHealthCheck.
func warningsOf(p *plan.Plan, h *verdict.HealthCheck) []warning {
	var warnings []warning
	add := func(reason, format string, args ...any) {
		warnings = append(warnings, warning{reason, fmt.Sprintf(format, args...)})
	}
	known := typos{}
	for _, message := range known.on("MachineHealthCheck", h.Object) {
		add("MistypedAnnotation", "%s", message)
	}
	overlaps, checked := map[string]bool{}, 0
	for _, m := range h.Machines {
		for _, message := range known.on("Machine", m.Object) {
			add("MistypedAnnotation", "%s", message)
		}
		if m.State == health.Excluded {
			warnings = append(warnings, pauseWarnings("Machine", m.Object, m.Pause)...)
			continue
		}
		checked++
		for _, other := range m.HealthChecks {
			if other != h.HealthCheck && other.Acts() && h.Acts() {
				overlaps[other.Name] = true
			}
		}
		if held := p.Hold(m); held != nil && m.By == h && held.Rule.Announce == hold.AsBlocked {
			warnings = input.AppendNew(warnings, warning{"RemediationBlocked", text.Cut(held.Message, maxLine)})
		}
	}
	if len(overlaps) > 0 {
		add("OverlappingChecks", "Some of these Machines are also selected by %s; a Machine fails if any of its checks says so, and is repaired once",
			strings.Join(text.First(slices.Sorted(maps.Keys(overlaps)), 3), ", "))
	}
	if b := h.Breaker; h.Problem == nil && b.Max == 0 && b.Total > 0 && b.Starting == 0 && strings.HasSuffix(b.Limit, "%") && b.Limit != "0%" {
		add("LimitRoundsToZero", "The limit %s of so few Machines rounds down to 0, so none is ever repaired: use a number, or a policy's breaker.minAllowed", b.Limit)
	}
	if checked > maxTargets {
		add("TargetsCut", "status.targets is cut at the API's limit of %d names; all Machines are checked", maxTargets)
	}
	return warnings
}
