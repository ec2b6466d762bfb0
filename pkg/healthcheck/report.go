package healthcheck

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// The API refuses a longer status.targets.
const maxTargets = 10000

// reporter renders one MachineHealthCheck.
type reporter struct {
	*decision
	*check
	*CheckPlan
}

func (d *decision) report(c *check) *CheckPlan {
	// The spec and the targets are shared with the stored object, and never changed in place.
	desired := *c.mhc
	desired.Status.Conditions = slices.Clone(c.mhc.Status.Conditions)
	desired.Status.Deprecated = c.mhc.Status.Deprecated.DeepCopy()
	r := reporter{d, c, &CheckPlan{
		Stored: c.mhc, Desired: &desired, Policy: c.policy, Paused: c.paused || d.clusterPaused,
		Breaker: c.breaker, States: map[State]int{}, Held: map[Rule]int{},
	}}
	r.count()

	notices := r.reportPause()
	if !r.Paused {
		r.reportMetadata()
		// A restart must not be reported as an outage.
		if connecting := d.blind && d.Workload.Link == targets.LinkConnecting; !connecting {
			notices = d.notices(c)
			r.reportCounts()
			r.reportBreaker()
			r.reportHealth(notices)
			r.reportLink()
			r.reportPolicy()
			desired.Status.ObservedGeneration = desired.Generation
		}
	}
	r.StatusEvents = statusEvents(r.CheckPlan, notices)
	return r.CheckPlan
}

func (r reporter) count() {
	for _, s := range r.selected {
		r.States[s.stateUnder(r.check)]++
		if s.Hold != nil && s.by == r.check {
			r.Held[s.Hold.Rule]++
		}
		if s.State == Excluded && s.assessmentBy(r.check).State == Failed {
			r.ExcludedUnhealthy++
		}
	}
}

func (r reporter) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.Desired.Status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: text.Cut(message, maxMessage),
		ObservedGeneration: r.mhc.Generation, LastTransitionTime: r.stamp(),
	})
}

// setDeprecated sets a v1beta1 condition, which is True when it has no reason.
func (r reporter) setDeprecated(conditionType clusterv1.ConditionType, severity clusterv1.ConditionSeverity, reason, message string) {
	desired := clusterv1.Condition{Type: conditionType, Status: corev1.ConditionTrue}
	if reason != "" {
		desired = clusterv1.Condition{Type: conditionType, Status: corev1.ConditionFalse, Severity: severity, Reason: reason, Message: message}
	}
	conditions := r.Desired.GetV1Beta1Conditions()
	stored := findV1Beta1(conditions, conditionType)
	if merged, _ := r.mergeV1Beta1(stored, desired); stored != nil {
		*stored = merged
	} else {
		r.Desired.SetV1Beta1Conditions(append(conditions, merged))
	}
}

func (r reporter) reportPause() []notice {
	message := r.options.Marker
	if !r.Paused {
		r.setCondition(clusterv1.PausedCondition, metav1.ConditionFalse, clusterv1.NotPausedReason, message)
	}
	var notices []notice
	if r.clusterPaused {
		message += "\nThe Cluster has spec.paused set"
	} else if end := r.endOfCheckPause(r.check); end.warning != nil {
		notices = append(notices, *end.warning)
	} else if end.remove {
		r.Desired.Annotations = maps.Clone(r.Desired.Annotations)
		maps.DeleteFunc(r.Desired.Annotations, func(key, _ string) bool { return slices.Contains(pauseAnnotations, key) })
		r.MetadataEvents = pauseExpiredEvents("MachineHealthCheck", r.mhc)
	}
	if r.paused {
		message += "\nAnnotated " + clusterv1.PausedAnnotation + PauseTerms(r.mhc)
	}
	for _, n := range notices {
		message += "\n" + n.message
	}
	if r.Paused {
		r.setCondition(clusterv1.PausedCondition, metav1.ConditionTrue, clusterv1.PausedReason, message)
	}
	return notices
}

func (r reporter) reportMetadata() {
	if r.Cluster == nil {
		return
	}
	desired := r.Desired
	desired.Labels = labels.Merge(desired.Labels, labels.Set{clusterv1.ClusterNameLabel: r.Cluster.Name})
	owner := r.clusterReference()
	if !slices.ContainsFunc(desired.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && ref.APIVersion == owner.APIVersion
	}) {
		others := slices.DeleteFunc(slices.Clone(desired.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.Kind == owner.Kind && ref.Name == owner.Name })
		others = append(others, owner)
		desired.OwnerReferences = others
	}
	r.StatusAfterMetadata = r.clocks.CooldownFrom.After(r.before.CooldownFrom)
	if encoded := r.clocks.encode(); encoded != desired.Annotations[v1beta1.ClocksAnnotation] {
		desired.Annotations = labels.Merge(desired.Annotations, labels.Set{v1beta1.ClocksAnnotation: encoded})
		if encoded == "" {
			delete(desired.Annotations, v1beta1.ClocksAnnotation)
		}
	}
}

func (r reporter) reportCounts() {
	status := &r.Desired.Status
	status.Targets = nil
	var expected, healthy int32
	for _, s := range r.selected {
		state := s.stateUnder(r.check)
		if state == Excluded {
			continue
		}
		if expected++; expected <= maxTargets {
			status.Targets = append(status.Targets, s.Machine.Name)
		}
		if state == Healthy || state == Unknown && s.lastSeenHealthy() {
			healthy++
		}
	}
	status.ExpectedMachines, status.CurrentHealthy = &expected, &healthy
}

