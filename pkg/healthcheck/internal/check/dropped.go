package check

import (
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// Dropped reports whether a Machine failed by its Node's taint or deletion, and no policy of its own checks that any more.
// That field is then no longer cached, so the Node cannot tell whether the fault has gone.
func Dropped(m *input.Machine, failed v1beta1.FailedCheck) bool {
	taint, isTaint := strings.CutPrefix(failed.Name, taintPrefix)
	if !isTaint && KeyOf(failed) != deletingKey {
		return false
	}
	return !slices.ContainsFunc(m.HealthChecks, func(h *input.HealthCheck) bool {
		if isTaint {
			return slices.Contains(unhealthyTaints(h.Rules), v1beta1.Key(taint))
		}
		return h.Rules.Detection.NodeDeletingTimeoutSeconds > 0
	})
}
