package reconciler

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/handover"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// No watch tells of a new kubeconfig for a Cluster that was handed back.
const kubeconfigInterval = 15 * time.Second

// handBackIfUnserved gives the built-in controller a Cluster that only it can serve, unless a protection holds it.
// While that cannot be told it returns settled false, and the Cluster stays as it is.
func (p *pass) handBackIfUnserved(ctx context.Context, gathered *targets.Snapshot, ownership handover.Ownership, unknown map[string][]string) (_ handover.Ownership, settled bool, _ error) {
	snapshot := *gathered
	switch {
	case len(snapshot.HealthChecks) == 0 || len(unknown) == 0 && p.Links.Up(p.key):
	case ownership.Held:
		snapshot.Workload, _ = p.workloadOf(&snapshot, ownership)
	default:
		// A claim would have to be given up again, so the Secret is read first.
		_, problem := workload.ReadKubeconfig(ctx, p.Links.Secrets, p.key, &corev1.Secret{})
		snapshot.Workload = workload.Down(cmp.Or(problem, standingBy))
	}
	obstacle := handover.Obstacle(unknown, snapshot.Workload)
	if obstacle.Reason == "" {
		return ownership, true, nil
	}
	if len(unknown) == 0 {
		p.wakeIn(kubeconfigInterval)
	}

	g := p.newGuard(&snapshot)
	g.options.Marker, g.options.Standby = ownership.Claim.String(), obstacle.Message
	plan, err := p.decide(ctx, g)
	if err != nil {
		return ownership, false, err
	}
	whyKept, certain := p.protection(&snapshot, plan)
	switch {
	case whyKept != "" || !certain || !ownership.Held || p.DryRun:
	// What is stored must show that no protection is left, or the next pass would take the Cluster back.
	case storesMore(plan):
		whyKept = "its history is still being written"
	default:
		withoutNodes := snapshot
		withoutNodes.Workload = workload.Down(standingBy)
		if whyKept = healthcheck.Decide(&withoutNodes, g.options, p.Clock.Now()).Protection; whyKept == "" {
			whyKept, err = p.closePolicyRequests(ctx, &snapshot)
		}
	}
	return ownership.Unserved(obstacle, whyKept), err == nil && (certain || whyKept != ""), err
}

func storesMore(plan *healthcheck.Plan) bool {
	return len(plan.Records) > 0 || slices.ContainsFunc(plan.HealthChecks, func(check *healthcheck.CheckPlan) bool {
		return check.Stored.Annotations[v1beta1.ClusterAnnotation] != check.Desired.Annotations[v1beta1.ClusterAnnotation]
	})
}

// closePolicyRequests ends those that the built-in controller would never delete. If it cannot tell which exist, it returns why.
func (p *pass) closePolicyRequests(ctx context.Context, snapshot *targets.Snapshot) (problem string, _ error) {
	plan, err := live.Loop{Management: p.Applier.Client, Clock: p.Clock}.HandBack(ctx, snapshot)
	if err != nil {
		return "", err
	}
	for _, machine := range plan.Machines {
		if machine.Hold != nil {
			return machine.Hold.Message, nil
		}
	}
	result := p.Applier.Repair(ctx, plan)
	if result.Stale || result.Unfinished {
		return "", targets.ErrStale
	}
	return "", result.Err
}

// protection returns why the built-in controller must not get the Cluster, or "". certain is false while something is still being read.
func (p *pass) protection(snapshot *targets.Snapshot, plan *healthcheck.Plan) (why string, certain bool) {
	paused, err := p.Fleet.PausedPools.Of(p.lifetime, p.key)
	if why = handover.Protection(plan, paused); why == "" && err != nil {
		why = "the pauses of MachineDeployments cannot be read; apply config/rbac again: " + text.Line(err.Error(), 300)
	}
	return why, paused != nil && !isConnecting(snapshot)
}

func isConnecting(snapshot *targets.Snapshot) bool {
	return snapshot.Workload.Link == targets.LinkConnecting && healthcheck.NeedsNodes(snapshot)
}

// setTerms puts into a Plan's claims what becomes of them while we are down, and returns that.
func (p *pass) setTerms(snapshot *targets.Snapshot, plan *healthcheck.Plan, held claim.Claim) claim.Failover {
	// Another instance may still come for an offered claim.
	if p.Failover == nil || held.Offered {
		return claim.Failover{}
	}
	protection, certain := p.protection(snapshot, plan)
	held.Failover = p.Failover.Terms(snapshot.HealthChecks, cmp.Or(protection, p.contest.Protection(p.Clock.Now())), certain)
	for _, check := range plan.HealthChecks {
		held.Replace(check.Desired)
	}
	return held.Failover
}

// settleHandover reports whether the Cluster is ours to decide.
func (p *pass) settleHandover(ctx context.Context, snapshot *targets.Snapshot, ownership handover.Ownership) (bool, error) {
	var err error
	// A dry run has no claim to lose, whatever an earlier install has left.
	if ownership.Action != handover.Manage || p.DryRun {
		p.contest.Reset()
	} else if lapsed := p.contest.SeeClaims(snapshot.HealthChecks, p.Scope.Instance, p.Clock.Now()); lapsed {
		p.Failover.Doubt()
	}
	yielding, until, warning := p.contest.Yielding(p.Clock.Now())
	switch yielding = yielding && ownership.Action == handover.Manage; {
	case yielding:
		p.wakeBy(until)
		ownership.Warning = warning
	case ownership.Action == handover.Release && !p.DryRun:
		result := p.Applier.Report(ctx, handover.Releases(snapshot.HealthChecks, p.Scope.Instance))
		p.stale, err = result.Stale, result.Err
	}
	p.warn(ctx, snapshot.HealthChecks, ownership.Warning)
	if ownership.Action == handover.Manage && !yielding {
		return true, nil
	}
	p.Metrics.Observe(snapshot, nil, metrics.Handover{Yielding: yielding, HandedBack: ownership.HandedBack})
	return false, err
}

// warn uses events, because the status of a check that is not ours is not ours to write.
func (p *pass) warn(ctx context.Context, healthChecks []*clusterv1.MachineHealthCheck, event healthcheck.Event) {
	before := p.warned
	if p.warned = nil; event.Reason == "" {
		return
	}
	p.warned = map[types.UID]string{}
	eventType := corev1.EventTypeNormal
	if event.Warning {
		eventType = corev1.EventTypeWarning
	}
	for _, mhc := range healthChecks {
		if p.warned[mhc.UID] = event.Message; before[mhc.UID] != event.Message {
			ctrl.LoggerFrom(ctx).Info(event.Message, "MachineHealthCheck", mhc.Name, "reason", event.Reason)
			p.Applier.Recorder.Event(mhc, eventType, event.Reason, event.Message)
		}
	}
}

func (p *pass) claim(ctx context.Context, claims []*healthcheck.CheckPlan, last bool) (bool, error) {
	var result remediation.Result
	for _, write := range claims {
		if result = p.Applier.Report(ctx, []*healthcheck.CheckPlan{write}); result.Stale || result.Err != nil {
			break
		}
		p.contest.Claimed(write.Desired)
		ctrl.LoggerFrom(ctx).Info("Claimed", "MachineHealthCheck", write.Stored.Name)
	}
	p.stale = result.Stale || last
	return !p.stale && result.Err == nil, result.Err
}
