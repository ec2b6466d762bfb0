package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	flappingPolicy = "detection: {flapping: {failures: 3, withinSeconds: 3600}}"
	taintPolicy    = "detection: {unhealthyNodeTaints: [{key: example.com/starting, timeoutSeconds: %d}]}"
	plannedPolicy  = "detection: {plannedWork: {nodeAnnotations: [example.com/reboot], nodeTaints: [example.com/firmware], graceSeconds: 3600}}"
)

func flap(w *rig.World, machine string) {
	w.Helper()
	w.Pend(machine)
	w.WantCheck("mhc", health, "Unknown", machine, "fails at")
	w.Heal(machine)
	w.WantCheck("mhc", health, "True")
}

func taint(w *rig.World, machine string, keys ...string) {
	w.Helper()
	var taints []string
	for _, key := range keys {
		taints = append(taints, "{key: "+key+", effect: NoSchedule}")
	}
	w.EditNode(machine, "spec: {taints: ["+strings.Join(taints, ", ")+"]}")
}

func announceReboot(w *rig.World, machine string, on bool) {
	w.Helper()
	w.EditNode(machine, "metadata: {annotations: {example.com/reboot: "+map[bool]string{true: "''", false: "null"}[on]+"}}")
}

func TestAFlappingNodeFailsAtAMomentWhenItIsUnhealthy(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", flappingPolicy)
		run(w, some("a"))
		flap(w, "a")
		flap(w, "a")
		if w.Sim == nil {
			w.Says("explain a", "2 of the 3 times within 1h")
			w.Says("what-if a", "0s Deleted")
		}
		w.Pend("a")
		w.WantMarked("a")
		w.WantVerdict("a", "False/UnhealthyNode", "flapping")
		w.Heal("a")
		w.WantUnmarked("a")
	})
}

func TestFlappingIsCountedThroughAKillAndAMoveAndOnlyInItsWindow(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", flappingPolicy)
	run(w, some("a"))
	for range 4 {
		flap(w, "a")
		w.Pass(31 * time.Minute)
	}
	w.Pass(time.Hour)
	w.Must(rig.Require(w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation] == "", "old failures are kept"))

	// One failure, however often its status swings.
	for _, status := range []corev1.ConditionStatus{"False", "Unknown", "False", "True"} {
		w.SetNode("Ready", status, 0, "a")
		w.Pass(time.Minute)
	}
	w.Move()
	w.Pass(time.Minute)
	flap(w, "a")
	w.Pass(time.Minute)
	w.Kill()
	w.Pend("a")
	w.Start()
	w.WantMarkedAfter(w.Now(), "a")
}

func TestARebootAnswersTheFlappingBeforeIt(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", flappingPolicy)
	run(w, some("a"), rig.Reboot)
	flap(w, "a")
	flap(w, "a")
	w.Pend("a")
	request := w.WantRequest("a")
	w.Pass(2 * time.Minute)
	w.WantStanding(request)
	w.Heal("a")
	w.Pass(time.Minute)
	flap(w, "a")
	flap(w, "a")
}

func TestARebootStoresNoCountForAConditionThatNeverFailed(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", flappingPolicy)
	run(w, some("a"), rig.Reboot, acceleratorChecks)
	w.Detect(gpu, "True", "Fine", 0, "a")
	rebootCures(w, "a")
	stored := w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation]
	w.Must(rig.Require(strings.Contains(stored, `"Ready"`) && !strings.Contains(stored, string(gpu)), "the timers are %s", stored))
}

func TestADetectorThatIsOnlyReportedDoesNotFlap(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", flappingPolicy, rules(agentDown))
	run(w, some("a"), acceleratorChecks)
	for _, reason := range some("DCGMError", "DCGMError", "DCGMError", "XID48") {
		w.Detect(gpu, "True", "Fine", 0, "a")
		w.Pass(time.Minute)
		w.Detect(gpu, "False", reason, 0, "a")
		w.Pass(time.Minute)
	}
	w.WantSaid("a", "fails at")
}

