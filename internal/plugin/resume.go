package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func resumeCommand(s *session) *cobra.Command {
	return s.asks(&cobra.Command{
		Use:               "resume MACHINE | NODE | mhc/NAME | mrem/NAME",
		Short:             "End a pause, and lift a retry stop",
		Args:              arguments(1, 2, "the name of a Machine, a Node, a MachineHealthCheck or a MachineRemediation"),
		ValidArgsFunction: s.completeNames(machineKind, checkKind),
		RunE:              s.onExamined(resumeTarget, aMachine, aNode, aCheck, aRecord),
	})
}

func resumeTarget(ctx context.Context, s *session, mgmt *management, t target) error {
	paused := t.kind != aRecord && annotated(t, clusterv1.PausedAnnotation)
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
	stops, after, err := liftStops(ctx, mgmt, t, draft)
	if err != nil {
		return err
	}
	if annotated(t, clusterv1.MachineSkipRemediationAnnotation) {
		s.warn(fmt.Sprintf("it stays excluded; to end that: kubectl annotate machine %s %s- -n %s", t.GetName(), clusterv1.MachineSkipRemediationAnnotation, t.GetNamespace()))
	}
	if !paused && len(stops) == 0 {
		s.line(plain, "%s has no pause and no retry stop; nothing was changed.", t)
		return nil
	}
	if warnOfRepairs(s, t.cluster, after) {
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
			if concerned && m.Hold != nil && named(draft.Records, m.Hold.Record) != nil {
				lift(named(draft.Records, m.Hold.Record))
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
		return true
	}
	risky := false
	for _, m := range after.Machines {
		before := machineIn(c.plan, m.Machine.Name)
		switch {
		case m.State != healthcheck.Failed || before.State == m.State && fate(before) == fate(m):
		case m.Hold == nil && m.Repair != "":
			s.line(bad, "Machine %s will at once be %s%s. Cause: %s.", m.Machine.Name, m.Repair, consequence(m), m.Causes[0].Message)
			risky = true
		default:
			s.line(caution, "Machine %s will be failed, and %s.", m.Machine.Name, fate(m))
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
