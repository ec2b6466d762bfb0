package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const patience = 2 * time.Minute

// story does nothing more after its first error.
type story struct {
	*sandbox.Sandbox
	operator *sandbox.Process
	plugin   string
	machines []string
	err      error
}

func chapter(format string, args ...any) {
	fmt.Printf("\n== "+format+"\n", args...)
}

func indent(text string) {
	fmt.Println("    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    "))
}

func (s *story) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *story) await(ctx context.Context, check func() error) {
	s.do(func() error { return sandbox.Await(ctx, patience, check) })
}

func (s *story) require(ok bool, format string, args ...any) {
	if s.err == nil && !ok {
		s.err = fmt.Errorf(format, args...)
	}
}

func (s *story) create(ctx context.Context, manifest string) {
	s.do(func() error { return sandbox.Create(ctx, s.Management, cluster.Namespace, manifest) })
}

func (s *story) kubectl(ctx context.Context, args ...string) {
	s.do(func() (err error) {
		fmt.Println("$ kubectl", asTyped(args))
		var output string
		if args[0] == "mhc" {
			output, err = sandbox.Run(ctx, []string{"KUBECONFIG=" + s.Management.Kubeconfig, "KUBECACHEDIR=" + s.Dir + string(os.PathSeparator) + "cache"}, s.plugin, args[1:]...)
		} else {
			output, err = s.Management.Kubectl(ctx, args...)
		}
		if _, status, described := strings.Cut(output, "\nStatus:\n"); described {
			output = "...\nStatus:\n" + status
		}
		indent(output)
		return err
	})
}

func (s *story) setReady(ctx context.Context, status corev1.ConditionStatus, nodes ...string) {
	for _, node := range nodes {
		s.do(func() error {
			return sandbox.SetNodeCondition(ctx, s.Workload, node, corev1.NodeReady, status, time.Now())
		})
	}
}

// report returns the check's own account of its Machines, and how many are healthy.
func (s *story) report(ctx context.Context) (string, int) {
	mhc := &clusterv1.MachineHealthCheck{}
	if err := s.Management.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: "workers"}, mhc); err != nil {
		return err.Error(), 0
	}
	if health := meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.HealthCheckSucceededCondition); health != nil {
		return health.Message, int(*mhc.Status.CurrentHealthy)
	}
	return "", 0
}

func (s *story) showReport(ctx context.Context) {
	if report, _ := s.report(ctx); s.err == nil {
		fmt.Println("The check's status now says:")
		indent(report)
	}
}

func (s *story) awaitReport(ctx context.Context, words string, times int) {
	s.await(ctx, func() error {
		if report, _ := s.report(ctx); strings.Count(report, words) < times {
			return fmt.Errorf("the check does not say %q %d times:\n%s", words, times, report)
		}
		return nil
	})
}

func (s *story) awaitHealthy(ctx context.Context, count int) {
	s.do(func() (err error) {
		s.machines, err = s.AwaitMachines(ctx, cluster, count)
		return err
	})
	s.await(ctx, func() error {
		if report, healthy := s.report(ctx); healthy != count {
			return fmt.Errorf("%d Machines are healthy, not %d:\n%s", healthy, count, report)
		}
		return nil
	})
}

func (s *story) awaitOutcome(ctx context.Context, machine string, outcome v1beta1.Outcome) {
	s.await(ctx, func() error {
		var records v1beta1.MachineRemediationList
		if err := s.Management.List(ctx, &records); err != nil {
			return err
		}
		if !slices.ContainsFunc(records.Items, func(r v1beta1.MachineRemediation) bool {
			return r.Spec.MachineName == machine && r.Spec.Outcome == outcome
		}) {
			return fmt.Errorf("no repair of %s ended as %s:\n%s", machine, outcome, s.operator.Log())
		}
		return nil
	})
}

func (s *story) requireUntouched(ctx context.Context, names []string) {
	for _, name := range names {
		machine := &clusterv1.Machine{}
		s.do(func() error {
			return s.Management.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, machine)
		})
		s.require(machine.DeletionTimestamp.IsZero() && !meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition),
			"%s was handed to its owner", name)
	}
}

func (s *story) requireNoRepair(ctx context.Context, names []string) {
	var records v1beta1.MachineRemediationList
	s.do(func() error { return s.Management.List(ctx, &records) })
	for _, r := range records.Items {
		s.require(!slices.Contains(names, r.Spec.MachineName), "%s had a repair", r.Spec.MachineName)
	}
}

// asTyped quotes each argument that a shell would split. None has a quote of its own.
func asTyped(args []string) string {
	typed := slices.Clone(args)
	for i, arg := range typed {
		if strings.Contains(arg, " ") {
			typed[i] = "'" + arg + "'"
		}
	}
	return strings.Join(typed, " ")
}
