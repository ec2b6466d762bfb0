package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// After a move or a restore every Machine is younger than its Node. These tell a copy of an old Machine from a new one on an old Node.

func TestAMovedMachineIsNotTakenForANewOne(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"))
	w.Pass(time.Hour)
	failed := w.Now().Truncate(time.Second)
	w.Pend("a")
	w.Pass(4 * time.Minute)
	w.Move()
	w.WantMarkedAfter(failed.Add(rig.Timeout), "a")
	w.WantVerdict("a", "False/UnhealthyNode")
}

func TestAMachineThatStartsOnAnOldNodeGoesOnStartingAfterAMove(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b"))
	inheritNode(w, "new")
	w.Pass(time.Minute)
	w.Move()
	w.Pass(8 * time.Minute)
	w.WantUnmarked("new")
	w.AllowMarks("new")
	w.Pass(3 * time.Minute)
	w.WantVerdict("new", "False/NodeStartupTimeout")
}

func TestAMachineThatIsMadeSoonAfterARestoreOrAMoveIsNoCopy(t *testing.T) {
	for name, moved := range map[string]bool{"a restore": false, "a move while we are down": true} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("b", "c"))
			w.AddNode("new", w.Ready("True"))
			w.Pend("new")
			w.Pass(time.Hour)
			if moved {
				w.Kill()
			}
			kinds := some(rig.Cluster, rig.Check, rig.Machine)
			restore := w.Backup(moved, kinds...)
			for _, kind := range kinds {
				restore(kind)
			}
			w.Reconnect()
			w.Pass(3 * time.Minute)
			created := w.Now().Truncate(time.Second)
			w.Machine("new", rig.NoNode)
			w.SetNodeRef("new")
			if moved {
				w.Start()
			}
			w.Pass(9 * time.Minute)
			w.WantUnmarked("new")
			w.WantMarkedAfter(created.Add(10*time.Minute), "new")
		})
	}
}

// replaceDuringRestore restores all but the Machine "old", whose Node goes to the Machine "new".
func replaceDuringRestore(w *rig.World) {
	w.Kill()
	w.Delete(rig.Machine, "old")
	restoreAll(w)
	w.Machine("new", rig.NoNode)
	w.Edit(rig.Machine, "new", "spec: {providerID: "+sandbox.ProviderID(w.NodeName("old"))+"}")
	w.EditStatus(rig.Machine, "new", "nodeRef: {name: "+w.NodeName("old")+"}")
	w.Start()
}

func TestARestoredRecordThatAwaitsItsMachineTellsWhoseTheNodeWas(t *testing.T) {
	for reason, fail := range map[string]func(*rig.World){
		"NodeStartupTimeout": func(w *rig.World) { w.Down("old") },
		// A Node that fell silent after the mark may have been its replacement's by then.
		"UnhealthyNode": func(w *rig.World) {
			w.Annotate(rig.Machine, "old", remediate, "")
			w.WantMarked("old")
			w.Pass(5 * time.Minute)
			w.Pend("old")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("old", "b", "c"))
			fail(w)
			w.WantMarked("old")
			w.Pass(time.Hour)
			created := w.Now().Truncate(time.Second)
			replaceDuringRestore(w)
			w.Pass(9 * time.Minute)
			w.WantSaid("new", "has not reported")
			w.WantMarkedAfter(created.Add(10*time.Minute), "new")
			w.WantVerdict("new", "False/"+reason)
		})
	}
}

// restoreLate brings the Machine "a", whose Node is dead, too late to be known for a copy. It returns when.
func restoreLate(w *rig.World, spec ...string) time.Time {
	run(w, some("a", "b", "c"), spec...)
	w.Pass(time.Hour)
	w.Pend("a")
	w.Pass(time.Minute)
	return restoreMachinesLate(w)
}

func restoreMachinesLate(w *rig.World) time.Time {
	restore := w.Backup(false, rig.Policy, rig.Cluster, rig.Check, rig.Machine)
	for _, kind := range some(rig.Policy, rig.Cluster, rig.Check) {
		restore(kind)
	}
	w.Pass(90 * time.Second)
	restore(rig.Machine)
	created := w.Now().Truncate(time.Second)
	w.Reconnect()
	return created
}

