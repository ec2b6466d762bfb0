package input

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/labelindex"
)

// PoliciesOf returns the policies that select a MachineHealthCheck. The first is in force.
func PoliciesOf(mhc *clusterv1.MachineHealthCheck, policies []*v1beta1.RemediationPolicy) []*v1beta1.RemediationPolicy {
	if len(policies) == 0 {
		return nil
	}
	set := labelsOf(mhc)
	var matching []*v1beta1.RemediationPolicy
	for _, policy := range policies {
		if policy.Namespace == mhc.Namespace && mayMatch(policy.Spec.HealthCheckSelector, set) {
			matching = append(matching, policy)
		}
	}
	slices.SortFunc(matching, ByPriority)
	return matching
}

// labelsOf has the cluster-name label before it is written, or a new check would act once without its policy.
func labelsOf(mhc *clusterv1.MachineHealthCheck) labels.Set {
	return labels.Merge(labels.Merge(mhc.Labels, mhc.Spec.Selector.MatchLabels), labels.Set{clusterv1.ClusterNameLabel: mhc.Spec.ClusterName})
}

// ByPriority puts the policy that wins first, and nil last.
func ByPriority(a, b *v1beta1.RemediationPolicy) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	}
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
}

// PolicyFinder returns PoliciesOf for so many MachineHealthChecks, at a cost that grows with their sum and not their product.
func PolicyFinder(policies []*v1beta1.RemediationPolicy, healthChecks int) func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy {
	if healthChecks < 2 || len(policies) < 2 {
		return func(mhc *clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy { return PoliciesOf(mhc, policies) }
	}
	terms := make([][][]labelindex.Label, len(policies))
	for i, policy := range policies {
		terms[i] = labelindex.Terms(policy.Spec.HealthCheckSelector)
	}
	index := labelindex.New(terms)
	return func(mhc *clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy {
		var candidates []*v1beta1.RemediationPolicy
		for _, place := range index.Candidates(labelsOf(mhc)) {
			candidates = append(candidates, policies[place])
		}
		return PoliciesOf(mhc, candidates)
	}
}

// mayMatch lets an unreadable term match, so that a broken policy holds repairs instead of dropping its limits.
func mayMatch(selector metav1.LabelSelector, set labels.Set) bool {
	misses := func(term metav1.LabelSelector) bool {
		parsed, err := metav1.LabelSelectorAsSelector(&term)
		return err == nil && !parsed.Matches(set)
	}
	for key, value := range selector.MatchLabels {
		if set[key] != value || !set.Has(key) {
			if misses(metav1.LabelSelector{MatchLabels: map[string]string{key: value}}) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(selector.MatchExpressions, func(term metav1.LabelSelectorRequirement) bool {
		return misses(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{term}})
	})
}
