package envtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// inheritNode gives a new Machine a Node that has been dead for an hour.
func inheritNode(w *rig.World, name string) {
	w.AddNode(name, w.Ready("True"))
	w.Pend(name)
	w.Pass(time.Hour)
	w.Machine(name, rig.NoNode)
	w.SetNodeRef(name)
}

func TestCorrection24ANewMachineDoesNotInheritTheFaultsOfAnOldNode(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"))
	for _, name := range some("joins", "never") {
		w.AddNode(name, w.Ready("True"))
		w.Pend(name)
	}
	w.Pass(time.Hour)
	created := w.Now().Truncate(time.Second)
	for _, name := range some("joins", "never") {
		w.Machine(name, rig.NoNode)
		w.SetNodeRef(name)
	}
	w.Pass(8 * time.Minute)
	w.WantSaid("never", "has not reported", "timeout 10m")
	w.Heal("joins")
	w.WantMarkedAfter(created.Add(10*time.Minute), "never")
	w.WantVerdict("never", "False/NodeStartupTimeout")
	w.WantHealthy("joins")
}

func TestANewMachineDoesNotInheritTheFaultsOfANodeThatDiedYoung(t *testing.T) {
	for _, age := range []time.Duration{15 * time.Second, 100 * time.Second} {
		t.Run(age.String(), func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("b", "c"))
			w.AddNode("new", w.Ready("True"))
			w.Pend("new")
			w.Pass(age)
			created := w.Now().Truncate(time.Second)
			w.Machine("new", rig.NoNode)
			w.SetNodeRef("new")
			w.Pass(9 * time.Minute)
			w.WantUnmarked("new")
			w.WantMarkedAfter(created.Add(10*time.Minute), "new")
			w.WantVerdict("new", "False/NodeStartupTimeout")
		})
	}
}

func TestABackDatedFaultOnANodeJustOlderThanItsMachineIsItsOwn(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"))
	ready := w.Ready("Unknown")
	ready.LastTransitionTime.Time = w.Now().Add(-time.Hour)
	w.AddNode("new", ready)
	w.Pass(time.Minute)
	w.Machine("new", rig.NoNode)
	w.SetNodeRef("new")
	w.WantMarked("new")
	w.WantVerdict("new", "False/UnhealthyNode")
}

func deadlockCheck(timeoutSeconds int) string {
	return fmt.Sprintf(`checks: {unhealthyNodeConditions: [{type: KernelDeadlock, status: "True", timeoutSeconds: %d}]}`, timeoutSeconds)
}

func TestADetectorHasTimeToClearWhatItSaidOfTheEarlierMachine(t *testing.T) {
	for timeout, allowed := range map[int]time.Duration{0: 5 * time.Minute, 420: 7 * time.Minute} {
		t.Run(fmt.Sprint("timeout ", timeout), func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("b", "c"), deadlockCheck(timeout))
			for _, name := range some("clears", "stays") {
				w.AddNode(name, w.Ready("True"))
				w.SetNode("KernelDeadlock", "True", 0, name)
				w.Pend(name)
			}
			w.Pass(time.Hour)
			for _, name := range some("clears", "stays") {
				w.Machine(name, rig.NoNode)
				w.SetNodeRef(name)
			}
			w.Pass(8 * time.Minute)
			reported := w.Now().Truncate(time.Second)
			w.Heal("clears", "stays")
			w.Pass(time.Minute)
			w.WantSaid("stays", "older than the Machine")
			w.Move()
			w.Pass(allowed - 2*time.Minute)
			w.SetNode("KernelDeadlock", "False", 0, "clears")
			w.WantMarkedAfter(reported.Add(allowed), "stays")
			w.WantHealthy("clears")
		})
	}
}

func TestAMachineGoesOnStartingWhenItsOldNodeIsDeleted(t *testing.T) {
	for grace, allowed := range map[int]time.Duration{0: 10 * time.Minute, 60: 10 * time.Minute, 720: 13 * time.Minute} {
		t.Run(fmt.Sprint("grace ", grace), func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", fmt.Sprintf("detection: {nodeDeletedGraceSeconds: %d}", grace))
			run(w, some("b", "c"))
			inheritNode(w, "new")
			created := w.Now().Truncate(time.Second)
			w.Pass(time.Minute)
			w.DeleteNode("new")
			w.Pass(allowed - 2*time.Minute)
			w.WantMarkedAfter(created.Add(allowed), "new")
			w.WantVerdict("new", "False/NodeStartupTimeout")
		})
	}
}

func TestTheNodeThatTakesTheOldOnesPlaceIsTheMachinesOwn(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"))
	inheritNode(w, "new")
	w.Pass(time.Minute)
	w.DeleteNode("new")
	w.Pass(time.Minute)
	w.AddNode("new", w.Ready("True"))
	w.WantHealthy("new")
	w.DeleteNode("new")
	w.WantMarkedAfter(w.Now(), "new")
	w.WantVerdict("new", "False/NodeDeleted")
}

const mirroredCheck = `checks: {nodeStartupTimeoutSeconds: 0, unhealthyMachineConditions: [{type: NodeReady, status: "%s", timeoutSeconds: 300}]}`

func TestWithoutAStartupTimeoutAnOldNodeNeverFailsItsNewMachine(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), fmt.Sprintf(mirroredCheck, "Unknown"))
	inheritNode(w, "new")
	w.SetMachine("new", "NodeReady", "Unknown", "NodeReadyUnknown", 0)
	w.Pass(time.Hour)
	w.WantUnmarked("new")
}

