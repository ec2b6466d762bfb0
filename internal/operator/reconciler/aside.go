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

// decideAside is for a goroutine beside the pass, where a panic would stop all Clusters. After one, the Plan is empty.
func decideAside(ctx context.Context, snapshot *targets.Snapshot, options healthcheck.Options, now time.Time) (plan *healthcheck.Plan) {
	defer func() {
		if cause := recover(); cause != nil {
			ctrl.LoggerFrom(ctx).Error(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()), "A decision failed")
			plan = &healthcheck.Plan{}
		}
	}()
	return healthcheck.Decide(snapshot, options, now)
}
