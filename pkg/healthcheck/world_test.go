package healthcheck

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const rebootKind, powerKind = "RebootRemediation", "PowerRemediation"

func templateRef(kind string) *v1beta1.TemplateReference {
	return &v1beta1.TemplateReference{APIVersion: "example.com/v1", Kind: kind + "Template", Name: "t"}
}

// world is a Cluster in memory to which random things happen. It is unkind, and checks nothing itself.
type world struct {
	*targets.Snapshot
	*rand.Rand
	now     time.Time
	options Options
	made    int
	// log tells what has happened, for a test that fails.
	log []string
}

// eachDecision plays histories, and calls see with every Plan before that is applied. A history depends on its seed alone.
func eachDecision(t *testing.T, histories int, see func(*world, *Plan) error) {
	t.Helper()
	for seed := range uint64(histories) {
		w := newWorld(seed)
		for range 60 {
			w.disturb()
			for range 1 + w.IntN(3) {
				plan := Decide(w.Snapshot, w.options, w.now)
				if err := see(w, plan); err != nil {
					t.Fatalf("seed %d, after %s:\n%v", seed, strings.Join(w.log, ", "), err)
				}
				w.apply(plan)
			}
		}
	}
}

func oneOf[T any](w *world, choices ...T) T {
	return choices[w.IntN(len(choices))]
}

func (w *world) stamp() metav1.Time {
	return metav1.NewTime(w.now.Truncate(time.Second))
}

func newWorld(seed uint64) *world {
	w := &world{Snapshot: healthy(0), Rand: rand.New(rand.NewPCG(seed, 1)), now: epoch.Add(time.Hour + time.Millisecond)}
	w.options = Options{Marker: "claimed", HistoryMaxCount: oneOf(w, 0, 2), HistoryMaxAge: oneOf(w, 0, time.Hour)}
	w.Cluster.Name, w.Cluster.UID, w.HealthChecks = "demo", "cluster", nil
	w.Requests, w.Templates = map[schema.GroupVersionKind]targets.RequestList{}, map[v1beta1.TemplateReference]targets.Template{}
	for _, kind := range []string{rebootKind, powerKind} {
		w.Requests[templateRef(kind).RequestKind()], w.Templates[*templateRef(kind)] = targets.RequestList{Items: map[string]targets.Request{}}, targets.Template{}
	}
	w.Verified = sets.New("mhc", "other")
	for _, name := range []string{"mhc", "other"}[:oneOf(w, 1, 1, 2)] {
		w.HealthChecks = append(w.HealthChecks, &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: w.healthCheckSpec(name)})
	}
	w.newPolicy()
	workers := 2 + w.IntN(4)
	w.Pools = map[v1beta1.PoolReference]targets.Pool{
		{APIVersion: "v1", Kind: "MachineSet", Name: "pool"}:   {Known: true, Replicas: workers, Template: "a"},
		{APIVersion: "v1", Kind: "ControlPlane", Name: "pool"}: {},
		{APIVersion: "v1", Kind: "MachinePool", Name: "pool"}:  {},
	}
	for _, owner := range append(slices.Repeat([]string{"MachineSet"}, workers), oneOf(w, nil, []string{"ControlPlane", "ControlPlane"}, []string{"MachinePool"})...) {
		w.setReady(w.addMachine(owner), corev1.ConditionTrue)
	}
	return w
}

func (w *world) healthCheckSpec(name string) clusterv1.MachineHealthCheckSpec {
	spec := clusterv1.MachineHealthCheckSpec{ClusterName: "demo", Selector: metav1.LabelSelector{MatchLabels: map[string]string{name: "yes"}}}
	for _, status := range []corev1.ConditionStatus{"Unknown", "False"}[:oneOf(w, 1, 2, 2)] {
		spec.Checks.UnhealthyNodeConditions = append(spec.Checks.UnhealthyNodeConditions, clusterv1.UnhealthyNodeCondition{Type: "Ready", Status: status, TimeoutSeconds: new(oneOf[int32](w, 0, 300, 300, 3000))})
	}
	for _, listed := range oneOf(w, nil, []string{"InfrastructureReady"}, []string{"InfrastructureReady", "NodeReady"}) {
		spec.Checks.UnhealthyMachineConditions = append(spec.Checks.UnhealthyMachineConditions,
			clusterv1.UnhealthyMachineCondition{Type: listed, Status: oneOf[metav1.ConditionStatus](w, "False", "False", "Unknown"), TimeoutSeconds: new(oneOf[int32](w, 0, 60))})
	}
	spec.Checks.NodeStartupTimeoutSeconds = oneOf(w, nil, nil, new(int32(0)))
	spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.Parse(oneOf(w, "100%", "100%", "100%", "100%", "100%", "1", "2", "40%", "40%", "nonsense")))
	if ref := oneOf(w, nil, templateRef(rebootKind)); ref != nil {
		spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
	}
	return spec
}

