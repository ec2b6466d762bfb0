// Package rpol answers questions about one RemediationPolicy, whose short name it has, alike for the decision, the policy's status and the linter.
package rpol

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Steps returns all of a policy's, those of its rules included.
func Steps(spec v1beta1.RemediationPolicySpec) []v1beta1.Step {
	all := slices.Clip(spec.Steps)
	for _, rule := range spec.Rules {
		all = append(all, rule.Steps...)
	}
	return all
}

// Taints returns a policy's detection.unhealthyNodeTaints.
func Taints(spec v1beta1.RemediationPolicySpec) []v1beta1.UnhealthyNodeTaint {
	return ptr.Deref(spec.Detection.UnhealthyNodeTaints, nil)
}

// RuleFor returns the place of the first rule that matches a condition, or the number of rules. A cause that is no condition has no type.
func RuleFor(rules []v1beta1.Rule, conditionType, reason string) int {
	for i, rule := range rules {
		if conditionType != "" && matches(rule.Match, conditionType, reason) {
			return i
		}
	}
	return len(rules)
}

func matches(match v1beta1.RuleMatch, conditionType, reason string) bool {
	if match.ConditionType != "" && match.ConditionType != conditionType {
		return false
	}
	if match.ReasonPattern == "" {
		return true
	}
	pattern, err := Pattern(match.ReasonPattern)
	return err == nil && slices.Equal(pattern.FindStringIndex(reason), []int{0, len(reason)})
}

var patterns = lru.New(1024)

// Pattern compiles a reasonPattern. It prefers the longest match, since anchors around the text would not hold for each valid one.
func Pattern(written string) (*regexp.Regexp, error) {
	if known, found := patterns.Get(written); found {
		return known.(*regexp.Regexp), nil
	}
	pattern, err := regexp.Compile(written)
	if err == nil {
		pattern.Longest()
		patterns.Add(written, pattern)
	}
	return pattern, err
}

// ReadableTerms leaves out a term that cannot be read, so that a broken policy holds repairs instead of dropping its limits.
func ReadableTerms(selector metav1.LabelSelector) labels.Selector {
	all := labels.NewSelector()
	add := func(term metav1.LabelSelector) {
		if parsed, err := metav1.LabelSelectorAsSelector(&term); err == nil {
			requirements, _ := parsed.Requirements()
			all = all.Add(requirements...)
		}
	}
	for key, value := range selector.MatchLabels {
		add(metav1.LabelSelector{MatchLabels: map[string]string{key: value}})
	}
	for _, expression := range selector.MatchExpressions {
		add(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{expression}})
	}
	return all
}
