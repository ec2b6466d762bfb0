package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

type handbackReport struct {
	forecasts
	Requests []policyRequest `json:"requests"`
}

// policyRequest is a request that the built-in controller would never delete.
type policyRequest struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Closed    bool   `json:"closed"`
}

func (s *session) handback() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:               "handback",
		Short:             "Before an uninstall: list what the built-in controller would repair, and close the requests of policies",
		Example:           "  kubectl scale deployment mhc-manager -n mhc-manager-system --replicas=0\n  kubectl mhc handback -A",
		Args:              arguments(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			clusters, err := s.gather(ctx)
			if err == nil {
				err = s.examine(ctx, clusters...)
			}
			if err != nil {
				return err
			}
			report := handbackReport{forecasts{Machines: []forecast{}}, []policyRequest{}}
			for _, c := range clusters {
				err = errors.Join(err, s.forecastBuiltIn(ctx, c, &report.forecasts), s.closeRequests(ctx, c, dryRun, &report))
			}
			if !s.allNamespaces {
				report.Warnings = append(report.Warnings, "only namespace "+s.namespace+" was looked at; an uninstall hands back all, so pass -A")
			}
			return errors.Join(s.show(report, func() { s.printHandback(report) }), err)
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "Only list; close nothing")
	return s.reads(command)
}

