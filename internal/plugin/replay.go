package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	maxReplayMachines = 100_000
	maxAssumedTime    = 365 * 24 * time.Hour
	progressInterval  = 2 * time.Second
	replayGCPercent   = 400

	// replayQuery keeps only the samples around faults. Its count tells a gap in the metrics from a Node that has gone.
	replayQuery = `kube_node_status_condition{condition="Ready",status!="true"} and on (node, condition, status) max_over_time(kube_node_status_condition[15m]) == 1 or count(kube_node_status_condition)`
)

type replayFlags struct {
	paths, against, faults []string
	check, html            string
	machines, zones        int
	replay.Assumptions
}

func replayCommand(s *session) *cobra.Command {
	f := replayFlags{Assumptions: replay.Assumptions{Replacement: 10 * time.Minute, Startup: 2 * time.Minute, Reboot: 5 * time.Minute}}
	command := &cobra.Command{
		Use:   "replay -f MANIFESTS --faults FILE --machines N",
		Short: "Show what health checks and a policy would have done with past faults, without a cluster",
		Long: "Play past faults against the operator's own decision: without the policy, with it, and once for each --against.\n\n" +
			"The faults are a CSV file with the columns node, start and end, and optionally condition, status, reason and zone,\n" +
			"or Prometheus' answer from /api/v1/query_range to:\n\n  " + replayQuery,
		Example: "  kubectl mhc replay -f check.yaml -f policy.yaml --faults march.csv --machines 40\n" +
			"  kubectl mhc replay -f clusters/prod/ --against new-policy.yaml --faults march.json --machines 400 --html march.html",
		RunE: func(command *cobra.Command, more []string) error {
			if err := f.addArguments(more); err != nil {
				return err
			}
			if !command.Flags().Changed("startup-time") {
				f.Startup = min(f.Startup, f.Replacement)
			}
			if err := f.validate(); err != nil {
				return err
			}
			return f.run(command.Context(), s)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil, "A file or a directory with the MachineHealthCheck and its policy, or - for standard input")
	flags.StringArrayVar(&f.against, "against", nil, "A file or a directory for one more run. If it has only a policy, the checks are those of -f")
	flags.StringArrayVar(&f.faults, "faults", nil, "The trace, or - for standard input")
	flags.IntVar(&f.machines, "machines", 0, "The size of the pool, with the Machines that had no fault")
	flags.IntVar(&f.zones, "zones", 0, "How many zones the pool has, with those that had no fault. The default is those of the trace")
	flags.StringVar(&f.check, "check", "", "The MachineHealthCheck whose pool the trace is of, as NAME or NAMESPACE/NAME. The default is the first that is not for a control plane")
	flags.StringVar(&f.html, "html", "", "Also write a page with a timeline for each Node to this file")
	flags.Var((*text.Duration)(&f.Replacement), "replacement-time", "From the deletion of a Machine until its replacement is ready")
	flags.Var((*text.Duration)(&f.Startup), "startup-time", "The last part of that, in which the new Machine exists and has no Node")
	flags.Var((*text.Duration)(&f.Reboot), "reboot-time", "From a remediation request until the Node is back")
	flags.StringSliceVar(&f.RebootCures, "reboot-cures", nil, "The faults that a reboot cures: all, none, or reasons, types of condition and TYPE=STATUS (default none)")
	flags.Var((*text.Duration)(&f.Response), "response-time", "Until a person approves a step, or resumes a stopped pool. By default nobody does")
	return s.prints(command)
}

// addArguments gives each to its flag, since a shell expands `-f *.yaml` to one flag and many arguments.
func (f *replayFlags) addArguments(more []string) error {
	for _, path := range more {
		isAlike := func(other string) bool { return strings.EqualFold(filepath.Ext(other), filepath.Ext(path)) }
		switch {
		case filepath.Ext(path) != "" && slices.ContainsFunc(f.faults, isAlike) && !slices.ContainsFunc(f.paths, isAlike):
			f.faults = append(f.faults, path)
		case len(f.against) > 0:
			return fmt.Errorf("%s has no flag: put -f or --against before each file", path)
		default:
			f.paths = append(f.paths, path)
		}
	}
	return nil
}

func (f *replayFlags) validate() error {
	for i, entry := range f.RebootCures {
		if f.RebootCures[i] = strings.TrimSpace(entry); strings.EqualFold(f.RebootCures[i], replay.CuresAll) {
			f.RebootCures[i] = replay.CuresAll
		}
	}
	f.RebootCures = slices.DeleteFunc(f.RebootCures, func(entry string) bool { return entry == "" || strings.EqualFold(entry, "none") })
	for _, flag := range []struct {
		name         string
		value, least time.Duration
	}{{"replacement", f.Replacement, time.Second}, {"startup", f.Startup, 0}, {"reboot", f.Reboot, time.Second}, {"response", f.Response, 0}} {
		if flag.value < flag.least || flag.value > maxAssumedTime || flag.value%time.Second != 0 {
			return fmt.Errorf("--%s-time is %s: pass whole seconds from %s to 365d, like 10m", flag.name, flag.value, flag.least)
		}
	}
	inputs := slices.Concat(f.paths, f.against, f.faults)
	switch {
	case len(f.paths) == 0:
		return errors.New("name the MachineHealthCheck and its policy with -f FILE or -f DIR")
	case len(f.faults) == 0 || slices.Contains(f.faults, ""):
		return errors.New("name the trace with --faults FILE; see `kubectl mhc replay --help`")
	case len(f.faults) > 1:
		return fmt.Errorf("%s would be a second trace: join the files, as in `cat FILE... | kubectl mhc replay --faults -`", f.faults[1])
	case f.machines < 1 || f.machines > maxReplayMachines:
		return errors.New("pass the size of the pool with --machines, from 1 to 100000")
	case f.Startup > f.Replacement:
		return fmt.Errorf("--startup-time is a part of --replacement-time, which is %s: lower the one, or raise the other", f.Replacement)
	case len(slices.DeleteFunc(slices.Clone(inputs), func(path string) bool { return path != "-" })) > 1:
		return errors.New("standard input can be read only once: pass the others as files")
	case f.html == "-":
		return errors.New("--html takes a file, since standard output has the report: name one, like replay.html")
	case slices.ContainsFunc(inputs, func(path string) bool { return isSameFile(path, f.html) }):
		return fmt.Errorf("--html would overwrite the input %s: name another file", f.html)
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (f *replayFlags) run(ctx context.Context, s *session) error {
	all, asWritten, err := f.readSettings(s)
	if err != nil {
		return err
	}
	scenario := replay.Scenario{Assumptions: f.Assumptions}
	if scenario.Trace, err = f.readTrace(s, replay.ListedBy(all...)); err != nil {
		return err
	}
	if scenario.Pool, err = replay.NewPool(scenario.Trace, f.machines, f.zones); err != nil {
		return err
	}
	if zones := scenario.Pool.ZoneNames(); len(zones) == 1 && f.zones == 0 {
		s.warn(fmt.Sprintf("the trace names only the zone %s, so all Machines are taken to be there: pass --zones if the pool has more", zones[0]))
	}
	results, err := runAll(s, all, 2*len(scenario.Trace.Faults), func(settings replay.Settings, progress func()) (*replay.Result, error) {
		return scenario.Run(ctx, settings, progress)
	})
	if err != nil {
		return errors.New(asWritten(err.Error()))
	}
	for i, result := range results {
		for _, names := range [][]string{result.HealthChecks, result.Policies, result.Observing} {
			for j := range names {
				names[j] = asWritten(names[j])
			}
		}
		warnOfIdlePolicies(s, all[i], result, asWritten)
	}
	report := replay.NewReport(scenario, results)
	// The page comes first, since a reader that closes the pipe ends the program.
	return errors.Join(f.writePage(report), s.show(report, func() { printReplay(s, report) }))
}

func warnOfIdlePolicies(s *session, settings replay.Settings, result *replay.Result, asWritten func(string) string) {
	if settings.HasOwnPolicy && !slices.ContainsFunc(result.Policies, func(name string) bool { return !strings.HasPrefix(name, rpol.FleetPrefix) }) {
		s.warn(fmt.Sprintf("in the run %q no policy selects MachineHealthCheck %s: check the policy's selector and namespace", result.Name, result.HealthChecks[0]))
	}
	for _, policy := range settings.FleetPolicies {
		if name := asWritten(policy.Name); !slices.Contains(result.Policies, rpol.FleetPrefix+name) {
			s.warn(fmt.Sprintf("in the run %q the fleet policy %s does not select the Cluster: if it should, pass the Cluster with its labels too", result.Name, name))
		}
	}
}

func (f *replayFlags) writePage(report *replay.Report) error {
	if f.html == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.WritePage(&page); err != nil {
		return err
	}
	if err := os.WriteFile(f.html, page.Bytes(), 0o644); err != nil {
		return fmt.Errorf("%w: pass --html a file in a folder that you can write to", err)
	}
	return nil
}

// runAll plays them side by side, and shows how far they are. Each calls progress so many times.
func runAll(s *session, all []replay.Settings, steps int, play func(_ replay.Settings, progress func()) (*replay.Result, error)) ([]*replay.Result, error) {
	// Decisions make much garbage beside a small heap. What reading the trace has left must not count as that heap.
	if runtime.GC(); os.Getenv("GOGC") == "" {
		defer debug.SetGCPercent(debug.SetGCPercent(replayGCPercent))
	}
	var made atomic.Int64
	var runs sync.WaitGroup
	results, errs, done := make([]*replay.Result, len(all)), make([]error, len(all)), make(chan struct{})
	for i, settings := range all {
		runs.Go(func() {
			if results[i], errs[i] = play(settings, func() { made.Add(1) }); errs[i] != nil {
				errs[i] = fmt.Errorf("in the run %q, %w", settings.Name, errs[i])
			}
		})
	}
	go func() { runs.Wait(); close(done) }()
	for tick := time.Tick(progressInterval); ; {
		select {
		case <-done:
			return results, cmp.Or(errs...)
		case <-tick:
			s.notes.line(plain, "Replaying: %d%%", 100*made.Load()/int64(max(len(all)*steps, 1)))
		}
	}
}
