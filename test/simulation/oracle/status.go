package oracle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

const (
	inspectionInterval = 31 * time.Second
	// promptly is the time in which the operator must answer what it can see.
	promptly = 45 * time.Second
	// eventually is the time in which it must notice that it sees nothing.
	eventually = 4 * time.Minute
)

// inspect looks at what is stored: marks that should have gone, and statuses that are not true.
func (o *Oracle) inspect() {
	able := func(troubles world.Trouble, last time.Duration) bool {
		return !o.troubled(troubles, last) && time.Since(o.w.Faults.Edited) > last && !o.w.ClusterPaused()
	}
	if able(world.AnyTrouble&^(world.OtherReadsSuffer|world.CallsAreSlow), promptly) {
		for _, m := range world.All[clusterv1.Machine](o.w.Management) {
			o.inspectMachine(m, o.w.Host(m.Name), able(world.AnyTrouble, promptly))
		}
	}
	if able(world.AnyTrouble, promptly) {
		o.judgeWaits()
	} else {
		o.suspects = nil
	}
	if able(world.AnyTrouble&^world.NodeWatchLags, eventually) {
		for _, c := range o.checks() {
			down, _ := o.count([]check{{MachineHealthCheck: unpaused(c), policy: c.policy}}, time.Now().Add(-eventually), func(*clusterv1.Machine, *world.Host) bool { return true })
			if down > 0 && meta.IsStatusConditionTrue(c.Status.Conditions, v1beta1.HealthCheckSucceededCondition) {
				o.violate("a check says that its Machines are healthy only when they are", "%s has %d down", c.Name, down)
			}
		}
	}
}

func unpaused(c check) *clusterv1.MachineHealthCheck {
	copied := *c.MachineHealthCheck
	copied.Annotations = nil
	return &copied
}

func (o *Oracle) inspectMachine(m *clusterv1.Machine, h *world.Host, untroubled bool) {
	if !h.Deleted.IsZero() {
		return
	}
	healthy := healthyFor(h, promptly) && !metav1.HasAnnotation(m.ObjectMeta, clusterv1.RemediateMachineAnnotation)
	switch marked := world.Marked(m) && o.repairOf(h).marked; {
	case marked && healthy:
		o.violate("a Machine that has recovered loses its mark", "%s keeps it", m.Name)
	case !untroubled:
	case marked && (excluded(m) || policyIsPaused(o.policyOf(m)) && !o.remediatorMarked(h) || world.Paused(o.w.Management.Get(world.ClusterKind, world.ClusterName))):
		o.violate("a pause withdraws a mark", "%s keeps it", m.Name)
	case marked && !o.remediatorMarked(h) && !slices.ContainsFunc(o.stepsOf(m), endsWithOwner):
		o.violate("a mark goes with its step", "%s keeps it", m.Name)
	case healthy && meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) && !o.requestMayBeAnothers(m, h):
		o.violate("a healthy Machine has no False verdict", "%s has", m.Name)
	}
}

// The work of half a minute takes fewer calls of one kind than this, whatever fails.
const maxCalls = 300

func (o *Oracle) judgeCalls() {
	for kind, count := range o.w.Calls {
		if count > maxCalls {
			o.violate("no call is repeated in a hot loop", "%s, %d times in half a minute", kind, count)
		}
	}
	clear(o.w.Calls)
}
