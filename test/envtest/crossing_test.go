package envtest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These tests are about a repair under way that meets a second event.

func overlapping(w *rig.World) *unstructured.Unstructured {
	w.Helper()
	w.Template()
	w.Policy("p", rebootThenReplace(3600), "detection: {nodeDeletedGraceSeconds: 600}", "healthCheckSelector: {matchLabels: {careful: 'yes'}}")
	w.Check("plain")
	w.Check("careful")
	w.Edit(rig.Check, "careful", "metadata: {labels: {careful: 'yes'}}")
	w.Machines("a")
	w.Start()
	w.Down("a")
	return w.WantRequest("a")
}

func TestAnotherCheckDoesNotTurnARebootIntoAReplacement(t *testing.T) {
	both(t, func(w *rig.World) {
		request := overlapping(w)
		w.DeleteNode("a")
		w.WantSaid("a", "is gone", "step 1 of 2")
		w.WantStanding(request)
	})
}

func TestPausingTheCheckThatRepairsEndsItsRequestInAnOverlapToo(t *testing.T) {
	both(t, func(w *rig.World) {
		overlapping(w)
		w.SetNode("Ready", "False", 0, "a")
		w.WantSaid("a", "Ready is False")
		w.Annotate(rig.Check, "careful", pause, "")
		w.WantNoRequest("a")
	})
}

func TestRepairsAreWithdrawnFromAClusterThatNoInstanceWatches(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p")
	w.Machines("a")
	w.Check("mhc", rig.Reboot)
	w.Start("--cluster-selector=name=demo")
	w.Down("a")
	w.WantRequest("a")
	left := w.Now()
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {name: null}}")
	w.WantNoRequest("a")
	record := w.WantRecord("a", v1beta1.OutcomeWithdrawn)
	w.Must(rig.Require(record.Spec.FinishedAt.Sub(left) > 25*time.Second, "no other instance had time to take over"))
}

func TestAProviderTakesItsReportBackWhileTheLinkIsDown(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Cuttable()
		run(w, some("a", "node-too"), "checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: 'False', timeoutSeconds: 0}]}")
		w.Down("node-too")
		report := func(name string) {
			w.SetMachine(name, "InfrastructureReady", "False", "Broken", time.Minute)
			w.Annotate(rig.Machine, name, remediate, "")
			w.WantVerdict(name, "False/HasRemediateAnnotation", "InfrastructureReady")
			w.WantMarked(name)
		}
		report("a")
		report("node-too")
		w.Cut()
		w.WantCheck("mhc", reachable, "False")
		for _, name := range some("node-too", "a") {
			w.SetMachine(name, "InfrastructureReady", "True", "Fixed", 0)
			w.Unannotate(rig.Machine, name, remediate)
		}
		w.WantUnmarked("a")
		w.WantMarked("node-too")
	})
}

func TestAContinuousClockRunsWhileTheMachineLagsBehindItsNode(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "detection: {timeoutClock: Continuous}")
		run(w, some("a"), `checks: {unhealthyNodeConditions: null, unhealthyMachineConditions: [
			{type: NodeReady, status: Unknown, timeoutSeconds: 7200}, {type: NodeReady, status: "False", timeoutSeconds: 300}]}`)
		w.Down("a")
		w.SetMachine("a", "NodeReady", "Unknown", "NodeNotReady", rig.LongAgo)
		w.WantSaid("a", "fails at")
		w.SetNode("Ready", "False", 0, "a")
		w.WantSaid("a", "has not confirmed")
		w.SetMachine("a", "NodeReady", "False", "NodeNotReady", 0)
		w.WantMarked("a")
	})
}

func TestAReplacementThatNoStepIsForFreesItsSlot(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(2)
		w.Policy("p", "pace: {maxInFlight: 1}", "steps: [{type: Owner, skipFor: [NodeDeleted]}]")
		run(w, some("a", "b"))
		w.Down("a")
		w.Replace("a", "a2")
		w.Down("b")
		w.WantHeld("b", healthcheck.HeldByMaxInFlight)
		w.SetNodeRef("a2")
		w.WantMarked("b")
	})
}

func TestAnUnrelatedDrainKeepsNoRepairOpen(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Pool(2)
		run(w, some("a", "draining"))
		w.BeginDeletion("draining")
		w.Down("a")
		w.Replace("a", "a2")
		w.Join("a2")
		w.Must(rig.Require(w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.Replacement == "a2", "%+v", w.Records()))
	})
}

