package healthcheck

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// requestKinds returns the kinds of request that a Machine may have: those of its checks,
// and those of its record, which remembers a template that has since been changed.
func (s *subject) requestKinds() []schema.GroupVersionKind {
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
	for i := range s.Assessments {
		c := s.Assessments[i].check
		for _, step := range c.steps {
			add(step.TemplateRef)
		}
		if len(c.rules.Steps) > 0 && c.hasTemplate() {
			add(stepsOf(c.mhc, v1beta1.RemediationPolicySpec{})[0].TemplateRef)
		}
	}
	if s.record != nil {
		for _, step := range s.record.Steps {
			add(step.TemplateRef)
		}
	}
	return kinds
}

// needRequests asks for the Machine's requests to be read.
func (d *decision) needRequests(s *subject) {
	for _, kind := range s.requestKinds() {
		if _, read := d.Requests[kind]; !read && !d.clusterPaused {
			addOnce(&d.plan.Needs.RequestKinds, kind)
		}
	}
}

func (d *decision) loadRequests() {
	for _, s := range d.subjects {
		requested := s.condition(clusterv1.MachineExternallyRemediatedCondition)
		if requested != nil || s.condemned() || s.open() != nil {
			d.needRequests(s)
		}
		if len(d.Requests) == 0 {
			continue
		}
		for _, kind := range s.requestKinds() {
			list := d.Requests[kind]
			if request, found := list.Items[s.Machine.Name]; found {
				s.requests = append(s.requests, request)
			}
			waiting := requested != nil && requested.Reason == clusterv1.MachineExternallyRemediatedWaitingForRemediationReason
			recorded := s.open() != nil && s.record.mayHaveRequested(kind.GroupKind())
			if list.Problem != "" && (recorded || waiting && s.open() == nil || requested != nil && !list.Forbidden) {
				s.requestsProblem = list.Problem
				d.recheck(recheckWhileOpen)
			}
		}
	}
}

// inherited reports whether a request was made for an earlier Machine of the same name.
func (s *subject) inherited(request targets.Request) bool {
	return slices.ContainsFunc(request.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Machine" && owner.UID != s.Machine.UID
	})
}

// liveRequest returns the request that is at work on the Machine, and that this decision keeps.
func (s *subject) liveRequest() *targets.Request {
	for i, request := range s.requests {
		if request.GetDeletionTimestamp() == nil && !s.inherited(request) && (s.Change == nil || !slices.Contains(s.Change.DeleteRequests, request)) {
			return &s.requests[i]
		}
	}
	return nil
}

// requestedAt goes by the record where it can, because a move makes every request look new.
func (s *subject) requestedAt(request *targets.Request) time.Time {
	if r := s.open(); r != nil && r.stepOpen() && !r.step().RequestedAt.IsZero() {
		return r.step().RequestedAt.Time
	}
	return request.GetCreationTimestamp().Time
}

// endRequests deletes the Machine's requests, but for one of the kind to keep.
func (d *decision) endRequests(s *subject, keep *v1beta1.TemplateReference) {
	for _, request := range s.requests {
		kept := keep != nil && madeBy(request, *keep) && !s.inherited(request)
		if !kept && request.GetDeletionTimestamp() == nil {
			addOnce(&s.change().DeleteRequests, request)
			d.recheck(recheckAfterWrite)
		}
	}
}

func (s *subject) endingRequests() bool {
	return s.Change != nil && len(s.Change.DeleteRequests) > 0
}

func madeBy(request targets.Request, template v1beta1.TemplateReference) bool {
	return request.GroupVersionKind().GroupKind() == template.RequestKind().GroupKind()
}

// providerResult reads the signs by which Metal3 and Hetzner say that they are done with a request.
func providerResult(request targets.Request) v1beta1.StepResult {
	phase, _, _ := unstructured.NestedString(request.Object, "status", "phase")
	switch {
	case strings.EqualFold(phase, "Deleting machine"):
		return v1beta1.StepProviderGaveUp
	case phase == "Failed":
		return v1beta1.StepProviderStopped
	}
	for _, path := range [][]string{{"status", "conditions"}, {"status", "v1beta2", "conditions"}} {
		conditions, _, _ := unstructured.NestedSlice(request.Object, path...)
		for _, entry := range conditions {
			if condition, ok := entry.(map[string]any); ok && condition["type"] == "RemediationSkipped" && condition["status"] == "True" {
				return v1beta1.StepProviderStopped
			}
		}
	}
	return ""
}
