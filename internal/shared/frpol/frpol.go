// Package frpol answers questions about FleetRemediationPolicies, whose short name it has: which cover a Cluster, and what their defaults make of its policies.
package frpol

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// Selects reports whether a policy covers a Cluster, which may be nil.
func Selects(policy *v1beta1.FleetRemediationPolicy, cluster *clusterv1.Cluster) bool {
	return cluster != nil && rpol.ReadableTerms(policy.Spec.ClusterSelector).Matches(labels.Set(cluster.Labels))
}

// ByPriority puts the policy whose defaults win first.
func ByPriority(a, b *v1beta1.FleetRemediationPolicy) int {
	return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
}

// Covering returns those of the policies that cover a Cluster, by priority.
func Covering(policies []*v1beta1.FleetRemediationPolicy, cluster *clusterv1.Cluster) (covering []*v1beta1.FleetRemediationPolicy) {
	for _, policy := range policies {
		if Selects(policy, cluster) {
			covering = append(covering, policy)
		}
	}
	slices.SortFunc(covering, ByPriority)
	return covering
}

// GiverOfDefaults returns the first of a Cluster's fleet policies that has any, or nil. So one that only limits or pauses takes no protection away.
func GiverOfDefaults(covering []*v1beta1.FleetRemediationPolicy) *v1beta1.FleetRemediationPolicy {
	if i := slices.IndexFunc(covering, HasDefaults); i >= 0 {
		return covering[i]
	}
	return nil
}

// HasDefaults leaves out whenOperatorDown, which a policy that only limits needs too.
func HasDefaults(policy *v1beta1.FleetRemediationPolicy) bool {
	defaults := ptr.Deref(policy.Spec.Defaults, v1beta1.PolicyDefaults{})
	defaults.WhenOperatorDown = ""
	return !reflect.ValueOf(defaults).IsZero()
}

// ObservesInPart says what surprises those who try defaults in the mode Observe.
const ObservesInPart = "observes only the checks that have no RemediationPolicy. One that has any follows that policy's mode, and inherits the defaults that it leaves out, steps too"

// Observes reports whether a policy's default mode is Observe.
func Observes(policy *v1beta1.FleetRemediationPolicy) bool {
	return policy.Spec.Defaults != nil && policy.Spec.Defaults.Mode == v1beta1.ModeObserve
}

// HasLimits reports whether a repair under a policy needs a slot.
func HasLimits(policy *v1beta1.FleetRemediationPolicy) bool {
	return policy.Spec.Limits != v1beta1.FleetLimits{}
}

// DescribeLimits completes "it allows", for a policy that has some.
func DescribeLimits(limits v1beta1.FleetLimits) string {
	var parts []string
	repairs := func(count int32) string {
		if count == 1 {
			return "1 repair"
		}
		return fmt.Sprint(count, " repairs")
	}
	if limits.MaxInFlight > 0 {
		parts = append(parts, repairs(limits.MaxInFlight)+" at once")
	}
	if rate := limits.Rate; rate != nil {
		parts = append(parts, fmt.Sprint(repairs(rate.Limit), " in ", time.Duration(rate.PerSeconds)*time.Second))
	}
	return strings.Join(parts, " and ")
}

// AsPolicy returns the RemediationPolicy that a fleet policy amounts to where there is none. It shares the fleet policy's lists and maps.
func AsPolicy(policy *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
	d := cmp.Or(policy.Spec.Defaults, &v1beta1.PolicyDefaults{})
	return &v1beta1.RemediationPolicy{
		ObjectMeta: metav1.ObjectMeta{
			Name: rpol.FleetPrefix + policy.Name, UID: policy.UID, Generation: policy.Generation, CreationTimestamp: policy.CreationTimestamp,
			Labels: policy.Labels, Annotations: policy.Annotations,
		},
		Spec: v1beta1.RemediationPolicySpec{
			Mode: d.Mode, WhenOperatorDown: d.WhenOperatorDown, Detection: d.Detection, Breaker: d.Breaker, Pace: d.Pace, Recovery: d.Recovery, Rules: d.Rules, Steps: d.Steps,
		},
	}
}