func (w *world) newPolicy() {
	if w.Policies = nil; w.IntN(4) == 0 {
		return
	}
	reboot := v1beta1.Step{Type: v1beta1.StepExternal, TemplateRef: templateRef(rebootKind), TimeoutSeconds: 200, SkipFor: oneOf(w, nil, []v1beta1.VerdictReason{"NodeDeleted"})}
	power, owner := v1beta1.Step{Type: v1beta1.StepExternal, TemplateRef: templateRef(powerKind), TimeoutSeconds: 200}, v1beta1.Step{Type: v1beta1.StepOwner}
	w.Policies = []*v1beta1.RemediationPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "policy"}, Spec: v1beta1.RemediationPolicySpec{
		HealthCheckSelector: metav1.LabelSelector{MatchLabels: oneOf(w, nil, map[string]string{"mhc": "yes"})},
		Mode:                oneOf(w, "", "", "", "", "", "", "", v1beta1.ModeObserve),
		Detection: v1beta1.Detection{
			TimeoutClock: oneOf(w, "", v1beta1.ClockContinuous), StartupEndsAt: oneOf(w, "", v1beta1.StartupEndsAtNodeReady),
			NodeDeletedGraceSeconds: oneOf[int32](w, 0, 60), UpdateGraceSeconds: oneOf[int32](w, 0, 600),
		},
		Breaker: v1beta1.Breaker{
			CooldownSeconds: oneOf[int32](w, 0, 120), Ignore: oneOf(w, nil, []v1beta1.Lifecycle{v1beta1.LifecycleStarting, v1beta1.LifecycleDeleting}),
			FailureDomain: oneOf(w, nil, nil, &v1beta1.FailureDomainBreaker{UnhealthyPercent: 60, MinUnhealthy: 2}),
		},
		Pace:  v1beta1.Pace{MaxInFlight: oneOf(w, nil, new(intstr.FromInt32(1)), new(intstr.FromString("40%"))), Retry: oneOf(w, nil, &v1beta1.Retry{Limit: 2, BackoffSeconds: 60, StableSeconds: 900})},
		Steps: oneOf(w, nil, []v1beta1.Step{owner}, []v1beta1.Step{reboot}, []v1beta1.Step{reboot, owner}, []v1beta1.Step{reboot, reboot, owner}, []v1beta1.Step{reboot, power, owner}),
	}}}
}

func (w *world) addMachine(owner string) *clusterv1.Machine {
	w.made++
	name := fmt.Sprintf("m%02d", w.made)
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: w.stamp(),
			Labels:          map[string]string{clusterv1.ClusterNameLabel: "demo", "mhc": "yes", "other": oneOf(w, "yes", "no")},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: owner, Name: "pool", Controller: new(true)}},
		},
		Spec: clusterv1.MachineSpec{ProviderID: name, FailureDomain: oneOf(w, "a", "b")},
	}
	if owner == "ControlPlane" {
		machine.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	w.Machines = append(w.Machines, machine)
	return machine
}

// setReady also registers a Node that is missing.
func (w *world) setReady(machine *clusterv1.Machine, status corev1.ConditionStatus) {
	node := w.Workload.Nodes[machine.Name]
	if node == nil {
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: machine.Name, CreationTimestamp: w.stamp()}, Spec: corev1.NodeSpec{ProviderID: machine.Name}}
		w.Workload.Nodes[machine.Name] = node
	}
	if len(node.Status.Conditions) == 0 || node.Status.Conditions[0].Status != status {
		node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", Status: status, LastTransitionTime: w.stamp()}}
	}
	if w.IntN(10) > 0 {
		machine.Status.NodeRef.Name = machine.Name
	}
}

