package envtest

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const failsWithoutInfrastructure = `checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: "False", timeoutSeconds: 600}]}`

func TestCorrection27AStatusThatIsAsOldAsAPauseStartsNoRepair(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machines("recovers", "named")
		for _, name := range some("recovers", "named") {
			w.SetMachine(name, "InfrastructureReady", "False", "NotReady", time.Hour)
			w.SetMachine(name, paused, "True", "Paused", time.Hour)
		}
		w.Check("mhc", failsWithoutInfrastructure)
		w.Start()
		w.WantHeld("recovers", "StaleStatus", "has set Paused to False")
		w.WantHeld("named", "StaleStatus")

		w.Annotate(rig.Machine, "named", remediate, "")
		w.WantMarked("named")
		w.SetMachine("recovers", "InfrastructureReady", "True", "Ready", 0)
		w.WantHealthy("recovers")
	})
}

func TestAfterAPauseClusterAPIHasAMinuteToUpdateAMachine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		checks string
		traits []rig.Trait
		// untold is true when only the Cluster shows the pause, as for a Machine that has no MachineSet.
		untold bool
	}{
		"the startup timeout": {"checks: {nodeStartupTimeoutSeconds: 600}", []rig.Trait{rig.NoNode}, false},
		"a listed condition":  {failsWithoutInfrastructure, nil, false},
		"without a condition": {failsWithoutInfrastructure, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, names := onFakeClock(t), some("recovers", "fails")
			for _, name := range names {
				w.Machine(name, c.traits...)
				w.SetMachine(name, "InfrastructureReady", "False", "NotReady", 0)
				if !c.untold {
					w.SetMachine(name, paused, "True", "Paused", 0)
				}
			}
			w.Check("mhc", c.checks)
			pauseCluster(w, "True")
			w.Start()
			w.Pass(time.Hour)

			pauseCluster(w, "False")
			if !c.untold {
				w.Pass(10 * time.Minute)
				w.SetMachine("recovers", paused, "False", "NotPaused", 0)
				w.SetMachine("fails", paused, "False", "NotPaused", 0)
			}
			caughtUp := w.Now().Add(time.Minute).Truncate(time.Second)
			w.Pass(50 * time.Second)
			w.SetMachine("recovers", "InfrastructureReady", "True", "Ready", 0)
			w.WantMarkedAfter(caughtUp, "fails")
			w.Pass(time.Minute)
			w.WantUnmarked("recovers")
		})
	}
}

func TestACopyHasItsMinuteThoughItsPauseEndsAtOnce(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"), failsWithoutInfrastructure)
	w.Pass(time.Hour)
	w.Move()
	w.SetMachine("a", paused, "False", "NotPaused", 0)
	w.SetMachine("a", "InfrastructureReady", "False", "NotReady", time.Hour)
	w.WantMarkedAfter(w.Now().Add(time.Minute).Truncate(time.Second), "a")
}

func TestNeitherANewMachineNorADeadNodeWaitsForAStatus(t *testing.T) {
	w := onFakeClock(t)
	w.Machine("new", rig.NoNode)
	w.SetMachine("new", paused, "False", "NotPaused", 0)
	run(w, some("dead"), "checks: {nodeStartupTimeoutSeconds: 30}")
	w.SetMachine("dead", paused, "True", "Paused", 0)
	w.WantMarkedAfter(w.GetMachine("new").CreationTimestamp.Add(30*time.Second), "new")
	w.Down("dead")
	w.WantMarked("dead")
}
