package repair

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/step"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// Leftover is a repair whose request the built-in controller would never delete, because only a policy made it.
type Leftover struct {
	Machine *verdict.Machine
	Kind    schema.GroupVersionKind
	// Record is as it should be once the request has gone.
	Record *record.Record
}

// Leftovers returns one for each Machine and kind of request. Whether the request still exists is for a live read to show.
func Leftovers(c *verdict.Cluster, records []*record.Record) []Leftover {
	var leftovers []Leftover
	for _, r := range slices.Backward(records) {
		m, last := c.Machine(r.MachineName), r.Step()
		if last.TemplateRef == nil || m == nil || !r.Open() && r.Outcome != v1beta1.OutcomeGaveUp {
			continue
		}
		kind := last.TemplateRef.RequestKind()
		if h := c.HealthCheck(r.HealthCheck); h != nil && (step.List{}).Same(last, h.OwnStep[0]) ||
			slices.ContainsFunc(leftovers, func(other Leftover) bool { return other.Machine == m && other.Kind.GroupKind() == kind.GroupKind() }) {
			continue
		}
		if r.Open() {
			r = r.Finished(v1beta1.StepWithdrawn, v1beta1.OutcomeWithdrawn, "handed back to the built-in controller", c.Now)
		}
		leftovers = append(leftovers, Leftover{m, kind, r})
	}
	slices.Reverse(leftovers)
	return leftovers
}
