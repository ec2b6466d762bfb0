package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Evidence is one result of a check, for `kubectl mhc explain`. healthcheck.Evidence describes the fields.
type Evidence struct {
	Check, Result, Evidence string
	Deadline                time.Time
}

// EvidenceOf lists what fails, then what is running, then the rest.
func EvidenceOf(m *input.Machine, h *input.HealthCheck) []Evidence {
	results := check.Run(m, h)
	order := map[check.Status]int{check.Failing: -2, check.Pending: -1}
	slices.SortStableFunc(results, func(a, b check.Result) int {
		if order[a.Status] < 0 && a.Status == b.Status {
			return check.ByReason(a, b)
		}
		return order[a.Status] - order[b.Status]
	})
	var all []Evidence
	for _, r := range results {
		e := Evidence{Check: cmp.Or(r.Condition(r.Listed), r.Name, string(r.Reason)), Result: "passed", Evidence: cmp.Or(r.Evidence, r.Message), Deadline: r.Deadline}
		switch {
		case r.Status == check.Failing:
			e.Result = "failed"
		case r.Status == check.Pending:
			e.Result = "running"
		case r.Status == check.Reported || r.Warning != "":
			e.Result = "reported"
		case r.Field == check.PlannedWorkField:
			e.Result, e.Deadline = "running", r.Changes
		case r.Listed != "" && pitfall.Status(r.Listed) != "":
			e.Result, e.Evidence = "unknown", fmt.Sprintf("%s, and is never %s, which is listed", r.Condition(observed(m, r)), r.Listed)
		case r.Listed != "":
			e.Evidence = fmt.Sprintf("%s, not %s (which fails after %s)", r.Condition(observed(m, r)), r.Listed, r.Timeout)
			// Another entry has that status, and has said so.
			if slices.ContainsFunc(results, func(other check.Result) bool {
				return other.Key == r.Key && other.Status >= check.Reported && other.Listed == r.Observed && r.Listed != r.Observed
			}) {
				e.Evidence = fmt.Sprintf("%s (%s would fail after %s)", r.Condition("not "+r.Listed), r.Listed, r.Timeout)
			}
			if r.Status == check.Unknown || r.Observed == r.Listed || m.Cluster.Unreachable {
				e.Result, e.Evidence = "unknown", fmt.Sprintf("%s (%s fails after %s)", r.Condition(observed(m, r)), r.Listed, r.Timeout)
			}
		case r.Status == check.Unknown || r.Problem != "":
			e.Result = "unknown"
		}
		if e.Evidence != "" {
			all = append(all, e)
		}
	}
	starting := slices.ContainsFunc(results, func(r check.Result) bool { return r.Reason == check.NodeStartupTimeout && r.Status != check.Clear })
	if m.Node != nil && !starting {
		all = append(all, Evidence{Check: "NodeExists", Result: "passed", Evidence: "Its Node has registered, and exists"})
	}
	return all
}

func observed(m *input.Machine, r check.Result) string {
	if m.Cluster.Unreachable && r.Reason == check.UnhealthyNode {
		return "unreadable"
	}
	return cmp.Or(r.Observed, "absent")
}

// Command returns the command that answers a hold, and what it is for.
func Command(p *plan.Plan, m *verdict.Machine, held hold.Hold) (purpose, command string) {
	ofFleet := false
	switch {
	case held.Rule.Command == hold.Resume && held.Record != "":
		purpose, command = "To try again now", "mhc resume machine/"+m.Name
	case held.Rule.Command == hold.Approve:
		purpose, command = "To see what follows, and approve it", "mhc approve "+m.Name
	case held.Rule.Command == hold.ResumePolicy && m.By.Policy != nil:
		name := cmp.Or(m.PausedPolicy(p.Cluster), m.By.Policy).Name
		purpose, command, ofFleet = "To end the pause", "mhc resume "+rpol.Argument(name), strings.HasPrefix(name, rpol.FleetPrefix)
	case held.FleetPolicy != "":
		purpose, command, ofFleet = "To see what has the slots, and who waits", "describe fleetremediationpolicy "+held.FleetPolicy, true
	case held.Rule.Command == hold.EditHealthCheck:
		purpose, command = "Look for a common cause first. To change the limit", "edit machinehealthcheck "+m.By.Name
	case held.Rule.Command != hold.Describe && m.By.Policy != nil:
		kind, name := rpol.Split(m.By.Policy.Name)
		purpose, command, ofFleet = "To change that rule", "edit "+strings.ToLower(kind)+" "+name, name != m.By.Policy.Name
	default:
		purpose, command = "For more", "describe machinehealthcheck "+m.By.Name
	}
	if held.Rule.LookFor != "" {
		purpose = "Look for " + held.Rule.LookFor + " first. " + purpose
	}
	if !ofFleet {
		command += " -n " + m.Object.Namespace
	}
	return purpose, "kubectl " + command
}
