package timers

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestTimersThatOnlyReportAreTheFirstToGoForLackOfRoom(t *testing.T) {
	for _, c := range []struct {
		timed, reported              int
		keepsAllTimed, keepsReported bool
	}{{10, 10, true, true}, {500, 5000, true, true}, {5000, 500, false, false}} {
		all := Set{Machines: map[types.UID]Machine{}}
		for i := range c.reported {
			all.Machines[types.UID(fmt.Sprint("a", i))] = Machine{Unhealthy: map[string]Observation{"Ready": {Status: "False", Reported: true}}}
		}
		for i := range c.timed {
			all.Machines[types.UID(fmt.Sprint("b", i))] = Machine{MissingSince: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
		}
		encoded, timed := all.Encode(), 0
		kept := Parse(encoded).Machines
		for _, m := range kept {
			if !m.MissingSince.IsZero() {
				timed++
			}
		}
		if len(encoded) > maxBytes || timed == 0 || (timed == c.timed) != c.keepsAllTimed || (len(kept) > timed) != c.keepsReported {
			t.Errorf("%+v: %d bytes hold %d Machines, of which %d are timed", c, len(encoded), len(kept), timed)
		}
		if len(all.Machines) != c.timed+c.reported {
			t.Errorf("%+v: encoding has left %d Machines in the Set", c, len(all.Machines))
		}
	}
}
