package hold

import (
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
)

// Rules is the table of all holds, each with a file of its own. The first that applies is the one that is shown.
// `make generate` copies the table into docs/troubleshooting.md, and the rules that need a person into the alerts.
var Rules = []Rule{
	{Name: "OutOfSteps", find: outOfSteps, states: []repair.State{repair.GaveUp, repair.NoStepApplies}, NeedsPerson: true, Command: Resume,
		LiftedBy: "a person, or the Machine's recovery", Remedy: "repair it by hand, or run `kubectl mhc resume MACHINE` to begin again"},
	{Name: "InvalidConfiguration", find: invalidConfiguration, WithdrawsMark: true, NeedsPerson: true,
		LiftedBy: "a valid selector, limit or policy", Remedy: "fix what the condition `RemediationAllowed` names"},
	{Name: "Breaker", find: tooManyUnhealthy, WithdrawsMark: true, NeedsPerson: true, OwnAlert: "MHCBreakerTripped", Command: EditHealthCheck, Announce: Elsewhere,
		LiftedBy: "fewer unhealthy Machines", Remedy: "look for a common cause, such as the network. Otherwise raise the limit, or annotate Machines that are known to be down with `cluster.x-k8s.io/skip-remediation`"},
	{Name: "FailureDomain", find: failureDomainOutage, WithdrawsMark: true, NeedsPerson: true, Command: EditPolicy,
		LiftedBy: "the zone's return", Remedy: "bring the zone back, or raise `breaker.failureDomain` if it is lost for good"},
	{Name: "UpdateGrace", find: inPlaceUpdate, WithdrawsMark: true, Command: EditPolicy,
		LiftedBy: "the end of the update, or of its grace", Remedy: "wait, or shorten `detection.updateGraceSeconds`"},
	{Name: "StandingBy", find: standingBy, NeedsPerson: true,
		LiftedBy: "an instance that can take the Cluster", Remedy: "bring the Cluster back into a scope, remove the unsupported field, or delete the policy to hand it back"},
	{Name: "WorkloadClusterUnreachable", find: workloadClusterUnreachable, NeedsPerson: true, OwnAlert: "MHCClusterUnreachable",
		LiftedBy: "the connection's return", Remedy: "fix what the condition `WorkloadClusterReachable` names"},
	{Name: "WorkloadClusterUnverified", find: workloadClusterUnverified, WithdrawsMark: true, NeedsPerson: true, Announce: AsBlocked,
		LiftedBy: "a Node that belongs to a Machine", Remedy: "check the kubeconfig Secret. If all Nodes are really gone, run `kubectl mhc remediate MACHINE`"},
	{Name: "Restoring", find: restoring,
		LiftedBy: "the rest of the backup, or time", Remedy: "wait, or restore the RemediationPolicy"},
	{Name: "WriteRefused", find: writeRefused, NeedsPerson: true, Announce: AsBlocked,
		LiftedBy: "the API server or a webhook accepting a write", Remedy: "read the message, and check the core manager"},
	{Name: "RetryStopped", find: retryStopped, FreesSlot: true, NeedsPerson: true, OwnAlert: "MHCRetryStopped", Command: Resume,
		LiftedBy: "a person, or a new pool template", Remedy: "fix the image, or run `kubectl mhc resume MACHINE`"},
	{Name: "RetryBackoff", find: retryBackoff, Command: Resume,
		LiftedBy: "time, or a new pool template", Remedy: "wait, or run `kubectl mhc resume MACHINE`"},
	{Name: "Cooldown", find: cooldown, Command: EditPolicy,
		LiftedBy: "time", Remedy: "wait, or shorten `breaker.cooldownSeconds`"},
	{Name: "RequestNotGone", find: requestNotGone, NeedsPerson: true, Announce: AsNormal,
		LiftedBy: "the end of the last request's finalizers", Remedy: "wait a minute, and then look at the remediator"},
	{Name: TemplateUnavailable, find: templateUnavailable, NeedsPerson: true, Announce: AsBlocked,
		LiftedBy: "the template, its CRD, or rights on it", Remedy: "create the template, or fix `templateRef` or the rights on its kind"},
	{Name: RequestRefused, find: requestRefused, states: []repair.State{repair.Queued, repair.RequestsUnreadable}, NeedsPerson: true, Announce: AsBlocked,
		LiftedBy: "the request's CRD, or rights on it", Remedy: "fix what the message names; the repair then starts within seconds"},
	{Name: "ControlPlaneRequestOpen", find: controlPlaneRequestOpen,
		LiftedBy: "the end of another control-plane Machine's request", Remedy: "wait, or run `kubectl mhc explain` on that Machine"},
	{Name: "MaxInFlight", find: maxInFlight, Command: EditPolicy, Announce: AsNormal,
		LiftedBy: "the end of another repair", Remedy: "wait, or raise `pace.maxInFlight`"},
}
