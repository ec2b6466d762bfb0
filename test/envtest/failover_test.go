package envtest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	handBack = "whenOperatorDown: HandBack"
	lapses   = "; lapses 10m0s after the last renewal of Lease "

	execKubeconfig = `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}],
		users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: "false"}}}]}`
)

// startWithFailover runs the instance that has the name of the World's namespace.
func startWithFailover(w *rig.World, args ...string) {
	w.Helper()
	w.Start(append(args, "--leader-elect", "--instance="+w.Key.Namespace, "--failover-after=10m")...)
}

func protection(w *rig.World) string {
	w.Helper()
	plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
	w.Must(err)
	return plan.Protection
}

func TestWhatKeepsAClusterFromTheBuiltInController(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arrange func(*rig.World)
		// want is empty where the built-in controller may have the Cluster.
		want string
	}{
		"a healthy Cluster": {func(w *rig.World) { run(w, some("a")) }, ""},
		"a mark":            {func(w *rig.World) { run(w, some("a")); w.Down("a"); w.WantMarked("a") }, ""},
		"the breaker, which it has too": {func(w *rig.World) {
			run(w, some("a", "b"), rig.Limit("1"))
			w.Down("a", "b")
			w.WantHeld("a", healthcheck.HeldByBreaker)
		}, ""},
		"a paused check, which it honours": {func(w *rig.World) { run(w, some("a")); w.Annotate(rig.Check, "mhc", pause, "") }, ""},
		"a policy of other checks":         {func(w *rig.World) { w.Policy("p", "healthCheckSelector: {matchLabels: {a: b}}"); run(w, some("a")) }, ""},
		"a policy that agrees":             {func(w *rig.World) { w.Policy("p", handBack); run(w, some("a")) }, ""},
		"a policy":                         {func(w *rig.World) { w.Policy("p"); run(w, some("a")) }, "RemediationPolicy p does not have"},
		"a policy that only observes":      {func(w *rig.World) { run(w, some("a")); w.Policy("p", "mode: Observe") }, "RemediationPolicy p does not have"},
		"one policy of two": {func(w *rig.World) {
			run(w, some("a"))
			w.Check("storage", "selector: {matchLabels: {role: storage}}")
			w.Policy("agrees", handBack)
			w.Policy("holds", "priority: 1", "healthCheckSelector: {matchLabels: {role: storage}}")
		}, "RemediationPolicy holds does not have"},
		"the Cluster's annotation": {func(w *rig.World) { run(w, some("a")); w.Annotate(rig.Cluster, "demo", pause, "") }, "the Cluster has the annotation"},
		"a paused check with the template": {func(w *rig.World) {
			w.Template()
			run(w, some("a"))
			w.Check("reboots", rig.Reboot)
			w.Annotate(rig.Check, "reboots", pause, "")
		}, "MachineHealthCheck reboots is paused"},
		"a retry stop": {func(w *rig.World) { stopped(w); w.EditSpec(rig.Policy, "p", handBack) }, "repairs in MachineDeployment workers are stopped"},
		"a held zone":  {func(w *rig.World) { heldZone(w); w.EditSpec(rig.Policy, "strict", handBack) }, "Machine m0 is held by FailureDomain"},
		"no step left": {func(w *rig.World) {
			w.Template()
			w.Policy("p", handBack, steps(rig.RebootStep(60)))
			run(w, some("a"))
			w.Down("a")
			w.WantRequest("a")
			w.Pass(5 * time.Minute)
		}, "Machine a is held by OutOfSteps"},
		"another cluster's kubeconfig": {func(w *rig.World) {
			run(w, some("a"))
			w.Sim.ClusterUID = "another"
			w.DeleteNode("a")
		}, "may lead to another cluster"},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			c.arrange(w)
			got := protection(w)
			w.Must(rig.Require(strings.Contains(got, c.want) && (got == "") == (c.want == ""), "the protection is %q, not %q", got, c.want))
		})
	}
}