func TestWithoutTheFieldFlappingGetsAWarningAndNothingIsStored(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	for i := range 6 {
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/NodeFlapping", "On Machine a", "detection.flapping") == i/4, "after %d failures the warning is wrong", i))
		flap(w, "a")
		w.Pass(4 * time.Minute)
	}
	w.Must(rig.Require(w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation] == "", "something is stored"))
	w.Pass(time.Hour)
	w.Must(rig.Require(meta.FindStatusCondition(w.GetCheck("mhc").Status.Conditions, health).Message == "", "the warning stays"))
}

func TestAKubeletThatFlapsWithAllItsConditionsGetsAWarning(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	pressures := func(status corev1.ConditionStatus) {
		for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
			w.Detect(pressure, status, "Kubelet", 0, "a")
		}
	}
	for range 4 {
		pressures("Unknown")
		flap(w, "a")
		pressures("False")
		w.Pass(time.Minute)
	}
	w.WantEvent("mhc", "Warning/NodeFlapping", "On Machine a")
}

func TestANodeThatKeepsATaintOrStaysInDeletionFails(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p")
		run(w, some("tainted", "deleting", "other"))
		taint(w, "tainted", "example.com/starting")
		taint(w, "other", "example.com/other")
		w.EditNode("deleting", "metadata: {finalizers: [example.com/hold]}")
		w.DeleteNode("deleting")
		w.EditSpec(rig.Policy, "p", fmt.Sprintf(taintPolicy, 2))
		w.WantMarked("tainted")
		w.WantVerdict("tainted", "False/UnhealthyNode", "has had the taint example.com/starting")
		w.WantHealthy("deleting")
		w.EditSpec(rig.Policy, "p", "detection: {nodeDeletingTimeoutSeconds: 2}")
		w.WantMarked("deleting")
		w.WantVerdict("deleting", "False/UnhealthyNode", "in deletion since")
		if w.Sim == nil {
			w.Says("explain other", "passed Its Node does not have the taint example.com/starting", "passed Its Node is not being deleted")
		}
		taint(w, "tainted")
		w.WantRecord("tainted", v1beta1.OutcomeRecovered)
	})
}

func TestATaintsTimerSurvivesAKillAndAMoveAndNoLongAbsence(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", fmt.Sprintf(taintPolicy, 900))
	run(w, some("a", "again", "unseen"))
	taint(w, "a", "example.com/starting")
	taint(w, "again", "example.com/starting")
	began := w.Now()
	w.Pass(5 * time.Minute)
	taint(w, "again")
	w.Pass(time.Minute)
	taint(w, "again", "example.com/starting")
	w.Kill()
	w.Start()
	w.Pass(time.Minute)
	w.Move()
	w.Pass(7 * time.Minute)
	w.WantMarkedAfter(began.Add(15*time.Minute), "a")
	w.Pass(5 * time.Minute)
	w.WantMarkedAfter(began.Add(21*time.Minute), "again")

	taint(w, "unseen", "example.com/starting")
	w.Pass(time.Minute)
	w.Kill()
	w.Pass(24 * time.Hour)
	w.Start()
	back := w.Now()
	w.Pass(14 * time.Minute)
	w.WantMarkedAfter(back.Add(15*time.Minute), "unseen")
	w.Must(rig.Require(len(w.Records()) == 3, "a repair began again"))
}

func TestProvisioningHasItsOwnTimeoutAndStartupBeginsAfterIt(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {provisioningTimeoutSeconds: 3600}", "healthCheckSelector: {matchLabels: {covered: 'yes'}}")
	w.Check("second")
	run(w, nil)
	w.Edit(rig.Check, "mhc", "metadata: {labels: {covered: 'yes'}}")
	created := w.Now().Truncate(time.Second)
	for _, name := range some("never", "slow") {
		w.Machine(name, rig.NoNode)
		w.SetMachine(name, "InfrastructureReady", "False", "Provisioning", 0)
	}
	w.WantSaid("slow", "provisioning timeout 1h")
	w.Pass(55 * time.Minute)
	w.SetMachine("slow", "InfrastructureReady", "True", "Ready", 0)
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(created.Add(time.Hour), "never")
	w.WantVerdict("never", "False/NodeStartupTimeout", "infrastructure has not been ready")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(created.Add(65*time.Minute), "slow")
}

