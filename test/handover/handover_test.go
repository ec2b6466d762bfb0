// Package handover tests mhc-manager beside the built-in controller. Its tests change the
// admission policies, which are cluster-wide, and so run one after another.
package handover

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const refusal = "mhc-manager reconciles this MachineHealthCheck"

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	// `make test-upgrade` begins on the previous release.
	rig.Main(m, &box, sandbox.Options{Core: os.Getenv("MHC_TEST_CORE")})
}

func live(t *testing.T, name string) *rig.World {
	t.Helper()
	w := rig.Live(t, box, name)
	t.Cleanup(func() { _ = box.Management.Delete(context.Background(), w.Object(rig.Check, name)) })
	return w
}

// builtInPasses returns how many passes the built-in controller has finished, over all checks.
func builtInPasses(w *rig.World) float64 {
	w.Helper()
	return w.Scrape(box.CoreMetrics).Sum("controller_runtime_reconcile_total", `controller="machinehealthcheck"`)
}

// wantParked breaks a Node while we are down, and lets the built-in controller come to it.
func wantParked(w *rig.World, machine string) {
	w.Helper()
	w.Kill()
	w.Down(machine)
	w.WantMachine(machine, "NodeReady", "Unknown")
	before := builtInPasses(w)
	w.Await(func() error {
		w.Nudge(w.Key.Name)
		return rig.Require(builtInPasses(w) > before, "the built-in controller has made no pass")
	})
	w.WantHealthy(machine)
	w.Must(rig.Require(claim.Of(w.GetCheck(w.Key.Name)).Instance == "default", "the claim was wiped"))
}

func claimed(w *rig.World, replicas int) []string {
	w.Helper()
	machines := w.Provision(replicas)
	w.Check(w.Key.Name, "checks: {nodeStartupTimeoutSeconds: 30}")
	w.Start()
	w.WantCheck(w.Key.Name, v1beta1.HealthCheckSucceededCondition, "True")
	return machines
}

func TestTheBuiltInIsDisabledByEachAdmissionPolicyAndResumesAfterUninstall(t *testing.T) {
	w := live(t, "disabled")
	machines := claimed(w, 2)
	w.WantAdmission(w.Key.Name, rig.Refused)
	w.Kubectl("patch", "machinehealthcheck", "disabled", "-n", "disabled", "--subresource=status", "--type=merge", "-p", "{}")
	_, err := box.Management.Kubectl(w.Context(), "patch", "machinehealthchecks.v1beta1.cluster.x-k8s.io", "disabled", "-n", "disabled", "--subresource=status", "--type=merge", "-p", `{"status":{"currentHealthy":9}}`)
	w.Must(rig.Require(err != nil && strings.Contains(err.Error(), refusal), "a v1beta1 write got past the admission policy: %v", err))
	wantParked(w, machines[0])
	w.Await(func() error { return rig.Contains(box.Core.Log(), refusal) })

	w.Kubectl("apply", "-k", "config/admission-quiet")
	w.WantAdmission(w.Key.Name, rig.Ignored)
	w.Heal(machines[0])
	w.WantMachine(machines[0], "NodeReady", "True")
	refusals := strings.Count(box.Core.Log(), refusal)
	wantParked(w, machines[1])
	w.Must(rig.Require(strings.Count(box.Core.Log(), refusal) == refusals, "the mutating admission policy is not quiet"))

	w.Policy("kept", "healthCheckSelector: {matchLabels: {a: b}}")
	w.AllowMarks(machines[1])
	_, err = sandbox.Run(w.Context(), []string{"KUBECONFIG=" + box.Management.Kubeconfig}, "make", "undeploy", "KUBECTL="+sandbox.Root("bin", "tools", "kubectl"))
	w.Must(err)
	w.Await(func() error {
		w.Annotate(rig.Machine, machines[0], "nudge", w.Now().String())
		return rig.Require(!w.MarkedAt(machines[1]).IsZero(), "the built-in controller has not resumed")
	})
	w.Kubectl("get", "remediationpolicy", "kept", "-n", "disabled")

	w.Must(box.Install(w.Context(), "config/default"))
}

func TestWithoutTheAdmissionPolicyWeDoNotFight(t *testing.T) {
	w := live(t, "contested")
	w.Kubectl("delete", "-k", "config/admission")
	defer w.Kubectl("apply", "-k", "config/admission")
	machines := w.Provision(1)
	w.Check("contested")
	management, metrics := w.ProxyManagement(), sandbox.FreeAddress()
	w.Start("--insecure-diagnostics", "--diagnostics-address="+metrics)
	w.WantEvent("contested", "Warning/FenceMissing", "was wiped", "kubectl apply -k config/admission")
	w.Must(cmp.Or(rig.Contains(w.Operator.Log(), "FenceMissing"), rig.Require(w.Scrape(metrics).Sum("mhc_manager_handover_contested") == 1, "no metric says so")))

	before := len(management.Writes())
	w.Down(machines[0])
	w.AllowMarks(machines[0])
	w.Await(func() error {
		return rig.Require(!w.MarkedAt(machines[0]).IsZero(), "the built-in controller has not repaired")
	})
	w.Must(rig.Require(len(management.Writes()) == before, "we went on writing: %v", management.Writes()[before:]))
}

