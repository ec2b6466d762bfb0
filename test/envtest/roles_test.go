package envtest

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// holderOf returns the flag by which the plugin has only one of the shipped ClusterRoles.
func holderOf(w *rig.World, account string) string {
	w.Helper()
	w.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + account + "}}")
	w.Kubectl("create", "clusterrolebinding", w.Key.Namespace+account, "--clusterrole=mhc-manager-"+account, "--serviceaccount="+w.Key.Namespace+":"+account)
	config, err := box.Management.As(w.Context(), w.Key.Namespace, account)
	w.Must(err)
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(config))
	w.Must(err)
	w.Await(func() error {
		_, stderr, code := w.Plugin("", "history --kubeconfig "+kubeconfig)
		return rig.Require(code == 0, "%s", stderr)
	})
	return " --kubeconfig " + kubeconfig
}

func TestEachRoleAllowsItsCommandsAndNoOthers(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Pool(4)
	w.Policy("p", steps(rig.RebootStep(3600)), rules(rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)))
	w.Machines("a", "b", "rebooting", "given-up", "asked")
	w.Check("mhc", acceleratorChecks)
	w.Start("--leader-elect", "--instance="+w.Key.Namespace)
	w.Down("given-up", "rebooting")
	w.WantRequest("given-up")
	w.EditStatus(rig.RequestKind, "given-up", "phase: Failed")
	w.WantHeld("given-up", healthcheck.HeldByOutOfSteps)
	gpuFails(w, "XID79", "asked")
	w.WantHeld("asked", healthcheck.HeldByApproval)
	request, stop := w.WantRequest("rebooting"), w.WantRecord("given-up", v1beta1.OutcomeGaveUp)
	w.Operator.Stop()
	w.Annotate(rig.Machine, "b", pause, "")
	viewer, onCall := holderOf(w, "viewer"), holderOf(w, "on-call")

	const anyone, onCallOnly, administrator = 0, 1, 2
	commands := map[string]int{
		"status -A": anyone, "explain a": anyone, "history -A": anyone, "handback --dry-run": anyone, "lint -f " + sandbox.Root("config", "samples", "general-workers.yaml"): anyone,
		"pause a": onCallOnly, "pause mhc/mhc": onCallOnly, "pause cluster/demo --for 2d": onCallOnly, "pause -l role=worker": onCallOnly,
		"replay --machines 21 -f " + sandbox.Root("config", "samples", "general-workers.yaml") + " --faults " + sandbox.Root("docs", "made-up-faults.csv"): anyone,
		"resume b -y": onCallOnly, "resume mrem/" + stop.Name + " -y": onCallOnly, "remediate a -y": onCallOnly, "approve asked -y": onCallOnly,
		"handback": administrator, "trial": administrator, "what-if a": administrator, "pause policy/p": administrator,
	}
	for role, flag := range []string{anyone: viewer, onCallOnly: onCall} {
		for _, line := range slices.Sorted(maps.Keys(commands)) {
			if commands[line] > role {
				w.WantExit(1, "", line+flag, "forbidden")
				continue
			}
			w.Says(line + flag)
			for kind, name := range map[string]string{rig.Machine: "a", rig.Check: "mhc"} {
				w.Unannotate(kind, name, pause)
			}
		}
	}
	w.WantStanding(request)
	w.Annotate(rig.Machine, "b", pause, "")
	w.WantExit(1, "", "resume b"+onCall, "That is not certain", "last wrote on MachineHealthCheck mhc", "* rebooting: Node condition Ready is Unknown")
	stdout, stderr, _ := w.Plugin("", "explain rebooting"+viewer)
	w.Must(rig.Contains(stdout+stderr, "(gone)", "HCloudRemediation"))
	w.Must(rig.Require(strings.Count(stdout+stderr, "forbidden") == strings.Count(stdout+stderr, `secrets "demo-kubeconfig" is forbidden`), "it lacks more than the Secret:\n%s", stdout+stderr))

	// The Secret is the key to the workload cluster, so it is given by name.
	w.Kubectl("create", "role", "demo", "-n", w.Key.Namespace, "--verb=get", "--resource=secrets", "--resource-name=demo-kubeconfig")
	w.Kubectl("create", "rolebinding", "demo", "-n", w.Key.Namespace, "--role=demo", "--serviceaccount="+w.Key.Namespace+":viewer")
	w.Await(func() error {
		_, stderr, code := w.Plugin("", "what-if a"+viewer)
		return rig.Require(code == 0, "%s", stderr)
	})

	help, _, _ := w.Plugin("", "help")
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z-]+)  +[A-Z]`).FindAllStringSubmatch(help, -1) {
		tried := slices.ContainsFunc(slices.Collect(maps.Keys(commands)), func(line string) bool { return strings.Fields(line)[0] == command[1] })
		w.Must(rig.Require(tried || command[1] == "help" || command[1] == "completion", "no role is tried with %s", command[1]))
	}
	for _, request := range some("delete machines", "patch clusters", "patch remediationpolicies", "delete machineremediations", "patch machines --subresource=status", "list secrets") {
		output, _ := box.Management.Kubectl(w.Context(), slices.Concat(some("auth", "can-i"), strings.Fields(request+onCall))...)
		w.Must(rig.Require(strings.TrimSpace(output) == "no", "the on-call may %s: %s", request, output))
	}
}
