package reconciler

import "time"

// A pass begins before a deadline by about the time that it takes to gather and decide. Only the live reads and what follows them then delay a repair.
const (
	minLead        = 5 * time.Millisecond
	leadPerMachine = 10 * time.Microsecond
	maxLead        = 250 * time.Millisecond
)

// deadline is when a Plan next changes by time alone, and when the pass for that begins. Both are zero if it never does.
type deadline struct {
	at, passBegins time.Time
}

func deadlineAt(at time.Time, machines int) deadline {
	if at.IsZero() {
		return deadline{}
	}
	return deadline{at, at.Add(-min(minLead+time.Duration(machines)*leadPerMachine, maxLead))}
}

// awaitedFrom returns the instant that a pass at now waits for, or zero if that is too far off.
func (d deadline) awaitedFrom(now time.Time) time.Time {
	if now.Before(d.passBegins) {
		return time.Time{}
	}
	return d.at
}
