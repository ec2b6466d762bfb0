package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

	// recovery refines when a repair has worked.
	// +optional
	Recovery Recovery `json:"recovery,omitempty,omitzero"`

	// rules give a cause its own steps. Each cause takes the first rule that matches it, else steps.
	// Of several causes, the earliest rule that acts wins, and steps comes last.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.all(r, self.exists_one(other, other.name == r.name))",message="each rule needs a name of its own"
	Rules []Rule `json:"rules,omitempty"`

	// steps are tried in order, in place of the MachineHealthCheck's own action.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'Owner').size() <= (self[size(self) - 1].type == 'Owner' ? 1 : 0)",message="an Owner step can only be last: it deletes the Machine"
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'External' && !has(s.timeoutSeconds)).size() <= (self[size(self) - 1].type == 'External' && !has(self[size(self) - 1].timeoutSeconds) ? 1 : 0)",message="an External step that another step follows needs timeoutSeconds"
	// +kubebuilder:validation:XValidation:rule="self[size(self) - 1].type != 'Approval'",message="an Approval step cannot be last: put the step that it approves after it"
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

	// cooldownSeconds holds new repairs after the breaker or an outage clears, a pause
	// ends or a lost connection returns.
	// +optional
	// +kubebuilder:validation:Minimum=0
	CooldownSeconds int32 `json:"cooldownSeconds,omitempty"`

	// failureDomain holds the repairs of a failure domain that seems to be cut off.
	// +optional
	FailureDomain *FailureDomainBreaker `json:"failureDomain,omitempty"`

	// cluster does the same for all of a Cluster's Machines under this policy, zones or not.
	// +optional
	Cluster *FailureDomainBreaker `json:"cluster,omitempty"`
}

// FailureDomainBreaker holds a domain, or a Cluster, in which both thresholds are reached.
// +kubebuilder:validation:XValidation:rule="has(self.unhealthyPercent) || has(self.minUnhealthy)",message="set unhealthyPercent, minUnhealthy or both"
type FailureDomainBreaker struct {
	// unhealthyPercent is the share of its Machines that have failed or are pending.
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

	// rate limits the repairs that begin in one Cluster.
	// +optional
	Rate *Rate `json:"rate,omitempty"`
}

// Rate is a number of repairs in any window of a length.
type Rate struct {
	// limit is the number.
	// +required
	// +kubebuilder:validation:Minimum=1
	Limit int32 `json:"limit"`

	// perSeconds is the length.
	// +required
	// +kubebuilder:validation:Minimum=1
	PerSeconds int32 `json:"perSeconds"`
}

// Recovery refines when a repair has worked.
type Recovery struct {
	// healthyForSeconds of unbroken health end a repair. Until then it keeps its slot, and a failure goes to the next step.
	// +optional
	// +kubebuilder:validation:Minimum=0
	HealthyForSeconds int32 `json:"healthyForSeconds,omitempty"`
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
