package verdict

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// PauseExpiry is what the pause-until annotation of an object comes to.
type PauseExpiry struct {
	Until time.Time
	// Ends is true when the annotations of the pause are to be removed.
	Ends bool
	// A pause stays when its time is Unreadable, and outlasts it while Machines under it are Unhealthy.
	Unreadable bool
	Unhealthy  []string
}

// expiryOf returns nil for an object without the annotation. unhealthy is called only once the time has passed.
func expiryOf(c *input.Cluster, object metav1.Object, unhealthy func() []string) *PauseExpiry {
	value, found := object.GetAnnotations()[v1beta1.PauseUntilAnnotation]
	if !found || c.Paused {
		return nil
	}
	paused := input.Annotated(object, clusterv1.PausedAnnotation)
	until, err := time.Parse(time.RFC3339, strings.TrimSpace(value))
	switch {
	case err != nil:
		return &PauseExpiry{Unreadable: paused}
	case !c.Reached(until):
		return &PauseExpiry{Until: until}
	case !paused:
		// Left in place, the old expiry would end the next pause at once.
		return &PauseExpiry{Until: until, Ends: true}
	}
	names := unhealthy()
	return &PauseExpiry{Until: until, Ends: len(names) == 0, Unhealthy: names}
}

// wouldBeRepaired reports whether the end of a pause would put the Machine on the way to a repair.
func wouldBeRepaired(a check.Assessment) bool {
	return a.State == health.Failed || a.State == health.Pending || a.State == health.Unknown
}

func machinePause(m *input.Machine, assessments []check.Assessment) *PauseExpiry {
	return expiryOf(m.Cluster, m.Object, func() []string {
		if m.Cluster.Unreachable || slices.ContainsFunc(assessments, wouldBeRepaired) {
			return []string{m.Name}
		}
		return nil
	})
}

func healthCheckPause(c *input.Cluster, h *HealthCheck) *PauseExpiry {
	return expiryOf(c, h.Object, func() (unhealthy []string) {
		for _, m := range h.Machines {
			if m.State != health.Excluded && !m.Deleting && wouldBeRepaired(*m.AssessmentBy(h.HealthCheck)) {
				unhealthy = append(unhealthy, m.Name)
			}
		}
		return unhealthy
	})
}
