package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// stepsOf returns each list of steps that a Machine may rightly be repaired by: that of the policy which covers it,
// and that of the policy under which its repair began. A step without a timeout is a check's own template.
func (o *Oracle) stepsOf(m *clusterv1.Machine) [][]v1beta1.Step {
	own := []v1beta1.Step{{Type: v1beta1.StepOwner}}
	for _, c := range o.checksOf(m) {
		if ref := c.Spec.Remediation.TemplateRef; ref.IsDefined() && c.acts() {
			own = []v1beta1.Step{{Type: v1beta1.StepExternal, TemplateRef: &v1beta1.TemplateReference{Kind: ref.Kind, Name: ref.Name}}}
		}
	}
	policies := []*v1beta1.RemediationPolicy{o.policyOf(m)}
	for _, r := range world.All[v1beta1.MachineRemediation](o.w.Management) {
		if began := o.policy(r.Spec.Policy); began != nil && r.Spec.MachineName == m.Name && r.Spec.Outcome == "" && r.Spec.StartedAt.Time.Before(o.w.Faults.Edited) {
			policies = append(policies, began)
			// It keeps what it had inherited too.
			if own, giver := world.Get[v1beta1.RemediationPolicy](o.w.Management, r.Spec.Policy), world.Get[v1beta1.FleetRemediationPolicy](o.w.Fleet.Policies, r.Spec.DefaultsFrom); own != nil && giver != nil {
				policies = append(policies, withDefaults(own, giver))
			}
		}
	}
	var lists [][]v1beta1.Step
	for _, policy := range policies {
		ofGPU, ofOthers := o.ruleSteps(policy, m)
		if ofGPU != nil {
			lists = append(lists, ofGPU)
		}
		if ofOthers && policy != nil && len(policy.Spec.Steps) > 0 {
			lists = append(lists, policy.Spec.Steps)
		} else if ofOthers {
			lists = append(lists, own)
		}
	}
	return lists
}

// ruleSteps returns those of a policy's rule for GPU faults, if a repair may have begun with one, and whether it may have begun without.
func (o *Oracle) ruleSteps(policy *v1beta1.RemediationPolicy, m *clusterv1.Machine) (ofGPU []v1beta1.Step, ofOthers bool) {
	if policy == nil || len(policy.Spec.Rules) == 0 || policy.Spec.Rules[len(policy.Spec.Rules)-1].ReportOnly {
		return nil, true
	}
	h, began := o.w.Host(m.Name), time.Now()
	if r := o.openRecord(h); r != nil {
		began = r.Spec.StartedAt.Time
	}
	if slices.ContainsFunc(h.Conditions[world.GPUFault].From(began.Add(-slowPass)), func(s world.Span) bool { return s.Status == corev1.ConditionTrue }) {
		ofGPU = policy.Spec.Rules[len(policy.Spec.Rules)-1].Steps
	}
	certain := slices.ContainsFunc(o.checksOf(m), func(c check) bool {
		return c.acts() && slices.ContainsFunc(c.faults(h, began.Add(time.Second)), func(f fault) bool {
			return f.ofGPU && f.due.Add(rounding).Before(began) && !o.mayHaveMissed(f.began.Since, h) && o.timedFromItsStart(m, h, f.due) && h.WasReady()
		})
	})
	// Other causes bring the policy's own steps, where those ask more.
	asksMore := func(asks func(v1beta1.Step) bool) bool {
		return slices.ContainsFunc(policy.Spec.Steps, asks) && !slices.ContainsFunc(ofGPU, asks)
	}
	mayBeTakenOver := (asksMore(isApproval) || asksMore(needsAnswer)) && h.LastChange().After(began)
	return ofGPU, !certain || mayBeTakenOver || h.RestampsDetector || h.NameTaken
}

func (o *Oracle) openRecord(h *world.Host) *v1beta1.MachineRemediation {
	for _, r := range world.All[v1beta1.MachineRemediation](o.w.Management) {
		if r.Spec.MachineName == h.Name && r.Spec.Outcome == "" {
			return r
		}
	}
	return nil
}

func makes(step v1beta1.Step, kind, template string) bool {
	return step.TemplateRef != nil && step.TemplateRef.Kind == kind+"Template" && step.TemplateRef.Name == template
}

// requestIsUnasked takes any request for a check's own, where that has one.
func (o *Oracle) requestIsUnasked(s start) bool {
	return s.request && !slices.ContainsFunc(o.stepsOf(s.machine), func(steps []v1beta1.Step) bool {
		place := slices.IndexFunc(steps, func(step v1beta1.Step) bool { return makes(step, s.Kind, s.template) })
		if place < 0 {
			return steps[0].TemplateRef != nil && steps[0].TimeoutSeconds == 0
		}
		return !o.lacksApproval(s.host, steps, place)
	})
}

