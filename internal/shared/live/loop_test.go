package live

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// adjustableClock is the real one, set back by some time.
type adjustableClock struct{ back func() time.Duration }

func (c adjustableClock) Now() time.Time                  { return time.Now().Add(-c.back()) }
func (c adjustableClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func needNothing(time.Time) *healthcheck.Plan { return &healthcheck.Plan{} }

func TestOnlyTheFirstDecisionIsMadeAheadOfADeadline(t *testing.T) {
	for name, c := range map[string]struct{ deadline, decidesFor time.Duration }{"to come": {time.Second, time.Second}, "past": {-time.Second, 0}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var made []time.Duration
				var readAt time.Time
				loop := Loop{Clock: clock.RealClock{}, Deadline: began.Add(c.deadline), ConfirmNodes: func(context.Context, *targets.Workload, targets.Needs) { readAt = time.Now() }}
				_, err := loop.run(t.Context(), &targets.Snapshot{}, func(now time.Time) *healthcheck.Plan {
					if made = append(made, time.Since(began)); now.Sub(began) != c.decidesFor {
						t.Errorf("decision %d is for %s, want %s", len(made), now.Sub(began), c.decidesFor)
					}
					return &healthcheck.Plan{Needs: targets.Needs{AllNodes: readAt.IsZero()}}
				})
				if err != nil || len(made) != 2 || made[0] != 0 || readAt.Sub(began) != c.decidesFor {
					t.Errorf("decided at %v and read at %s, with the error %v; want a decision at once, and a read and a decision at %s", made, readAt.Sub(began), err, c.decidesFor)
				}
			})
		})
	}
}

func TestNoPlanIsReturnedBeforeItsDeadlineThoughTheClockIsSetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		setBack := adjustableClock{func() time.Duration {
			if time.Now().After(began) {
				return time.Minute
			}
			return 0
		}}
		loop := Loop{Clock: setBack, Deadline: began.Add(time.Second)}
		if _, err := loop.run(t.Context(), &targets.Snapshot{}, needNothing); err != nil || !setBack.Now().Equal(loop.Deadline) {
			t.Errorf("returned at %s with the error %v, want %s", setBack.Now(), err, loop.Deadline)
		}
	})
}

func TestAPlanThatIsCutShortBeforeItsDeadlineComesWithAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		loop := Loop{Clock: clock.RealClock{}, Deadline: time.Now().Add(time.Second)}
		if plan, err := loop.run(ctx, &targets.Snapshot{}, needNothing); plan == nil || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got the plan %v and the error %v, want the forecast and the context's error", plan, err)
		}
	})
}
