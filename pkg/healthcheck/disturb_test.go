package healthcheck

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// disturbances are what can happen in a world, each with its weight. A state that blocks repairs is soon left again.
var disturbances = []struct {
	name   string
	weight int
	do     func(*world, *clusterv1.Machine)
}{
	{"wait", 20, func(w *world, _ *clusterv1.Machine) {
		w.now = w.now.Add(time.Duration(oneOf(w, 1, 40, 150, 301, 700)) * time.Second)
	}},
	{"Node down", 12, func(w *world, m *clusterv1.Machine) {
		w.setReady(m, oneOf[corev1.ConditionStatus](w, "Unknown", "False"))
	}},
	{"Node up", 8, func(w *world, m *clusterv1.Machine) { w.setReady(m, "True") }},
	{"Node deleted", 2, func(w *world, m *clusterv1.Machine) { delete(w.Workload.Nodes, m.Name) }},
	{"owners act", 8, func(w *world, _ *clusterv1.Machine) { w.ownersAct() }},
	{"Machine condition", 5, func(w *world, m *clusterv1.Machine) {
		w.setCondition(&m.Status.Conditions, oneOf(w, "InfrastructureReady", "NodeReady"), oneOf[metav1.ConditionStatus](w, "True", "False", "Unknown"), oneOf(w, "Seen", "InternalError"))
	}},
	{"update", 1, func(w *world, m *clusterv1.Machine) {
		w.setCondition(&m.Status.Conditions, "Updating", "True", "InPlace")
	}},
	{"another's mark", 1, func(w *world, m *clusterv1.Machine) {
		w.setCondition(&m.Status.Conditions, "OwnerRemediated", "False", "Deferred")
	}},
	{"another's request", 1, func(w *world, m *clusterv1.Machine) { w.addRequest(m, templateRef(rebootKind).RequestKind()) }},
	{"remediator", 5, func(w *world, m *clusterv1.Machine) {
		items := w.Requests[templateRef(oneOf(w, rebootKind, rebootKind, powerKind)).RequestKind()].Items
		if phase := oneOf(w, "Deleting machine", "Failed", ""); phase == "" {
			delete(items, m.Name)
		} else if request, found := items[m.Name]; found {
			request.Object["status"] = map[string]any{"phase": phase}
		}
	}},
	{"annotate", 5, func(w *world, m *clusterv1.Machine) {
		m.Annotations = oneOf(w, nil, nil, nil, w.pause(), map[string]string{clusterv1.RemediateMachineAnnotation: ""},
			map[string]string{clusterv1.MachineSkipRemediationAnnotation: ""}, map[string]string{"cluster.x-k8s.io/pause": ""})
	}},
	{"relabel", 1, func(w *world, m *clusterv1.Machine) { m.Labels["mhc"] = oneOf(w, "yes", "no") }},
	{"pause", 2, func(w *world, _ *clusterv1.Machine) {
		mhc := oneOf(w, w.HealthChecks...)
		delete(mhc.Annotations, clusterv1.PausedAnnotation)
		mhc.Annotations = labels.Merge(mhc.Annotations, oneOf(w, nil, nil, w.pause()))
	}},
	{"edit check", 2, func(w *world, _ *clusterv1.Machine) {
		mhc := oneOf(w, w.HealthChecks...)
		mhc.Spec, mhc.Generation = w.healthCheckSpec(mhc.Name), mhc.Generation+1
	}},
	{"edit policy", 1, func(w *world, _ *clusterv1.Machine) { w.newPolicy() }},
	{"Cluster", 4, func(w *world, _ *clusterv1.Machine) {
		trouble := w.IntN(12)
		w.Cluster.Spec.Paused, w.options.Standby = new(trouble == 0), map[int]string{1: "out of scope"}[trouble]
		w.Workload.Link, w.Workload.Reason = targets.LinkUp, map[int]string{1: v1beta1.StandingByReason, 2: v1beta1.ConnectionFailedReason}[trouble]
		if w.Workload.Reason != "" {
			w.Workload.Link = targets.LinkDown
		}
		w.setCondition(&w.Cluster.Status.Conditions, "InfrastructureReady", cmp.Or(map[int]metav1.ConditionStatus{3: "False"}[trouble], "True"), "Seen")
	}},
	{"provider", 2, func(w *world, _ *clusterv1.Machine) {
		ref := templateRef(rebootKind)
		list := w.Requests[ref.RequestKind()]
		list.Problem = oneOf(w, "", "", "", "requests cannot be read")
		w.Requests[ref.RequestKind()], w.Templates[*ref] = list, targets.Template{Problem: oneOf(w, "", "", "", "the template is missing")}
	}},
	{"refusal", 1, func(w *world, m *clusterv1.Machine) {
		refusal := targets.Refusal{OfRequest: oneOf(w, true, false), Message: "refused"}
		w.Refusals = map[types.UID]targets.Refusal{m.UID: refusal, w.HealthChecks[0].UID: refusal}
	}},
	{"resume", 1, func(w *world, _ *clusterv1.Machine) {
		if len(w.Records) > 0 {
			oneOf(w, w.Records...).Annotations = map[string]string{v1beta1.ResumeAnnotation: ""}
		}
	}},
	{"new template", 1, func(w *world, _ *clusterv1.Machine) {
		ref := v1beta1.PoolReference{APIVersion: "v1", Kind: "MachineSet", Name: "pool"}
		w.Pools[ref] = targets.Pool{Known: true, Replicas: w.Pools[ref].Replicas - oneOf(w, 0, 0, 1), Template: oneOf(w, "a", "b")}
	}},
}

func (w *world) disturb() {
	var drawn []int
	for i, d := range disturbances {
		drawn = append(drawn, slices.Repeat([]int{i}, d.weight)...)
	}
	d, machine := disturbances[oneOf(w, drawn...)], oneOf(w, w.Machines...)
	w.log = append(w.log, d.name+" "+machine.Name)
	d.do(w, machine)
}

func (w *world) pause() map[string]string {
	return map[string]string{clusterv1.PausedAnnotation: "", v1beta1.PauseUntilAnnotation: oneOf(w, w.now.Add(time.Minute).Format(time.RFC3339), "tomorrow")}
}

// ownersAct ends the deletions that have begun, and begins those of the marked Machines.
func (w *world) ownersAct() {
	for _, machine := range slices.Clone(w.Machines) {
		switch owner := machine.OwnerReferences[0].Kind; {
		case machine.DeletionTimestamp != nil:
			w.Machines = slices.DeleteFunc(w.Machines, func(m *clusterv1.Machine) bool { return m == machine })
		case owner != "MachinePool" && new(input.ReadMachine(machine, nil)).Marked():
			machine.DeletionTimestamp = new(w.stamp())
			w.addMachine(owner)
		}
	}
}
