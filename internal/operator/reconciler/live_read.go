package reconciler

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"
)

// No step is begun on a live read that is older than this.
const maxReadAge = time.Second

// liveRead is repeated once it has grown old. The writes of a Plan share it, and its failure.
type liveRead struct {
	clock   clock.PassiveClock
	repeat  func(context.Context) error
	running singleflight.Group

	mu sync.Mutex
	// madeAt is zero if the Plan does not rest on this read.
	madeAt time.Time
	err    error
}

// note takes in that a part of the read has been made. The oldest part gives its age.
func (r *liveRead) note() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.madeAt.IsZero() {
		r.madeAt = r.clock.Now()
	}
}

// refresh repeats the read if that is due. The channel tells when it has ended.
func (r *liveRead) refresh(ctx context.Context) <-chan singleflight.Result {
	return r.running.DoChan("", func() (any, error) {
		r.mu.Lock()
		due := r.err == nil && !r.madeAt.IsZero() && r.clock.Since(r.madeAt) > maxReadAge
		r.mu.Unlock()
		if due {
			err := r.repeat(ctx)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.madeAt, r.err = r.clock.Now(), err
		}
		return nil, nil
	})
}

// failure is targets.ErrStale when it has found the Plan to be out of date.
func (r *liveRead) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}
