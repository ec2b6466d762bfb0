package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

type handbackReport struct {
	forecasts
	Requests []policyRequest `json:"requests"`
	// Policies are those whose status was corrected, each as namespace/name or fleet/name.
	Policies []string `json:"policies,omitempty"`
}

// policyRequest is a request that the built-in controller would never delete.
type policyRequest struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Closed    bool   `json:"closed"`
}

func handbackCommand(s *session) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:               "handback",
		Short:             "Before an uninstall: list what the built-in controller would repair, and close the requests of policies",
		Example:           "  kubectl scale deployment mhc-manager -n mhc-manager-system --replicas=0\n  kubectl mhc handback -A",
		Args:              arguments(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.connected(func(ctx context.Context, mgmt *management, _ []string) error {
			clusters, err := mgmt.gather(ctx)
			if err == nil {
				err = mgmt.examine(ctx, clusters...)
			}
			if err != nil {
				return err
			}
			report := handbackReport{forecasts: forecasts{Machines: []forecast{}}, Requests: []policyRequest{}}
			for _, c := range clusters {
				err = errors.Join(err, forecastBuiltIn(ctx, mgmt, c, &report.forecasts), closeRequests(ctx, mgmt, c, dryRun, &report))
			}
			if !dryRun {
				err = errors.Join(err, correctPolicies(ctx, mgmt, clusters, &report))
			}
			if !s.allNamespaces {
				report.Warnings = append(report.Warnings, "only namespace "+mgmt.namespace+" was looked at; an uninstall hands back all, so pass -A")
			}
			return errors.Join(s.show(report, func() { printHandback(s, report) }), err)
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "Only list; close nothing")
	return s.reads(command)
}

// forecastBuiltIn decides each check alone and without policies, as the built-in controller does.
// Where that one is known to be quicker to mark a Machine unhealthy than we are, it is listed too.
func forecastBuiltIn(ctx context.Context, mgmt *management, c *cluster, report *forecasts) error {
	if c.unreadable() != "" {
		report.Warnings = append(report.Warnings, c.unreadable()+". Only its Machines that were last judged failed are listed")
	}
	worst := map[string]forecast{}
	for _, mhc := range c.HealthChecks {
		if annotated(mhc, v1beta1.PauseUntilAnnotation) {
			report.Warnings = append(report.Warnings, "the pause of MachineHealthCheck "+mhc.Name+" will not end by itself")
		}
		// The built-in controller takes a Node's clock at its word, and has no timers.
		alone, bare := *c.Snapshot, mhc.DeepCopy()
		delete(bare.Annotations, v1beta1.ClocksAnnotation)
		alone.HealthChecks, alone.Policies, alone.Fleet, alone.Records = []*clusterv1.MachineHealthCheck{bare}, nil, nil, nil
		plan, err := mgmt.loop(mgmt.now).Decide(ctx, &alone, healthcheck.Options{})
		if err != nil {
			return err
		}
		for _, m := range plan.Machines {
			if f, listed := underBuiltIn(mgmt, c, plan.HealthChecks[0], m); listed && worst[f.Machine].Action != deleted && (f.Action != "" || worst[f.Machine].Action == "") {
				worst[f.Machine] = f
			}
		}
	}
	for _, m := range c.plan.Machines {
		if f, found := worst[m.Machine.Name]; found {
			report.Machines = append(report.Machines, f)
		}
		if annotated(m.Machine, v1beta1.PauseUntilAnnotation) {
			report.Warnings = append(report.Warnings, "the pause of Machine "+m.Machine.Name+" will not end by itself")
		}
	}
	return nil
}

func underBuiltIn(mgmt *management, c *cluster, check *healthcheck.CheckPlan, m *healthcheck.MachinePlan) (forecast, bool) {
	f := forecast{machineRef: refOf(m.Machine)}.withRepair(check.Stored.Spec.Remediation.TemplateRef.IsDefined(), m.OwnerDeletes)
	switch deadline := m.Deadline(); {
	case check.Paused || m.RepairedBy == "" || m.State == healthcheck.Deleting:
		return f, false
	case len(m.Causes) > 0:
		f.Detail = m.Causes[0].Message
	case c.unreadable() != "":
		f.Detail = "it was last judged failed"
		return f, meta.IsStatusConditionFalse(m.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	case m.State == healthcheck.Pending && !deadline.IsZero():
		f.AfterSeconds, f.Detail = int(deadline.Sub(mgmt.now).Seconds()), "unless it recovers: "+m.Assessments[0].Running[0].Message
	case m.Assessments[0].Doubt != "":
		f.Detail = "perhaps, where mhc-manager waits because " + m.Assessments[0].Doubt
	default:
		return f, false
	}
	if check.Breaker.Tripped() && c.unreadable() == "" {
		f.Action = ""
		f.Result, f.Rule, f.Detail = held, healthcheck.HeldByBreaker, check.Breaker.String()
	}
	return f, true
}

func closeRequests(ctx context.Context, mgmt *management, c *cluster, dryRun bool, report *handbackReport) error {
	plan, err := mgmt.loop(mgmt.now).HandBack(ctx, c.Snapshot)
	if err != nil {
		return err
	}
	for _, m := range plan.Machines {
		if m.Hold != nil {
			err = errors.Join(err, errors.New(m.Hold.Message))
			continue
		}
		listed := policyRequest{Namespace: m.Machine.Namespace, Kind: m.Change.DeleteRequests[0].GetKind(), Name: m.Machine.Name}
		var operator liveness
		if mhc := named(c.HealthChecks, m.RepairedBy); mhc != nil {
			operator = mgmt.controllerOf(mhc).Liveness
		}
		switch {
		case dryRun:
		case operator == running:
			err = errors.Join(err, fmt.Errorf("%s %s stays open, because mhc-manager is running and would make it again: scale its Deployment to 0, and run this again", listed.Kind, listed.Name))
		default:
			closeErr := applyTo(ctx, mgmt, m, plan)
			listed.Closed, err = closeErr == nil, errors.Join(err, closeErr)
			if operator == noLease || operator == unknown {
				report.Warnings = append(report.Warnings, fmt.Sprintf("no Lease shows that mhc-manager has stopped; if it runs, it makes %s %s again", listed.Kind, listed.Name))
			}
		}
		report.Requests = append(report.Requests, listed)
	}
	return err
}

// applyTo writes one Machine's part of a Plan. The request goes only once the Machine is written, because only the request leads a second run here.
func applyTo(ctx context.Context, mgmt *management, m *healthcheck.MachinePlan, plan *healthcheck.Plan) error {
	applier := &remediation.Applier{Client: mgmt.client, Memory: noCache{}}
	only := func(change healthcheck.MachineChange) []*healthcheck.MachinePlan {
		return []*healthcheck.MachinePlan{{Machine: m.Machine, Change: &change}}
	}
	records := slices.DeleteFunc(slices.Clone(plan.Records), func(change healthcheck.RecordChange) bool { return change.Record.Spec.MachineName != m.Machine.Name })
	for _, part := range []*healthcheck.Plan{
		{Machines: only(healthcheck.MachineChange{RemoveConditions: m.Change.RemoveConditions})},
		{Machines: only(healthcheck.MachineChange{DeleteRequests: m.Change.DeleteRequests}), Records: records},
	} {
		if result := applier.Repair(ctx, part); result.Stale || result.Err != nil {
			return fmt.Errorf("closing the request of Machine %s failed, so run this again: %w", m.Machine.Name, cmp.Or(result.Err, targets.ErrStale))
		}
	}
	return nil
}

// noCache is the remediation.Memory of a program that reads everything live.
type noCache struct{}

func (noCache) Remember(client.Object) {}
func (noCache) Forget(client.Object)   {}

func printHandback(s *session, report handbackReport) {
	s.line(plain, "Under the built-in controller:")
	printForecasts(s, report.forecasts)
	var lines []string
	for _, r := range report.Requests {
		lines = append(lines, fmt.Sprintf("%s %s/%s: %s", r.Kind, r.Namespace, r.Name, map[bool]string{true: "closed", false: "open"}[r.Closed]))
	}
	s.section("Requests that only a policy made", lines...)
	s.section("Policies that now say they are not enforced", report.Policies...)
}