// forecastBuiltIn decides each check alone and without policies, as the built-in controller does.
// Where that one is known to be quicker to condemn than we are, the Machine is listed too.
func (s *session) forecastBuiltIn(ctx context.Context, c *cluster, report *forecasts) error {
	if c.unseen() != "" {
		report.Warnings = append(report.Warnings, c.unseen()+". Only its Machines that were last judged failed are listed")
	}
	worst := map[string]forecast{}
	for _, mhc := range c.HealthChecks {
		if annotated(mhc, v1beta1.PauseUntilAnnotation) {
			report.Warnings = append(report.Warnings, "the pause of MachineHealthCheck "+mhc.Name+" will not end by itself")
		}
		alone := *c.Snapshot
		alone.HealthChecks, alone.Policies, alone.Records = []*clusterv1.MachineHealthCheck{mhc}, nil, nil
		plan, err := live.Decide(ctx, s.client, &alone, healthcheck.Options{}, s.now)
		if err != nil {
			return err
		}
		for _, m := range plan.Machines {
			if f, listed := s.underBuiltIn(c, plan.HealthChecks[0], m); listed && worst[f.Machine].Result != repaired {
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

func (s *session) underBuiltIn(c *cluster, check *healthcheck.CheckPlan, m *healthcheck.MachinePlan) (forecast, bool) {
	f := forecast{machineRef: refOf(m.Machine), Result: repaired}
	switch deadline := deadlineOf(m); {
	case check.Paused || m.RepairedBy == "" || m.State == healthcheck.Deleting:
		return f, false
	case len(m.Causes) > 0:
		f.Detail = m.Causes[0].Message
	case c.unseen() != "":
		f.Detail = "it was last judged failed"
		return f, meta.IsStatusConditionFalse(m.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition)
	case m.State == healthcheck.Pending && !deadline.IsZero():
		f.AfterSeconds, f.Detail = int(deadline.Sub(s.now).Seconds()), "unless it recovers: "+m.Assessments[0].Running[0].Message
	case m.Assessments[0].Doubt != "":
		f.Detail = "perhaps, where mhc-manager waits because " + m.Assessments[0].Doubt
	default:
		return f, false
	}
	if check.Breaker.Tripped() && c.unseen() == "" {
		f.Result, f.Rule, f.Detail = held, healthcheck.HeldByBreaker, check.Breaker.String()
	}
	return f, true
}

func (s *session) closeRequests(ctx context.Context, c *cluster, dryRun bool, report *handbackReport) error {
	var errs error
	for _, record := range c.Records {
		step, mhc := record.Spec.Steps[len(record.Spec.Steps)-1], named(c.HealthChecks, record.Spec.HealthCheck)
		machine := named(c.Machines, record.Spec.MachineName)
		if step.TemplateRef == nil || machine == nil || record.Spec.Outcome != "" && record.Spec.Outcome != v1beta1.OutcomeGaveUp {
			continue
		}
		kind := step.TemplateRef.RequestKind()
		if mhc != nil && mhc.Spec.Remediation.TemplateRef.IsDefined() && mhc.Spec.Remediation.TemplateRef.GroupVersionKind().GroupKind() == kind.GroupVersion().WithKind(step.TemplateRef.Kind).GroupKind() {
			continue
		}
		if _, read := c.Requests[kind]; !read {
			errs = errors.Join(errs, c.Fill(ctx, s.client, targets.Needs{RequestKinds: []schema.GroupVersionKind{kind}}))
		}
		request, found := c.Requests[kind].Items[machine.Name]
		listed := policyRequest{Namespace: machine.Namespace, Kind: kind.Kind, Name: machine.Name}
		if problem := c.Requests[kind].Problem; problem != "" {
			errs = errors.Join(errs, errors.New(problem))
		}
		if !found || slices.ContainsFunc(report.Requests, func(r policyRequest) bool { r.Closed = false; return r == listed }) {
			continue
		}
		switch {
		case dryRun:
		case mhc != nil && s.controllerOf(mhc).Liveness == running:
			errs = errors.Join(errs, fmt.Errorf("%s %s stays open, because mhc-manager is running and would make it again: scale its Deployment to 0, and run this again", kind.Kind, machine.Name))
		default:
			err := s.closeRequest(ctx, request, machine, record)
			listed.Closed, errs = err == nil, errors.Join(errs, err)
			if mhc != nil && slices.Contains([]liveness{noLease, unknown}, s.controllerOf(mhc).Liveness) {
				report.Warnings = append(report.Warnings, fmt.Sprintf("no Lease shows that mhc-manager has stopped; if it runs, it makes %s %s again", kind.Kind, machine.Name))
			}
		}
		report.Requests = append(report.Requests, listed)
	}
	return errs
}

// closeRequest ends the record last, because only the record leads a second run to the request.
func (s *session) closeRequest(ctx context.Context, request targets.Request, machine *clusterv1.Machine, record *v1beta1.MachineRemediation) error {
	cleared := machine.DeepCopy()
	if meta.RemoveStatusCondition(&cleared.Status.Conditions, clusterv1.MachineExternallyRemediatedCondition) {
		if err := s.client.Status().Patch(ctx, cleared, client.MergeFromWithOptions(machine, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("writing Machine %s failed, so run this again: %w", machine.Name, err)
		}
	}
	if err := s.client.Delete(ctx, request.Unstructured, client.Preconditions{UID: new(request.GetUID())}); client.IgnoreNotFound(err) != nil || record.Spec.Outcome != "" {
		return client.IgnoreNotFound(err)
	}
	closed, now := record.DeepCopy(), metav1.NewTime(s.now)
	closed.Spec.Outcome, closed.Spec.Message, closed.Spec.FinishedAt = v1beta1.OutcomeWithdrawn, "handed back to the built-in controller", now
	if step := &closed.Spec.Steps[len(closed.Spec.Steps)-1]; step.Result == "" {
		step.Result, step.EndedAt = v1beta1.StepWithdrawn, now
	}
	return s.client.Patch(ctx, closed, client.MergeFrom(record))
}

func (s *session) printHandback(report handbackReport) {
	s.line(plain, "Under the built-in controller:")
	s.printForecasts(report.forecasts)
	var lines []string
	for _, r := range report.Requests {
		lines = append(lines, fmt.Sprintf("%s %s/%s: %s", r.Kind, r.Namespace, r.Name, map[bool]string{true: "closed", false: "open"}[r.Closed]))
	}
	s.section("Requests that only a policy made", lines...)
}
