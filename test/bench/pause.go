package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const fleetPolicyManifest = `{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: FleetRemediationPolicy, metadata: {name: all}, spec: {clusterSelector: {}}}`

// measurePause has so many Clusters of 10 Machines under one fleet policy, and a marked Machine in each that can be reached.
func measurePause(ctx context.Context, s settings, size int) ([][]float64, error) {
	f, err := newFleet(ctx, manySites(size, 10))
	if err != nil {
		return nil, err
	}
	defer f.stop()
	t := &turn{fleet: f, settings: s, controller: ours}
	plugin, err := sandbox.Build(ctx, "./cmd/kubectl-mhc")
	mhc := func(args ...string) error {
		_, err := sandbox.Run(ctx, []string{"KUBECONFIG=" + f.Management.Kubeconfig}, plugin, args...)
		return err
	}
	failed := slices.CompactFunc(slices.Clone(f.servers), func(a, b server) bool { return a.cluster == b.cluster })
	err = cmp.Or(err, t.start(ctx), sandbox.Create(ctx, f.Management, "", fleetPolicyManifest))
	var marks, statuses, firsts, lasts []float64
	for round := 0; round < s.rounds && err == nil; round++ {
		var delays []time.Duration
		delays, err = f.timeMarks(ctx, true, len(failed), func() error {
			if round > 0 {
				return mhc("resume", "fleet/all", "--yes")
			}
			return inParallel(ctx, failed, func(ctx context.Context, s server) error {
				// At the instant of the last heartbeat, the change would show a clock that is an hour behind.
				return f.setReady(ctx, s, corev1.ConditionUnknown, longAgo.Add(time.Minute))
			})
		})
		err = cmp.Or(err, wait(ctx, s.settle))
		began := time.Now()
		if err = cmp.Or(err, mhc("status", "-A")); err != nil {
			break
		}
		marks, statuses = append(marks, milliseconds(slices.Max(delays))), append(statuses, milliseconds(time.Since(began)))
		if delays, err = f.timeMarks(ctx, false, len(failed), func() error { return mhc("pause", "fleet/all") }); err == nil {
			firsts, lasts = append(firsts, milliseconds(slices.Min(delays))), append(lasts, milliseconds(slices.Max(delays)))
		}
	}
	return [][]float64{marks, statuses, firsts, lasts}, err
}

// timeMarks returns how long after the start of an act so many Machines were seen to be marked, or not to be.
func (f *fleet) timeMarks(ctx context.Context, marked bool, count int, act func() error) (delays []time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	events, err := f.watchMachines(ctx)
	if err != nil {
		return nil, err
	}
	defer events.Stop()
	began, seen, acted := time.Now(), sets.New[string](), make(chan error, 1)
	go func() {
		err := act()
		if acted <- err; err != nil {
			cancel()
		}
	}()
	for event := range events.ResultChan() {
		machine, ok := event.Object.(*clusterv1.Machine)
		if ok && !seen.Has(machine.Name) && meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition) == marked {
			if delays = append(delays, time.Since(began)); seen.Insert(machine.Name).Len() == count {
				return delays, <-acted
			}
		}
	}
	return nil, cmp.Or(<-acted, fmt.Errorf("the marks of only %d of %d Machines have changed", seen.Len(), count))
}