func TestPlannedWorkHoldsARepairAndTakesBackItsMark(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", plannedPolicy)
		run(w, some("annotated", "tainted"))
		announceReboot(w, "annotated", true)
		w.Down("annotated", "tainted")
		w.WantHeld("annotated", "PlannedWork", "annotation example.com/reboot")
		w.WantMarked("tainted")
		taint(w, "tainted", "example.com/firmware")
		w.WantHeld("tainted", "PlannedWork", "taint example.com/firmware")
		if w.Sim == nil {
			w.Says("explain annotated", "running its Node has the annotation example.com/reboot", "held by PlannedWork")
		}
		announceReboot(w, "annotated", false)
		w.WantMarked("annotated")
	})
}

func TestPlannedWorkEndsWhateverATenantWrites(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", plannedPolicy)
	run(w, some("a"))
	announceReboot(w, "a", true)
	began := w.Now()
	w.Down("a")
	w.Pass(20 * time.Minute)
	w.Kill()
	w.Start()
	w.Move()
	w.Pass(20 * time.Minute)
	taint(w, "a", "example.com/firmware")
	w.Pass(time.Second)
	announceReboot(w, "a", false)
	w.Pass(10 * time.Minute)
	w.EditNode("a", "spec: {taints: null}")
	w.Annotate(rig.Cluster, "demo", pause, "")
	w.Pass(time.Second)
	announceReboot(w, "a", true)
	w.Unannotate(rig.Cluster, "demo", pause)
	w.Pass(9 * time.Minute)
	w.WantMarkedAfter(began.Add(time.Hour), "a")
}

func TestAMarkerThatIsLeftBehindProtectsNothingAndTheNextOneDoes(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", plannedPolicy)
	run(w, some("left", "next"))
	announceReboot(w, "left", true)
	announceReboot(w, "next", true)
	w.Pass(2 * time.Hour)
	w.WantEvent("mhc", "Warning/PlannedWorkOverrun", "On Machine left")
	announceReboot(w, "next", false)
	w.Pass(time.Minute)
	announceReboot(w, "next", true)
	w.Down("left", "next")
	w.WantMarked("left")
	w.WantHeld("next", "PlannedWork")
}

func TestAPlannedRebootIsNoRelapse(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Pool(1)
	w.Policy("p", plannedPolicy, "pace: {retry: {limit: 1}}")
	run(w, some("a"), rig.Reboot)
	rebootCures(w, "a")
	announceReboot(w, "a", true)
	w.Down("a")
	w.WantHeld("a", "PlannedWork")
	w.Must(rig.Require(w.Records()[0].Spec.Relapse == nil, "it counts against the pool"))
}

func TestTheMetricsCountTheMachinesThatEachFieldAffects(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p", flappingPolicy, plannedPolicy, fmt.Sprintf(taintPolicy, 900), "detection: {nodeDeletingTimeoutSeconds: 900, provisioningTimeoutSeconds: 900}", steps(limitedReboot(1, time.Hour), ownerStep))
	w.Machines("flaps", "planned", "tainted", "deleting", "limited", "recovers")
	w.Check("mhc")
	metrics := sandbox.FreeAddress()
	w.Start("--insecure-diagnostics", "--diagnostics-address="+metrics)
	w.WantHealthy("flaps")
	flap(w, "flaps")
	flap(w, "flaps")
	w.Pend("flaps")
	w.WantRequest("flaps")
	rebootCures(w, "limited")
	w.Down("limited", "recovers")
	w.WantMarked("limited")
	w.WantRequest("recovers")
	w.EditSpec(rig.Policy, "p", provenRecovery)
	w.WantPolicy("p", "True")
	w.Await(func() error {
		return rig.Require(w.WantPolicy("p", "True").ObservedGeneration == 2, "the edit is not seen yet")
	})
	w.Heal("recovers")
	announceReboot(w, "planned", true)
	taint(w, "tainted", "example.com/starting")
	w.EditNode("deleting", "metadata: {finalizers: [example.com/hold]}")
	w.DeleteNode("deleting")
	w.Machine("new", rig.NoNode)
	w.SetMachine("new", "InfrastructureReady", "False", "Provisioning", 0)
	for _, field := range strings.Fields("detection.flapping detection.plannedWork detection.unhealthyNodeTaints detection.nodeDeletingTimeoutSeconds detection.provisioningTimeoutSeconds steps.limit recovery.healthyForSeconds") {
		w.Await(func() error {
			got := w.Scrape(metrics).Sum("mhc_manager_affected_machines", `"`+field+`"`)
			return rig.Require(got == 1, "%s affects %v Machines", field, got)
		})
	}
}

