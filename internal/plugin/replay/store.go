package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const namespace = "replay"

// store stands in for the management cluster. Its objects change in place, since no Plan outlives the next write.
type store struct {
	snapshot      *targets.Snapshot
	options       healthcheck.Options
	provider      provider
	machineLabels labels.Set
}

// provider has every template, and a pool of a fixed size. Requests are put straight into the Snapshot.
type provider struct{ replicas int }

func (p provider) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	object := into.(*unstructured.Unstructured)
	object.SetNamespace(key.Namespace)
	return unstructured.SetNestedField(object.Object, int64(p.replicas), "spec", "replicas")
}

func (provider) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func newStore(settings Settings, machines int, began time.Time, keepsHistory bool) *store {
	// Status and annotations are left behind, and with them any pause.
	metadata := func(of metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: of.Name, UID: types.UID(of.Name), Labels: labels.Merge(of.Labels, nil), CreationTimestamp: metav1.NewTime(began)}
	}
	cluster := &clusterv1.Cluster{ObjectMeta: metadata(metav1.ObjectMeta{Name: settings.Checks[0].Spec.ClusterName, Labels: settings.ClusterLabels})}
	setCondition(&cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition, metav1.ConditionTrue, began)
	setCondition(&cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition, metav1.ConditionTrue, began)
	s := &store{provider: provider{machines}, machineLabels: settings.MachineLabels, snapshot: &targets.Snapshot{
		Key: client.ObjectKeyFromObject(cluster), Cluster: cluster, Fleet: &targets.Fleet{}, HealthyPeers: map[string]int{},
		WithoutDeprecatedStatus: targets.WithoutDeprecatedStatus{Machines: true, HealthChecks: true},
		Workload: targets.Workload{
			Link: targets.LinkUp, ClusterUID: namespace, Nodes: map[string]*corev1.Node{},
			Watch: &targets.NodeWatch{Since: began, Current: true, Histories: map[string]targets.NodeHistory{}},
		},
	}}
	if !keepsHistory {
		// A record that a limit depends on is never pruned.
		s.options.HistoryMaxCount = 1
	}
	for _, check := range settings.Checks {
		copied := &decode.HealthCheck{MachineHealthCheck: clusterv1.MachineHealthCheck{ObjectMeta: metadata(check.ObjectMeta), Spec: check.Spec}, Expressions: check.Expressions}
		copied.Labels[clusterv1.ClusterNameLabel] = cluster.Name
		copied.AddTo(s.snapshot)
	}
	for _, policy := range settings.Policies {
		(&decode.Policy{RemediationPolicy: v1beta1.RemediationPolicy{ObjectMeta: metadata(policy.ObjectMeta), Spec: policy.Spec}, Zeros: policy.Zeros}).AddTo(s.snapshot)
	}
	for _, policy := range settings.FleetPolicies {
		copied := &v1beta1.FleetRemediationPolicy{ObjectMeta: metadata(policy.ObjectMeta), Spec: policy.Spec}
		copied.Namespace, s.snapshot.Fleet.Policies = "", append(s.snapshot.Fleet.Policies, copied)
	}
	return s
}

func setCondition(conditions *[]metav1.Condition, conditionType string, status metav1.ConditionStatus, at time.Time) {
	meta.SetStatusCondition(conditions, metav1.Condition{Type: conditionType, Status: status, Reason: conditionType, LastTransitionTime: metav1.NewTime(at)})
}

// newMachine has its infrastructure, and no Node yet.
func (s *store) newMachine(name, zone string, now time.Time) *clusterv1.Machine {
	owner := metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "MachineSet", Name: "pool", Controller: new(true)}
	if s.machineLabels.Has(clusterv1.MachineControlPlaneLabel) {
		owner.Kind = "KubeadmControlPlane"
	} else if s.machineLabels.Has(clusterv1.MachinePoolNameLabel) {
		owner.Kind = "MachinePool"
	}
	machine := &clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(name), Labels: s.machineLabels, CreationTimestamp: metav1.NewTime(now), OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: clusterv1.MachineSpec{ClusterName: s.snapshot.Key.Name, ProviderID: name},
	}
	if zone != "" {
		// So that no zone of the trace is taken for the whole Cluster.
		machine.Spec.FailureDomain = "zone " + zone
	}
	setCondition(&machine.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition, metav1.ConditionTrue, now)
	return machine
}

