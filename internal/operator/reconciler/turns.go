package reconciler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// With one pass for each 6 requests a second, a read waits a sixth of a second at the client's rate limiter.
	qpsPerTurn = 6
	// A slow pass goes on without its turn after this long.
	longestTurn = time.Second
)

// Each kind of turn has its own queue, so that repairs which are held or under way delay no new one.
type kindOfTurn int

const (
	toBegin kindOfTurn = iota
	toLook
	kindsOfTurn
)

var errNotOurTurn = errors.New("other Clusters are reading the management cluster")

// Turns limits how many passes read the management cluster at once. If hundreds did, their reads would grow old
// at the rate limiter, and be repeated before any write. The others wait in the order in which they came.
type Turns struct {
	queues [kindsOfTurn]*semaphore.Weighted
}

// NewTurns takes the client's limit of requests a second.
func NewTurns(qps float32) *Turns {
	size := max(1, int64(qps/qpsPerTurn))
	return &Turns{[...]*semaphore.Weighted{semaphore.NewWeighted(size), semaphore.NewWeighted(size)}}
}

// try returns a function that ends the turn, or nil if none is free.
func (t *Turns) try(kind kindOfTurn) (end func()) {
	if !t.queues[kind].TryAcquire(1) {
		return nil
	}
	return t.begin(kind)
}

func (t *Turns) begin(kind kindOfTurn) (end func()) {
	release := sync.OnceFunc(func() { t.queues[kind].Release(1) })
	timer := time.AfterFunc(longestTurn, release)
	return func() { timer.Stop(); release() }
}

// place is a Cluster's in the queues. Passes that need no turn go on while it waits.
type place struct {
	waiting [kindsOfTurn]atomic.Bool
	// come ends a turn that has come, and that no pass has collected yet.
	come [kindsOfTurn]atomic.Pointer[func()]
	// held ends the turns of the pass that is running.
	held []func()
}

// beginPass collects the turns that have come. One that the pass turns out not to need ends with it too.
func (at *place) beginPass() {
	for kind := range kindsOfTurn {
		if end := at.come[kind].Swap(nil); end != nil {
			at.waiting[kind].Store(false)
			at.held = append(at.held, *end)
		}
	}
}

func (at *place) endPass() {
	for _, end := range at.held {
		end()
	}
	at.held = nil
}

// take never blocks. After errNotOurTurn, it calls wake once the turn has come.
// Reads of Nodes, requests and templates need none: a verdict or a recovery waits for those alone.
func (t *Turns) take(ctx context.Context, at *place, needs targets.Needs, wake func()) error {
	if len(at.held) > 0 || len(needs.Verify)+len(needs.Pools) == 0 {
		return nil
	}
	kind := toLook
	if len(needs.Verify) > 0 {
		kind = toBegin
	}
	if at.waiting[kind].Load() {
		return errNotOurTurn
	}
	if end := t.try(kind); end != nil {
		at.held = append(at.held, end)
		return nil
	}
	at.waiting[kind].Store(true)
	go func() {
		if t.queues[kind].Acquire(ctx, 1) == nil {
			at.come[kind].Store(new(t.begin(kind)))
			wake()
		}
	}()
	return errNotOurTurn
}
