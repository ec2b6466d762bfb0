package render

import (
	"cmp"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Protection returns why the built-in controller must not get a Cluster, or "". It must be known before a Machine fails: we may be down by then.
func Protection(p *plan.Plan) string {
	for _, h := range p.HealthChecks {
		if why := protectionBy(h.Policy); why != "" {
			return why
		}
	}
	switch {
	case p.Annotated:
		return "the Cluster has the annotation " + clusterv1.PausedAnnotation
	case p.Restoring():
		return "the Cluster is being restored from a backup"
	}
	for _, h := range p.HealthChecks {
		if stops := Stops(p, h); len(stops) > 0 {
			return fmt.Sprintf("repairs in %s %s are stopped", stops[0].Pool.Kind, stops[0].Pool.Name)
		}
		if why := cmp.Or(checkedProtection(p, h), rememberedProtection(p, h)); why != "" {
			return why
		}
	}
	for _, m := range p.Machines {
		if paused, _ := hold.PausedCheckOver(m); paused != nil {
			return fmt.Sprintf("MachineHealthCheck %s is paused, and another check selects its Machines", paused.Name)
		}
		if why := protectionBy(m.Policy); why != "" {
			return why
		}
	}
	return ""
}

func protectionBy(policy *v1beta1.RemediationPolicy) string {
	if policy == nil || policy.Spec.WhenOperatorDown == v1beta1.WhenDownHandBack {
		return ""
	}
	return fmt.Sprintf("RemediationPolicy %s does not have whenOperatorDown: HandBack", policy.Name)
}

// checkedProtection is one that shows only while a MachineHealthCheck's Machines are checked.
func checkedProtection(p *plan.Plan, h *verdict.HealthCheck) string {
	for _, m := range h.Machines {
		if p.Distrusted() && m.Object.Status.NodeRef.IsDefined() {
			return fmt.Sprintf("Secret %s-kubeconfig may lead to another cluster", p.Snapshot.Key.Name)
		}
		for _, held := range p.Holds[m.Name] {
			if held.Rule.NeedsPerson && !held.Rule.BuiltInToo {
				return fmt.Sprintf("Machine %s is held by %s", m.Name, held.Rule.Name)
			}
		}
	}
	return ""
}

// rememberedProtection lets neither a pause nor a lost connection end what was found before it.
func rememberedProtection(p *plan.Plan, h *verdict.HealthCheck) string {
	if p.Paused || h.Paused || p.Annotated || p.Restoring() || p.Unreachable && !p.Distrusted() {
		return text.Line(h.Identity.Protection, 400)
	}
	return checkedProtection(p, h)
}
