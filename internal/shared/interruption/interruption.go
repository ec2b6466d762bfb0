// Package interruption places in time the pauses of a repair's last step, of which its record has only the sum.
package interruption

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
)

// Rule names a pause, a move or an operator that was down, which a record does not tell apart.
const Rule = "Other"

// Holds takes the pauses that are over for one, which is placed so that a hold at the same time counts once.
// A request's pause that goes on lasts until its step ends, or until now.
func Holds(spec *v1beta1.MachineRemediationSpec, now time.Time) []v1beta1.HoldRecord {
	if len(spec.Steps) == 0 {
		return nil
	}
	step, stops := spec.Steps[len(spec.Steps)-1], spec.Interruptions
	length := time.Duration(stops.PausedSeconds) * time.Second
	until := instant.Latest(stops.ResumedAt.Time, stops.RepeatedAt.Time, spec.ReopenedAt.Time, step.StartedAt.Add(length))
	holds := []v1beta1.HoldRecord{{Rule: Rule, Since: metav1.NewTime(until.Add(-length)), Seconds: stops.PausedSeconds}}
	if !stops.PausedAt.IsZero() {
		holds = append(holds, v1beta1.HoldRecord{Rule: Rule, Since: stops.PausedAt, Seconds: int32(cmp.Or(step.EndedAt.Time, now).Sub(stops.PausedAt.Time) / time.Second)})
	}
	return slices.DeleteFunc(holds, func(hold v1beta1.HoldRecord) bool { return hold.Seconds <= 0 })
}
