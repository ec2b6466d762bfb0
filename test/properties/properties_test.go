// Package properties drives the decision through random histories on a fake clock.
package properties

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are defaults: the command line is parsed after them.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestEveryHistoryIsSafeAndComesToAnEnd(t *testing.T) {
	repairs := 0
	rapid.Check(t, func(rt *rapid.T) {
		m := newModel(rt, rig.Fake(t))
		for range rapid.IntRange(8, 25).Draw(rt, "events") {
			m.disturb()
		}
		m.nothingIsStuck(m.calm())
		repairs += len(m.Records())
	})
	if t.Logf("%d repairs", repairs); repairs == 0 {
		t.Error("no history had a repair")
	}
}

// settle checks every decision on the way to the one that writes nothing.
func (m *model) settle() *healthcheck.Plan {
	var last *targets.Snapshot
	var passes [][]string
	external := false
	plan, err := m.Sim.Settle(m.Context(), m.Key, func(snapshot *targets.Snapshot, plan *healthcheck.Plan) {
		last, passes = snapshot, append(passes, writes(plan))
		m.onlyTheDeservingAreRepaired(snapshot, plan)
		m.theBudgetHolds(snapshot)
		m.orderDoesNotMatter(snapshot, plan)
		for _, machine := range plan.Machines {
			if c := machine.Change; c != nil && (len(c.DeleteRequests) > 0 || c.Start != nil && c.Start.Step.TemplateRef != nil) {
				external = true
			}
		}
	})
	if err != nil {
		m.t.Fatal(err)
	}
	// A request is recorded once it is seen to exist, or to be gone.
	if len(passes) > 2 && !external {
		m.t.Fatalf("a Plan that was applied asked for more writes:\n%q\n%q", passes[0], passes[1])
	}
	m.nothingChangesBeforeTheWakeTime(last, plan)
	return plan
}

// onlyTheDeservingAreRepaired reads the objects itself, and takes nothing from the Plan but its starts.
func (m *model) onlyTheDeservingAreRepaired(snapshot *targets.Snapshot, plan *healthcheck.Plan) {
	ready := func(machine *clusterv1.Machine) bool {
		node := snapshot.Workload.Nodes[machine.Status.NodeRef.Name]
		return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "Ready" && c.Status == "True" })
	}
	skipped := func(machine *clusterv1.Machine) bool {
		return metav1.HasAnnotation(machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation)
	}
	for _, planned := range plan.Machines {
		if planned.Change == nil || planned.Change.Start == nil {
			continue
		}
		unhealthy := 0
		for _, other := range snapshot.Machines {
			// A Node that was Ready once is past its start under any policy.
			started := meta.FindStatusCondition(other.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) != nil && other.Status.NodeRef.IsDefined()
			if !skipped(other) && !ready(other) && (started || !m.ignoresStarting) {
				unhealthy++
			}
		}
		machine := planned.Machine
		node, down := snapshot.Workload.Nodes[machine.Status.NodeRef.Name], m.downSince[machine.Name]
		due := metav1.HasAnnotation(machine.ObjectMeta, clusterv1.RemediateMachineAnnotation) ||
			machine.Status.NodeRef.IsDefined() && node == nil ||
			!ready(machine) && !down.IsZero() && !m.Now().Before(down.Add(rig.Timeout)) ||
			!ready(machine) && !m.Now().Before(machine.CreationTimestamp.Add(10*time.Minute)) && (node == nil || len(snapshot.Policies) > 0)
		for broken, rule := range map[string]bool{
			"before its deadline":          !due,
			"though it is skipped":         skipped(machine),
			"with too many unhealthy":      unhealthy > m.limit,
			"though the check is paused":   metav1.HasAnnotation(snapshot.HealthChecks[0].ObjectMeta, clusterv1.PausedAnnotation),
			"in a paused Cluster":          ptr.Deref(snapshot.Cluster.Spec.Paused, false),
			"while its Node is unreadable": snapshot.Workload.Link != targets.LinkUp,
		} {
			if rule {
				m.t.Fatalf("%s is repaired %s", machine.Name, broken)
			}
		}
	}
}

