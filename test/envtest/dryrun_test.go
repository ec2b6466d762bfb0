package envtest

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// builtInMarks does what the built-in controller does to a failed Machine.
func builtInMarks(w *rig.World, machine string) {
	w.Helper()
	w.AllowMarks(machine)
	w.SetMachine(machine, verdict, "False", "UnhealthyNode", 0)
	w.SetMachine(machine, mark, "False", "WaitingForRemediation", 0)
}

// wantInTrial waits until `kubectl mhc trial` says all the words of the operator's log.
func wantInTrial(w *rig.World, words ...string) {
	w.Helper()
	w.Await(func() error {
		stdout, stderr, _ := w.Plugin("", "trial -o wide -f "+w.Operator.LogFile)
		return rig.Contains(rig.Spaces.ReplaceAllString(stdout+stderr, " "), words...)
	})
}

func startTrial(w *rig.World, args ...string) {
	w.Helper()
	w.Start(append(args, "--dry-run")...)
	w.Await(func() error { return rig.Contains(w.Operator.Log(), "Connected") })
}

func TestADryRunTellsEachRepairOfTheBuiltInFromItsOwn(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Machines("same", "skewed", "rebooted", "replaced")
	w.Check("mhc")
	for name, parts := range map[string][]string{"rebooted": nil, "replaced": {rig.Reboot}} {
		w.Edit(rig.Machine, name, "metadata: {labels: {role: "+name+"}}")
		w.Check(name, append(parts, "selector: {matchLabels: {role: "+name+"}}")...)
	}
	w.Policy("reboots", "healthCheckSelector: {matchLabels: {role: rebooted}}", rebootThenReplace(600))
	w.Policy("replaces", "healthCheckSelector: {matchLabels: {role: replaced}}", steps(ownerStep))
	metrics := sandbox.FreeAddress()
	startTrial(w, "--logging-format=json", "--insecure-diagnostics", "--diagnostics-address="+metrics)

	w.Down("same")
	builtInMarks(w, "same")
	wantInTrial(w, "same Agreed both hand it to its owner, to be deleted; Failed; Node condition Ready is Unknown")
	w.BeginDeletion("same")

	w.SetNode(corev1.NodeReady, corev1.ConditionFalse, rig.LongAgo, "skewed")
	w.Down("rebooted")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), `"Machine":"rebooted","action":"Request"`) })
	builtInMarks(w, "skewed")
	builtInMarks(w, "rebooted")
	wantInTrial(w, "skewed OnlyBuiltInRepairs the built-in controller handed it to its owner", "the Node's clock is 60m behind",
		"rebooted KindOfRepair we would hand it to HCloudRemediation (template reboot); the built-in controller handed it to its owner, to be deleted")

	w.Down("replaced")
	w.AllowRequests(1, "replaced")
	w.Create("{apiVersion: " + sandbox.Provider.String() + ", kind: HCloudRemediation, metadata: {name: replaced, annotations: {cluster.x-k8s.io/cloned-from-name: reboot}}}")
	w.SetMachine("replaced", requested, "False", "WaitingForRemediation", 0)
	wantInTrial(w, "replaced KindOfRepair we would hand it to its owner, to be deleted; the built-in controller handed it to HCloudRemediation")

	scraped := w.Scrape(metrics)
	got := [...]float64{
		scraped.Sum("mhc_manager_dry_run_agreements_total"), scraped.Sum("mhc_manager_dry_run_differences_total", "KindOfRepair"),
		scraped.Sum("mhc_manager_dry_run_differences_total", "OnlyBuiltInRepairs"), scraped.Sum("mhc_manager_dry_run_actions_total"),
	}
	w.Must(rig.Require(got == [...]float64{1, 2, 1, 3}, "it counts %v:\n%s", got, w.Operator.Log()))
}

func TestADryRunTellsOfAMachineThatWasGoneBeforeItCouldCompare(t *testing.T) {
	w := onServer(t)
	w.Machines("quick", "scaled-down", "last")
	w.Check("mhc")
	management := w.ProxyManagement()
	startTrial(w)
	w.Down("last")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), "would act") })

	// The Node goes with its Machine, so it is no evidence.
	catchUp := management.Lag()
	defer catchUp()
	w.BeginDeletion("quick")
	builtInMarks(w, "quick")
	w.Edit(rig.Machine, "quick", "metadata: {finalizers: null}")
	w.Delete(rig.Machine, "scaled-down")
	w.DeleteNode("quick")
	w.Await(func() error { return rig.Require(w.GetMachine("quick").Name == "", "it is still there") })
	catchUp()
	builtInMarks(w, "last")
	w.Delete(rig.Machine, "last")
	wantInTrial(w, "last Agreed", " quick ")
	w.Must(rig.Require(!strings.Contains(w.Operator.Log(), "scaled-down"), "a scale-down is told of:\n%s", w.Operator.Log()))
}

