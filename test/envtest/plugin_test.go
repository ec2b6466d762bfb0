package envtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	kubectlmhc "github.com/mhc-manager/mhc-manager/internal/plugin"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var spaces = regexp.MustCompile(` +`)

// plugin runs a command line of `kubectl mhc` as an administrator, unless that names another kubeconfig.
func plugin(w *rig.World, input, line string) (stdout, stderr string, code int) {
	var out, errOut bytes.Buffer
	args := strings.Fields(line)
	after := 1 + strings.Count(args[0], "__complete")
	args = slices.Insert(args, after, "--kubeconfig", box.Management.Kubeconfig, "-n", w.Key.Namespace)
	code = kubectlmhc.Run(w.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut})
	return out.String(), errOut.String(), code
}

func wantExit(w *rig.World, code int, input, line string, words ...string) {
	w.Helper()
	stdout, stderr, got := plugin(w, input, line)
	said := spaces.ReplaceAllString(stdout+stderr, " ")
	w.Logf("$ kubectl mhc %s\n%s", line, stdout+stderr)
	w.Must(cmp.Or(rig.Require(got == code, "it exits with %d, not %d", got, code), rig.Contains(said, words...)))
}

func says(w *rig.World, line string, words ...string) {
	w.Helper()
	wantExit(w, 0, "", line, words...)
}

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
	says(w, "status", "mhc demo 3 2 70% 1 Active <none> built-in", "careful is not enforced", "no MachineHealthCheck covers", "stray demo "+w.NodeName("stray"))

	w.Start("--leader-elect", "--instance="+instance)
	w.WantCheck("mhc", enforced, "True")
	says(w, "status -o wide", "mhc demo 3 2 0 1 0 0 70% 1 Active careful mhc-manager/"+instance+"\n")
	var report struct {
		HealthChecks []struct{ Expected, Room int }
		Uncovered    []struct{ Machine string }
	}
	for format, decode := range map[string]func([]byte, any) error{"json": json.Unmarshal, "yaml": func(data []byte, into any) error { return yaml.Unmarshal(data, into) }} {
		stdout, _, _ := plugin(w, "", "status -o "+format)
		w.Must(decode([]byte(stdout), &report))
		w.Must(rig.Require(report.HealthChecks[0].Expected == 3 && report.HealthChecks[0].Room == 1 && report.Uncovered[0].Machine == "stray", "%s", stdout))
	}
	w.Operator.Stop()
	says(w, "status", "(gone)", "nothing is repaired")
	says(w, "explain a", "Nothing until instance "+instance)
	says(w, "__complete explain s", "stray")
	wantExit(w, 1, "", "status -o xml", "use wide, json or yaml")
	wantExit(w, 1, "", "status --cluster nope", "no Cluster nope")
}

func TestExplainGivesTheEvidenceTheArithmeticAndWhatComesNext(t *testing.T) {
	w := onServer(t)
	w.Pool(4)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	w.Machine("stray")
	w.Edit(rig.Machine, "stray", "metadata: {labels: {role: storage}}")
	says(w, "explain stray", "it wants role=worker, and the Machine has role=storage", "no MachineHealthCheck selects it")
	says(w, "explain a", "a is Healthy", "passed Node condition Ready is True, not Unknown", "mhc remediate a")

	deadline := w.DownIn(rig.Timeout, "a").UTC().Format(time.RFC3339)
	says(w, "explain "+w.NodeName("a"), "a is Pending", "running Node condition Ready is Unknown", "deadline "+deadline, "it fails, and is handed to MachineSet workers-1", "mhc pause machine/a")
	w.Down("b")
	says(w, "explain machine/b", "b is Failed", "Breaker: no repair starts. 2 of 3 Machines are not healthy (1 failed, 1 pending", "held by Breaker", "edit machinehealthcheck mhc")

	w.Heal("a")
	w.WantMarked("b")
	w.SetMachine("b", mark, "False", "RemediationDeferred", 0)
	says(w, "explain b", "Its owner says", "RemediationDeferred", "under way")
	w.Replace("b", "b2")
	w.Join("b2")
	w.WantRecord("b", v1beta1.OutcomeReplaced)
	says(w, "explain "+w.NodeName("b"), "b is Gone", "cause: Node condition Ready is Unknown", "outcome: Replaced", "mhc explain -n "+w.Key.Namespace+" b2")
	says(w, "history", "demo b UnhealthyNode Owner", "Replaced")
	says(w, "history b -o json", `"replacement": "b2"`)
	says(w, "history a", "No such repair")
	wantExit(w, 1, "", "explain nobody", `is called "nobody"`)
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
		_, stderr, code := plugin(w, "", "history --kubeconfig "+kubeconfig)
		return rig.Require(code == 0, "%s", stderr)
	})
	says(w, "explain a --kubeconfig "+kubeconfig, "Cannot see", "demo-kubeconfig cannot be read", "last wrote", "fails at", "cannot be told")
	says(w, "status --kubeconfig "+kubeconfig, "mhc demo 1 0 100% 0 Active <none> mhc-manager/default\n", "last stored")
	wantExit(w, 1, "", "what-if a --kubeconfig "+kubeconfig, "a forecast needs them")
}

