// Package lease keeps a replica from writing once its leadership may have passed to another.
package lease

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lock is a leader election lock that knows how long it is good for. A process that was
// frozen wakes in the middle of a pass, seconds before leader election notices its loss.
type Lock struct {
	resourcelock.Interface
	// Validity is shorter than the lease, so that our last write precedes the next leader's first read.
	Validity time.Duration
	// LapsesAfter, unless zero, ends for good a leadership that went without renewal for so long. The built-in
	// controller may have taken over, and our caches would not show that yet.
	LapsesAfter time.Duration

	renewed atomic.Pointer[renewal]
}

// renewal is when the last one was sent. The monotonic clock stops while a host is suspended, and the wall clock can be set back.
type renewal struct{ monotonic, wall time.Time }

// Create implements resourcelock.Interface.
func (l *Lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.Interface.Create)
}

// Update implements resourcelock.Interface.
func (l *Lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity != l.Identity() {
		return l.release(ctx, record)
	}
	return l.renew(ctx, record, l.Interface.Update)
}

// release gives up only a lease that is still ours. Leader election goes by what it saw before its renewals
// failed, and would free a successor's lease for a third replica while the successor still writes.
func (l *Lock) release(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.renewed.Store(nil)
	stored, _, err := l.Get(ctx)
	if err != nil || stored.HolderIdentity != l.Identity() {
		return err
	}
	return l.Interface.Update(ctx, record)
}

func (l *Lock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	// A shutdown waits for the answer. A write that was abandoned could still arrive, and leave the lease held.
	deadline, hasDeadline := ctx.Deadline()
	ctx = context.WithoutCancel(ctx)
	if hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	sent := time.Now()
	err := l.lapsed()
	if err == nil {
		err = cmp.Or(write(ctx, record), l.lapsed())
	}
	if err == nil {
		l.renewed.Store(&renewal{sent, sent.Round(0)})
	}
	return err
}

// lapsed goes by the wall clock, as the admission policy does.
func (l *Lock) lapsed() error {
	if last := l.renewed.Load(); last != nil && l.LapsesAfter > 0 && time.Since(last.wall) >= l.LapsesAfter {
		return errors.New("the Lease was not renewed for --failover-after, so this replica must start again")
	}
	return nil
}

// Held reports whether the lease is certainly ours.
func (l *Lock) Held() bool {
	last := l.renewed.Load()
	return last != nil && time.Since(last.monotonic) < l.Validity && l.lapsed() == nil
}

// ErrMayNotWrite is the answer to a write from a replica that does not lead, or from a dry run.
var ErrMayNotWrite = errors.New("this replica may not write")

// Guard returns a transport wrapper that lets a write through only while mayWrite is true.
func Guard(mayWrite func() bool) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper { return guard{next, mayWrite} }
}

type guard struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !g.mayWrite() {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, ErrMayNotWrite
	}
	return g.next.RoundTrip(request)
}
