package lease

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// slowLock takes a second for each write.
type slowLock struct{ resourcelock.Interface }

func (slowLock) Identity() string { return "us" }

func (slowLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: "us"}, nil, nil
}

func (slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(time.Second)
	return nil
}

type accepting struct{}

func (accepting) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

func TestAWriteNeedsALeaseThatIsCertainlyOurs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := &Lock{Interface: slowLock{}, Validity: 10 * time.Second}
		want := func(when, method string, want error) {
			t.Helper()
			response, err := Guard(lock.Held)(accepting{}).RoundTrip(httptest.NewRequestWithContext(t.Context(), method, "/", nil))
			if err == nil {
				err = response.Body.Close()
			}
			if !errors.Is(err, want) {
				t.Errorf("%s, %s gives %v, not %v", when, method, err, want)
			}
		}
		holder := func(name string) {
			if err := lock.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: name}); err != nil {
				t.Fatal(err)
			}
		}
		want("before the election", http.MethodPost, ErrMayNotWrite)
		want("before the election", http.MethodGet, nil)
		holder("us")
		time.Sleep(8 * time.Second)
		want("9 s after the renewal was sent", http.MethodPatch, nil)
		time.Sleep(time.Second)
		want("10 s after the renewal was sent", http.MethodDelete, ErrMayNotWrite)
		holder("us")
		holder("")
		want("after a release", http.MethodPatch, ErrMayNotWrite)
	})
}

func TestALeaderWhoseClaimsMayHaveLapsedNeverWritesAgain(t *testing.T) {
	for frozen, goesOn := range map[time.Duration]bool{57 * time.Second: true, 58 * time.Second: false, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			lock, ours := &Lock{Interface: slowLock{}, Validity: 10 * time.Second, LapsesAfter: time.Minute}, resourcelock.LeaderElectionRecord{HolderIdentity: "us"}
			if err := lock.Update(t.Context(), ours); err != nil {
				t.Fatal(err)
			}
			time.Sleep(frozen)
			for range 2 {
				if err := lock.Update(t.Context(), ours); (err == nil) != goesOn || lock.Held() != goesOn {
					t.Errorf("after %s and two slow renewals it gives %v, and Held is %t", frozen, err, lock.Held())
				}
			}
		})
	}
}

// Fake time has no monotonic clock, so this runs on the real one.
func TestALeaderWhoseHostWasSuspendedUntilItsClaimsLapsedNeverWritesAgain(t *testing.T) {
	lock, ours := &Lock{Interface: slowLock{}, Validity: time.Hour, LapsesAfter: 2 * time.Hour}, resourcelock.LeaderElectionRecord{HolderIdentity: "us"}
	if err := lock.Update(t.Context(), ours); err != nil || !lock.Held() {
		t.Fatalf("it does not lead: %v", err)
	}
	last := lock.renewed.Load()
	if strings.Contains(last.wall.String(), "m=") {
		t.Errorf("the lapse is timed from %s, by the monotonic clock", last.wall)
	}
	// A suspend moves the wall clock alone.
	last.wall = last.wall.Add(-lock.LapsesAfter)
	if lock.Held() || lock.Update(t.Context(), ours) == nil {
		t.Error("it goes on")
	}
}