func TestAWithdrawalThatComesTooLateKeepsTheSlot(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Pool(2)
	w.Policy("p", "pace: {maxInFlight: 1}")
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByMaxInFlight)
	owner := sync.OnceFunc(func() { w.BeginDeletion("a") })
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/machines/a/status") {
			owner()
		}
		return 0
	})
	w.Heal("a")
	w.WantSaid("a", "deleted, and the pool has no replacement yet")
	w.WantHeld("b", healthcheck.HeldByMaxInFlight)
}

func TestAnOldRecordSaysNothingOfARepairThatHasNone(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Template()
	run(w, some("a", "b"), rig.Reboot)
	w.Down("a")
	w.WantRequest("a")
	w.EditStatus(rig.RequestKind, "a", "phase: Failed")
	w.WantRecord("a", v1beta1.OutcomeGaveUp)
	w.Heal("a")
	w.WantNoRequest("a")
	w.Reach(w.Now().Add(2 * time.Second))
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/machineremediations") {
			return http.StatusInternalServerError
		}
		return 0
	})
	w.AllowRequests(2, "a")
	w.Down("a")
	request := w.WantRequest("a")
	w.WantSaid("a", "handed to")
	w.Pend("b")
	w.WantSaid("b", "fails at")
	w.WantStanding(request)

	// Nor does it make our mark a remediator's, which a breaker would leave.
	w.EditSpec(rig.Check, "mhc", "remediation: null")
	w.WantMarked("a")
	w.WantMachine("a", requested, rig.Absent)
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.WantUnmarked("a")
}

func TestARecoveryWhileRequestsCannotBeListedLeavesNoOrphan(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Template()
	run(w, some("a"), rig.Reboot)
	var made atomic.Bool
	management.Intercept(func(r *http.Request) int {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/hcloudremediations"):
		case r.Method == http.MethodPost && !made.Swap(true):
			return rig.LoseReply
		case made.Load():
			return http.StatusInternalServerError
		}
		return 0
	})
	w.Down("a")
	w.WantRequest("a")
	w.WantHeld("a", healthcheck.HeldByRequest)
	w.Heal("a")
	w.WantHealthy("a")
	w.WantCounts("mhc", 1, 1, 1)
	management.Intercept(nil)
	w.WantNoRequest("a")
}

func TestMissingEvidenceKeepsOnlyTheCauseThatItIsAbout(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("recovers", "provider"), `checks: {unhealthyMachineConditions: [
			{type: InfrastructureReady, status: "False", timeoutSeconds: 0}, {type: EtcdMemberHealthy, status: Unknown, timeoutSeconds: 60}]}`)
		w.Down("recovers", "provider")
		w.WantMarked("recovers", "provider")
		// This cause comes after the repair has begun.
		w.SetMachine("provider", "InfrastructureReady", "False", "Gone", time.Second)
		w.Await(func() error {
			return rig.Contains(fmt.Sprint(w.WantRecord("provider", "").Spec.FailedChecks), "InfrastructureReady")
		})

		w.SetMachine("recovers", "EtcdMemberHealthy", "Unknown", "InspectionFailed", 0)
		w.Heal("provider", "recovers")
		w.WantUnmarked("recovers")
		w.SetMachine("provider", "InfrastructureReady", "Unknown", "InternalError", 0)
		w.WantSaid("provider", "says nothing", "from an earlier failure")
		w.WantMarked("provider")
	})
}

func TestUnrelatedMissingEvidenceKeepsNoMarkWhoseCheckWasRelaxed(t *testing.T) {
	t.Parallel()
	for name, conditions := range map[string]string{"raised": "[{type: Ready, status: Unknown, timeoutSeconds: 7200}]", "removed": "null"} {
		t.Run(name, func(t *testing.T) {
			both(t, func(w *rig.World) {
				run(w, some("a"), `checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: Unknown, timeoutSeconds: 60}]}`)
				w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", 0)
				w.Down("a")
				w.WantMarked("a")
				w.EditSpec(rig.Check, "mhc", "checks: {unhealthyNodeConditions: "+conditions+"}")
				w.WantUnmarked("a")
			})
		})
	}
}

func TestAHeldMachineStaysUnhealthyWhileItsCauseCannotBeSeen(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a"), rig.Limit("0"), `checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: "False", timeoutSeconds: 0}]}`)
		w.SetMachine("a", "InfrastructureReady", "False", "Gone", time.Second)
		w.WantHeld("a", healthcheck.HeldByBreaker)
		w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", 0)
		w.WantSaid("a", "says nothing")
		w.WantVerdict("a", "False")
	})
}
