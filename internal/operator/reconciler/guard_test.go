package reconciler

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestAReadOfOneNodeDoesNotHideTheAgeOfAnother(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	g := (&pass{Reconciler: &Reconciler{Clock: clock}}).newGuard(&targets.Snapshot{})
	g.noteRead(targets.Needs{Nodes: []string{"a"}})
	clock.Step(3 * time.Second)
	g.noteRead(targets.Needs{Nodes: []string{"b"}})
	if age := clock.Since(g.nodes.madeAt); age != 3*time.Second {
		t.Errorf("the reads count as %s old, want the 3s of the first", age)
	}
}
