package live

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var (
	failedAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	deadline = failedAt.Add(5 * time.Minute)
)

// atDeadline is a pass that comes after a forecast. The Node of Machine "failed" is down, and that of "other" is Ready.
type atDeadline struct {
	*targets.Snapshot
	management client.Client
	pool       *clusterv1.MachineDeployment
	options    healthcheck.Options
	now        time.Time
}

func newAtDeadline(t *testing.T) *atDeadline {
	labels, created := map[string]string{clusterv1.ClusterNameLabel: "demo", clusterv1.MachineDeploymentNameLabel: "pool"}, metav1.NewTime(failedAt.Add(-time.Hour))
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, UID: types.UID(name), ResourceVersion: "1", Labels: labels, CreationTimestamp: created}
	}
	s := &targets.Snapshot{
		Key: types.NamespacedName{Name: "demo"},
		Cluster: &clusterv1.Cluster{ObjectMeta: named("demo"), Status: clusterv1.ClusterStatus{Conditions: []metav1.Condition{
			{Type: "InfrastructureReady", Status: "True"}, {Type: "ControlPlaneInitialized", Status: "True"},
		}}},
		HealthChecks: []*clusterv1.MachineHealthCheck{{ObjectMeta: named("mhc"), Spec: clusterv1.MachineHealthCheckSpec{
			ClusterName: "demo",
			Checks:      clusterv1.MachineHealthCheckChecks{UnhealthyNodeConditions: []clusterv1.UnhealthyNodeCondition{{Type: "Ready", Status: "Unknown", TimeoutSeconds: new(int32(300))}}},
		}}},
		Workload: targets.Workload{Link: targets.LinkUp, Nodes: map[string]*corev1.Node{}},
	}
	pool := &clusterv1.MachineDeployment{ObjectMeta: named("pool"), Spec: clusterv1.MachineDeploymentSpec{Replicas: new(int32(2))}}
	for name, ready := range map[string]corev1.ConditionStatus{"failed": "Unknown", "other": "True"} {
		machine := &clusterv1.Machine{ObjectMeta: named(name), Spec: clusterv1.MachineSpec{ProviderID: name}, Status: clusterv1.MachineStatus{NodeRef: clusterv1.MachineNodeReference{Name: name}}}
		machine.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "set", Controller: new(true)}}
		s.Machines = append(s.Machines, machine)
		s.Workload.Nodes[name] = &corev1.Node{ObjectMeta: named(name), Spec: corev1.NodeSpec{ProviderID: name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{
			{Type: "Ready", Status: ready, LastTransitionTime: metav1.NewTime(failedAt)},
		}}}
	}
	scheme := runtime.NewScheme()
	if err := clusterv1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	management := fake.NewClientBuilder().WithScheme(scheme).WithObjects(s.Cluster.DeepCopy(), s.HealthChecks[0].DeepCopy(), pool).Build()
	return &atDeadline{Snapshot: s, management: withoutOurKinds{management}, pool: pool, now: deadline}
}

// withoutOurKinds has no policies and no records.
type withoutOurKinds struct{ client.Client }

func (c withoutOurKinds) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if list.GetObjectKind().GroupVersionKind().Group != clusterv1.GroupVersion.Group {
		return nil
	}
	return c.Client.List(ctx, list, options...)
}

func (a *atDeadline) changeNode(name string, change func(*corev1.NodeCondition)) {
	a.Workload.Nodes = maps.Clone(a.Workload.Nodes)
	a.Workload.Nodes[name] = a.Workload.Nodes[name].DeepCopy()
	change(&a.Workload.Nodes[name].Status.Conditions[0])
}

