package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// span is one row of a table, or one run of equal samples.
type span struct {
	node      *Node
	condition corev1.NodeConditionType
	// cause parts the rows of a table that have different reasons, since a repair for one does not end the other.
	cause string
	State
	end       time.Time
	endUnseen bool
}

// join makes one fault of the spans of a Node, condition and cause that overlap or touch.
func join(spans []span) (faults []*Fault, overlaps int) {
	slices.SortFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.node.Name, b.node.Name), cmp.Compare(a.condition, b.condition), cmp.Compare(a.cause, b.cause),
			a.Since.Compare(b.Since), b.end.Compare(a.end), cmp.Compare(a.Status, b.Status), cmp.Compare(a.Reason, b.Reason))
	})
	for len(spans) > 0 {
		fault, count := &Fault{Node: spans[0].node, Condition: spans[0].condition, Start: spans[0].Since, End: spans[0].Since}, 0
		for _, s := range spans {
			if s.node != fault.Node || s.condition != fault.Condition || s.cause != spans[0].cause || s.Since.After(fault.End) {
				break
			}
			if count++; s.Since.Before(fault.End) {
				overlaps++
			}
			if s.end.After(fault.End) {
				fault.End, fault.EndUnseen = s.end, s.endUnseen
			}
		}
		fault.States = statesOf(spans[:count], fault.End)
		faults, spans = append(faults, fault), spans[count:]
	}
	return faults, overlaps
}

// chain makes one of two faults of a condition where the second begins as the first ends: only its reason has changed. It sorts them by their starts.
func chain(faults []*Fault) (chained []*Fault, _ error) {
	// Of those that begin together, the longest goes on from an earlier one. It also takes the place of one that has no length.
	rank := func(f *Fault) time.Duration { return cmp.Or(f.Start.Sub(f.End), math.MinInt64) }
	slices.SortStableFunc(faults, func(a, b *Fault) int {
		return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Node.Name, b.Node.Name), cmp.Compare(a.Condition, b.Condition), cmp.Compare(rank(a), rank(b)))
	})
	on := map[nodeCondition][]*Fault{}
	for _, fault := range faults {
		key := nodeCondition{fault.Node, fault.Condition}
		on[key] = slices.DeleteFunc(on[key], func(earlier *Fault) bool { return earlier.End.Before(fault.Start) })
		switch i := slices.IndexFunc(on[key], func(earlier *Fault) bool { return earlier.End.Equal(fault.Start) }); {
		case i < 0 && len(on[key]) == maxOverlapping:
			return nil, fmt.Errorf("%s has over %d faults at once, at %s: if each has a reason of its own, leave that column out", quoted(fault.Node.Name), maxOverlapping, text.Time(fault.Start))
		case i < 0:
			on[key], chained = append(on[key], fault), append(chained, fault)
		case on[key][i].Start.Equal(fault.Start):
			*on[key][i] = *fault
		case fault.End.After(fault.Start):
			earlier := on[key][i]
			earlier.States, earlier.End, earlier.EndUnseen = append(earlier.States, fault.States...), fault.End, fault.EndUnseen
		}
	}
	return chained, nil
}

// statesOf shows, at each instant, the span that began last of those that are on.
func statesOf(spans []span, end time.Time) []State {
	states, on := []State{spans[0].State}, []span{spans[0]}
	show := func(at time.Time, s State) {
		if s.Since = at; at.Equal(states[len(states)-1].Since) {
			states = states[:len(states)-1]
		}
		if len(states) == 0 || states[len(states)-1].Status != s.Status || states[len(states)-1].Reason != s.Reason {
			states = append(states, s)
		}
	}
	endBefore := func(instant time.Time) {
		for len(on) > 0 && on[len(on)-1].end.Before(instant) {
			at := on[len(on)-1].end
			for len(on) > 0 && !on[len(on)-1].end.After(at) {
				on = on[:len(on)-1]
			}
			if len(on) > 0 {
				show(at, on[len(on)-1].State)
			}
		}
	}
	for _, s := range spans[1:] {
		if s.end.After(s.Since) {
			endBefore(s.Since)
			on = append(on, s)
			show(s.Since, s.State)
		}
	}
	endBefore(end)
	return states
}
