package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

type historyReport struct {
	period
	Repairs []timedRepair `json:"repairs"`
	Totals  []total       `json:"totals"`
}

func historyCommand(s *session) *cobra.Command {
	var since, until string
	var onlyTotals bool
	command := s.reads(&cobra.Command{
		Use:               "history [MACHINE | NODE]",
		Short:             "List past repairs, with cause, steps, time taken and outcome, and their totals",
		Example:           "  kubectl mhc history --since 7d\n  kubectl mhc history -A --since 2030-01-01 --until 2030-02-01 -o csv >january.csv",
		Args:              arguments(0, 1, "at most one name"),
		ValidArgsFunction: s.completeNames(machineKind),
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			name, nameErr := machineOrNode(strings.Join(args, ""))
			asked, err := periodOf(since, until, mgmt.now)
			if err = errors.Join(nameErr, err); err != nil {
				return err
			}
			clusters, err := mgmt.gather(ctx)
			if err != nil {
				return err
			}
			if pruned := mayBePruned(clusters, asked.Since, mgmt.now); len(pruned) > 0 {
				s.notes.line(plain, "Records of this period may have been pruned in %s; see the operator's --history-max-age and --history-max-count.", strings.Join(text.First(pruned, 5), ", "))
			}
			return s.showHistory(mgmt, reportOn(repairsOf(clusters, name), asked, mgmt.now, s.allNamespaces), onlyTotals)
		}),
	}, "csv")
	command.Flags().StringVar(&since, "since", "", "Only repairs that began at or after this: a time ago like 30d, a date like 2030-01-01 (UTC), or RFC 3339")
	command.Flags().StringVar(&until, "until", "", "Only repairs that began before this. A date means the start of that day")
	command.Flags().BoolVar(&onlyTotals, "totals", false, "Print only the totals")
	return command
}

// mayBePruned names the Clusters whose records do not reach back to an instant, and would not under the operator's default flags.
func mayBePruned(clusters []*cluster, since, now time.Time) (names []string) {
	expired := now.Add(-stored.DefaultMaxAge)
	for _, c := range clusters {
		reachesBack := slices.ContainsFunc(c.Records, func(r *v1beta1.MachineRemediation) bool {
			return r.Spec.Outcome != "" && !r.Spec.FinishedAt.After(since)
		})
		tooOld := since.Before(expired) && c.Cluster != nil && c.Cluster.CreationTimestamp.Time.Before(expired)
		if !since.IsZero() && !reachesBack && (tooOld || len(c.Records) >= stored.DefaultMaxCount) {
			names = append(names, c.Key.Name)
		}
	}
	return names
}

func machineOrNode(written string) (string, error) {
	if prefix, _, qualified := strings.Cut(written, "/"); qualified && kindOf(prefix, aCheck, aRecord, aCluster, aPolicy, aFleet) != "" {
		return "", fmt.Errorf("history takes a Machine or a Node, and %q is neither: choose repairs with --cluster, -n or -A", written)
	}
	return written[strings.LastIndex(written, "/")+1:], nil
}

func (s *session) showHistory(mgmt *management, report historyReport, onlyTotals bool) error {
	switch {
	case s.output == "csv" && onlyTotals:
		return printCSV(s.printer, report.Totals, totalsAsCSV)
	case s.output == "csv":
		return printCSV(s.printer, report.Repairs, repairsAsCSV)
	case onlyTotals:
		report.Repairs = []timedRepair{}
	}
	return s.show(report, func() {
		if len(report.Totals) == 0 {
			s.notes.line(plain, "No such repair is on record %s%s.", mgmt.where(), report.period)
			return
		}
		if !onlyTotals {
			printRepairs(s, mgmt, report.Repairs)
		}
		if len(report.Repairs) > 1 {
			s.line(plain, "")
		}
		if len(report.Repairs) != 1 {
			printTotals(s, report)
		}
	})
}

func printRepairs(s *session, mgmt *management, repairs []timedRepair) {
	printTable(s.printer, repairs, func(r timedRepair) tone {
		return map[v1beta1.Outcome]tone{"": caution, v1beta1.OutcomeGaveUp: bad}[r.Outcome]
	}, []column[timedRepair]{
		{"NAMESPACE", s.allNamespaces, func(r timedRepair) any { return r.Namespace }},
		{"STARTED", true, func(r timedRepair) any { return text.Time(r.StartedAt.Time) }},
		{"CLUSTER", true, func(r timedRepair) any { return r.ClusterName }},
		{"MACHINE", true, func(r timedRepair) any { return r.MachineName }},
		{"CAUSE", true, func(r timedRepair) any { return r.Causes[0].Reason }},
		{"RULE", slices.ContainsFunc(repairs, func(r timedRepair) bool { return r.Rule != "" }), func(r timedRepair) any { return r.Rule }},
		{"STEPS", true, func(r timedRepair) any { return r.steps() }},
		{"TOOK", true, func(r timedRepair) any { return r.took(mgmt.now) }},
		{"OUTCOME", true, func(r timedRepair) any { return r.outcome() }},
		{"HELD", true, func(r timedRepair) any { return r.held(mgmt.now) }},
		{"AFTERWARDS", true, func(r timedRepair) any { return r.lasted() }},
		{"NODE", s.wide(), func(r timedRepair) any { return r.NodeName }},
		{"CHECK", s.wide(), func(r timedRepair) any { return r.HealthCheck }},
		{"POLICY", s.wide(), func(r timedRepair) any { return r.Policy }},
		{"REPLACEMENT", s.wide(), func(r timedRepair) any { return r.Replacement }},
		{"EVIDENCE", s.wide(), func(r timedRepair) any { return r.Causes[0].Message }},
	})
}
