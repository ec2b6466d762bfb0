package lint

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// policies collects those of both kinds, and the Clusters, to tell what is in force on a check.
type policies struct {
	own      []*decode.Policy
	ofFleet  []*v1beta1.FleetRemediationPolicy
	clusters []metav1.ObjectMeta
}

// readPolicy reads all that no variable hides, of either kind.
func readPolicy(root value, into metav1.Object) bool {
	known := root
	known.data = withoutVariables(root.data, false)
	if root.failed || known.into(into) {
		return !root.failed
	}
	if !root.isPartial {
		root.linter.report.Checked--
		root.linter.passOver(root.file, root.line(), Warning, "a value is not of its field's type, so this policy is checked only in part: fill in its variables, and put labels and annotations in quotes")
	}
	return false
}

// supposeLenient keeps a warning about a check from resting on a variable of its policy.
func supposeLenient(spec value, mode *v1beta1.Mode, breaker *v1beta1.Breaker) {
	if hasVariable(spec.at("mode").text()) {
		*mode = v1beta1.ModeObserve
	}
	if hasVariable(spec.at("breaker").text() + spec.at("breaker.minAllowed").text()) {
		breaker.MinAllowed = 1
	}
}

func (all *policies) add(root value) {
	policy := &decode.Policy{}
	if !readPolicy(root, &policy.RemediationPolicy) {
		return
	}
	supposeLenient(root.at("spec"), &policy.Spec.Mode, &policy.Spec.Breaker)
	if err := healthcheck.ValidatePolicy(&policy.RemediationPolicy); err != nil {
		root.at("spec.healthCheckSelector").fail("%v", err)
	}
	lintPause(root, policyKind, policy)
	lintSpec(root.at("spec"), policy.Spec)
	spec, _ := root.at("spec").data.(map[string]any)
	policy.Zeros, all.own = decode.Zeros(spec), append(all.own, policy)
}

func (all *policies) addOfFleet(root value) {
	policy := &v1beta1.FleetRemediationPolicy{}
	if !readPolicy(root, policy) {
		return
	}
	if err := healthcheck.ValidateFleetPolicy(policy); err != nil {
		root.at("spec").fail("%v", err)
	}
	if policy.Namespace != "" {
		root.at("metadata.namespace").warn("a fleet policy has no namespace, and covers the Clusters of all: remove this, and choose them by spec.clusterSelector")
	}
	lintPause(root, fleetKind, policy)
	if frpol.Observes(policy) && frpol.GivesAny(*policy.Spec.Defaults) {
		root.at("spec.defaults.mode").warn("it %s: try them in a RemediationPolicy that observes", frpol.ObservesInPart)
	}
	if frpol.HasDefaults(policy) {
		lintSpec(root.at("spec.defaults"), frpol.AsPolicy(policy).Spec)
	}
	if defaults := policy.Spec.Defaults; defaults != nil {
		supposeLenient(root.at("spec.defaults"), &defaults.Mode, &defaults.Breaker)
	}
	all.ofFleet = append(all.ofFleet, policy)
}

func (all *policies) addCluster(root value) {
	var cluster metav1.ObjectMeta
	if root.at("metadata").into(&cluster) {
		all.clusters = append(all.clusters, cluster)
	}
}

func (all *policies) anyObserves() bool {
	return slices.ContainsFunc(all.ofFleet, frpol.Observes) || slices.ContainsFunc(all.own, func(own *decode.Policy) bool { return own.Spec.Mode == v1beta1.ModeObserve })
}

// rulesFinder returns the policy in force on each check, with the fleet's defaults. A Cluster that is not among the files has no labels.
func (all *policies) rulesFinder() func(check) v1beta1.RemediationPolicySpec {
	ownOf := finder(all.own, func(own *decode.Policy) *v1beta1.RemediationPolicy { return &own.RemediationPolicy })
	givers := slices.DeleteFunc(slices.Clone(all.ofFleet), func(policy *v1beta1.FleetRemediationPolicy) bool { return !frpol.HasDefaults(policy) })
	giverOf := finder(givers, func(policy *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
		return &v1beta1.RemediationPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: policy.Name},
			Spec:       v1beta1.RemediationPolicySpec{HealthCheckSelector: policy.Spec.ClusterSelector, Priority: policy.Spec.Priority},
		}
	})
	labelsOf := map[types.NamespacedName]map[string]string{}
	for _, cluster := range all.clusters {
		labelsOf[types.NamespacedName{Namespace: cluster.Namespace, Name: cluster.Name}] = cluster.Labels
	}
	return func(c check) v1beta1.RemediationPolicySpec {
		cluster := &clusterv1.MachineHealthCheck{Spec: clusterv1.MachineHealthCheckSpec{ClusterName: c.mhc.Spec.ClusterName}}
		cluster.Labels = labelsOf[types.NamespacedName{Namespace: c.mhc.Namespace, Name: c.mhc.Spec.ClusterName}]
		switch own, giver := ownOf(c.mhc), giverOf(cluster); {
		case own != nil && giver != nil:
			merged, _ := frpol.Merge(own.Spec, own.Zeros, *giver.Spec.Defaults)
			return merged
		case own != nil:
			return own.Spec
		case giver != nil:
			return frpol.AsPolicy(giver).Spec
		}
		return v1beta1.RemediationPolicySpec{}
	}
}

// finder returns the one of many that wins a check, or nil. Of those with one selector, only the first can.
func finder[T any](all []*T, asPolicy func(*T) *v1beta1.RemediationPolicy) func(*clusterv1.MachineHealthCheck) *T {
	sources := make(map[*v1beta1.RemediationPolicy]*T, len(all))
	sorted := make([]*v1beta1.RemediationPolicy, len(all))
	for i, source := range all {
		sorted[i] = asPolicy(source)
		sources[sorted[i]] = source
	}
	slices.SortStableFunc(sorted, func(a, b *v1beta1.RemediationPolicy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
	seen, byNamespace := sets.New[[2]string](), map[string][]*v1beta1.RemediationPolicy{}
	for _, policy := range sorted {
		if key := [2]string{policy.Namespace, policy.Spec.HealthCheckSelector.String()}; !seen.Has(key) {
			seen.Insert(key)
			byNamespace[policy.Namespace] = append(byNamespace[policy.Namespace], policy)
		}
	}
	finders := map[string]func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy{}
	for namespace, policies := range byNamespace {
		finders[namespace] = healthcheck.PolicyFinder(policies)
	}
	return func(mhc *clusterv1.MachineHealthCheck) *T {
		if policiesOf := finders[mhc.Namespace]; policiesOf != nil {
			if policies := policiesOf(mhc); len(policies) > 0 {
				return sources[policies[0]]
			}
		}
		return nil
	}
}
