package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// madeUpFaults gives each server one and a half a year, which last from a minute to a month.
func madeUpFaults(servers int, years float64) string {
	const year = 365 * 24 * time.Hour
	dice, began, trace := rand.New(rand.NewPCG(1, 1)), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), &strings.Builder{}
	trace.WriteString("node,start,end\n")
	for range int(1.5 * float64(servers) * years) {
		start := began.Add(time.Duration(dice.Float64() * years * float64(year)))
		end := start.Add(time.Duration(math.Pow(30*24*60, dice.Float64())) * time.Minute)
		fmt.Fprintf(trace, "gpu-%d,%s,%s\n", dice.IntN(servers), start.Format(time.RFC3339), end.Format(time.RFC3339))
	}
	return trace.String()
}

// measureReplay has three runs: with no policy, and with the GPU and production samples.
func measureReplay(ctx context.Context, s settings, size int) ([][]float64, error) {
	plugin, err := sandbox.Build(ctx, "./cmd/kubectl-mhc")
	if err != nil {
		return nil, err
	}
	times := make([][]float64, 2)
	for row, servers := range []int{size, 400} {
		faults := madeUpFaults(servers, float64(size)/float64(servers))
		for range s.rounds {
			command := exec.CommandContext(ctx, plugin, "replay", "-f", sandbox.Root("config", "samples", "policy-gpu.yaml"),
				"--against", sandbox.Root("config", "samples", "policy-production.yaml"), "--faults", "-", "--machines", fmt.Sprint(servers))
			began := time.Now()
			command.Stdin = strings.NewReader(faults)
			if output, err := command.CombinedOutput(); err != nil {
				return nil, fmt.Errorf("replay: %w: %.500s", err, output)
			}
			times[row] = append(times[row], milliseconds(time.Since(began)))
		}
	}
	return times, nil
}
