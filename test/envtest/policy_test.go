package envtest

import (
	"slices"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const enforced = v1beta1.PolicyEnforcedCondition

func TestTheHighestPriorityThenTheFirstNameApplies(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("a-low", "priority: -1")
		w.Policy("b", "healthCheckSelector: {matchLabels: {role: worker, cluster.x-k8s.io/cluster-name: demo}}", "pace: {maxInFlight: 1}")
		w.Policy("c")
		w.Policy("elsewhere", "priority: 9", "healthCheckSelector: {matchLabels: {role: storage}}")
		run(w, some("m0", "m1"))
		w.WantCheck("mhc", enforced, "True/Enforced", "RemediationPolicy b is in force", "overrides c, a-low")
		w.Down("m0", "m1")
		w.WantMarked("m0")
		w.WantCheck("mhc", v1beta1.RemediationHeldCondition, "True/MaxInFlight", "m1", "m0")
		if w.Box == nil {
			return
		}
		w.WantPolicy("c", "False/Overridden", "mhc (by b)")
		w.WantPolicy("elsewhere", "False/NoMatch")
		w.Await(func() error {
			status := w.WantPolicy("b", "True/Enforced")
			return rig.Require(slices.Equal(status.HealthChecks, some("mhc")) && status.InFlightCount == 1 && len(status.Held) == 1, "%+v", status)
		})
		for kind, columns := range map[string][]string{"remediationpolicies": {"IN FLIGHT", "MaxInFlight"}, "machineremediations": {"m0", "UnhealthyNode", "Owner"}} {
			table, err := box.Management.Kubectl(w.Context(), "get", kind, "-n", w.Key.Namespace)
			w.Must(err)
			w.Must(rig.Contains(table, columns...))
		}
	})
}

func TestAPolicyThatCannotBeAppliedHoldsRepairs(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "healthCheckSelector: {matchLabels: {role: 'not a value!'}}")
		run(w, some("a"))
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByConfiguration, "healthCheckSelector")
		w.WantCheck("mhc", allowed, "False/InvalidPolicy")
		w.Delete(rig.Policy, "p")
		w.WantMarked("a")
		w.WantCheck("mhc", enforced, rig.Absent)
	})
}

func TestObserveWithdrawsAndThenOnlyReports(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a", "b"))
		w.Down("a")
		w.WantMarked("a")
		w.Policy("p", "mode: Observe")
		w.WantUnmarked("a")
		w.WantVerdict("a", rig.Absent)
		w.Machines("new")
		w.Down("b")
		w.WantSaid("b", "only observed")
		w.WantCounts("mhc", 3, 1, 1)
		w.WantCheck("mhc", enforced, "True/Observing")
		w.WantHealthy("b")
		w.WantVerdict("new", rig.Absent)
	})
}

// awaitClocks waits until what the operator has seen is in the API, where it survives a restart.
func awaitClocks(w *rig.World, words ...string) {
	w.Helper()
	w.Await(func() error { return rig.Contains(w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation], words...) })
}

func TestAContinuousClockRunsThroughASwingAndARestart(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "detection: {timeoutClock: Continuous}")
		run(w, some("swings", "recovers"), `checks: {unhealthyNodeConditions: [
			{type: Ready, status: Unknown, timeoutSeconds: 7200}, {type: Ready, status: "False", timeoutSeconds: 1800}]}`)
		w.Down("swings", "recovers")
		w.WantCounts("mhc", 2, 0, 0)
		w.Heal("recovers")
		w.WantCounts("mhc", 2, 1, 1)

		w.Kill()
		w.SetNode("Ready", "False", 0, "swings", "recovers")
		w.Start()
		w.WantMarked("swings")
		w.WantSaid("recovers", "Ready is False", "fails at")
	})
}

func TestANodeThatWasNeverReadyIsStillStarting(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "detection: {startupEndsAt: NodeReady}")
		w.Machine("new", rig.NoNode)
		run(w, some("old"), `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 0}]}`)
		awaitClocks(w, "neverReady")
		w.Kill()
		w.AddNode("new", w.Ready("False"))
		w.SetNodeRef("new")
		w.SetNode("Ready", "False", time.Second, "old")
		w.Start()
		w.WantMarked("old")
		w.WantSaid("new", "has not been Ready", "timeout 10m")
		w.Must(rig.Require(w.MarkedAt("new").IsZero(), "new was marked while starting"))

		w.Heal("new")
		w.WantHealthy("new")
		w.WantCounts("mhc", 2, 1, 1)
		w.SetNode("Ready", "False", time.Second, "new")
		w.WantMarked("new")
	})
}

