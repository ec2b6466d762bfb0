package healthcheck

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func holds(conditionType string, status metav1.ConditionStatus, since time.Duration) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: status, LastTransitionTime: metav1.NewTime(epoch.Add(since))}
}

// healthy returns a Cluster in which all began at the epoch, and was just read live.
func healthy(machines int) *targets.Snapshot {
	s := &targets.Snapshot{
		Key:      types.NamespacedName{Name: "demo"},
		Cluster:  &clusterv1.Cluster{Status: clusterv1.ClusterStatus{Conditions: []metav1.Condition{holds("InfrastructureReady", "True", 0), holds("ControlPlaneInitialized", "True", 0)}}},
		Workload: targets.Workload{Link: targets.LinkUp, Listed: true, Nodes: map[string]*corev1.Node{}},
		Verified: sets.New("mhc"),
		HealthChecks: []*clusterv1.MachineHealthCheck{{ObjectMeta: metav1.ObjectMeta{Name: "mhc"}, Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: "demo",
			Checks: clusterv1.MachineHealthCheckChecks{
				UnhealthyNodeConditions:    []clusterv1.UnhealthyNodeCondition{{Type: "Ready", Status: "Unknown", TimeoutSeconds: new(int32(300))}},
				UnhealthyMachineConditions: []clusterv1.UnhealthyMachineCondition{{Type: "InfrastructureReady", Status: "False", TimeoutSeconds: new(int32(60))}},
			},
		}}},
	}
	for i := range machines {
		name := fmt.Sprintf("m%05d", i)
		s.Machines = append(s.Machines, &clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(epoch), Labels: map[string]string{clusterv1.ClusterNameLabel: "demo"}},
			Spec:       clusterv1.MachineSpec{ProviderID: "id-" + name},
			Status:     clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: name}},
		})
		setReady(s, i, "True")
	}
	return s
}

func setReady(s *targets.Snapshot, machine int, status corev1.ConditionStatus) {
	s.Workload.Nodes[s.Machines[machine].Name] = &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
		{Type: "Ready", Status: status, LastTransitionTime: metav1.NewTime(epoch)},
	}}}
}

func unregister(s *targets.Snapshot) { s.Machines[0].Status.NodeRef.Name = "" }

func started(m *MachinePlan) bool { return m.Change != nil && m.Change.Start != nil }

func TestEachTimeoutEndsOnTheNanosecond(t *testing.T) {
	for name, c := range map[string]struct {
		arrange  func(*targets.Snapshot)
		deadline time.Duration
		reason   string
	}{
		"Node condition": {func(s *targets.Snapshot) { setReady(s, 0, "Unknown") }, 300 * time.Second, "UnhealthyNode"},
		"Machine condition": {func(s *targets.Snapshot) {
			s.Machines[0].Status.Conditions = []metav1.Condition{holds("InfrastructureReady", "False", time.Hour)}
		}, time.Hour + time.Minute, "UnhealthyMachine"},
		"startup from creation": {unregister, 10 * time.Minute, "NodeStartupTimeout"},
		"startup from the Machine's infrastructure": {func(s *targets.Snapshot) {
			unregister(s)
			s.Machines[0].Status.Conditions = []metav1.Condition{holds("InfrastructureReady", "True", time.Minute)}
		}, 11 * time.Minute, "NodeStartupTimeout"},
		"startup from the Cluster's infrastructure": {func(s *targets.Snapshot) {
			unregister(s)
			s.Cluster.Status.Conditions[0] = holds("InfrastructureReady", "True", 2*time.Minute)
		}, 12 * time.Minute, "NodeStartupTimeout"},
		"startup from the control plane": {func(s *targets.Snapshot) {
			unregister(s)
			s.Cluster.Status.Conditions[1] = holds("ControlPlaneInitialized", "True", 3*time.Minute)
		}, 13 * time.Minute, "NodeStartupTimeout"},
		"the largest timeout": {func(s *targets.Snapshot) {
			unregister(s)
			s.HealthChecks[0].Spec.Checks.NodeStartupTimeoutSeconds = new(int32(1<<31 - 1))
		}, (1<<31 - 1) * time.Second, "NodeStartupTimeout"},
	} {
		s, deadline := healthy(1), epoch.Add(c.deadline)
		c.arrange(s)
		if before := Decide(s, Options{}, deadline.Add(-time.Nanosecond)); before.Machines[0].Change != nil || !before.WakeAt.Equal(deadline) {
			t.Errorf("%s: just before %s it plans %+v, and wakes at %s", name, deadline, before.Machines[0].Change, before.WakeAt)
		}
		if at := Decide(s, Options{}, deadline).Machines[0]; !started(at) || string(at.Causes[0].Reason) != c.reason {
			t.Errorf("%s: at the deadline it is %s, for %+v", name, at.State, at.Causes)
		}
	}
}

