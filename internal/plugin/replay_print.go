package plugin

import (
	"fmt"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const shownDifferences = 10

func printReplay(s *session, report *replay.Report) {
	s.line(plain, "Trace:")
	for _, line := range report.TraceLines() {
		s.line(plain, "  %s", line)
	}
	s.section("Assumptions", report.AssumptionLines()...)
	s.section("Runs", report.RunLines()...)
	s.line(plain, "")
	columns := []column[replay.Row]{{"TOTAL", true, func(row replay.Row) any { return row.Name }}}
	for i, run := range report.Runs {
		columns = append(columns, column[replay.Row]{text.Line(run.Name, 200), true, func(row replay.Row) any { return row.Figures[i] }})
	}
	printTable(s.printer, report.Rows(), nil, columns)
	s.line(plain, "%s", replay.Needlessly)
	s.line(plain, "")
	switch shown := report.Differences; {
	case len(report.Runs) == 1:
		s.line(plain, "The manifests have no policy, so there is one run. To compare, add one with -f or --against.")
	case len(shown) == 0:
		s.line(plain, "The runs differ on no fault.")
	case len(shown) > shownDifferences && !s.wide():
		s.line(plain, "Faults on which the runs differ: %d. These are the %d that differ most, and -o wide lists all:", len(shown), shownDifferences)
		printDifferences(s, report, shown[:shownDifferences])
	default:
		s.line(plain, "Faults on which the runs differ: %d.", len(shown))
		printDifferences(s, report, shown)
	}
}

// printDifferences has a line for each run, since what happened is too long for a column.
func printDifferences(s *session, report *replay.Report, differences []replay.Difference) {
	width := 0
	for _, run := range report.Runs {
		width = max(width, len(run.Name)+1)
	}
	for _, difference := range differences {
		s.line(plain, "  %s", describeFault(report.Trace.Faults[difference.Place]))
		for _, run := range report.Runs {
			s.line(plain, "    %-*s %s", width, run.Name+":", run.Outcomes[difference.Place])
		}
	}
}

func describeFault(fault *trace.Fault) string {
	return fmt.Sprintf("%s at %s: %s, which lasted %s", fault.Node.Name, text.Time(fault.Start), replay.Describe(fault), replay.Lasted(fault))
}