func TestADeletedNodeHasItsGrace(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "detection: {nodeDeletedGraceSeconds: 3600}")
		run(w, some("returns", "gone"))
		deleted := w.Now()
		w.DeleteNode("returns")
		w.DeleteNode("gone")
		w.WantCounts("mhc", 2, 0, 0)
		w.AddNode("returns", w.Ready("True"))
		w.WantCounts("mhc", 2, 1, 1)

		clocks := w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation]
		w.Kill()
		w.Reach(deleted.Add(2 * time.Second))
		w.EditSpec(rig.Policy, "p", "detection: {nodeDeletedGraceSeconds: 4}")
		w.Start()
		w.WantMarkedAfter(deleted.Add(4*time.Second), "gone")
		w.Must(rig.Require(clocks == w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation], "the clock started again"))
	})
}

func TestAnUpdateHasItsGrace(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "detection: {updateGraceSeconds: 1800}")
		run(w, some("a"))
		w.SetMachine("a", "Updating", "True", "InPlaceUpdating", 0)
		w.Annotate(rig.Machine, "a", remediate, "")
		w.WantHeld("a", healthcheck.HeldByUpdate, "until")
		began := w.Now()
		w.SetMachine("a", "Updating", "True", "InPlaceUpdating", 1796*time.Second)
		w.WantMarkedAfter(began.Add(3*time.Second), "a")
	})
}

func TestMinAllowedAndIgnoreLetASmallGrowingPoolBeRepaired(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p")
		w.Machine("new", rig.NoNode)
		run(w, some("a", "b", "going"), rig.Limit("20%"))
		w.BeginDeletion("going")
		w.Down("a")
		w.WantCheck("mhc", allowed, "False", "3 of 4", "at most 0")
		w.EditSpec(rig.Policy, "p", "breaker: {minAllowed: 1}")
		w.WantCheck("mhc", allowed, "False", "3 of 4", "at most 1")
		w.EditSpec(rig.Policy, "p", "breaker: {ignore: [Starting]}")
		w.WantCheck("mhc", allowed, "False", "2 of 3")
		w.EditSpec(rig.Policy, "p", "breaker: {ignore: [Starting, Deleting]}")
		w.WantMarked("a")
		w.WantCounts("mhc", 4, 1, 0)
	})
}

func TestACooldownFollowsEachDisturbance(t *testing.T) {
	t.Parallel()
	for after, disturb := range map[string]func(*rig.World) (end func()){
		"the breaker cleared": func(w *rig.World) func() {
			w.Down("a", "b", "c")
			w.WantHeld("a", healthcheck.HeldByBreaker)
			return func() { w.Heal("b", "c") }
		},
		"a failure domain cleared": func(w *rig.World) func() {
			w.Down("a", "b")
			w.WantHeld("a", healthcheck.HeldByFailureDomain)
			return func() { w.Heal("b") }
		},
		"the pause ended": func(w *rig.World) func() {
			w.EditSpec(rig.Cluster, "demo", "paused: true")
			w.WantCheck("mhc", paused, "True")
			w.Down("a")
			return func() { w.EditSpec(rig.Cluster, "demo", "paused: false") }
		},
		"its pause ended": func(w *rig.World) func() {
			w.Annotate(rig.Machine, "a", pause, "")
			awaitClocks(w, "paused")
			w.Down("a")
			return func() { w.Unannotate(rig.Machine, "a", pause) }
		},
		"the connection returned": func(w *rig.World) func() {
			restore := w.Cut()
			w.WantCheck("mhc", reachable, "False")
			w.Down("a")
			return restore
		},
	} {
		t.Run(after, func(t *testing.T) {
			both(t, func(w *rig.World) {
				w.Policy("p", "breaker: {cooldownSeconds: 3600}")
				if after == "a failure domain cleared" {
					w.EditSpec(rig.Policy, "p", "breaker: {failureDomain: {minUnhealthy: 2}}")
				}
				w.Cuttable()
				w.Machine("a", rig.InZone("z"))
				w.Machine("b", rig.InZone("z"))
				run(w, some("c", "d"), rig.Limit("2"))
				end := disturb(w)
				// A shorter one would be a blip.
				w.Reach(w.Now().Add(17 * time.Second))
				ended := w.Now()
				end()
				w.WantHeld("a", healthcheck.HeldByCooldown, after, "until")
				w.Kill()
				w.EditSpec(rig.Policy, "p", "breaker: {cooldownSeconds: 5}")
				w.Start()
				w.WantMarkedAfter(ended.Add(5*time.Second), "a")
			})
		})
	}
}

