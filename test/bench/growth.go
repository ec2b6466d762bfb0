package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// growth is a scenario that is measured at one size and at ten times that size. It returns, for each of its rows, a figure of each round.
type growth struct {
	rows    []string
	measure func(ctx context.Context, s settings, size int) ([][]float64, error)
}

var growths = map[string]growth{
	"policies": {[]string{"CPU for one change of a Node, ms"}, measurePolicies},
	"records":  {[]string{"delay of a mark, ms", "from a start to a mark, ms"}, measureRecords},
	"pause":    {[]string{"from the failures, or `resume`, to the last mark, ms", "`status -A`, ms", "from `pause fleet/` to the first withdrawal, ms", "and to the last, ms"}, measurePause},
	"lint":     {[]string{"time, ms", "memory, MiB"}, measureLint},
	"replay":   {[]string{"so many servers for a year, ms", "400 servers for as many faults, ms"}, measureReplay},
}

func (g growth) run(ctx context.Context, out io.Writer, s settings, name string, size int) error {
	small, err := g.measure(ctx, s, size)
	if err != nil {
		return err
	}
	large, err := g.measure(ctx, s, 10*size)
	if err != nil {
		return err
	}
	table := fmt.Sprintf("\n| %s | %d | %d | times more |\n| --- | --- | --- | --- |\n", name, size, 10*size)
	for i, row := range g.rows {
		table += fmt.Sprintf("| %s | %s | %s | %.1f |\n", row, spread("%.0f", small[i]), spread("%.0f", large[i]), median(large[i])/median(small[i]))
	}
	_, err = io.WriteString(out, table)
	return err
}

const poolPolicyManifest = `{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: RemediationPolicy, metadata: {name: %[1]s}, spec: {
  healthCheckSelector: {matchLabels: {cluster.x-k8s.io/deployment-name: %[1]s}}, detection: {timeoutClock: Continuous}, pace: {maxInFlight: 1}}}`

// measurePolicies has so many pools of one Machine, each with its own check and policy. One Node changes each second.
func measurePolicies(ctx context.Context, s settings, size int) ([][]float64, error) {
	f, err := newFleet(ctx, []site{{machines: size, pools: size}})
	if err != nil {
		return nil, err
	}
	defer f.stop()
	t := &turn{fleet: f, settings: s, controller: oursWithPolicy}
	err = inParallel(ctx, f.servers, func(ctx context.Context, s server) error {
		return sandbox.Create(ctx, f.Management, namespace, fmt.Sprintf(poolPolicyManifest, s.pool))
	})
	if err = cmp.Or(err, t.start(ctx)); err != nil {
		return nil, err
	}
	costs, err := make([]float64, s.rounds), wait(ctx, s.settle)
	for round := 0; round < s.rounds && err == nil; round++ {
		costs[round], err = t.measureFlaps(ctx, f.servers[0], max(1, int(s.window/(6*time.Second))))
	}
	return [][]float64{costs}, err
}

// measureFlaps returns the CPU time of one change of a Node, in ms. It waits for each change to be reported, so none falls outside the measurement.
func (t *turn) measureFlaps(ctx context.Context, s server, flaps int) (float64, error) {
	before, err := t.cpuTime()
	for i := 0; i < 2*flaps && err == nil; i++ {
		healthy, next := int32(i%2), time.Now().Add(time.Second)
		err = cmp.Or(t.setReady(ctx, s, []corev1.ConditionStatus{corev1.ConditionUnknown, corev1.ConditionTrue}[healthy], time.Now()),
			t.awaitHealthy(ctx, s, healthy), wait(ctx, time.Until(next)))
	}
	after, clockErr := t.cpuTime()
	return milliseconds(after-before) / float64(2*flaps), cmp.Or(err, clockErr)
}

func (f *fleet) awaitHealthy(ctx context.Context, in server, want int32) error {
	return sandbox.Await(ctx, patience, func() error {
		var mhc clusterv1.MachineHealthCheck
		err := f.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: in.cluster + "-" + in.pool}, &mhc)
		if healthy := mhc.Status.CurrentHealthy; healthy == nil || *healthy != want {
			return cmp.Or(err, fmt.Errorf("%s does not report %d healthy Machines", mhc.Name, want))
		}
		return nil
	})
}

