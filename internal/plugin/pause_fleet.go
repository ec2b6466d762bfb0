package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// fleetNamed returns the NAME of fleet/NAME.
func (c *choice) fleetNamed(args []string) (string, bool) {
	written, name, qualified := strings.Cut(strings.Join(args, "/"), "/")
	return name, qualified && c.selector == nil && kindOf(written, aFleet) != ""
}

func (mgmt *management) fleetPolicy(ctx context.Context, name string) (*v1beta1.FleetRemediationPolicy, error) {
	if mgmt.cluster != "" {
		return nil, errors.New("a fleet policy is paused and resumed for all of its Clusters: leave --cluster out, or say cluster/" + mgmt.cluster)
	}
	all, err := live.FleetPolicies(ctx, mgmt.client)
	if policy := named(all, name); policy != nil || err != nil {
		return policy, err
	}
	return nil, fmt.Errorf("no FleetRemediationPolicy is called %q: see `kubectl get frpol`", name)
}

// membersOf returns a fleet policy's Clusters, whatever namespace was asked for.
func (mgmt *management) membersOf(ctx context.Context, policy *v1beta1.FleetRemediationPolicy) ([]*cluster, error) {
	everywhere := *mgmt
	everywhere.namespace = ""
	clusters, err := everywhere.gather(ctx)
	return slices.DeleteFunc(clusters, func(c *cluster) bool { return len(c.HealthChecks) == 0 || !frpol.Selects(policy, c.Cluster) }), err
}

// pauseFleet writes the pause first: reading its Clusters takes seconds, in which repairs would begin.
func pauseFleet(ctx context.Context, s *session, mgmt *management, name string, length time.Duration, reason string) error {
	policy, err := mgmt.fleetPolicy(ctx, name)
	if err != nil {
		return err
	}
	t := target{Object: policy, kind: aFleet}
	if length > 0 && pausedBeyond(t, mgmt.now, length) {
		s.line(bad, "%s has a longer pause%s. With this --for, its repairs begin again sooner, and by themselves.", t, healthcheck.PauseTerms(t))
		if err := s.confirm(); err != nil {
			return err
		}
	}
	if err := pauseTarget(ctx, s, mgmt, t, length, reason); err != nil {
		return err
	}
	switch members, err := mgmt.membersOf(ctx, policy); {
	case err != nil:
		s.warn("its Clusters cannot be read, so see `kubectl describe frpol " + name + "` for any that the built-in controller has: " + err.Error())
	case len(members) == 0:
		s.warn("it selects no Cluster that has a MachineHealthCheck, so it stops nothing: check its spec.clusterSelector")
	default:
		s.line(plain, "It covers %s. Marks that no owner has acted on are withdrawn.", counted(len(members), "Cluster"))
		paused := make([]target, len(members))
		for i, c := range members {
			paused[i] = target{policy, aFleet, c}
		}
		warnOfControllers(s, mgmt, paused)
		s.warn(text.First(marksThatStay(members), 20)...)
	}
	return nil
}

// marksThatStay has a line for each paused Cluster that has any, since nothing is written there.
func marksThatStay(clusters []*cluster) (lines []string) {
	for _, c := range clusters {
		if c.paused() && slices.ContainsFunc(c.Machines, func(machine *clusterv1.Machine) bool {
			return machine.DeletionTimestamp == nil && meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
		}) {
			lines = append(lines, "Cluster "+c.Key.String()+" is paused, so its marks stay, and their owners may act first when that ends")
		}
	}
	return lines
}