func TestAPauseOrALostConnectionEndsNoProtectionAndBeginsNone(t *testing.T) {
	t.Parallel()
	for cause, arrange := range map[string]func(*rig.World) (check string){
		"another cluster": func(w *rig.World) string {
			run(w, some("a"))
			w.Sim.ClusterUID = "another"
			w.DeleteNode("a")
			return "mhc"
		},
		"a held zone": func(w *rig.World) string { heldZone(w); w.EditSpec(rig.Policy, "strict", handBack); return "guarded" },
		"a stop":      func(w *rig.World) string { stopped(w); w.EditSpec(rig.Policy, "p", handBack); return "mhc" },
		"none":        func(w *rig.World) string { run(w, some("a", "b"), rig.Limit("1")); w.Down("a", "b"); return "mhc" },
	} {
		for how, hide := range map[string]func(w *rig.World, check string){
			"a paused check":              func(w *rig.World, check string) { w.Annotate(rig.Check, check, pause, "") },
			"a paused Cluster":            func(w *rig.World, _ string) { w.EditSpec(rig.Cluster, "demo", "paused: true") },
			"a cut":                       func(w *rig.World, _ string) { w.Cut() },
			"a Cluster that is not ready": func(w *rig.World, _ string) { w.SetCluster("InfrastructureReady", "False") },
			"a cut, and a pause that ends": func(w *rig.World, _ string) {
				w.Cut()
				w.Annotate(rig.Cluster, "demo", pause, "")
				w.Pass(time.Minute)
				w.Unannotate(rig.Cluster, "demo", pause)
			},
		} {
			t.Run(cause+" under "+how, func(t *testing.T) {
				w := onFakeClock(t)
				check := arrange(w)
				before := protection(w)
				hide(w, check)
				w.Pass(time.Minute)
				w.Kill()
				after := protection(w)
				w.Must(rig.Require(after == before && (before == "") == (cause == "none"), "it was %q, and is %q", before, after))
			})
		}
	}
}

func TestAProtectionLastsAsLongAsItsCauseMay(t *testing.T) {
	t.Parallel()
	zone := func(w *rig.World) { heldZone(w); w.EditSpec(rig.Policy, "strict", handBack) }
	pausedPool := func(w *rig.World) {
		w.Pool(2)
		w.Annotate(rig.Pool, "workers", pause, "")
		run(w, some("a", "b"))
		w.Down("a")
	}
	noStepLeft := func(w *rig.World) {
		w.Template()
		w.Policy("p", handBack, steps(rig.RebootStep(60)))
		run(w, some("a"))
		w.Down("a")
		w.WantRequest("a")
		w.WantHeld("a", healthcheck.HeldByOutOfSteps)
	}
	badLimit := func(w *rig.World) {
		run(w, some("a", "b"), `remediation: {triggerIf: {unhealthyInRange: "[5-3]"}}`)
		w.Down("a")
	}
	wrongCluster := func(w *rig.World) { run(w, some("a")); w.Sim.ClusterUID = "another"; w.DeleteNode("a") }
	for name, c := range map[string]struct {
		arrange, then func(*rig.World)
		lasts         bool
	}{
		"the zone's Nodes change their status": {zone, func(w *rig.World) { w.SetNode("Ready", "False", 0, "m0", "m1", "m2") }, true},
		"the zone returns":                     {zone, func(w *rig.World) { w.Heal("m0", "m1", "m2"); w.Pass(time.Minute); w.Cut() }, false},
		"the zone's Machines are deleted unseen": {zone, func(w *rig.World) {
			w.Cut()
			for _, name := range some("m0", "m1", "m2") {
				w.Delete(rig.Machine, name)
			}
		}, false},
		"the zone returns under a paused check": {zone, func(w *rig.World) {
			w.Annotate(rig.Check, "guarded", pause, "")
			w.Heal("m0", "m1", "m2")
			w.Pass(time.Minute)
			w.Cut()
		}, false},
		"the check of a Machine without steps is made anew": {noStepLeft, func(w *rig.World) { w.Cut(); w.Delete(rig.Check, "mhc"); w.Check("mhc") }, true},
		"a bad limit stays":               {badLimit, func(w *rig.World) { w.Cut() }, true},
		"a bad limit is corrected unseen": {badLimit, func(w *rig.World) { w.Cut(); w.EditSpec(rig.Check, "mhc", "remediation: null") }, false},
		"a pool is resumed unseen":        {pausedPool, func(w *rig.World) { w.Cut(); w.Unannotate(rig.Pool, "workers", pause) }, false},
		"a restore drops the nodeRefs": {wrongCluster, func(w *rig.World) {
			kinds := some(rig.Cluster, rig.Check, rig.Machine)
			restore := w.Backup(false, kinds...)
			for _, kind := range kinds {
				restore(kind)
			}
			w.Pass(time.Hour)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			c.arrange(w)
			before := protection(w)
			c.then(w)
			w.Pass(time.Minute)
			after := protection(w)
			w.Must(rig.Require(before != "" && (after != "") == c.lasts, "it was %q, and is %q", before, after))
		})
	}
}

