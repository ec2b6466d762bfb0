package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const patience = 10 * time.Minute

// turn is one controller's time on a fleet.
type turn struct {
	*fleet
	settings
	controller string
	// args are added to those of mhc-manager.
	args    []string
	process *sandbox.Process
	metrics string
}

// figures are what a turn has measured.
type figures struct {
	millicores, mebibytes, writes, beats float64
	// delays are in the order of the victims.
	delays []time.Duration
}

func (t *turn) launch(ctx context.Context) (err error) {
	t.metrics = sandbox.FreeAddress()
	args := append([]string{"--insecure-diagnostics", "--diagnostics-address=" + t.metrics, "--profiler-address=" + t.profiler}, t.args...)
	switch t.controller {
	case builtIn:
		var binary string
		if binary, err = sandbox.Build(ctx, "./test/bench/builtin"); err == nil {
			t.process, err = t.Launch(builtIn, binary, "--kubeconfig="+t.Management.Kubeconfig, "--diagnostics-address="+t.metrics)
		}
	case baseline:
		t.process, err = t.StartOperatorFrom(ctx, t.baseline, nil, args...)
	default:
		t.process, err = t.StartOperator(ctx, nil, args...)
	}
	return err
}

func (t *turn) start(ctx context.Context) error {
	ready := func(s sandbox.Samples) bool {
		if t.controller == builtIn {
			return s.Sum("controller_runtime_reconcile_total", `controller="machinehealthcheck"`, `result="success"`) >= float64(t.reachableChecks)
		}
		return s.Sum("mhc_manager_workload_cluster_reachable") >= float64(t.reachable)
	}
	if err := t.launch(ctx); err != nil {
		return err
	}
	return sandbox.Await(ctx, patience, func() error {
		samples, err := sandbox.Scrape(ctx, t.metrics)
		if err != nil || !ready(samples) {
			return errors.Join(err, fmt.Errorf("%s is not at work; see %s", t.controller, t.process.LogFile), wait(ctx, time.Second))
		}
		return t.allReported(ctx)
	})
}

func (t *turn) allReported(ctx context.Context) error {
	var checks clusterv1.MachineHealthCheckList
	err := t.Management.List(ctx, &checks)
	healthy := 0
	for _, mhc := range checks.Items {
		link := meta.FindStatusCondition(mhc.Status.Conditions, "WorkloadClusterReachable")
		if t.controller != builtIn && (link == nil || (t.controller == oursWithPolicy) != meta.IsStatusConditionTrue(mhc.Status.Conditions, "PolicyEnforced")) {
			return fmt.Errorf("%s has no report yet", mhc.Name)
		}
		if mhc.Status.CurrentHealthy != nil && (link == nil || link.Status == metav1.ConditionTrue) {
			healthy += int(*mhc.Status.CurrentHealthy)
		}
	}
	if healthy < len(t.servers) {
		return errors.Join(err, fmt.Errorf("%d of %d Machines are healthy", healthy, len(t.servers)))
	}
	return nil
}

func wait(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// take measures after a restart, so that the first labelling does not count.
func (t *turn) take(ctx context.Context, victims []victim, beats *atomic.Int64) (figures, error) {
	var f figures
	for _, step := range []func() error{
		func() error { return t.handOver(ctx, t.controller == oursWithPolicy) },
		func() error { return t.start(ctx) },
		func() error { return wait(ctx, t.settle/5) },
		func() error { t.process.Stop(); return t.start(ctx) },
		func() error { return wait(ctx, t.settle) },
		func() error { return t.measureIdle(ctx, &f, beats) },
		func() (err error) { f.delays, err = t.measureDelays(ctx, victims); return err },
	} {
		if err := step(); err != nil {
			return f, err
		}
	}
	t.process.Stop()
	broken := make([]server, len(victims))
	for i, v := range victims {
		broken[i] = v.server
	}
	return f, t.restore(ctx, broken)
}

var anonymous = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)

func (t *turn) cpuTime() (time.Duration, error) {
	var used unix.Timespec
	// This is how Linux numbers the CPU clock of another process.
	err := unix.ClockGettime(int32(^t.process.PID()<<3|2), &used)
	return time.Duration(used.Nano()), err
}

func (t *turn) measureIdle(ctx context.Context, f *figures, beats *atomic.Int64) error {
	before, err := t.cpuTime()
	began, beatsBefore := time.Now(), beats.Load()
	const samples = 10
	for range samples {
		err = cmp.Or(err, wait(ctx, t.window/samples))
		status, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.process.PID()))
		match := anonymous.FindSubmatch(status)
		if match == nil {
			return errors.Join(readErr, errors.New("the process has ended, or this is not Linux"))
		}
		kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
		f.mebibytes += kibibytes / 1024 / samples
	}
	after, clockErr := t.cpuTime()
	err = cmp.Or(err, clockErr)
	f.millicores = 1000 * float64(after-before) / float64(time.Since(began))
	f.beats = float64(beats.Load()-beatsBefore) / time.Since(began).Seconds()

	counters, scrapeErr := sandbox.Scrape(ctx, t.metrics)
	if counters.Sum("rest_client_requests_total") == 0 {
		return errors.Join(scrapeErr, errors.New("its requests are not counted"))
	}
	f.writes = counters.Sum("rest_client_requests_total") - counters.Sum("rest_client_requests_total", `method="GET"`)
	return err
}

// victim is a server whose timeout ends some time after the first one's.
type victim struct {
	server
	after time.Duration
}

func (t *turn) measureDelays(ctx context.Context, victims []victim) ([]time.Duration, error) {
	if len(victims) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	events, err := t.watchMachines(ctx)
	if err != nil {
		return nil, err
	}
	defer events.Stop()
	first := time.Now().Add(t.lead).Truncate(time.Second)
	if err := inParallel(ctx, victims, func(ctx context.Context, v victim) error {
		return t.setReady(ctx, v.server, corev1.ConditionUnknown, first.Add(v.after-timeout))
	}); err != nil {
		return nil, err
	}

	delays, left := make([]time.Duration, len(victims)), len(victims)
	for event := range events.ResultChan() {
		machine, ok := event.Object.(*clusterv1.Machine)
		if !ok || !meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition) {
			continue
		}
		i := slices.IndexFunc(victims, func(v victim) bool { return v.name == machine.Name })
		if i < 0 || time.Now().Before(first.Add(victims[i].after)) {
			return nil, fmt.Errorf("%s marked %s wrongly, or early", t.controller, machine.Name)
		}
		if delays[i] == 0 {
			delays[i], left = time.Since(first.Add(victims[i].after)), left-1
		}
		if left == 0 {
			return delays, nil
		}
	}
	return nil, fmt.Errorf("%s did not mark %d Machines", t.controller, left)
}
