package render

import (
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// The API refuses a longer status.targets.
const maxTargets = 10000

// Report is a MachineHealthCheck as it should be. healthcheck.CheckPlan describes the fields.
type Report struct {
	Desired                      *clusterv1.MachineHealthCheck
	StatusAfterMetadata          bool
	Warnings                     map[string]int
	WarningMessages              []string
	MetadataEvents, StatusEvents []Event
}

// HealthCheck returns the report on a MachineHealthCheck. marker begins the message of its Paused condition.
func HealthCheck(p *plan.Plan, h *verdict.HealthCheck, marker string) Report {
	// The spec and the targets are shared with the stored object, and never changed in place.
	desired := *h.Object
	desired.Status.Conditions, desired.Status.Deprecated = slices.Clone(desired.Status.Conditions), desired.Status.Deprecated.DeepCopy()
	report, s := Report{Desired: &desired}, status{&desired, p.Now}

	ofPause := pauseWarnings("MachineHealthCheck", h.Object, h.Pause)
	s.set(pausedCondition(p, h, marker, ofPause))
	if h.Pause != nil && h.Pause.Ends {
		desired.Annotations = maps.Clone(desired.Annotations)
		maps.DeleteFunc(desired.Annotations, func(key, _ string) bool { return slices.Contains(rpol.PauseAnnotations(), key) })
		report.MetadataEvents = pauseExpired("MachineHealthCheck", h.Object)
	}
	paused := h.Paused || p.Paused
	if !paused && p.Snapshot.Cluster != nil {
		desired.ObjectMeta = metadata(desired.ObjectMeta, p.Snapshot.Cluster, p.TimersOf(h), identity(p, h))
		report.StatusAfterMetadata = h.Timers.CooldownFrom.After(h.StoredTimers.CooldownFrom)
	} else if !p.Paused && h.Identity.ClusterUID != "" {
		// A protection must not outlast its cause for as long as the check is paused.
		kept := h.Identity
		if kept.Distrusted, kept.Waiting = distrusted(p, h), waiting(p, h); kept.Encode() != h.Identity.Encode() {
			desired.Annotations = labels.Merge(desired.Annotations, labels.Set{v1beta1.ClusterAnnotation: kept.Encode()})
		}
	}
	found := warningsOf(p, h)
	switch {
	case p.Paused:
		s.setUnchecked()
	// A restart must not be reported as an outage.
	case p.Unreachable && p.Snapshot.Workload.Link == targets.LinkConnecting:
	case h.Paused:
		// Cluster API's part of the status stops with the pause. Ours stays true.
		s.setOurs(p, h, found)
	default:
		s.setCounts(h)
		s.setAllowed(p, h)
		s.setBlocked(p, h)
		s.setOurs(p, h, found)
		desired.Status.ObservedGeneration = desired.Generation
	}
	if p.Snapshot.WithoutDeprecatedStatus.HealthChecks {
		desired.Status.Deprecated = h.Object.Status.Deprecated
	}
	found = append(found, ofPause...)
	report.StatusEvents, report.Warnings = statusEvents(p, h, &desired, found), map[string]int{}
	for _, w := range found {
		report.Warnings[w.reason]++
		if w.reason != "OverlappingChecks" && w.reason != "RemediationBlocked" {
			report.WarningMessages = append(report.WarningMessages, w.message)
		}
	}
	return report
}

func metadata(desired metav1.ObjectMeta, cluster *clusterv1.Cluster, running timers.Set, identity timers.Identity) metav1.ObjectMeta {
	desired.Labels = labels.Merge(desired.Labels, labels.Set{clusterv1.ClusterNameLabel: cluster.Name})
	owner := ClusterReference(cluster)
	if !slices.ContainsFunc(desired.OwnerReferences, func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.UID && ref.APIVersion == owner.APIVersion
	}) {
		desired.OwnerReferences = slices.DeleteFunc(slices.Clone(desired.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.Kind == owner.Kind && ref.Name == owner.Name })
		desired.OwnerReferences = append(desired.OwnerReferences, owner)
	}
	for key, encoded := range map[string]string{v1beta1.ClocksAnnotation: running.Encode(), v1beta1.ClusterAnnotation: identity.Encode()} {
		if encoded != desired.Annotations[key] {
			if desired.Annotations = labels.Merge(desired.Annotations, labels.Set{key: encoded}); encoded == "" {
				delete(desired.Annotations, key)
			}
		}
	}
	return desired
}

func identity(p *plan.Plan, h *verdict.HealthCheck) timers.Identity {
	identity := timers.Identity{ClusterUID: p.Snapshot.Cluster.UID, KubeSystemUID: p.KubeSystemUID, MovedBefore: p.MovedBefore.UTC(), RestoredAt: p.RestoredAt.UTC()}
	identity.HasRecords = p.Restoring() && h.Identity.HasRecords || p.History.LimitsRepairs()
	identity.Distrusted, identity.Waiting = distrusted(p, h), waiting(p, h)
	if p.AwaitedPolicy != "" {
		identity.Policy, identity.FleetPolicies = h.Identity.Policy, h.Identity.FleetPolicies
	} else if h.Policy != nil {
		identity.Policy = h.Policy.Name
		for _, policy := range p.Policies.Fleet {
			identity.FleetPolicies = append(identity.FleetPolicies, p.Policies.As(policy).Name)
		}
	}
	return identity
}

// status writes the status of a MachineHealthCheck that is the renderer's own copy.
type status struct {
	mhc *clusterv1.MachineHealthCheck
	now time.Time
}