func TestAClaimLapsesOnlyWhileNothingProtectsItsCluster(t *testing.T) {
	w := onServer(t)
	w.Pool(1)
	w.Machines("a")
	w.Check("mhc")
	w.Check("second", "selector: {matchLabels: {role: storage}}")
	w.Create(sandbox.PoolManifest("demo", "unchecked", 1, ""))
	w.Annotate(rig.Pool, "unchecked", pause, "")
	metrics := sandbox.FreeAddress()
	startWithFailover(w, "--insecure-diagnostics", "--diagnostics-address="+metrics)
	want := func(terms string, lapsing float64) {
		w.Helper()
		w.WantTerms("mhc", terms)
		w.WantTerms("second", terms)
		w.Must(rig.Require(w.Scrape(metrics).Sum("mhc_manager_claim_lapses") == lapsing, "claim_lapses is not %v", lapsing))
	}
	want(lapses, 1)
	w.Says("explain a", "Failover: the built-in controller takes over once instance "+w.Key.Namespace+" has been down for 10m")

	w.Annotate(rig.Pool, "workers", pause, "")
	want("does not lapse: MachineDeployment workers has the annotation", 0)
	w.Says("explain a", "Failover: none, because MachineDeployment workers")
	w.Unannotate(rig.Pool, "workers", pause)
	want(lapses, 1)
	w.Policy("p", "healthCheckSelector: {matchLabels: {role: storage}}")
	want("does not lapse: RemediationPolicy p", 0)
	w.EditSpec(rig.Policy, "p", handBack)
	want(lapses, 1)

	w.Operator.Stop()
	w.Says("status", "(gone)", "or its claims lapse at")
	w.Says("explain a", "or the built-in controller takes over at")
	w.Kubectl("patch", "lease", claim.LeaseName(w.Key.Namespace), "-n", "mhc-manager-system", "--type=merge", "-p", `{"spec":{"renewTime":"2020-01-01T00:00:00.000000Z"}}`)
	stdout, stderr, _ := w.Plugin("", "status -o json")
	var report struct {
		HealthChecks []struct{ Controller map[string]any }
	}
	w.Must(cmp.Or(json.Unmarshal([]byte(stdout), &report), rig.Contains(stdout+stderr, "its claims have lapsed")))
	w.Must(rig.Require(len(report.HealthChecks[0].Controller) == 0, "the built-in controller is not named: %s", stdout))
	mhc := w.GetCheck("mhc")
	meta.FindStatusCondition(mhc.Status.Conditions, paused).Message = ""
	w.Await(func() error { return w.Management.Status().Update(w.Context(), mhc) })
	w.Says("status", "the built-in controller has taken over from mhc-manager")

	w.AllowLeases("mhc-manager-system")
	startWithFailover(w, "--leader-elect-resource-namespace="+w.Key.Namespace)
	w.WantTerms("mhc", "failover is unavailable")
	w.Says("status", "Warning: failover is unavailable", "does not see Lease")
}