func TestADryRunCountsWhatItSeesAndHasNoClaimToLose(t *testing.T) {
	w := onServer(t)
	run(w, some("a"))
	w.Kill()
	w.Sibling("unseen").Check("unseen")
	w.Delete("Secret", "unseen-kubeconfig")
	startTrial(w)
	wantInTrial(w, "Clusters at its last count: 2.", "could not read the Nodes of every Cluster")
	mhc := w.GetCheck("mhc")
	mhc.Status.Conditions = nil
	w.Must(w.Management.Status().Update(w.Context(), mhc, client.FieldOwner(claim.FieldManager)))
	w.Down("a")
	builtInMarks(w, "a")
	wantInTrial(w, "Agreements: 1.")
	w.Must(rig.Require(!strings.Contains(w.Operator.Log(), "FenceMissing"), "it takes the built-in controller for a rival"))
}

func TestADryRunCountsWhatItWouldHaveBegunAgainstTheRateAndALimit(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Machines("a", "b")
	w.Check("mhc")
	w.Policy("p", "pace: {rate: {limit: 2, perSeconds: 3600}}", steps(limitedReboot(1, time.Hour), ownerStep))
	metrics := sandbox.FreeAddress()
	startTrial(w, "--insecure-diagnostics", "--diagnostics-address="+metrics)
	wantFailed := func(count float64) {
		w.Await(func() error {
			return rig.Require(w.Scrape(metrics).Sum("mhc_manager_machines", `state="Failed"`) == count, "not %v have failed", count)
		})
	}
	w.Down("a")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), `"action": "Request"`) })
	w.Heal("a")
	wantFailed(0)
	w.Down("a")
	wantFailed(1)
	builtInMarks(w, "a")
	wantInTrial(w, "a Agreed", "step 1 has reached its limit")
	w.Down("b")
	builtInMarks(w, "b")
	wantInTrial(w, "b OnlyBuiltInRepairs", "held by RateLimit")
}

func TestADryRunGoesToTheNextStepOnlyAfterARecoveryThatDidNotLast(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Machines("brief", "lasting")
	for name, seconds := range map[string]string{"brief": "3600", "lasting": "1"} {
		w.Edit(rig.Machine, name, "metadata: {labels: {role: "+name+"}}")
		w.Check(name, "selector: {matchLabels: {role: "+name+"}}")
		w.Policy(name, "healthCheckSelector: {matchLabels: {role: "+name+"}}", "recovery: {healthyForSeconds: "+seconds+"}", rebootThenReplace(600))
	}
	startTrial(w, "--logging-format=json", "-v=4")
	for _, name := range some("brief", "lasting") {
		w.Down(name)
		wantLogged(w, `"Machine":"`+name+`","action":"Request"`)
		w.Heal(name)
		wantLogged(w, `"Machine":"`+name+`","action":"AwaitRecovery"`)
	}
	wantLogged(w, `"Machine":"lasting","states":["BetweenSteps","Idle"]`)
	for _, name := range some("brief", "lasting") {
		w.Down(name)
		builtInMarks(w, name)
	}
	wantInTrial(w, "brief Agreed", "the recovery after step 1 did not last", "lasting KindOfRepair we would hand it to HCloudRemediation")
}

func TestADryRunLetsAMachineThatRanOutOfStepsBeginAgainOnceItHasRecovered(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Machines("a")
	w.Check("mhc")
	w.Policy("p", "recovery: {healthyForSeconds: 3600}", steps(rig.RebootStep(600)))
	startTrial(w, "--logging-format=json", "-v=4")
	w.Down("a")
	wantLogged(w, `"action":"Request"`)
	w.Heal("a")
	wantLogged(w, `"action":"AwaitRecovery"`)
	w.Down("a")
	wantLogged(w, `"GaveUp"]`)
	w.Heal("a")
	wantLogged(w, `"states":["GaveUp","Idle"]`)
	w.Down("a")
	builtInMarks(w, "a")
	wantInTrial(w, "a KindOfRepair we would hand it to HCloudRemediation")
}

func wantLogged(w *rig.World, words string) {
	w.Helper()
	w.Await(func() error { return rig.Contains(w.Operator.Log(), words) })
}
