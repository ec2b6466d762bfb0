package check

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

// facts answers the queries of expressions about one Machine, by the rules on evidence that listed conditions have.
// An expression can negate an answer, so one that is only cautious will not do: that is a doubt.
type facts struct {
	in    Input
	known []*fact
}

// fact is a query as the Result of a listed condition. It has a Deadline only if time matters.
type fact struct {
	query expression.Query
	Result
	reason string
	// corrected is true when it is not timed by its own lastTransitionTime, and so may be older than we can show.
	corrected bool
	// leftOver is true when a Clear one rests on what an earlier Machine's detector said. It is in doubt until its Deadline.
	leftOver bool
	// decides is true when a Machine fails by it, now or later.
	decides bool
}

func (f *facts) at(instant time.Time) func(expression.Query) expression.Answer {
	return func(query expression.Query) expression.Answer { return f.of(query).answer(instant) }
}

func (f *fact) answer(at time.Time) expression.Answer {
	switch {
	case f.leftOver && at.Before(f.Deadline):
		return expression.Doubt
	case f.Status == Clear:
		return expression.No
	case f.Status == Skipped || f.Status == Unknown:
		return expression.Doubt
	case f.Status == Reported:
		// No expression may fail a Machine by it, even through a negation.
		return expression.Doubt
	case !at.Before(f.Deadline):
		return expression.Yes
	case f.corrected:
		return expression.Doubt
	}
	return expression.No
}

// atFaceValue answers by the conditions as they are stored, however long they have lasted.
func (f *facts) atFaceValue(query expression.Query) expression.Answer {
	if found := f.of(query); found.Status == Unknown || found.Observed == found.Listed && found.hasReason() {
		return expression.Yes
	}
	return expression.No
}

func (f *facts) of(query expression.Query) *fact {
	for _, known := range f.known {
		if known.query == query {
			return known
		}
	}
	found := &fact{query: query, Result: listedCondition(UnhealthyMachine, query.Type, query.Status, nil)}
	if found.Status, found.Timeout = Clear, query.For; query.Kind == expression.Node {
		found.Reason = UnhealthyNode
		found.readNode(f.in)
	} else {
		found.readMachine(f.in)
	}
	found.corrected = found.Timer != nil && (found.Timer.Skewed || found.Timer.Inherited) || found.corrected
	// A stamp may be a moment ahead of us. Only a detector that has to start makes a query without a duration wait.
	if query.For <= 0 && !found.Deadline.After(found.Since) {
		found.Deadline = time.Time{}
	}
	f.known = append(f.known, found)
	return found
}

func (f *fact) hasReason() bool {
	return !f.query.HasReason || f.query.Reason == f.reason
}

func (f *fact) readNode(in Input) {
	condition := input.NodeCondition(in.Machine.Node, corev1.NodeConditionType(f.query.Type))
	if condition == nil {
		return
	}
	if f.Observed, f.reason = string(condition.Status), condition.Reason; f.Observed == f.Listed && f.hasReason() {
		f.Result = in.matched(f.Result, condition.Reason, condition.LastTransitionTime.Time, condition)
		f.corrected = f.Since.After(condition.LastTransitionTime.Time)
	} else if !in.Machine.InheritedNodeAt().IsZero() {
		if asIs := in.matched(listedCondition(UnhealthyNode, f.query.Type, f.Observed, nil), "", condition.LastTransitionTime.Time, condition); awaitsDetector(asIs.Timer, condition) {
			f.leftOver, f.Deadline, f.Timer = true, asIs.Deadline, asIs.Timer
		}
	}
}

func (f *fact) readMachine(in Input) {
	m := in.Machine
	stored := m.Condition(f.query.Type)
	if stored == nil {
		if m.Moved() && !m.Object.Status.NodeRef.IsDefined() {
			f.Status, f.Message = Unknown, "the Machine has been moved, and has no status yet"
		}
		return
	}
	f.Observed, f.reason, f.Status = string(stored.Status), stored.Reason, Skipped
	f.Result = machineCondition(in, f.Result, stored)
	switch {
	case uninformed(stored):
	case f.Status == Skipped && m.Node == nil && !in.Cluster.Unreachable && m.Namesake == nil && f.Observed != f.Listed,
		f.Status >= Reported && f.Status != Unknown && !f.hasReason():
		f.Status, f.Since, f.Deadline, f.Timer = Clear, time.Time{}, time.Time{}, nil
	}
}

func (f *fact) describe() string {
	switch {
	case f.Status == Pending || f.Status == Failing:
		return f.Condition(f.Listed) + " since " + text.Time(f.Since)
	case f.Status == Unknown || f.Status == Reported:
		return f.Message
	case f.Status == Skipped:
		return f.Condition(f.Observed) + ", which cannot be confirmed"
	case f.Observed == f.Listed && !f.hasReason():
		return f.Condition(f.Observed) + " with the reason " + text.Line(cmp.Or(f.reason, `""`), 80)
	}
	return f.Condition(cmp.Or(f.Observed, "absent"))
}

// timers returns results that only carry the timers to store. Queries about healthy conditions must not fill the annotation.
func (f *facts) timers() (results []Result) {
	for _, known := range f.known {
		if timer := known.Timer; timer != nil && (timer.Inherited || timer.Reported || timer.Skewed && (known.decides || known.query.For > 0) || known.decides && known.query.For > 0) {
			results = append(results, Result{Key: expressionTimer(known.Key), Timer: timer})
		}
	}
	return results
}

// expressionTimer keeps a query's timer apart from that of a listed condition, which may run on across statuses.
func expressionTimer(key Key) Key {
	key.Name += " in an expression"
	return key
}
