package reconciler

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// forecaster needs a list of all Nodes, and notes how long before its deadline each forecast is made.
type forecaster chan time.Duration

func (f forecaster) needsAt(deadline time.Time) targets.Needs {
	f <- time.Until(deadline)
	return targets.Needs{AllNodes: true}
}

func (f forecaster) leads() (leads []time.Duration) {
	for synctest.Wait(); len(f) > 0; {
		leads = append(leads, <-f)
	}
	return leads
}

func TestAForecastIsMadeOnceAndServesOnlyThePassAtItsDeadline(t *testing.T) {
	for machines, lead := range map[int]time.Duration{0: 20 * time.Millisecond, 2000: 50 * time.Millisecond, 1000000: 400 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var f forecast
			made, deadline := make(forecaster, 9), time.Now().Add(time.Minute)
			for _, left := range []time.Duration{time.Minute, time.Second, time.Millisecond} {
				time.Sleep(time.Until(deadline) - left)
				if !f.take(time.Now()).None() {
					t.Errorf("a pass %s before the deadline is given its reads", left)
				}
				f.schedule(deadline, machines, made.needsAt)
			}
			if got := made.leads(); !slices.Equal(got, []time.Duration{lead}) {
				t.Errorf("with %d Machines forecasts are made %v ahead, want one, %s ahead", machines, got, lead)
			}
			if first, second := f.take(deadline), f.take(deadline); first.None() || !second.None() {
				t.Errorf("two passes at the deadline are given %+v and %+v, want reads for the first alone", first, second)
			}
		})
	}
}

func TestAForecastGoesWithItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f forecast
		made := make(forecaster, 9)
		f.schedule(time.Now().Add(time.Second), 0, made.needsAt)
		time.Sleep(time.Second)
		f.schedule(time.Now().Add(time.Second), 0, made.needsAt)
		f.cancel()
		time.Sleep(time.Minute)
		if leads, needs := made.leads(), f.take(time.Now()); len(leads) != 1 || !needs.None() {
			t.Errorf("%d forecasts were made and %+v is left, want only the first made and nothing left", len(leads), needs)
		}
	})
}
