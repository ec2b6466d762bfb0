package envtest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// These are about evidence that is of another cluster, another host or an earlier Machine.

func TestCorrection22AKubeconfigOfAnotherClusterMarksNothing(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b"))
	w.Await(func() error {
		return rig.Contains(w.GetCheck("mhc").Annotations[v1beta1.ClusterAnnotation], "kubeSystemUID")
	})
	w.Kill()
	w.SetKubeconfig(sandbox.Kubeconfig(box.Management.Config))
	w.Start()
	w.WantCheck("mhc", reachable, "False/WrongCluster", "demo-kubeconfig", "kube-system")
	w.WantEvent("mhc", "Warning/WorkloadClusterUnreachable", "another cluster")
	w.Says("status", "leads to another cluster")

	w.SetKubeconfig(sandbox.Kubeconfig(box.Workload.Config))
	w.WantCheck("mhc", reachable, "True")
	w.DeleteNode("a")
	w.DeleteNode("b")
	w.WantMarked("a", "b")
}

func TestTheWorkloadClusterIsRememberedThroughAMoveAndReplacedByAMatch(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	w.Move()
	w.Sim.ClusterUID = "rebuilt"
	w.DeleteNode("a")
	w.WantCheck("mhc", reachable, "False/WrongCluster")
	w.AddNode("a", w.Ready("True"))
	w.WantCheck("mhc", reachable, "True")
	w.DeleteNode("a")
	w.WantMarked("a")
}

func TestWithNoKnownClusterAndNoMatchADeletedNodeIsHeld(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machines("a", "b")
		w.DeleteNode("a")
		w.DeleteNode("b")
		w.Check("mhc")
		w.Start()
		w.WantHeld("a", "WorkloadClusterUnverified", "another cluster")
		w.WantEvent("mhc", "Warning/RemediationBlocked", "no Node belongs to any Machine")
		wantNoMark(w, "a", "b")
		w.AddNode("b", w.Ready("True"))
		w.WantMarked("a")
	})
}

// takeName has another host register a Node under a Machine's Node's name, with nothing in between.
func takeName(w *rig.World, machine string, status corev1.ConditionStatus) {
	w.Helper()
	w.Kill()
	w.DeleteNode(machine)
	node := sandbox.NewNode(w.NodeName(machine), w.Now())
	node.Spec.ProviderID = "sim://another-host"
	w.Must(w.Workload.Create(w.Context(), node))
	w.SetNode("Ready", status, rig.LongAgo, machine)
	w.Start()
}

func TestCorrection23AnotherHostsNodeNeitherClearsNorFailsAMachine(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("dead", "well", "other"))
		w.Down("dead")
		w.WantMarked("dead")
		takeName(w, "dead", "True")
		takeName(w, "well", "Unknown")
		w.WantCheck("mhc", health, "Unknown", "Machine dead has", "Machine well has", "sim://another-host")
		w.WantEvent("mhc", "Warning/NodeNameTaken", "Machine well")
		w.WantMarked("dead")
		w.WantRecord("dead", "")
		w.WantHealthy("well")
	})
}

func TestATakenNodeNameIsRememberedAfterAMoveHasDroppedTheNodeRef(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"))
	takeName(w, "a", "True")
	w.WantEvent("mhc", "Warning/NodeNameTaken", "Machine a")
	w.Move()
	dropNodeRef := func() {
		machine := w.GetMachine("a")
		machine.Status.NodeRef.Name = ""
		w.Must(w.Management.Status().Update(w.Context(), machine))
	}
	dropNodeRef()
	w.EditStatus(rig.Cluster, w.Key.Name, "conditions: null")
	w.Pass(time.Minute)
	w.WantSaid("a", "is another host's")
	w.Reconnect()
	dropNodeRef()
	w.Pass(time.Hour)
	w.WantCheck("mhc", health, "Unknown", "Machine a has", "sim://another-host")
	w.DeleteNode("a")
	w.WantMarked("a")
}

func TestAZoneOutlastsItsNodeAKillAndAMove(t *testing.T) {
	w := onFakeClock(t)
	w.Sample("policy-production.yaml")
	names := rig.Names("m", 6)
	w.Machines(names...)
	for i, name := range names {
		w.LabelNode(name, corev1.LabelTopologyZone, fmt.Sprint("z", i/3))
	}
	run(w, nil)
	w.Pass(time.Minute)
	w.Kill()
	w.DeleteNode("m0")
	w.Pend("m1", "m2")
	w.Start()
	w.Pass(20 * time.Minute)
	w.WantHeld("m0", healthcheck.HeldByFailureDomain, "3 of the 3")
	w.Move()
	w.Pass(30 * time.Minute)
	w.WantHeld("m1", healthcheck.HeldByFailureDomain)
}