const unknownForAnHour = `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 3600}]}`

func TestALateCopyIsNeverRepairedSoonerOrHarder(t *testing.T) {
	for _, startupEndsAt := range some("NodeRegistered", "NodeReady") {
		detection := "detection: {startupEndsAt: " + startupEndsAt + "}"
		t.Run(startupEndsAt+", a long timeout", func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", detection)
			created := restoreLate(w, unknownForAnHour)
			w.Pass(59 * time.Minute)
			w.WantMarkedAfter(created.Add(time.Hour), "a")
		})
		t.Run(startupEndsAt+", a status that is not listed", func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", detection)
			restoreLate(w, deadlockCheck(300))
			w.Pass(time.Hour)
			w.WantHealthy("a")
		})
		t.Run(startupEndsAt+", a reboot that new Machines skip", func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", detection, strings.Replace(rebootThenReplace(3600), "timeoutSeconds", "skipFor: [NodeStartupTimeout], timeoutSeconds", 1))
			restoreLate(w)
			w.Pass(9 * time.Minute)
			w.WantNoRequest("a")
			w.AllowRequests(1, "a")
			w.Pass(2 * time.Minute)
			w.WantRequest("a")
		})
	}
}

func TestASlowMoveKeepsItsTimersThoughTheCoreManagerSeesItsEndLate(t *testing.T) {
	w := onFakeClock(t)
	setConditions := func(paused string) {
		w.EditStatus(rig.Cluster, "demo", fmt.Sprintf(`conditions: [{type: InfrastructureReady, status: "True", reason: Set, lastTransitionTime: %q},
			{type: ControlPlaneInitialized, status: "True", reason: Set, lastTransitionTime: %[1]q},
			{type: Paused, status: %q, reason: Set, lastTransitionTime: %[1]q}]`, w.Now().UTC().Format(time.RFC3339), paused))
	}
	run(w, some("a", "b", "c"), unknownForAnHour)
	w.Pass(time.Hour)
	deadline := w.Now().Truncate(time.Second).Add(time.Hour)
	w.Pend("a")
	w.Pass(time.Minute)
	w.EditSpec(rig.Cluster, "demo", "paused: true")
	restore := w.Backup(true, rig.Cluster, rig.Check, rig.Machine)
	restore(rig.Cluster)
	restore(rig.Check)
	setConditions("True")
	w.Pass(90 * time.Second)
	restore(rig.Machine)
	w.EditSpec(rig.Cluster, "demo", "paused: false")
	w.Pass(time.Second)
	w.Reconnect()
	setConditions("False")
	w.Pass(deadline.Sub(w.Now()) - 5*time.Second)
	w.WantMarkedAfter(deadline, "a")
}

// inheritNodeAfterRestore makes the Machine "new", which may be taken for a late copy, and returns when.
func inheritNodeAfterRestore(w *rig.World, spec ...string) time.Time {
	run(w, some("b", "c"), spec...)
	w.AddNode("new", w.Ready("True"))
	w.Pend("new")
	w.Pass(time.Hour)
	restoreAll(w)
	w.Pass(3 * time.Minute)
	created := w.Now().Truncate(time.Second)
	w.Machine("new", rig.NoNode)
	w.SetNodeRef("new")
	return created
}

func restoreAll(w *rig.World) {
	kinds := some(rig.Policy, rig.Cluster, rig.Check, rig.Record, rig.Machine)
	restore := w.Backup(false, kinds...)
	for _, kind := range kinds {
		restore(kind)
	}
	w.Reconnect()
}

func TestAMachineThatMayBeACopyKeepsItsTimeToBecomeReady(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {startupEndsAt: NodeReady}")
	created := inheritNodeAfterRestore(w)
	w.Pass(time.Minute)
	w.Backdate("Ready", "False", 0, "new")
	w.Pass(8 * time.Minute)
	w.WantMarkedAfter(created.Add(10*time.Minute), "new")
}