func (m *model) theBudgetHolds(snapshot *targets.Snapshot) {
	busy := 0
	for _, machine := range snapshot.Machines {
		if rig.IsMarked(machine) {
			busy++
		}
	}
	if open := m.openRecords(snapshot); m.maxInFlight > 0 && (open > m.maxInFlight || busy > open) {
		m.t.Fatalf("%d repairs are open and %d Machines marked, under a limit of %d", open, busy, m.maxInFlight)
	}
}

// writes describes all that a Plan would write.
func writes(plan *healthcheck.Plan) []string {
	var all []string
	for _, machine := range plan.Machines {
		if c := machine.Change; c != nil {
			all = append(all, fmt.Sprint(machine.Machine.Name, c.Conditions, c.V1Beta1Conditions, c.RemoveConditions, len(c.DeleteRequests), c.Start != nil))
		}
	}
	for _, change := range plan.Records {
		if change.Record != nil {
			all = append(all, fmt.Sprint(change.Record.Name, change.Record.Spec.Outcome, change.Record.Spec.Replacement))
		}
	}
	for _, check := range plan.HealthChecks {
		if !equality.Semantic.DeepEqual(check.Stored, check.Desired) {
			all = append(all, fmt.Sprint(check.Desired.Annotations, check.Desired.Status.Conditions, check.Desired.Status.Targets))
		}
	}
	return all
}

func (m *model) orderDoesNotMatter(snapshot *targets.Snapshot, plan *healthcheck.Plan) {
	shuffled := *snapshot
	shuffled.Machines, shuffled.Records = slices.Clone(snapshot.Machines), slices.Clone(snapshot.Records)
	slices.Reverse(shuffled.Machines)
	slices.Reverse(shuffled.Records)
	if other := healthcheck.Decide(&shuffled, m.Sim.Options, m.Now()); !slices.Equal(writes(plan), writes(other)) || !other.WakeAt.Equal(plan.WakeAt) {
		m.t.Fatalf("the order of the inputs changes\n%q\ninto\n%q", writes(plan), writes(other))
	}
}

func (m *model) nothingChangesBeforeTheWakeTime(snapshot *targets.Snapshot, plan *healthcheck.Plan) {
	eve := m.Now().Add(1000 * time.Hour)
	if !plan.WakeAt.IsZero() {
		eve = plan.WakeAt.Add(-time.Nanosecond)
	}
	if early := writes(healthcheck.Decide(snapshot, m.Sim.Options, eve)); len(early) > 0 || eve.Before(m.Now()) {
		m.t.Fatalf("at %s it asks to be woken at %s, and before that it wants %q", m.Now(), plan.WakeAt, early)
	}
}

// nothingIsStuck allows only the holds that a person can lift, and those that wait for one of them.
func (m *model) nothingIsStuck(plan *healthcheck.Plan) {
	liftable := func(machine *healthcheck.MachinePlan) bool {
		return machine.Hold != nil && slices.Contains([]healthcheck.Rule{
			healthcheck.HeldByBreaker, healthcheck.HeldByFailureDomain, healthcheck.HeldByRetryLimit, healthcheck.HeldByOutOfSteps,
		}, machine.Hold.Rule)
	}
	for _, machine := range plan.Machines {
		// Without a policy a request has no timeout, and is the remediator's to end.
		remediators := machine.Hold == nil && plan.HealthChecks[0].Policy == nil && machine.Repair != ""
		queued := machine.Hold != nil && machine.Hold.Rule == healthcheck.HeldByMaxInFlight && slices.ContainsFunc(plan.Machines, func(holder *healthcheck.MachinePlan) bool {
			return liftable(holder) && rig.Contains(machine.Hold.Message, holder.Machine.Name) == nil
		})
		if machine.State == healthcheck.Failed && !liftable(machine) && !remediators && !queued || machine.State == healthcheck.Pending {
			m.t.Fatalf("%s is stuck as %s: %+v %s\n%+v", machine.Machine.Name, machine.State, machine.Hold, machine.Repair, m.Records())
		}
	}
}
