package v1beta1

// Annotations.
const (
	// PauseUntilAnnotation, beside cluster.x-k8s.io/paused on a Machine, a
	// MachineHealthCheck or a policy of either kind, is the RFC 3339 time at which the pause is removed.
	PauseUntilAnnotation = "healthcheck.cluster.x-k8s.io/pause-until"
	// PauseReasonAnnotation tells colleagues why the object is paused.
	PauseReasonAnnotation = "healthcheck.cluster.x-k8s.io/pause-reason"
	// ResumeAnnotation, with any value on a MachineRemediation, lifts the stop or back-off that it carries.
	ResumeAnnotation = "healthcheck.cluster.x-k8s.io/resume"
	// ApprovedAnnotation, on a Machine whose repair waits at an Approval step, lets that go on. Any value does, but a refusal such as "false".
	ApprovedAnnotation = "healthcheck.cluster.x-k8s.io/approved"
	// ClocksAnnotation is where the operator keeps, on a MachineHealthCheck, the times that no Node holds.
	ClocksAnnotation = "healthcheck.cluster.x-k8s.io/clocks"
	// ClusterAnnotation is where it keeps, on a MachineHealthCheck, which Cluster and which workload cluster that is about.
	ClusterAnnotation = "healthcheck.cluster.x-k8s.io/cluster"
	// LaterFieldsAnnotation is where it keeps those fields of a MachineRemediation that an outdated CRD drops.
	LaterFieldsAnnotation = "healthcheck.cluster.x-k8s.io/later-fields"
)

// UnderWayLabel is on a MachineRemediation that has no outcome yet.
const UnderWayLabel = "healthcheck.cluster.x-k8s.io/under-way"

// HealthCheckSucceededCondition of a MachineHealthCheck explains every Machine that is not plainly healthy.
const HealthCheckSucceededCondition = "HealthCheckSucceeded"

// Reasons of HealthCheckSucceededCondition.
const (
	MachinesHealthyReason = "MachinesHealthy"
	MachinesFailedReason  = "MachinesFailed"
	MachinesPendingReason = "MachinesPending"
	NoTargetsReason       = "NoTargets"
	NotCheckedReason      = "NotChecked"
)

// WorkloadClusterReachableCondition of a MachineHealthCheck tells whether Nodes can be read.
const WorkloadClusterReachableCondition = "WorkloadClusterReachable"

// Reasons of WorkloadClusterReachableCondition.
const (
	ReachableReason                  = "Reachable"
	ControlPlaneNotInitializedReason = "ControlPlaneNotInitialized"
	KubeconfigMissingReason          = "KubeconfigMissing"
	KubeconfigInvalidReason          = "KubeconfigInvalid"
	KubeconfigRefusedReason          = "KubeconfigRefused"
	ConnectionFailedReason           = "ConnectionFailed"
	WrongClusterReason               = "WrongCluster"
)

// Reasons for RemediationAllowed=False, beside Cluster API's TooManyUnhealthy.
const (
	ClusterNotFoundReason            = "ClusterNotFound"
	ClusterPausedReason              = "ClusterPaused"
	PolicyPausedReason               = "PolicyPaused"
	ClusterOutageReason              = "ClusterOutage"
	InvalidSelectorReason            = "InvalidSelector"
	InvalidLimitReason               = "InvalidLimit"
	InvalidPolicyReason              = "InvalidPolicy"
	WorkloadClusterUnreachableReason = "WorkloadClusterUnreachable"
	StandingByReason                 = "StandingBy"
)

// PolicyEnforcedCondition is on a policy of either kind, and on each MachineHealthCheck that one covers.
const PolicyEnforcedCondition = "PolicyEnforced"

// Reasons of PolicyEnforcedCondition, beside InvalidPolicyReason and PolicyPausedReason.
const (
	EnforcedReason   = "Enforced"
	ObservingReason  = "Observing"
	NoMatchReason    = "NoMatch"
	NotClaimedReason = "NotClaimed"
	OverriddenReason = "Overridden"
)

// RemediationHeldCondition of a MachineHealthCheck under a policy lists the repairs that wait.
// When True, its reason is the rule that holds the first of them.
const RemediationHeldCondition = "RemediationHeld"

// NothingHeldReason is the reason of RemediationHeldCondition when it is False.
const NothingHeldReason = "NothingHeld"
