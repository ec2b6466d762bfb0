package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// OneIf returns the value of a gauge that says yes or no.
func OneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func byReason[R ~string](desc *prometheus.Desc, healthCheck string, counts map[R]int) (samples []sample) {
	for reason, count := range counts {
		samples = append(samples, sample{desc, float64(count), []string{healthCheck, string(reason)}})
	}
	return samples
}

// Handover tells who has a Cluster.
type Handover struct {
	Ours, Lapses, Yielding bool
	// HandedBack is the reason for which the built-in controller has it, or "".
	HandedBack string
}

// Observe replaces a Cluster's gauges. plan is nil for a Cluster that was not decided.
func (m *Metrics) Observe(snapshot *targets.Snapshot, plan *healthcheck.Plan, handover Handover) {
	var samples []sample
	add := func(desc *prometheus.Desc, value float64, labels ...string) {
		samples = append(samples, sample{desc, value, labels})
	}
	for _, mhc := range snapshot.HealthChecks {
		add(claimed, OneIf(handover.Ours), mhc.Name)
	}
	if len(snapshot.HealthChecks) > 0 {
		add(contested, OneIf(handover.Yielding))
		if handover.Ours {
			add(lapses, OneIf(handover.Lapses))
		}
	}
	if handover.HandedBack != "" {
		add(handedBack, 1, handover.HandedBack)
	}
	troubled := false
	if plan != nil {
		for _, check := range plan.HealthChecks {
			name := check.Stored.Name
			troubled = troubled || check.States[healthcheck.Pending]+check.States[healthcheck.Failed] > 0
			for _, state := range states {
				add(machines, float64(check.States[state]), name, string(state))
			}
			samples = append(samples, slices.Concat(byReason(held, name, check.Held), byReason(holds, name, check.Holds), byReason(unrepaired, name, check.Unrepaired), byReason(warnings, name, check.Warnings))...)
			samples = append(samples, slices.Concat(byReason(reported, name, check.Reported), byReason(affected, name, check.Affected))...)
			add(stopped, float64(len(check.StoppedPools)), name)
			add(paused, OneIf(check.Paused || isFrozen(check) || snapshot.Cluster != nil && metav1.HasAnnotation(snapshot.Cluster.ObjectMeta, clusterv1.PausedAnnotation)), name)
			add(overLimit, OneIf(check.Held[healthcheck.HeldByBreaker]+check.Held[healthcheck.HeldByClusterOutage] > 0), name)
			add(excluded, float64(check.ExcludedUnhealthy), name)
		}
		if link := snapshot.Workload.Link; link == targets.LinkUp || link == targets.LinkDown && plan.Unreachable {
			add(reachable, OneIf(!plan.Unreachable))
		}
		var began time.Time
		for _, record := range snapshot.Records {
			if since := underWaySince(record.Spec); !since.IsZero() && (began.IsZero() || since.Before(began)) {
				began = since
			}
		}
		if !began.IsZero() {
			add(oldest, float64(began.Unix()))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.clusters[snapshot.Key] = samples; troubled && !m.counting.Has(snapshot.Key) {
		m.counting.Insert(snapshot.Key)
		m.startCounters(snapshot.Key)
	}
}

// isFrozen reports whether a check's policy is paused.
func isFrozen(check *healthcheck.CheckPlan) bool {
	enforced := meta.FindStatusCondition(check.Desired.Status.Conditions, v1beta1.PolicyEnforcedCondition)
	return enforced != nil && enforced.Reason == v1beta1.PolicyPausedReason
}

// underWaySince leaves out a wait for approval, which has an alert of its own, and all before it. It is zero for a repair that has ended.
func underWaySince(spec v1beta1.MachineRemediationSpec) time.Time {
	if spec.Outcome != "" {
		return time.Time{}
	}
	for _, step := range slices.Backward(spec.Steps) {
		if step.Type == v1beta1.StepApproval {
			return step.EndedAt.Time
		}
	}
	return spec.StartedAt.Time
}
