package v1beta1

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Rule gives the causes that it matches their own steps, or none.
// +kubebuilder:validation:XValidation:rule="has(self.steps) != (has(self.reportOnly) && self.reportOnly)",message="set either steps or reportOnly: true"
type Rule struct {
	// name is shown in records, messages and metrics.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9]([-._a-zA-Z0-9]*[a-zA-Z0-9])?$`
	Name string `json:"name"`

	// match chooses among the conditions, of a Node or a Machine, that the MachineHealthCheck finds unhealthy.
	// +required
	Match RuleMatch `json:"match"`

	// reportOnly has the cause reported, and count as no failure.
	// +optional
	ReportOnly bool `json:"reportOnly,omitempty"`

	// steps are tried in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'Owner').size() <= (self[size(self) - 1].type == 'Owner' ? 1 : 0)",message="an Owner step can only be last: it deletes the Machine"
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'External' && !has(s.timeoutSeconds)).size() <= (self[size(self) - 1].type == 'External' && !has(self[size(self) - 1].timeoutSeconds) ? 1 : 0)",message="an External step that another step follows needs timeoutSeconds"
	// +kubebuilder:validation:XValidation:rule="self[size(self) - 1].type != 'Approval'",message="an Approval step cannot be last: put the step that it approves after it"
	Steps []Step `json:"steps,omitempty"`
}

// RuleMatch chooses the conditions that have all that it names.
// +kubebuilder:validation:XValidation:rule="has(self.conditionType) || has(self.reasonPattern)",message="set conditionType, reasonPattern or both"
type RuleMatch struct {
	// conditionType is the condition's type, letter for letter.
	// +optional
	// +kubebuilder:validation:MaxLength=316
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9]([-./_a-zA-Z0-9]*[a-zA-Z0-9])?$`
	ConditionType string `json:"conditionType,omitempty"`

	// reasonPattern is an RE2 expression that the whole of the condition's reason must match.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="size([''.matches(self)]) == 1",message="must be an RE2 expression, like DCGM.*"
	ReasonPattern string `json:"reasonPattern,omitempty"`
}

// StepType names who repairs.
// +kubebuilder:validation:Enum=External;Owner;Approval
type StepType string

// The step types.
const (
	StepExternal StepType = "External"
	StepOwner    StepType = "Owner"
	StepApproval StepType = "Approval"
)

// VerdictReason is a reason of a Machine's HealthCheckSucceeded=False.
// +kubebuilder:validation:Enum=HasRemediateAnnotation;UnhealthyMachine;NodeDeleted;NodeStartupTimeout;UnhealthyNode
type VerdictReason string

// Step is one attempt at repair.
// +kubebuilder:validation:XValidation:rule="has(self.templateRef) == (self.type == 'External')",message="templateRef is required in an External step, and not allowed in an Owner or Approval step"
// +kubebuilder:validation:XValidation:rule="self.type != 'Owner' || !has(self.timeoutSeconds)",message="timeoutSeconds is not allowed in an Owner step"
// +kubebuilder:validation:XValidation:rule="self.type == 'External' || !has(self.limit)",message="limit is only allowed in an External step"
type Step struct {
	// type is External for a request made from a template, Owner for replacement, or Approval to wait until
	// the Machine gets the annotation healthcheck.cluster.x-k8s.io/approved.
	// +required
	Type StepType `json:"type"`

	// templateRef names a remediation template of this namespace.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.kind.endsWith('Template')",message="kind must end in Template"
	TemplateRef *TemplateReference `json:"templateRef,omitempty"`

	// timeoutSeconds ends the step this long after its request was made. An Approval step then goes on unapproved.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`

	// skipFor passes over the step when any cause at the start of the repair has one of these reasons.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5
	SkipFor []VerdictReason `json:"skipFor,omitempty"`

	// limit passes over the step once the Machine has had it too often.
	// +optional
	Limit *StepLimit `json:"limit,omitempty"`
}

// StepLimit is how often one Machine may have a step, in the window before a repair begins.
type StepLimit struct {
	// count is how often.
	// +required
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// withinSeconds is the window.
	// +required
	// +kubebuilder:validation:Minimum=1
	WithinSeconds int32 `json:"withinSeconds"`
}

// TemplateReference names a remediation template in the namespace of the object that refers to it.
type TemplateReference struct {
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?/[a-z]([-a-z0-9]*[a-z0-9])?$`
	APIVersion string `json:"apiVersion"`
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?$`
	Kind string `json:"kind"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// RequestKind is the kind of the requests that the template makes.
func (r TemplateReference) RequestKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, strings.TrimSuffix(r.Kind, "Template"))
}
