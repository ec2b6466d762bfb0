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
	add := func(ref *v1beta1.TemplateReference) {
		if ref == nil {
			return
		}
		kind := ref.RequestKind()
		if kind.Kind != ref.Kind && !slices.ContainsFunc(kinds, func(other schema.GroupVersionKind) bool { return other.GroupKind() == kind.GroupKind() }) {
			kinds = append(kinds, kind)
		}
	}
	for _, h := range m.HealthChecks {
		for _, step := range rpol.Steps(h.Rules) {
			add(step.TemplateRef)
		}
		add(h.OwnStep[0].TemplateRef)
	}
	if began := m.RecordedPolicy(); began != nil {
		for _, step := range rpol.Steps(began.Spec) {
			add(step.TemplateRef)
		}
	}
	if m.Record != nil {
		for _, step := range m.Record.Steps {
			add(step.TemplateRef)
		}
	}
	return kinds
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
