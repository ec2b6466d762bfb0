package packaging

import (
	"encoding/json"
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
	for value, field := range map[string]string{
		"replica=1": "replica", "replicas=many": "replicas", "instance=EU": "instance", "extraArgs={--dry-run}": "extraArgs",
		"failoverAfter=10": "failoverAfter", "failoverAfter=5s": "15s or more", "failoverAfter=0m5s": "15s or more", "extraArgs={--leader-elect-lease-duration=20m}": "20m or more",
		"extraEnv[0].name=A,extraEnv[0].valu=b": "valu", "extraEnv[0].name=A,extraEnv[0].value=1": "value", "resources.limit.memory=1Gi": "limit", "tolerations[0].keyy=a": "keyy",
		"history.maxAge=1y": "maxAge", "podLabels.tier=1": "podLabels", "affinity.node=a": "affinity",
		"podDisruptionBudget.minAvailable=half": "minAvailable", "serviceMonitor.intervall=1m": "intervall",
	} {
		if output, err := tool(t.Context(), "helm", "template", chart, "--set", value); err == nil || !strings.Contains(output, field) {
			t.Errorf("%s is not refused by name: %s", value, output)
		}
	}
}

func TestEachValueReachesItsObject(t *testing.T) {
	rig.NeedsTools(t)
	const pod, arguments = "Deployment/mhc-manager spec.template.", "Deployment/mhc-manager spec.template.spec.containers"
	for values, want := range map[string]map[string]string{
		`{commonLabels: {team: ops, app.kubernetes.io/name: other}, commonAnnotations: {note: "a\n---\n{{ b }}"}, podLabels: {tier: "1"}, podAnnotations: {scrape: "no"}}`: {
			"ClusterRole/mhc-manager metadata.labels": `"team":"ops"`, "ValidatingAdmissionPolicy/mhc-manager-fence metadata.annotations": `{"note":"a\n---\n{{ b }}"}`,
			"Service/mhc-manager-metrics metadata.labels": `{"app.kubernetes.io/name":"mhc-manager","team":"ops"}`,
			pod + "metadata": `{"annotations":{"scrape":"no"},"labels":{"app.kubernetes.io/name":"mhc-manager","team":"ops","tier":"1"}}`,
		},
		`{affinity: {nodeAffinity: {}}, updateStrategy: {type: Recreate}, topologySpreadConstraints: [{topologyKey: zone, maxSkew: 2, whenUnsatisfiable: ScheduleAnyway}]}`: {
			pod + "spec.affinity": `{"nodeAffinity":{}}`, "Deployment/mhc-manager spec.strategy": `{"type":"Recreate"}`, pod + "spec.topologySpreadConstraints": `"topologyKey":"zone"`,
		},
		`{tolerations: [{key: edge}], nodeSelector: {pool: infra}, imagePullSecrets: [{name: registry}], resources: {limits: {memory: 1Gi}}}`: {
			pod + "spec.tolerations": `[{"key":"edge"}]`, pod + "spec.nodeSelector": `"pool":"infra"`, pod + "spec.imagePullSecrets": `[{"name":"registry"}]`, arguments: `"limits":{"memory":"1Gi"}`,
		},
		`{history: {maxAge: 400d, maxCount: 1000000}, failoverAfter: 1h}`: {arguments: `["--leader-elect","--failover-after=1h","--history-max-age=400d","--history-max-count=1000000"]`},
		`{history: {maxAge: 0, maxCount: 0}, failoverAfter: 0}`:           {arguments: `["--leader-elect","--history-max-age=0","--history-max-count=0"]`},
		`{enabled: true, extraEnv: [{name: HTTPS_PROXY, value: proxy}]}`:  {arguments: `{"name":"HTTPS_PROXY","value":"proxy"}]`},
		`{extraArgs: [--leader-elect=false]}`:                             {arguments: `["--leader-elect","--leader-elect=false"]`},
		`{podDisruptionBudget: {minAvailable: 50%}}`:                      {"PodDisruptionBudget/mhc-manager spec": `{"minAvailable":"50%","selector"`},
		`{podDisruptionBudget: {enabled: false}, priorityClassName: own}`: {"PodDisruptionBudget/mhc-manager spec": "null", "ResourceQuota/mhc-manager spec": "null"},
		`{serviceMonitor: {enabled: true, interval: 15s, labels: {release: a}, relabelings: [{action: drop}]}}`: {
			"ServiceMonitor/mhc-manager spec.endpoints":  `"interval":"15s","port":"metrics","relabelings":[{"action":"drop"}]`,
			"ServiceMonitor/mhc-manager metadata.labels": `{"release":"a"}`, "PrometheusRule/mhc-manager spec": "null",
		},
		// `helm upgrade --reuse-values` from the first release has none of the newer values.
		`{podDisruptionBudget: null, serviceMonitor: null, history: null, commonLabels: null, podLabels: null, updateStrategy: null}`: {"PodDisruptionBudget/mhc-manager spec": `"maxUnavailable":1`},
	} {
		file, err := box.WriteFile([]byte(values))
		if err != nil {
			t.Fatal(err)
		}
		objects := objectsIn(t, mustRun(t, "helm", "template", chart, "--values", file))
		for where, words := range want {
			name, path, _ := strings.Cut(where, " ")
			var field any
			if object := objects[name]; object != nil {
				field, _, _ = unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
			}
			if encoded, _ := json.Marshal(field); !strings.Contains(string(encoded), words) {
				t.Errorf("with %s, %s is %s, and lacks %s", values, where, encoded, words)
			}
		}
	}
}
