package policystatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// census adds up the Clusters that an instance sees, for each fleet policy.
type census struct {
	policies  []*v1beta1.FleetRemediationPolicy
	namespace string
	covered   map[*v1beta1.FleetRemediationPolicy]*fleetCoverage
	// nextExpiry is when the next repair loses its slot, or zero.
	nextExpiry time.Time
}

type fleetCoverage struct {
	counts             map[string]*v1beta1.FleetCounts
	clusters, inFlight []string
	held               []v1beta1.HeldInCluster
	// expired counts the repairs that have lost their slots to time.
	expired map[types.NamespacedName]int
}

func newCensus(policies []*v1beta1.FleetRemediationPolicy, namespace string) *census {
	c := &census{policies: policies, namespace: namespace, covered: map[*v1beta1.FleetRemediationPolicy]*fleetCoverage{}}
	for _, policy := range policies {
		c.covered[policy] = &fleetCoverage{counts: map[string]*v1beta1.FleetCounts{}, expired: map[types.NamespacedName]int{}}
	}
	return c
}

// add leaves out a Cluster without a MachineHealthCheck, in which nothing is repaired.
func (c *census) add(name string, member fleet.Member) {
	if len(member.HealthChecks) == 0 {
		return
	}
	covering := frpol.Covering(c.policies, member.Cluster)
	for _, policy := range covering {
		covered := c.covered[policy]
		counts := cmp.Or(covered.counts[member.Namespace], &v1beta1.FleetCounts{})
		if covered.counts[member.Namespace] = counts; member.Instance() == "" {
			counts.UnclaimedCount++
			continue
		}
		counts.ClusterCount++
		covered.clusters = append(covered.clusters, name)
		if frpol.HasDefaults(policy) && policy != frpol.GiverOfDefaults(covering) {
			counts.OverriddenCount++
		}
		for _, mhc := range member.HealthChecks {
			if held := meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.RemediationHeldCondition); held != nil && held.Status == metav1.ConditionTrue {
				counts.HeldCount++
				covered.held = append(covered.held, v1beta1.HeldInCluster{Cluster: name, HealthCheck: mhc.Name, Reason: held.Reason})
			}
		}
		for _, record := range member.Records {
			repair := fleetlimit.RepairOf(record)
			if !repair.InFlight {
				continue
			}
			counts.InFlightCount++
			covered.inFlight = append(covered.inFlight, record.Namespace+"/"+record.Name)
			switch end := repair.MovedAt.Add(fleetlimit.SlotTime); {
			case policy.Spec.Limits.MaxInFlight == 0:
			case repair.Stuck(time.Now()):
				covered.expired[client.ObjectKeyFromObject(member)]++
			case c.nextExpiry.IsZero() || end.Before(c.nextExpiry):
				c.nextExpiry = end
			}
		}
	}
}

// merged keeps of a stored list what is about namespaces that we do not see. name returns NAMESPACE, or NAMESPACE/NAME.
func merged[T any](c *census, stored, own []T, name func(T) string) []T {
	all := slices.Concat(own, slices.DeleteFunc(slices.Clone(stored), func(entry T) bool {
		namespace, _, _ := strings.Cut(name(entry), "/")
		return c.namespace == "" || namespace == c.namespace
	}))
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(name(a), name(b)) })
	return all
}

func first[T any](all []T) []T {
	return all[:min(len(all), maxEntries)]
}

func (c *census) statusOf(policy *v1beta1.FleetRemediationPolicy) v1beta1.FleetRemediationPolicyStatus {
	status, covered, itself := *policy.Status.DeepCopy(), c.covered[policy], func(name string) string { return name }
	var namespaces []v1beta1.NamespaceCounts
	for name, counts := range covered.counts {
		namespaces = append(namespaces, v1beta1.NamespaceCounts{Name: name, FleetCounts: *counts})
	}
	status.Namespaces = merged(c, status.Namespaces, namespaces, func(counts v1beta1.NamespaceCounts) string { return counts.Name })
	status.Clusters, status.InFlight = first(merged(c, status.Clusters, covered.clusters, itself)), first(merged(c, status.InFlight, covered.inFlight, itself))
	status.Held = first(merged(c, status.Held, covered.held, func(held v1beta1.HeldInCluster) string { return held.Cluster + "/" + held.HealthCheck }))
	status.ObservedGeneration, status.FleetCounts = policy.Generation, v1beta1.FleetCounts{}
	for _, each := range status.Namespaces {
		status.ClusterCount += each.ClusterCount
		status.UnclaimedCount += each.UnclaimedCount
		status.OverriddenCount += each.OverriddenCount
		status.InFlightCount += each.InFlightCount
		status.HeldCount += each.HeldCount
	}
	meta.SetStatusCondition(&status.Conditions, fleetEnforced(policy, status.FleetCounts))
	return status
}

// fleetEnforced goes by the totals alone, on which all instances agree.
func fleetEnforced(policy *v1beta1.FleetRemediationPolicy, counts v1beta1.FleetCounts) metav1.Condition {
	var lines []string
	if isPaused(policy) {
		lines = append(lines, "Nothing is repaired while it is paused"+healthcheck.PauseTerms(policy))
	}
	if counts.UnclaimedCount > 0 {
		lines = append(lines, fmt.Sprintf("Not enforced on %d of its Clusters: no mhc-manager has claimed those, and the built-in controller ignores policies. `kubectl mhc status -A` names them", counts.UnclaimedCount))
	}
	if counts.OverriddenCount > 0 {
		lines = append(lines, fmt.Sprintf("Its defaults are overridden on %d of its Clusters: the highest priority gives those, then the first by name", counts.OverriddenCount))
	}
	if frpol.Observes(policy) {
		lines = append(lines, "It "+frpol.ObservesInPart)
	}
	condition := metav1.Condition{Type: v1beta1.PolicyEnforcedCondition, Status: metav1.ConditionFalse, Message: strings.Join(lines, "\n"), ObservedGeneration: policy.Generation}
	switch err := healthcheck.ValidateFleetPolicy(policy); {
	case err != nil:
		condition.Reason, condition.Message = v1beta1.InvalidPolicyReason, "Repairs are held in all of its Clusters: "+err.Error()
	case counts.UnclaimedCount > 0:
		condition.Reason = v1beta1.NotClaimedReason
	case counts.ClusterCount == 0:
		condition.Reason, condition.Message = v1beta1.NoMatchReason, "spec.clusterSelector matches no Cluster that has a MachineHealthCheck"
	case isPaused(policy):
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.PolicyPausedReason
	case frpol.Observes(policy):
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.ObservingReason
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.EnforcedReason
	}
	return condition
}
