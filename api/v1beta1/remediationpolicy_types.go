package v1beta1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// RemediationPolicy paces and escalates the repairs of the MachineHealthChecks that it selects.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=rpol,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="PolicyEnforced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="PolicyEnforced")].reason`
// +kubebuilder:printcolumn:name="Checks",type=integer,JSONPath=`.status.healthCheckCount`
// +kubebuilder:printcolumn:name="In flight",type=integer,JSONPath=`.status.inFlightCount`
// +kubebuilder:printcolumn:name="Held by",type=string,JSONPath=`.status.held[0].reason`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RemediationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec RemediationPolicySpec `json:"spec"`
	// +optional
	Status RemediationPolicyStatus `json:"status,omitempty,omitzero"`
}

// RemediationPolicySpec holds the rules. An absent field changes nothing.
type RemediationPolicySpec struct {
	// healthCheckSelector chooses MachineHealthChecks of this namespace; {} is all. It is
	// matched against their labels together with their spec.selector.matchLabels.
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn'] ? has(e.values) && size(e.values) > 0 : e.operator in ['Exists', 'DoesNotExist'] && (!has(e.values) || size(e.values) == 0))",message="matchExpressions take In or NotIn with values, or Exists or DoesNotExist without"
	HealthCheckSelector metav1.LabelSelector `json:"healthCheckSelector"`

	// priority decides between policies on one MachineHealthCheck: the highest applies, then the first by name.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// mode is Enforce (default), or Observe to report on the MachineHealthCheck and leave Machines alone.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// whenOperatorDown is Hold (default), or HandBack to let Cluster API's built-in controller, which ignores
	// this policy, take over when mhc-manager is down or cannot serve the Cluster. All of a Cluster's policies must agree.
	// +optional
	WhenOperatorDown WhenOperatorDown `json:"whenOperatorDown,omitempty"`

	// detection refines when a Machine counts as failed.
	// +optional
	Detection Detection `json:"detection,omitempty,omitzero"`

	// breaker refines when too much is wrong to repair anything.
	// +optional
	Breaker Breaker `json:"breaker,omitempty,omitzero"`

	// pace limits how many repairs run, and how often they are tried again.
	// +optional
	Pace Pace `json:"pace,omitempty,omitzero"`

	// steps are tried in order, in place of the MachineHealthCheck's own action.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'Owner').size() <= (self[size(self) - 1].type == 'Owner' ? 1 : 0)",message="an Owner step can only be last: it deletes the Machine"
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'External' && !has(s.timeoutSeconds)).size() <= (self[size(self) - 1].type == 'External' && !has(self[size(self) - 1].timeoutSeconds) ? 1 : 0)",message="an External step that another step follows needs timeoutSeconds"
	Steps []Step `json:"steps,omitempty"`
}

// Mode tells whether a policy's MachineHealthChecks act.
// +kubebuilder:validation:Enum=Enforce;Observe
type Mode string

// The modes.
const (
	ModeEnforce Mode = "Enforce"
	ModeObserve Mode = "Observe"
)

// WhenOperatorDown tells whether the built-in controller may get a Cluster that is under a policy.
// +kubebuilder:validation:Enum=Hold;HandBack
type WhenOperatorDown string

// The values of whenOperatorDown.
const (
	WhenDownHold     WhenOperatorDown = "Hold"
	WhenDownHandBack WhenOperatorDown = "HandBack"
)

// TimeoutClock tells what restarts a condition's timeout.
// +kubebuilder:validation:Enum=PerStatus;Continuous
type TimeoutClock string

// The timeout clocks.
const (
	ClockPerStatus  TimeoutClock = "PerStatus"
	ClockContinuous TimeoutClock = "Continuous"
)

// StartupEnd is the moment at which a Machine stops starting.
// +kubebuilder:validation:Enum=NodeRegistered;NodeReady
type StartupEnd string

// The ends of startup.
const (
	StartupEndsAtNodeRegistered StartupEnd = "NodeRegistered"
	StartupEndsAtNodeReady      StartupEnd = "NodeReady"
)

// Detection refines when a Machine counts as failed.
type Detection struct {
	// timeoutClock is PerStatus (default), or Continuous to keep the clock running while a
	// condition moves between listed statuses.
	// +optional
	TimeoutClock TimeoutClock `json:"timeoutClock,omitempty"`

	// startupEndsAt is NodeRegistered (default), or NodeReady to keep a Node that has never
	// been Ready under the startup timeout.
	// +optional
	StartupEndsAt StartupEnd `json:"startupEndsAt,omitempty"`

	// nodeDeletedGraceSeconds is the time that a deleted Node has to register again.
	// +optional
	// +kubebuilder:validation:Minimum=0
	NodeDeletedGraceSeconds int32 `json:"nodeDeletedGraceSeconds,omitempty"`

	// updateGraceSeconds holds the repair of a Machine that has been Updating=True for less than this.
	// It begins again when a pause of the Cluster ends.
	// +optional
	// +kubebuilder:validation:Minimum=0
	UpdateGraceSeconds int32 `json:"updateGraceSeconds,omitempty"`
}

// Lifecycle names Machines that are coming or going.
// +kubebuilder:validation:Enum=Starting;Deleting
type Lifecycle string

// The lifecycle states that a breaker can ignore.
const (
	LifecycleStarting Lifecycle = "Starting"
	LifecycleDeleting Lifecycle = "Deleting"
)

