package verdict

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
)

// Problem is a mistake in a MachineHealthCheck or its policy.
type Problem struct{ Reason, Message string }

func problemOf(c *input.Cluster, h *input.HealthCheck, limitErr error) *Problem {
	invalid, policyErr := InvalidPolicy(c, h)
	switch key := c.Snapshot.Key; {
	case c.Snapshot.Cluster == nil:
		return &Problem{v1beta1.ClusterNotFoundReason, fmt.Sprintf(
			"Cluster %s does not exist in namespace %s: create it, or create this MachineHealthCheck again with the right spec.clusterName", text.Line(key.Name, 80), key.Namespace)}
	case h.SelectorError != nil:
		return &Problem{v1beta1.InvalidSelectorReason, "Correct spec.selector: " + text.Line(h.SelectorError.Error(), 500)}
	case policyErr != nil:
		return &Problem{v1beta1.InvalidPolicyReason, fmt.Sprintf("%s cannot be applied: %v", rpol.Title(invalid), policyErr)}
	case limitErr != nil:
		return &Problem{v1beta1.InvalidLimitReason, "In spec.remediation.triggerIf, " + limitErr.Error()}
	}
	return nil
}

// InvalidPolicy returns the name of a policy over a MachineHealthCheck that cannot be applied, and why. The fleet's come first, since their mistakes are inherited.
func InvalidPolicy(c *input.Cluster, h *input.HealthCheck) (string, error) {
	for _, policy := range c.Policies.Fleet {
		if err := ValidateFleetPolicy(policy); err != nil {
			return c.Policies.As(policy).Name, err
		}
	}
	if h.Policy == nil {
		return "", nil
	}
	return h.Policy.Name, ValidatePolicy(h.Policy)
}

// ValidateFleetPolicy returns the reason why a fleet policy that passed its schema cannot be applied.
func ValidateFleetPolicy(p *v1beta1.FleetRemediationPolicy) error {
	if _, err := metav1.LabelSelectorAsSelector(&p.Spec.ClusterSelector); err != nil {
		return fmt.Errorf("correct spec.clusterSelector: %s", text.Line(err.Error(), 500))
	}
	if p.Spec.Defaults == nil {
		return nil
	}
	return validateRules("spec.defaults", p.Spec.Defaults.Rules, p.Spec.Defaults.Steps)
}

// ValidatePolicy returns the reason why a policy that passed its schema cannot be applied.
func ValidatePolicy(p *v1beta1.RemediationPolicy) error {
	if _, err := metav1.LabelSelectorAsSelector(&p.Spec.HealthCheckSelector); err != nil {
		return fmt.Errorf("correct spec.healthCheckSelector: %s", text.Line(err.Error(), 500))
	}
	return validateRules("spec", p.Spec.Rules, p.Spec.Steps)
}

func validateRules(at string, rules []v1beta1.Rule, steps []v1beta1.Step) error {
	for i, rule := range rules {
		if _, err := rpol.Pattern(rule.Match.ReasonPattern); err != nil {
			return fmt.Errorf("correct %s.rules[%d].match.reasonPattern: %s", at, i, text.Line(err.Error(), 500))
		}
		if err := validateSteps(rule.Steps); err != nil {
			return fmt.Errorf("%s.rules[%d].%w", at, i, err)
		}
	}
	if err := validateSteps(steps); err != nil {
		return fmt.Errorf("%s.%w", at, err)
	}
	return nil
}

// After a rollback the CRD may be newer than the operator.
func validateSteps(steps []v1beta1.Step) error {
	for i, s := range steps {
		if !step.Known(s.Type) {
			return fmt.Errorf("steps[%d] has the type %q, which this mhc-manager does not implement: remove the step, or upgrade mhc-manager", i, text.Line(string(s.Type), 40))
		}
	}
	return nil
}
