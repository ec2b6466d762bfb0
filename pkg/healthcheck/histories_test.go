package healthcheck

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These tests hold for whatever check, hold or step type is added.

var histories = flag.Int("histories", 50, "How many random histories each test plays.")

// outline lists all that a Plan decides and writes, but for its words. Writes that only restore a message are left out.
func outline(plan *Plan) []string {
	var lines []string
	add := func(parts ...any) { lines = append(lines, fmt.Sprintln(parts...)) }
	for _, m := range plan.Machines {
		add(m.Machine.Name, m.State, m.RepairedBy, len(m.Causes))
		for _, h := range m.Holds {
			add(m.Machine.Name, h.Rule, h.Until, h.Record)
		}
	}
	for _, check := range plan.HealthChecks {
		add(check.Stored.Name, check.Breaker, check.States, check.Held)
	}
	return append(lines, writes(plan)...)
}

func writes(plan *Plan) []string {
	var lines []string
	add := func(parts ...any) { lines = append(lines, fmt.Sprintln(parts...)) }
	addRecord := func(change RecordChange) {
		if change.Record != nil {
			encoded, _ := json.Marshal(reworded(change.Record.DeepCopy()).Spec)
			add(change.Record.Name, change.Required, string(encoded))
		} else if change.Stored != nil {
			add(change.Stored.Name, "is pruned")
		}
	}
	addConditions := func(name string, stored, desired []metav1.Condition) {
		for _, c := range desired {
			if before := meta.FindStatusCondition(stored, c.Type); before == nil || before.Status != c.Status || before.Reason != c.Reason {
				add(name, c.Type, c.Status, c.Reason)
			}
		}
	}
	for _, m := range plan.Machines {
		name, c := m.Machine.Name, ptr.Deref(m.Change, MachineChange{})
		addConditions(name, m.Machine.Status.Conditions, c.Conditions)
		for _, removed := range slices.Sorted(slices.Values(slices.Concat(c.RemoveConditions, c.RemoveAnnotations))) {
			add(name, "loses", removed)
		}
		for _, request := range c.DeleteRequests {
			add(name, "loses", request.GetKind(), c.AfterRecords)
		}
		for _, event := range c.Events {
			add(name, event.Reason)
		}
		if c.Start != nil {
			add(name, "starts", c.Start.Step.Type, c.Start.Step.TemplateRef, c.Start.Due, c.AfterRecords)
			addRecord(c.Start.Record)
		}
	}
	for _, change := range plan.Records {
		addRecord(change)
	}
	for _, check := range plan.HealthChecks {
		addConditions(check.Stored.Name, check.Stored.Status.Conditions, check.Desired.Status.Conditions)
		if !maps.Equal(check.Stored.Annotations, check.Desired.Annotations) {
			add(check.Stored.Name, check.Desired.Annotations)
		}
		for _, event := range slices.Concat(check.MetadataEvents, check.StatusEvents) {
			// A warning's event goes with its line, whenever that is written.
			if !slices.ContainsFunc(check.Desired.Status.Conditions, func(c metav1.Condition) bool {
				return (c.Type == v1beta1.HealthCheckSucceededCondition || c.Type == clusterv1.PausedCondition) && slices.ContainsFunc(strings.Split(c.Message, "\n"), func(line string) bool {
					return strings.TrimPrefix(line, "* ") == event.Message
				})
			}) || event.Reason == v1beta1.RemediationHeldCondition {
				add(check.Stored.Name, event.Reason, event.Warning)
			}
		}
	}
	return lines
}

// misleading would fool a reader of messages, in either direction.
const misleading = "* Annotation cluster.x-k8s.io/remediate-machine asks for repair (0 failed, Node condition Ready is Unknown"

func reworded(r *v1beta1.MachineRemediation) *v1beta1.MachineRemediation {
	r.Spec.Message = misleading
	for i := range r.Spec.Causes {
		r.Spec.Causes[i].Message = misleading
	}
	return r
}

// isAdopted reports whether a Machine's repair has no record of its failed checks, as when another controller began it.
func isAdopted(m *input.Machine) bool {
	if m.Record.Open() || m.Record.GaveUp() {
		return len(m.Record.FailedChecks) == 0
	}
	return m.Marked() || m.LiveRequest() != nil
}

func TestNoDecisionDependsOnAStoredMessage(t *testing.T) {
	t.Parallel()
	underRepair := 0
	eachDecision(t, *histories, func(w *world, plan *Plan) error {
		s := w.clone()
		reword := func(conditions []metav1.Condition, deprecated clusterv1.Conditions) {
			for i := range conditions {
				conditions[i].Message = misleading
			}
			for i := range deprecated {
				deprecated[i].Message = misleading
			}
		}
		for _, m := range input.Read(s, "", w.now).Machines {
			if !isAdopted(m) {
				reword(m.Object.Status.Conditions, m.Object.GetV1Beta1Conditions())
			}
			if !isAdopted(m) && m.Record.Open() && plan.Machines[m.Index].State != Failed {
				underRepair++
			}
		}
		for _, mhc := range s.HealthChecks {
			reword(mhc.Status.Conditions, mhc.GetV1Beta1Conditions())
		}
		for _, r := range s.Records {
			reworded(r)
		}
		other := Decide(s, w.options, w.now)
		return differ(append(outline(plan), plan.WakeAt.String(), plan.Recheck.String()), append(outline(other), other.WakeAt.String(), other.Recheck.String()))
	})
	if underRepair < 3**histories {
		t.Errorf("only %d decisions had a repair whose Machine was not failed, which is where the old causes matter", underRepair)
	}
}

