package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func remediateCommand(s *session) *cobra.Command {
	return s.asks(&cobra.Command{
		Use:               "remediate MACHINE | NODE",
		Short:             "Ask for a Machine to be repaired, healthy or not",
		Args:              arguments(1, 2, "the name of one Machine or Node"),
		ValidArgsFunction: s.completeNames(machineKind),
		RunE:              s.onExamined(remediateTarget, aMachine, aNode),
	})
}

func remediateTarget(ctx context.Context, s *session, mgmt *management, t target) error {
	const key = clusterv1.RemediateMachineAnnotation
	c := t.cluster
	// Left on a Machine that nothing acts on, the annotation would lie in wait.
	if m := machineIn(c.plan, t.GetName()); m.RepairedBy == "" || m.State == healthcheck.Deleting {
		idle, _ := idleProspect(mgmt, c, m)
		return fmt.Errorf("%s is not annotated, because no repair would follow.\nNext: %s.\n%s: %s", t, idle.What, idle.Purpose, idle.Command)
	}
	undo := fmt.Sprintf("kubectl annotate machine %s %s- -n %s", t.GetName(), key, t.GetNamespace())
	if annotated(t, key) {
		s.line(plain, "%s has been asked to be repaired already. To take that back: %s", t, undo)
		return nil
	}

	draft := c.draft()
	metav1.SetMetaDataAnnotation(&named(draft.Machines, t.GetName()).ObjectMeta, key, "")
	after, err := mgmt.decide(ctx, draft, mgmt.now)
	if err != nil {
		return err
	}
	if before := machineIn(c.plan, t.GetName()); before.State == healthcheck.Failed && c.unreadable() == "" {
		s.line(caution, "%s has failed already, and is %s.", t, fate(before))
		s.later(machineIn(after, t.GetName()))
	}
	warnOfRepairs(s, c, after)
	if err := s.confirm(); err != nil {
		return err
	}
	if err := mgmt.annotate(ctx, t.Object, map[string]*string{key: new("")}); err != nil {
		return err
	}
	s.line(plain, "%s is annotated. The annotation stays until the Machine goes, also after a reboot. To remove it: %s", t, undo)
	return nil
}
