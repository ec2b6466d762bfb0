package input

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// RequestKinds returns the kinds of request that the Machine may have: those of its MachineHealthChecks,
// and those of its record, which remembers a template that has since been changed.
func (m *Machine) RequestKinds() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	began := m.RecordedPolicy()
	for _, h := range m.HealthChecks {
		for _, kind := range h.requestKinds {
			kinds = withKind(kinds, kind)
		}
		if h.Policy == began {
			began = nil
		}
	}
	if began != nil {
		kinds = withKindsOf(kinds, rpol.Steps(began.Spec))
	}
	if m.Record != nil {
		for _, step := range m.Record.Steps {
			kinds = withKindOf(kinds, step.TemplateRef)
		}
	}
	return kinds
}

func withKindsOf(kinds []schema.GroupVersionKind, steps []v1beta1.Step) []schema.GroupVersionKind {
	for _, step := range steps {
		kinds = withKindOf(kinds, step.TemplateRef)
	}
	return kinds
}

// withKindOf passes over nil, and a kind that is no template's.
func withKindOf(kinds []schema.GroupVersionKind, template *v1beta1.TemplateReference) []schema.GroupVersionKind {
	if template == nil || template.RequestKind().Kind == template.Kind {
		return kinds
	}
	return withKind(kinds, template.RequestKind())
}

// withKind keeps the first version of each kind.
func withKind(kinds []schema.GroupVersionKind, kind schema.GroupVersionKind) []schema.GroupVersionKind {
	if slices.ContainsFunc(kinds, func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }) {
		return kinds
	}
	return append(kinds, kind)
}

func requestsOf(m *Machine) (requests []targets.Request, problem string) {
	lists := m.Cluster.Snapshot.Requests
	if len(lists) == 0 {
		return nil, ""
	}
	requested := m.RequestCondition
	waiting := requested != nil && requested.Reason == clusterv1.MachineExternallyRemediatedWaitingForRemediationReason
	for _, kind := range m.RequestKinds() {
		list := lists[kind]
		if request, found := list.Items[m.Name]; found {
			requests = append(requests, request)
		}
		recorded := m.Record.Open() && m.Record.MayHaveRequested(kind.GroupKind())
		if list.Problem != "" && (recorded || waiting && !m.Record.Open() || requested != nil && !list.Forbidden) {
			problem = list.Problem
		}
	}
	return requests, problem
}

// Inherited reports whether a request was made for an earlier Machine of the same name.
func (m *Machine) Inherited(request targets.Request) bool {
	return slices.ContainsFunc(request.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Machine" && owner.UID != m.Object.UID
	})
}

// LiveRequest returns a request that is at work on the Machine, or nil. Those in except do not count.
func (m *Machine) LiveRequest(except ...targets.Request) *targets.Request {
	for i, request := range m.Requests {
		if request.GetDeletionTimestamp() == nil && !m.Inherited(request) && !slices.Contains(except, request) {
			return &m.Requests[i]
		}
	}
	return nil
}

// RequestedAt goes by the record where it can, because a move makes every request look new.
func (m *Machine) RequestedAt(request *targets.Request) time.Time {
	if m.Record.StepOpen() && !m.Record.Step().RequestedAt.Time.IsZero() {
		return m.Record.Step().RequestedAt.Time
	}
	return request.GetCreationTimestamp().Time
}

// MadeBy reports whether there is a template, and a request is of the kind that it makes.
func MadeBy(request targets.Request, template *v1beta1.TemplateReference) bool {
	return template != nil && request.GroupVersionKind().GroupKind() == template.RequestKind().GroupKind()
}
