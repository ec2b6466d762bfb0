package healthcheck

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// check is a MachineHealthCheck with the policy in force on it.
type check struct {
	mhc *clusterv1.MachineHealthCheck
	// policies select it; the first is in force. rules is the zero value without one.
	policies []*v1beta1.RemediationPolicy
	policy   *v1beta1.RemediationPolicy
	rules    v1beta1.RemediationPolicySpec
	steps    []v1beta1.Step
	selector labels.Selector
	paused   bool
	// problem keeps the check from repairing until a person mends it.
	problem *problem

	selected []*subject
	breaker  Breaker
	// heldDomains explains each failure domain that the policy holds.
	heldDomains map[string]string
	// before is what the annotation holds, and clocks what it should hold.
	before, clocks clocks
}

type problem struct{ reason, message string }

// acts reports whether the check's verdicts count.
func (c *check) acts() bool {
	return !c.paused && !c.observes()
}

func (c *check) observes() bool {
	return c.rules.Mode == v1beta1.ModeObserve
}

func (c *check) hasTemplate() bool {
	return c.mhc.Spec.Remediation.TemplateRef.IsDefined()
}

// rank orders the checks that may repair one Machine; the lowest wins.
func (c *check) rank() int {
	switch {
	case c.policy != nil:
		return 0
	case c.hasTemplate():
		return 1
	}
	return 2
}

func (d *decision) loadChecks() {
	for _, mhc := range sortedByName(d.HealthChecks) {
		c := &check{mhc: mhc, policies: PoliciesOf(mhc, d.Policies), paused: annotated(mhc, clusterv1.PausedAnnotation)}
		if len(c.policies) > 0 {
			c.policy = c.policies[0]
			c.rules = c.policy.Spec
			if err := ValidatePolicy(c.policy); err != nil {
				c.problem = &problem{v1beta1.InvalidPolicyReason, fmt.Sprintf("RemediationPolicy %s cannot be applied: %v", c.policy.Name, err)}
			}
		}
		c.steps = stepsOf(mhc, c.rules)

		var err error
		if c.selector, err = SelectorOf(mhc); err != nil {
			c.selector = labels.Nothing()
			c.problem = &problem{v1beta1.InvalidSelectorReason, "Correct spec.selector: " + text.Line(err.Error(), 500)}
		}
		if d.Cluster == nil {
			c.selector = labels.Nothing()
			c.problem = &problem{v1beta1.ClusterNotFoundReason, fmt.Sprintf(
				"Cluster %s does not exist in namespace %s: create it, or create this MachineHealthCheck again with the right spec.clusterName",
				text.Line(d.Key.Name, 80), d.Key.Namespace)}
		}
		c.before = parseClocks(mhc.Annotations[v1beta1.ClocksAnnotation])
		d.checks = append(d.checks, c)
	}
}

func (d *decision) checkNamed(name string) *check {
	for _, c := range d.checks {
		if c.mhc.Name == name {
			return c
		}
	}
	return nil
}

func stepsOf(mhc *clusterv1.MachineHealthCheck, rules v1beta1.RemediationPolicySpec) []v1beta1.Step {
	switch ref := mhc.Spec.Remediation.TemplateRef; {
	case len(rules.Steps) > 0:
		return rules.Steps
	case ref.IsDefined():
		return []v1beta1.Step{{
			Type:        v1beta1.StepExternal,
			TemplateRef: &v1beta1.TemplateReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name},
		}}
	}
	return []v1beta1.Step{{Type: v1beta1.StepOwner}}
}

// SelectorOf returns the selector by which a MachineHealthCheck chooses Machines of its namespace.
func SelectorOf(mhc *clusterv1.MachineHealthCheck) (labels.Selector, error) {
	selector := mhc.Spec.Selector.DeepCopy()
	if name, found := selector.MatchLabels[clusterv1.ClusterNameLabel]; found && name != mhc.Spec.ClusterName {
		return nil, fmt.Errorf("it names Cluster %q, but spec.clusterName is %q", name, mhc.Spec.ClusterName)
	}
	return metav1.LabelSelectorAsSelector(metav1.AddLabelToSelector(selector, clusterv1.ClusterNameLabel, mhc.Spec.ClusterName))
}

// PoliciesOf returns the policies that select a MachineHealthCheck. The first is in force.
func PoliciesOf(mhc *clusterv1.MachineHealthCheck, policies []*v1beta1.RemediationPolicy) []*v1beta1.RemediationPolicy {
	if len(policies) == 0 {
		return nil
	}
	// The cluster-name label counts before it is written, or a new check would act once without its policy.
	set := labels.Merge(labels.Merge(mhc.Labels, mhc.Spec.Selector.MatchLabels), labels.Set{clusterv1.ClusterNameLabel: mhc.Spec.ClusterName})
	var matching []*v1beta1.RemediationPolicy
	for _, policy := range policies {
		if policy.Namespace == mhc.Namespace && mayMatch(policy.Spec.HealthCheckSelector, set) {
			matching = append(matching, policy)
		}
	}
	slices.SortFunc(matching, func(a, b *v1beta1.RemediationPolicy) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.Name, b.Name))
	})
	return matching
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

// ValidatePolicy returns the reason why a policy that passed its schema cannot be applied.
func ValidatePolicy(policy *v1beta1.RemediationPolicy) error {
	if _, err := metav1.LabelSelectorAsSelector(&policy.Spec.HealthCheckSelector); err != nil {
		return fmt.Errorf("correct spec.healthCheckSelector: %s", text.Line(err.Error(), 500))
	}
	return nil
}