func TestARepairThatBeginsLateRecordsWhenItsTimeoutEnded(t *testing.T) {
	s, deadline := healthy(1), epoch.Add(300*time.Second)
	setReady(s, 0, "Unknown")
	for late, want := range map[time.Duration]time.Time{900 * time.Millisecond: {}, 48 * time.Hour: deadline} {
		if got := Decide(s, Options{}, deadline.Add(late)).Machines[0].Change.Start.Record.Record.Spec.FailedAt; !got.Time.Equal(want) {
			t.Errorf("%s late, failedAt is %s, want %s", late, got, want)
		}
	}
}

func TestARepairNeedsLiveReadsAndHealthNeedsNone(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*targets.Snapshot)
		want    targets.Needs
	}{
		"healthy":      {func(*targets.Snapshot) {}, targets.Needs{}},
		"down":         {func(s *targets.Snapshot) { setReady(s, 0, "Unknown") }, targets.Needs{Nodes: []string{"m00000"}, Verify: []string{"mhc"}}},
		"deleted":      {func(s *targets.Snapshot) { delete(s.Workload.Nodes, "m00000") }, targets.Needs{Nodes: []string{"m00000"}, Verify: []string{"mhc"}}},
		"never joined": {unregister, targets.Needs{AllNodes: true, Verify: []string{"mhc"}}},
	} {
		s := healthy(2)
		s.Workload.Listed, s.Verified = false, nil
		c.arrange(s)
		if got := Decide(s, Options{}, epoch.Add(time.Hour)).Needs; !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s needs %+v, not %+v", name, got, c.want)
		}
	}
}

func TestBadInputIsNamedAndRepairsNothing(t *testing.T) {
	type spec = clusterv1.MachineHealthCheckSpec
	for words, spoil := range map[string]func(*spec){
		"InvalidSelector: Correct spec.selector": func(s *spec) {
			s.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}
		},
		`it names Cluster "other"`: func(s *spec) { s.Selector.MatchLabels = map[string]string{clusterv1.ClusterNameLabel: "other"} },
		"without quotes":           func(s *spec) { s.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.FromString("2")) },
		`the limit "-1"`:           func(s *spec) { s.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo = new(intstr.FromInt32(-1)) },
		"as in [2-5]":              func(s *spec) { s.Remediation.TriggerIf.UnhealthyInRange = "[5-2]" },
		"InvalidLimit":             func(s *spec) { s.Remediation.TriggerIf.UnhealthyInRange = "[0-99999999999]" },
	} {
		s := healthy(3)
		setReady(s, 0, "Unknown")
		spoil(&s.HealthChecks[0].Spec)
		plan := Decide(s, Options{}, epoch.Add(time.Hour))
		allowed := meta.FindStatusCondition(plan.HealthChecks[0].Desired.Status.Conditions, "RemediationAllowed")
		if started(plan.Machines[0]) || allowed.Status != "False" || !strings.Contains(allowed.Reason+": "+allowed.Message, words) {
			t.Errorf("want %q and no repair, got %+v", words, allowed)
		}
	}
}

