package plugin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func approveCommand(s *session) *cobra.Command {
	return s.asks(&cobra.Command{
		Use:               "approve MACHINE | NODE",
		Short:             "Let a repair that waits for approval go on",
		Args:              arguments(1, 2, "the name of one Machine or Node"),
		ValidArgsFunction: s.completeNames(machineKind),
		RunE:              s.onExamined(approveTarget, aMachine, aNode),
	})
}

func approveTarget(ctx context.Context, s *session, mgmt *management, t target) error {
	c := t.cluster
	m := machineIn(c.plan, t.GetName())
	if m.AwaitsApprovalSince.IsZero() {
		next, err := prospectOf(ctx, mgmt, c, m)
		return cmp.Or(err, fmt.Errorf("%s does not wait for approval now, so nothing was changed.\nNext: %s", t, next.What))
	}
	s.line(plain, "%s has waited for approval since %s.", t, when(m.AwaitsApprovalSince, mgmt.now))
	if repairs := repairsOf([]*cluster{c}, t.GetName()); len(repairs) > 0 {
		s.section("Its repair so far", repairs[len(repairs)-1].describe(mgmt.now)...)
	}
	if answer, found := t.GetAnnotations()[v1beta1.ApprovedAnnotation]; found {
		s.line(caution, "Its annotation %s already says %q, which this replaces.", v1beta1.ApprovedAnnotation, answer)
	}
	if m.State != healthcheck.Failed {
		s.line(caution, "It is %s now, so an approval is used only once it is seen to fail again.", m.State)
	}
	draft := c.draft()
	metav1.SetMetaDataAnnotation(&named(draft.Machines, t.GetName()).ObjectMeta, v1beta1.ApprovedAnnotation, "")
	after, err := mgmt.decide(ctx, draft, mgmt.now)
	if err != nil {
		return err
	}
	s.line(plain, "")
	s.line(bad, "Once it is approved: %s.", describeSteps(m.StepsLeft[1:], m.OwnerDeletes))
	if approved := machineIn(after, t.GetName()); c.unreadable() != "" {
		s.line(caution, "Whether anything else holds that cannot be told, because %s.", c.unreadable())
	} else if approved.Hold != nil {
		s.line(caution, "For now that would be %s.", fate(approved))
	}
	s.warn(mgmt.controllerOf(named(c.HealthChecks, m.RepairedBy)).warning())
	if err := s.confirm(); err != nil {
		return err
	}
	// A question can stay open for hours, and an answer is for the wait that it was about.
	if same, err := stillAwaitsApproval(ctx, mgmt, t, m.AwaitsApprovalSince); err != nil || !same {
		return cmp.Or(err, fmt.Errorf("the repair of %s has changed meanwhile, so nothing was approved: run this again", t))
	}
	if err := mgmt.annotate(ctx, t.Object, map[string]*string{v1beta1.ApprovedAnnotation: new("true")}); err != nil {
		return err
	}
	s.line(plain, "The repair of %s is approved. To stop it after all: kubectl mhc pause machine/%s -n %s", t, t.GetName(), t.GetNamespace())
	return nil
}

func stillAwaitsApproval(ctx context.Context, mgmt *management, t target, since time.Time) (bool, error) {
	later := *mgmt
	later.namespace, later.cluster, later.now = t.GetNamespace(), t.cluster.Key.Name, time.Now()
	current, err := later.gatherAndFind(ctx, []string{t.GetName()}, aMachine)
	if err == nil {
		err = later.examine(ctx, current.cluster)
	}
	return err == nil && machineIn(current.cluster.plan, t.GetName()).AwaitsApprovalSince.Equal(since), err
}