func (s *store) decide(ctx context.Context, now time.Time) (*healthcheck.Plan, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("the replay was interrupted: %w", err)
	}
	s.snapshot.Slots = targets.Slots{}
	return live.Loop{Management: s.provider, Clock: live.At(now)}.Decide(ctx, s.snapshot, s.options)
}

// apply stores a Plan's writes, and reports whether any moves a repair on, and whether any only tells of the decision.
func (s *store) apply(plan *healthcheck.Plan, now time.Time) (moved, reported bool) {
	recorded := sets.New[string]()
	for _, change := range plan.Records {
		s.writeRecord(change)
		if change.Record != nil {
			recorded.Insert(change.Record.Spec.MachineName)
		}
	}
	// A Plan goes by the records that it writes, but a fleet's limits and the rule of a step that waits go by those that are stored.
	reported = len(plan.Records) > 0
	moved = reported && len(s.snapshot.Slots.Refusals) > 0
	for _, m := range plan.Machines {
		moved = moved || m.Hold != nil && recorded.Has(m.Machine.Name)
		if change := m.Change; change != nil {
			moved, reported = moved || movesOn(m.Machine, change), true
			s.changeMachine(m.Machine, change, now)
		}
	}
	for _, check := range plan.HealthChecks {
		if !equality.Semantic.DeepEqual(&check.Stored.ObjectMeta, &check.Desired.ObjectMeta) || !equality.Semantic.DeepEqual(&check.Stored.Status, &check.Desired.Status) {
			check.Stored.ObjectMeta, check.Stored.Status, reported = check.Desired.ObjectMeta, check.Desired.Status, true
		}
	}
	return moved, reported
}

// movesOn is true of a condition's new status too: a stop ends when a verdict has been True for long enough.
func movesOn(machine *clusterv1.Machine, change *healthcheck.MachineChange) bool {
	return change.Start != nil || len(change.RemoveConditions)+len(change.RemoveAnnotations)+len(change.DeleteRequests) > 0 ||
		slices.ContainsFunc(change.Conditions, func(c metav1.Condition) bool {
			return !meta.IsStatusConditionPresentAndEqual(machine.Status.Conditions, c.Type, c.Status)
		})
}

func (s *store) writeRecord(change healthcheck.RecordChange) {
	records := &s.snapshot.Records
	if i := slices.Index(*records, change.Stored); i >= 0 {
		*records = slices.Delete(*records, i, i+1)
	}
	if change.Record != nil {
		*records = append(*records, change.Record)
	}
}

func (s *store) changeMachine(machine *clusterv1.Machine, change *healthcheck.MachineChange, now time.Time) {
	machine.Status.Conditions = slices.Concat(slices.DeleteFunc(machine.Status.Conditions, func(stored metav1.Condition) bool {
		return slices.Contains(change.RemoveConditions, stored.Type) || meta.FindStatusCondition(change.Conditions, stored.Type) != nil
	}), change.Conditions)
	for _, key := range change.RemoveAnnotations {
		delete(machine.Annotations, key)
	}
	for _, request := range change.DeleteRequests {
		delete(s.snapshot.Requests[request.GroupVersionKind()].Items, machine.Name)
	}
	start := change.Start
	if start == nil {
		return
	}
	s.writeRecord(start.Record)
	record := cmp.Or(start.Record.Record, start.Recorded)
	if step := &record.Spec.Steps[len(record.Spec.Steps)-1]; step.Type != v1beta1.StepOwner && step.RequestedAt.IsZero() {
		step.RequestedAt = metav1.NewTime(now)
	}
	if ref := start.Step.TemplateRef; ref != nil {
		request := &unstructured.Unstructured{}
		request.SetName(machine.Name)
		request.SetCreationTimestamp(metav1.NewTime(now))
		// A kind is read under one of its versions.
		for kind, list := range s.snapshot.Requests {
			if kind.GroupKind() == ref.RequestKind().GroupKind() {
				request.SetGroupVersionKind(kind)
				list.Items[machine.Name] = targets.Request{Unstructured: request}
			}
		}
	}
}

// removeRequests does the garbage collector's part.
func (s *store) removeRequests(machine *clusterv1.Machine) {
	for _, list := range s.snapshot.Requests {
		delete(list.Items, machine.Name)
	}
}
