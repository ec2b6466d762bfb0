package repair

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Repairs are kept this long in a Cluster that has left our scope, for another instance to take them over.
const takeoverTime = 30 * time.Second

// Event is what a Machine's verdict means for its repair.
type Event string

// The events.
const (
	// Untouchable is a Machine that is being deleted, that was never ours, or whose Cluster is paused.
	Untouchable Event = "Untouchable"
	// Excluded is annotated to be skipped or paused. For the next three, no MachineHealthCheck acts any more.
	Excluded   Event = "Excluded"
	Paused     Event = "Paused"
	Observed   Event = "Observed"
	Deselected Event = "Deselected"
	// Unattended has a repair that nobody is left to end.
	Unattended Event = "Unattended"
	// Held has a mark that waits for its owner, under a hold that withdraws marks.
	Held Event = "Held"
	// PolicyPaused has a repair under a policy that is paused. Its verdict goes on.
	PolicyPaused Event = "PolicyPaused"

	// NewlyHealthy has not been so for recovery.healthyForSeconds yet.
	NewlyHealthy Event = "NewlyHealthy"
	// NewlyHealthyInPause is that under a paused policy.
	NewlyHealthyInPause Event = "NewlyHealthyInPause"
	Healthy             Event = "Healthy"
	// CauseGone is pending or starting for reasons of its own, and Undecided may still have its old fault.
	CauseGone Event = "CauseGone"
	Undecided Event = "Undecided"
	Failed    Event = "Failed"
)

// restsOnNode is false for an event that a person or a limit brings about, whatever the Node says.
func (e Event) restsOnNode() bool {
	return !slices.Contains([]Event{Excluded, Paused, Observed, Deselected, Unattended, Held, PolicyPaused}, e)
}

// eventOf returns the event and, for one that ends a repair, why. held is the message of a hold that withdraws marks.
func eventOf(c *verdict.Cluster, r Repair, held string) (Event, string) {
	if held == "" && (r.State == Marked || r.State == UnrecordedMark) && !markHasStep(r) {
		held = "its steps do not lead to a mark any more"
	}
	switch m := r.Machine; {
	// A paused Cluster stops owners too, and `clusterctl move` counts on nobody writing.
	case c.Paused || m.Deleting:
		return Untouchable, ""
	case c.Restoring() && !r.Marked() && m.State != health.Healthy && m.State != health.Failed && m.State != health.Excluded:
		return Undecided, ""
	case m.By == nil:
		return uncheckedEvent(r)
	case m.State == health.Healthy && r.Record.Open() && !c.Reached(provenAt(r.Record, m.By.Policy)):
		if m.PausedPolicy(c) != nil {
			return NewlyHealthyInPause, "the Machine is healthy again"
		}
		return NewlyHealthy, "the Machine is healthy again"
	case m.State == health.Healthy:
		return Healthy, "the Machine is healthy again"
	case (r.Record.Open() || r.Request() != nil) && !c.Restoring() && m.PausedPolicy(c) != nil:
		return PolicyPaused, fmt.Sprintf("%s is paused", rpol.Title(m.PausedPolicy(c).Name))
	case m.Undecided && unattended(c, r) != "":
		return Unattended, unattended(c, r)
	case (m.Undecided || m.State == health.Failed) && held != "" && (r.State == Marked || r.State == UnrecordedMark):
		return Held, held
	case m.State == health.Failed:
		return Failed, ""
	case m.Undecided || !hasHandoff(r):
		return Undecided, ""
	}
	return CauseGone, "the cause of the repair has gone"
}

// hasHandoff is false between steps and at an Approval, where a repair keeps its place: a slow reboot would start it over for ever.
func hasHandoff(r Repair) bool {
	return r.Marked() || r.Request() != nil || r.Record.StepOpen() && !r.Record.AtApproval() || r.Machine.HasMark && !r.Record.Open()
}

func uncheckedEvent(r Repair) (Event, string) {
	switch m, paused := r.Machine, slices.IndexFunc(r.Machine.HealthChecks, (*input.HealthCheck).WouldAct); {
	case m.State == health.Excluded:
		return Excluded, "the Machine has the annotation " + m.Exclusion
	case paused >= 0:
		return Paused, fmt.Sprintf("MachineHealthCheck %s is paused", m.HealthChecks[paused].Name)
	case len(m.HealthChecks) > 0:
		return Observed, fmt.Sprintf("MachineHealthCheck %s only observes", m.HealthChecks[0].Name)
	// A mark that has no record is another controller's.
	case r.Record.Open() || r.Record.GaveUp() || m.StoredUnhealthy && !m.HasMark && (m.RequestCondition == nil || m.RequestCondition.Reason != clusterv1.MachineExternallyRemediatedWaitingForRemediationReason):
		return Deselected, "no MachineHealthCheck selects the Machine any more"
	}
	return Untouchable, ""
}

func unattended(c *verdict.Cluster, r Repair) string {
	if r.Record.Open() {
		if h := c.HealthCheck(r.Record.HealthCheck); h != nil && !h.Acts() {
			return fmt.Sprintf("MachineHealthCheck %s is paused, or only observes", h.Name)
		}
	}
	if deadline := TakeoverDeadline(c, r.Machine.By); !deadline.IsZero() && c.Reached(deadline) {
		return "no instance has the Cluster in its scope, so a recovery would go unseen"
	}
	return ""
}

// TakeoverDeadline returns until when the repairs of a Cluster that has left our scope wait for another instance, or zero.
func TakeoverDeadline(c *verdict.Cluster, h *verdict.HealthCheck) time.Time {
	if link := h.Stored(v1beta1.WorkloadClusterReachableCondition); c.Unreachable && c.Standby != "" && link.Reason == v1beta1.StandingByReason {
		return link.LastTransitionTime.Add(takeoverTime)
	}
	return time.Time{}
}