func TestCorrection25AControlPlaneWhoseClusterSeemsNewIsLookedForFirst(t *testing.T) {
	t.Parallel()
	uninitialized := func(t *testing.T, members ...string) *rig.World {
		w := onFakeClock(t)
		for _, name := range members {
			w.Machine(name, rig.ControlPlane, rig.NoNode)
		}
		w.SetCluster(clusterv1.ClusterControlPlaneInitializedCondition, metav1.ConditionFalse)
		w.Check("mhc")
		w.Start()
		return w
	}
	t.Run("their Nodes are there", func(t *testing.T) {
		w := uninitialized(t, "cp0", "cp1")
		w.AddNode("cp0", w.Ready("True"))
		w.Pass(time.Hour)
		w.WantSaid("cp0", "has its providerID")
		w.WantMarked("cp1")
	})
	t.Run("several cannot be reached", func(t *testing.T) {
		w := uninitialized(t, "cp0", "cp1", "cp2")
		w.Cut()
		w.Pass(time.Hour)
		w.WantCheck("mhc", reachable, "False/ConnectionFailed")
	})
	t.Run("the only one was once initialized", func(t *testing.T) {
		w := uninitialized(t, "cp0")
		w.AddNode("cp0", w.Ready("True"))
		w.Pass(time.Minute)
		w.Cut()
		w.Pass(time.Hour)
		w.WantCheck("mhc", reachable, "False/ConnectionFailed")
	})
	t.Run("the first never starts", func(t *testing.T) {
		w := uninitialized(t, "cp0")
		w.Cut()
		w.Pass(10 * time.Minute)
		w.WantMarked("cp0")
	})
}

func TestARestoreInAnyOrderChangesNoOutcome(t *testing.T) {
	t.Parallel()
	kinds := some(rig.Cluster, rig.RequestKind, rig.Pool, rig.Check, rig.Record, rig.Machine, rig.Policy)
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Pool(3)
			w.Policy("p", "pace: {retry: {limit: 1}}", "steps: ["+rig.RebootStep(600)+"]")
			run(w, some("waits", "rebooting", "well"))
			w.Down("waits")
			w.Pass(15 * time.Minute)
			w.WantHeld("waits", healthcheck.HeldByOutOfSteps)
			w.Down("rebooting")
			w.Pass(time.Minute)
			w.AllowRequests(1, "waits", "rebooting")

			order := slices.Clone(kinds)
			rand.New(rand.NewPCG(seed, 0)).Shuffle(len(order), reflect.Swapper(order))
			restore, arrived := w.Backup(false, kinds...), sets.New[string]()
			for _, kind := range order {
				if restore(kind); arrived.Insert(kind).HasAll(rig.Cluster, rig.Machine) {
					w.Reconnect()
				}
				w.Pass(8 * time.Second)
			}
			w.Pass(3 * time.Minute)
			w.WantHeld("waits", healthcheck.HeldByOutOfSteps)
			w.WantSaid("rebooting", "handed to HCloudRemediation")
			w.Heal("rebooting")
			w.WantRecord("rebooting", v1beta1.OutcomeRecovered)
			for _, record := range w.Records() {
				w.Must(rig.Require(len(w.Records()) == 2 && len(record.OwnerReferences) == 1, "in the order %v: %+v", order, w.Records()))
			}
		})
	}
}

func TestARestoredCheckWaitsForItsPolicy(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", "steps: ["+rig.RebootStep(600)+"]")
	run(w, some("a", "b"))
	restore := w.Backup(false, rig.Cluster, rig.Check, rig.Machine, rig.Policy)
	for _, kind := range some(rig.Cluster, rig.Check, rig.Machine) {
		restore(kind)
	}
	w.Reconnect()
	w.Down("a")
	w.Pass(5 * time.Minute)
	w.WantHeld("a", "Restoring", "RemediationPolicy p")
	restore(rig.Policy)
	w.WantRequest("a")
}

func TestWhatClusterAPISaysOfNodesInAnUnknownClusterIsHeldToo(t *testing.T) {
	w := onFakeClock(t)
	w.Machines("a")
	w.DeleteNode("a")
	w.Check("mhc", `checks: {unhealthyMachineConditions: [{type: NodeReady, status: "False", timeoutSeconds: 300}]}`)
	w.SetMachine("a", "NodeReady", "False", "NodeDeleted", 0)
	w.Start()
	w.Pass(time.Hour)
	w.WantHeld("a", "WorkloadClusterUnverified")
}