func TestPastTheLimitOfTargetsCheckingGoesOn(t *testing.T) {
	const maxTargets = 10000
	s := healthy(maxTargets + 1)
	setReady(s, maxTargets, "Unknown")
	plan := Decide(s, Options{}, epoch.Add(time.Hour))
	status := plan.HealthChecks[0].Desired.Status
	said := meta.FindStatusCondition(status.Conditions, "HealthCheckSucceeded").Message
	if !started(plan.Machines[maxTargets]) || len(status.Targets) != maxTargets || *status.ExpectedMachines != maxTargets+1 || !strings.Contains(said, "status.targets is cut") {
		t.Errorf("%d targets of %d: %s", len(status.Targets), *status.ExpectedMachines, said)
	}
}

func TestAStepOfALaterReleaseHoldsRepairs(t *testing.T) {
	s := healthy(1)
	s.Policies = []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{Steps: []v1beta1.Step{{Type: "FromTheFuture"}, {Type: v1beta1.StepOwner}}}}}
	setReady(s, 0, "Unknown")
	if m := Decide(s, Options{}, epoch.Add(time.Hour)).Machines[0]; started(m) || m.Hold == nil || m.Hold.Rule != HeldByConfiguration || !strings.Contains(m.Hold.Message, `spec.steps[0] has the type "FromTheFuture"`) {
		t.Errorf("it plans %+v, under the hold %+v", m.Change, m.Hold)
	}
}

func TestEveryHoldOnARepairIsListed(t *testing.T) {
	s := healthy(1)
	s.HealthChecks[0].Spec.Remediation.TriggerIf.UnhealthyInRange = "[0-0]"
	setReady(s, 0, "Unknown")
	m := Decide(s, Options{Standby: "out of scope"}, epoch.Add(time.Hour)).Machines[0]
	if len(m.Holds) != 2 || m.Hold.Rule != HeldByBreaker || m.Holds[1].Rule != HeldByStandby || !strings.Contains(m.Hold.Message, "(unhealthyInRange: [0-0])") {
		t.Errorf("the holds are %+v", m.Holds)
	}
}

func TestAWithdrawalThatAPersonAsksForWaitsForNoNode(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*targets.Snapshot)
		nodes   []string
	}{
		"skipped": {func(s *targets.Snapshot) {
			s.Machines[0].Annotations = map[string]string{clusterv1.MachineSkipRemediationAnnotation: ""}
		}, nil},
		"paused": {func(s *targets.Snapshot) {
			s.HealthChecks[0].Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
		}, nil},
		"recovered": {func(s *targets.Snapshot) { setReady(s, 0, "True") }, []string{"m00000"}},
	} {
		s := healthy(1)
		s.Workload.Listed, s.Machines[0].Status.Conditions = false, []metav1.Condition{holds("HealthCheckSucceeded", "False", 0), holds("OwnerRemediated", "False", 0)}
		setReady(s, 0, "Unknown")
		c.arrange(s)
		if plan := Decide(s, Options{}, epoch.Add(time.Hour)); plan.Machines[0].Action() != ActionUnmark || !slices.Equal(plan.Needs.Nodes, c.nodes) {
			t.Errorf("%s gets %q, after reading %+v", name, plan.Machines[0].Action(), plan.Needs)
		}
	}
}

func TestWhatFollowsAWithdrawnMarkStillNeedsItsNode(t *testing.T) {
	w := &world{Snapshot: healthy(1), now: epoch}
	kind := templateRef(rebootKind).RequestKind()
	w.Requests = map[schema.GroupVersionKind]targets.RequestList{kind: {Items: map[string]targets.Request{}}}
	w.Policies = []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{Steps: []v1beta1.Step{{Type: v1beta1.StepOwner}}}}}
	w.HealthChecks[0].Spec.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{APIVersion: "example.com/v1", Kind: rebootKind + "Template", Name: "t"}
	setReady(w.Snapshot, 0, "Unknown")
	marking := Decide(w.Snapshot, Options{}, epoch.Add(time.Hour)).Machines[0]
	w.writeRecord(marking.Change.Start.Record)
	w.writeMachine(marking.Machine, marking.Change)

	w.Workload.Listed, w.HealthChecks[0].Spec.Remediation.TriggerIf.UnhealthyInRange = false, "[0-0]"
	if plan := Decide(w.Snapshot, Options{}, epoch.Add(time.Hour)); plan.Machines[0].Action() != ActionUnmark || len(plan.Needs.Nodes) > 0 {
		t.Errorf("the breaker alone gives %q, after reading %+v", plan.Machines[0].Action(), plan.Needs)
	}
	w.addRequest(marking.Machine, kind)
	if plan := Decide(w.Snapshot, Options{}, epoch.Add(time.Hour)); len(plan.Machines[0].Change.DeleteRequests) != 1 || len(plan.Needs.Nodes) != 1 {
		t.Errorf("with a stray request it plans %+v, after reading %+v", plan.Machines[0].Change, plan.Needs)
	}
}

