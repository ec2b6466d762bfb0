package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

const recentRepairs = 3

// summary writes the message of a MachineHealthCheck's HealthCheckSucceeded. It is read at night, so
// it leads with what has failed, and gives a cause that many Machines share once.
func summary(p *plan.Plan, h *verdict.HealthCheck, warnings []warning) string {
	inState := map[health.State][]*verdict.Machine{}
	var recovering []*verdict.Machine
	for _, m := range h.Machines {
		if p.Repairs[m.Index].State == repair.Recovering {
			recovering = append(recovering, m)
		}
		if state := m.StateUnder(h.HealthCheck); state != health.Healthy {
			inState[state] = append(inState[state], m)
		}
	}
	var lines []string
	if p.Unreachable {
		lines = append(lines, "Nodes cannot be read, so earlier verdicts are kept.")
	}
	return strings.Join(slices.Concat(lines,
		failedSection(p, h, inState[health.Failed]),
		waitingSection(p, h, "Pending", inState[health.Pending]),
		section("Warnings", warnings, func(w warning) string { return w.message }),
		reportedSection(h),
		section("Recovering", recovering, func(m *verdict.Machine) string { return m.Name + ": " + Repair(p, m) }),
		waitingSection(p, h, "Starting", inState[health.Starting]),
		deletingSection(inState[health.Deleting]),
		section("Not checked", inState[health.Excluded], func(m *verdict.Machine) string { return m.Name + ": " + describeExclusion(m) }),
		section("Latest repairs", latestRepairs(p, h), func(r *record.Record) string { return describeRecord(p, r) }),
	), "\n")
}

// section words only the items that it shows.
func section[T any](title string, items []T, describe func(T) string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{title + ":"}
	for _, item := range items[:min(len(items), maxListed)] {
		lines = append(lines, "* "+text.Cut(describe(item), maxLine))
	}
	if len(items) > maxListed {
		lines = append(lines, fmt.Sprintf("* and %d more", len(items)-maxListed))
	}
	return lines
}

func failedSection(p *plan.Plan, h *verdict.HealthCheck, failed []*verdict.Machine) []string {
	groups, others := groupBy(failed, func(m *verdict.Machine) string { return sharedCause(causesUnder(m, h)[0]) })
	var lines []string
	for _, g := range groups {
		var since time.Time
		for _, m := range g.machines {
			since = instant.Earliest(since, causesUnder(m, h)[0].Since)
		}
		headline := fmt.Sprintf("%d Machines have failed: %s", len(g.machines), g.shared)
		if !since.IsZero() {
			headline += ", the first since " + text.Time(since)
		}
		lines = slices.Concat(lines, wrap(headline+"."), wrap("What to do: "+whatToDo(p, h, g.machines)+"."), fateLines(p, h, g.machines))
	}
	return append(lines, section("Failed", others, func(m *verdict.Machine) string {
		return m.Name + ": " + describeCauses(causesUnder(m, h)) + "; " + describeFate(p, m, h)
	})...)
}

// whatToDo goes by the first hold that needs a person, else by the first hold.
func whatToDo(p *plan.Plan, h *verdict.HealthCheck, failed []*verdict.Machine) string {
	if h.Paused {
		return "repair them by hand, or run kubectl mhc resume mhc/" + h.Name
	}
	if h.Observes() {
		return "repair them by hand, or set the mode of " + rpol.Title(h.Policy.Name) + " to Enforce"
	}
	var rule *hold.Rule
	for _, m := range failed {
		if held := p.Hold(m); held != nil && (rule == nil || held.Rule.NeedsPerson && !rule.NeedsPerson) {
			rule = held.Rule
		}
	}
	stop := "If a repair cannot cure this, annotate this MachineHealthCheck with " + clusterv1.PausedAnnotation
	if rule == nil {
		return "look for a common cause. " + stop
	}
	remedy := strings.ReplaceAll(rule.Remedy, "`", "")
	if !rule.NeedsPerson {
		remedy += ". " + stop
	}
	return remedy
}