func TestACheckWithAFieldThatWeDoNotKnowIsLeftOrHeld(t *testing.T) {
	crd := "crd/machinehealthchecks.cluster.x-k8s.io"
	w := live(t, "newer")
	machine := w.Provision(1)[0]
	w.Check("mhc")
	w.Check("sibling", "selector: {matchLabels: {role: storage}}")
	defer w.Delete(rig.Check, "mhc")
	defer w.Delete(rig.Check, "sibling")
	w.Start()
	w.WantCheck("sibling", v1beta1.HealthCheckSucceededCondition, "Unknown")

	w.Kubectl("patch", crd, "--type=json", "-p", `[{"op":"add","path":"/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/checks/properties/unhealthyOmens","value":{"type":"string"}}]`)
	setField := func(value string) {
		w.Helper()
		w.Await(func() error {
			w.EditSpec(rig.Check, "mhc", "checks: {unhealthyOmens: "+value+"}")
			stored := w.Object(rig.Check, "mhc")
			w.Must(w.Management.Get(w.Context(), client.ObjectKeyFromObject(stored), stored))
			_, found := stored.Object["spec"].(map[string]any)["checks"].(map[string]any)["unhealthyOmens"]
			return rig.Require(found == (value != "null"), "the field is not stored yet")
		})
	}
	setField("new")
	// For a few seconds the API server serves open watches by the old schema.
	w.Await(func() error {
		w.Nudge("mhc")
		return rig.Require(w.CountEvents("mhc", "Warning/UnsupportedField", "spec.checks.unhealthyOmens") > 0, "no event names the field")
	})
	w.WantClaim("", "mhc", "sibling")

	setField("null")
	w.Policy("p")
	w.WantCheck("mhc", v1beta1.PolicyEnforcedCondition, "True")
	setField("new")
	w.WantCheck("mhc", "RemediationAllowed", "False/StandingBy", "unhealthyOmens")
	w.Down(machine)
	w.WantHeld(machine, "StandingBy")
}

// With MHC_TEST_CORE set to the previous release, the manager that comes back is the upgrade.
func TestNodesThatJoinWhileTheCoreManagerIsDownAreNotReplaced(t *testing.T) {
	w := live(t, "upgraded")
	machines := claimed(w, 1)
	w.WantAdmission(w.Key.Name, rig.Refused)
	if os.Getenv("MHC_TEST_CORE") != "" {
		wantParked(w, machines[0])
		w.Heal(machines[0])
		w.Start()
	}
	// Two servers are provisioned, and have no Node yet when the manager stops.
	w.Annotate(rig.Cluster, "upgraded", sandbox.BrokenImageAnnotation, "")
	added := w.Scale(3)
	joins, never := added[0], added[1]
	w.EditSpec("SimMachine", joins, "providerID: "+sandbox.ProviderID(joins))
	w.EditStatus("SimMachine", joins, "initialization: {provisioned: true}")
	w.WantMachine(joins, clusterv1.MachineInfrastructureReadyCondition, "True")
	// The core manager writes the spec after the conditions.
	w.Await(func() error {
		return rig.Require(w.GetMachine(joins).Spec.ProviderID != "", "%s has no providerID", joins)
	})
	box.Core.Kill()
	w.AddNode(joins, w.Ready("True"))
	w.WantMarked(never)
	w.Reach(meta.FindStatusCondition(w.GetMachine(joins).Status.Conditions, clusterv1.MachineInfrastructureReadyCondition).LastTransitionTime.Add(32 * time.Second))
	w.WantSaid(joins, "has its providerID")

	w.Must(box.StartCore(w.Context(), "capi-core"))
	w.Await(func() error {
		return rig.Require(!slices.Contains(w.MachineNames(), never), "its owner has not deleted %s", never)
	})
	w.Unannotate(rig.Cluster, "upgraded", sandbox.BrokenImageAnnotation)
	w.WantRecord(never, v1beta1.OutcomeReplaced)

	wantParked(w, machines[0])
	w.Start()
	w.AllowMarks(machines[0])
	w.WantRecord(machines[0], v1beta1.OutcomeReplaced)
	w.Must(rig.Require(!slices.Contains(w.AwaitMachines(3), machines[0]) && meta.IsStatusConditionFalse(w.GetCheck("upgraded").Status.Conditions, clusterv1.PausedCondition), "not repaired"))
}

// Kubernetes stops watching a kind of parameter for good once no binding needs it. This comes last, since it restarts the API server.
func TestAdmissionPoliciesThatWereAppliedAgainLetNoClaimLapseUntilTheAPIServerRestarts(t *testing.T) {
	w := live(t, "reinstalled")
	claimed(w, 1)
	w.WantAdmission(w.Key.Name, rig.Refused)
	w.Kill()
	w.Kubectl("delete", "-k", "config/admission")
	w.WantAdmission(w.Key.Name, rig.Accepted)
	w.Kubectl("apply", "-k", "config/admission")
	start := func() { w.Start("--leader-elect", "--failover-after=20s") }
	w.Await(func() error {
		mhc := w.GetCheck(w.Key.Name)
		claim.Claim{Instance: "default"}.Replace(mhc)
		_ = w.Management.Status().Update(w.Context(), mhc, client.FieldOwner(claim.FieldManager))
		return rig.Require(w.Admission(w.Key.Name) == rig.Refused, "the admission policy is not at work yet")
	})
	start()
	w.WantTerms(w.Key.Name, "failover is unavailable", "restart the API servers")
	w.Kill()
	w.Must(box.Management.Restart())
	start()
	w.WantTerms(w.Key.Name, "; lapses 20s")
}
