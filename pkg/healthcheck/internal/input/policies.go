package input

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/labelindex"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// PoliciesOf returns the policies that select a MachineHealthCheck. The first is in force.
func PoliciesOf(mhc *clusterv1.MachineHealthCheck, policies []*v1beta1.RemediationPolicy) []*v1beta1.RemediationPolicy {
	return PolicyFinder(policies)(mhc)
}

// labelsOf has the cluster-name label before it is written, or a new check would act once without its policy.
func labelsOf(mhc *clusterv1.MachineHealthCheck) labels.Set {
	return labels.Merge(labels.Merge(mhc.Labels, mhc.Spec.Selector.MatchLabels), labels.Set{clusterv1.ClusterNameLabel: mhc.Spec.ClusterName})
}

// ByPriority puts the policy that wins first, then those of the fleet, and nil last.
func ByPriority(a, b *v1beta1.RemediationPolicy) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	case strings.HasPrefix(a.Name, rpol.FleetPrefix) == strings.HasPrefix(b.Name, rpol.FleetPrefix):
	case strings.HasPrefix(a.Name, rpol.FleetPrefix):
		return 1
	default:
		return -1
	}
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
}

// PolicyFinder returns PoliciesOf for many MachineHealthChecks, at a cost that grows with their sum and not their product.
func PolicyFinder(policies []*v1beta1.RemediationPolicy) func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy {
	if len(policies) == 0 {
		return func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy { return nil }
	}
	policies = slices.SortedFunc(slices.Values(policies), ByPriority)
	terms, selectors := make([][][]labelindex.Label, len(policies)), make([]labels.Selector, len(policies))
	for i, policy := range policies {
		selectors[i] = rpol.ReadableTerms(policy.Spec.HealthCheckSelector)
		terms[i] = labelindex.Terms(selectors[i])
	}
	index := labelindex.New(terms)
	return func(mhc *clusterv1.MachineHealthCheck) (matching []*v1beta1.RemediationPolicy) {
		set := labelsOf(mhc)
		for _, place := range index.Candidates(set) {
			if policies[place].Namespace == mhc.Namespace && selectors[place].Matches(set) {
				matching = append(matching, policies[place])
			}
		}
		return matching
	}
}