func TestPauseResumeAndRemediateAskBeforeARepair(t *testing.T) {
	w := onServer(t)
	run(w, some("a", "b", "mhc"))
	wantExit(w, 1, "", "pause mhc", "could mean several")
	wantExit(w, 1, "", "pause a --for -1h", "--for must be")
	says(w, "pause "+w.NodeName("a")+" --for 2h --reason firmware", "Machine a is paused until", "(firmware)")
	w.WantSaid("a", "annotated "+pause+" until", "firmware")
	wantExit(w, 1, "", "remediate a --yes", "no repair would follow", "mhc resume machine/a")
	w.Down("a")
	wantExit(w, 1, "n\n", "resume a", "a will at once be handed to MachineSet workers-1, which deletes it", "nothing was changed")
	w.Must(rig.Require(hasAnnotation(w, "a", pause), "a refused resume was carried out"))
	w.Heal("a")
	says(w, "resume a", "not paused any more")
	w.Must(rig.Require(len(w.GetMachine("a").Annotations) == 0, "left behind: %v", w.GetMachine("a").Annotations))

	wantExit(w, 1, "", "remediate b", "which deletes it", "--yes")
	w.Must(rig.Require(!hasAnnotation(w, "b", remediate), "it did not wait for an answer"))
	wantExit(w, 0, "y\n", "remediate b", "is annotated")
	w.WantMarked("b")

	says(w, "pause mhc/mhc", "MachineHealthCheck mhc is paused.")
	w.WantUnmarked("b")
	says(w, "explain b", "MachineHealthCheck mhc is paused", "mhc resume mhc/mhc")
	says(w, "resume machinehealthcheck mhc --yes", "b will at once be")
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
	says(w, "explain b", "held by RetryStopped", "mhc resume machine/b")
	w.EditSpec(rig.Check, "mhc", rig.Limit("0"))
	says(w, "explain b", "Its repair is held by Breaker", "Also held by:\n RetryStopped: ")
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	wantExit(w, 1, "", "resume b", "b will at once be")
	says(w, "resume b -y", "is lifted")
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
	says(w, whatIf+"--zone a", "a1 5m Held 2 of the 2 Machines in failure domain a", "0 would be repaired, 2 held")
	says(w, whatIf+"a1 "+w.NodeName("b1")+" c1", "a1 5m Deleted handed to MachineSet", "b1 5m Held pace.maxInFlight", "c1 - Untouched", "1 would be repaired, 1 held and 1 untouched")
	says(w, whatIf+"--zone a,b -o yaml", "rule: Breaker")
	wantExit(w, 1, "", whatIf+"--zone x", `zone "x"`)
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
	wantExit(w, 1, "", "handback", "waiting 0s Deleted", "own 0s Requested", "would make it again")

	w.Operator.Stop()
	says(w, "handback --dry-run", "rebooting: open", "3 would be repaired")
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
	wantExit(w, 1, "", "handback --kubeconfig "+kubeconfig, "rebooting: open", "run this again")
	says(w, "handback", "rebooting: closed")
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
		stdout, stderr, _ := plugin(w, "", line)
		said := stdout + stderr
		w.Must(rig.Require(strings.Contains(said, "[2J") && !strings.ContainsAny(said, "\x1b\u009b\u202e") && !strings.Contains(said, "\nNext: fake"), "%s printed %q", line, said))
	}
}
