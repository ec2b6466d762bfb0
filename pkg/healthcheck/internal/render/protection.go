package render

import (
	"cmp"
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Protection returns why the built-in controller must not get a Cluster, or "". It must be known before a Machine fails: we may be down by then.
func Protection(p *plan.Plan) string {
	for _, h := range p.HealthChecks {
		if why := protectionBy(h.Policy); why != "" {
			return why
		} else if h.PolicyPause.Holds(p.Now) {
			return rpol.Title(h.PausePolicy.Name) + " is paused"
		}
	}
	for _, policy := range p.Policies.Fleet {
		if why := protectionBy(p.Policies.As(policy)); why != "" && len(p.HealthChecks) > 0 {
			return why
		}
	}
	switch {
	case hold.FleetProblem(p.Snapshot) != "":
		return hold.FleetProblem(p.Snapshot)
	case p.Annotated:
		return "the Cluster has the annotation " + clusterv1.PausedAnnotation
	case p.Restoring():
		return "the Cluster is being restored from a backup"
	}
	for _, h := range p.HealthChecks {
		if stops := Stops(p, h); len(stops) > 0 {
			return fmt.Sprintf("repairs in %s %s are stopped", stops[0].Pool.Kind, stops[0].Pool.Name)
		}
		if distrusted(p, h) {
			return fmt.Sprintf("Secret %s-kubeconfig may lead to another cluster", p.Snapshot.Key.Name)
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
	for _, h := range p.HealthChecks {
		for _, m := range h.Machines {
			if rule := cmp.Or(waitsFor(p, h, m), holdForPerson(p, m, true), heldUnseen(p, h, m)); rule != "" {
				return fmt.Sprintf("Machine %s is held by %s", m.Name, rule)
			}
		}
	}
	return ""
}

func protectionBy(policy *v1beta1.RemediationPolicy) string {
	if policy == nil || policy.Spec.WhenOperatorDown == v1beta1.WhenDownHandBack {
		return ""
	}
	return rpol.Title(policy.Name) + " does not have whenOperatorDown: HandBack"
}

// distrusted outlasts a lost connection.
func distrusted(p *plan.Plan, h *verdict.HealthCheck) bool {
	switch {
	case p.Unverified:
		// A new Cluster has no Node to tell it by, and none to lose.
		return slices.ContainsFunc(h.Machines, func(m *verdict.Machine) bool { return m.Object.Status.NodeRef.IsDefined() || m.Moved() })
	case p.Unreachable:
		return p.Distrusted() || h.Identity.Distrusted
	}
	return false
}

func holdForPerson(p *plan.Plan, m *verdict.Machine, ofSettings bool) string {
	for _, held := range p.Holds[m.Name] {
		if held.Rule.NeedsPerson && !held.Rule.BuiltInToo && held.Rule.OfSettings == ofSettings {
			return held.Rule.Name
		}
	}
	return ""
}

// waitsFor returns the rule that holds a Machine for a person. Holds are found only while it is seen to fail, so the last one counts until it is seen again.
func waitsFor(p *plan.Plan, h *verdict.HealthCheck, m *verdict.Machine) string {
	if rule := holdForPerson(p, m, false); rule != "" {
		return rule
	}
	if unseen(p, h, m) {
		return text.Line(h.Identity.Waiting[m.Name], 40)
	}
	return ""
}

// unseen reports whether a Machine may be failed, although no hold can be found for it.
func unseen(p *plan.Plan, h *verdict.HealthCheck, m *verdict.Machine) bool {
	state := m.StateUnder(h.HealthCheck)
	return state != health.Healthy && state != health.Excluded && !m.Deleting && (state != health.Failed || !h.Acts() || p.Paused || p.Restoring())
}

// heldUnseen returns a rule that needs no Node to be told, for a Machine that was last seen to fail.
func heldUnseen(p *plan.Plan, h *verdict.HealthCheck, m *verdict.Machine) string {
	switch {
	case !m.StoredUnhealthy || !unseen(p, h, m):
	case m.Record.GaveUp():
		return hold.OutOfSteps
	case h.Problem != nil:
		return hold.InvalidConfiguration
	}
	return ""
}

// One Machine is enough to protect a Cluster. The others are for when that one recovers.
const maxWaiting = 20

func waiting(p *plan.Plan, h *verdict.HealthCheck) map[string]string {
	rules := map[string]string{}
	for _, m := range h.Machines {
		if rule := waitsFor(p, h, m); rule != "" && len(rules) < maxWaiting {
			rules[m.Name] = rule
		}
	}
	return rules
}