func differ(want, got []string) error {
	if slices.Equal(want, got) {
		return nil
	}
	return errors.New(gocmp.Diff(want, got))
}

func TestDecidingChangesNothing(t *testing.T) {
	t.Parallel()
	eachDecision(t, *histories/3, func(w *world, plan *Plan) error {
		before := w.clone()
		again := Decide(w.Snapshot, w.options, w.now)
		if !reflect.DeepEqual(before, w.Snapshot) {
			return errors.New("Decide has changed its Snapshot")
		}
		return differ(outline(plan), outline(again))
	})
}

func TestNothingChangesBeforeTheWakeTime(t *testing.T) {
	t.Parallel()
	eachDecision(t, *histories, func(w *world, plan *Plan) error {
		if len(writes(plan)) > 0 {
			return nil
		}
		eve := w.now.Add(1000 * time.Hour)
		if !plan.WakeAt.IsZero() {
			eve = plan.WakeAt.Add(-time.Nanosecond)
		}
		if eve.Before(w.now) {
			return fmt.Errorf("at %s it asks to be woken at %s", w.now, plan.WakeAt)
		}
		return differ(outline(plan), outline(Decide(w.Snapshot, w.options, eve)))
	})
}

// A Plan from caches must not reach a write that the live objects would change, without asking for those.
func TestWhatALiveReadWouldChangeIsAskedFor(t *testing.T) {
	t.Parallel()
	eachDecision(t, *histories, func(w *world, live *Plan) error {
		cached := *w.Snapshot
		cached.Workload.Listed, cached.Verified, cached.Requests, cached.Templates, cached.Pools = false, nil, nil, nil, nil
		plan := Decide(&cached, w.options, w.now)
		for _, m := range plan.Machines {
			action, confirmed := m.Action(), plan.Needs.AllNodes || slices.Contains(plan.Needs.Nodes, m.Machine.Name)
			begins := action == ActionMark || action == ActionRequest
			judges := action == ActionVerdict && (m.State == Failed || input.ReadMachine(m.Machine, nil).StoredUnhealthy) || action == ActionUnmark && m.State == Healthy
			judges = judges || m.State == Failed && m.Change != nil && len(m.Change.DeleteRequests) > 0
			if (begins || judges) && !confirmed && w.Workload.Link == targets.LinkUp || begins && !slices.Contains(plan.Needs.Verify, m.RepairedBy) {
				return fmt.Errorf("%s gets %s, with the reads %+v", m.Machine.Name, action, plan.Needs)
			}
		}
		cached.Requests, cached.Templates, cached.Pools = map[schema.GroupVersionKind]targets.RequestList{}, map[v1beta1.TemplateReference]targets.Template{}, map[v1beta1.PoolReference]targets.Pool{}
		for cached.Workload.Listed, cached.Verified = true, w.Verified; !plan.Needs.None(); plan = Decide(&cached, w.options, w.now) {
			for _, kind := range plan.Needs.RequestKinds {
				cached.Requests[kind] = w.Requests[kind]
			}
			for _, ref := range plan.Needs.Templates {
				cached.Templates[ref] = w.Templates[ref]
			}
			for _, ref := range plan.Needs.Pools {
				cached.Pools[ref] = w.Pools[ref]
			}
		}
		// A request that nothing tells of is not looked for.
		if slices.ContainsFunc(w.log, func(entry string) bool { return strings.HasPrefix(entry, "another's request") }) {
			return nil
		}
		return differ(starts(live), starts(plan))
	})
}

func starts(plan *Plan) []string {
	return slices.DeleteFunc(writes(plan), func(line string) bool {
		return !strings.Contains(line, " starts ") && !strings.Contains(line, `"clusterName"`)
	})
}

// Without this the tests above could pass on histories in which nothing happens.
func TestTheHistoriesReachEachReleasedHoldAndEachEndOfAStep(t *testing.T) {
	t.Parallel()
	reached := map[string]bool{}
	eachDecision(t, max(*histories, 100), func(w *world, plan *Plan) error {
		for _, m := range plan.Machines {
			if m.Hold != nil {
				reached[string(m.Hold.Rule)] = true
			}
		}
		for _, r := range w.Records {
			reached[string(r.Spec.Steps[0].Result)] = true
		}
		return nil
	})
	for _, name := range strings.Fields(`Breaker InvalidConfiguration WorkloadClusterUnreachable StandingBy UpdateGrace FailureDomain Cooldown MaxInFlight
		RetryBackoff RetryStopped OutOfSteps ControlPlaneRequestOpen RequestNotGone TemplateUnavailable RequestRefused WriteRefused
		Recovered MachineDeleted TimedOut ProviderGaveUp ProviderStopped HandedToOwner Withdrawn`) {
		if !reached[name] {
			t.Errorf("no history reaches %s", name)
		}
	}
}
