package envtest

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const noConditions = "checks: {unhealthyNodeConditions: null}"

// runExpressions starts the operator with healthy Machines under a check that has only expressions. Their messages are "Fault 0" and so on.
func runExpressions(w *rig.World, machines []string, sources ...string) {
	w.Helper()
	w.Machines(machines...)
	w.Check("mhc", noConditions)
	w.Expressions("mhc", sources...)
	w.Start()
	w.WantHealthy(machines...)
}

func TestAnExpressionFailsAMachineFromItsDurationOn(t *testing.T) {
	both(t, func(w *rig.World) {
		runExpressions(w, some("a", "half", "other-reason"),
			`node.has_condition_since("Ready", "Unknown", "5m") && machine.has_condition("InfrastructureReady", "False", "InstanceStopped")`,
			`node.has_condition("KernelDeadlock", "True")`)
		w.SetMachine("a", "InfrastructureReady", "False", "InstanceStopped", 0)
		w.SetMachine("other-reason", "InfrastructureReady", "False", "Resizing", 0)
		deadline := w.DownIn(8*time.Second, "half", "other-reason", "a")
		// Time alone will fail only one.
		w.WantCounts("mhc", 3, 2, 2)
		w.WantMarkedAfter(deadline, "a")
		w.WantVerdict("a", "False/UnhealthyMachine", "Fault 0")
		w.WantClaim("default", "mhc")

		w.Heal("half")
		w.SetNode("KernelDeadlock", "True", 0, "half")
		w.WantMarked("half")
		w.WantVerdict("half", "False/UnhealthyMachine", "Fault 1")
		w.SetNode("KernelDeadlock", "False", 0, "half")
		w.WantUnmarked("half")
		w.WantRecord("half", v1beta1.OutcomeRecovered)

		w.Expressions("mhc", `false`)
		w.WantUnmarked("a")
	})
}

func TestAnExpressionThatNamesTheNodeIsFalseWithoutOne(t *testing.T) {
	both(t, func(w *rig.World) {
		runExpressions(w, some("a"), `machine.has_condition("Doomed", "True", "Soon") || !node.has_condition_since("Ready", "True", "0s")`, `machine.has_condition("Doomed", "True", "Now")`)
		w.Machine("spared", rig.NoNode)
		w.Machine("doomed", rig.NoNode)
		w.SetMachine("spared", "Doomed", "True", "Soon", 0)
		w.SetMachine("doomed", "Doomed", "True", "Now", 0)
		w.WantMarked("doomed")
		w.WantSaid("spared", "has not registered")
	})
}

func TestAnExpressionThatCannotBeEvaluatedIsReportedAndFailsNothing(t *testing.T) {
	both(t, func(w *rig.World) {
		runExpressions(w, some("a", "b"), `nod.has_condition("Ready", "True")`, `node.has_condition("Disk", "True") ? 1 / 0 == 1 : false`, `node.has_condition("GPU", "True")`)
		w.WantEvent("mhc", "Warning/InvalidExpression", "unhealthyExpressions[0]", "undeclared reference to 'nod'")
		w.SetNode("Disk", "True", 0, "a")
		w.WantCheck("mhc", health, "True/MachinesHealthy", "unhealthyExpressions[1] cannot be evaluated", "division by zero")
		w.SetNode("GPU", "True", 0, "b")
		w.WantMarked("b")
		w.WantCounts("mhc", 2, 1, 1)
	})
}

func TestAnExpressionThatCannotBeEvaluatedKeepsNoMachineFailed(t *testing.T) {
	t.Parallel()
	entries := some(`nod.has_condition("Ready", "True")`, `node.has_condition("GPU", "True")`)
	t.Run("held", func(t *testing.T) {
		w := onFakeClock(t)
		run(w, some("a", "b", "c"), rig.Limit("1"))
		w.Expressions("mhc", entries...)
		w.SetNode("GPU", "True", 0, "a", "b")
		w.WantHeld("a", healthcheck.HeldByBreaker)
		w.SetNode("GPU", "False", 0, "a", "b")
		w.WantCounts("mhc", 3, 3, 1)
	})
	t.Run("marked by another controller", func(t *testing.T) {
		w := onFakeClock(t)
		w.Machines("a", "b")
		w.Check("mhc")
		w.Expressions("mhc", entries...)
		w.AllowMarks("a")
		w.SetMachine("a", verdict, "False", "UnhealthyMachine", 0)
		w.SetMachine("a", mark, "False", "WaitingForRemediation", 0)
		w.Start()
		w.WantUnmarked("a")
	})
}

func TestAHeldMachineStaysFailedWhileItsExpressionIsInDoubt(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	w.Expressions("mhc", `machine.has_condition("InfrastructureReady", "False")`)
	w.Down("b")
	w.Pend("c")
	w.SetMachine("a", "InfrastructureReady", "False", "Gone", 0)
	w.WantHeld("a", healthcheck.HeldByBreaker)
	w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", 0)
	w.Pass(time.Minute)
	w.WantCounts("mhc", 3, 0, 0)
}

