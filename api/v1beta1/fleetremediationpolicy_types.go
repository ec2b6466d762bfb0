package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FleetRemediationPolicy gives the Clusters that it selects defaults, shared limits, and one pause.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=frpol,categories=cluster-api
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="PolicyEnforced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="PolicyEnforced")].reason`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusterCount`
// +kubebuilder:printcolumn:name="In flight",type=integer,JSONPath=`.status.inFlightCount`
// +kubebuilder:printcolumn:name="Max",type=integer,JSONPath=`.spec.limits.maxInFlight`
// +kubebuilder:printcolumn:name="Held",type=integer,JSONPath=`.status.heldCount`
// +kubebuilder:printcolumn:name="Priority",type=integer,JSONPath=`.spec.priority`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FleetRemediationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec FleetRemediationPolicySpec `json:"spec"`
	// +optional
	Status FleetRemediationPolicyStatus `json:"status,omitempty,omitzero"`
}

// FleetRemediationPolicySpec holds the rules. An absent field changes nothing.
type FleetRemediationPolicySpec struct {
	// clusterSelector chooses Clusters of any namespace by their labels; {} is all.
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.matchExpressions) || self.matchExpressions.all(e, e.operator in ['In', 'NotIn'] ? has(e.values) && size(e.values) > 0 : e.operator in ['Exists', 'DoesNotExist'] && (!has(e.values) || size(e.values) == 0))",message="matchExpressions take In or NotIn with values, or Exists or DoesNotExist without"
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// priority decides whose defaults a Cluster gets: the highest, then the first by name. Limits and pauses all apply.
	// +optional
	Priority int32 `json:"priority,omitempty"`

	// defaults apply where no RemediationPolicy does, and fill in the fields that one leaves out.
	// +optional
	Defaults *PolicyDefaults `json:"defaults,omitempty"`

	// limits hold over all selected Clusters together.
	// +optional
	Limits FleetLimits `json:"limits,omitempty,omitzero"`
}

// PolicyDefaults are the fields of a RemediationPolicy, less its selector and priority.
type PolicyDefaults struct {
	// mode is Enforce (default), or Observe. No RemediationPolicy inherits it.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// whenOperatorDown is Hold (default), or HandBack to let Cluster API's built-in controller, which ignores
	// this policy and its limits, take over. Each fleet policy of a Cluster must say so. No RemediationPolicy inherits it.
	// +optional
	WhenOperatorDown WhenOperatorDown `json:"whenOperatorDown,omitempty"`

	// detection refines when a Machine counts as failed.
	// +optional
	Detection Detection `json:"detection,omitempty,omitzero"`

	// breaker refines when too much is wrong to repair anything.
	// +optional
	Breaker Breaker `json:"breaker,omitempty,omitzero"`

	// pace limits the repairs of each Cluster by itself.
	// +optional
	Pace Pace `json:"pace,omitempty,omitzero"`

	// recovery refines when a repair has worked.
	// +optional
	Recovery Recovery `json:"recovery,omitempty,omitzero"`

	// rules give a cause its own steps. A RemediationPolicy that has rules or steps inherits neither.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="self.all(r, self.exists_one(other, other.name == r.name))",message="each rule needs a name of its own"
	Rules []Rule `json:"rules,omitempty"`

	// steps are tried in order. Their templates come from the namespace of each MachineHealthCheck.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'Owner').size() <= (self[size(self) - 1].type == 'Owner' ? 1 : 0)",message="an Owner step can only be last: it deletes the Machine"
	// +kubebuilder:validation:XValidation:rule="self.filter(s, s.type == 'External' && !has(s.timeoutSeconds)).size() <= (self[size(self) - 1].type == 'External' && !has(self[size(self) - 1].timeoutSeconds) ? 1 : 0)",message="an External step that another step follows needs timeoutSeconds"
	// +kubebuilder:validation:XValidation:rule="self[size(self) - 1].type != 'Approval'",message="an Approval step cannot be last: put the step that it approves after it"
	Steps []Step `json:"steps,omitempty"`
}