func (s status) set(condition metav1.Condition) {
	condition.Message, condition.ObservedGeneration, condition.LastTransitionTime = text.Cut(condition.Message, maxMessage), s.mhc.Generation, record.Stamp(s.now)
	meta.SetStatusCondition(&s.mhc.Status.Conditions, condition)
}

// setFirst puts a condition where `kubectl describe` prints it before the others.
func (s status) setFirst(condition metav1.Condition) {
	s.set(condition)
	slices.SortStableFunc(s.mhc.Status.Conditions, func(a, b metav1.Condition) int {
		return verdict.TrueFirst(a.Type == condition.Type, b.Type == condition.Type)
	})
}

// setV1Beta1 sets a deprecated condition, which is True when it has no reason.
func (s status) setV1Beta1(conditionType clusterv1.ConditionType, severity clusterv1.ConditionSeverity, reason, message string) {
	desired := clusterv1.Condition{Type: conditionType, Status: corev1.ConditionTrue}
	if reason != "" {
		desired = clusterv1.Condition{Type: conditionType, Status: corev1.ConditionFalse, Severity: severity, Reason: reason, Message: message}
	}
	conditions := s.mhc.GetV1Beta1Conditions()
	stored := input.V1Beta1Condition(conditions, conditionType)
	if merged, _ := mergeV1Beta1(stored, desired, s.now); stored != nil {
		*stored = merged
	} else {
		s.mhc.SetV1Beta1Conditions(append(conditions, merged))
	}
}

func (s status) setCounts(h *verdict.HealthCheck) {
	names := make([]string, 0, min(len(h.Machines), maxTargets))
	var expected, healthy int32
	for _, m := range h.Machines {
		if m.State == health.Excluded {
			continue
		}
		if expected++; expected <= maxTargets {
			names = append(names, m.Name)
		}
		if m.HealthyUnder(h.HealthCheck) {
			healthy++
		}
	}
	s.mhc.Status.Targets, s.mhc.Status.ExpectedMachines, s.mhc.Status.CurrentHealthy = names, &expected, &healthy
}

func (s status) setAllowed(p *plan.Plan, h *verdict.HealthCheck) {
	allowed, room := allowedCondition(p, h), 0
	if s.set(allowed); allowed.Status == metav1.ConditionTrue {
		allowed.Reason, room = "", h.Breaker.Room()
	}
	s.setV1Beta1(clusterv1.RemediationAllowedV1Beta1Condition, clusterv1.ConditionSeverityWarning, allowed.Reason, allowed.Message)
	s.mhc.Status.RemediationsAllowed = new(int32(min(room, math.MaxInt32)))
}

// setBlocked sets the deprecated conditions that tell why no request can be made.
func (s status) setBlocked(p *plan.Plan, h *verdict.HealthCheck) {
	held := heldBy(p, h)
	for _, blocked := range []struct {
		rule      string
		condition clusterv1.ConditionType
		reason    string
	}{
		{hold.TemplateUnavailable, clusterv1.ExternalRemediationTemplateAvailableV1Beta1Condition, clusterv1.ExternalRemediationTemplateNotFoundV1Beta1Reason},
		{hold.RequestRefused, clusterv1.ExternalRemediationRequestAvailableV1Beta1Condition, clusterv1.ExternalRemediationRequestCreationFailedV1Beta1Reason},
	} {
		if i := slices.IndexFunc(held, func(m *verdict.Machine) bool { return p.Hold(m).Rule.Name == blocked.rule }); i >= 0 {
			s.setV1Beta1(blocked.condition, clusterv1.ConditionSeverityError, blocked.reason, p.Hold(held[i]).Message)
		} else {
			s.mhc.SetV1Beta1Conditions(slices.DeleteFunc(s.mhc.GetV1Beta1Conditions(), func(c clusterv1.Condition) bool { return c.Type == blocked.condition }))
		}
	}
}

// setUnchecked is for a paused Cluster, in which nothing more is written: `clusterctl move` counts on that.
func (s status) setUnchecked() {
	if meta.FindStatusCondition(s.mhc.Status.Conditions, v1beta1.HealthCheckSucceededCondition) != nil {
		s.set(condition(v1beta1.HealthCheckSucceededCondition, metav1.ConditionUnknown, v1beta1.NotCheckedReason, "Nothing is reported while the Cluster has spec.paused set. Run kubectl mhc status"))
	}
}

// setOurs sets the conditions that the built-in controller does not have.
func (s status) setOurs(p *plan.Plan, h *verdict.HealthCheck, found warnings) {
	s.setFirst(healthCondition(p, h, found))
	s.set(reachableCondition(p))
	if h.Policy == nil {
		meta.RemoveStatusCondition(&s.mhc.Status.Conditions, v1beta1.PolicyEnforcedCondition)
		meta.RemoveStatusCondition(&s.mhc.Status.Conditions, v1beta1.RemediationHeldCondition)
		return
	}
	s.set(enforcedCondition(p, h))
	s.set(heldCondition(p, h))
}

// heldBy returns the Machines that a MachineHealthCheck would repair, but for a hold.
func heldBy(p *plan.Plan, h *verdict.HealthCheck) []*verdict.Machine {
	var held []*verdict.Machine
	for _, m := range h.Machines {
		if m.By == h && m.State == health.Failed && p.Hold(m) != nil {
			held = append(held, m)
		}
	}
	return held
}