func resumeFleet(ctx context.Context, s *session, mgmt *management, name, only string) error {
	policy, err := mgmt.fleetPolicy(ctx, name)
	if err != nil {
		return err
	}
	t := target{Object: policy, kind: aFleet}
	if only == onlyStops {
		return errors.New("a fleet policy has no retry stop: leave --only out, or name the Cluster that has one")
	} else if !annotated(t, clusterv1.PausedAnnotation) {
		s.line(plain, "%s has no pause; nothing was changed.", t)
		return nil
	}
	members, err := mgmt.membersOf(ctx, policy)
	if err != nil {
		return err
	}
	stillPaused := otherFleetPauses(members, policy, mgmt.now)
	due, waiting, err := dueAfterResume(ctx, mgmt, slices.DeleteFunc(members, allHealthy), name)
	if err != nil {
		return err
	}
	if len(due) > 0 {
		s.section("These repairs wait for the pause", text.First(due, 20)...)
		tellOfLimits(s, waiting)
		if err := s.confirm(); err != nil {
			return err
		}
	}
	if err := mgmt.annotate(ctx, policy, withoutPause()); err != nil {
		return err
	}
	s.line(plain, "%s is not paused any more.", t)
	if len(stillPaused) > 0 {
		s.warn("some of its Clusters stay paused until you resume these too: " + strings.Join(stillPaused, ", "))
	}
	return nil
}

// otherFleetPauses names the paused fleet policies that a policy's Clusters have besides.
func otherFleetPauses(members []*cluster, resumed *v1beta1.FleetRemediationPolicy, now time.Time) []string {
	paused := sets.New[string]()
	for _, c := range members {
		for _, policy := range c.fleetPolicies() {
			if policy.Name != resumed.Name && rpol.PauseOf(policy).Holds(now) {
				paused.Insert(rpol.FleetPrefix + policy.Name)
			}
		}
	}
	return sets.List(paused)
}

// tellOfLimits says how fast the repairs of some Clusters may begin.
func tellOfLimits(s *session, waiting []*cluster) {
	limits, unlimited := sets.New[string](), 0
	for _, c := range waiting {
		limiting := slices.DeleteFunc(c.fleetPolicies(), func(policy *v1beta1.FleetRemediationPolicy) bool { return !frpol.HasLimits(policy) })
		for _, policy := range limiting {
			limits.Insert(frpol.DescribeLimits(policy.Spec.Limits) + " under " + policy.Name)
		}
		if len(limiting) == 0 {
			unlimited++
		}
	}
	if unlimited > 0 {
		s.line(bad, "No fleet policy limits those of %s, so they may all begin at once.", counted(unlimited, "Cluster"))
	}
	if len(limits) > 0 {
		s.line(bad, "Those of %s begin as their limits allow: %s.", counted(len(waiting)-unlimited, "Cluster"), strings.Join(sets.List(limits), "; "))
	}
}

// allHealthy goes by what the controller has stored, which saves reading the Nodes of a whole fleet.
func allHealthy(c *cluster) bool {
	return !slices.ContainsFunc(c.HealthChecks, func(mhc *clusterv1.MachineHealthCheck) bool {
		return ptr.Deref(mhc.Status.CurrentHealthy, 0) < ptr.Deref(mhc.Status.ExpectedMachines, 1) || meta.IsStatusConditionTrue(mhc.Status.Conditions, v1beta1.RemediationHeldCondition)
	})
}

// dueAfterResume has a line for each repair that nothing but a fleet's limits would hold any more. It also returns their Clusters.
func dueAfterResume(ctx context.Context, mgmt *management, clusters []*cluster, policy string) (lines []string, waiting []*cluster, _ error) {
	if err := mgmt.examine(ctx, clusters...); err != nil {
		return nil, nil, err
	}
	for _, c := range clusters {
		if c.unreadable() != "" {
			lines, waiting = append(lines, fmt.Sprintf("%s: perhaps some, but %s", c.Key, c.unreadable())), append(waiting, c)
			continue
		}
		draft := c.draft()
		for _, each := range draft.FleetPolicies() {
			if each.Spec.Limits = (v1beta1.FleetLimits{}); each.Name == policy {
				delete(each.Annotations, clusterv1.PausedAnnotation)
			}
		}
		after, err := mgmt.decide(ctx, draft, mgmt.now)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range after.Machines {
			if m.State == healthcheck.Failed && starts(m) {
				lines = append(lines, fmt.Sprintf("%s: Machine %s will be %s%s. Cause: %s", c.Key, m.Machine.Name, m.Repair, consequence(m), m.Causes[0].Message))
				waiting = append(waiting, c)
			}
		}
	}
	return lines, slices.Compact(waiting), nil
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
