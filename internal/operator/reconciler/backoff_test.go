package reconciler

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// triesIn plays a pass each 50 ms, in which a write that is due is refused. It returns the gaps between those writes.
func triesIn(b *refusalBackoff, from time.Time, length time.Duration) (gaps []time.Duration) {
	var last time.Time
	for now := from; now.Before(from.Add(length)); now = now.Add(50 * time.Millisecond) {
		if _, waits := b.current(now)["a"]; waits {
			continue
		}
		b.note(map[types.UID]targets.Refusal{"a": {Message: "forbidden"}}, now)
		if !last.IsZero() {
			gaps = append(gaps, now.Sub(last))
		}
		last = now
	}
	return gaps
}

func TestARefusedRepairIsTriedLessAndLessOftenUntilOneSucceeds(t *testing.T) {
	const ms = time.Millisecond
	var b refusalBackoff
	began := time.Unix(0, 0)
	want := []time.Duration{100 * ms, 200 * ms, 400 * ms, 800 * ms, 1600 * ms, 3200 * ms, 6400 * ms, 10 * time.Second, 10 * time.Second}
	if gaps := triesIn(&b, began, 35*time.Second); !slices.Equal(gaps, want) {
		t.Errorf("it is tried again after %v, not %v", gaps, want)
	}

	succeeded := began.Add(time.Minute)
	if left := b.current(succeeded); left != nil {
		t.Errorf("%v still waits", left)
	}
	if gaps := triesIn(&b, succeeded.Add(time.Second), 500*ms); !slices.Equal(gaps, want[:2]) {
		t.Errorf("a new refusal is tried again after %v, not %v", gaps, want[:2])
	}
}

func TestATryThatOnlyMeetsAConflictDoesNotEndTheBackoff(t *testing.T) {
	var b refusalBackoff
	began := time.Unix(0, 0)
	triesIn(&b, began, 35*time.Second)
	due := b.until
	for i := range 5 {
		b.current(due.Add(time.Duration(i) * time.Second))
	}
	if gaps := triesIn(&b, due.Add(5*time.Second), 11*time.Second); !slices.Equal(gaps, []time.Duration{10 * time.Second}) {
		t.Errorf("it is tried again after %v", gaps)
	}
}
