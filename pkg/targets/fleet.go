package targets

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Fleet is what FleetRemediationPolicies add to a Snapshot.
type Fleet struct {
	// Policies are all there are, whichever Clusters they select.
	Policies []*v1beta1.FleetRemediationPolicy
	// Problem, when set, is why they cannot be read. It holds every repair.
	Problem string
	// Zeros has, by RemediationPolicy, the paths in its spec that have 0 or an empty list, like breaker.minAllowed. Those inherit no default.
	Zeros map[string][]string
}

// FleetPolicies returns all that the Snapshot knows of.
func (s *Snapshot) FleetPolicies() []*v1beta1.FleetRemediationPolicy {
	if s.Fleet == nil {
		return nil
	}
	return s.Fleet.Policies
}

// SlotRequest asks the limits of a Cluster's fleet policies to let a step begin.
type SlotRequest struct {
	// Record names the repair's MachineRemediation, which may not exist yet.
	Record string
	// ControlPlane puts the repair before those of other Clusters.
	ControlPlane bool
	// First is true until the repair has had a mark or a request.
	First bool
	// Repeated is true when a repair that is under way makes its step again.
	Repeated bool
}

// Slots is the answer to SlotRequests. Repairs go by the names of their records.
type Slots struct {
	Granted sets.Set[string]
	// Refusals hold every other repair of the Cluster, but for the Holders, which are counted already and may ask for their next step.
	Refusals []SlotRefusal
	Holders  sets.Set[string]
}

// SlotRefusal is a limit that has no room for a Cluster.
type SlotRefusal struct {
	Policy string
	// OfRate is true for limits.rate, and false for limits.maxInFlight.
	OfRate bool
	// Until is when time alone gives the Cluster its turn, or zero.
	Until time.Time
}
