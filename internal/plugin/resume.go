package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func resumeCommand(s *session) *cobra.Command {
	var only string
	command := s.asks(&cobra.Command{
		Use:               "resume MACHINE | NODE | mhc/NAME | mrem/NAME",
		Short:             "End a pause, or lift a retry stop",
		Example:           "  kubectl mhc resume mhc/workers --only pause",
		Args:              arguments(1, 2, "the name of a Machine, a Node, a MachineHealthCheck or a MachineRemediation"),
		ValidArgsFunction: s.completeNames(machineKind, checkKind),
		PreRunE: func(*cobra.Command, []string) error {
			if only != "" && only != onlyPause && only != onlyStops {
				return fmt.Errorf("--only is %q: use %s or %s", only, onlyPause, onlyStops)
			}
			return nil
		},
		RunE: s.onExamined(func(ctx context.Context, s *session, mgmt *management, t target) error {
			return resumeTarget(ctx, s, mgmt, t, only)
		}, aMachine, aNode, aCheck, aRecord),
	})
	command.Flags().StringVar(&only, "only", "", "End only the pause, or lift only the stops: pause or stops. Without it, it asks before doing both")
	_ = command.RegisterFlagCompletionFunc("only", cobra.FixedCompletions([]string{onlyPause, onlyStops}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

const (
	onlyPause = "pause"
	onlyStops = "stops"
)

func resumeTarget(ctx context.Context, s *session, mgmt *management, t target, only string) error {
	paused := t.kind != aRecord && annotated(t, clusterv1.PausedAnnotation) && only != onlyStops
	draft := t.cluster.draft()
	if paused {
		var object client.Object = named(draft.Machines, t.GetName())
		if t.kind == aCheck {
			object = named(draft.HealthChecks, t.GetName())
		}
		for key := range withoutPause() {
			delete(object.GetAnnotations(), key)
		}
	}
	var stops []string
	after, err := mgmt.decide(ctx, draft, mgmt.now)
	if only != onlyPause && err == nil {
		stops, after, err = liftStops(ctx, mgmt, t, draft)
	}
	if err != nil {
		return err
	}
	if annotated(t, clusterv1.MachineSkipRemediationAnnotation) {
		s.warn(fmt.Sprintf("it stays excluded; to end that: kubectl annotate machine %s %s- -n %s", t.GetName(), clusterv1.MachineSkipRemediationAnnotation, t.GetNamespace()))
	}
	if !paused && len(stops) == 0 {
		s.line(plain, "%s has %s; nothing was changed.", t, map[string]string{"": "no pause and no retry stop", onlyPause: "no pause", onlyStops: "no retry stop"}[only])
		return nil
	}
	both := paused && len(stops) > 0
	if both {
		s.line(caution, "This ends the pause of %s, and also lifts the stops on MachineRemediation %s. To do only one, pass --only pause or --only stops.", t, strings.Join(stops, ", "))
	}
	if warnOfRepairs(s, t.cluster, after) || both {
		if err := s.confirm(); err != nil {
			return err
		}
	}
	for _, name := range stops {
		if err := mgmt.annotate(ctx, named(t.cluster.Records, name), map[string]*string{v1beta1.ResumeAnnotation: new("")}); err != nil {
			return err
		}
		s.line(plain, "The stop on MachineRemediation %s is lifted.", name)
	}
	if paused {
		if err := mgmt.annotate(ctx, t.Object, withoutPause()); err != nil {
			return err
		}
		s.line(plain, "%s is not paused any more.", t)
	}
	return nil
}

// liftStops annotates, in a draft, each record that holds the target back. It returns their names and the Plan that follows.
func liftStops(ctx context.Context, mgmt *management, t target, draft *targets.Snapshot) ([]string, *healthcheck.Plan, error) {
	var lifted []string
	lift := func(record *v1beta1.MachineRemediation) {
		if !slices.Contains(lifted, record.Name) {
			metav1.SetMetaDataAnnotation(&record.ObjectMeta, v1beta1.ResumeAnnotation, "")
			lifted = append(lifted, record.Name)
		}
	}
	for _, stop := range healthcheck.Stops(draft, mgmt.now) {
		names := map[kind][]string{aRecord: {stop.Name}, aCheck: {stop.Spec.HealthCheck}, aMachine: {stop.Spec.MachineName, stop.Spec.Replacement}}
		if slices.Contains(names[t.kind], t.GetName()) {
			lift(stop)
		}
	}
	for {
		plan, err := mgmt.decide(ctx, draft, mgmt.now)
		if err != nil {
			return nil, nil, err
		}
		known := len(lifted)
		for _, m := range plan.Machines {
			concerned := t.kind == aMachine && m.Machine.Name == t.GetName() || t.kind == aCheck && m.RepairedBy == t.GetName()
			for _, hold := range m.Holds {
				if stop := named(draft.Records, hold.Record); concerned && stop != nil {
					lift(stop)
				}
			}
		}
		if len(lifted) == known {
			return lifted, plan, nil
		}
	}
}

// warnOfRepairs says what a change brings about, and reports whether a repair may start at once.
func warnOfRepairs(s *session, c *cluster, after *healthcheck.Plan) bool {
	if c.unreadable() != "" {
		s.line(caution, "A repair may start at once, because %s.", c.unreadable())
		for _, m := range after.Machines {
			if annotated(m.Machine, clusterv1.RemediateMachineAnnotation) && !annotated(machineIn(c.plan, m.Machine.Name).Machine, clusterv1.RemediateMachineAnnotation) {
				s.later(m)
			}
		}
		return true
	}
	risky := false
	for _, m := range after.Machines {
		before := machineIn(c.plan, m.Machine.Name)
		switch {
		case m.State != healthcheck.Failed || before.State == m.State && fate(before) == fate(m):
		case m.Hold == nil && m.Repair != "":
			s.line(bad, "Machine %s will at once be %s%s. Cause: %s.", m.Machine.Name, m.Repair, consequence(m), m.Causes[0].Message)
			s.later(m)
			risky = true
		default:
			s.line(caution, "Machine %s has failed, and will be %s.", m.Machine.Name, fate(m))
			s.later(m)
		}
	}
	return risky
}

func consequence(m *healthcheck.MachinePlan) string {
	if starts(m) && m.Change.Start.Deletes {
		return ", which deletes it"
	}
	return ""
}

// later tells every step that a failed Machine has before it.
func (s *session) later(m *healthcheck.MachinePlan) {
	var steps []string
	for _, step := range m.StepsLeft {
		switch {
		case step.TemplateRef != nil && step.TimeoutSeconds > 0:
			steps = append(steps, fmt.Sprintf("a %s, for up to %s", step.TemplateRef.RequestKind().Kind, time.Duration(step.TimeoutSeconds)*time.Second))
		case step.TemplateRef != nil:
			steps = append(steps, fmt.Sprintf("a %s, whose remediator may have it deleted when it gives up", step.TemplateRef.RequestKind().Kind))
		case m.OwnerDeletes:
			steps = append(steps, "it is deleted by its owner")
		default:
			steps = append(steps, "it is marked, and no owner acts on that")
		}
	}
	why := "While it stays failed"
	if annotated(m.Machine, clusterv1.RemediateMachineAnnotation) {
		why = "The annotation keeps it failed, even if it is healthy, so every step follows"
	}
	if len(steps) > 0 {
		s.line(bad, "%s: %s.", why, strings.Join(steps, "; then "))
	}
}
