// Package healthcheck says what should happen. Decide is pure: it has no client, no clock and no logger.
package healthcheck

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Options are the settings of the operator that bear on a decision.
type Options struct {
	// Marker begins the message of each Paused condition.
	Marker string
	// Standby, when set, is the reason why no repair may start.
	Standby string
	// Finished records are pruned beyond this age and this number. Zero keeps them.
	HistoryMaxAge   time.Duration
	HistoryMaxCount int
}

// Plan is the decision about one Cluster.
type Plan struct {
	// Needs lists live reads. Until there are none, the rest of the Plan is only a forecast.
	Needs targets.Needs
	// HealthChecks and Machines are sorted by name.
	HealthChecks []*CheckPlan
	Machines     []*MachinePlan
	// Unreachable is true when Nodes are needed and cannot be read, and Distrusted when those that were read may be another cluster's.
	Unreachable, Distrusted bool
	// Protection, when set, is why the built-in controller must not get the Cluster: it would pass over something that we honour.
	Protection string
	// Records are the changes to records that start nothing.
	Records []RecordChange
	// KeptForStepLimits names the records that would be pruned, but for the limits of their own Machine's steps. They bear on no other Machine.
	KeptForStepLimits []string
	// WakeAt is the next instant at which time alone changes anything, or zero.
	WakeAt time.Time
	// Recheck, when not zero, is how soon to read requests, templates and pools again. They are not watched.
	Recheck time.Duration
}

// State is what the checks make of a Machine.
type State string

// The states of a Machine.
const (
	Healthy State = "Healthy"
	// Starting has no Node yet.
	Starting State = "Starting"
	// Pending has a timeout running, or cannot be called healthy yet.
	Pending  State = "Pending"
	Failed   State = "Failed"
	Deleting State = "Deleting"
	// Unknown cannot be checked, because its Node cannot be read.
	Unknown State = "Unknown"
	// Excluded is paused or skipped.
	Excluded State = "Excluded"
	// Unchecked is selected by no MachineHealthCheck that acts.
	Unchecked State = "Unchecked"
)

