// Command bench lets mhc-manager and Cluster API's own reconciler take turns on the same fleet. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	builtIn        = "built-in"
	ours           = "ours"
	oursWithPolicy = "ours+policy"
	// baseline is another build of mhc-manager, to tell whether a change made it slower.
	baseline = "baseline"
)

type settings struct {
	controllers          []string
	settle, window, lead time.Duration
	rounds, samples      int
	profiler, baseline   string
	allDelays            bool
}

func main() {
	s := settings{settle: 20 * time.Second, lead: 20 * time.Second, samples: 20}
	controllers := flag.String("controllers", strings.Join([]string{builtIn, ours, oursWithPolicy}, ","), "Who takes a turn, in this order.")
	flag.IntVar(&s.rounds, "rounds", 5, "How many turns each controller takes.")
	flag.DurationVar(&s.window, "window", 30*time.Second, "How long CPU and memory are measured in each turn.")
	flag.BoolVar(&s.allDelays, "all-delays", false, "Measure delays in every round, not only in the first.")
	flag.StringVar(&s.baseline, "baseline", "", "Path of another mhc-manager binary, which then takes turns too.")
	flag.StringVar(&s.profiler, "profiler-address", "", "Loopback address for mhc-manager's pprof endpoint.")
	flag.Parse()
	if s.controllers = strings.Split(*controllers, ","); s.baseline != "" {
		s.controllers = append(s.controllers, baseline)
	}
	scenarios := flag.Args()
	if len(scenarios) == 0 {
		scenarios = []string{"200", "2000", "20000", "500x10", "burst:2000", "policies:50", "records:1000", "pause:50", "lint:300", "replay:400"}
	}

	ctx, stop := sandbox.Interruptible()
	var err error
	for i := 0; i < len(scenarios) && err == nil; i++ {
		err = run(ctx, os.Stdout, s, scenarios[i])
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "The benchmark failed:", err)
		os.Exit(1)
	}
}

// parse reads MACHINES, CLUSTERSxMACHINES or burst:MACHINES.
func parse(scenario string) (sites []site, burst bool, err error) {
	var a, b int
	if _, err := fmt.Sscanf(scenario, "burst:%d", &a); err == nil && a >= 10 {
		return []site{{machines: a, pools: 10}, {machines: 10, pools: 1}}, true, nil
	}
	switch count, _ := fmt.Sscanf(scenario, "%dx%d", &a, &b); {
	case count == 1 && a >= 20:
		return []site{{machines: a, pools: 10}}, false, nil
	case count == 2 && a > 0 && b > 0:
		return manySites(a, b), false, nil
	}
	return nil, false, fmt.Errorf("%q is no scenario: write one like 2000 (20 or more), 500x10, burst:2000, policies:50, records:1000, pause:50 or lint:300", scenario)
}

func manySites(clusters, machines int) (sites []site) {
	for i := range clusters {
		sites = append(sites, site{machines: machines, pools: 1, unreachable: i%10 == 9})
	}
	return sites
}

func (f *fleet) victims(samples int, burst bool) []victim {
	var victims []victim
	if burst {
		for _, s := range f.servers[:(len(f.servers)-10)/4] {
			victims = append(victims, victim{server: s})
		}
		return append(victims, victim{f.servers[len(f.servers)-1], time.Second})
	}
	// An odd stride reaches every pool.
	stride := max(len(f.servers)/samples-1, 0) | 1
	for i := range min(samples, len(f.servers)) {
		victims = append(victims, victim{f.servers[i*stride], time.Duration(i) * time.Second})
	}
	return victims
}

func run(ctx context.Context, out io.Writer, s settings, scenario string) error {
	if s.rounds < 1 {
		return fmt.Errorf("-rounds is %d: use 1 or more", s.rounds)
	}
	name, written, _ := strings.Cut(scenario, ":")
	if size, err := strconv.Atoi(written); err == nil && size > 0 && growths[name].measure != nil {
		return growths[name].run(ctx, out, s, name, size)
	}
	sites, burst, err := parse(scenario)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s: making the fleet\n", scenario)
	f, err := newFleet(ctx, sites)
	if err != nil {
		return err
	}
	defer f.stop()
	beating, stopBeating := context.WithCancel(ctx)
	defer stopBeating()
	var beats atomic.Int64
	go f.beat(beating, &beats)
	if burst {
		s.window /= 20
	}

	// Taking turns spreads the machine's slow periods over all controllers.
	results := make([][]figures, len(s.controllers))
	for round := range s.rounds {
		for i, controller := range s.controllers {
			// Delays are slow to measure. In a burst they are all that is measured.
			var victims []victim
			if round == 0 || burst || s.allDelays {
				victims = f.victims(s.samples, burst)
			}
			result, err := (&turn{fleet: f, settings: s, controller: controller}).take(ctx, victims, &beats)
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "%s: round %d of %d, %s: %.1f millicores, %.0f MiB\n", scenario, round+1, s.rounds, controller, result.millicores, result.mebibytes)
			results[i] = append(results[i], result)
		}
	}
	return report(out, scenario, s.controllers, results, burst)
}
