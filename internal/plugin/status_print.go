package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	// Beyond so many, a table of all hides the few that matter.
	maxListedClusters = 20
	// A summary names so many uncovered Machines, and gives so many warnings.
	maxExamples = 10
)

func printStatus(s *session, mgmt *management, report statusReport) {
	if len(report.HealthChecks) == 0 {
		s.notes.line(plain, "No MachineHealthCheck was found %s.", mgmt.where())
	} else {
		printChecks(s, report.HealthChecks)
	}
	printFleetPolicies(s, report.FleetPolicies)
	printUncovered(s, report.Uncovered)
	s.warn(report.Warnings...)
}

// printSummary lists only what needs attention, unless it is asked for all.
func printSummary(s *session, report statusReport, all bool) {
	total := report.Summary
	s.line(plain, "Clusters: %d, of which %d need attention.", total.Clusters, total.ClustersNeedingAttention)
	s.line(plain, "Machines: %d healthy of %d; %d failed, %d pending, %d held; %d excluded, %d uncovered.",
		total.Healthy, total.Expected, total.Failed, total.Pending, total.Held, total.Excluded, total.Uncovered)
	var holds []string
	for _, rule := range slices.Sorted(maps.Keys(total.Holds)) {
		holds = append(holds, fmt.Sprintf("%d by %s", total.Holds[rule], rule))
	}
	if len(holds) > 0 {
		s.line(caution, "Held: %s.", strings.Join(holds, ", "))
	}
	printFleetPolicies(s, report.FleetPolicies)

	rows, uncovered, warnings := report.HealthChecks, report.Uncovered, report.Warnings
	if !all {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row checkStatus) bool { return !row.needsAttention() })
		uncovered, warnings = uncovered[:min(len(uncovered), maxExamples)], fewWarnings(report)
	}
	if len(rows) > 0 {
		s.line(plain, "")
		printChecks(s, rows)
	}
	printUncovered(s, uncovered)
	if more := len(report.Uncovered) - len(uncovered); more > 0 {
		s.line(plain, "and %d more", more)
	}
	if quiet := len(report.HealthChecks) - len(rows); quiet > 0 {
		s.line(plain, "")
		s.line(plain, "Nothing is wrong under %s. To list all, pass --all.", counted(quiet, "MachineHealthCheck"))
	}
	s.warn(warnings...)
}

// fewWarnings keeps the Clusters that cannot be read, which from a laptop may be all, from crowding out the rest.
func fewWarnings(report statusReport) []string {
	others := slices.DeleteFunc(slices.Clone(report.Warnings), sets.New(report.unread...).Has)
	if others = text.First(others, maxExamples); len(report.unread) > 1 {
		return append(others, fmt.Sprintf("%d Clusters cannot be read from here. For one, %s", len(report.unread), report.unread[0]))
	}
	return append(others, report.unread...)
}

func printFleetPolicies(s *session, policies []fleetStatus) {
	if len(policies) == 0 {
		return
	}
	s.line(plain, "")
	printTable(s.printer, policies, fleetStatus.tone, []column[fleetStatus]{
		{"FLEET POLICY", true, func(f fleetStatus) any { return f.Name }},
		{"CLUSTERS", true, func(f fleetStatus) any { return f.Clusters }},
		{"IN FLIGHT", true, func(f fleetStatus) any { return f.InFlight }},
		{"RATE", slices.ContainsFunc(policies, func(f fleetStatus) bool { return f.Rate.Limit > 0 }), func(f fleetStatus) any { return f.Rate }},
		{"WAITING", true, func(f fleetStatus) any { return f.WaitingClusters }},
		{"STATE", true, func(f fleetStatus) any { return f.State + f.pauseTerms }},
	})
}

func printChecks(s *session, rows []checkStatus) {
	printTable(s.printer, rows, checkStatus.tone, []column[checkStatus]{
		{"NAMESPACE", s.allNamespaces, func(r checkStatus) any { return r.Namespace }},
		{"NAME", true, func(r checkStatus) any { return r.Name }},
		{"CLUSTER", true, func(r checkStatus) any { return r.Cluster }},
		{"EXPECTED", true, func(r checkStatus) any { return r.Expected }},
		{"HEALTHY", true, func(r checkStatus) any { return r.Healthy }},
		{"FAILED", s.wide(), func(r checkStatus) any { return r.Failed }},
		{"PENDING", s.wide(), func(r checkStatus) any { return r.Pending }},
		{"HELD", s.wide(), func(r checkStatus) any { return r.Held }},
		{"EXCLUDED", s.wide(), func(r checkStatus) any { return r.Excluded }},
		{"LIMIT", true, func(r checkStatus) any { return r.Limit }},
		{"ROOM", true, func(r checkStatus) any { return r.Room }},
		{"STATE", true, func(r checkStatus) any { return r.states() }},
		{"POLICY", true, func(r checkStatus) any {
			if r.policyIsHidden {
				return "<unknown>"
			}
			return r.Policy
		}},
		{"CONTROLLER", true, func(r checkStatus) any { return r.Controller }},
	})
}

func printUncovered(s *session, machines []machineRef) {
	if len(machines) > 0 {
		s.paragraph("\nMachines that no MachineHealthCheck covers:")
		printTable(s.printer, machines, nil, []column[machineRef]{
			{"NAMESPACE", s.allNamespaces, func(r machineRef) any { return r.Namespace }},
			{"MACHINE", true, func(r machineRef) any { return r.Machine }},
			{"CLUSTER", true, func(r machineRef) any { return r.Cluster }},
			{"NODE", true, func(r machineRef) any { return r.Node }},
		})
	}
}
