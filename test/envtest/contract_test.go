package envtest

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestTargetsAreTheSelectedMachinesLessTheExcluded(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machines("b", "a", "skipped", "paused", "other")
		w.Edit(rig.Machine, "other", "metadata: {labels: {role: storage}}")
		w.Annotate(rig.Machine, "skipped", skip, "")
		w.Annotate(rig.Machine, "paused", pause, "false")
		w.Down("b", "skipped", "other")
		w.Check("mhc")
		w.Start()

		w.WantMarked("b")
		w.WantCounts("mhc", 2, 1, 1)
		w.WantCheck("mhc", paused, "False/NotPaused", "Reconciled by mhc-manager (instance default)")
		w.WantCheck("mhc", reachable, "True")
		w.WantSaid("skipped", skip, "Ready=Unknown", "it would fail")
		w.WantSaid("paused", pause, "Ready=True")
		w.WantVerdict("skipped", rig.Absent)
		w.WantVerdict("other", rig.Absent)
		mhc := w.GetCheck("mhc")
		w.Must(rig.Require(slices.Equal(mhc.Status.Targets, some("a", "b")), "targets are %v", mhc.Status.Targets))
		w.Must(rig.Require(mhc.Labels[clusterv1.ClusterNameLabel] == "demo" && mhc.OwnerReferences[0].Name == "demo" && mhc.Status.ObservedGeneration == mhc.Generation, "%+v", mhc))
	})
}

func TestEachCauseHasItsReasonInBothLists(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("annotated", "machine", "deleted", "node", "custom"), `checks: {
			unhealthyMachineConditions: [{type: InfrastructureReady, status: "False", timeoutSeconds: 60}],
			unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: KernelDeadlock, status: "True", timeoutSeconds: 0}]}`)
		w.Annotate(rig.Machine, "annotated", remediate, "")
		w.SetMachine("machine", "InfrastructureReady", "False", "Gone", rig.LongAgo)
		w.Down("node", "machine")
		w.DeleteNode("deleted")
		w.Backdate("KernelDeadlock", "True", time.Second, "custom")

		for machine, reasons := range map[string][2]string{
			"annotated": {"HasRemediateAnnotation", "HasRemediateMachineAnnotation"},
			"machine":   {"UnhealthyMachine", "UnhealthyMachine"},
			"deleted":   {"NodeDeleted", "NodeNotFound"},
			"node":      {"UnhealthyNode", "UnhealthyNode"},
			"custom":    {"UnhealthyNode", "UnhealthyNode"},
		} {
			w.WantMarked(machine)
			w.WantVerdict(machine, "False/"+reasons[0])
			w.WantMachine(machine, mark, "False/WaitingForRemediation")
			deprecated := w.GetMachine(machine).GetV1Beta1Conditions()
			w.Must(rig.Contains(rig.Deprecated(deprecated, verdict)+" "+rig.Deprecated(deprecated, mark), "False/"+reasons[1]+" False/WaitingForRemediation"))
			w.WantEvent(machine, "Normal/MachineMarkedUnhealthy")
		}
		w.WantVerdict("machine", "False", "InfrastructureReady is False", "Ready is Unknown")
		w.WantMachine("machine", "InfrastructureReady", "False/Gone", "by another controller")
		w.WantCheck("mhc", health, "False/MachinesFailed")
		w.Must(rig.Require(len(w.GetMachine("annotated").Annotations) == 1, "remediate-machine was touched"))
	})
}

func TestATimeoutEndsAtItsDeadlineAndNotBefore(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("soon", "later"))
		later := w.DownIn(4*time.Minute, "later")
		w.WantSaid("later", "fails at "+later.UTC().Format(time.RFC3339))
		w.WantMarkedAfter(w.DownIn(4*time.Second, "soon"), "soon")
		w.WantCounts("mhc", 2, 0, 0)
		w.WantHealthy("later")
	})
}

