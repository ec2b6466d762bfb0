package timers

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Held adds up the time for which one rule has held a Machine's repair.
type Held struct {
	Rule string `json:"rule"`
	// Since is when it first did. From is when it last began to, or zero while it does not, and Seconds is the time before that.
	Since   time.Time `json:"since"`
	From    time.Time `json:"from,omitzero"`
	Seconds int32     `json:"seconds,omitempty"`
}

// Ended returns the sum once the rule has stopped holding.
func (h Held) Ended(now time.Time) Held {
	if !h.From.IsZero() {
		h.Seconds, h.From = h.Seconds+int32(now.Sub(h.From)/time.Second), time.Time{}
	}
	return h
}

// HeldBy returns the sums for the rules that hold now.
func HeldBy(stored []Held, rules []string, now time.Time) []Held {
	sums, now := slices.Clone(stored), now.UTC().Truncate(time.Second)
	for _, rule := range rules {
		if !slices.ContainsFunc(sums, func(h Held) bool { return h.Rule == rule }) {
			sums = append(sums, Held{Rule: rule, Since: now})
		}
	}
	for i, h := range sums {
		if slices.Contains(rules, h.Rule) {
			sums[i].From = cmp.Or(h.From, now)
		} else {
			sums[i] = h.Ended(now)
		}
	}
	return sums
}

// WithoutHistory returns the timers on which decisions depend.
func (s Set) WithoutHistory() Set {
	machines := s.Machines
	s.Machines = map[types.UID]Machine{}
	for uid, m := range machines {
		if m.Held, m.Name = nil, ""; !m.IsZero() {
			s.Machines[uid] = m
		}
	}
	return s
}
