package reconciler

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestPassesVerifyInTheOrderInWhichTheyCame(t *testing.T) {
	const never = -1
	synctest.Test(t, func(t *testing.T) {
		one, began := NewTurns(1), time.Now()
		var passes sync.WaitGroup
		for i, want := range []struct {
			own           turn
			readsAt, take time.Duration
			err           error
		}{
			{readsAt: 0, take: time.Second},
			{readsAt: time.Second, take: time.Second},
			{own: turn{had: true}, readsAt: 0, take: time.Hour},
			{readsAt: 2 * time.Second, take: 2 * time.Minute, err: targets.ErrStale},
			{readsAt: never, err: errNoTurn},
		} {
			passes.Go(func() {
				readAt := time.Duration(never)
				err := one.take(t.Context(), &want.own, func() error {
					readAt = time.Since(began)
					time.Sleep(want.take)
					return nil
				})
				if late := errors.Is(want.err, targets.ErrStale); readAt != want.readsAt || !errors.Is(err, want.err) || want.own.cameLate != late {
					t.Errorf("pass %d read at %s, got %v and is late: %t; want %s, %v and %t", i, readAt, err, want.own.cameLate, want.readsAt, want.err, late)
				}
			})
			synctest.Wait()
		}
		passes.Wait()
	})
}
