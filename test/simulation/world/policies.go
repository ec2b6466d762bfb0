package world

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func drawPolicy(d dice, name string) v1beta1.RemediationPolicySpec {
	spec := v1beta1.RemediationPolicySpec{
		Detection: v1beta1.Detection{
			TimeoutClock: oneOf(d, "", v1beta1.ClockContinuous), StartupEndsAt: oneOf(d, "", v1beta1.StartupEndsAtNodeReady),
			NodeDeletedGraceSeconds: oneOf[int32](d, 0, 60), UpdateGraceSeconds: oneOf[int32](d, 0, 900),
		},
		Breaker: v1beta1.Breaker{MinAllowed: d.Int32N(2), CooldownSeconds: oneOf[int32](d, 0, 300)},
		Steps:   drawSteps(d),
	}
	if name == StrictPolicy {
		spec.Priority, spec.HealthCheckSelector.MatchLabels = 10, map[string]string{"tier": "metal"}
	}
	if d.percent(4) {
		spec.Mode = v1beta1.ModeObserve
	}
	if d.percent(50) {
		spec.Breaker.Ignore = []v1beta1.Lifecycle{v1beta1.LifecycleStarting, v1beta1.LifecycleDeleting}
	}
	if d.percent(50) {
		spec.Breaker.FailureDomain = &v1beta1.FailureDomainBreaker{UnhealthyPercent: 55, MinUnhealthy: 2 + d.Int32N(2)}
	}
	if d.percent(60) {
		spec.Pace.MaxInFlight = new(intstr.FromInt32(1 + d.Int32N(2)))
	}
	if d.percent(50) {
		spec.Pace.Retry = &v1beta1.Retry{Limit: 1 + d.Int32N(3), BackoffSeconds: oneOf[int32](d, 0, 60), StableSeconds: 900}
	}
	drawLaterFields(d, &spec)
	return spec
}

// drawLaterFields sets each field apart from the others, so that all combinations come up.
func drawLaterFields(d dice, spec *v1beta1.RemediationPolicySpec) {
	spec.Rules, spec.Recovery.HealthyForSeconds = drawRules(d), oneOf[int32](d, 0, 0, 100, 400)
	spec.Detection.ProvisioningTimeoutSeconds, spec.Detection.NodeDeletingTimeoutSeconds = oneOf[int32](d, 0, 900), oneOf[int32](d, 0, 300)
	if d.percent(40) {
		spec.Detection.Flapping = &v1beta1.Flapping{Failures: 3 + d.Int32N(2), WithinSeconds: oneOf[int32](d, 300, 900)}
	}
	if d.percent(50) {
		spec.Detection.UnhealthyNodeTaints = &[]v1beta1.UnhealthyNodeTaint{{Key: TaintKey, TimeoutSeconds: oneOf[int32](d, 120, 300)}}
	}
	if d.percent(50) {
		spec.Detection.PlannedWork = &v1beta1.PlannedWork{NodeAnnotations: []v1beta1.Key{PlannedKey}, GraceSeconds: 600}
	}
	if d.percent(30) {
		spec.Breaker.Cluster = &v1beta1.FailureDomainBreaker{UnhealthyPercent: 55, MinUnhealthy: 2 + d.Int32N(2)}
	}
	if d.percent(30) {
		spec.Pace.Rate = &v1beta1.Rate{Limit: oneOf[int32](d, 1, 2, 4), PerSeconds: oneOf[int32](d, 600, 1800)}
	}
}

func drawRules(d dice) (rules []v1beta1.Rule) {
	if d.percent(40) {
		rules = append(rules, v1beta1.Rule{Name: "agent-down", Match: v1beta1.RuleMatch{ConditionType: string(GPUFault), ReasonPattern: "Agent.*"}, ReportOnly: true})
	}
	if steps := drawSteps(d); d.percent(50) && steps != nil {
		rules = append(rules, v1beta1.Rule{Name: "gpu", Match: v1beta1.RuleMatch{ConditionType: string(GPUFault)}, Steps: steps})
	}
	return rules
}

func drawSteps(d dice) []v1beta1.Step {
	external := func(kind, template string) v1beta1.Step {
		step := v1beta1.Step{
			Type: v1beta1.StepExternal, TimeoutSeconds: oneOf[int32](d, 150, 400),
			TemplateRef: &v1beta1.TemplateReference{APIVersion: providerAPIVersion, Kind: kind + "Template", Name: template},
		}
		if d.percent(20) {
			step.SkipFor = []v1beta1.VerdictReason{oneOf[v1beta1.VerdictReason](d, clusterv1.MachineHealthCheckNodeStartupTimeoutReason, clusterv1.MachineHealthCheckUnhealthyNodeReason)}
		}
		if d.percent(35) {
			step.Limit = &v1beta1.StepLimit{Count: 1 + d.Int32N(2), WithinSeconds: oneOf[int32](d, 900, 3600)}
		}
		return step
	}
	soft, hard, owner := external(HCloud, "soft"), external(oneOf(d, HCloud, Metal3), "hard"), v1beta1.Step{Type: v1beta1.StepOwner}
	steps := oneOf(d, nil, nil, []v1beta1.Step{owner}, []v1beta1.Step{soft}, []v1beta1.Step{soft, owner}, []v1beta1.Step{hard, owner}, []v1beta1.Step{soft, hard, owner}, []v1beta1.Step{soft, hard})
	if steps != nil && d.percent(35) {
		steps = slices.Insert(steps, oneOf(d, 0, len(steps)-1, len(steps)-1), v1beta1.Step{Type: v1beta1.StepApproval, TimeoutSeconds: oneOf[int32](d, 0, 0, 400)})
		if last := len(steps) - 1; last > 1 && steps[0].Type == v1beta1.StepApproval && d.percent(50) {
			steps = slices.Insert(steps, last, v1beta1.Step{Type: v1beta1.StepApproval})
		}
	}
	return steps
}
