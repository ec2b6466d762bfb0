// Package fleet tests FleetRemediationPolicies. It has servers of its own, since every operator sees these policies.
package fleet

import (
	"slices"
	"sync"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	enforced = v1beta1.PolicyEnforcedCondition
	pause    = clusterv1.PausedAnnotation
)

type status = v1beta1.FleetRemediationPolicyStatus

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{WebhooksOnly: true})
}

// onServer returns a World, and a name for a fleet policy.
func onServer(t *testing.T) (*rig.World, string) {
	t.Helper()
	t.Parallel()
	w := rig.Real(t, box)
	return w, "of-" + w.Key.Namespace
}

// member gives a Cluster Machines under a check of its own name, and enrols it.
func member(w *rig.World, policy string, machines ...string) *rig.World {
	w.Helper()
	w.Enrol(policy)
	w.Machines(machines...)
	w.Check(w.Key.Name)
	return w
}

// marks follows those of several Clusters.
type marks struct {
	mu sync.Mutex
	// order has each Machine when it is first marked.
	order []string
}

func follow(worlds ...*rig.World) *marks {
	m := &marks{}
	for _, w := range worlds {
		w.AllowMarks(rig.Any)
		w.OnChange(func(object client.Object) {
			m.mu.Lock()
			defer m.mu.Unlock()
			if machine, is := object.(*clusterv1.Machine); is && rig.IsMarked(machine) && !slices.Contains(m.order, machine.Name) {
				m.order = append(m.order, machine.Name)
			}
		})
	}
	return m
}

// want waits until just so many Machines have been marked, and returns them.
func (m *marks) want(w *rig.World, count int) (order []string) {
	w.Helper()
	w.Await(func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		order = slices.Clone(m.order)
		return rig.Require(len(order) >= count, "only %v have been marked", order)
	})
	w.Must(rig.Require(len(order) == count, "%v have been marked, and only %d may be", order, count))
	return order
}

// counts is a status with so many slots in use and Clusters waiting.
func counts(slots, queued int) func(status) bool {
	return func(s status) bool {
		return len(s.Slots) == slots && len(s.Queue) == queued && !slices.ContainsFunc(s.Slots, func(slot v1beta1.FleetSlot) bool { return slot.ReservedBy != "" })
	}
}
