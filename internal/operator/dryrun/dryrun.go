// Package dryrun tells what a Plan would do, and where the built-in controller has done otherwise.
package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// The built-in controller makes one pass in 15 s, so being later than us is no difference yet.
	builtInDelay = 20 * time.Second
	// OurDelay is how much later than the built-in controller we may be, by rounding a Node's times up.
	OurDelay = 3 * time.Second
)

// Trial is the dry run of one Cluster.
type Trial struct {
	// annotations replaces those that a dry run may not write.
	annotations map[types.UID]labels.Set
	records     records
	seen        map[finding]observation
	// machines has those that are not plainly healthy.
	machines map[types.UID]opinion

	mu   sync.Mutex
	gone []*clusterv1.Machine
}

type finding struct {
	machine            types.UID
	action, difference string
}

type observation struct {
	first time.Time
	told  bool
}

// opinion is what we last made of a Machine.
type opinion struct {
	repair  repair
	grounds string
	// compared is true while the built-in controller has a repair that has been told of, and differed if ours was another.
	compared, differed bool
	// waited is true once the built-in controller has had its time to begin our repair too.
	waited bool
}

// Restore puts what the last pass would have stored into a snapshot.
func (t *Trial) Restore(snapshot *targets.Snapshot) {
	snapshot.Records = slices.Concat(snapshot.Records, t.records)
	for i, mhc := range snapshot.HealthChecks {
		if annotations := t.annotations[mhc.UID]; annotations != nil {
			restored := *mhc
			restored.Annotations = labels.Merge(mhc.Annotations, annotations)
			snapshot.HealthChecks[i] = &restored
		}
	}
}

// NoteGone takes the last state of a Machine, which no pass may have seen. It may be called beside a pass.
func (t *Trial) NoteGone(machine *clusterv1.Machine) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.gone = append(t.gone, machine)
}

func (t *Trial) takeGone() []*clusterv1.Machine {
	t.mu.Lock()
	defer t.mu.Unlock()
	gone := t.gone
	t.gone = nil
	return gone
}

// report is one pass's telling.
type report struct {
	*Trial
	ctx     context.Context
	key     types.NamespacedName
	metrics *metrics.Metrics
	now     time.Time

	earlier map[finding]observation
	again   time.Time
}

// Report logs and counts each finding once. before is the Plan for BeforeTheirRepairs, or nil. It returns when to look again, or zero.
func (t *Trial) Report(ctx context.Context, snapshot *targets.Snapshot, plan, before *healthcheck.Plan, m *metrics.Metrics, now time.Time) time.Time {
	t.annotations = map[types.UID]labels.Set{}
	for _, check := range plan.HealthChecks {
		desired := check.Desired.Annotations
		t.annotations[check.Stored.UID] = labels.Set{v1beta1.ClocksAnnotation: desired[v1beta1.ClocksAnnotation], v1beta1.ClusterAnnotation: desired[v1beta1.ClusterAnnotation]}
	}
	r, last := &report{Trial: t, ctx: ctx, key: snapshot.Key, metrics: m, now: now, earlier: t.seen}, t.machines
	t.seen, t.machines = map[finding]observation{}, map[types.UID]opinion{}
	for i, machine := range plan.Machines {
		uid, begun := machine.Machine.UID, theirs(machine.Machine, snapshot.Requests)
		current := last[uid]
		switch {
		case begun == repair{} && machine.State == healthcheck.Deleting:
		case begun == repair{}:
			current, t.records = opinionOf(machine), t.records.with(machine)
		case current.compared:
		// Its deletion may be what took the Node.
		case machine.State == healthcheck.Deleting && machine.Node == nil && machine.Machine.Status.NodeRef.IsDefined():
			current = r.compareGone(machine.Machine, current, begun)
		default:
			ours := opinionOf(before.Machines[i])
			ours.waited, t.records = current.waited, t.records.with(before.Machines[i])
			current = r.compare(machine.Machine, ours, begun)
		}
		if !current.differed {
			r.follow(machine, plan)
		}
		current.waited = current.waited || t.seen[finding{machine: uid, difference: trial.OnlyWeWouldRepair}].told
		if current != (opinion{}) {
			t.machines[uid] = current
		}
		delete(last, uid)
	}
	t.records.update(plan)
	for machine, proof := range t.records.follow(plan, now) {
		r.wouldAct(machine, "AwaitRecovery", fmt.Sprintf("Healthy; by recovery.healthyForSeconds its repair keeps its slot and its step for %s", proof))
		// Only a decision about the open record tells when that ends.
		r.again = now
	}
	for _, machine := range t.takeGone() {
		if current := cmp.Or(last[machine.UID], t.machines[machine.UID]); !current.compared {
			t.machines[machine.UID] = r.compareGone(machine, current, theirs(machine, nil))
		}
		delete(last, machine.UID)
	}
	// The cache loses a Machine a moment before it tells of that.
	for uid, current := range last {
		if !r.due(finding{machine: uid}, builtInDelay) {
			t.machines[uid] = current
		}
	}
	return r.again
}

func opinionOf(machine *healthcheck.MachinePlan) opinion {
	if machine.State == healthcheck.Healthy && !slices.ContainsFunc(machine.Assessments, func(a healthcheck.Assessment) bool { return len(a.Reported) > 0 }) {
		return opinion{}
	}
	return opinion{repair: ours(machine), grounds: grounds(machine)}
}

