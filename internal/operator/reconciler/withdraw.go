package reconciler

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// A pass that takes longer than this has the marks looked after meanwhile, at this interval.
	withdrawInterval = 500 * time.Millisecond
	// When a fleet is paused, withdrawals wait at the rate limiter. Sent again sooner, they would get ahead of those of other Clusters.
	resendAfter = 3 * time.Second
)

// sentWithdrawals tells, by the version of a Machine, since when the pass has been waiting for the answer to one.
type sentWithdrawals struct{ since sync.Map }

func versionOf(machine *healthcheck.MachinePlan) string {
	return machine.Machine.Name + "/" + machine.Machine.ResourceVersion
}

// note returns a function to call once the answer has come.
func (s *sentWithdrawals) note(machine *healthcheck.MachinePlan) (answered func()) {
	s.since.Store(versionOf(machine), time.Now())
	return func() { s.since.Delete(versionOf(machine)) }
}

func (s *sentWithdrawals) isRecent(machine *healthcheck.MachinePlan) bool {
	since, waiting := s.since.Load(versionOf(machine))
	return waiting && time.Since(since.(time.Time)) < resendAfter
}

// withdrawMeanwhile keeps a slow call from leaving a mark on a Machine that has recovered. It returns a function that ends it.
func (p *pass) withdrawMeanwhile(ctx context.Context, options healthcheck.Options) (stop func()) {
	// A write outlasts the pass. Cut short, it might take effect and never be announced.
	writing := ctrl.LoggerInto(p.lifetime, ctrl.LoggerFrom(ctx))
	ctx, stop = context.WithCancel(ctx)
	timer := time.AfterFunc(withdrawInterval, func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			view, _ := p.Links.View(p.key)
			p.withdrawMarks(writing, view, options)
		}, withdrawInterval)
	})
	context.AfterFunc(ctx, func() { timer.Stop() })
	return stop
}

// withdrawMarks goes by the caches alone. It needs no live read: a mark that was right after all is made again.
func (p *pass) withdrawMarks(ctx context.Context, view targets.Workload, options healthcheck.Options) {
	snapshot, _, err := p.Fleet.Gather(ctx, p.key)
	if err != nil || p.DryRun || len(snapshot.HealthChecks) == 0 || claim.Of(snapshot.HealthChecks[0]).Instance != p.Scope.Instance ||
		!slices.ContainsFunc(snapshot.Machines, hasMark) {
		return
	}
	snapshot.Workload = view
	plan := decideAside(ctx, snapshot, options, p.Clock.Now()).Unmarks()
	plan.Machines = slices.DeleteFunc(plan.Machines, p.withdrawals.isRecent)
	if err := p.Applier.Repair(ctx, plan).Err; err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Withdrawing a mark failed, and will be tried again")
	}
}

func hasMark(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}
