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
	var policyErr error
	if h.Policy != nil {
		policyErr = ValidatePolicy(h.Policy)
	}
	switch key := c.Snapshot.Key; {
	case c.Snapshot.Cluster == nil:
		return &Problem{v1beta1.ClusterNotFoundReason, fmt.Sprintf(
			"Cluster %s does not exist in namespace %s: create it, or create this MachineHealthCheck again with the right spec.clusterName", text.Line(key.Name, 80), key.Namespace)}
	case h.SelectorError != nil:
		return &Problem{v1beta1.InvalidSelectorReason, "Correct spec.selector: " + text.Line(h.SelectorError.Error(), 500)}
	case policyErr != nil:
		return &Problem{v1beta1.InvalidPolicyReason, fmt.Sprintf("RemediationPolicy %s cannot be applied: %v", h.Policy.Name, policyErr)}
	case limitErr != nil:
		return &Problem{v1beta1.InvalidLimitReason, "In spec.remediation.triggerIf, " + limitErr.Error()}
	}
	return nil
}

// ValidatePolicy returns the reason why a policy that passed its schema cannot be applied.
func ValidatePolicy(p *v1beta1.RemediationPolicy) error {
	if _, err := metav1.LabelSelectorAsSelector(&p.Spec.HealthCheckSelector); err != nil {
		return fmt.Errorf("correct spec.healthCheckSelector: %s", text.Line(err.Error(), 500))
	}
	for i, rule := range p.Spec.Rules {
		if _, err := rpol.Pattern(rule.Match.ReasonPattern); err != nil {
			return fmt.Errorf("correct spec.rules[%d].match.reasonPattern: %s", i, text.Line(err.Error(), 500))
		}
		if err := validateSteps(rule.Steps); err != nil {
			return fmt.Errorf("spec.rules[%d].%w", i, err)
		}
	}
	if err := validateSteps(p.Spec.Steps); err != nil {
		return fmt.Errorf("spec.%w", err)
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
