package repair

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// countPauses keeps a pause of the Cluster, in which remediators stop too, from using up a step. After a move the remediator begins anew.
func countPauses(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		m := h.MachineOf(r)
		if !r.StepOpen() || m == nil || m.By == nil || r.AtApproval() || m.Steps.Deadline(r).IsZero() {
			return nil
		}
		requested, paused, now := r.Step().RequestedAt.Time, m.By.Stored(clusterv1.PausedCondition).LastTransitionTime, h.cluster.Now
		total := timers.Seconds(r.Interruptions.PausedSeconds)
		uncounted := m.By.WasPaused() && (r.Interruptions.ResumedAt.Before(&paused) || r.Interruptions.ResumedAt.IsZero())
		switch resumed, watchBegan := h.cluster.ResumedAt(), h.watchBegan(r); {
		// A pause that was found, or had come and gone, may have begun right after the request.
		case r.Moved, uncounted && !watchBegan.IsZero() && watchBegan.Sub(paused.Time).Abs() < firstPass:
			total = now.Sub(requested)
		case uncounted:
			total += now.Sub(instant.Latest(paused.Time, r.LastBegun()))
		case resumed.After(instant.Latest(r.LastBegun(), r.Interruptions.ResumedAt.Add(firstPass))) && resumed.Before(watchBegan.Add(firstPass)):
			total = max(total, resumed.Sub(requested))
		default:
			return nil
		}
		return r.With(func(r *record.Record) {
			r.Interruptions.PausedSeconds, r.Interruptions.ResumedAt = int32((total+time.Second-1)/time.Second), record.Stamp(now)
		})
	})
}

// The first pass after a start, and the core manager's condition after a pause, come within this time.
const firstPass = 30 * time.Second

// watchBegan returns when the Node watch began, if that was after a record's step, or zero. Before it, the operator may have been down.
func (h History) watchBegan(r *record.Record) time.Time {
	if watch := h.cluster.Snapshot.Workload.Watch; watch != nil && watch.Since.After(r.LastBegun().Add(time.Second)) {
		return watch.Since
	}
	return time.Time{}
}

// CountsPause reports whether a record has just taken in the pause that a MachineHealthCheck's status still tells of.
func CountsPause(r *record.Record) bool {
	return r.Stored != nil && !r.Interruptions.ResumedAt.IsZero() && !r.Interruptions.ResumedAt.Equal(new(r.Loaded().Interruptions.ResumedAt))
}

// countRequestPauses does the same for the annotation on a request.
func countRequestPauses(h History) []*record.Record {
	return h.each(func(r *record.Record) *record.Record {
		m := h.MachineOf(r)
		if !r.StepOpen() || m == nil || m.By == nil || m.Steps.Timeout(r) == 0 || m.RequestsProblem != "" {
			return nil
		}
		since, now := r.Interruptions.PausedAt.Time, h.cluster.Now
		switch request := m.LiveRequest(); {
		case request != nil && input.Annotated(request, clusterv1.PausedAnnotation):
			if since.IsZero() {
				return r.With(func(r *record.Record) { r.Interruptions.PausedAt = record.Stamp(now) })
			}
		case !since.IsZero():
			return r.With(func(r *record.Record) {
				r.Interruptions.PausedSeconds, r.Interruptions.PausedAt = r.Interruptions.PausedSeconds+int32(now.Sub(since)/time.Second), metav1.Time{}
			})
		}
		return nil
	})
}