func TestALaterPauseDoesNotMakeACopyOfANewMachine(t *testing.T) {
	w := onFakeClock(t)
	created := inheritNodeAfterRestore(w, unknownForAnHour)
	w.Pass(11 * time.Minute)
	pauseCluster(w, "True")
	w.Pass(5 * time.Second)
	pauseCluster(w, "False")
	w.Pass(48 * time.Minute)
	w.WantMarkedAfter(created.Add(time.Hour), "new")
}

func wantOneOpenRepair(w *rig.World) {
	w.Helper()
	records := w.Records()
	w.Must(rig.Require(len(records) == 1 && records[0].Spec.Outcome == "", "the repair has ended: %+v", records))
}

func TestARestoreDoesNotEndARepairWhoseHostIsBooting(t *testing.T) {
	for name, behind := range map[string]time.Duration{"a right clock": 0, "a slow clock": time.Hour} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(1800))
			run(w, some("a", "b"), `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 300}]}`)
			w.AllowRequests(2, "a")
			w.SetNode("Ready", "False", 0, "a")
			w.Pass(6 * time.Minute)
			w.Pend("a")
			w.Pass(2 * time.Minute)
			w.SetNode("Ready", "False", behind, "a")
			w.Pass(10 * time.Second)
			restoreAll(w)
			w.Pass(3 * time.Minute)
			wantOneOpenRepair(w)
		})
	}
}

func TestALateCopyKeepsItsRepairWhileItCountsAsStarting(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(1800))
	run(w, some("a", "b", "c"))
	w.AllowRequests(1, "a")
	w.Pass(time.Hour)
	w.Pend("a")
	w.Pass(7 * time.Minute)
	w.WantRequest("a")
	restore := w.Backup(false, rig.Policy, rig.Cluster, rig.Check, rig.Machine, rig.Record)
	for _, kind := range some(rig.Policy, rig.Cluster, rig.Check) {
		restore(kind)
	}
	w.Pass(90 * time.Second)
	restore(rig.Machine)
	w.Pass(5 * time.Second)
	restore(rig.Record)
	w.Reconnect()
	w.Pass(3 * time.Minute)
	wantOneOpenRepair(w)
}

// restoreHealthyLate brings Machines too late to be known for copies, whose Nodes then work for a day.
func restoreHealthyLate(w *rig.World, spec ...string) {
	run(w, some("a", "b", "c"), spec...)
	w.Pass(time.Hour)
	restoreMachinesLate(w)
	w.Pass(24 * time.Hour)
	w.WantHealthy("a")
}

func TestALateCopyThatHasWorkedFailsWhenItsNodeIsDeleted(t *testing.T) {
	w := onFakeClock(t)
	restoreHealthyLate(w, "checks: {nodeStartupTimeoutSeconds: 0}")
	w.Pend("a")
	w.Pass(time.Minute)
	w.AllowMarks("a")
	w.DeleteNode("a")
	w.WantMarked("a")
	w.WantVerdict("a", "False/NodeDeleted")
}

func TestALateCopyThatHasWorkedIsTimedByAContinuousClock(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {timeoutClock: Continuous}")
	restoreHealthyLate(w, `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 300}, {type: Ready, status: Unknown, timeoutSeconds: 300}]}`)
	failed := w.Now().Truncate(time.Second)
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(2 * time.Minute)
	w.Pend("a")
	w.Pass(150 * time.Second)
	w.WantMarkedAfter(failed.Add(5*time.Minute), "a")
}

func TestALateCopyKeepsItsTimeoutThroughAMove(t *testing.T) {
	for name, after := range map[string]time.Duration{"in its startup": 5 * time.Minute, "after its startup": 15 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			deadline := restoreLate(w, unknownForAnHour).Add(time.Hour)
			w.Pass(after)
			w.Move()
			w.Pass(deadline.Sub(w.Now()) - 30*time.Second)
			w.WantMarkedAfter(deadline, "a")
			w.WantVerdict("a", "False/UnhealthyNode")
		})
	}
}