// measureRecords has so many finished records in one Cluster, under a full policy.
func measureRecords(ctx context.Context, s settings, size int) ([][]float64, error) {
	f, err := newFleet(ctx, []site{{machines: 20 * s.rounds, pools: 1}})
	if err != nil {
		return nil, err
	}
	defer f.stop()
	t := &turn{fleet: f, settings: s, controller: oursWithPolicy, args: []string{"--history-max-count=0"}}
	t.lead /= 4
	err = cmp.Or(f.handOver(ctx, true), f.addRecords(ctx, size), t.start(ctx))
	var delays, starts []float64
	for round := 0; round < s.rounds && err == nil; round++ {
		var delay []time.Duration
		if delay, err = t.measureDelays(ctx, []victim{{server: f.servers[2*round]}}); err != nil {
			break
		}
		t.process.Stop()
		failed := f.servers[2*round+1]
		err = f.setReady(ctx, failed, corev1.ConditionUnknown, longAgo.Time)
		began := time.Now()
		err = cmp.Or(err, t.launch(ctx), f.awaitMark(ctx, failed))
		delays, starts = append(delays, milliseconds(delay[0])), append(starts, milliseconds(time.Since(began)))
	}
	return [][]float64{delays, starts}, err
}

func (f *fleet) awaitMark(ctx context.Context, s server) error {
	return sandbox.Await(ctx, patience, func() error {
		machine := s.machine()
		err := f.Management.Get(ctx, client.ObjectKeyFromObject(machine), machine)
		if !meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition) {
			return cmp.Or(err, fmt.Errorf("%s is not marked", s.name))
		}
		return nil
	})
}

func (f *fleet) addRecords(ctx context.Context, count int) error {
	like, cluster := f.servers[0], &clusterv1.Cluster{}
	err := f.Management.Get(ctx, client.ObjectKey{Namespace: namespace, Name: like.cluster}, cluster)
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("earlier-", i)
	}
	return cmp.Or(err, inParallel(ctx, names, func(ctx context.Context, name string) error {
		return f.Management.Create(ctx, &v1beta1.MachineRemediation{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: cluster.Name},
				OwnerReferences: []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID}},
			},
			Spec: v1beta1.MachineRemediationSpec{
				ClusterName: cluster.Name, ClusterUID: cluster.UID, MachineName: name, MachineUID: "1", HealthCheck: like.cluster + "-" + like.pool, Policy: "full",
				Pool:   v1beta1.PoolReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineDeployment", Name: like.pool},
				Causes: []v1beta1.Cause{{Reason: clusterv1.MachineHealthCheckUnhealthyNodeReason, Message: "Node condition Ready is Unknown"}},
				Steps:  []v1beta1.StepRecord{{Type: v1beta1.StepOwner, StartedAt: longAgo, EndedAt: longAgo, Result: v1beta1.StepMachineDeleted}},

				UnhealthySince: longAgo, StartedAt: longAgo, FinishedAt: longAgo, Outcome: v1beta1.OutcomeReplaced,
			},
		})
	}))
}

const poolManifest = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: %[1]s}, spec: {clusterName: c, replicas: 3}}`

// measureLint has so many KiB of pools, each with its own check and policy.
func measureLint(ctx context.Context, s settings, size int) ([][]float64, error) {
	var manifests strings.Builder
	for i := 0; manifests.Len() < size<<10; i++ {
		pool := fmt.Sprint("md-", i)
		fmt.Fprintf(&manifests, "%s\n---\n%s\n---\n%s\n---\n", fmt.Sprintf(poolManifest, pool), fmt.Sprintf(checkManifest, "c", pool), fmt.Sprintf(poolPolicyManifest, pool))
	}
	dir, err := os.MkdirTemp("", "mhc-bench")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "fleet.yaml")
	plugin, err := sandbox.Build(ctx, "./cmd/kubectl-mhc")
	if err = cmp.Or(err, os.WriteFile(file, []byte(manifests.String()), 0o600)); err != nil {
		return nil, err
	}
	var times, mebibytes []float64
	for range s.rounds {
		began, command := time.Now(), exec.CommandContext(ctx, plugin, "lint", file)
		if output, err := command.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("lint: %w: %.500s", err, output)
		}
		times, mebibytes = append(times, milliseconds(time.Since(began))), append(mebibytes, float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	}
	return [][]float64{times, mebibytes}, nil
}