// recoveredAfter reports whether a step of the present repair was followed by a recovery, which cannot have lasted.
func (o *Oracle) recoveredAfter(h *world.Host, step v1beta1.Step) bool {
	r := o.openRecord(h)
	return r != nil && slices.ContainsFunc(r.Spec.Steps, func(had v1beta1.StepRecord) bool {
		return had.Result == v1beta1.StepRecovered && had.TemplateRef != nil && *had.TemplateRef == *step.TemplateRef &&
			slices.ContainsFunc(h.Ready().From(had.StartedAt.Time), func(s world.Span) bool { return s.Status == corev1.ConditionTrue })
	})
}

func endsWithOwner(steps []v1beta1.Step) bool { return steps[len(steps)-1].Type == v1beta1.StepOwner }

func (o *Oracle) skipsStep(s start) bool {
	return !s.request && !o.armsRemediatorsMark(s) && !slices.ContainsFunc(o.stepsOf(s.machine), func(steps []v1beta1.Step) bool {
		last := len(steps) - 1
		return endsWithOwner(steps) && !o.lacksApproval(s.host, steps, last) &&
			!slices.ContainsFunc(steps[:last], func(step v1beta1.Step) bool { return !isApproval(step) && !o.hasHad(s.host, step) })
	})
}

// armsRemediatorsMark reports whether a write is only a False verdict, beside the mark of a remediator that gave up.
func (o *Oracle) armsRemediatorsMark(s start) bool {
	mark := meta.FindStatusCondition(s.machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
	return !s.request && mark != nil && o.remediatorMarked(s.host) && slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
		return r.Host == s.host && r.Done.Sub(mark.LastTransitionTime.Time).Abs() <= time.Second
	})
}

// remediatorMarked reports whether a remediator has ever given up on a host by marking its Machine.
func (o *Oracle) remediatorMarked(h *world.Host) bool {
	return slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
		return r.Host == h && !r.Done.IsZero() && o.w.Setup.Remediators[r.Kind] == world.MarksMachine
	})
}

// hasHad reports whether an External step has had its chance with a host, or does not apply.
func (o *Oracle) hasHad(h *world.Host, step v1beta1.Step) bool {
	if o.mayBeAtLimit(h, step) || o.recoveredAfter(h, step) {
		return true
	}
	unhealthy := func(conditionType corev1.NodeConditionType, statuses ...corev1.ConditionStatus) bool {
		return slices.ContainsFunc(h.Conditions[conditionType], func(s world.Span) bool { return slices.Contains(statuses, s.Status) })
	}
	if slices.Contains(step.SkipFor, clusterv1.MachineHealthCheckNodeStartupTimeoutReason) && (!h.WasReady() || o.lostItsNodeRef(h)) ||
		slices.Contains(step.SkipFor, clusterv1.MachineHealthCheckUnhealthyNodeReason) && (unhealthy(corev1.NodeReady, corev1.ConditionFalse, corev1.ConditionUnknown) ||
			unhealthy(world.GPUFault, corev1.ConditionTrue) || unhealthy(world.Tainted, corev1.ConditionTrue) || unhealthy(world.InDeletion, corev1.ConditionTrue)) {
		return true
	}
	timeout := seconds(step.TimeoutSeconds)
	if o.w.Faults.EditedAfter(o.w.Began, world.PolicyKind, world.CheckKind, h.Name) {
		// It may have run under a shorter timeout.
		timeout = min(timeout, 150*time.Second)
	}
	return slices.ContainsFunc(o.w.Requests, func(r *world.Request) bool {
		if r.Host != h || r.Kind+"Template" != step.TemplateRef.Kind {
			return false
		}
		// A request that does not go has the name that this step's would need.
		blocked := !r.Withdrawn.IsZero() && o.w.Setup.Remediators[r.Kind] == world.KeepsRequest
		return blocked || r.Template == step.TemplateRef.Name && (!r.Done.IsZero() || o.unpausedSince(r.Made)+rounding >= timeout)
	})
}

// unpausedSince leaves out the pauses of the Cluster, in which remediators stop. One that the operator could not see counts as none.
func (o *Oracle) unpausedSince(from time.Time) time.Duration {
	total := time.Since(from)
	for _, pause := range o.w.Faults.ClusterPauses {
		if pause.From.After(from) && !pause.Until.IsZero() && !o.w.Faults.During(world.AnyTrouble, pause.From.Add(-slowPass), pause.Until) {
			total -= pause.Until.Sub(pause.From) - rounding
		}
	}
	return total
}
