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

// sentWithdrawals tells when a pass first sent that of each version of a Machine.
type sentWithdrawals struct {
	mu sync.Mutex
	at map[machineVersion]time.Time
}

type machineVersion struct{ name, resourceVersion string }

// note returns the withdrawals of a Plan, less those that were first sent a moment ago.
func (s *sentWithdrawals) note(plan *healthcheck.Plan, now time.Time) *healthcheck.Plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := plan.Unmarks()
	due.Machines = slices.DeleteFunc(due.Machines, func(m *healthcheck.MachinePlan) bool {
		version := machineVersion{m.Machine.Name, m.Machine.ResourceVersion}
		if first, sent := s.at[version]; sent {
			return now.Sub(first) < resendAfter
		}
		if s.at == nil {
			s.at = map[machineVersion]time.Time{}
		}
		s.at[version] = now
		return false
	})
	return due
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
		!slices.ContainsFunc(snapshot.Machines, func(m *clusterv1.Machine) bool {
			return meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
		}) {
		return
	}
	snapshot.Workload = view
	p.Applier.Repair(ctx, p.withdrawals.note(decideAside(ctx, snapshot, options, p.Clock.Now()), p.Clock.Now()))
}
