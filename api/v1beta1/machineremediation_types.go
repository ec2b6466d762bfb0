package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MachineRemediation is the operator's record of one repair. It has no status, because
// `clusterctl move` would drop it, and limits depend on the record.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=mrem,categories=cluster-api
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.clusterName`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.spec.machineName`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.spec.causes[0].reason`
// +kubebuilder:printcolumn:name="Step",type=string,JSONPath=`.spec.steps[-1:].type`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.spec.outcome`
// +kubebuilder:printcolumn:name="Started",type=date,JSONPath=`.spec.startedAt`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool.name`,priority=1
// +kubebuilder:printcolumn:name="Replacement",type=string,JSONPath=`.spec.replacement`,priority=1
type MachineRemediation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec MachineRemediationSpec `json:"spec"`
}

// MachineRemediationSpec tells why a repair began, what was tried and how it ended.
type MachineRemediationSpec struct {
	ClusterName string `json:"clusterName"`
	// clusterUID differs from the Cluster's after a move, which gives every Machine a new UID.
	ClusterUID  types.UID `json:"clusterUID"`
	MachineName string    `json:"machineName"`
	MachineUID  types.UID `json:"machineUID"`
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// pool is the Machine's MachineDeployment, else its owner.
	// +optional
	Pool PoolReference `json:"pool,omitempty,omitzero"`
	// +optional
	FailureDomain string `json:"failureDomain,omitempty"`
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
	// healthCheck names the MachineHealthCheck that asked for the repair.
	HealthCheck string `json:"healthCheck"`
	// policy names the RemediationPolicy in force, or as fleet/NAME the FleetRemediationPolicy that stands in for one.
	// +optional
	Policy string `json:"policy,omitempty"`
	// defaultsFrom names the FleetRemediationPolicy that gave the fields which that policy leaves out.
	// +optional
	DefaultsFrom string `json:"defaultsFrom,omitempty"`
	// rule names that of its rules which gave the steps.
	// +optional
	Rule string `json:"rule,omitempty"`
	// approval is set once its steps have had an Approval that applies. It then waits for a person rather than go on by other steps that ask less.
	// +optional
	Approval ApprovalNeed `json:"approval,omitempty"`

	// causes are as they were when the repair began.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	Causes []Cause `json:"causes"`
	// failedChecks are the checks that the Machine failed when it was last seen failing. Unlike causes, they
	// follow the repair, and decisions read them. Records of earlier releases have none.
	// +optional
	// +listType=atomic
	FailedChecks []FailedCheck `json:"failedChecks,omitempty"`
	// unhealthySince is when the oldest cause began.
	UnhealthySince metav1.Time `json:"unhealthySince"`
	StartedAt      metav1.Time `json:"startedAt"`
	// failedAt is when the first timeout ended, if the repair began later.
	// +optional
	FailedAt metav1.Time `json:"failedAt,omitempty,omitzero"`
	// reopenedAt is when, under pace.rate or a fleet's limits, the repair last began again after it was withdrawn.
	// +optional
	ReopenedAt metav1.Time `json:"reopenedAt,omitempty,omitzero"`
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	Steps []StepRecord `json:"steps"`

	// overLimit are the steps that had reached their limit when the repair began, and so are passed over.
	// +optional
	// +listType=atomic
	OverLimit []StepOverLimit `json:"overLimit,omitempty"`
	// interruptions are those of the last step.
	// +optional
	Interruptions Interruptions `json:"interruptions,omitempty,omitzero"`
	// holds are what the repair waited for.
	// +optional
	// +listType=atomic
	Holds []HoldRecord `json:"holds,omitempty"`

	// replacement names the Machine that took this one's place.
	// +optional
	Replacement string `json:"replacement,omitempty"`
	// replacementHealthy is true when the repair ended with a healthy replacement.
	// +optional
	ReplacementHealthy bool `json:"replacementHealthy,omitempty"`
	// healthySince is when, under recovery.healthyForSeconds, the unbroken health of the Machine or its replacement began.
	// On a withdrawn repair that has a rule or asks for approval, it tells that the next failure is another one.
	// +optional
	HealthySince metav1.Time `json:"healthySince,omitempty,omitzero"`

	// outcome is absent while the repair is under way.
	// +optional
	Outcome Outcome `json:"outcome,omitempty"`
	// message explains the outcome.
	// +optional
	Message string `json:"message,omitempty"`
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitempty,omitzero"`

	// relapse is set, under pace.retry, when the repair did not last.
	// +optional
	Relapse *Relapse `json:"relapse,omitempty"`
	// liftedAt is when the record stopped holding repairs back: the Machine recovered, a
	// person resumed, or the pool's template changed.
	// +optional
	LiftedAt metav1.Time `json:"liftedAt,omitempty,omitzero"`
}

// PoolReference names what keeps a set of Machines at its size.
type PoolReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Cause is one reason why a Machine failed.
type Cause struct {
	Reason  VerdictReason `json:"reason"`
	Message string        `json:"message"`
	// conditionType and conditionReason are those of the condition behind it, which rules match.
	// +optional
	ConditionType string `json:"conditionType,omitempty"`
	// +optional
	ConditionReason string `json:"conditionReason,omitempty"`
}

