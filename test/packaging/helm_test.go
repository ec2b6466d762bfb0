package packaging

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	chart     = "charts/mhc-manager"
	namespace = "mhc-manager-system"
)

func objectsIn(t *testing.T, manifests ...string) map[string]*unstructured.Unstructured {
	t.Helper()
	objects, err := sandbox.Decode(strings.Join(manifests, "\n---\n"))
	if err != nil {
		t.Fatal(err)
	}
	named := map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		// Helm makes the namespace itself.
		if object.GetKind() != "Namespace" {
			named[object.GetKind()+"/"+object.GetName()] = object
		}
	}
	return named
}

func kustomized(t *testing.T, directories ...string) map[string]*unstructured.Unstructured {
	t.Helper()
	all := map[string]*unstructured.Unstructured{}
	for _, directory := range directories {
		maps.Copy(all, objectsIn(t, mustRun(t, "kubectl", "kustomize", directory)))
	}
	return all
}

func TestHelmInstallsWhatKustomizeDoesAndUninstallsAllButTheData(t *testing.T) {
	mustRun(t, "helm", "install", "mhc-manager", chart, "-n", namespace, "--create-namespace")
	installed := objectsIn(t, mustRun(t, "helm", "get", "manifest", "mhc-manager", "-n", namespace), mustRun(t, "helm", "show", "crds", chart))
	if diff := cmp.Diff(kustomized(t, "config/default", "config/admission-quiet"), installed); diff != "" {
		t.Fatalf("-kustomize +helm:\n%s", diff)
	}

	w := rig.Real(t, box)
	w.Must(box.AwaitRoles(w.Context()))
	w.Machines("a")
	w.Check("mhc")
	w.Policy("kept")
	w.Start("--leader-elect")
	w.Down("a")
	w.WantMarked("a")
	w.Kill()

	mustRun(t, "helm", "uninstall", "mhc-manager", "-n", namespace)
	left := mustRun(t, "kubectl", "get", "-A", "-o", "name",
		"deployments,serviceaccounts,clusterroles,clusterrolebindings,validatingadmissionpolicybindings,mutatingadmissionpolicybindings,remediationpolicies,machineremediations")
	w.Must(rig.Require(!strings.Contains(left, "/mhc-manager"), "left behind:\n%s", left))
	w.Must(rig.Contains(left, "/kept", "machineremediation.healthcheck.cluster.x-k8s.io/a-"))
}

func TestTheChartFollowsItsValuesAndRefusesOthers(t *testing.T) {
	template := func(args ...string) string {
		return mustRun(t, "helm", append([]string{"template", chart}, args...)...)
	}
	// Without a cluster Helm knows of no MutatingAdmissionPolicy.
	if diff := cmp.Diff(kustomized(t, "config/operator", "config/prometheus"), objectsIn(t, template("-n", namespace, "--set", "monitoring.enabled=true"))); diff != "" {
		t.Errorf("-kustomize +helm:\n%s", diff)
	}
	custom := template("-n", "elsewhere", "--set", `instance=eu,clusterSelector=region=eu,image=registry.example/mhc:1,fence.enabled=false`)
	if err := rig.Contains(custom, "--instance=eu", "--cluster-selector=region=eu", "registry.example/mhc:1"); err != nil || strings.Contains(custom, namespace) || strings.Contains(custom, "AdmissionPolicy") {
		t.Errorf("%v\n%s", err, custom)
	}
	for value, field := range map[string]string{"replica=1": "replica", "replicas=many": "replicas", "instance=EU": "instance", "extraArgs={--dry-run}": "extraArgs"} {
		if output, err := tool(t.Context(), "helm", "template", chart, "--set", value); err == nil || !strings.Contains(output, field) {
			t.Errorf("%s is not refused by name: %s", value, output)
		}
	}
}
