package healthcheck

import (
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/hold"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Decide returns what should happen to one Cluster at the instant now. Each stage takes values and returns values.
func Decide(snapshot *targets.Snapshot, options Options, now time.Time) *Plan {
	in := input.Read(snapshot, options.Standby, now)
	cluster := verdict.Judge(in, check.Assess(in.Machines))

	history := repair.FollowUp(cluster, in.Records)
	observed := repair.Observe(cluster, history)
	advanced := repair.Advance(cluster, observed, hold.OnMarks(cluster, history, observed))
	repairs, holds := hold.Admit(cluster, history, advanced)

	finished := &plan.Plan{Cluster: cluster, Repairs: repairs, Holds: holds, History: history.After(repairs)}
	finished.Retention = repair.Retention{MaxAge: options.HistoryMaxAge, MaxCount: options.HistoryMaxCount}
	finished.Pruned, finished.KeptForStepLimits = repair.Prune(finished.History, finished.Retention)

	rendered := export(finished, options.Marker)
	rendered.Needs, rendered.WakeAt, rendered.Recheck = liveReads(finished, rendered), finished.WakeAt(), finished.Recheck()
	return rendered
}