func TestAStepIsTimedEvenIfItsMachineIsPendingWhenItsRequestIsFirstSeen(t *testing.T) {
	w, ref := &world{Snapshot: healthy(1), now: epoch.Add(time.Hour)}, templateRef(rebootKind)
	w.Requests = map[schema.GroupVersionKind]targets.RequestList{ref.RequestKind(): {Items: map[string]targets.Request{}}}
	w.Policies = []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{Steps: []v1beta1.Step{{Type: v1beta1.StepExternal, TemplateRef: ref, TimeoutSeconds: 60}}}}}
	setReady(w.Snapshot, 0, "Unknown")
	requesting := Decide(w.Snapshot, Options{}, w.now).Machines[0]
	w.writeRecord(requesting.Change.Start.Record)
	w.writeMachine(requesting.Machine, requesting.Change)

	w.Workload.Nodes["m00000"].Status.Conditions[0].LastTransitionTime = w.stamp()
	plan := Decide(w.Snapshot, Options{}, w.now)
	if plan.Machines[0].State != Pending || len(plan.Records) != 1 || !plan.Records[0].Record.Spec.Steps[0].RequestedAt.Time.Equal(w.now) {
		t.Errorf("the Machine is %s, and the records get %+v", plan.Machines[0].State, plan.Records)
	}
}

func TestAMarkThatIsTakenBackAloneLeavesTheVerdictOnlyWhereThePlanWould(t *testing.T) {
	const mark, verdict = clusterv1.MachineOwnerRemediatedCondition, clusterv1.MachineHealthCheckSucceededCondition
	for ready, removed := range map[corev1.ConditionStatus][]string{corev1.ConditionUnknown: {mark}, corev1.ConditionTrue: {mark, verdict}} {
		s := healthy(1)
		s.HealthChecks[0].Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
		s.Machines[0].Status.Conditions = append(s.Machines[0].Status.Conditions,
			metav1.Condition{Type: mark, Status: metav1.ConditionFalse},
			metav1.Condition{Type: verdict, Status: metav1.ConditionFalse, Reason: clusterv1.MachineHealthCheckUnhealthyNodeReason})
		s.Workload.Nodes[s.Machines[0].Status.NodeRef.Name].Status.Conditions[0].Status = ready
		unmarks := Decide(s, Options{}, epoch.Add(time.Hour)).Unmarks().Machines
		if len(unmarks) != 1 || !slices.Equal(unmarks[0].Change.RemoveConditions, removed) {
			t.Errorf("with Ready=%s under a paused check, it does not remove just %v", ready, removed)
		}
	}
}

func TestAChangeToHowLongARepairWasHeldChangesNoTimer(t *testing.T) {
	const missing, held = `"missingSince":"2030-01-01T00:00:00Z"`, `"held":[{"rule":"Breaker","since":"2030-01-01T00:00:00Z"}]`
	with := func(timers string) *clusterv1.MachineHealthCheck {
		return &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1beta1.ClocksAnnotation: `{"machines":{"a":{` + timers + `}}}`}}}
	}
	for _, c := range []struct {
		stored, desired string
		want            bool
	}{{missing, missing, false}, {"", held, false}, {missing, missing + "," + held, false}, {held, missing + "," + held, true}, {missing, "", true}} {
		if got := (&CheckPlan{Stored: with(c.stored), Desired: with(c.desired)}).ChangesTimers(); got != c.want {
			t.Errorf("from {%s} to {%s} it is %t", c.stored, c.desired, got)
		}
	}
}
