// Package fleet caches the management cluster's objects, and gathers them by Cluster.
package fleet

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Fleet holds every Machine, MachineHealthCheck, policy and record that the operator can see.
type Fleet struct {
	PausedPools   *PausedPools
	FleetPolicies *Policies

	clusters     client.Reader
	machines     store[*clusterv1.Machine]
	healthChecks store[*decode.HealthCheck]
	policies     store[*decode.Policy]
	records      store[*v1beta1.MachineRemediation]
}

// New prepares the caches for one namespace, or all. Without needsOurKinds, a missing CRD of ours means no policies and no records.
func New(live client.WithWatch, clusters client.Reader, namespace string, needsOurKinds bool) *Fleet {
	f := &Fleet{PausedPools: newPausedPools(live, namespace), FleetPolicies: newFleetPolicies(live), clusters: clusters}
	f.machines.groupOf = func(machine *clusterv1.Machine) types.NamespacedName { return clusterByLabel(machine) }
	f.records.groupOf = func(record *v1beta1.MachineRemediation) types.NamespacedName { return clusterByLabel(record) }
	f.healthChecks.groupOf = func(mhc *decode.HealthCheck) types.NamespacedName {
		return types.NamespacedName{Namespace: mhc.Namespace, Name: mhc.Spec.ClusterName}
	}
	f.policies.groupOf = func(p *decode.Policy) types.NamespacedName {
		return types.NamespacedName{Namespace: p.Namespace}
	}

	f.machines.informer = trim.Informer(listWatch(live, namespace, &clusterv1.MachineList{}), &clusterv1.Machine{}, f.machines.indexers(), trim.With(trim.Machine))
	f.healthChecks.informer = trim.Informer(listWatch(live, namespace, decode.HealthCheckList()), &unstructured.Unstructured{}, f.healthChecks.indexers(), decodeHealthCheck)
	policies, records := listWatch(live, namespace, decode.PolicyList()), listWatch(live, namespace, &v1beta1.MachineRemediationList{})
	policyInformer := trim.Informer
	if !needsOurKinds {
		policies, records, policyInformer = optional(policies, new(atomic.Bool)), optional(records, new(atomic.Bool)), trim.PagedInformer
	}
	f.policies.informer = policyInformer(policies, &unstructured.Unstructured{}, f.policies.indexers(), decodePolicy)
	f.records.informer = trim.PagedInformer(records, &v1beta1.MachineRemediation{}, f.records.indexers(), dropManagedFields)
	return f
}

var dropManagedFields = trim.With(func(object client.Object) { object.SetManagedFields(nil) })

func decodePolicy(object any) (any, error) {
	if raw, ok := object.(*unstructured.Unstructured); ok {
		return decode.ReadPolicy(raw)
	}
	return object, nil
}

func decodeHealthCheck(object any) (any, error) {
	if raw, ok := object.(*unstructured.Unstructured); ok {
		return decode.ReadHealthCheck(raw), nil
	}
	return object, nil
}

func clusterByLabel(object client.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetLabels()[clusterv1.ClusterNameLabel]}
}

func listWatch(live client.WithWatch, namespace string, empty client.ObjectList) *cache.ListWatch {
	convert := func(options metav1.ListOptions) (client.ObjectList, *client.ListOptions) {
		return empty.DeepCopyObject().(client.ObjectList), &client.ListOptions{Namespace: namespace, Limit: options.Limit, Continue: options.Continue, Raw: &options}
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, listOptions := convert(options)
			return list, live.List(ctx, list, listOptions)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			list, listOptions := convert(options)
			return live.Watch(ctx, list, listOptions)
		},
	}
}

// Run fills the caches and keeps them current until ctx ends. It returns once they are filled.
func (f *Fleet) Run(ctx context.Context) error {
	go f.FleetPolicies.run(ctx)
	synced := []cache.InformerSynced{f.FleetPolicies.settled}
	for _, informer := range []cache.SharedIndexInformer{f.machines.informer, f.healthChecks.informer, f.policies.informer, f.records.informer} {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return ctx.Err()
	}
	return nil
}

// OnClusterChange calls notify with each Cluster whose decision may have changed.
func (f *Fleet) OnClusterChange(notify func(types.NamespacedName)) error {
	f.PausedPools.settled = func() { f.EachCluster(notify) }
	f.FleetPolicies.readable = func() { f.EachCluster(notify) }
	return errors.Join(
		f.FleetPolicies.policies.onChange(sameVersion, func(types.NamespacedName) { f.eachClusterByUrgency(notify) }),
		f.PausedPools.pools.onChange(samePause, notify),
		f.machines.onChange(sameMachine, notify),
		f.healthChecks.onChange(nil, notify),
		f.records.onChange(nil, notify),
		f.policies.onChange(
			sameVersion,
			func(namespace types.NamespacedName) {
				for _, mhc := range f.healthChecks.inNamespace(namespace.Namespace) {
					notify(f.healthChecks.groupOf(mhc))
				}
			}),
	)
}

func sameVersion[T client.Object](before, after T) bool {
	return rpol.VersionOf(before) == rpol.VersionOf(after)
}

// eachClusterByUrgency begins with those that may have a mark to withdraw.
func (f *Fleet) eachClusterByUrgency(visit func(types.NamespacedName)) {
	for _, record := range f.records.cached() {
		if record.Spec.Outcome == "" {
			visit(clusterByLabel(record))
		}
	}
	f.EachCluster(visit)
}