// compare tells of a repair that the built-in controller has begun.
func (r *report) compare(machine *clusterv1.Machine, current opinion, begun repair) opinion {
	why := cmp.Or(current.grounds, string(healthcheck.Healthy))
	if current.repair != (repair{}) {
		r.wouldAct(machine, string(current.repair.action), why)
	}
	switch current.compared, current.differed = true, current.repair != begun; current.repair {
	case begun:
		log.FromContext(r.ctx).Info(trial.Agrees, "Machine", machine.Name, "action", begun.action, "late", current.waited, "why", fmt.Sprintf("both hand it to %s; %s", begun, why))
		r.metrics.CountDryAgreement(r.key)
	case repair{}:
		r.differs(machine, trial.OnlyBuiltInRepairs, fmt.Sprintf("the built-in controller handed it to %s; to us it is %s", begun, why))
	default:
		r.differs(machine, trial.KindOfRepair, fmt.Sprintf("we would hand it to %s; the built-in controller handed it to %s; %s", current.repair, begun, why))
	}
	return current
}

// compareGone goes by the last pass, since the Machine can no longer be judged.
func (r *report) compareGone(machine *clusterv1.Machine, last opinion, begun repair) opinion {
	switch {
	case begun != repair{} && last.repair != repair{}:
		return r.compare(machine, last, begun)
	case begun != repair{}:
		r.differs(machine, trial.GoneBeforeCompared, "the built-in controller had it deleted; when we last looked it was "+cmp.Or(last.grounds, "Healthy, or not there yet"))
	case last.repair != repair{} && !last.waited:
		r.differs(machine, trial.GoneBeforeCompared, fmt.Sprintf("it was deleted without a mark; we would hand it to %s; %s", last.repair, last.grounds))
	}
	return opinion{compared: true, differed: true}
}

// follow tells what we would do next, and of a difference once the built-in controller has had time to do it too.
func (r *report) follow(machine *healthcheck.MachinePlan, plan *healthcheck.Plan) {
	action, difference, patience := "", "", builtInDelay
	switch planned := machine.Action(); planned {
	case healthcheck.ActionMark, healthcheck.ActionRequest:
		action, difference = string(planned), trial.OnlyWeWouldRepair
	case healthcheck.ActionAskApproval:
		action = string(planned)
	case healthcheck.ActionUnmark:
		// An owner deletes a marked Machine at once, so there is no time to wait.
		action, difference, patience = "Withdraw", trial.OnlyBuiltInRepairs, 0
	case healthcheck.ActionDeleteRequest:
		action, difference = "Withdraw", trial.OnlyBuiltInRepairs
	case healthcheck.ActionVerdict:
		difference = trial.Verdict
	}
	if action != "" {
		r.wouldAct(machine.Machine, action, grounds(machine))
	}
	if difference != "" && r.due(finding{machine: machine.Machine.UID, difference: difference}, patience) {
		r.differs(machine.Machine, difference, grounds(machine)+theirHold(plan, machine.RepairedBy))
	}
}

func (r *report) wouldAct(machine *clusterv1.Machine, action, why string) {
	if r.due(finding{machine: machine.UID, action: action}, 0) {
		log.FromContext(r.ctx).Info(trial.WouldAct, "Machine", machine.Name, "action", action, "why", why)
		r.metrics.CountDryAction(r.key, action)
	}
}

func (r *report) differs(machine *clusterv1.Machine, difference, why string) {
	log.FromContext(r.ctx).Info(trial.Differs, "Machine", machine.Name, "difference", difference, "why", why)
	r.metrics.CountDryDifference(r.key, difference)
}

// due reports whether a finding has lasted for patience, the first time that it has.
func (r *report) due(f finding, patience time.Duration) bool {
	s := cmp.Or(r.seen[f], r.earlier[f], observation{first: r.now})
	at := s.first.Add(patience)
	if r.now.Before(at) && (r.again.IsZero() || at.Before(r.again)) {
		r.again = at
	}
	r.seen[f] = observation{first: s.first, told: !r.now.Before(at)}
	return !s.told && !r.now.Before(at)
}

func grounds(machine *healthcheck.MachinePlan) string {
	parts := []string{string(machine.State)}
	for _, cause := range machine.Causes {
		parts = append(parts, cause.Message)
	}
	for _, a := range machine.Assessments {
		switch {
		case len(machine.Causes) > 0:
		case a.Doubt != "":
			parts = append(parts, a.Doubt)
		case len(a.Running) > 0:
			parts = append(parts, a.Running[0].Message+", which fails at "+text.Time(a.Running[0].Deadline))
		case len(a.Causes) > 0:
			parts = append(parts, "MachineHealthCheck "+a.HealthCheck+" is paused, or its policy only observes")
		}
		for _, reported := range a.Reported {
			parts = append(parts, reported.Message)
		}
	}
	if machine.PolicyRule != "" {
		parts = append(parts, "by rule "+machine.PolicyRule)
	}
	if change := machine.Change; change != nil && change.Start != nil && change.Start.Record.Record != nil {
		spec := change.Start.Record.Record.Spec
		for _, over := range spec.OverLimit {
			parts = append(parts, fmt.Sprintf("step %d has reached its limit", over.Index+1))
		}
		if before := len(spec.Steps) - 2; before >= 0 && spec.Steps[before].Result == v1beta1.StepRecovered {
			parts = append(parts, fmt.Sprintf("the recovery after step %d did not last for recovery.healthyForSeconds", spec.Steps[before].Index+1))
		}
	}
	if machine.Hold != nil {
		parts = append(parts, fmt.Sprintf("held by %s: %s", machine.Hold.Rule, machine.Hold.Message))
	}
	return strings.Join(parts, "; ")
}
