// Command bench lets mhc-manager and Cluster API's own reconciler take turns on the same fleet. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	builtIn        = "built-in"
	ours           = "ours"
	oursWithPolicy = "ours+policy"
)

type settings struct {
	controllers          []string
	settle, window, lead time.Duration
	samples              int
	profiler             string
}

func main() {
	s := settings{settle: 20 * time.Second, lead: 20 * time.Second, samples: 20}
	controllers := flag.String("controllers", strings.Join([]string{builtIn, ours, oursWithPolicy}, ","), "Who takes a turn, in this order.")
	flag.DurationVar(&s.window, "window", time.Minute, "How long CPU and memory are measured.")
	flag.StringVar(&s.profiler, "profiler-address", "", "Loopback address for mhc-manager's pprof endpoint.")
	flag.Parse()
	s.controllers = strings.Split(*controllers, ",")
	scenarios := flag.Args()
	if len(scenarios) == 0 {
		scenarios = []string{"200", "2000", "20000", "500x10", "burst:2000"}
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
		for i := range a {
			sites = append(sites, site{machines: b, pools: 1, unreachable: i%10 == 9})
		}
		return sites, false, nil
	}
	return nil, false, fmt.Errorf("%q is no scenario: write one like 2000 (20 or more), 500x10 or burst:2000", scenario)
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

	var results []figures
	for _, controller := range s.controllers {
		fmt.Fprintf(os.Stderr, "%s: the turn of %s\n", scenario, controller)
		if controller == oursWithPolicy {
			if err := sandbox.Create(ctx, f.Management, namespace, fmt.Sprintf(policyManifest, sandbox.RebootTemplateRef("reboot"))); err != nil {
				return err
			}
		}
		result, err := (&turn{fleet: f, settings: s, controller: controller}).take(ctx, f.victims(s.samples, burst), &beats)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "%s: delays %v\n", scenario, result.delays[:min(len(result.delays), s.samples)])
		results = append(results, result)
	}
	return report(out, scenario, s.controllers, results, burst)
}

// report prints a Markdown table. A ratio is the first controller's figure over that one's.
func report(out io.Writer, scenario string, controllers []string, results []figures, burst bool) error {
	var table strings.Builder
	row := func(title, format string, ratio bool, figure func(figures) float64) {
		fmt.Fprintf(&table, "| %s |", title)
		for i, result := range results {
			fmt.Fprintf(&table, " "+format, figure(result))
			if i > 0 && ratio {
				fmt.Fprintf(&table, " (%.1f×)", figure(results[0])/figure(result))
			}
			table.WriteString(" |")
		}
		table.WriteString("\n")
	}
	milliseconds := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	fmt.Fprintf(&table, "\n| %s | %s |\n|%s\n", scenario, strings.Join(controllers, " | "), strings.Repeat(" --- |", len(results)+1))
	if burst {
		row("last mark, ms", "%.0f", true, func(f figures) float64 { return milliseconds(slices.Max(f.delays[:len(f.delays)-1])) })
		row("mark in another Cluster, ms", "%.0f", true, func(f figures) float64 { return milliseconds(f.delays[len(f.delays)-1]) })
	} else {
		row("CPU, millicores", "%.1f", true, func(f figures) float64 { return f.millicores })
		row("anonymous memory, MiB", "%.0f", true, func(f figures) float64 { return f.mebibytes })
		row("median delay, ms", "%.0f", true, func(f figures) float64 { return milliseconds(slices.Sorted(slices.Values(f.delays))[len(f.delays)/2]) })
		row("worst delay, ms", "%.0f", true, func(f figures) float64 { return milliseconds(slices.Max(f.delays)) })
		row("writes since the restart", "%.0f", false, func(f figures) float64 { return f.writes })
		row("heartbeats a second", "%.1f", false, func(f figures) float64 { return f.beats })
	}
	_, err := io.WriteString(out, table.String())
	return err
}