// Breaker refines when too much is wrong to repair anything.
type Breaker struct {
	// minAllowed is a floor under a percentage limit, after rounding.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinAllowed int32 `json:"minAllowed,omitempty"`

	// ignore names Machines that leave both sides of the breaker's sum.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=2
	Ignore []Lifecycle `json:"ignore,omitempty"`

	// cooldownSeconds holds new repairs after the breaker or a failure domain clears, a pause
	// ends or a lost connection returns.
	// +optional
	// +kubebuilder:validation:Minimum=0
	CooldownSeconds int32 `json:"cooldownSeconds,omitempty"`

	// failureDomain holds the repairs of a failure domain that seems to be cut off.
	// +optional
	FailureDomain *FailureDomainBreaker `json:"failureDomain,omitempty"`
}

// FailureDomainBreaker holds a domain in which both thresholds are reached.
// +kubebuilder:validation:XValidation:rule="has(self.unhealthyPercent) || has(self.minUnhealthy)",message="set unhealthyPercent, minUnhealthy or both"
type FailureDomainBreaker struct {
	// unhealthyPercent is the share of the domain's Machines that have failed or are pending.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	UnhealthyPercent int32 `json:"unhealthyPercent,omitempty"`

	// minUnhealthy is their number.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MinUnhealthy int32 `json:"minUnhealthy,omitempty"`
}

// Pace limits how many repairs run, and how often they are tried again.
type Pace struct {
	// maxInFlight limits the repairs under way per Cluster: a number, or a percentage rounded up.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 2147483647 : self.matches('^([1-9][0-9]?|100)%$')",message="must be a number of at least 1, or a percentage from 1% to 100%"
	MaxInFlight *intstr.IntOrString `json:"maxInFlight,omitempty"`

	// retry slows and then stops a pool whose repairs do not last.
	// +optional
	Retry *Retry `json:"retry,omitempty"`
}

// Retry slows and then stops a pool whose repairs do not last.
// +kubebuilder:validation:XValidation:rule="has(self.limit) || has(self.backoffSeconds)",message="set limit, backoffSeconds or both"
type Retry struct {
	// limit is the number of repairs in a row that did not last, after which the pool is stopped.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Limit int32 `json:"limit,omitempty"`

	// backoffSeconds is the wait after the first of them. It doubles with each further one.
	// +optional
	// +kubebuilder:validation:Minimum=0
	BackoffSeconds int32 `json:"backoffSeconds,omitempty"`

	// stableSeconds is how long a repair must last to count as a success. The default is 3600.
	// +optional
	// +kubebuilder:validation:Minimum=1
	StableSeconds int32 `json:"stableSeconds,omitempty"`
}

// StepType names who repairs.
// +kubebuilder:validation:Enum=External;Owner
type StepType string

// The step types.
const (
	StepExternal StepType = "External"
	StepOwner    StepType = "Owner"
)

// VerdictReason is a reason of a Machine's HealthCheckSucceeded=False.
// +kubebuilder:validation:Enum=HasRemediateAnnotation;UnhealthyMachine;NodeDeleted;NodeStartupTimeout;UnhealthyNode
type VerdictReason string

// Step is one attempt at repair.
// +kubebuilder:validation:XValidation:rule="has(self.templateRef) == (self.type == 'External')",message="templateRef is required in an External step, and not allowed in an Owner step"
// +kubebuilder:validation:XValidation:rule="self.type == 'External' || !has(self.timeoutSeconds)",message="timeoutSeconds is not allowed in an Owner step"
type Step struct {
	// type is External for a request made from a template, or Owner for replacement.
	// +required
	Type StepType `json:"type"`

	// templateRef names a remediation template of this namespace.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.kind.endsWith('Template')",message="kind must end in Template"
	TemplateRef *TemplateReference `json:"templateRef,omitempty"`

	// timeoutSeconds ends the step this long after its request was made.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`

	// skipFor passes over the step when any cause at the start of the repair has one of these reasons.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5
	SkipFor []VerdictReason `json:"skipFor,omitempty"`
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

// RemediationPolicyStatus tells what the policy is doing. Each list holds at most 100 entries.
type RemediationPolicyStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions holds PolicyEnforced.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// healthCheckCount is the number of MachineHealthChecks on which the policy is in force.
	// +optional
	HealthCheckCount int32 `json:"healthCheckCount"`
	// healthChecks names them.
	// +optional
	// +listType=atomic
	HealthChecks []string `json:"healthChecks,omitempty"`
	// inFlightCount is the number of their repairs that have not finished.
	// +optional
	InFlightCount int32 `json:"inFlightCount"`
	// inFlight names the MachineRemediations of those repairs.
	// +optional
	// +listType=atomic
	InFlight []string `json:"inFlight,omitempty"`
	// held tells which repairs wait, and why.
	// +optional
	// +listType=atomic
	Held []HeldRepairs `json:"held,omitempty"`
}

// HeldRepairs repeats the RemediationHeld condition of one MachineHealthCheck.
type HeldRepairs struct {
	HealthCheck string `json:"healthCheck"`
	Reason      string `json:"reason"`
	Message     string `json:"message"`
}

// RemediationPolicyList is a list of RemediationPolicy.
// +kubebuilder:object:root=true
type RemediationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RemediationPolicy `json:"items"`
}
