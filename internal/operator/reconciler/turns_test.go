package reconciler

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestPassesVerifyInTheOrderInWhichTheyCame(t *testing.T) {
	const never = -1
	synctest.Test(t, func(t *testing.T) {
		one, began := NewTurns(1), time.Now()
		var passes sync.WaitGroup
		for i, want := range []struct {
			own           turn
			urgent        bool
			readsAt, take time.Duration
			err           error
		}{
			{readsAt: 0, take: time.Second},
			{readsAt: time.Second, take: time.Second},
			{own: turn{had: true}, readsAt: 0, take: time.Hour},
			{urgent: true, readsAt: 0, take: time.Hour},
			{own: turn{missed: true}, urgent: true, readsAt: 0},
			{own: turn{cameLate: true}, urgent: true, readsAt: never, err: targets.ErrStale},
			{readsAt: 2 * time.Second, take: 2 * time.Minute, err: targets.ErrStale},
			{readsAt: never, err: targets.ErrStale},
			{own: turn{missed: true}, readsAt: never, err: errNoTurn},
			{own: turn{had: true, cameLate: true}, readsAt: never, err: targets.ErrStale},
		} {
			passes.Go(func() {
				readAt := time.Duration(never)
				urgent := func() bool {
					if i == 0 {
						t.Error("the Machines were looked at though a turn was free")
					}
					return want.urgent
				}
				err := one.take(t.Context(), &want.own, urgent, func() error {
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

func TestOnlyAClusterWithNothingToClaimOrWithdrawWaits(t *testing.T) {
	request := func(name string) func(*targets.Snapshot) {
		return func(s *targets.Snapshot) {
			s.Requests = map[schema.GroupVersionKind]targets.RequestList{{Kind: "Reboot"}: {Items: map[string]targets.Request{name: {}}}}
		}
	}
	for name, c := range map[string]struct {
		change func(*targets.Snapshot)
		waits  bool
	}{
		"another Cluster's request": {request("other"), true},
		"a request":                 {request("a"), false},
		"an unclaimed check":        {func(s *targets.Snapshot) { s.HealthChecks = append(s.HealthChecks, &clusterv1.MachineHealthCheck{}) }, false},
		"a mark": {func(s *targets.Snapshot) {
			s.Machines[0].Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineOwnerRemediatedCondition, Status: metav1.ConditionFalse}}
		}, false},
	} {
		claimed := &clusterv1.MachineHealthCheck{Status: clusterv1.MachineHealthCheckStatus{Conditions: []metav1.Condition{
			{Type: clusterv1.PausedCondition, Message: claim.Claim{Instance: "default"}.String()},
		}}}
		snapshot := &targets.Snapshot{HealthChecks: []*clusterv1.MachineHealthCheck{claimed}, Machines: []*clusterv1.Machine{{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}}
		if c.change(snapshot); mustNotWait(snapshot, "default") == c.waits {
			t.Errorf("with %s, the Cluster should wait: %t", name, c.waits)
		}
	}
}