// StepOverLimit is a step that the Machine had had too often.
type StepOverLimit struct {
	// index is the step's place in the policy, from 0.
	Index       int32             `json:"index"`
	TemplateRef TemplateReference `json:"templateRef"`
	// count is how often.
	Count int32 `json:"count"`
}

// FailedCheck identifies a cause without words.
type FailedCheck struct {
	Reason VerdictReason `json:"reason"`
	// name tells the checks of one reason apart. For a condition it is the type.
	// +optional
	Name string `json:"name,omitempty"`
	// status is that of the condition.
	// +optional
	Status string `json:"status,omitempty"`
	// since is when its timeout began.
	// +optional
	Since metav1.Time `json:"since,omitempty,omitzero"`
}

// StepRecord is one step as it was carried out.
type StepRecord struct {
	// index is the step's place in the policy when it began, from 0.
	// +kubebuilder:validation:Minimum=0
	Index int32    `json:"index"`
	Type  StepType `json:"type"`
	// +optional
	TemplateRef *TemplateReference `json:"templateRef,omitempty"`
	// followedBy names, in an Approval step, the steps that it asks about, and their rule.
	// +optional
	FollowedBy string `json:"followedBy,omitempty"`
	// void is true of an Approval step whose result no longer counts, because its repair was withdrawn.
	// +optional
	Void      bool        `json:"void,omitempty"`
	StartedAt metav1.Time `json:"startedAt"`
	// requestedAt is when the request was made, or the wait for approval began. The step's timeout runs from here.
	// +optional
	RequestedAt metav1.Time `json:"requestedAt,omitempty,omitzero"`
	// +optional
	EndedAt metav1.Time `json:"endedAt,omitempty,omitzero"`
	// +optional
	Result StepResult `json:"result,omitempty"`
}

// Interruptions tells how a step did not run straight through.
type Interruptions struct {
	// repeats counts the times that its mark or request was made again, and repeatedAt is the last of them.
	// +optional
	Repeats int32 `json:"repeats,omitempty"`
	// +optional
	RepeatedAt metav1.Time `json:"repeatedAt,omitempty,omitzero"`
	// pausedSeconds do not count for its timeout. resumedAt is the end of the last pause of the Cluster among them.
	// +optional
	PausedSeconds int32 `json:"pausedSeconds,omitempty"`
	// +optional
	ResumedAt metav1.Time `json:"resumedAt,omitempty,omitzero"`
	// pausedAt is set while its request has the annotation cluster.x-k8s.io/paused.
	// +optional
	PausedAt metav1.Time `json:"pausedAt,omitempty,omitzero"`
}

// HoldRecord is a rule that held a repair.
type HoldRecord struct {
	Rule string `json:"rule"`
	// since is when it first did, and seconds for how long in all.
	Since   metav1.Time `json:"since"`
	Seconds int32       `json:"seconds"`
}

// StepResult tells how a step ended.
// +kubebuilder:validation:Enum=Recovered;MachineDeleted;TimedOut;ProviderGaveUp;ProviderStopped;HandedToOwner;Withdrawn;Approved
type StepResult string

// The results of a step.
const (
	StepRecovered       StepResult = "Recovered"
	StepMachineDeleted  StepResult = "MachineDeleted"
	StepTimedOut        StepResult = "TimedOut"
	StepProviderGaveUp  StepResult = "ProviderGaveUp"
	StepProviderStopped StepResult = "ProviderStopped"
	StepHandedToOwner   StepResult = "HandedToOwner"
	StepWithdrawn       StepResult = "Withdrawn"
	StepApproved        StepResult = "Approved"
)

// ApprovalNeed tells whether a repair's Approval steps go on without an answer.
// +kubebuilder:validation:Enum=TimesOut;Required
type ApprovalNeed string

// What a repair may need. One Approval without a timeout makes an answer required.
const (
	ApprovalTimesOut ApprovalNeed = "TimesOut"
	ApprovalRequired ApprovalNeed = "Required"
)

// Outcome tells how a repair ended.
// +kubebuilder:validation:Enum=Recovered;Replaced;Withdrawn;GaveUp
type Outcome string

// The outcomes of a repair.
const (
	OutcomeRecovered Outcome = "Recovered"
	OutcomeReplaced  Outcome = "Replaced"
	OutcomeWithdrawn Outcome = "Withdrawn"
	OutcomeGaveUp    Outcome = "GaveUp"
)

// Relapse records that the repaired Machine, or its replacement, failed too soon.
type Relapse struct {
	At metav1.Time `json:"at"`
	// inARow counts the pool's relapses since its last lasting repair, this one included.
	InARow int32 `json:"inARow"`
	// retryAfter is the end of the pool's back-off.
	RetryAfter metav1.Time `json:"retryAfter"`
	// stopped is true when this relapse reached the retry limit.
	// +optional
	Stopped bool `json:"stopped,omitempty"`
	// poolTemplate is a digest of the pool's template at the time.
	// +optional
	PoolTemplate string `json:"poolTemplate,omitempty"`
}

// MachineRemediationList is a list of MachineRemediation.
// +kubebuilder:object:root=true
type MachineRemediationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MachineRemediation `json:"items"`
}
