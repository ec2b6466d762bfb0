// Package pitfall knows the settings of a MachineHealthCheck that pass its schema, and do not do what was meant.
// The operator warns of them on the check, and `kubectl mhc lint` in its manifest. Each function returns "" for a sound value.
package pitfall

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// healthyStatus is what the conditions of a working Node say.
var healthyStatus = map[string]string{"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "NetworkUnavailable": "False"}

// Status finds one that no condition ever has.
func Status(written string) string {
	statuses := []string{"True", "False", "Unknown"}
	if written == "" || slices.Contains(statuses, written) {
		return ""
	}
	remedy := `"True", "False" or "Unknown"`
	if meant := Nearest(written, statuses); meant != "" {
		remedy = `"` + meant + `"`
	}
	return fmt.Sprintf("%q never equals a condition's status, so this check never fires: write %s", text.Line(written, 100), remedy)
}

// NodeConditionType finds a known type in other letters.
func NodeConditionType(written string) string {
	for known := range healthyStatus {
		if written != known && strings.EqualFold(strings.TrimSpace(written), known) {
			return fmt.Sprintf("no Node has a condition %q, so this check never fires: write %s", written, known)
		}
	}
	return ""
}

// HealthyNodeStatus finds a status that every working Node has.
func HealthyNodeStatus(conditionType, status string) string {
	if healthy := healthyStatus[conditionType]; healthy == "" || status != healthy {
		return ""
	}
	return fmt.Sprintf("%s is %s on a working Node, so every Machine would be replaced: list the status that means trouble", conditionType, status)
}

// NodeTimeout finds one that leaves a Node no time to start.
func NodeTimeout(conditionType string, timeout time.Duration) string {
	if timeout != 0 || conditionType != "Ready" {
		return ""
	}
	return "a Node is not Ready while it starts or its kubelet restarts, so with no timeout every new Machine would be replaced: allow some minutes"
}

// RangeStart finds a range under which one failure is never repaired.
func RangeStart(least int) string {
	if least <= 1 {
		return ""
	}
	return fmt.Sprintf("nothing is repaired until %d Machines are unhealthy at once: begin the range at 0, unless that is meant", least)
}

// LimitBesideRange is for a check that has both.
const LimitBesideRange = "the range wins, so this limit has no effect: remove one of them"

// RuleType finds the conditionType of a policy's rule that nearly is one of those which a check lists.
func RuleType(written string, listed []string) string {
	if slices.Contains(listed, written) {
		return ""
	}
	// Short types, and those with numbers, are near one another by design.
	meant := Nearest(written, listed)
	if meant == "" || !strings.EqualFold(written, meant) && (len(written) < 12 || strings.ContainsAny(written, "0123456789")) {
		return ""
	}
	return fmt.Sprintf("the check lists %s and not %s, so that cause is repaired as if the rule were not there: write %[1]s", text.Line(meant, 100), text.Line(written, 100))
}

// Nearest returns the name that a word is within two edits of, or "".
func Nearest(word string, names []string) string {
	best, distance := "", 3
	for _, name := range names {
		if len(word) < 100 {
			if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); d < distance {
				best, distance = name, d
			}
		}
	}
	return best
}
