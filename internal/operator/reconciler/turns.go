package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// With one turn for each 10 requests a second, a read waits a tenth of a second at the client's rate limiter.
	qpsPerTurn = 10
	// The other half of a pass's time is left for its repairs.
	longestWait = passTimeout / 2
)

var errNoTurn = errors.New("this Cluster has waited a minute behind others to read the management cluster: its API server is slow, or --kube-api-qps is too low")

// Turns limits how many passes make their first reads of a Cluster's settings at once. If hundreds did, every read would grow
// old at the rate limiter and be repeated, and hardly a mark would be written. Later reads take no turn, so repairs that
// have got further go first. No turn is held for a read of Nodes or of a provider's kinds.
type Turns struct{ free *semaphore.Weighted }

// NewTurns takes the client's limit of requests a second.
func NewTurns(qps float32) Turns {
	return Turns{semaphore.NewWeighted(max(1, int64(qps/qpsPerTurn)))}
}

// turn is that of one pass, which waits only once.
type turn struct {
	had, missed bool
	// cameLate asks the pass to gather again, since what it decided on has grown old meanwhile.
	cameLate bool
}

// take asks whether the pass is urgent only if no turn is free, since the answer looks at every Machine.
func (t Turns) take(ctx context.Context, own *turn, urgent func() bool, verify func() error) error {
	switch {
	case own.cameLate:
		return targets.ErrStale
	case own.had:
		return verify()
	case t.free.TryAcquire(1):
		defer t.free.Release(1)
		own.had = true
		return verify()
	case urgent():
		return verify()
	case own.missed:
		return errNoTurn
	}
	began := time.Now()
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	own.had = t.free.Acquire(waiting, 1) == nil
	own.missed, own.cameLate = !own.had, time.Since(began) > maxReadAge
	err := errNoTurn
	if own.had {
		defer t.free.Release(1)
		// Also when it is late: these reads keep the next in the queue waiting for as long as the rate limiter is busy.
		err = verify()
	}
	if own.cameLate {
		ctrl.LoggerFrom(ctx).V(2).Info("Waited behind the repairs of other Clusters", "delay", time.Since(began))
		return targets.ErrStale
	}
	return err
}

// mustNotWait finds a claim to make, and a mark or a request that may have to be withdrawn.
func mustNotWait(snapshot *targets.Snapshot, instance string) bool {
	unclaimed := func(mhc *clusterv1.MachineHealthCheck) bool { return claim.Of(mhc).Instance != instance }
	return slices.ContainsFunc(snapshot.HealthChecks, unclaimed) || slices.ContainsFunc(snapshot.Machines, func(machine *clusterv1.Machine) bool {
		for _, requests := range snapshot.Requests {
			if _, found := requests.Items[machine.Name]; found {
				return true
			}
		}
		return hasMark(machine)
	})
}