func (a *atDeadline) decide(t *testing.T, forecast Forecast) *healthcheck.Plan {
	confirm := func(_ context.Context, view *targets.Workload, needs targets.Needs) {
		view.Confirmed = view.Confirmed.Union(sets.New(needs.Nodes...))
	}
	plan, err := Loop{Management: a.management, ConfirmNodes: confirm, Clock: At(a.now), Impatient: true, Forecast: forecast}.Decide(t.Context(), new(*a.Snapshot), a.options)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func marked(plan *healthcheck.Plan) (names []string) {
	for _, m := range plan.Machines {
		if m.Change != nil && m.Change.Start != nil {
			names = append(names, m.Machine.Name)
		}
	}
	return names
}

func TestAForecastIsUsedOnlyIfNothingHasChanged(t *testing.T) {
	heartbeat := func(c *corev1.NodeCondition) { c.LastHeartbeatTime = metav1.NewTime(deadline) }
	pause := func(t *testing.T, a *atDeadline, object client.Object) {
		if object.SetAnnotations(map[string]string{clusterv1.PausedAnnotation: ""}); a.management.Update(t.Context(), object) != nil {
			t.Fatal("the update failed")
		}
	}
	for name, c := range map[string]struct {
		change           func(*testing.T, *atDeadline)
		wantUsed, isHeld bool
	}{
		"nothing":                      {change: func(*testing.T, *atDeadline) {}, wantUsed: true},
		"another Node's heartbeat":     {change: func(_ *testing.T, a *atDeadline) { a.changeNode("other", heartbeat) }, wantUsed: true},
		"its own Node's heartbeat":     {change: func(_ *testing.T, a *atDeadline) { a.changeNode("failed", heartbeat) }},
		"the pass is late":             {change: func(_ *testing.T, a *atDeadline) { a.now = deadline.Add(time.Second) }},
		"the pass is early":            {change: func(_ *testing.T, a *atDeadline) { a.now = deadline.Add(-1) }, isHeld: true},
		"we stand by":                  {change: func(_ *testing.T, a *atDeadline) { a.options.Standby = "out of scope" }, isHeld: true},
		"the pool is paused":           {change: func(t *testing.T, a *atDeadline) { pause(t, a, a.pool) }, isHeld: true},
		"a pause that our cache lacks": {change: func(t *testing.T, a *atDeadline) { pause(t, a, a.HealthChecks[0].DeepCopy()) }, isHeld: true},
		"its Node recovers": {isHeld: true, change: func(_ *testing.T, a *atDeadline) {
			a.changeNode("failed", func(c *corev1.NodeCondition) { c.Status = "True" })
		}},
		"another Node changes": {change: func(_ *testing.T, a *atDeadline) {
			a.changeNode("other", func(c *corev1.NodeCondition) { c.Status = "False" })
		}},
		"a Node comes": {change: func(_ *testing.T, a *atDeadline) {
			a.Workload.Nodes = maps.Clone(a.Workload.Nodes)
			a.Workload.Nodes["new"] = &corev1.Node{}
		}},
		"the Machines are excluded": {isHeld: true, change: func(_ *testing.T, a *atDeadline) {
			a.Machines = []*clusterv1.Machine{a.Machines[0].DeepCopy(), a.Machines[1].DeepCopy()}
			for _, m := range a.Machines {
				m.Annotations = map[string]string{clusterv1.MachineSkipRemediationAnnotation: ""}
			}
		}},
		"the mark was refused": {isHeld: true, change: func(_ *testing.T, a *atDeadline) {
			a.Refusals = map[types.UID]targets.Refusal{"failed": {Message: "denied"}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAtDeadline(t)
			forecast := NewForecast(a.Snapshot, a.options, deadline).AfterReads(t.Context(), a.management)
			c.change(t, a)
			plan := a.decide(t, forecast)
			if used := plan == forecast.plan; used != c.wantUsed {
				t.Errorf("the forecast's Plan is used: %t, want %t", used, c.wantUsed)
			}
			if got := marked(plan); slices.Equal(got, []string{"failed"}) == c.isHeld {
				t.Errorf("it marks %v; the repair should be held: %t", got, c.isHeld)
			}
			if afresh := a.decide(t, Forecast{}); !reflect.DeepEqual(marked(plan), marked(afresh)) || !plan.WakeAt.Equal(afresh.WakeAt) {
				t.Errorf("it marks %v and wakes at %s, but without a forecast %v and %s", marked(plan), plan.WakeAt, marked(afresh), afresh.WakeAt)
			}
		})
	}
}