// FleetLimits hold over all of a fleet policy's Clusters together.
type FleetLimits struct {
	// maxInFlight limits the repairs under way.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxInFlight int32 `json:"maxInFlight,omitempty"`

	// rate limits the repairs that begin.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self.limit <= 1000",message="limit must be at most 1000: for more, shorten perSeconds"
	Rate *Rate `json:"rate,omitempty"`
}

// FleetRemediationPolicyStatus tells what the policy is doing, and holds what its limits count. A Cluster or a record is named as NAMESPACE/NAME.
type FleetRemediationPolicyStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// conditions holds PolicyEnforced.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	FleetCounts `json:",inline"`
	// namespaces has the counts of each, since an instance may see only one.
	// +optional
	// +listType=atomic
	Namespaces []NamespaceCounts `json:"namespaces,omitempty"`
	// clusters names the first 100 on which the policy is in force.
	// +optional
	// +listType=atomic
	Clusters []string `json:"clusters,omitempty"`
	// inFlight names the first 100 MachineRemediations of theirs that have not finished.
	// +optional
	// +listType=atomic
	InFlight []string `json:"inFlight,omitempty"`
	// held names the first 100 MachineHealthChecks under which a repair waits.
	// +optional
	// +listType=atomic
	Held []HeldInCluster `json:"held,omitempty"`

	// slots are the repairs that count for limits.maxInFlight, in the order in which they came.
	// +optional
	// +listType=atomic
	Slots []FleetSlot `json:"slots,omitempty"`
	// starts are those that count for limits.rate, the oldest first.
	// +optional
	// +listType=atomic
	Starts []FleetStart `json:"starts,omitempty"`
	// queue has the first 500 Clusters that wait for a limit, the next first.
	// +optional
	// +listType=atomic
	Queue []QueuedCluster `json:"queue,omitempty"`
}

// FleetCounts add up a fleet policy's Clusters.
type FleetCounts struct {
	// clusterCount is the number of Clusters on which the policy is in force.
	// +optional
	ClusterCount int32 `json:"clusterCount"`
	// unclaimedCount is that of selected Clusters which the built-in controller has.
	// +optional
	UnclaimedCount int32 `json:"unclaimedCount,omitempty"`
	// overriddenCount is that of Clusters which get their defaults from another fleet policy.
	// +optional
	OverriddenCount int32 `json:"overriddenCount,omitempty"`
	// inFlightCount is the number of repairs that have not finished, and do not wait for approval.
	// +optional
	InFlightCount int32 `json:"inFlightCount"`
	// heldCount is the number of MachineHealthChecks under which a repair waits, for any reason.
	// +optional
	HeldCount int32 `json:"heldCount"`
}

// NamespaceCounts are those of the Clusters in one namespace.
type NamespaceCounts struct {
	Name        string `json:"name"`
	FleetCounts `json:",inline"`
}

// HeldInCluster repeats the reason of one MachineHealthCheck's RemediationHeld condition.
type HeldInCluster struct {
	Cluster     string `json:"cluster"`
	HealthCheck string `json:"healthCheck"`
	Reason      string `json:"reason"`
}

// FleetRepair names a repair by its MachineRemediation, which is in the namespace of its Cluster.
type FleetRepair struct {
	Cluster string `json:"cluster"`
	Record  string `json:"record"`
}

// FleetSlot is a repair that is under way, or about to be.
type FleetSlot struct {
	FleetRepair `json:",inline"`
	// since is when the repair last moved on. The slot is freed an hour later.
	Since metav1.Time `json:"since"`
	// reservedBy names the instance that is about to begin a step.
	// +optional
	ReservedBy string `json:"reservedBy,omitempty"`
}

// FleetStart is a repair that has begun.
type FleetStart struct {
	FleetRepair `json:",inline"`
	At          metav1.Time `json:"at"`
}

// QueuedCluster waits for its turn.
type QueuedCluster struct {
	Cluster  string `json:"cluster"`
	Instance string `json:"instance"`
	// since is when it began to wait, or last had its turn.
	Since metav1.MicroTime `json:"since"`
	// controlPlane is true when a Machine of its control plane waits. Such Clusters come first.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// FleetRemediationPolicyList is a list of FleetRemediationPolicy.
// +kubebuilder:object:root=true
type FleetRemediationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FleetRemediationPolicy `json:"items"`
}
