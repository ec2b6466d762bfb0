package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// judgeRecord holds each write of a record to the fourth promise: history says what happened.
func (o *Oracle) judgeRecord(call world.Call, stored, written *v1beta1.MachineRemediation) {
	var before v1beta1.MachineRemediationSpec
	if stored != nil {
		before = stored.Spec
	}
	after, h := written.Spec, o.w.Host(written.Spec.MachineName)
	if before.Outcome != after.Outcome || before.Relapse == nil && after.Relapse != nil || before.LiftedAt != after.LiftedAt && !after.LiftedAt.IsZero() {
		o.w.Tell("operator: record %s: %s%s%s", written.Name, strings.TrimSuffix(fmt.Sprint(cmp.Or(after.Outcome, "under way"), ": ", after.Message), ": "),
			map[bool]string{true: "; it did not last"}[after.Relapse != nil], map[bool]string{true: "; it holds nothing any more"}[!after.LiftedAt.IsZero()])
	}
	o.seeQuestion(h, written.Name, before, after)
	// Records are written after the Machines, and no harm comes of their being late.
	since := o.knownUntil(call)
	if o.troubled(world.CallsAreSlow, slowPass) {
		since = since.Add(-slowPass)
	}
	was := func(h *world.Host, conditionType corev1.NodeConditionType, status corev1.ConditionStatus) bool {
		return slices.ContainsFunc(h.Conditions[conditionType].From(since), func(s world.Span) bool { return s.Status == status })
	}
	ofGPU := slices.ContainsFunc(before.FailedChecks, func(failed v1beta1.FailedCheck) bool { return failed.Name == string(world.GPUFault) })
	switch {
	case after.Outcome == v1beta1.OutcomeRecovered && before.Outcome == "" && (!was(h, corev1.NodeReady, corev1.ConditionTrue) || ofGPU && !was(h, world.GPUFault, corev1.ConditionFalse)):
		o.violate("Recovered is said of a host that has recovered", "%s has not", h.Name)
	case h.Deleted.IsZero() && (after.Outcome == v1beta1.OutcomeReplaced || after.Replacement != "" || after.Steps[len(after.Steps)-1].Result == v1beta1.StepMachineDeleted):
		o.violate("Replaced is said of a Machine that was deleted", "%s is still there", h.Name)
	case after.ReplacementHealthy && !before.ReplacementHealthy && !was(o.w.Host(after.Replacement), corev1.NodeReady, corev1.ConditionTrue):
		o.violate("a replacement that is called healthy is Ready", "%s is not", after.Replacement)
	case before.Outcome == "" && (after.Outcome == v1beta1.OutcomeRecovered || after.ReplacementHealthy) && o.isUnproven(after, since):
		o.violate("a repair ends only after recovery.healthyForSeconds", "%s has not been Ready for so long", cmp.Or(after.Replacement, h.Name))
	case stored == nil:
		o.judgeNewRecord(written, h)
		o.judgeRate(written)
	case after.Relapse != nil && before.Relapse == nil:
		o.judgeRelapse(o.w.Host(cmp.Or(after.Replacement, after.MachineName)), since)
	case !after.LiftedAt.IsZero() && before.LiftedAt.IsZero():
		o.judgeLift(written)
	}
}

// isUnproven reports whether no instant since one had enough unbroken health before it. A wrong clock hides a break that was not watched.
func (o *Oracle) isUnproven(spec v1beta1.MachineRemediationSpec, since time.Time) bool {
	policy, h := o.policy(spec.Policy), o.w.Host(cmp.Or(spec.Replacement, spec.MachineName))
	if policy == nil || policy.Spec.Recovery.HealthyForSeconds == 0 || o.w.Faults.EditedAfter(o.w.Began, world.PolicyKind, world.CheckKind, h.Name) ||
		slices.ContainsFunc(h.Ready(), func(s world.Span) bool { return s.Skew != 0 }) {
		return false
	}
	return !sometime(since, func(at time.Time) bool {
		ready := h.Ready().Until(at).Last()
		return ready.Status == corev1.ConditionTrue && at.Sub(ready.Since) >= seconds(policy.Spec.Recovery.HealthyForSeconds)-rounding
	})
}

func (o *Oracle) judgeNewRecord(written *v1beta1.MachineRemediation, h *world.Host) {
	var last *v1beta1.MachineRemediation
	for _, other := range world.All[v1beta1.MachineRemediation](o.w.Management) {
		if other != written && other.Spec.MachineName == h.Name && (last == nil || !other.Spec.StartedAt.Before(&last.Spec.StartedAt)) {
			last = other
		}
	}
	if ready := h.Ready().Last(); last != nil && last.Spec.Outcome == v1beta1.OutcomeWithdrawn && last.Spec.Rule == written.Spec.Rule && last.DeletionTimestamp == nil && ready.Status == corev1.ConditionUnknown && ready.Since.Before(last.Spec.StartedAt.Time) &&
		slices.ContainsFunc(written.Spec.FailedChecks, func(failed v1beta1.FailedCheck) bool { return failed.Status == string(corev1.ConditionUnknown) }) && !o.troubled(world.AnyTrouble, slowPass) {
		o.violate("a repair that is interrupted has one record", "%s follows %s", written.Name, last.Name)
	}
}

func (o *Oracle) judgeRelapse(h *world.Host, since time.Time) {
	if m := world.Get[clusterv1.Machine](o.w.Management, h.Name); m != nil && !slices.ContainsFunc(o.checksOf(m), check.hasNoLimit) && time.Since(o.w.Faults.Edited) > slowPass && (o.zoneIsOut(m, since) || o.clusterIsOut(m, since) || o.tooManyUnhealthy(m, since)) {
		o.violate("an outage is no relapse", "%s is down with others", h.Name)
	}
}

func (o *Oracle) judgeLift(r *v1beta1.MachineRemediation) {
	began := r.Spec.StartedAt.Time
	recovered := slices.ContainsFunc(o.w.Hosts, func(h *world.Host) bool {
		concerned := h.Name == r.Spec.MachineName || r.Spec.Relapse != nil && h.Pool.Name == r.Spec.Pool.Name && (h.Replaces != nil || h.Born.After(began) || !o.repairOf(h).started.IsZero())
		return concerned && h.WasReady() && h.LastChange().After(began)
	})
	// An edit of the checks can make a Machine healthy, which must then last.
	recovered = recovered || o.w.Faults.EditedAfter(began, world.CheckKind) && time.Since(began) >= 15*time.Minute
	if !recovered && o.w.Faults.Resumed.Before(began) && !o.w.Faults.EditedAfter(began, world.PolicyKind, r.Spec.MachineName) {
		o.violate("only a person, a new template or a recovery lifts a stop", "%s is lifted", r.Name)
	}
}