// Finding is a check that matches a Machine.
type Finding struct {
	Reason v1beta1.VerdictReason `json:"reason"`
	// Check names a condition check as CheckName does. It is empty for the other checks.
	Check    string    `json:"check,omitempty"`
	Message  string    `json:"message"`
	Since    time.Time `json:"since,omitzero"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// Assessment is the result of one MachineHealthCheck's checks on one Machine.
type Assessment struct {
	HealthCheck string `json:"healthCheck"`
	State       State  `json:"state"`
	// Causes have reached their deadline, the weightiest first. Running ones have not.
	Causes  []Finding `json:"causes,omitempty"`
	Running []Finding `json:"running,omitempty"`
	// Reported are the faults that a policy's rule only reports.
	Reported []Finding `json:"reported,omitempty"`
	// Doubt tells why the Machine is neither failed nor healthy, if no timeout does.
	Doubt string `json:"doubt,omitempty"`

	machine     *input.Machine
	healthCheck *input.HealthCheck
}

// Rule names what holds a repair back.
type Rule string

// Some of the rules. docs/troubleshooting.md lists all.
const (
	HeldByBreaker       Rule = "Breaker"
	HeldByConfiguration Rule = "InvalidConfiguration"
	HeldByLink          Rule = "WorkloadClusterUnreachable"
	HeldByStandby       Rule = "StandingBy"
	HeldByUpdate        Rule = "UpdateGrace"
	HeldByFailureDomain Rule = "FailureDomain"
	HeldByCooldown      Rule = "Cooldown"
	HeldByMaxInFlight   Rule = "MaxInFlight"
	HeldByBackoff       Rule = "RetryBackoff"
	HeldByRetryLimit    Rule = "RetryStopped"
	HeldByOutOfSteps    Rule = "OutOfSteps"
	HeldByControlPlane  Rule = "ControlPlaneRequestOpen"
	HeldByOldRequest    Rule = "RequestNotGone"
	HeldByTemplate      Rule = "TemplateUnavailable"
	HeldByRequest       Rule = "RequestRefused"
	HeldByWrite         Rule = "WriteRefused"
	HeldByApproval      Rule = "Approval"
	HeldByClusterOutage Rule = "ClusterOutage"
	HeldByFleetRate     Rule = "FleetRateLimit"
	HeldByFleetInFlight Rule = "FleetMaxInFlight"
)

// Hold is the reason why a failed Machine's repair waits.
type Hold struct {
	Rule Rule `json:"rule"`
	// Message ends with what lifts the hold.
	Message string `json:"message"`
	// Until is zero when time alone does not lift it.
	Until time.Time `json:"until,omitzero"`
	// Record names the MachineRemediation on which the resume annotation lifts it.
	Record string `json:"record,omitempty"`
	// Command is the kubectl command that answers it, and Purpose what that is for.
	Purpose, Command string `json:"-"`
}

// MachinePlan is the decision about one Machine.
type MachinePlan struct {
	Machine *clusterv1.Machine
	Node    *corev1.Node
	State   State
	// Assessments has one entry for each MachineHealthCheck that selects the Machine.
	Assessments []Assessment
	// Causes is not empty when the Machine has failed, even while it is being deleted.
	Causes []Finding
	// RepairedBy names the MachineHealthCheck under whose breaker and policy it is repaired.
	RepairedBy string
	// Repair tells how far a repair under way has come.
	Repair string
	// RepairStates are those that the repair has passed through in this decision, for logs. A Machine that stays Idle has none.
	RepairStates []string
	// StepsLeft are those that a failed Machine has still to go through, the present one included.
	StepsLeft []v1beta1.Step
	// PolicyRule names the rule of its policy that they are of, if any.
	PolicyRule string
	// AwaitsApprovalSince is zero unless the first of them is an Approval that has begun. It is also set while Nodes cannot be read.
	AwaitsApprovalSince time.Time
	// OwnerDeletes is true when its owner answers a mark so, and OwnerRefuses while the owner declines the present one.
	OwnerDeletes, OwnerRefuses bool
	// Holds are all that apply, and Hold is the first of them, or nil.
	Hold  *Hold
	Holds []Hold
	// Change is nil when nothing is to be written.
	Change *MachineChange

	failureDomain string
}

// MachineChange is what is to be written for one Machine.
type MachineChange struct {
	Conditions        []metav1.Condition
	V1Beta1Conditions []clusterv1.Condition
	// RemoveConditions go from both lists.
	RemoveConditions  []string
	RemoveAnnotations []string
	DeleteRequests    []targets.Request

	// Start is the step that this change begins.
	Start *Start
	// AfterRecords forbids the change until the Plan's required records are written.
	AfterRecords bool
	// Routine is true when the change starts and stops nothing, and marks nothing unhealthy.
	Routine bool
	Events  []Event
}

// Start is a handoff to the Machine's owner or to an external remediator.
type Start struct {
	Step     v1beta1.Step
	Template targets.Template
	// Record has no Record when the stored one, which is then Recorded, already tells of this step.
	Record   RecordChange
	Recorded *v1beta1.MachineRemediation
	// Due is the deadline that a repair's first step answers. It is zero for later steps.
	Due time.Time
	// Deletes is true when an owner answers the step by deleting the Machine.
	Deletes bool
}

// RecordChange creates, updates or deletes a MachineRemediation.
type RecordChange struct {
	// Stored is nil for a new record, and Record for one to be pruned.
	Stored, Record *v1beta1.MachineRemediation
	// Required is true when a policy's limits depend on the write.
	Required bool
}

// Event is a Kubernetes event to emit once the change that it tells of is written.
type Event struct {
	Warning         bool
	Reason, Message string
}

// CheckPlan is the decision about one MachineHealthCheck.
type CheckPlan struct {
	// Stored is the object as it is, and Desired as it should be.
	Stored, Desired *clusterv1.MachineHealthCheck
	// Policy has the fleet's defaults filled in. A FleetRemediationPolicy that stands in for one is named fleet/NAME.
	Policy *v1beta1.RemediationPolicy
	Paused bool
	// Observes is true when its policy only reports.
	Observes bool
	Breaker  Breaker
	// States counts the selected Machines, and Held their waiting repairs.
	States map[State]int
	Held   map[Rule]int
	// Holds counts the Machines that each rule holds, where Held has only the first rule of each.
	Holds map[Rule]int
	// StoppedPools names those whose repairs did not last, whether or not a Machine waits.
	StoppedPools []string
	// Unrepaired counts, by reason, the Machines in trouble that no rule holds and nothing will repair. Warnings counts those by their reasons.
	Unrepaired, Warnings map[string]int
	// Reported counts the Machines with a fault that a policy's rule only reports, by rule. Affected counts those on which a policy's field has an effect, by field.
	Reported, Affected map[string]int
	// WarningMessages are those of the warnings that need a person, and that no hold tells of.
	WarningMessages []string
	// ExcludedUnhealthy counts the skipped and paused Machines that fail the checks.
	ExcludedUnhealthy int
	// StatusAfterMetadata forbids the status until the metadata is written: the stored
	// status is the only other trace of what starts a cooldown.
	StatusAfterMetadata bool
	// MetadataEvents tell of the change to the metadata, and StatusEvents of that to the status.
	MetadataEvents, StatusEvents []Event
}

// ChangesTimers reports whether Desired has a change to the timers on which decisions depend.
func (c *CheckPlan) ChangesTimers() bool {
	stored, desired := c.Stored.Annotations[v1beta1.ClocksAnnotation], c.Desired.Annotations[v1beta1.ClocksAnnotation]
	return stored != desired && timers.Parse(stored).WithoutHistory().Encode() != timers.Parse(desired).WithoutHistory().Encode()
}
