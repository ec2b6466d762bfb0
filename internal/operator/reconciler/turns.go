package reconciler

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// With one turn for each 10 requests a second, a read waits a tenth of a second at the client's rate limiter.
	qpsPerTurn = 10
	// The other half of a pass's time is left for its repairs.
	longestWait = passTimeout / 2
)

var errNoTurn = errors.New("the repairs of other Clusters have taken up the management cluster for a minute (a higher --kube-api-qps may help)")

// Turns limits how many passes make their first reads of a Cluster's settings at once. If hundreds did, every read would grow
// old at the rate limiter and be repeated, and hardly a mark would be written. Later reads take no turn, so repairs that
// have got further go first. These kinds are slow for all Clusters or for none, so no slow Cluster keeps a turn from others.
type Turns struct{ free *semaphore.Weighted }

// NewTurns takes the client's limit of requests a second.
func NewTurns(qps float32) Turns {
	return Turns{semaphore.NewWeighted(max(1, int64(qps/qpsPerTurn)))}
}

// turn is that of one pass.
type turn struct {
	// cameLate asks the pass to gather again, since what it decided on has grown old meanwhile.
	had, cameLate bool
}

func (t Turns) take(ctx context.Context, own *turn, verify func() error) error {
	if own.had {
		return verify()
	}
	began := time.Now()
	waiting, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	if t.free.Acquire(waiting, 1) != nil {
		return errNoTurn
	}
	defer t.free.Release(1)
	own.had, own.cameLate = true, time.Since(began) > maxReadAge
	// Also when it is late: these reads keep the next in the queue waiting for as long as the rate limiter is busy.
	if err := verify(); !own.cameLate {
		return err
	}
	return targets.ErrStale
}

// hasOpenRequest goes by the records. Only a pass deletes one, so its Cluster waits for no turn.
func hasOpenRequest(snapshot *targets.Snapshot) bool {
	isRequest := func(step v1beta1.StepRecord) bool { return step.TemplateRef != nil && step.Result == "" }
	return slices.ContainsFunc(snapshot.Records, func(record *v1beta1.MachineRemediation) bool {
		return record.Spec.Outcome == "" && slices.ContainsFunc(record.Spec.Steps, isRequest)
	})
}
