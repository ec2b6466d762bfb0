package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func pauseCommand(s *session) *cobra.Command {
	var length time.Duration
	var reason string
	command := &cobra.Command{
		Use:               "pause MACHINE | NODE | mhc/NAME",
		Short:             "Keep a Machine, or all those of a health check, from being repaired",
		Example:           `  kubectl mhc pause worker-3 --for 2h --reason "firmware update"`,
		Args:              arguments(1, 2, "the name of a Machine, a Node or a MachineHealthCheck"),
		ValidArgsFunction: s.completeNames(machineKind, checkKind),
		PreRunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("for") && length < time.Second {
				return errors.New("--for must be a time to come, like 30m or 2h; leave it out for a pause without an end")
			}
			return nil
		},
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			t, err := mgmt.gatherAndFind(ctx, args, aMachine, aNode, aCheck)
			if err != nil {
				return err
			}
			return pauseTarget(ctx, s, mgmt, t, length, reason)
		}),
	}
	command.Flags().DurationVar(&length, "for", 0, "End the pause after this long, once its Machines are healthy")
	command.Flags().StringVar(&reason, "reason", "", "Tell colleagues why")
	return command
}

func pauseTarget(ctx context.Context, s *session, mgmt *management, t target, length time.Duration, reason string) error {
	if !t.GetDeletionTimestamp().IsZero() {
		return errors.New(t.String() + " is being deleted already, and a pause would only leave it half gone; nothing was changed")
	}
	wasPaused, before := annotated(t, clusterv1.PausedAnnotation), healthcheck.PauseTerms(t)
	change := withoutPause()
	change[clusterv1.PausedAnnotation] = new(t.GetAnnotations()[clusterv1.PausedAnnotation])
	if length > 0 {
		change[v1beta1.PauseUntilAnnotation] = new(text.Time(mgmt.now.Add(length)))
	}
	if reason != "" {
		change[v1beta1.PauseReasonAnnotation] = &reason
	} else if wasPaused {
		delete(change, v1beta1.PauseReasonAnnotation)
	}
	if err := mgmt.annotate(ctx, t.Object, change); err != nil {
		return err
	}
	s.line(plain, "%s is paused%s.", t, healthcheck.PauseTerms(t))
	if wasPaused && before != healthcheck.PauseTerms(t) {
		s.line(plain, "That replaces the pause that it had%s.", before)
	}
	if !t.GetDeletionTimestamp().IsZero() {
		s.warn("its deletion has just begun, and stalls until you resume it")
	}
	if len(t.cluster.HealthChecks) == 0 || mgmt.controllerOf(t.cluster.HealthChecks[0]).Instance == "" {
		s.warn("mhc-manager does not have this Cluster, so the pause will not end by itself, and a repair that has been asked for is not withdrawn")
	} else {
		s.warn(mgmt.controllerOf(t.cluster.HealthChecks[0]).warning())
	}
	return nil
}