// OnMachineGone calls notify with the last state of each Machine that goes.
func (f *Fleet) OnMachineGone(notify func(types.NamespacedName, *clusterv1.Machine)) error {
	_, err := f.machines.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
		if machine, ok := f.machines.deleted(object); ok {
			notify(f.machines.groupOf(machine), machine)
		}
	}})
	return err
}

// EachCluster calls visit with each Cluster that has a MachineHealthCheck.
func (f *Fleet) EachCluster(visit func(types.NamespacedName)) {
	clusters := sets.New[types.NamespacedName]()
	for _, mhc := range f.healthChecks.cached() {
		clusters.Insert(f.healthChecks.groupOf(mhc))
	}
	for cluster := range clusters {
		visit(cluster)
	}
}

// ClaimedBy returns any MachineHealthCheck that an instance holds, or nil.
func (f *Fleet) ClaimedBy(instance string) *clusterv1.MachineHealthCheck {
	for _, item := range f.healthChecks.cached() {
		if mhc := &item.MachineHealthCheck; claim.Of(mhc).Instance == instance {
			return mhc
		}
	}
	return nil
}

// OnPolicyChange calls notify with each namespace in which the status of a policy may have changed.
func (f *Fleet) OnPolicyChange(notify func(namespace string)) error {
	byNamespace := func(group types.NamespacedName) { notify(group.Namespace) }
	return errors.Join(f.healthChecks.onChange(nil, byNamespace), f.records.onChange(nil, byNamespace), f.policies.onChange(nil, byNamespace))
}

func sameMachine(before, after *clusterv1.Machine) bool {
	renumbered := *before
	renumbered.ResourceVersion = after.ResourceVersion
	return reflect.DeepEqual(&renumbered, after)
}

// Gather returns what the caches hold of a Cluster, Nodes aside, and the fields of its
// MachineHealthChecks that this release does not know, by name.
func (f *Fleet) Gather(ctx context.Context, key types.NamespacedName) (*targets.Snapshot, map[string][]string, error) {
	snapshot, err := f.Settings(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	snapshot.Records, snapshot.Machines = f.records.list(key), f.machines.list(key)
	unknown := map[string][]string{}
	for _, mhc := range f.healthChecks.list(key) {
		if len(mhc.UnknownFields) > 0 {
			unknown[mhc.Name] = mhc.UnknownFields
		}
	}
	return snapshot, unknown, nil
}

// Settings returns a Cluster with its MachineHealthChecks and policies, and nothing else.
func (f *Fleet) Settings(ctx context.Context, key types.NamespacedName) (*targets.Snapshot, error) {
	snapshot := &targets.Snapshot{Key: key, Cluster: &clusterv1.Cluster{}, Fleet: f.FleetPolicies.view()}
	if err := f.clusters.Get(ctx, key, snapshot.Cluster); apierrors.IsNotFound(err) {
		snapshot.Cluster = nil
	} else if err != nil {
		return nil, err
	}
	for _, mhc := range f.healthChecks.list(key) {
		mhc.AddTo(snapshot)
	}
	for _, policy := range f.policies.list(types.NamespacedName{Namespace: key.Namespace}) {
		policy.AddTo(snapshot)
	}
	// Each live read of a kind that is not installed would run discovery.
	if f.FleetPolicies.missing.Load() && len(snapshot.Fleet.Policies) == 0 {
		snapshot.Fleet = nil
	}
	return snapshot, nil
}

// Policies returns a namespace's policies.
func (f *Fleet) Policies(namespace string) (policies []*v1beta1.RemediationPolicy) {
	for _, policy := range f.policies.list(types.NamespacedName{Namespace: namespace}) {
		policies = append(policies, &policy.RemediationPolicy)
	}
	return policies
}

// Namespace returns a namespace's MachineHealthChecks and records.
func (f *Fleet) Namespace(namespace string) ([]*clusterv1.MachineHealthCheck, []*v1beta1.MachineRemediation) {
	var healthChecks []*clusterv1.MachineHealthCheck
	for _, mhc := range f.healthChecks.inNamespace(namespace) {
		healthChecks = append(healthChecks, &mhc.MachineHealthCheck)
	}
	return healthChecks, f.records.inNamespace(namespace)
}

// Remember takes an object that the API server has just returned, and keeps it.
func (f *Fleet) Remember(object client.Object) {
	object.SetManagedFields(nil)
	switch typed := object.(type) {
	case *clusterv1.Machine:
		trim.Machine(typed)
		f.machines.note(typed, false)
	case *v1beta1.MachineRemediation:
		f.records.note(typed, false)
	case *v1beta1.FleetRemediationPolicy:
		f.FleetPolicies.policies.note(typed, false)
	case *clusterv1.MachineHealthCheck:
		// We write only with the resourceVersion that we read, so the spec is the cached one.
		written := &decode.HealthCheck{MachineHealthCheck: *typed}
		if cached, found, _ := f.healthChecks.informer.GetStore().Get(typed); found {
			written.Expressions, written.UnknownFields = cached.(*decode.HealthCheck).Expressions, cached.(*decode.HealthCheck).UnknownFields
		}
		f.healthChecks.note(written, false)
	}
}

// Forget hides an object that is known to be gone.
func (f *Fleet) Forget(object client.Object) {
	switch typed := object.(type) {
	case *clusterv1.Machine:
		f.machines.note(typed, true)
	case *v1beta1.MachineRemediation:
		f.records.note(typed, true)
	case *v1beta1.FleetRemediationPolicy:
		f.FleetPolicies.policies.note(typed, true)
	}
}
