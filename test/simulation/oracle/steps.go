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
		if began := world.Get[v1beta1.RemediationPolicy](o.w.Management, r.Spec.Policy); began != nil && r.Spec.MachineName == m.Name && r.Spec.Outcome == "" && r.Spec.StartedAt.Time.Before(o.w.Faults.Edited) {
			policies = append(policies, began)
		}
	}
	var lists [][]v1beta1.Step
	for _, policy := range policies {
		if policy != nil && len(policy.Spec.Steps) > 0 {
			lists = append(lists, policy.Spec.Steps)
		} else {
			lists = append(lists, own)
		}
	}
	return lists
}

func endsWithOwner(steps []v1beta1.Step) bool { return steps[len(steps)-1].Type == v1beta1.StepOwner }

func (o *Oracle) skipsStep(s start) bool {
	return !s.request && !o.armsRemediatorsMark(s) && !slices.ContainsFunc(o.stepsOf(s.machine), func(steps []v1beta1.Step) bool {
		return endsWithOwner(steps) && !slices.ContainsFunc(steps[:len(steps)-1], func(step v1beta1.Step) bool { return !o.hasHad(s.host, step) })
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

// hasHad reports whether a step has had its chance with a host, or does not apply.
func (o *Oracle) hasHad(h *world.Host, step v1beta1.Step) bool {
	unhealthy := func(conditionType corev1.NodeConditionType, statuses ...corev1.ConditionStatus) bool {
		return slices.ContainsFunc(h.Conditions[conditionType], func(s world.Span) bool { return slices.Contains(statuses, s.Status) })
	}
	if slices.Contains(step.SkipFor, clusterv1.MachineHealthCheckNodeStartupTimeoutReason) && !h.WasReady() ||
		slices.Contains(step.SkipFor, clusterv1.MachineHealthCheckUnhealthyNodeReason) && (unhealthy(corev1.NodeReady, corev1.ConditionFalse, corev1.ConditionUnknown) || unhealthy(world.GPUFault, corev1.ConditionTrue)) {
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
