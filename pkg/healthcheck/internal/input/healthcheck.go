package input

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// HealthCheck is a MachineHealthCheck with the policy in force on it.
type HealthCheck struct {
	// Index is its place among the Cluster's.
	Index       int
	Name        string
	Object      *clusterv1.MachineHealthCheck
	Expressions []*Expression
	// Policy is nil, and Rules the zero value, when no policy selects it.
	Policy     *v1beta1.RemediationPolicy
	Overridden []*v1beta1.RemediationPolicy
	Rules      v1beta1.RemediationPolicySpec
	// PolicyPause is that of PausePolicy, which is Policy or one of the fleet's.
	PolicyPause rpol.Pause
	PausePolicy *v1beta1.RemediationPolicy
	// OwnStep has the one step that the MachineHealthCheck implies.
	OwnStep []v1beta1.Step
	// Selector matches nothing when there is a SelectorError, or no Cluster.
	Selector      labels.Selector
	SelectorError error
	Paused        bool
	StoredTimers  timers.Set
	Identity      timers.Identity

	timersByName func() map[string]timers.Machine
	// requestKinds are those of its policy's steps, and of its own.
	requestKinds []schema.GroupVersionKind
}

func readHealthCheck(index int, mhc *clusterv1.MachineHealthCheck, all Policies, snapshot *targets.Snapshot) *HealthCheck {
	h := &HealthCheck{
		Index: index, Name: mhc.Name, Object: mhc, Expressions: readExpressions(snapshot.Expressions[mhc.Name]), OwnStep: []v1beta1.Step{ImpliedStep(mhc)},
		Paused: Annotated(mhc, clusterv1.PausedAnnotation), StoredTimers: timers.Parse(mhc.Annotations[v1beta1.ClocksAnnotation]),
		Identity: timers.ParseIdentity(mhc.Annotations[v1beta1.ClusterAnnotation]),
	}
	h.timersByName = sync.OnceValue(func() map[string]timers.Machine {
		byName := map[string]timers.Machine{}
		for _, stored := range h.StoredTimers.Machines {
			byName[stored.Name] = stored
		}
		return byName
	})
	if policies := all.Of(mhc); len(policies) > 0 {
		h.Policy, h.Overridden, h.Rules = policies[0], policies[1:], policies[0].Spec
		h.PausePolicy = all.lastPaused(h.Policy)
		h.PolicyPause = rpol.PauseOf(h.PausePolicy)
	}
	h.requestKinds = withKindsOf(withKindsOf(nil, rpol.Steps(h.Rules)), h.OwnStep)
	if h.Selector, h.SelectorError = SelectorOf(mhc); h.SelectorError != nil || snapshot.Cluster == nil {
		h.Selector = labels.Nothing()
	}
	return h
}

// Templates returns those that its repairs would use.
func (h *HealthCheck) Templates() (refs []v1beta1.TemplateReference) {
	steps := rpol.Steps(h.Rules)
	if len(h.Rules.Steps) == 0 {
		steps = append(steps, h.OwnStep...)
	}
	for _, step := range steps {
		if step.TemplateRef != nil {
			refs = AppendNew(refs, *step.TemplateRef)
		}
	}
	return refs
}

// Acts reports whether its verdicts count.
func (h *HealthCheck) Acts() bool {
	return !h.Paused && !h.Observes()
}

// WouldAct reports whether it would act but for its pause.
func (h *HealthCheck) WouldAct() bool {
	return h.Paused && !h.Observes()
}

// Observes reports whether its policy only reports.
func (h *HealthCheck) Observes() bool {
	return h.Rules.Mode == v1beta1.ModeObserve
}

// Stored returns a condition as the last pass left it, or the zero value. The status is that
// pass's memory, also across a restart.
func (h *HealthCheck) Stored(conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(h.Object.Status.Conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}

// WasPaused reports whether it or its Cluster was paused in the last pass.
func (h *HealthCheck) WasPaused() bool {
	return h.Stored(clusterv1.PausedCondition).Status == metav1.ConditionTrue
}

// WasUnreachable reports whether the last pass could not read Nodes.
func (h *HealthCheck) WasUnreachable() bool {
	return h.Stored(v1beta1.WorkloadClusterReachableCondition).Status == metav1.ConditionFalse
}

// ImpliedStep is what a MachineHealthCheck does by itself.
func ImpliedStep(mhc *clusterv1.MachineHealthCheck) v1beta1.Step {
	if ref := mhc.Spec.Remediation.TemplateRef; ref.IsDefined() {
		return v1beta1.Step{Type: v1beta1.StepExternal, TemplateRef: &v1beta1.TemplateReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}}
	}
	return v1beta1.Step{Type: v1beta1.StepOwner}
}

// SelectorOf returns the selector by which a MachineHealthCheck chooses Machines of its namespace.
func SelectorOf(mhc *clusterv1.MachineHealthCheck) (labels.Selector, error) {
	selector := mhc.Spec.Selector.DeepCopy()
	if name, found := selector.MatchLabels[clusterv1.ClusterNameLabel]; found && name != mhc.Spec.ClusterName {
		return nil, fmt.Errorf("it names Cluster %q, but spec.clusterName is %q", name, mhc.Spec.ClusterName)
	}
	return metav1.LabelSelectorAsSelector(metav1.AddLabelToSelector(selector, clusterv1.ClusterNameLabel, mhc.Spec.ClusterName))
}
