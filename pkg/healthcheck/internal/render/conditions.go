package render

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Each function here returns one condition of a MachineHealthCheck.

func condition(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message}
}

func pausedCondition(p *plan.Plan, h *verdict.HealthCheck, marker string, warnings []warning) metav1.Condition {
	// The stored condition is the only trace of a pause until the records have it.
	if !p.Paused && !h.Paused && (!h.WasPaused() || !slices.ContainsFunc(p.History.Records, repair.CountsPause)) {
		return condition(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason, marker)
	}
	lines := []string{marker}
	if p.Paused {
		lines = append(lines, "The Cluster has spec.paused set")
	}
	if h.Paused {
		lines = append(lines, "Annotated "+clusterv1.PausedAnnotation+PauseTerms(h.Object))
	}
	for _, w := range warnings {
		lines = append(lines, w.message)
	}
	return condition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason, strings.Join(lines, "\n"))
}

func allowedCondition(p *plan.Plan, h *verdict.HealthCheck) metav1.Condition {
	const allowed = clusterv1.MachineHealthCheckRemediationAllowedCondition
	switch {
	case h.Problem != nil:
		return condition(allowed, metav1.ConditionFalse, h.Problem.Reason, h.Problem.Message)
	case p.Annotated:
		return condition(allowed, metav1.ConditionFalse, v1beta1.ClusterPausedReason, "No repair starts while the Cluster has the annotation "+clusterv1.PausedAnnotation)
	case h.PolicyPause.Holds(p.Now):
		return condition(allowed, metav1.ConditionFalse, v1beta1.PolicyPausedReason, fmt.Sprintf("No repair starts while %s is paused%s", rpol.Title(h.PausePolicy.Name), PauseTerms(h.PausePolicy)))
	case p.Standby != "":
		return condition(allowed, metav1.ConditionFalse, v1beta1.StandingByReason, p.Standby)
	case p.Unreachable:
		return condition(allowed, metav1.ConditionFalse, v1beta1.WorkloadClusterUnreachableReason, "No repair starts while the workload cluster cannot be reached")
	case h.TooManyUnhealthy:
		field, v1beta1Field := h.LimitField()
		return condition(allowed, metav1.ConditionFalse, clusterv1.MachineHealthCheckTooManyUnhealthyReason,
			fmt.Sprintf("No repair starts: %s for %s (%s in v1beta1).\n%s", h.Breaker.Excess(), field, v1beta1Field, h.Breaker))
	case h.Outages[timers.WholeCluster] != verdict.Outage{}:
		outage := h.Outages[timers.WholeCluster]
		return condition(allowed, metav1.ConditionFalse, v1beta1.ClusterOutageReason,
			fmt.Sprintf("No repair starts: %d of the Cluster's %d Machines under its policy have failed or are pending, which has reached breaker.cluster", outage.Unhealthy, outage.Total))
	}
	return condition(allowed, metav1.ConditionTrue, clusterv1.MachineHealthCheckRemediationAllowedReason, "")
}

func healthCondition(p *plan.Plan, h *verdict.HealthCheck, warnings []warning) metav1.Condition {
	some := func(states ...health.State) bool {
		return slices.ContainsFunc(h.Machines, func(m *verdict.Machine) bool { return slices.Contains(states, m.StateUnder(h.HealthCheck)) })
	}
	status, reason, lead := metav1.ConditionUnknown, v1beta1.NotCheckedReason, ""
	switch {
	case len(h.Machines) == 0 && h.Problem != nil:
		lead = h.Problem.Message
	case len(h.Machines) == 0:
		reason, lead = v1beta1.NoTargetsReason, "No Machine matches the selector "+text.Line(h.Selector.String(), 500)
	case some(health.Failed):
		status, reason = metav1.ConditionFalse, v1beta1.MachinesFailedReason
	case p.Unreachable:
	case some(health.Starting, health.Pending, health.Deleting):
		reason = v1beta1.MachinesPendingReason
	case some(health.Healthy):
		status, reason = metav1.ConditionTrue, v1beta1.MachinesHealthyReason
	default:
		reason = v1beta1.NoTargetsReason
	}
	return condition(v1beta1.HealthCheckSucceededCondition, status, reason, strings.TrimSpace(lead+"\n"+summary(p, h, warnings)))
}

