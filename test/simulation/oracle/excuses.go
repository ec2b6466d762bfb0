package oracle

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// The operator is excused for these, each because it could not have known. docs/testing.md lists them.

const (
	// A read is never of the same instant as the write after it.
	readToWrite = 2500 * time.Millisecond
	// Kubernetes stores whole seconds, and a heartbeat takes time to arrive.
	rounding = 3 * time.Second
	// No call that began before this has an effect now.
	longestCall = 20 * time.Second
	// Calls that are slow make up one pass of about this length.
	slowPass = 100 * time.Second
)

// unseen are the troubles in which a change to a Node goes unseen.
const unseen = world.OperatorDown | world.OperatorStarting | world.LinkCut | world.WrongCluster | world.NodeWatchLags | world.Migrating | world.OutOfScope | world.NodeReadsSuffer

// knownUntil returns the last instant at which a change to a Node could have stopped a write.
func (o *Oracle) knownUntil(call world.Call) time.Time {
	known := time.Now()
	if o.w.Faults.During(unseen&^(world.NodeWatchLags|world.NodeReadsSuffer), call.Began, known) {
		known = call.Began
	}
	// Of two slow calls only one can end last.
	if time.Since(call.Began) > time.Second || o.slowestRead(ofManagement) > 0 {
		known = known.Add(-o.slowestRead(ofNodes))
	}
	return known.Add(-readToWrite)
}

const ofNodes, ofManagement = true, false

func (o *Oracle) slowestRead(of bool) time.Duration {
	return o.w.Faults.SlowestRead(of, time.Now().Add(-longestCall))
}

// editIsTooNew reports whether a person's edit has come after the operator's last read for a host's repair.
func (o *Oracle) editIsTooNew(h *world.Host) bool {
	edited := o.w.Faults.Edited
	if o.troubled(world.CallsAreSlow, slowPass) {
		return o.w.Faults.EditMayBeUnread(readToWrite)
	}
	return time.Since(edited) < readToWrite && (edited.After(o.w.ReadAt[world.CheckKind]) || edited.After(o.w.ReadAt[h.Pool.OwnerKind]))
}

// recordMayBeBehind reports whether a record, which does no harm by itself, may have been written as things were a pass ago.
func (o *Oracle) recordMayBeBehind(h *world.Host) bool {
	return o.editIsTooNew(h) || o.troubled(world.Migrating, slowPass) || o.troubled(world.CallsAreSlow, slowPass) && time.Since(o.w.Faults.Edited) < slowPass
}

// skewIsUnknown reports whether a clock that is behind stamped a span while the operator could not see or could not
// store that, and had not shown itself before.
func (o *Oracle) skewIsUnknown(h *world.Host, span world.Span) bool {
	missed := func(at time.Time) bool {
		return o.w.Faults.During(world.AnyTrouble&^world.OtherReadsSuffer, at.Add(-15*time.Second), at.Add(15*time.Second)) || o.pausedSince(at, h.Name)
	}
	shownBefore := h.Skew == span.Skew && !h.SkewShown.IsZero() && h.SkewShown.Before(span.Since) && !missed(h.SkewShown)
	// What it has seen it forgets only with its watch, which also ends with the last check.
	forgot := o.w.Faults.During(unseen, span.Since.Add(-15*time.Second), time.Now()) || o.w.Faults.EditedAfter(span.Since, world.CheckKind)
	return span.Skew < 0 && missed(span.Since) && !shownBefore && forgot
}

// lostItsNodeRef reports whether a host whose name was taken unseen has looked, since a move, like one that never joined.
func (o *Oracle) lostItsNodeRef(h *world.Host) bool {
	m := world.Get[clusterv1.Machine](o.w.Management, h.Name)
	return h.NameTaken && m != nil && !m.Status.NodeRef.IsDefined() && time.Since(m.CreationTimestamp.Time)+rounding >= startup &&
		(o.w.Faults.During(world.AnyTrouble, h.NameTakenAt, h.NameTakenAt.Add(promptly)) || o.pausedSince(h.NameTakenAt, h.Name))
}

// requestMayBeAnothers reports whether nothing tells whose a Machine's request was: its record was refused, and its check has gone.
func (o *Oracle) requestMayBeAnothers(m *clusterv1.Machine, h *world.Host) bool {
	made := o.repairOf(h).started
	recorded := slices.ContainsFunc(world.All[v1beta1.MachineRemediation](o.w.Management), func(r *v1beta1.MachineRemediation) bool {
		return r.Spec.MachineName == m.Name && (r.Spec.Outcome == "" || r.Spec.FinishedAt.After(made))
	})
	return len(o.checksOf(m)) == 0 && !recorded && o.w.Faults.During(world.RecordsSuffer, made, made.Add(rounding)) &&
		meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineExternallyRemediatedCondition)
}

// recordableAt returns the first instant, from one on, at which a record could be written, or now.
func (o *Oracle) recordableAt(instant time.Time) time.Time {
	for _, t := range o.w.Faults.Troubles {
		if t.Trouble&world.RecordsSuffer != 0 && t.Overlaps(instant, instant.Add(rounding)) {
			instant = cmp.Or(t.Until, time.Now())
		}
	}
	return instant
}

// pausedSince reports whether a pause or an edit may have left the operator no place to store what it saw at an instant.
func (o *Oracle) pausedSince(instant time.Time, machine string) bool {
	return o.w.Faults.EditedAfter(instant, world.CheckKind, world.ClusterKind, machine) || o.w.ClusterPaused() ||
		slices.ContainsFunc(o.checks(), func(c check) bool { return world.Paused(c) })
}

// mayHaveMissed reports whether, since an instant, a change to a host's Node may have gone unseen or unstored.
func (o *Oracle) mayHaveMissed(since time.Time, h *world.Host) bool {
	since = since.Add(-slowPass)
	// The first start is over before anything happens.
	troubled := o.w.Faults.During(world.AnyTrouble, slices.MaxFunc([]time.Time{since, o.w.Began.Add(promptly)}, time.Time.Compare), time.Now())
	return troubled || o.pausedSince(since, h.Name) || o.w.Faults.EditedAfter(since, world.PolicyKind)
}

// machinesAreStale reports whether the operator may not know yet which Machines exist.
func (o *Oracle) machinesAreStale() bool {
	return o.troubled(world.ManagementWatchLags|world.Migrating, readToWrite)
}

// troubled reports whether there was a trouble in the last stretch of time.
func (o *Oracle) troubled(troubles world.Trouble, last time.Duration) bool {
	return o.w.Faults.During(troubles, time.Now().Add(-last), time.Now())
}
