package lease

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// storedLock is a Lease as an API server keeps it: a write takes a second, needs the version that was
// last seen, and goes on when its sender stops waiting.
type storedLock struct {
	resourcelock.Interface

	mutex           sync.Mutex
	holder          string
	version, seen   int
	unreachableTill time.Time
}

func (*storedLock) Identity() string   { return "us" }
func (*storedLock) Describe() string   { return "lease" }
func (*storedLock) RecordEvent(string) {}

func (s *storedLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Now().Before(s.unreachableTill) {
		return nil, nil, errors.New("unreachable")
	}
	s.seen = s.version
	return &resourcelock.LeaderElectionRecord{HolderIdentity: s.holder, LeaseDurationSeconds: 15}, []byte(s.holder), nil
}

func (s *storedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	s.mutex.Lock()
	seen, reply := s.seen, make(chan error, 1)
	s.mutex.Unlock()
	time.AfterFunc(time.Second, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if seen != s.version {
			reply <- errors.New("conflict")
			return
		}
		s.holder, s.version, s.seen = record.HolderIdentity, seen+1, seen+1
		reply <- nil
	})
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// elect runs client-go's leader election until it ends, and returns who holds the Lease once every write has arrived.
func (s *storedLock) elect(ctx context.Context) string {
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:          &Lock{Interface: s, Validity: 10 * time.Second},
		LeaseDuration: 15 * time.Second, RenewDeadline: 11 * time.Second, RetryPeriod: 3 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	time.Sleep(time.Minute)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.holder
}

func TestALeaderThatHasLostItsLeaseLeavesItToItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := &storedLock{}
		// The renewals from 5 s on fail, and the API server is back when the leader gives up at 16 s.
		time.AfterFunc(4*time.Second, func() {
			stored.mutex.Lock()
			defer stored.mutex.Unlock()
			stored.holder, stored.version, stored.unreachableTill = "successor", stored.version+1, time.Now().Add(12*time.Second)
		})
		if holder := stored.elect(t.Context()); holder != "successor" {
			t.Errorf("the Lease is held by %q", holder)
		}
	})
}

func TestAShutdownReleasesTheLeaseWheneverItComes(t *testing.T) {
	for after := 250 * time.Millisecond; after < 7*time.Second; after += time.Second / 2 {
		synctest.Test(t, func(t *testing.T) {
			ctx, shutDown := context.WithCancel(t.Context())
			time.AfterFunc(after, shutDown)
			if holder := (&storedLock{}).elect(ctx); holder != "" {
				t.Errorf("after a shutdown at %s the Lease is held by %q", after, holder)
			}
		})
	}
}
