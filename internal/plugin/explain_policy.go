package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// policyField is one field of the policy in force. From is policy/NAME or fleet/NAME.
type policyField struct {
	Field string          `json:"field"`
	Value json.RawMessage `json:"value"`
	From  string          `json:"from"`
}

// policyFields returns none for a Cluster without a fleet policy, whose policy is as it was written.
func policyFields(c *cluster, merged *v1beta1.RemediationPolicy, now time.Time) (fields []policyField) {
	covering := c.fleetPolicies()
	if len(covering) == 0 {
		return nil
	}
	values, from := valuesOf(&merged.Spec), map[string]string{}
	if own, giver := named(c.Policies, merged.Name), frpol.GiverOfDefaults(covering); own != nil && giver != nil {
		_, inherited := frpol.Merge(own.Spec, c.Fleet.Zeros[own.Name], *giver.Spec.Defaults)
		for _, path := range inherited {
			from[path] = rpol.FleetPrefix + giver.Name
		}
		// A zero that keeps a default out is lost in the Go type.
		defaults := valuesOf(giver.Spec.Defaults)
		for _, path := range c.Fleet.Zeros[own.Name] {
			if overridden := defaults[path]; overridden != nil && overridden[0] == '[' {
				values[path] = json.RawMessage("[]")
			} else if overridden != nil {
				values[path] = json.RawMessage("0")
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, policyField{path, values[path], cmp.Or(from[path], rpol.Argument(merged.Name))})
	}
	for _, policy := range covering {
		limits := valuesOf(&policy.Spec.Limits)
		for _, path := range slices.Sorted(maps.Keys(limits)) {
			fields = append(fields, policyField{"limits." + path, limits[path], rpol.FleetPrefix + policy.Name})
		}
		if rpol.PauseOf(policy).Holds(now) {
			fields = append(fields, policyField{"paused", json.RawMessage("true"), rpol.FleetPrefix + policy.Name})
		}
	}
	return fields
}

// valuesOf returns the fields that say what a policy does, by their paths. Our own types always convert.
func valuesOf[T v1beta1.RemediationPolicySpec | v1beta1.PolicyDefaults | v1beta1.FleetLimits](spec *T) map[string]json.RawMessage {
	object, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(spec)
	delete(object, "healthCheckSelector")
	delete(object, "priority")
	values := map[string]json.RawMessage{}
	for path, value := range decode.Fields(object) {
		values[path], _ = json.Marshal(value)
	}
	return values
}

func describeFields(fields []policyField) (lines []string) {
	width := 0
	for _, f := range fields {
		width = max(width, len(f.From))
	}
	for _, f := range fields {
		lines = append(lines, fmt.Sprintf("%-*s  %s: %s", width, f.From, f.Field, f.Value))
	}
	return lines
}
