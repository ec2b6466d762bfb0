package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Kinds, for Edit and its like.
const (
	Machine     = "Machine"
	Check       = "MachineHealthCheck"
	Cluster     = "Cluster"
	Pool        = "MachineDeployment"
	Policy      = "RemediationPolicy"
	Fleet       = "FleetRemediationPolicy"
	Record      = "MachineRemediation"
	RequestKind = "HCloudRemediation"
)

// Timeout is that of a check's default conditions, Ready Unknown and False. LongAgo is beyond any.
const (
	Timeout = 300 * time.Second
	LongAgo = time.Hour
)

// Parts of a check's or a policy's spec.
var (
	Reboot     = "remediation: {templateRef: " + sandbox.RebootTemplateRef("reboot") + "}"
	rebootStep = "{type: External, templateRef: " + sandbox.RebootTemplateRef("reboot") + ", timeoutSeconds: %d}"
)

// Limit is a check's breaker: a number, a percentage or a range.
func Limit(limit string) string {
	if strings.HasPrefix(limit, "[") {
		return fmt.Sprintf("remediation: {triggerIf: {unhealthyInRange: %q}}", limit)
	}
	return "remediation: {triggerIf: {unhealthyLessThanOrEqualTo: " + limit + "}}"
}

// RebootStep is a policy's step.
func RebootStep(timeoutSeconds int) string {
	return fmt.Sprintf(rebootStep, timeoutSeconds)
}

// CreateCluster creates a Cluster that is ready, with a kubeconfig Secret unless workload is nil.
func (w *World) CreateCluster(workload *rest.Config) {
	w.Helper()
	if workload != nil {
		w.SetKubeconfig(sandbox.Kubeconfig(workload))
	}
	w.Create(fmt.Sprintf("{apiVersion: %s, kind: Cluster, metadata: {name: %s, labels: {name: %[2]s}}, spec: {infrastructureRef: {apiGroup: %s, kind: SimCluster, name: none}}}",
		clusterv1.GroupVersion, w.Key.Name, sandbox.Provider.Group))
	w.EditStatus(Cluster, w.Key.Name, "initialization: {infrastructureProvisioned: true}")
	w.SetCluster(clusterv1.ClusterInfrastructureReadyCondition, metav1.ConditionTrue)
	w.SetCluster(clusterv1.ClusterControlPlaneInitializedCondition, metav1.ConditionTrue)
}

// SetKubeconfig replaces the Cluster's kubeconfig Secret.
func (w *World) SetKubeconfig(kubeconfig []byte) {
	w.Helper()
	secret := sandbox.KubeconfigSecret(&clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: w.Key.Namespace, Name: w.Key.Name}}, kubeconfig)
	if w.Management.Update(w.Context(), secret) != nil {
		w.Must(w.Management.Create(w.Context(), secret))
	}
}

// Create creates the objects of a YAML stream.
func (w *World) Create(manifest string) {
	w.Helper()
	w.Must(sandbox.Create(w.Context(), w.Management, w.Key.Namespace, manifest))
}

// Sample creates the objects of a file in config/samples.
func (w *World) Sample(name string) {
	w.Helper()
	manifest, err := os.ReadFile(sandbox.Root("config", "samples", name))
	w.Must(err)
	w.Create(string(manifest))
}