func TestStartupEndsWhenTheNodeRegistersOrTimesOut(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machine("joins", rig.NoNode)
		w.Join("joins")
		w.Pend("joins")
		w.Machine("late-infrastructure", rig.NoNode)
		w.SetMachine("late-infrastructure", "InfrastructureReady", "True", "Ready", -time.Hour)
		w.Machine("no-ref", rig.NoNode)
		w.AddNode("no-ref", w.Ready("True"))
		w.Machine("never", rig.NoNode)
		w.Check("mhc", "checks: {nodeStartupTimeoutSeconds: 30}")
		w.Start()

		w.WantMarkedAfter(w.GetMachine("never").CreationTimestamp.Add(30*time.Second), "never")
		w.WantVerdict("never", "False/NodeStartupTimeout")
		w.WantSaid("late-infrastructure", "fails at")
		// Correction 18.
		w.WantSaid("no-ref", "has its providerID")
		w.WantVerdict("joins", rig.Absent)

		// Correction 20.
		w.EditSpec(rig.Check, "mhc", "checks: {nodeStartupTimeoutSeconds: 0}")
		w.WantUnmarked("never")
		w.WantVerdict("never", rig.Absent)
	})
}

func TestNothingIsMarkedUnhealthyWhileTheClusterIsNotReady(t *testing.T) {
	both(t, func(w *rig.World) {
		w.SetCluster("InfrastructureReady", "False")
		w.Machines("dead", "annotated")
		w.Down("dead")
		w.Annotate(rig.Machine, "annotated", remediate, "")
		w.Check("mhc")
		w.Start()
		w.WantMarked("annotated")
		w.WantSaid("dead", "InfrastructureReady")
		w.WantVerdict("dead", rig.Absent)

		w.SetCluster("InfrastructureReady", "True")
		w.WantMarked("dead")
	})
}

func TestBeforeInitializationOnlyTheControlPlaneIsJudged(t *testing.T) {
	both(t, func(w *rig.World) {
		w.SetCluster("ControlPlaneInitialized", "False")
		w.Machine("worker", rig.NoNode)
		w.Machine("first", rig.NoNode, rig.ControlPlane)
		for _, name := range some("worker", "first") {
			w.SetMachine(name, "InfrastructureReady", "False", "Gone", rig.LongAgo)
		}
		w.Check("mhc", `checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: "False", timeoutSeconds: 60}]}`)
		w.Start()
		w.WantMarked("first")
		w.WantSaid("worker", "ControlPlaneInitialized")
		w.WantCheck("mhc", reachable, "Unknown/ControlPlaneNotInitialized")
	})
}

func TestTheBreakerAsNumberPercentageAndRange(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, rig.Names("m", 5), rig.Limit("1"))
		w.WantCounts("mhc", 5, 5, 1)
		w.Down("m0", "m1")
		for _, limit := range some("1", "39%", "[3-4]", "[0-1]") {
			w.EditSpec(rig.Check, "mhc", rig.Limit(limit))
			w.WantCheck("mhc", allowed, "False/TooManyUnhealthy", "the limit "+limit, "2 failed")
			w.WantCounts("mhc", 5, 3, 0)
			w.WantHeld("m0", healthcheck.HeldByBreaker)
		}
		w.WantVerdict("m1", "False/UnhealthyNode")
		w.Must(rig.Contains(rig.Deprecated(w.GetCheck("mhc").GetV1Beta1Conditions(), allowed), "False/TooManyUnhealthy"))
		w.EditSpec(rig.Check, "mhc", rig.Limit("[5-2]"))
		w.WantCheck("mhc", allowed, "False/InvalidLimit", "[2-5]")
		w.Must(rig.Require(w.MarkedAt("m0").IsZero(), "m0 was marked through the breaker"))

		w.EditSpec(rig.Check, "mhc", rig.Limit("[2-4]"))
		w.WantMarked("m0", "m1")
		w.WantCounts("mhc", 5, 3, 2)
		w.WantCheck("mhc", allowed, "True/RemediationAllowed")
		w.WantEvent("mhc", "Warning/InvalidLimit")
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/RemediationRestricted") == 1, "the limit was passed once: %v", w.Events()))
	})
}

func TestAMarkIsTheOwnersOnceItIsFalse(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a", "again"))
		w.SetMachine("again", mark, "True", "Done", 0)
		w.Down("a", "again")
		w.WantMarked("a", "again")
		w.SetMachine("a", mark, "False", "RemediationDeferred", 0)
		w.WantSaid("a", "MachineSet workers-1, which says RemediationDeferred")
		w.WantMachine("a", mark, "False/RemediationDeferred", "by another controller")

		w.Heal("a")
		w.WantHealthy("a")
		w.WantUnmarked("a")
		w.WantRecord("a", v1beta1.OutcomeRecovered)
	})
}

