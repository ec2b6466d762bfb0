package envtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestRemediateListsEveryStepThatWillFollow(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a"))
	w.WantExit(1, "n\n", "remediate a", "keeps it failed", "a HCloudRemediation, for up to 10m0s; then it is deleted by its owner")
	w.Says("what-if a", "Requested", "deleted if that does not help")
}

// stopPool has a replacement, "b", fail at once, which stops the pool under a retry limit of 1.
func stopPool(w *rig.World) {
	w.Helper()
	w.Pool(1)
	w.Policy("p", "pace: {retry: {limit: 1}}")
	run(w, some("a"))
	w.Down("a")
	w.Replace("a", "b")
	w.Join("b")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByRetryLimit)
	w.Heal("b")
	w.WantHealthy("b")
}

func TestResumeAsksBeforeItEndsAPauseAndLiftsStops(t *testing.T) {
	w := onServer(t)
	stopPool(w)
	w.Says("pause mhc/mhc")
	managers := fmt.Sprint(w.GetCheck("mhc").ManagedFields)
	w.Must(rig.Require(strings.Contains(managers, "mhc-cli") && !strings.Contains(managers, "kubectl"), "Flux would undo the pause: %s", managers))
	w.WantExit(1, "n\n", "resume mhc/mhc", "and also lifts the stops", "--only pause", "nothing was changed")
	w.WantExit(1, "", "resume mhc/mhc --only both", "use pause or stops")
	w.Says("resume mhc/mhc --only pause", "not paused any more")

	w.Says("status", " RetryStopped p ", "MachineDeployment workers are stopped")
	w.Says("history", "failed again after")
	w.Await(func() error {
		return rig.Contains(fmt.Sprint(w.WantPolicy("p", "True").Held), "RetryStopped", "workers")
	})
	w.Says("pause mhc/mhc")
	w.Says("resume mhc/mhc --only stops", "is lifted")
	w.Must(rig.Contains(fmt.Sprint(w.GetCheck("mhc").Annotations), pause))
}

func TestHistoryAndTheLogTellWhatHeldARepairAndThatAReplacementDied(t *testing.T) {
	w := onServer(t)
	w.Pool(2)
	run(w, some("a", "b"), rig.Limit("0"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByBreaker)
	w.Says("explain a", "passed Node condition Ready is not False")
	awaitClocks(w, "Breaker")
	w.Reach(w.Now().Add(2 * time.Second))
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.WantMarked("a")
	stdout, _, _ := w.Plugin("", "explain a")
	w.Must(rig.Require(!strings.Contains(stdout, "Its owner says"), "our own words are put in its owner's mouth:\n%s", stdout))
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("a2")
	w.WantMarked("a2")
	w.Says("history a", "Replaced Breaker(", "failed again after")
	w.Must(rig.Require(strings.Count(w.Operator.Log(), `"Machine": "a", "status": "False"`) == 2, "not one line for the hold, and one for its end:\n%s", w.Operator.Log()))
}

func TestAForecastOfAMarkThatNoOwnerAnswersIsNoRepair(t *testing.T) {
	w := onServer(t)
	w.Machine("orphan", rig.NoOwner)
	run(w, some("a"))
	w.Says("what-if orphan a", "orphan - Untouched", "a 5m Deleted", "1 would be repaired, 0 held and 1 untouched")
}

func TestAfterAnUninstallThePluginSaysThatTheBuiltInControllerActs(t *testing.T) {
	w := onServer(t)
	w.Policy("p")
	w.Machines("a")
	w.Check("mhc")
	w.Start("--leader-elect", "--instance="+w.Key.Namespace)
	w.WantPolicy("p", "True/Enforced")
	w.Says("handback")
	w.WantPolicy("p", "True/Enforced")
	w.Operator.Stop()
	w.Says("handback", "now say they are not enforced")
	w.WantPolicy("p", "False/NotClaimed")

	// Other tests need the admission policy, so it is only hidden.
	management := w.Proxy(box.Management.Config)
	management.Intercept(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "admissionpolicybindings/") {
			return http.StatusNotFound
		}
		return 0
	})
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(management.Config))
	w.Must(err)
	stdout, stderr, _ := w.Plugin("", "status --kubeconfig "+kubeconfig)
	w.Must(cmp.Or(rig.Contains(stdout, "built-in"), rig.Require(!strings.Contains(stderr, "nothing is repaired"), "%s", stderr)))
}

func TestStatusListsEveryRuleAndBothCommandsPassOnTheChecksWarnings(t *testing.T) {
	w := onServer(t)
	w.Pool(2)
	run(w, some("a", "b"), rig.Limit("0"), `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: Ready, status: NotReady, timeoutSeconds: 300}]}`)
	w.Annotate(rig.Pool, "workers", pause, "")
	w.Down("a")
	w.WantSaid("a", "PoolPaused")
	w.Says("status", " TooManyUnhealthy,PoolPaused ", "unhealthyNodeConditions[1]")
	w.Says("explain b", "unhealthyNodeConditions[1]", "is never NotReady")
}

func TestASkewedClockIsNamedAndTheBuiltInControllerIsForecastToTrustIt(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b"))
	stamp := metav1.NewTime(w.Now().Add(-time.Hour))
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: stamp, LastHeartbeatTime: stamp})
	w.WantSaid("a", "the Node's clock is 60m behind")
	w.Says("handback --dry-run", " 0s Deleted ")
}

func TestHistoryTellsOfAReplacementThatNeverWorkedWithoutAPolicy(t *testing.T) {
	w := onServer(t)
	w.Pool(2)
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Await(func() error {
		return rig.Require(w.WantRecord("a", "").Spec.Replacement == "a2", "it has no replacement")
	})
	w.Annotate(rig.Machine, "a2", remediate, "")
	w.WantMarked("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Says("history a", "never became healthy")
}

func TestWhatIfDeletesNoMachineWhoseOwnerRefuses(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.SetMachine("a", mark, "False", "CannotBeRemediated", 0)
	out, _, _ := w.Plugin("", "what-if a")
	w.Must(rig.Require(strings.Contains(out, "CannotBeRemediated") && !strings.Contains(out, "Deleted"), "what-if says:\n%s", out))
	// The owner may yet take the mark up, and a hand-back is judged by the worst that can follow.
	w.Operator.Stop()
	w.Says("handback --dry-run", "a 0s Deleted")
}

func TestStatusNamesTheBreakerBesideAnotherReason(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b"), rig.Limit("0"))
	w.Annotate(rig.Cluster, "demo", pause, "")
	w.Down("a")
	w.WantVerdict("a", "False", "Held by Breaker", "Held by ClusterPaused")
	w.Says("status", "Breaker")
}

func TestResumeLiftsAStopBehindAnotherHold(t *testing.T) {
	w := onServer(t)
	stopPool(w)
	w.Machines("c")
	w.EditSpec(rig.Check, "mhc", rig.Limit("0"))
	w.Down("c")
	w.WantVerdict("c", "False", "Held by Breaker", "Held by RetryStopped")
	w.Says("resume c --yes", "is lifted")
}