func TestAnExpressionsDurationIsRealTimeAndSurvivesAKill(t *testing.T) {
	t.Parallel()
	for name, behind := range map[string]time.Duration{"behind": time.Hour, "ahead": -8 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			runExpressions(w, some("a"), `node.has_condition_since("Ready", "False", "5m")`)
			began := w.Now().Truncate(time.Second)
			w.SetNode("Ready", "False", behind, "a")
			w.Pass(2 * time.Minute)
			w.Kill()
			w.Start()
			w.Pass(2 * time.Minute)
			w.WantMarkedAfter(began.Add(5*time.Minute), "a")
		})
	}
}

func TestANegatedExpressionFailsNoMachineOnEvidenceInDoubt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source string
		doubt  func(*rig.World)
	}{
		"its writer could not look": {`!machine.has_condition("Ready", "True")`, func(w *rig.World) { w.SetMachine("a", "Ready", "Unknown", "InternalError", rig.LongAgo) }},
		"the Node says otherwise":   {`!machine.has_condition("NodeReady", "True")`, func(w *rig.World) { w.SetMachine("a", "NodeReady", "False", "Stale", rig.LongAgo) }},
		"Nodes cannot be read": {`!machine.has_condition("Ready", "True")`, func(w *rig.World) {
			w.Cut()
			w.SetMachine("a", "Ready", "False", "NodeUnknown", rig.LongAgo)
		}},
		"the Node's clock is ahead": {`!node.has_condition_since("Ready", "True", "30m")`, func(w *rig.World) {
			w.Kill()
			w.SetNode("Ready", "True", -8*time.Hour, "a")
			w.Start()
		}},
		"a stamp is a moment ahead": {`!node.has_condition("Ready", "True")`, func(w *rig.World) { w.SetNode("Ready", "True", -2*time.Second, "a") }},
		"a move has dropped its status": {`!machine.has_condition("Ready", "True")`, func(w *rig.World) {
			kinds := some(rig.Cluster, rig.Check, rig.Machine)
			restore := w.Backup(true, kinds...)
			for _, kind := range kinds {
				restore(kind)
			}
			w.SetCluster("InfrastructureReady", "True")
			w.SetCluster("ControlPlaneInitialized", "True")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Machines("a")
			w.SetMachine("a", "Ready", "True", "Ready", rig.LongAgo)
			w.SetMachine("a", "NodeReady", "True", "Ready", rig.LongAgo)
			w.Check("mhc", noConditions)
			w.Expressions("mhc", c.source)
			w.Start()
			w.WantHealthy("a")
			c.doubt(w)
			w.Pass(time.Hour)
			wantNoMark(w, "a")
		})
	}
}

func TestNoExpressionOnWhatClusterAPISaysOfANodeGetsPastADoubtfulKubeconfig(t *testing.T) {
	t.Parallel()
	for _, source := range some(`machine.has_condition_since("Ready", "False", "5m")`, `!machine.has_condition("NodeReady", "True")`) {
		t.Run(source, func(t *testing.T) {
			w := onFakeClock(t)
			w.Machines("a")
			w.DeleteNode("a")
			w.SetMachine("a", "NodeReady", "False", "NodeDeleted", 0)
			w.SetMachine("a", "Ready", "False", "NotReady", 0)
			w.Check("mhc")
			w.Expressions("mhc", source, `machine.has_condition("InfrastructureReady", "False")`)
			w.Start()
			w.Pass(10 * time.Minute)
			w.WantHeld("a", "WorkloadClusterUnverified")
			wantNoMark(w, "a")
			w.SetMachine("a", "InfrastructureReady", "False", "InstanceGone", 0)
			w.WantMarked("a")
		})
	}
}

func TestAMarkGoesWhenTimeMakesItsExpressionFalse(t *testing.T) {
	w := onFakeClock(t)
	runExpressions(w, some("a"), `node.has_condition("GPU", "True") && !node.has_condition_since("Draining", "True", "10m")`)
	w.SetNode("Draining", "True", 0, "a")
	w.SetNode("GPU", "True", 0, "a")
	ends := w.Now().Truncate(time.Second).Add(10 * time.Minute)
	w.WantMarked("a")
	plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
	w.Must(err)
	w.Must(rig.Require(plan.WakeAt.Equal(ends), "it wakes at %s, not at %s", plan.WakeAt, ends))
	w.Pass(10 * time.Minute)
	w.WantUnmarked("a")
}

func TestADetectorThatBreaksIsNoRecoveryFromAnExpression(t *testing.T) {
	w := onFakeClock(t)
	runExpressions(w, some("a"), `node.has_condition("GPU", "True")`)
	w.SetNode("GPU", "True", 0, "a")
	w.WantMarked("a")
	w.SetNode("GPU", "Unknown", 0, "a")
	w.WantRecord("a", v1beta1.OutcomeWithdrawn)
	w.WantEvent("mhc", "Warning/RecoveryNotSeen", "Node condition GPU is Unknown")
}

