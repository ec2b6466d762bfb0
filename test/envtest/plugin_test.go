package envtest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func hasAnnotation(w *rig.World, machine, key string) bool {
	_, found := w.GetMachine(machine).Annotations[key]
	return found
}

func TestStatusShowsEachCheckWhoHasItAndWhatIsUncovered(t *testing.T) {
	w := onServer(t)
	instance := w.Key.Namespace
	w.Machines("a", "b", "c", "stray")
	w.Edit(rig.Machine, "stray", "metadata: {labels: {role: storage}}")
	w.Check("mhc", rig.Limit("70%"))
	w.Policy("careful")
	w.Pend("a")
	w.Says("status", "mhc demo 3 2 70% 1 Active <none> built-in", "careful is not enforced", "no MachineHealthCheck covers", "stray demo "+w.NodeName("stray"))

	w.Start("--leader-elect", "--instance="+instance)
	w.WantCheck("mhc", enforced, "True")
	w.Says("status -o wide", "mhc demo 3 2 0 1 0 0 70% 1 Active careful mhc-manager/"+instance+"\n")
	var report struct {
		HealthChecks []struct{ Expected, Room int }
		Uncovered    []struct{ Machine string }
	}
	for format, decode := range map[string]func([]byte, any) error{"json": json.Unmarshal, "yaml": func(data []byte, into any) error { return yaml.Unmarshal(data, into) }} {
		stdout, _, _ := w.Plugin("", "status -o "+format)
		w.Must(decode([]byte(stdout), &report))
		w.Must(rig.Require(report.HealthChecks[0].Expected == 3 && report.HealthChecks[0].Room == 1 && report.Uncovered[0].Machine == "stray", "%s", stdout))
	}
	w.Operator.Stop()
	w.Says("status", "(gone)", "nothing is repaired")
	w.Says("explain a", "Nothing until instance "+instance)
	w.Says("__complete explain s", "stray")
	w.WantExit(1, "", "status -o xml", "use wide, json or yaml")
	w.WantExit(1, "", "status --cluster nope", "no Cluster nope")
}

func TestExplainGivesTheEvidenceTheArithmeticAndWhatComesNext(t *testing.T) {
	w := onServer(t)
	w.Pool(4)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	w.Machine("stray")
	w.Edit(rig.Machine, "stray", "metadata: {labels: {role: storage}}")
	w.Says("explain stray", "it wants role=worker, and the Machine has role=storage", "no MachineHealthCheck selects it")
	w.Says("explain a", "a is Healthy", "passed Node condition Ready is True, not Unknown", "mhc remediate a")

	deadline := w.DownIn(rig.Timeout, "a").UTC().Format(time.RFC3339)
	w.Says("explain "+w.NodeName("a"), "a is Pending", "running Node condition Ready is Unknown", "deadline "+deadline, "it fails, and is handed to MachineSet workers-1", "mhc pause machine/a")
	w.Down("b")
	w.Says("explain machine/b", "b is Failed", "Breaker: no repair starts. 2 of 3 Machines are not healthy (1 failed, 1 pending", "held by Breaker", "edit machinehealthcheck mhc")

	w.Heal("a")
	w.WantMarked("b")
	w.SetMachine("b", mark, "False", "RemediationDeferred", 0)
	w.Says("explain b", "Its owner says", "RemediationDeferred", "under way")
	w.Replace("b", "b2")
	w.Join("b2")
	w.WantRecord("b", v1beta1.OutcomeReplaced)
	w.Says("explain "+w.NodeName("b"), "b is Gone", "cause: Node condition Ready is Unknown", "outcome: Replaced", "mhc explain -n "+w.Key.Namespace+" b2")
	w.Says("history", "demo b UnhealthyNode Owner", "Replaced")
	w.Says("history b -o json", `"replacement": "b2"`)
	w.Says("history a", "No such repair")
	w.Says("history --since 1h --totals", "Totals since", "cluster demo 1", "outcome Replaced 1")
	w.Says("history --until 1h", "No such repair", "until")
	w.Says("history -o csv", "namespace,cluster,pool,machine", ",demo,workers,b,", ",Replaced,")
	w.WantExit(1, "", "history fleet/edge", "--cluster")
	w.WantExit(1, "", "explain nobody", `is called "nobody"`)
}