func (r reporter) reportBreaker() {
	var held problem
	switch {
	case r.problem != nil:
		held = *r.problem
	case r.options.Standby != "":
		held = problem{v1beta1.StandingByReason, r.options.Standby}
	case r.blind:
		held = problem{v1beta1.WorkloadClusterUnreachableReason, "No repair starts while the workload cluster cannot be reached"}
	case r.breaker.Tripped():
		held = problem{clusterv1.MachineHealthCheckTooManyUnhealthyReason, "No repair starts: " + r.breaker.String()}
	}
	const allowed = clusterv1.MachineHealthCheckRemediationAllowedCondition
	r.setDeprecated(clusterv1.RemediationAllowedV1Beta1Condition, clusterv1.ConditionSeverityWarning, held.reason, held.message)
	if held.reason != "" {
		r.Desired.Status.RemediationsAllowed = ptr.To[int32](0)
		r.setCondition(allowed, metav1.ConditionFalse, held.reason, held.message)
		return
	}
	r.Desired.Status.RemediationsAllowed = ptr.To(int32(min(r.breaker.Max-r.breaker.Unhealthy(), math.MaxInt32)))
	r.setCondition(allowed, metav1.ConditionTrue, clusterv1.MachineHealthCheckRemediationAllowedReason, "")
}

func (r reporter) reportHealth(notices []notice) {
	status, reason, lead := metav1.ConditionUnknown, v1beta1.NotCheckedReason, ""
	switch {
	case len(r.selected) == 0 && r.problem != nil:
		lead = r.problem.message
	case len(r.selected) == 0:
		reason = v1beta1.NoTargetsReason
		lead = "No Machine matches the selector " + text.Line(r.selector.String(), 500)
	case r.States[Failed] > 0:
		status, reason = metav1.ConditionFalse, v1beta1.MachinesFailedReason
	case r.blind:
	case r.States[Excluded] == len(r.selected):
		reason = v1beta1.NoTargetsReason
	case r.States[Healthy]+r.States[Excluded] < len(r.selected):
		reason = v1beta1.MachinesPendingReason
	default:
		status, reason = metav1.ConditionTrue, v1beta1.MachinesHealthyReason
	}
	r.setCondition(v1beta1.HealthCheckSucceededCondition, status, reason, strings.TrimSpace(lead+"\n"+r.explain(r.check, notices)))

	for _, blocked := range []struct {
		rule      Rule
		condition clusterv1.ConditionType
		reason    string
	}{
		{HeldByTemplate, clusterv1.ExternalRemediationTemplateAvailableV1Beta1Condition, clusterv1.ExternalRemediationTemplateNotFoundV1Beta1Reason},
		{HeldByRequest, clusterv1.ExternalRemediationRequestAvailableV1Beta1Condition, clusterv1.ExternalRemediationRequestCreationFailedV1Beta1Reason},
	} {
		if r.Held[blocked.rule] > 0 {
			first := slices.IndexFunc(r.selected, func(s *subject) bool { return s.by == r.check && s.Hold != nil && s.Hold.Rule == blocked.rule })
			r.setDeprecated(blocked.condition, clusterv1.ConditionSeverityError, blocked.reason, r.selected[first].Hold.Message)
		} else {
			r.Desired.SetV1Beta1Conditions(slices.DeleteFunc(r.Desired.GetV1Beta1Conditions(), func(c clusterv1.Condition) bool { return c.Type == blocked.condition }))
		}
	}
}

func (r reporter) reportLink() {
	const reachable = v1beta1.WorkloadClusterReachableCondition
	switch {
	case r.Cluster == nil:
		r.setCondition(reachable, metav1.ConditionUnknown, v1beta1.ClusterNotFoundReason, "")
	case !r.initialized:
		r.setCondition(reachable, metav1.ConditionUnknown, v1beta1.ControlPlaneNotInitializedReason, "No Node is read until the control plane is initialized")
	case r.blind:
		r.setCondition(reachable, metav1.ConditionFalse, r.Workload.Reason, r.Workload.Message)
	default:
		r.setCondition(reachable, metav1.ConditionTrue, v1beta1.ReachableReason, "")
	}
}

func (r reporter) reportPolicy() {
	if r.policy == nil {
		meta.RemoveStatusCondition(&r.Desired.Status.Conditions, v1beta1.PolicyEnforcedCondition)
		meta.RemoveStatusCondition(&r.Desired.Status.Conditions, v1beta1.RemediationHeldCondition)
		return
	}
	status, reason, message := metav1.ConditionTrue, v1beta1.EnforcedReason, fmt.Sprintf("RemediationPolicy %s is in force", r.policy.Name)
	if err := ValidatePolicy(r.policy); err != nil {
		status, reason, message = metav1.ConditionFalse, v1beta1.InvalidPolicyReason, fmt.Sprintf("RemediationPolicy %s holds all repairs: %v", r.policy.Name, err)
	} else if r.observes() {
		reason, message = v1beta1.ObservingReason, message+", and only observes: nothing is repaired"
	}
	var overridden []string
	for _, other := range r.policies[1:] {
		overridden = append(overridden, other.Name)
	}
	if len(overridden) > 0 {
		message += "; it overrides " + strings.Join(text.First(overridden, 3), ", ")
	}
	r.setCondition(v1beta1.PolicyEnforcedCondition, status, reason, message)

	held, status, reason := &section{}, metav1.ConditionFalse, v1beta1.NothingHeldReason
	for _, s := range r.selected {
		if s.Hold != nil && s.by == r.check {
			if held.count == 0 {
				status, reason = metav1.ConditionTrue, string(s.Hold.Rule)
			}
			held.add(func() string { return s.Machine.Name + ": " + s.Hold.describe() })
		}
	}
	r.setCondition(v1beta1.RemediationHeldCondition, status, reason, held.String())
}
