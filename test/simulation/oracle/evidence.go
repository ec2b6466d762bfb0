package oracle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// judgeEvidence holds the operator to the first promise: only a host that has really failed for the whole timeout is repaired.
func (o *Oracle) judgeEvidence(s start) {
	deserves := func(c check) bool {
		c.earlier = o.w.Faults.EarlierChecks
		return metav1.HasAnnotation(s.machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) || o.lostItsNodeRef(s.host) || sometime(o.knownUntil(s.Call), func(at time.Time) bool {
			return o.mayFlap(c, s.host, at) || slices.ContainsFunc(c.faults(s.host, at), func(f fault) bool {
				unwatched := !f.dueAtFaceValue.IsZero() && !at.Add(rounding).Before(f.dueAtFaceValue) && o.mayHaveMissed(f.dueAtFaceValue.Add(-10*time.Minute), s.host)
				return !at.Add(rounding).Before(f.due) || unwatched || o.skewIsUnknown(s.host, f.began)
			})
		})
	}
	checks := o.checksOf(s.machine)
	switch ready := s.host.Ready().Last(); {
	case !slices.ContainsFunc(checks, deserves):
		o.violate("only a host that has failed for the whole timeout is repaired", "%s has been Ready=%s for %s", s.Name, ready.Status, time.Since(ready.Since).Round(time.Second))
	case !slices.ContainsFunc(checks, func(c check) bool { return c.acts() && deserves(c) }):
		o.violate("a check that is paused or observes repairs nothing", "%s fails no other", s.Name)
	}
}
