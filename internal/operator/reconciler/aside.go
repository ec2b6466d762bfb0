package reconciler

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// logPanic is deferred in a goroutine beside the pass, where a panic would stop all Clusters.
func logPanic(ctx context.Context) {
	if cause := recover(); cause != nil {
		ctrl.LoggerFrom(ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "A decision failed")
	}
}

// decideAside is for such a goroutine. After a panic, the Plan is empty.
func decideAside(ctx context.Context, snapshot *targets.Snapshot, options healthcheck.Options, now time.Time) (plan *healthcheck.Plan) {
	defer logPanic(ctx)
	plan = &healthcheck.Plan{}
	return healthcheck.Decide(snapshot, options, now)
}