func TestConnectingAtStartUpStartsNoCooldown(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {cooldownSeconds: 3600}")
	run(w, some("a"))
	w.Kill()
	w.Down("a")
	w.Sim.Link = targets.LinkConnecting
	w.Start()
	w.Pass(time.Minute)
	w.WantCheck("mhc", reachable, "True")
	w.Sim.Link = targets.LinkUp
	w.WantMarked("a")
}

func TestAFailingDomainIsHeldWhileOthersGoOn(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "breaker: {failureDomain: {unhealthyPercent: 55, minUnhealthy: 2}}")
		for zone, names := range map[string][]string{"cut": {"c0", "c1", "c2"}, "big": {"b0", "b1", "b2", "b3"}, "small": {"s0"}} {
			for _, name := range names {
				w.Machine(name, rig.InZone(zone))
			}
		}
		w.Machines("labelled", "n0", "n1")
		w.LabelNode("labelled", "topology.kubernetes.io/zone", "cut")
		w.Pend("c1")
		w.Down("c0", "labelled", "b0", "b1", "s0", "n0", "n1")
		w.Check("mhc")
		w.Start()
		w.WantMarked("b0", "b1", "s0", "n0", "n1")
		w.WantHeld("c0", healthcheck.HeldByFailureDomain, "3 of the 4", "cut")
		w.WantHeld("labelled", healthcheck.HeldByFailureDomain)
		w.Pend("b2")
		w.WantUnmarked("b0")
	})
}

func TestAPauseEndsWhenItsTimeIsUpAndItsMachinesAreWell(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("done", "overrun", "unreadable", "open-ended"))
		soon := w.Now().Add(3 * time.Second).Truncate(time.Second)
		for machine, until := range map[string]string{"done": soon.Format(time.RFC3339), "overrun": soon.Format(time.RFC3339), "unreadable": "tomorrow"} {
			w.Annotate(rig.Machine, machine, pause, "")
			if machine == "overrun" {
				w.Down(machine)
				w.WantSaid(machine, "it would fail")
			}
			w.Annotate(rig.Machine, machine, v1beta1.PauseReasonAnnotation, "new disks")
			w.Annotate(rig.Machine, machine, v1beta1.PauseUntilAnnotation, until)
		}
		w.Annotate(rig.Machine, "open-ended", pause, "")
		w.WantEvent("done", "Normal/PauseExpired", "new disks")
		w.Must(rig.Require(!w.Now().Before(soon) && len(w.GetMachine("done").Annotations) == 0, "the pause ended early, or not wholly"))
		w.WantEvent("mhc", "Warning/PauseOverrun", "Machine overrun")
		w.WantEvent("mhc", "Warning/PauseExpiryUnreadable", "tomorrow")
		w.WantCounts("mhc", 1, 1, 1)
		w.Heal("overrun")
		w.WantCounts("mhc", 2, 2, 2)

		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantCheck("mhc", paused, "True")
		w.Down("done")
		w.Annotate(rig.Check, "mhc", v1beta1.PauseUntilAnnotation, soon.Format(time.RFC3339))
		w.WantEvent("mhc", "Warning/PauseOverrun", "MachineHealthCheck mhc", "done")
		w.WantCheck("mhc", paused, "True", "stays paused")
		w.Heal("done")
		w.WantCheck("mhc", paused, "False")
		w.WantEvent("mhc", "Normal/PauseExpired", "MachineHealthCheck mhc")
	})
}
