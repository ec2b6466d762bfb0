package repair

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Under recovery.healthyForSeconds a repair stays open until its Machine, or the replacement, has proved healthy.

func healthyFor(p *v1beta1.RemediationPolicy) time.Duration {
	if p == nil {
		return 0
	}
	return timers.Seconds(p.Spec.Recovery.HealthyForSeconds)
}

// provenAt returns when an open repair has had enough unbroken health, or zero.
func provenAt(r *record.Record, p *v1beta1.RemediationPolicy) time.Time {
	if !r.Open() || r.HealthySince.IsZero() || healthyFor(p) == 0 {
		return time.Time{}
	}
	return r.HealthySince.Add(healthyFor(p))
}

// ProvenAt returns when an open repair ends unless its health breaks, or zero.
func (h History) ProvenAt(r *record.Record) time.Time {
	if r == nil || r.HealthySince.IsZero() {
		return time.Time{}
	}
	return provenAt(r, h.PolicyOf(r))
}

// timeRecoveries keeps each healthySince true. It stays while a Node cannot be read, since the Node tells of a break afterwards.
func timeRecoveries(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if !r.Open() || healthyFor(h.PolicyOf(r)) == 0 && r.HealthySince.IsZero() {
			return nil
		}
		m, since := h.MachineOf(r), r.HealthySince.Time
		if h.Deleted(r) {
			m = h.cluster.Machine(r.Replacement)
		}
		switch {
		case m != nil && m.State == health.Healthy && (!h.Deleted(r) || input.NodeIsReady(m.Node)):
			since = instant.Latest(cmp.Or(since, timers.Start(h.cluster.Now)), lastBreak(m, r))
		case m == nil || m.State != health.Unknown && m.State != health.Starting:
			since = time.Time{}
		}
		if since.Equal(r.HealthySince.Time) {
			return nil
		}
		return r.With(func(r *record.Record) { r.HealthySince = metav1.NewTime(since) })
	})
}

// A cause that can no longer be seen, as while its host reboots, binds a withdrawn repair to its steps for this long.
const unseenCauseTime = time.Hour

// unseenCauseEnds returns when an interrupted repair lets go of a Machine that no check fails, or zero.
func (h History) unseenCauseEnds(r *record.Record) time.Time {
	m := h.MachineOf(r)
	if !r.Interrupted() || m == nil || m.State != health.Healthy || h.current[m.Name] != r {
		return time.Time{}
	}
	since := h.cluster.Now
	if stored := m.Condition(clusterv1.MachineHealthCheckSucceededCondition); stored != nil && stored.Status == metav1.ConditionTrue {
		since = stored.LastTransitionTime.Time
	}
	return instant.Latest(since, r.FinishedAt.Time).Add(unseenCauseTime)
}

// endInterruptions notes that the Machine of a withdrawn repair has been healthy.
func endInterruptions(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		if at := h.unseenCauseEnds(r); !at.IsZero() && (h.cluster.Reached(at) || RecoveryDoubt(h.MachineOf(r), r) == "") {
			return r.With(func(r *record.Record) { r.HealthySince = record.Stamp(h.cluster.Now) })
		}
		return nil
	})
}

// lastBreak returns when a Node last became healthy by its own account, which no pass need have seen. A clock that is ahead tells nothing.
func lastBreak(m *verdict.Machine, r *record.Record) (last time.Time) {
	watch := m.Cluster.Snapshot.Workload.Watch
	for _, condition := range m.Node.Status.Conditions {
		changed := condition.LastTransitionTime.UTC()
		// Some detectors renew the time with each report, so it counts only from before the watch.
		unseenCause := watch != nil && changed.Before(watch.Since) && slices.ContainsFunc(r.FailedChecks, func(failed v1beta1.FailedCheck) bool { return failed.Name == string(condition.Type) })
		if (condition.Type == corev1.NodeReady || unseenCause) && m.Cluster.Reached(changed) {
			last = instant.Latest(last, changed)
		}
	}
	return last
}

// awaitProof takes the mark or the request back at once, as a remediator would act again. The record keeps the slot and the step.
func awaitProof(r Repair) Repair {
	if r.Record.StepOpen() {
		r = startTimeout(r)
	}
	r = withdrawRequests(unmarkHealthy(r))
	r.Recovered = RecoveryDoubt(r.Machine, r.Record) == ""
	return r.withRecord(r.Record.WithStepEnded(v1beta1.StepRecovered, r.now()))
}

func awaitProofUnapproved(r Repair) Repair {
	r = awaitProof(r)
	return r.withRecord(r.Record.WithApprovalVoid())
}
