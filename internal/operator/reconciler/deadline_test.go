package reconciler

import (
	"testing"
	"time"
)

func TestAPassWaitsOnlyForADeadlineThatIsNear(t *testing.T) {
	at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for machines, lead := range map[int]time.Duration{0: 5 * time.Millisecond, 2000: 25 * time.Millisecond, 1000000: 250 * time.Millisecond} {
		next := deadlineAt(at, machines)
		if got := at.Sub(next.passBegins); got != lead {
			t.Errorf("with %d Machines the pass begins %s early, want %s", machines, got, lead)
		}
		if got := next.awaitedFrom(next.passBegins); !got.Equal(at) {
			t.Errorf("with %d Machines the pass that wakes for %s waits for %s", machines, at, got)
		}
		if got := next.awaitedFrom(next.passBegins.Add(-1)); !got.IsZero() {
			t.Errorf("with %d Machines an earlier pass waits for %s", machines, got)
		}
	}
	if got := deadlineAt(time.Time{}, 2000); got != (deadline{}) {
		t.Errorf("a Plan without a deadline has the pass %+v", got)
	}
}
