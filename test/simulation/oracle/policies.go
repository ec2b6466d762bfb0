package oracle

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// mergedPolicies are kept for as long as what they were made of is the same, so that policies can be compared as pointers.
type mergedPolicies struct {
	own     []*v1beta1.RemediationPolicy
	ofFleet []*v1beta1.FleetRemediationPolicy
	merged  []*v1beta1.RemediationPolicy
}

// policies returns the Cluster's, each with the fleet's defaults and pause, and last the fleet policy that applies where none does.
func (o *Oracle) policies() []*v1beta1.RemediationPolicy {
	own, ofFleet := world.All[v1beta1.RemediationPolicy](o.w.Management), o.w.FleetPolicies()
	if len(ofFleet) == 0 {
		return own
	} else if slices.Equal(own, o.merged.own) && slices.Equal(ofFleet, o.merged.ofFleet) {
		return o.merged.merged
	}
	giver := ofFleet[max(slices.IndexFunc(ofFleet, func(policy *v1beta1.FleetRemediationPolicy) bool { return policy.Spec.Defaults != nil }), 0)]
	o.merged = mergedPolicies{own: own, ofFleet: ofFleet}
	for _, policy := range own {
		o.merged.merged = append(o.merged.merged, withDefaults(policy, giver))
	}
	o.merged.merged = append(o.merged.merged, standIn(giver))
	for _, merged := range o.merged.merged {
		for _, policy := range ofFleet {
			if world.Paused(policy) {
				merged.Annotations = policy.Annotations
			}
		}
	}
	return o.merged.merged
}

// policy returns the one that a record names, or nil.
func (o *Oracle) policy(name string) *v1beta1.RemediationPolicy {
	all := o.policies()
	if i := slices.IndexFunc(all, func(policy *v1beta1.RemediationPolicy) bool { return policy.Name == name }); i >= 0 {
		return all[i]
	}
	if name, ofFleet := strings.CutPrefix(name, "fleet/"); ofFleet && o.w.Fleet.Policies.Get(world.FleetKind, name) != nil {
		return standIn(world.Get[v1beta1.FleetRemediationPolicy](o.w.Fleet.Policies, name))
	}
	return nil
}

func standIn(giver *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
	policy := withDefaults(&v1beta1.RemediationPolicy{}, giver)
	policy.Name, policy.Spec.Priority, policy.Spec.Mode = "fleet/"+giver.Name, -1, cmp.Or(giver.Spec.Defaults, &v1beta1.PolicyDefaults{}).Mode
	return policy
}

// withDefaults lays a policy over the defaults as a JSON merge patch.
func withDefaults(own *v1beta1.RemediationPolicy, giver *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
	defaults := *cmp.Or(giver.Spec.Defaults, &v1beta1.PolicyDefaults{})
	if defaults.Mode = ""; own.Spec.Steps != nil || own.Spec.Rules != nil {
		defaults.Steps, defaults.Rules = nil, nil
	}
	under, err := json.Marshal(defaults)
	utilruntime.Must(err)
	over, err := json.Marshal(own.Spec)
	utilruntime.Must(err)
	both, err := jsonpatch.MergePatch(under, over)
	utilruntime.Must(err)
	merged := &v1beta1.RemediationPolicy{ObjectMeta: own.ObjectMeta}
	utilruntime.Must(json.Unmarshal(both, &merged.Spec))
	return merged
}
