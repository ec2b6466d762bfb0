package check

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
)

// foreseeNodeRef reports whether a starting Machine's Node will make it pending or failed once it has its nodeRef,
// and when time alone may change that.
func foreseeNodeRef(in Input, state health.State) (unhealthy bool, changes time.Time) {
	if state != health.Starting || in.Machine.Node == nil || in.Machine.Object.Status.NodeRef.IsDefined() {
		return false, time.Time{}
	}
	then := assessAsIf(in, func(status *clusterv1.MachineStatus) { status.NodeRef.Name = in.Machine.Node.Name })
	if then.State == health.Failed || then.State == health.Pending && nodeIsInvolved(in, then) {
		return true, then.Changes
	}
	changes = then.Changes
	for _, running := range then.Running {
		changes = instant.Earliest(changes, running.Deadline)
	}
	return false, changes
}

// nodeIsInvolved reports whether more is amiss than the Machine's own conditions, which are as old as its missing nodeRef.
func nodeIsInvolved(in Input, then Assessment) bool {
	own := assessAsIf(in, func(status *clusterv1.MachineStatus) {
		status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c metav1.Condition) bool { return mirrorsNode(&c) })
	})
	known := slices.Concat(own.Running, own.Unknown)
	return slices.ContainsFunc(slices.Concat(then.Running, then.Unknown), func(r Result) bool {
		return !slices.ContainsFunc(known, func(other Result) bool { return other.Key == r.Key })
	})
}

// assessAsIf assesses a shallow copy of the Machine, with an edited status.
func assessAsIf(in Input, edit func(*clusterv1.MachineStatus)) Assessment {
	machine, object := *in.Machine, *in.Machine.Object
	machine.Object = &object
	edit(&object.Status)
	in.Machine, in.Timers = &machine, new(storedTimers(&machine, in.HealthCheck))
	return assess(in, run(nil, in))
}
