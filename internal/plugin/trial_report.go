package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
)

const agreed = "Agreed"

var meanings = map[string]string{
	agreed:                   "both begin the same repair",
	trial.OnlyWeWouldRepair:  "we would begin a repair, and the built-in controller has not",
	trial.OnlyBuiltInRepairs: "it repairs what we would hold, leave alone or withdraw",
	trial.KindOfRepair:       "both repair, in different ways",
	trial.Verdict:            "the verdicts differ, and neither repairs",
	trial.GoneBeforeCompared: "the Machine was deleted before both had decided",
}

type trialReport struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Census is the log's last.
	trial.Census
	// Totals counts the Findings by their Result.
	Totals   map[string]int `json:"totals"`
	Findings []trialFinding `json:"findings"`
	Warnings []string       `json:"warnings,omitempty"`
}

type trialFinding struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Cluster   string    `json:"cluster"`
	Machine   string    `json:"machine"`
	// Result is Agreed, or a difference.
	Result string `json:"result"`
	Why    string `json:"why"`
}

// sumUp counts back from the log's end, so that a saved one gives the same result later. namespace and cluster may be empty for all.
func sumUp(log trialLog, since time.Duration, namespace, cluster string) (trialReport, error) {
	report := trialReport{Totals: map[string]int{agreed: 0}, Findings: []trialFinding{}}
	if len(log.damaged) > 0 {
		report.Warnings = append(report.Warnings, "these lines are left out, because they are cut short or not as `kubectl logs` prints them: "+strings.Join(text.First(log.damaged, 5), ", "))
	}
	if len(log.lines) == 0 {
		return report, errors.New(strings.Join(append([]string{"the log has no line of a dry run: check that it is that of `mhc-manager --dry-run`, and not compressed"}, report.Warnings...), "; "))
	}
	slices.SortStableFunc(log.lines, func(a, b trial.Line) int { return a.At.Compare(b.At) })
	report.From, report.To = log.lines[0].At.UTC(), log.lines[len(log.lines)-1].At.UTC()
	if since > 0 && report.To.Sub(report.From) > since {
		report.From = report.To.Add(-since)
	}
	lines := slices.DeleteFunc(log.lines, func(line trial.Line) bool { return line.At.Before(report.From) })
	report.noteCoverage(lines)
	lines = slices.DeleteFunc(lines, func(line trial.Line) bool {
		its, name, _ := strings.Cut(line.Cluster, "/")
		return cmp.Or(namespace, its) != its || cmp.Or(cluster, name) != name
	})
	if len(lines) == 0 {
		report.Warnings = append(report.Warnings, "no line is about that namespace or Cluster: nothing has failed there, or the dry run does not check it")
	}
	report.addFindings(lines)
	return report, nil
}

// noteCoverage keeps a trial that saw nothing from passing for one without a difference.
func (r *trialReport) noteCoverage(lines []trial.Line) {
	last, counted, unreachable := r.From, false, time.Time{}
	for _, line := range lines {
		if line.At.Sub(last) > trial.WatchingInterval+5*time.Minute {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the log has nothing from %s to %s", text.Time(last), text.Time(line.At)))
		}
		if last = line.At; line.Message == trial.Watching {
			if r.Census, counted = line.Census, true; line.Unreachable > 0 {
				unreachable = line.At
			}
		} else {
			counted = false
		}
	}
	if counted && r.Clusters == 0 {
		r.Warnings = append(r.Warnings, "it checks no Cluster: look at its scope, and whether there is a MachineHealthCheck")
	}
	if !unreachable.IsZero() {
		r.Warnings = append(r.Warnings, "it could not read the Nodes of every Cluster, last at "+text.Time(unreachable)+": `kubectl mhc status -A` says which it cannot now")
	}
}

func (r *trialReport) addFindings(lines []trial.Line) {
	// Saved logs may overlap.
	known, waiting := map[trialFinding]bool{}, map[string]int{}
	for _, line := range lines {
		f := trialFinding{Time: line.At.UTC(), Machine: line.Machine, Result: cmp.Or(line.Difference, agreed), Why: line.Why}
		if f.Namespace, f.Cluster, _ = strings.Cut(line.Cluster, "/"); known[f] || line.Message != trial.Agrees && line.Message != trial.Differs {
			continue
		}
		known[f] = true
		machine := f.Namespace + "/" + f.Machine
		i, waited := waiting[machine]
		if delete(waiting, machine); waited && line.Late {
			r.Findings[i].Why += "; it began the same repair at " + text.Time(f.Time)
			continue
		}
		if f.Result == trial.OnlyWeWouldRepair {
			waiting[machine] = len(r.Findings)
		}
		r.Findings = append(r.Findings, f)
		r.Totals[f.Result]++
	}
}

func printTrial(s *session, report trialReport) {
	s.line(plain, "The log covers %s, from %s to %s.", duration.HumanDuration(report.To.Sub(report.From)), text.Time(report.From), text.Time(report.To))
	if report.Clusters > 0 {
		s.line(plain, "Clusters at its last count: %d.", report.Clusters)
	}
	s.line(plain, "Agreements: %d. Differences: %d.", report.Totals[agreed], len(report.Findings)-report.Totals[agreed])
	if len(report.Findings) > 0 {
		s.line(plain, "")
		printTable(s.printer, slices.Sorted(maps.Keys(report.Totals)), nil, []column[string]{
			{"RESULT", true, func(result string) any { return result }},
			{"COUNT", true, func(result string) any { return report.Totals[result] }},
			{"MEANING", true, func(result string) any { return meanings[result] }},
		})
	}
	if shown := slices.DeleteFunc(slices.Clone(report.Findings), func(f trialFinding) bool { return f.Result == agreed && !s.wide() }); len(shown) > 0 {
		s.line(plain, "")
		printTable(s.printer, shown, nil, []column[trialFinding]{
			{"TIME", true, func(f trialFinding) any { return text.Time(f.Time) }},
			{"CLUSTER", true, func(f trialFinding) any { return f.Namespace + "/" + f.Cluster }},
			{"MACHINE", true, func(f trialFinding) any { return f.Machine }},
			{"RESULT", true, func(f trialFinding) any { return f.Result }},
			{"WHY", true, func(f trialFinding) any { return f.Why }},
		})
	}
	s.warn(report.Warnings...)
}
