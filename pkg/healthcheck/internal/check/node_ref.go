package check

import (
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// foreseeNodeRef reports whether a starting Machine's Node will make it pending or failed once it has its nodeRef,
// and when time alone may change that.
func foreseeNodeRef(in Input, now Assessment) (unhealthy bool, changes time.Time) {
	if now.State != health.Starting || in.Machine.Node == nil || in.Machine.Object.Status.NodeRef.IsDefined() {
		return false, time.Time{}
	}
	machine, object := *in.Machine, *in.Machine.Object
	machine.Object, object.Status.NodeRef.Name = &object, machine.Node.Name
	in.Machine, in.Timers = &machine, new(storedTimers(&machine, in.HealthCheck))
	then := assess(in, run(nil, in))

	changes = then.Changes
	for _, running := range then.Running {
		changes = timers.Earliest(changes, running.Deadline)
	}
	// The Machine's own conditions are as old as its missing nodeRef, so what they show already tells nothing.
	isNew := func(r Result) bool {
		return !slices.ContainsFunc(now.Running, func(known Result) bool { return known.Key == r.Key })
	}
	return then.State == health.Failed || then.State == health.Pending && slices.ContainsFunc(then.Running, isNew), changes
}