func TestACheckThatIsPausedThroughAMoveDoesNotMakeTheMoveLast(t *testing.T) {
	w := onFakeClock(t)
	w.Check("other", "selector: {matchLabels: {role: storage}}")
	run(w, some("b"))
	w.Annotate(rig.Check, "other", pause, "")
	w.Move()
	w.Pass(time.Minute)
	version := w.GetCheck("mhc").ResourceVersion
	w.Pass(time.Hour)
	w.Must(rig.Require(w.GetCheck("mhc").ResourceVersion == version, "the check is written at rest"))
	inheritNode(w, "new")
	w.Pass(9 * time.Minute)
	w.WantUnmarked("new")
}

// heldZone has two zones of three Machines, and the first is down.
func heldZone(w *rig.World) {
	guarded(w, "breaker: {failureDomain: {minUnhealthy: 2, unhealthyPercent: 60}}")
	for i, name := range rig.Names("m", 6) {
		w.Machines(name)
		w.LabelNode(name, corev1.LabelTopologyZone, some("east", "west")[i/3])
	}
	w.Start()
	w.Pend("m0", "m1", "m2")
	w.Pass(20 * time.Minute)
	w.WantHeld("m0", healthcheck.HeldByFailureDomain)
}

func TestAZoneStaysHeldWhileMovedMachinesGetTheirNodesOneByOne(t *testing.T) {
	w := onFakeClock(t)
	heldZone(w)
	kinds := some(rig.Policy, rig.Cluster, rig.Check, rig.Machine)
	restore := w.Backup(true, kinds...)
	for _, kind := range kinds {
		restore(kind)
	}
	w.SetCluster("InfrastructureReady", "True")
	w.SetCluster("ControlPlaneInitialized", "True")
	w.SetNodeRef("m0")
	w.Pass(time.Second)
	w.WantHeld("m0", healthcheck.HeldByFailureDomain)
}

func TestARestoredCheckWaitsForItsRecords(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(2)
	w.Policy("p", "pace: {retry: {limit: 1}}")
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("a2")
	w.WantHeld("a2", healthcheck.HeldByRetryLimit)
	first := some(rig.Cluster, rig.Pool, rig.Check, rig.Policy, rig.Machine)
	restore := w.Backup(false, append(first, rig.Record)...)
	for _, kind := range first {
		restore(kind)
	}
	w.Reconnect()
	w.Pass(5 * time.Minute)
	w.WantHeld("a2", "Restoring")
	restore(rig.Record)
	w.Pass(time.Hour)
	w.WantHeld("a2", healthcheck.HeldByRetryLimit)
	replacement := w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.Replacement
	w.Must(rig.Require(replacement == "a2" && len(w.Records()) == 1, "records: %+v", w.Records()))
}

func TestARestoredCheckWaitsForTheRecordOfARepairThatMayNotLast(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "pace: {retry: {limit: 1}}")
	w.Pool(2)
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Pend("a2")
	w.Pass(4 * time.Minute)
	kinds := some(rig.Policy, rig.Cluster, rig.Pool, rig.Check, rig.Machine, rig.Record)
	restore := w.Backup(false, kinds...)
	for _, kind := range kinds[:5] {
		restore(kind)
	}
	w.Pass(time.Second)
	w.Reconnect()
	w.Pass(3 * time.Minute)
	w.WantUnmarked("a2")
	restore(rig.Record)
	w.Pass(3 * time.Minute)
	w.WantHeld("a2", healthcheck.HeldByRetryLimit)
}

func TestAMovedMachineWhoseNodeIsGoneCountsThoughStartingOnesDoNot(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {ignore: [Starting]}")
	run(w, some("gone", "down", "c"), rig.Limit("1"))
	w.Pend("down")
	w.DeleteNode("gone")
	w.Pass(time.Minute)
	w.Move()
	w.EditStatus(rig.Machine, "gone", "nodeRef: null")
	w.Pass(6 * time.Minute)
	w.WantHeld("down", healthcheck.HeldByBreaker)
}

// registerUninitialized registers a Node without a providerID. initialize does what the cloud controller manager would.
func registerUninitialized(w *rig.World, name string, ready corev1.ConditionStatus) (initialize func()) {
	node := sandbox.NewNode(w.NodeName(name), w.Now())
	initialized := node.Spec
	node.Spec = corev1.NodeSpec{Taints: []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}}}
	node.Status.Conditions = []corev1.NodeCondition{w.Ready(ready)}
	w.Must(w.Workload.Create(w.Context(), node))
	return func() {
		node.Spec = initialized
		w.Must(w.Workload.Update(w.Context(), node))
	}
}

func TestANodeThatAwaitsItsProviderIDIsNoRecovery(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"))
	w.DeleteNode("a")
	w.WantMarked("a")
	initialize := registerUninitialized(w, "a", "True")
	w.Pass(time.Minute)
	w.WantSaid("a", "has no providerID yet")
	w.WantMarked("a")
	initialize()
	w.WantRecord("a", v1beta1.OutcomeRecovered)
}
