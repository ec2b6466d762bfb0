package healthcheck

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// eachUnder visits, once each, the Machines that count for the checks under one policy.
func (d *decision) eachUnder(policy *v1beta1.RemediationPolicy, visit func(*subject, State)) {
	for _, s := range d.subjects {
		for i := range s.Assessments {
			if c := s.Assessments[i].check; c.policy == policy {
				if state := s.stateUnder(c); state != Excluded && state != Deleting {
					visit(s, state)
				}
				break
			}
		}
	}
}

func (d *decision) evaluateFailureDomains() {
	byPolicy := map[*v1beta1.RemediationPolicy]map[string]string{}
	for _, c := range d.checks {
		switch {
		case c.rules.Breaker.FailureDomain == nil || d.blind:
		case byPolicy[c.policy] == nil:
			byPolicy[c.policy] = d.heldDomains(c.policy)
			fallthrough
		default:
			c.heldDomains = byPolicy[c.policy]
		}
	}
}

func (d *decision) heldDomains(policy *v1beta1.RemediationPolicy) map[string]string {
	total, unhealthy := map[string]int{}, map[string]int{}
	d.eachUnder(policy, func(s *subject, state State) {
		domain := s.FailureDomain()
		total[domain]++
		if domain != "" && (state == Failed || state == Pending) {
			unhealthy[domain]++
		}
	})
	limit := policy.Spec.Breaker.FailureDomain
	held := map[string]string{}
	for domain, count := range unhealthy {
		if count >= int(limit.MinUnhealthy) && count*100 >= int(limit.UnhealthyPercent)*total[domain] {
			held[domain] = fmt.Sprintf("%d of the %d Machines in failure domain %s have failed or are pending, which looks like an outage; "+
				"it waits until the domain returns, or breaker.failureDomain is raised", count, total[domain], text.Line(domain, 80))
		}
	}
	return held
}

// The stored status is the memory of the last pass, also across a restart.
func (c *check) wasPaused() bool {
	return meta.IsStatusConditionTrue(c.mhc.Status.Conditions, clusterv1.PausedCondition)
}

func (c *check) wasCutOff() bool {
	return meta.IsStatusConditionFalse(c.mhc.Status.Conditions, v1beta1.WorkloadClusterReachableCondition)
}

func (c *check) wasTripped() bool {
	allowed := meta.FindStatusCondition(c.mhc.Status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition)
	return allowed != nil && allowed.Reason == clusterv1.MachineHealthCheckTooManyUnhealthyReason
}

// evaluateCooldown starts the cooldown when a disturbance has just ended.
func (d *decision) evaluateCooldown(c *check) {
	cooldown := seconds(c.rules.Breaker.CooldownSeconds)
	if cooldown == 0 {
		return
	}
	c.clocks.HeldDomains = slices.Sorted(maps.Keys(c.heldDomains))
	if d.blind {
		c.clocks.HeldDomains = c.before.HeldDomains
	}

	ended := ""
	switch {
	case c.wasPaused():
		ended = "the pause ended"
	case d.blind:
	case c.wasCutOff():
		ended = "the connection returned"
	case c.wasTripped() && !d.tripped(c):
		ended = "the breaker cleared"
	case slices.ContainsFunc(c.before.HeldDomains, func(domain string) bool { return c.heldDomains[domain] == "" }):
		ended = "a failure domain cleared"
	}
	if ended != "" {
		c.clocks.CooldownFrom, c.clocks.CooldownAfter = d.clockStart(), ended
		d.reached(c.clocks.CooldownFrom.Add(cooldown))
	} else if !d.reached(c.before.CooldownFrom.Add(cooldown)) {
		c.clocks.CooldownFrom, c.clocks.CooldownAfter = c.before.CooldownFrom, c.before.CooldownAfter
	}

	for _, s := range c.selected {
		switch stored := c.before.Machines[s.Machine.UID]; {
		case annotated(s.Machine, clusterv1.PausedAnnotation):
			c.setClocks(s, func(entry *machineClocks) { entry.Paused = true })
		case stored.Paused:
			stored.ResumedAt = d.clockStart()
			fallthrough
		default:
			if !stored.ResumedAt.IsZero() && !d.reached(stored.ResumedAt.Add(cooldown)) {
				c.setClocks(s, func(entry *machineClocks) { entry.ResumedAt = stored.ResumedAt })
			}
		}
	}
}

func (c *check) cooldownHold(s *subject) *Hold {
	from, after := c.clocks.CooldownFrom, c.clocks.CooldownAfter
	if resumed := c.clocks.Machines[s.Machine.UID].ResumedAt; resumed.After(from) {
		from, after = resumed, "its pause ended"
	}
	if from.IsZero() {
		return nil
	}
	until := from.Add(seconds(c.rules.Breaker.CooldownSeconds))
	return &Hold{Rule: HeldByCooldown, Until: until, Message: fmt.Sprintf("%s, and no repair starts until %s", text.Line(after, 80), text.Time(until))}
}