// fateLines tells what becomes of failed Machines, once for those that fare alike.
func fateLines(p *plan.Plan, h *verdict.HealthCheck, failed []*verdict.Machine) []string {
	groups, others := groupBy(failed, func(m *verdict.Machine) string { return sharedFate(p, m, h) })
	var lines []string
	for _, g := range groups {
		// Holds of one rule may each name a time or a record of their own.
		if fate := describeFate(p, g.machines[0], h); !slices.ContainsFunc(g.machines, func(m *verdict.Machine) bool { return describeFate(p, m, h) != fate }) {
			g.shared = fate
		}
		lines = slices.Concat(lines, wrap(fmt.Sprintf("* %d Machines: %s", len(g.machines), g.shared)), nameLines(g.machines))
	}
	for _, m := range others[:min(len(others), minGroup)] {
		lines = append(lines, "* "+text.Cut(m.Name+": "+describeFate(p, m, h), maxLine))
	}
	if rest := others[min(len(others), minGroup):]; len(rest) > 0 {
		lines = slices.Concat(lines, []string{fmt.Sprintf("* and %d more; ask kubectl mhc explain", len(rest))}, nameLines(rest))
	}
	return lines
}

// waitingSection lists a Machine that still has a repair by itself.
func waitingSection(p *plan.Plan, h *verdict.HealthCheck, title string, waiting []*verdict.Machine) []string {
	groups, others := groupBy(waiting, func(m *verdict.Machine) string {
		switch first, doubts := waitOf(m, h); {
		case Repair(p, m) != "":
			return ""
		case first != nil && len(doubts) == 0:
			return sharedCause(*first)
		}
		return describeWait(p, m, h)
	})
	var lines []string
	for _, g := range groups {
		var deadline time.Time
		for _, m := range g.machines {
			if first, doubts := waitOf(m, h); first != nil && len(doubts) == 0 {
				deadline = instant.Earliest(deadline, first.Deadline)
			}
		}
		headline := fmt.Sprintf("%d Machines are %s: %s", len(g.machines), strings.ToLower(title), g.shared)
		if !deadline.IsZero() {
			headline += "; the first fails at " + text.Time(deadline)
		}
		lines = slices.Concat(lines, wrap(headline+"."), nameLines(g.machines))
	}
	return append(lines, section(title, others, func(m *verdict.Machine) string { return m.Name + ": " + describeWait(p, m, h) })...)
}

func reportedSection(h *verdict.HealthCheck) []string {
	say := func(m *verdict.Machine) string { return describeCauses(m.AssessmentBy(h.HealthCheck).Reported) }
	groups, others := groupBy(reportedUnder(h), say)
	var lines []string
	for _, g := range groups {
		lines = slices.Concat(lines, wrap(fmt.Sprintf("%d Machines are not repaired for this: %s.", len(g.machines), g.shared)), nameLines(g.machines))
	}
	return append(lines, section("Only reported", others, func(m *verdict.Machine) string { return m.Name + ": " + say(m) })...)
}

func deletingSection(deleting []*verdict.Machine) []string {
	if len(deleting) < minGroup {
		return section("Deleting", deleting, func(m *verdict.Machine) string { return m.Name + ": it waits for " + deletionBlockers(m) })
	}
	return append([]string{fmt.Sprintf("%d Machines are being deleted.", len(deleting))}, nameLines(deleting)...)
}

func latestRepairs(p *plan.Plan, h *verdict.HealthCheck) []*record.Record {
	var latest []*record.Record
	for _, r := range slices.Backward(p.History.Records) {
		if len(latest) < recentRepairs && r.HealthCheck == h.Name && !p.Pruned[r] && (!r.Open() || p.History.Deleted(r)) {
			latest = append(latest, r)
		}
	}
	return latest
}
