package plugin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func pauseCommand(s *session) *cobra.Command {
	var length time.Duration
	var reason string
	var chosen choice
	command := &cobra.Command{
		Use:   "pause MACHINE | NODE | mhc/NAME | policy/NAME | fleet/NAME | cluster/NAME | [mhc | cluster] -l SELECTOR",
		Short: "Keep Machines, or all those of a health check, a policy, a Cluster or a fleet, from being repaired",
		Example: `  kubectl mhc pause worker-3 --for 2h --reason "firmware update"
  kubectl mhc pause -l rack=12 --for 2d
  kubectl mhc pause cluster/prod
  kubectl mhc pause policy/production --for 5d --reason "change freeze"
  kubectl mhc pause fleet/edge --reason "bad rollout"`,
		ValidArgsFunction: s.completeNames(machineKind, checkKind),
		PreRunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("for") && length < time.Second {
				return errors.New("--for must be a time to come, like 30m, 2h or 2d; leave it out for a pause without an end")
			}
			return nil
		},
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			if name, ofFleet := chosen.fleetNamed(args); ofFleet {
				return pauseFleet(ctx, s, mgmt, name, length, reason)
			}
			targets, named, errs := chosen.find(ctx, mgmt, args, aMachine, aNode, aCheck)
			if errs != nil {
				return errs
			}
			paused := false
			for _, t := range distinct(targets) {
				switch {
				case !named && !t.GetDeletionTimestamp().IsZero():
					s.line(plain, "%s is being deleted already, and is left out.", t)
				case !named && pausedBeyond(t, mgmt.now, length):
					s.line(plain, "%s keeps the pause that it has%s.", t, healthcheck.PauseTerms(t))
				default:
					err := pauseTarget(ctx, s, mgmt, t, length, reason)
					if paused, errs = paused || err == nil, errors.Join(errs, err); apierrors.IsForbidden(err) && !paused {
						return errs
					}
				}
			}
			if paused {
				warnOfControllers(s, mgmt, targets)
			}
			return errs
		}),
	}
	chosen.addTo(s, command, "the name of a Machine, a Node, a MachineHealthCheck, a policy or a Cluster")
	command.Flags().Var((*text.Duration)(&length), "for", "End the pause after this long, like 2h or 2d. Except on a policy, it also waits until its Machines are healthy")
	command.Flags().StringVar(&reason, "reason", "", "Tell colleagues why")
	return s.asks(command)
}

// pausedBeyond reports whether a pause would only cut short the one that somebody has set. A length of 0 has no end.
func pausedBeyond(t target, now time.Time, length time.Duration) bool {
	until, err := time.Parse(time.RFC3339, t.GetAnnotations()[v1beta1.PauseUntilAnnotation])
	return annotated(t, clusterv1.PausedAnnotation) && (err != nil || length > 0 && until.After(now.Add(length)))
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
	return nil
}

func warnOfControllers(s *session, mgmt *management, paused []target) {
	var warnings []string
	for _, c := range clustersOf(paused) {
		switch {
		case len(c.HealthChecks) > 0 && mgmt.controllerOf(c.HealthChecks[0]).Instance != "":
			warnings = append(warnings, mgmt.controllerOf(c.HealthChecks[0]).warning())
		case paused[0].kind != aPolicy && paused[0].kind != aFleet:
			warnings = append(warnings, "mhc-manager does not have Cluster "+c.Key.Name+", so the pause will not end by itself, and a repair that has been asked for is not withdrawn")
		case len(c.HealthChecks) > 0:
			warnings = append(warnings, "the built-in controller has Cluster "+c.Key.Name+" and ignores policies, so it goes on repairing there: pause cluster/"+c.Key.Name)
		}
	}
	slices.Sort(warnings)
	s.warn(text.First(slices.DeleteFunc(slices.Compact(warnings), func(warning string) bool { return warning == "" }), 20)...)
}