func TestARequestIsClonedOnceAndEndsOnRecovery(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a", "hetzner"), rig.Reboot)
		w.Down("a", "hetzner")
		request := w.WantRequest("a")
		w.WantMachine("a", requested, "False/WaitingForRemediation")
		w.WantMachine("a", mark, rig.Absent)
		w.WantEvent("a", "Normal/MachineMarkedUnhealthy")
		strategy, _, _ := unstructured.NestedString(request.Object, "spec", "strategy", "type")
		w.Must(rig.Require(strategy == "Reboot" && request.GetOwnerReferences()[0].UID == w.GetMachine("a").UID &&
			request.GetLabels()[clusterv1.ClusterNameLabel] == "demo" &&
			request.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation] == "reboot" &&
			request.GetAnnotations()[clusterv1.TemplateClonedFromGroupKindAnnotation] == "HCloudRemediationTemplate.infrastructure.cluster.x-k8s.io", "%v", request))

		w.WantRequest("hetzner")
		w.SetMachine("hetzner", mark, "False", "WaitingForRemediation", 0)
		w.WantSaid("hetzner", "its remediator gave up")
		w.EditSpec(rig.Check, "mhc", rig.Limit("0"))
		w.WantCheck("mhc", allowed, "False")
		w.WantMarked("hetzner")
		w.WantStanding(request)

		// Corrections 6 and 7.
		w.Heal("a")
		w.WantNoRequest("a")
		w.WantHealthy("a")
		w.WantMachine("a", requested, rig.Absent)
	})
}

func TestAPauseStopsAllButThePausedCondition(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a", "marked"))
		w.Down("marked")
		w.WantMarked("marked")
		w.WantCounts("mhc", 2, 1, 1)
		w.EditSpec(rig.Cluster, "demo", "paused: true")
		w.WantCheck("mhc", paused, "True/Paused", "Reconciled by mhc-manager", "Cluster")
		w.Down("a")
		w.Annotate(rig.Machine, "marked", skip, "")
		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantCheck("mhc", paused, "True/Paused", "Annotated")
		w.WantMarked("marked")

		w.EditSpec(rig.Cluster, "demo", "paused: false")
		w.WantUnmarked("marked")
		w.WantHealthy("a")
		w.WantCounts("mhc", 2, 1, 1)

		w.Unannotate(rig.Check, "mhc", pause)
		w.WantMarked("a")
	})
}

func TestTheCheckExplainsWhatWillNeverBeRepaired(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machine("orphan", rig.NoOwner)
		w.Machine("pooled", rig.OwnedBy("MachinePool"))
		w.Down("orphan", "pooled")
		w.Check("mhc")
		w.Check("nothing", "selector: {matchLabels: {role: typo}}")
		w.Check("tiny", rig.Limit("20%"))
		w.Start()
		w.WantMarked("orphan", "pooled")
		w.WantSaid("orphan", "no owner")
		w.WantSaid("pooled", "MachinePool does not act")
		w.WantCheck("nothing", health, "Unknown/NoTargets", "role=typo")
		w.WantCheck("tiny", health, "False", "rounds down to 0")
		w.WantEvent("tiny", "Warning/LimitRoundsToZero")
	})
}

func TestAMistypedSafetyAnnotationRaisesAWarning(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("spelling", "case", "prefix", "label", "right"))
		w.Annotate(rig.Machine, "spelling", "cluster.x-k8s.io/skip-remedation", "")
		w.Annotate(rig.Machine, "case", "cluster.x-k8s.io/Paused", "")
		w.Annotate(rig.Machine, "prefix", "cluster.k8s.io/paused", "")
		w.Edit(rig.Machine, "label", "metadata: {labels: {cluster.x-k8s.io/skip-remediation: 'true'}}")
		w.Annotate(rig.Machine, "right", pause, "")
		w.Annotate(rig.Check, "mhc", "cluster.x-k8s.io/pause", "")
		for object, right := range map[string]string{"Machine spelling": skip, "Machine case": pause, "Machine prefix": pause, "Machine label": skip, "MachineHealthCheck mhc": pause} {
			w.WantEvent("mhc", "Warning/MistypedAnnotation", object, "use the annotation "+right)
		}
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/MistypedAnnotation") == 5, "%v", w.Events()))
	})
}

func TestACheckWithoutItsClusterSaysSoAndHarmsNoOther(t *testing.T) {
	w := onServer(t)
	w.Check("lost", "clusterName: nowhere")
	run(w, some("a"))
	w.WantCheck("lost", allowed, "False/ClusterNotFound", "nowhere", "spec.clusterName")
	w.Down("a")
	w.WantMarked("a")
}