// Object returns an empty object of the World's namespace.
func (w *World) Object(kind, name string) *unstructured.Unstructured {
	version := sandbox.Provider
	switch kind {
	case Machine, Check, Cluster, Pool, "MachineSet", "MachinePool":
		version = clusterv1.GroupVersion
	case Policy, Fleet, Record:
		version = v1beta1.GroupVersion
	case "Secret":
		version = corev1.SchemeGroupVersion
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(version.WithKind(kind))
	if object.SetName(name); kind != Fleet {
		object.SetNamespace(w.Key.Namespace)
	}
	return object
}

func (w *World) toJSON(text string) []byte {
	w.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	w.Must(err)
	return data
}

func (w *World) merged(base string, parts []string) []byte {
	w.Helper()
	spec := w.toJSON(base)
	for _, part := range parts {
		var err error
		spec, err = jsonpatch.MergePatch(spec, w.toJSON(part))
		w.Must(err)
	}
	return spec
}

func (w *World) createWithSpec(kind, name, base string, parts []string) {
	w.Helper()
	object := w.Object(kind, name)
	object.Object["spec"] = json.RawMessage(w.merged(base, parts))
	manifest, err := json.Marshal(object.Object)
	w.Must(err)
	w.Create(string(manifest))
}

// Check creates a MachineHealthCheck of all workers, with parts of YAML merged into its spec.
func (w *World) Check(name string, parts ...string) {
	w.Helper()
	w.createWithSpec(Check, name, fmt.Sprintf(`{clusterName: %s, selector: {matchLabels: {role: worker}}, checks: {unhealthyNodeConditions: [
		{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: Ready, status: "False", timeoutSeconds: 300}]}}`, w.Key.Name), parts)
}

// Expressions sets a check's unhealthyExpressions. Their messages are "Fault 0" and so on.
func (w *World) Expressions(check string, sources ...string) {
	w.Helper()
	entries := make([]targets.Expression, len(sources))
	for i, source := range sources {
		entries[i] = targets.Expression{Expression: source, Message: fmt.Sprint("Fault ", i)}
	}
	if w.Sim != nil {
		w.Sim.Expressions[check] = entries
		return
	}
	encoded, err := json.Marshal(entries)
	w.Must(err)
	w.EditSpec(Check, check, fmt.Sprintf(`{"checks": {"unhealthyExpressions": %s}}`, encoded))
}

// Policy creates a RemediationPolicy of all checks, with parts of YAML merged into its spec.
func (w *World) Policy(name string, parts ...string) {
	w.Helper()
	w.createWithSpec(Policy, name, "healthCheckSelector: {}", parts)
}

// Template creates the template that Reboot and RebootStep name.
func (w *World) Template() {
	w.Helper()
	w.Create(sandbox.RebootTemplateManifest("reboot"))
}

// Pool creates the MachineDeployment of the workers. No controller acts on it.
func (w *World) Pool(replicas int) {
	w.Helper()
	w.Create(sandbox.PoolManifest(w.Key.Name, "workers", replicas, ""))
}

// Edit merges YAML into an object.
func (w *World) Edit(kind, name, patch string) {
	w.Helper()
	w.Must(w.Management.Patch(w.Context(), w.Object(kind, name), client.RawPatch(types.MergePatchType, w.toJSON(patch))))
}

// EditSpec merges YAML into an object's spec.
func (w *World) EditSpec(kind, name, patch string) {
	w.Helper()
	w.Edit(kind, name, "spec: "+string(w.toJSON(patch)))
}

// EditStatus merges YAML into an object's status.
func (w *World) EditStatus(kind, name, patch string) {
	w.Helper()
	if w.Sim != nil && kind == RequestKind {
		w.Edit(kind, name, "status: "+string(w.toJSON(patch)))
		return
	}
	w.Must(w.Management.Status().Patch(w.Context(), w.Object(kind, name), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":%s}`, w.toJSON(patch)))))
}

// Annotate sets an annotation.
func (w *World) Annotate(kind, name, key, value string) {
	w.Helper()
	w.Edit(kind, name, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

// Unannotate removes an annotation.
func (w *World) Unannotate(kind, name, key string) {
	w.Helper()
	w.Edit(kind, name, fmt.Sprintf("metadata: {annotations: {%q: null}}", key))
}

// Delete deletes an object.
func (w *World) Delete(kind, name string) {
	w.Helper()
	w.Must(w.Management.Delete(w.Context(), w.Object(kind, name)))
}

// SetCluster sets a condition of the Cluster, as of long ago.
func (w *World) SetCluster(conditionType string, status metav1.ConditionStatus) {
	w.Helper()
	cluster := &clusterv1.Cluster{}
	w.Must(w.Management.Get(w.Context(), w.Key, cluster))
	meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: "Set", LastTransitionTime: metav1.NewTime(w.Now().Add(-2 * LongAgo))})
	w.Must(w.Management.Status().Update(w.Context(), cluster))
}