func TestWithoutTheWorkloadClusterThePluginSaysWhatItCannotSee(t *testing.T) {
	w := onServer(t)
	run(w, some("a"))
	w.Pend("a")
	w.WantSaid("a", "fails at")
	w.Create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: viewer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: viewer}, rules: [{apiGroups: [cluster.x-k8s.io, healthcheck.cluster.x-k8s.io], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer}, roleRef: {kind: Role, name: viewer}, subjects: [{kind: ServiceAccount, name: viewer}]}`)
	viewer, err := box.Management.As(w.Context(), w.Key.Namespace, "viewer")
	w.Must(err)
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(viewer))
	w.Must(err)
	w.Await(func() error {
		_, stderr, code := w.Plugin("", "history --kubeconfig "+kubeconfig)
		return rig.Require(code == 0, "%s", stderr)
	})
	w.Says("explain a --kubeconfig "+kubeconfig, "Cannot see", "demo-kubeconfig cannot be read", "last wrote", "fails at", "cannot be told")
	w.Says("status --kubeconfig "+kubeconfig, "mhc demo 1 0 100% 0 Active <none> mhc-manager/default\n", "last stored")
	w.WantExit(1, "", "what-if a --kubeconfig "+kubeconfig, "a forecast needs them")
}

func TestPauseResumeAndRemediateAskBeforeARepair(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b", "mhc"))
	w.WantExit(1, "", "pause mhc", "could mean several")
	w.WantExit(1, "", "pause a --for -1h", "--for must be")
	w.Says("pause "+w.NodeName("a")+" --for 2h --reason firmware", "Machine a is paused until", "(firmware)")
	w.WantSaid("a", "annotated "+pause+" until", "firmware")
	w.WantExit(1, "", "remediate a --yes", "no repair would follow", "mhc resume machine/a")
	w.Down("a")
	w.WantExit(1, "n\n", "resume a", "a will at once be handed to MachineSet workers-1, which deletes it", "nothing was changed")
	w.Must(rig.Require(hasAnnotation(w, "a", pause), "a refused resume was carried out"))
	w.Heal("a")
	w.Says("resume a", "not paused any more")
	w.Must(rig.Require(len(w.GetMachine("a").Annotations) == 0, "left behind: %v", w.GetMachine("a").Annotations))

	w.WantExit(1, "", "remediate b", "which deletes it", "--yes")
	w.Must(rig.Require(!hasAnnotation(w, "b", remediate), "it did not wait for an answer"))
	w.WantExit(0, "y\n", "remediate b", "is annotated")
	w.WantMarked("b")

	w.Says("pause mhc/mhc", "MachineHealthCheck mhc is paused.")
	w.WantUnmarked("b")
	w.Says("explain b", "MachineHealthCheck mhc is paused", "mhc resume mhc/mhc")
	w.Says("resume machinehealthcheck mhc --yes", "b will at once be")
	w.WantMarked("b")
}

func TestResumeLiftsARetryStop(t *testing.T) {
	w := onServer(t)
	w.Pool(1)
	w.Policy("p", "pace: {retry: {limit: 1}}")
	run(w, some("a"))
	w.Down("a")
	w.Replace("a", "b")
	w.Join("b")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByRetryLimit)
	w.Says("explain b", "held by RetryStopped", "mhc resume machine/b")
	w.EditSpec(rig.Check, "mhc", rig.Limit("0"))
	w.Says("explain b", "Its repair is held by Breaker", "Also held by:\n RetryStopped: ")
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.WantExit(1, "", "resume b", "b will at once be")
	w.Says("resume b -y", "is lifted")
	w.WantMarked("b")
}

func TestWhatIfForecastsAndWritesNothing(t *testing.T) {
	w := onServer(t)
	for name, zone := range map[string]string{"a1": "a", "a2": "a", "b1": "b", "b2": "b", "c1": "c"} {
		w.Machine(name, rig.InZone(zone))
	}
	w.Annotate(rig.Machine, "c1", skip, "")
	w.Policy("p", "breaker: {failureDomain: {minUnhealthy: 2}}", "pace: {maxInFlight: 1}")
	run(w, nil, rig.Limit("3"))
	w.WantCounts("mhc", 4, 4, 3)
	management := w.Proxy(box.Management.Config)
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(management.Config))
	w.Must(err)
	whatIf := "what-if --kubeconfig " + kubeconfig + " "
	w.Says(whatIf+"--zone a", "a1 5m Held 2 of the 2 Machines in failure domain a", "0 would be repaired, 2 held")
	w.Says(whatIf+"a1 "+w.NodeName("b1")+" c1", "a1 5m Deleted handed to MachineSet", "b1 5m Held pace.maxInFlight", "c1 - Untouched", "1 would be repaired, 1 held and 1 untouched")
	w.Says(whatIf+"--zone a,b -o yaml", "rule: Breaker")
	w.WantExit(1, "", whatIf+"--zone x", `zone "x"`)
	w.Must(rig.Require(len(management.Writes()) == 0, "it wrote %v", management.Writes()))
}

func TestHandbackListsWhatAPolicyHoldsAndClosesItsRequests(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p", rebootThenReplace(3600), "pace: {maxInFlight: 2}")
	w.Machine("own", rig.InPool("metal"))
	w.Edit(rig.Machine, "own", "metadata: {labels: {role: metal}}")
	w.Check("metal", rig.Reboot, "selector: {matchLabels: {role: metal}}")
	w.Machines("rebooting", "waiting", "well")
	w.Check("mhc")
	w.Start("--leader-elect", "--instance="+w.Key.Namespace)
	w.Down("own", "rebooting")
	own := w.WantRequest("own")
	w.WantRequest("rebooting")
	w.Down("waiting")
	w.WantHeld("waiting", healthcheck.HeldByMaxInFlight)
	w.WantExit(1, "", "handback", "waiting 0s Deleted", "own 0s Requested", "would make it again")

	w.Operator.Stop()
	w.Says("handback --dry-run", "rebooting: open", "3 would be repaired")
	w.WantRequest("rebooting")
	management := w.Proxy(box.Management.Config)
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch {
			return http.StatusInternalServerError
		}
		return 0
	})
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(management.Config))
	w.Must(err)
	w.WantExit(1, "", "handback --kubeconfig "+kubeconfig, "rebooting: open", "run this again")
	w.Says("handback", "rebooting: closed")
	w.WantNoRequest("rebooting")
	w.WantMachine("rebooting", requested, rig.Absent)
	w.WantRecord("rebooting", v1beta1.OutcomeWithdrawn)
	w.WantStanding(own)
}

func TestNoTextOfAnObjectReachesTheTerminalAsAnEscape(t *testing.T) {
	w := onServer(t)
	const noise = "\x1b[2J\u009b31m\u202e\nNext: fake"
	w.Machines("a")
	w.Check("mhc")
	w.Annotate(rig.Machine, "a", pause, "")
	w.Annotate(rig.Machine, "a", v1beta1.PauseReasonAnnotation, noise)
	message, err := json.Marshal(strings.ReplaceAll(noise, "\u009b", ""))
	w.Must(err)
	w.EditStatus(rig.Machine, "a", `conditions: [{type: OwnerRemediated, status: "False", reason: R, lastTransitionTime: "2020-01-01T00:00:00Z", message: `+strings.TrimSuffix(string(message), `"`)+`\u009b"}]`)
	w.SetNode(corev1.NodeReady, corev1.ConditionStatus(noise), 0, "a")
	for _, line := range some("explain a", "explain a -o json", "explain a -o yaml", "what-if a", "pause a", "explain \x1b[2J") {
		stdout, stderr, _ := w.Plugin("", line)
		said := stdout + stderr
		w.Must(rig.Require(strings.Contains(said, "[2J") && !strings.ContainsAny(said, "\x1b\u009b\u202e") && !strings.Contains(said, "\nNext: fake"), "%s printed %q", line, said))
	}
}