func TestAMachinesConditionIsNotTimedFromBeforeTheMachine(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), fmt.Sprintf(mirroredCheck, "False"))
	ready := w.Ready("False")
	ready.LastHeartbeatTime.Time = w.Now().Add(time.Hour + time.Second)
	w.AddNode("new", ready)
	w.Pass(time.Hour)
	created := w.Now().Truncate(time.Second)
	w.Machine("new", rig.NoNode)
	w.SetNodeRef("new")
	w.SetMachine("new", "NodeReady", "False", "NodeNotReady", 0)
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(created.Add(5*time.Minute), "new")
}

func TestAContinuousTimerDoesNotCountWhatANodeSaidForAnEarlierMachine(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", continuous)
	run(w, some("b"))
	inheritNode(w, "new")
	w.Pass(4 * time.Minute)
	joined := w.Now().Truncate(time.Second)
	w.SetNode("Ready", "False", 0, "new")
	w.Pass(6 * time.Minute)
	w.WantMarkedAfter(joined.Add(5*time.Minute), "new")
}

func TestAMachineConditionDoesNotTellOfTheDeletionOfAnOldNode(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), fmt.Sprintf(mirroredCheck, "False"))
	inheritNode(w, "new")
	w.Pass(time.Minute)
	w.DeleteNode("new")
	w.SetMachine("new", "NodeReady", "False", "NodeDeleted", 0)
	w.Pass(20 * time.Minute)
	w.WantUnmarked("new")
}

func TestAnOldNodeWhoseClockWasAheadIsSilentToo(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"))
	lost := w.Ready("Unknown")
	lost.Reason, lost.LastHeartbeatTime.Time = "NodeStatusUnknown", w.Now().Add(8*time.Hour)
	w.AddNode("new", lost)
	w.Pass(time.Hour)
	w.Machine("new", rig.NoNode)
	w.SetNodeRef("new")
	w.Pass(9 * time.Minute)
	w.WantUnmarked("new")
}

func TestAnOldDetectorsConditionIsKnownAfterAMoveThatComesBeforeReady(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {startupEndsAt: NodeReady}")
	run(w, some("b", "c"), deadlockCheck(300))
	w.AddNode("new", w.Ready("True"))
	w.SetNode("KernelDeadlock", "True", 0, "new")
	w.Pend("new")
	w.Pass(time.Hour)
	w.Machine("new", rig.NoNode)
	w.SetNodeRef("new")
	w.Pass(time.Minute)
	w.SetNode("Ready", "False", 0, "new")
	w.Pass(30 * time.Second)
	w.Move()
	w.Pass(30 * time.Second)
	w.Heal("new")
	w.Pass(4 * time.Minute)
	w.WantUnmarked("new")
}

func TestADeadOldNodeWithoutAStartupTimeoutIsCountedAsUnrepaired(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), "checks: {nodeStartupTimeoutSeconds: 0}")
	w.Machine("provisioning", rig.NoNode)
	inheritNode(w, "new")
	w.Pass(time.Hour)
	w.WantUnmarked("new")
	got := settled(w).HealthChecks[0].Unrepaired
	w.Must(rig.Require(got["InDoubt"] == 1, "the counts are %v, and InDoubt should be 1", got))
}

func TestStartupGoesOnWhileTheNewNodeAwaitsItsProviderID(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {startupEndsAt: NodeReady, nodeDeletedGraceSeconds: 300}")
	run(w, some("a", "b"), "checks: {nodeStartupTimeoutSeconds: 1800}")
	inheritNode(w, "new")
	created := w.Now().Truncate(time.Second)
	w.Pass(time.Minute)
	w.DeleteNode("new")
	w.Pass(time.Minute)
	initialize := registerUninitialized(w, "new", "False")
	w.Pass(5 * time.Second)
	initialize()
	w.Pass(27 * time.Minute)
	w.WantMarkedAfter(created.Add(30*time.Minute), "new")
	w.WantVerdict("new", "False/NodeStartupTimeout")
}

func TestStartupEndsWhenTheNewNodeIsReadyThoughItAwaitsItsProviderID(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {startupEndsAt: NodeReady, nodeDeletedGraceSeconds: 300}")
	run(w, some("a", "b"))
	inheritNode(w, "new")
	w.Pass(time.Minute)
	w.DeleteNode("new")
	w.Pass(time.Minute)
	registerUninitialized(w, "new", "False")
	w.Pass(time.Minute)
	w.SetNode("Ready", "True", 0, "new")
	w.Pass(time.Hour)
	w.DeleteNode("new")
	w.Pass(5 * time.Second)
	w.AddNode("new", w.Ready("False"))
	w.Pass(time.Minute)
	w.WantUnmarked("new")
}

func TestADeadOldNodeIsCountedAsUnrepairedWhateverElseIsInDoubt(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), "checks: {nodeStartupTimeoutSeconds: 0, unhealthyMachineConditions: [{type: EtcdMemberHealthy, status: Unknown, timeoutSeconds: 300}]}")
	inheritNode(w, "new")
	w.SetMachine("new", "EtcdMemberHealthy", "Unknown", "InspectionFailed", 0)
	w.Pass(2 * time.Hour)
	got := settled(w).HealthChecks[0].Unrepaired
	w.Must(rig.Require(got["InDoubt"] == 1, "the counts are %v, and InDoubt should be 1", got))
}

func TestAnExcludedMachineOnADeadOldNodeIsCountedAsUnhealthy(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("b", "c"), "checks: {nodeStartupTimeoutSeconds: 0}")
	w.Machine("provisioning", rig.NoNode)
	inheritNode(w, "new")
	for _, name := range some("provisioning", "new") {
		w.Annotate(rig.Machine, name, pause, "")
	}
	w.Pass(time.Hour)
	got := settled(w).HealthChecks[0].ExcludedUnhealthy
	w.Must(rig.Require(got == 1, "%d excluded Machines count as unhealthy", got))
}