func reachableCondition(p *plan.Plan) metav1.Condition {
	const reachable = v1beta1.WorkloadClusterReachableCondition
	switch {
	case p.Snapshot.Cluster == nil:
		return condition(reachable, metav1.ConditionUnknown, v1beta1.ClusterNotFoundReason, "")
	case p.Unreachable:
		return condition(reachable, metav1.ConditionFalse, p.LinkReason, p.LinkMessage)
	case !p.Initialized:
		return condition(reachable, metav1.ConditionUnknown, v1beta1.ControlPlaneNotInitializedReason, "No Node is checked until the control plane is initialized")
	case p.Snapshot.Workload.Watch != nil && p.Snapshot.Workload.Watch.Silent:
		return condition(reachable, metav1.ConditionTrue, v1beta1.ReachableReason, "The watch on Nodes delivers no events, so they are listed every 30 s: look for a proxy that buffers")
	}
	return condition(reachable, metav1.ConditionTrue, v1beta1.ReachableReason, "")
}

func enforcedCondition(p *plan.Plan, h *verdict.HealthCheck) metav1.Condition {
	status, reason, message := metav1.ConditionTrue, v1beta1.EnforcedReason, rpol.Title(h.Policy.Name)+" is in force"
	switch invalid, err := verdict.InvalidPolicy(p.Cluster.Cluster, h.HealthCheck); {
	case err != nil:
		status, reason, message = metav1.ConditionFalse, v1beta1.InvalidPolicyReason, fmt.Sprintf("%s holds all repairs: %v", rpol.Title(invalid), err)
	case h.Observes():
		reason, message = v1beta1.ObservingReason, message+", and only observes: nothing is repaired"
	case h.PolicyPause.Holds(p.Now) && h.PausePolicy == h.Policy:
		reason, message = v1beta1.PolicyPausedReason, message+", and is paused"+PauseTerms(h.Policy)+": nothing is repaired"
	case h.PolicyPause.Holds(p.Now):
		reason, message = v1beta1.PolicyPausedReason, message+", and "+rpol.Title(h.PausePolicy.Name)+" is paused"+PauseTerms(h.PausePolicy)+": nothing is repaired"
	}
	var overridden []string
	for _, other := range h.Overridden {
		overridden = append(overridden, other.Name)
	}
	if len(overridden) > 0 {
		message += "; it overrides " + strings.Join(text.First(overridden, 3), ", ")
	}
	message = strings.Join(append([]string{message}, fleetLines(p, h)...), "\n")
	if len(h.Rules.Steps)+len(h.Rules.Rules) > 0 {
		message = strings.Join(append([]string{message}, templateProblems(p, h)...), "\n")
	}
	return condition(v1beta1.PolicyEnforcedCondition, status, reason, message)
}

func heldCondition(p *plan.Plan, h *verdict.HealthCheck) metav1.Condition {
	held, reason := heldBy(p, h), hold.RetryStopped
	lines := fateLines(p, h, held)
	for _, r := range Stops(p, h) {
		lines = append(lines, "* "+describeStop(r))
	}
	if len(lines) == 0 {
		return condition(v1beta1.RemediationHeldCondition, metav1.ConditionFalse, v1beta1.NothingHeldReason, "")
	}
	if len(held) > 0 {
		reason = p.Hold(held[0]).Rule.Name
	}
	return condition(v1beta1.RemediationHeldCondition, metav1.ConditionTrue, reason, strings.Join(lines, "\n"))
}