func TestPruningRevivesNoFlappingThatARebootHasAnswered(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxCount = 1
	w.Template()
	w.Policy("p", flappingPolicy)
	run(w, some("a", "b"), rig.Reboot)
	flap(w, "a")
	flap(w, "a")
	w.Pend("a")
	w.WantRequest("a")
	w.Pass(2 * time.Minute)
	w.Heal("a")
	w.Pass(time.Minute)
	w.AllowRequests(1, "b")
	rebootCures(w, "b")
	w.Must(rig.Require(len(w.Records()) == 1, "nothing is pruned"))
	w.Pend("a")
	w.WantSaid("a", "fails at")
}

func TestPlannedRebootsAndOutagesAreNoFlapping(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy, check string
		down          []string
	}{
		"planned work":     {plannedPolicy, "{}", some("a")},
		"a Cluster outage": {"breaker: {cluster: {unhealthyPercent: 55}}", "{}", some("a", "b", "c")},
		"the breaker":      {"{}", rig.Limit("1"), some("a", "b", "c")},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", flappingPolicy, c.policy)
			run(w, some("a", "b", "c"), c.check)
			announceReboot(w, "a", true)
			for range 2 {
				w.Pend(c.down...)
				w.Pass(time.Minute)
				w.Heal(c.down...)
				w.Pass(time.Minute)
			}
			announceReboot(w, "a", false)
			w.Pend("a")
			w.WantSaid("a", "fails at")
		})
	}
}

func TestProvisioningEndsOnlyWhenTheInfrastructureIsReady(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		then func(*rig.World)
		due  time.Duration
	}{
		"a Node registers first": {func(w *rig.World) { w.AddNode("a", w.Ready("False")); w.SetNodeRef("a") }, time.Hour},
		"it is ready for a moment": {func(w *rig.World) {
			w.SetMachine("a", "InfrastructureReady", "True", "Ready", 0)
			w.Pass(3 * time.Minute)
			w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", 0)
		}, 70 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "detection: {provisioningTimeoutSeconds: 3600, startupEndsAt: NodeReady}")
			run(w, nil)
			w.Machine("a", rig.NoNode)
			w.SetMachine("a", "InfrastructureReady", "False", "Provisioning", 0)
			due := w.Now().Add(c.due)
			w.Pass(58 * time.Minute)
			c.then(w)
			w.Pass(due.Sub(w.Now()) - 5*time.Second)
			w.WantMarked("a")
		})
	}
}

func TestAHeldMachinesTaintIsNotTimedAnewAfterAMove(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", fmt.Sprintf(taintPolicy, 900))
	w.Annotate(rig.Policy, "p", pause, "")
	run(w, some("a"))
	taint(w, "a", "example.com/starting")
	w.Pass(time.Hour)
	w.Move()
	w.Pass(time.Minute)
	w.WantHeld("a", "PolicyPaused")
}

func TestInfrastructureThatBlipsFailsNoMachineWhoseStartupHasNoTimeout(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {provisioningTimeoutSeconds: 3600}")
	run(w, nil, "checks: {nodeStartupTimeoutSeconds: 0}")
	w.Machine("a", rig.NoNode)
	w.SetMachine("a", "InfrastructureReady", "True", "Ready", 0)
	w.Pass(3 * time.Hour)
	w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", 0)
	w.Pass(59 * time.Minute)
	w.WantSaid("a", "fails at")
}

