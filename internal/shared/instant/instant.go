// Package instant compares times, of which a zero one means none.
package instant

import "time"

// Earliest returns the first of two instants. A zero one does not count.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the last of some instants.
func Latest(last time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(last) {
			last = other
		}
	}
	return last
}
