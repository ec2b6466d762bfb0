package world

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Call is a request of the operator to an API server.
type Call struct {
	// Verb is get, list, watch, create, patch or delete.
	Verb, Kind, Name string
	Began            time.Time
}

// Writes reports whether the call changes anything.
func (c Call) Writes() bool { return c.Verb == "create" || c.Verb == "patch" || c.Verb == "delete" }

// callFault befalls the reads, or the writes, of the kinds that end in a suffix.
type callFault struct {
	suffix string
	writes bool
	delay  time.Duration
	// status refuses the call. With losesReply it takes effect first.
	status     int
	losesReply bool
}

func (f callFault) String() string {
	calls := "the " + map[bool]string{false: "reads", true: "writes"}[f.writes] + " of " + cmp.Or(f.suffix, "every kind")
	switch {
	case f.delay > 0:
		return fmt.Sprint(calls, " take ", f.delay)
	case f.losesReply:
		return calls + " lose their replies"
	}
	return fmt.Sprint(calls, " are answered with ", f.status)
}

// slowReads is a callFault that delays reads, and when it lasted.
type slowReads struct {
	callFault
	*Period
}

// Trouble is something that keeps the operator from seeing or acting.
type Trouble int

// The troubles.
const (
	OperatorDown Trouble = 1 << iota
	OperatorStarting
	LinkCut
	WrongCluster
	NodeWatchLags
	ManagementWatchLags
	CallsAreSlow
	// The calls that fail or are slow are writes, reads on the way to Nodes, or other reads.
	WritesSuffer
	NodeReadsSuffer
	OtherReadsSuffer
	// RecordsSuffer comes with WritesSuffer, where those are of records.
	RecordsSuffer
	Migrating
	OutOfScope
	AnyTrouble = 1<<iota - 1
)

// Period is a stretch of time. One that has not ended has no Until.
type Period struct{ From, Until time.Time }

// Overlaps reports whether the period has an instant in [from, until].
func (p Period) Overlaps(from, until time.Time) bool {
	return !p.From.After(until) && (p.Until.IsZero() || !p.Until.Before(from))
}

// TroublePeriod is one trouble, and when it lasted.
type TroublePeriod struct {
	Trouble Trouble
	Period
}

// Faults is what has gone wrong around the operator, and what people have changed.
type Faults struct {
	Troubles []*TroublePeriod
	// Edited is when a person last changed a check, a policy, a label or an annotation, and Migrated when a move or a restore last ended.
	Edited, Migrated time.Time
	// Resumed is when a person last answered the stops, or changed a pool's template.
	Resumed time.Time
	// ClusterPauses are those by spec.paused.
	ClusterPauses []Period
	// EarlierChecks are the checks as they were before each edit.
	EarlierChecks []EarlierCheck

	edits []personsEdit
	calls []*callFault
	slow  []slowReads
	// token is the credential that the workload cluster accepts.
	token int
}

// EarlierCheck is a MachineHealthCheck as it was until an instant.
type EarlierCheck struct {
	*clusterv1.MachineHealthCheck
	Until time.Time
}

type personsEdit struct {
	at         time.Time
	kind, name string
}

func (f *Faults) noteEdit(kind, name string) {
	f.Edited = time.Now()
	f.edits = append(f.edits, personsEdit{f.Edited, kind, name})
}

// EditedAfter reports whether a person has since changed an object of one of some kinds, or of one of some names.
func (f *Faults) EditedAfter(instant time.Time, kindsAndNames ...string) bool {
	return slices.ContainsFunc(f.edits, func(e personsEdit) bool {
		return e.at.After(instant) && (slices.Contains(kindsAndNames, e.kind) || slices.Contains(kindsAndNames, e.name))
	})
}

// During reports whether any of some troubles lasted at an instant in [from, until].
func (f *Faults) During(troubles Trouble, from, until time.Time) bool {
	return slices.ContainsFunc(f.Troubles, func(t *TroublePeriod) bool { return t.Trouble&troubles != 0 && t.Overlaps(from, until) })
}

// SlowestRead returns the longest delay of a read of Nodes, or else of the management cluster, since an instant.
func (f *Faults) SlowestRead(ofNodes bool, since time.Time) (longest time.Duration) {
	for _, reads := range f.slow {
		if (reads.suffix == "" || (reads.suffix == nodeKind) == ofNodes) && reads.Overlaps(since, time.Now()) {
			longest = max(longest, min(reads.delay, callTimeout))
		}
	}
	return longest
}

// EditMayBeUnread reports whether the latest read of a kind may be older than an edit to it, given that it is repeated after a time.
func (f *Faults) EditMayBeUnread(repeatedAfter time.Duration) bool {
	return slices.ContainsFunc(f.edits, func(e personsEdit) bool {
		return time.Since(e.at) < repeatedAfter || slices.ContainsFunc(f.slow, func(reads slowReads) bool {
			return strings.HasSuffix(e.kind, reads.suffix) && reads.Overlaps(e.at.Add(-callTimeout), time.Now()) && time.Since(e.at) < repeatedAfter+min(reads.delay, callTimeout)
		})
	})
}

func (f *Faults) now(troubles Trouble) bool {
	return slices.ContainsFunc(f.Troubles, func(t *TroublePeriod) bool { return t.Trouble&troubles != 0 && t.Until.IsZero() })
}

// Begin begins a trouble, and returns what ends it.
func (f *Faults) Begin(trouble Trouble) (end func()) {
	period := &TroublePeriod{trouble, Period{From: time.Now()}}
	f.Troubles = append(f.Troubles, period)
	return func() { period.Until = time.Now() }
}

// call takes as long as the network and the faults make it, and then runs serve with the World locked.
func (w *World) call(ctx context.Context, caller string, call Call, serve func() error) error {
	// A latency of its own keeps parallel calls in the same order in each run.
	digest := fnv.New32a()
	digest.Write([]byte(caller + w.Namespace + call.Verb + call.Kind + call.Name))
	latency := 3*time.Millisecond + time.Duration(digest.Sum32()%1e6)
	var fault callFault
	w.Locked(func() {
		w.Calls[call.Verb+" "+call.Kind]++
		for _, f := range w.Faults.calls {
			if strings.HasSuffix(call.Kind, f.suffix) && f.writes == call.Writes() && call.Verb != "watch" {
				fault = *f
			}
		}
		if fault.delay > 0 {
			for _, trap := range w.traps {
				w.After(500*time.Millisecond, trap)
			}
			w.traps = nil
		}
	})
	timer := time.NewTimer(latency + fault.delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !call.Writes() {
		w.ReadAt[call.Kind] = time.Now()
	}
	if fault.status == 0 || fault.losesReply {
		if err := serve(); err != nil || fault.status == 0 {
			return err
		}
	}
	return apierrors.NewGenericServerResponse(fault.status, call.Verb, schema.GroupResource{Resource: call.Kind}, call.Name, "an injected fault", 0, false)
}