func TestARestartRewritesNoClaim(t *testing.T) {
	w := onServer(t)
	w.Machines("a")
	w.Check("mhc")
	startWithFailover(w)
	w.WantTerms("mhc", lapses)
	w.WantCheck("mhc", health, "True")
	w.Operator.Stop()
	before := w.GetCheck("mhc").ResourceVersion
	startWithFailover(w)
	w.Await(func() error { return rig.Contains(w.Operator.Log(), "Failover is available", "Connected") })
	w.Must(rig.Require(w.GetCheck("mhc").ResourceVersion == before, "it was written: %v", w.GetCheck("mhc").Status.Conditions))
}

func TestAClaimThatLapsesWhileWeRunIsTakenBackAtOnceAndThenHeldForGood(t *testing.T) {
	w := onServer(t)
	w.Machines("a")
	w.Check("mhc")
	startWithFailover(w)
	for range 2 {
		w.WantTerms("mhc", lapses)
		w.WantCheck("mhc", health, "True")
		w.Await(func() error {
			mhc := w.GetCheck("mhc")
			meta.FindStatusCondition(mhc.Status.Conditions, paused).Message = ""
			return w.Management.Status().Update(w.Context(), mhc, client.FieldOwner(claim.FieldManager))
		})
	}
	w.WantTerms("mhc", "does not lapse: it lapsed twice while mhc-manager was running")
	w.WantEvent("mhc", "Normal/TakenBack")
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/FenceMissing") == 0, "a lapse was taken for a missing admission policy"))
}

func TestAClusterWithAnExecPluginIsHandedBackUntilWeCanServeIt(t *testing.T) {
	w := onServer(t)
	w.SetKubeconfig([]byte(execKubeconfig))
	w.Machines("a")
	// As the built-in controller leaves one behind its breaker.
	w.SetMachine("a", verdict, "False", "UnhealthyNode", time.Minute)
	w.Check("mhc")
	management, metrics := w.ProxyManagement(), sandbox.FreeAddress()
	w.Start("--insecure-diagnostics", "--diagnostics-address="+metrics)
	w.WantEvent("mhc", "Warning/KubeconfigRefused", "exec plugin", "left to the built-in controller")
	w.Await(func() error {
		return rig.Require(w.Scrape(metrics).Sum("mhc_manager_handed_back", `reason="KubeconfigRefused"`) == 1, "no metric says so")
	})
	w.Must(rig.Require(!slices.ContainsFunc(management.Writes(), func(write string) bool { return !strings.Contains(write, "/events") }), "we wrote: %v", management.Writes()))

	// A protection that comes later takes it back.
	w.Annotate(rig.Cluster, "demo", pause, "")
	w.WantClaim("default", "mhc")
	w.WantCheck("mhc", reachable, "False/KubeconfigRefused")
	w.Unannotate(rig.Cluster, "demo", pause)
	w.WantClaim("", "mhc")
	w.WantCheck("mhc", health, rig.Absent)

	w.SetKubeconfig(sandbox.Kubeconfig(box.Workload.Config))
	w.WantClaim("default", "mhc")
	w.WantMachine("a", verdict, "True")
	w.Must(rig.Require(w.Scrape(metrics).Sum("mhc_manager_handed_back") == 0, "it still counts as handed back"))
}

func TestAPolicyKeepsAClusterThatWeCannotServeUntilItSaysHandBack(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p", rebootThenReplace(3000))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Kill()
	w.SetKubeconfig([]byte(execKubeconfig))
	w.Start()
	w.WantCheck("mhc", allowed, "False/StandingBy", "exec plugin", "RemediationPolicy p does not have whenOperatorDown: HandBack")
	w.WantAdmission("mhc", rig.Refused)

	// The built-in controller would never delete the policy's request.
	w.EditSpec(rig.Policy, "p", handBack)
	w.WantClaim("", "mhc")
	_, err := w.GetRequest(rig.RequestKind, "a")
	w.Must(rig.Require(err != nil, "the request is left behind"))
	w.WantMachine("a", clusterv1.MachineExternallyRemediatedCondition, rig.Absent)
	w.WantRecord("a", v1beta1.OutcomeWithdrawn)
	w.WantPolicy("p", "False/NotClaimed")
}