func TestWhatAnEarlierMachinesNodeSaidFailsNoExpression(t *testing.T) {
	t.Parallel()
	for _, source := range some(`node.has_condition("GPUWorks", "False")`, `!node.has_condition("GPUWorks", "True")`) {
		t.Run(source, func(t *testing.T) {
			w := onFakeClock(t)
			w.Machines("old")
			w.SetNode("GPUWorks", "True", 0, "old")
			runExpressions(w, nil, source, `node.has_condition_since("Ready", "Unknown", "1m")`)
			w.AddNode("new", w.Ready("True"))
			w.Pend("new")
			w.SetNode("GPUWorks", "False", 0, "new")
			w.Pass(time.Hour)
			w.Machine("new", rig.NoNode)
			w.SetNodeRef("new")
			w.Pass(5 * time.Minute)
			w.Heal("new")
			reported := w.Now().Truncate(time.Second)
			w.Pass(4 * time.Minute)
			w.WantMarkedAfter(reported.Add(5*time.Minute), "new")
		})
	}
}

func TestAnExpressionInDoubtCountsAgainstTheBreakerOnlyIfItPointsToAFault(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "unseen", "suspected"))
	w.Expressions("mhc", `machine.has_condition_since("InfrastructureReady", "False", "5m")`, `machine.has_condition("Ready", "Unknown")`)
	w.SetMachine("unseen", "InfrastructureReady", "Unknown", "InternalError", 0)
	w.SetMachine("suspected", "Ready", "Unknown", "InternalError", 0)
	w.WantCounts("mhc", 3, 2, 2)
	w.WantSaid("suspected", "an expression is in doubt", "InternalError")
}

func TestAMarkByAnExpressionStaysWhenItsNodeGoesFromOneBadStatusToAnother(t *testing.T) {
	w := onFakeClock(t)
	runExpressions(w, some("a"), `node.has_condition_since("Ready", "False", "5m") || node.has_condition_since("Ready", "Unknown", "5m")`)
	w.Down("a")
	w.WantMarked("a")
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(time.Minute)
	w.Must(rig.Require(rig.IsMarked(w.GetMachine("a")), "the mark is gone"))
}

func TestARestoreEndsNoRebootThatAnExpressionAskedFor(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(1800))
	runExpressions(w, some("a", "b"), `node.has_condition_since("Ready", "False", "5m")`)
	w.AllowRequests(2, "a")
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(6 * time.Minute)
	w.Pend("a")
	w.Pass(2 * time.Minute)
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(10 * time.Second)
	restoreAll(w)
	w.Pass(3 * time.Minute)
	wantOneOpenRepair(w)
}

func TestExpressionsStoreNoTimerForAHealthyMachineAndLendNoneToAListedCondition(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", continuous)
	run(w, some("a"))
	w.SetMachine("a", "Ready", "True", "Ready", rig.LongAgo)
	w.Expressions("mhc", `machine.has_condition_since("Ready", "True", "1m") && node.has_condition_since("Ready", "True", "1m") && node.has_condition("GPU", "True")`)
	w.Pass(time.Hour)
	clocks := w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation]
	w.Must(rig.Require(!strings.Contains(clocks, "unhealthy"), "it stores %s", clocks))

	w.SetNode("Ready", "True", time.Hour, "a")
	w.Pass(10 * time.Minute)
	began := w.Now().Truncate(time.Second)
	w.SetNode("Ready", "False", time.Hour, "a")
	w.Pass(rig.Timeout - time.Minute)
	w.WantMarkedAfter(began.Add(rig.Timeout), "a")
}

func TestAWriterThatKeepsRestartingAnExpressionsDurationIsNamed(t *testing.T) {
	w := onFakeClock(t)
	runExpressions(w, some("a"), `node.has_condition_since("GPU", "True", "5m")`)
	w.Pass(time.Minute, func() {
		now := metav1.NewTime(w.Now())
		w.Report("a", corev1.NodeCondition{Type: "GPU", Status: "True", LastTransitionTime: now, LastHeartbeatTime: now})
	})
	w.WantEvent("mhc", "Warning/ConditionRestamped", "Node condition GPU is True")
}

func TestThePluginKnowsExpressions(t *testing.T) {
	w := onServer(t)
	runExpressions(w, some("a", "b"), `node.has_condition_since("Ready", "Unknown", "5m") && !node.has_condition("Maintenance", "True")`, `1`)
	w.Says("explain a", `passed Expression node.has_condition_since("Ready"`, "is false: Node condition Ready is True", "unknown spec.checks.unhealthyExpressions[1] cannot be evaluated")
	w.Says("what-if a", "a 5m Deleted")
	deadline := w.DownIn(rig.Timeout, "a").UTC().Format(time.RFC3339)
	w.Says("explain a", "a is Pending", "running Fault 0.", "Node condition Ready is Unknown since", "deadline "+deadline)
	w.Down("b")
	w.WantMarked("b")
	w.Says("explain b", "b is Failed", "failed Fault 0.", "is true", "Node condition Maintenance is absent")
}