func TestHostsThatFlapTogetherUnderABreakerGetAWarning(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", flappingPolicy)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	for range 5 {
		w.Pend("a", "b")
		w.Pass(4 * time.Minute)
		w.Heal("a", "b")
		w.Pass(10 * time.Second)
	}
	w.WantEvent("mhc", "Warning/NodeFlapping", "outages")
}

func TestWhatIfSupposesATaintOrADeletion(t *testing.T) {
	w := onServer(t)
	w.Policy("p", fmt.Sprintf(taintPolicy, 900), "detection: {nodeDeletingTimeoutSeconds: 1200}")
	run(w, some("a", "b"))
	w.Says("what-if a --taint example.com/starting", "15m Deleted", "1 would be repaired")
	w.Says("what-if a b --deleting", "20m Deleted", "2 would be repaired")
	w.Says("what-if a --taint example.com/other", "No check fails a Node for the taint example.com/other")
	w.WantExit(1, "", "what-if a --taint a=b:NoSchedule", "only its key")
	w.WantExit(1, "", "what-if a --deleting --ready=False", "not both")
	w.WantExit(1, "", "what-if a --deleting --reason Stuck", "only a condition has a reason")
	taint(w, "b", "example.com/starting")
	w.WantCheck("mhc", health, "Unknown", "b", "fails at")
	// Its timer begins at the next whole second.
	w.Reach(w.Now().Add(time.Second))
	if out, _, _ := w.Plugin("", "what-if a --taint example.com/starting -o json"); !strings.Contains(out, `"machine": "b"`) || strings.Contains(out, `"afterSeconds": 0`) {
		t.Errorf("a Node that has the taint already is missing, or fails at once:\n%s", out)
	}
}

func TestWhatIfFailsEachNodeAfterItsOwnTimeoutAndNoMachineThatIsStarting(t *testing.T) {
	w := onServer(t)
	w.Machines("quick", "slow")
	w.Machine("starting", rig.NoNode)
	w.Edit(rig.Machine, "starting", "metadata: {labels: {role: slow}}")
	for name, seconds := range map[string]int{"quick": 120, "slow": 900} {
		w.Edit(rig.Machine, name, "metadata: {labels: {role: "+name+"}}")
		w.Check(name, "selector: {matchLabels: {role: "+name+"}}", "checks: {nodeStartupTimeoutSeconds: 600}")
		w.Policy(name, "healthCheckSelector: {matchLabels: {role: "+name+"}}", fmt.Sprintf(taintPolicy, seconds), fmt.Sprintf("detection: {nodeDeletingTimeoutSeconds: %d}", seconds))
	}
	w.Start()
	w.WantHealthy("quick", "slow")
	for _, fault := range some("--taint example.com/starting", "--deleting") {
		w.Says("what-if quick slow "+fault, "quick 2m", "slow 15m", "2 would be repaired, 0 held and 0 untouched")
	}
}

func TestATaintOrADeletionThatIsNoLongerCheckedIsNoRecovery(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", fmt.Sprintf(taintPolicy, 60), "detection: {nodeDeletingTimeoutSeconds: 60}", steps(rig.RebootStep(60)))
	machines := some("tainted", "deleting")
	run(w, machines)
	w.AllowRequests(1, machines...)
	taint(w, "tainted", "example.com/starting")
	w.EditNode("deleting", "metadata: {finalizers: [example.com/hold]}")
	w.DeleteNode("deleting")
	w.Pass(10 * time.Minute)
	for _, selector := range some("{matchLabels: {typo: x}}", "{matchLabels: null}") {
		w.EditSpec(rig.Policy, "p", "healthCheckSelector: "+selector)
		w.Pass(5 * time.Minute)
	}
	for _, name := range machines {
		w.WantHeld(name, "OutOfSteps")
	}
}
