package reconciler

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// forecaster needs a list of all Nodes in its newer forecast, and notes how long before its deadline each forecast is made.
type forecaster chan time.Duration

func (f forecaster) makeFor(deadline time.Time, made chan<- live.Forecast) {
	f <- time.Until(deadline)
	made <- live.Forecast{}
	made <- live.Forecast{Reads: targets.Needs{AllNodes: true}}
}

func (f forecaster) leads() (leads []time.Duration) {
	for synctest.Wait(); len(f) > 0; {
		leads = append(leads, <-f)
	}
	return leads
}

func TestAForecastIsMadeOnceAndServesOnlyThePassAtItsDeadline(t *testing.T) {
	for machines, lead := range map[int]time.Duration{0: 20 * time.Millisecond, 2000: 70 * time.Millisecond, 1000000: 600 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var f forecast
			made, deadline := make(forecaster, 9), time.Now().Add(time.Minute)
			for _, left := range []time.Duration{time.Minute, time.Second, time.Millisecond} {
				time.Sleep(time.Until(deadline) - left)
				if !f.take(time.Now()).Reads.None() {
					t.Errorf("a pass %s before the deadline is given its reads", left)
				}
				f.schedule(deadline, machines, made.makeFor)
			}
			if got := made.leads(); !slices.Equal(got, []time.Duration{lead}) {
				t.Errorf("with %d Machines forecasts are made %v ahead, want one, %s ahead", machines, got, lead)
			}
			if first, second := f.take(deadline).Reads, f.take(deadline).Reads; first.None() || !second.None() {
				t.Errorf("two passes at the deadline are given %+v and %+v, want reads for the first alone", first, second)
			}
		})
	}
}

func TestAForecastGoesWithItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f forecast
		made := make(forecaster, 9)
		f.schedule(time.Now().Add(time.Second), 0, made.makeFor)
		time.Sleep(time.Second)
		f.schedule(time.Now().Add(time.Second), 0, made.makeFor)
		f.cancel()
		time.Sleep(time.Minute)
		if leads, needs := made.leads(), f.take(time.Now()).Reads; len(leads) != 1 || !needs.None() {
			t.Errorf("%d forecasts were made and %+v is left, want only the first made and nothing left", len(leads), needs)
		}
	})
}
