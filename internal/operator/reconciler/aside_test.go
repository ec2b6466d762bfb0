package reconciler

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func TestAPanicBesideThePassPlansNothing(t *testing.T) {
	if plan := decideAside(t.Context(), nil, healthcheck.Options{}, time.Now()); len(plan.Unmarks().Machines) > 0 {
		t.Errorf("the Plan has %d Machines", len(plan.Machines))
	}
}
