package envtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These tests are about what a person reads in `kubectl describe machinehealthcheck`.

// A screen has 24 lines of 120 columns.
const screenLines, screenColumns = 24, 120

func manyDown(w *rig.World, down int, check ...string) {
	w.Helper()
	names := make([]string, 40)
	for i := range names {
		names[i] = fmt.Sprintf("workers-vdtm5-%05d", i)
	}
	w.Machines(names...)
	w.Down(names[:down]...)
	w.Check("mhc", check...)
	w.Start()
}

// wantOneScreen requires that all messages fit together, and that the first begins with these lines.
func wantOneScreen(w *rig.World, first ...string) {
	w.Helper()
	var lines []string
	for _, condition := range w.GetCheck("mhc").Status.Conditions {
		lines = slices.AppendSeq(lines, strings.Lines(condition.Message))
	}
	all := strings.Join(lines, "")
	w.Must(rig.Require(len(lines) <= screenLines && !slices.ContainsFunc(lines, func(line string) bool { return len(line) > screenColumns }), "this does not fit a screen:\n%s", all))
	for i, beginning := range first {
		w.Must(rig.Require(strings.HasPrefix(lines[i], beginning), "line %d does not begin with %q:\n%s", i+1, beginning, all))
	}
	w.Must(rig.Require(strings.Count(all, "Ready is Unknown") == 1, "the cause is not given just once:\n%s", all))
}

func TestThirtyMachinesDownLeadWithTheirCauseAndWhatToDo(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p")
		manyDown(w, 30, rig.Limit("40%"))
		w.WantCheck("mhc", health, "False", "30 Machines: held by Breaker: too many unhealthy Machines", "unhealthyLessThanOrEqualTo: 40%", "workers-vdtm5-00000", "and 20 more")
		w.WantCheck("mhc", allowed, "False/TooManyUnhealthy", "maxUnhealthy", "30 of 40")
		wantOneScreen(w, "30 Machines have failed: Node condition Ready is Unknown, the first since ", "What to do: look for a common cause")
		if w.Box != nil {
			described, err := box.Management.Kubectl(w.Context(), "describe", "machinehealthcheck", "mhc", "-n", w.Key.Namespace)
			w.Must(err)
			w.Log(described)
			_, status, _ := strings.Cut(described, "\nStatus:\n")
			w.Must(rig.Contains(strings.Join(strings.SplitAfter(status, "\n")[:4], ""), "30 Machines have failed", "What to do"))
		}
	})
}

func TestThirtyRepairsAreToldByWhatBecomesOfThem(t *testing.T) {
	both(t, func(w *rig.World) {
		w.AllowRequests(1, rig.Any)
		w.Template()
		w.Policy("p", "pace: {maxInFlight: 5}", rebootThenReplace(3600))
		manyDown(w, 30)
		w.WantCheck("mhc", health, "False", "* 25 Machines: held by MaxInFlight", "* 5 Machines: each handed to its HCloudRemediation")
		wantOneScreen(w, "30 Machines have failed: Node condition Ready is Unknown", "What to do: wait, or raise pace.maxInFlight")
	})
}

func TestThirtyPendingMachinesAreToldOnceWithTheFirstDeadline(t *testing.T) {
	both(t, func(w *rig.World) {
		manyDown(w, 30, "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 7200}]}")
		w.WantCheck("mhc", health, "Unknown/MachinesPending")
		wantOneScreen(w, "30 Machines are pending: Node condition Ready is Unknown; the first fails at ")
	})
}