func (w *world) setCondition(conditions *[]metav1.Condition, conditionType string, status metav1.ConditionStatus, reason string) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: conditionType, Status: status, Reason: reason, LastTransitionTime: w.stamp()})
}

// apply loses one write in twenty, as a kill would.
func (w *world) apply(plan *Plan) {
	lost := func() bool { return w.IntN(20) == 0 }
	for _, change := range plan.Records {
		if change.Required || !lost() {
			w.writeRecord(change)
		}
	}
	for _, m := range plan.Machines {
		if m.Change == nil {
			continue
		}
		if start := m.Change.Start; start != nil && (start.Record.Required || !lost()) {
			w.writeRecord(start.Record)
		}
		if !lost() {
			w.writeMachine(m.Machine, m.Change)
		}
	}
	for i, check := range plan.HealthChecks {
		if !lost() {
			w.HealthChecks[i] = check.Desired.DeepCopy()
		}
	}
	w.Refusals = nil
}

func (w *world) writeRecord(change RecordChange) {
	if change.Stored != nil {
		w.Records = slices.DeleteFunc(w.Records, func(r *v1beta1.MachineRemediation) bool { return r.Name == change.Stored.Name })
	}
	if change.Record != nil {
		w.Records = append(w.Records, change.Record.DeepCopy())
	}
}

func (w *world) writeMachine(machine *clusterv1.Machine, change *MachineChange) {
	deprecated := machine.GetV1Beta1Conditions()
	for _, condition := range change.Conditions {
		meta.SetStatusCondition(&machine.Status.Conditions, condition)
	}
	for _, condition := range change.V1Beta1Conditions {
		deprecated = append(slices.DeleteFunc(deprecated, func(c clusterv1.Condition) bool { return c.Type == condition.Type }), condition)
	}
	for _, removed := range change.RemoveConditions {
		meta.RemoveStatusCondition(&machine.Status.Conditions, removed)
		deprecated = slices.DeleteFunc(deprecated, func(c clusterv1.Condition) bool { return string(c.Type) == removed })
	}
	machine.SetV1Beta1Conditions(deprecated)
	for _, key := range change.RemoveAnnotations {
		delete(machine.Annotations, key)
	}
	for _, request := range change.DeleteRequests {
		// Some have a finalizer.
		if request.SetDeletionTimestamp(new(w.stamp())); w.IntN(4) > 0 {
			delete(w.Requests[request.GroupVersionKind()].Items, machine.Name)
		}
	}
	if change.Start != nil && change.Start.Step.TemplateRef != nil {
		w.addRequest(machine, change.Start.Step.TemplateRef.RequestKind())
	}
}

func (w *world) addRequest(machine *clusterv1.Machine, kind schema.GroupVersionKind) {
	request := targets.Request{Unstructured: &unstructured.Unstructured{}}
	request.SetGroupVersionKind(kind)
	request.SetName(machine.Name)
	request.SetCreationTimestamp(w.stamp())
	if items := w.Requests[kind].Items; items != nil {
		items[machine.Name] = request
	}
}

// clone returns a copy of the Snapshot that shares no object with it.
func (w *world) clone() *targets.Snapshot {
	s := *w.Snapshot
	s.Cluster, s.HealthChecks, s.Machines, s.Policies, s.Records = s.Cluster.DeepCopy(), deepCopies(s.HealthChecks), deepCopies(s.Machines), deepCopies(s.Policies), deepCopies(s.Records)
	s.Workload.Nodes, s.Requests = map[string]*corev1.Node{}, maps.Clone(s.Requests)
	for name, node := range w.Workload.Nodes {
		s.Workload.Nodes[name] = node.DeepCopy()
	}
	for kind, list := range s.Requests {
		list.Items = maps.Clone(list.Items)
		for name, request := range list.Items {
			list.Items[name] = targets.Request{Unstructured: request.DeepCopy()}
		}
		s.Requests[kind] = list
	}
	return &s
}

func deepCopies[T interface{ DeepCopy() T }](objects []T) []T {
	copies := slices.Clone(objects)
	for i, object := range objects {
		copies[i] = object.DeepCopy()
	}
	return copies
}
