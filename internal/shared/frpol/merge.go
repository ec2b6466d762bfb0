package frpol

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// giverKey is only ever on a copy in memory.
const giverKey = "defaults from"

// WithDefaults returns a copy of a policy that has a fleet policy's defaults filled in, and knows whose they are.
func WithDefaults(own *v1beta1.RemediationPolicy, zeros []string, giver *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
	merged := *own
	merged.Spec, _ = Merge(own.Spec, zeros, *giver.Spec.Defaults)
	merged.Labels = labels.Merge(own.Labels, labels.Set{giverKey: giver.Name})
	return &merged
}

// GiverOf names the fleet policy whose defaults a policy has, or is empty. The policy may be nil.
func GiverOf(policy *v1beta1.RemediationPolicy) string {
	if policy == nil {
		return ""
	}
	return policy.Labels[giverKey]
}

// Gone names what the policy in force, which may be nil, lacks of an earlier one: that policy, or the giver of its defaults. It is empty if neither has gone.
// What a policy has inherited outlasts its giver as it would the policy, or a mistyped label on a Cluster would lift it.
func Gone(inForce *v1beta1.RemediationPolicy, policy, giver string) string {
	switch {
	case inForce == nil || inForce.Name != policy:
		return policy
	case giver != "" && GiverOf(inForce) != giver:
		return rpol.FleetPrefix + giver
	}
	return ""
}

// Merge fills in what a policy leaves out, and returns the paths of those fields, like pace.retry.limit.
// zeros are the paths at which the policy has 0 or an empty list, which its Go type cannot tell from nothing.
func Merge(own v1beta1.RemediationPolicySpec, zeros []string, defaults v1beta1.PolicyDefaults) (merged v1beta1.RemediationPolicySpec, inherited []string) {
	// A policy that only reboots must not inherit a deletion.
	if len(own.Rules)+len(own.Steps) > 0 || slices.Contains(zeros, "rules") {
		defaults.Rules, defaults.Steps = nil, nil
	}
	inheritable := v1beta1.RemediationPolicySpec{
		Detection: defaults.Detection, Breaker: defaults.Breaker, Pace: defaults.Pace, Recovery: defaults.Recovery, Rules: defaults.Rules, Steps: defaults.Steps,
	}
	var fill func(own, defaults reflect.Value, path string)
	fill = func(own, defaults reflect.Value, path string) {
		switch {
		case defaults.IsZero():
		case defaults.Kind() == reflect.Struct:
			for i := range defaults.NumField() {
				name, _, _ := strings.Cut(defaults.Type().Field(i).Tag.Get("json"), ",")
				fill(own.Field(i), defaults.Field(i), strings.TrimPrefix(path+"."+name, "."))
			}
		case pointsToFields(defaults.Type()):
			// The policy is a cache's.
			copied := reflect.New(own.Type().Elem())
			if !own.IsNil() {
				copied.Elem().Set(own.Elem())
			}
			own.Set(copied)
			fill(copied.Elem(), defaults.Elem(), path)
		case own.IsZero() && !slices.Contains(zeros, path):
			own.Set(defaults)
			inherited = append(inherited, path)
		}
	}
	fill(reflect.ValueOf(&own).Elem(), reflect.ValueOf(inheritable), "")
	return own, inherited
}

// GivesAny reports whether a RemediationPolicy can inherit any of some defaults.
func GivesAny(defaults v1beta1.PolicyDefaults) bool {
	_, inherited := Merge(v1beta1.RemediationPolicySpec{}, nil, defaults)
	return len(inherited) > 0
}

func pointsToFields(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct && t != reflect.TypeFor[*intstr.IntOrString]()
}
