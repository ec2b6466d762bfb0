package rig

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// watcher sees every version of every Machine and request, so that a wrong mark cannot be withdrawn unseen.
type watcher struct {
	mu       sync.Mutex
	marked   map[string]time.Time
	requests map[string][]types.UID
	// allowedRequests is the number of requests that a Machine may have had.
	allowedRequests map[string]int
	allowedMarks    map[string]bool
	listeners       []func(client.Object)
}

// IsMarked reports whether an owner would delete the Machine.
func IsMarked(machine *clusterv1.Machine) bool {
	return meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) &&
		meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
}

func (w *World) see(object client.Object) {
	w.note(object)
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	for _, listener := range w.watcher.listeners {
		listener(object)
	}
}

func (w *World) note(object client.Object) {
	v := w.watcher
	v.mu.Lock()
	defer v.mu.Unlock()
	name := object.GetName()
	switch typed := object.(type) {
	case *clusterv1.Machine:
		if IsMarked(typed) && v.marked[name].IsZero() {
			v.marked[name] = w.Now()
		}
	case *unstructured.Unstructured:
		if !slices.Contains(v.requests[name], typed.GetUID()) {
			v.requests[name] = append(v.requests[name], typed.GetUID())
		}
	}
}

func (w *World) watch() {
	v := &watcher{marked: map[string]time.Time{}, requests: map[string][]types.UID{}, allowedRequests: map[string]int{}, allowedMarks: map[string]bool{}}
	w.watcher = v
	ctx, stop := context.WithCancel(context.Background())
	w.Cleanup(func() {
		defer stop()
		var machines clusterv1.MachineList
		requests := requestList(RequestKind)
		for _, list := range []client.ObjectList{&machines, requests} {
			if w.Management.List(ctx, list, w.ofCluster()...) == nil {
				_ = meta.EachListItem(list, func(item runtime.Object) error { w.note(item.(client.Object)); return nil })
			}
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		v.listeners = nil
		for name := range v.marked {
			if !v.allowedMarks[name] && !v.allowedMarks[Any] {
				w.Errorf("Machine %s was wrongly marked", name)
			}
		}
		for name, made := range v.requests {
			if allowed := max(v.allowedRequests[name], v.allowedRequests[Any]); len(made) > allowed {
				w.Errorf("Machine %s had %d requests, and should have had at most %d", name, len(made), allowed)
			}
		}
	})
	if w.Sim != nil {
		w.Sim.OnWrite = w.see
		return
	}
	w.Follow(ctx, &clusterv1.MachineList{}, &clusterv1.Machine{}, w.see)
	w.Follow(ctx, requestList(RequestKind), &unstructured.Unstructured{}, w.see)
}

// Follow calls see, in order, with every version of the Cluster's objects of one kind.
func (w *World) Follow(ctx context.Context, empty client.ObjectList, example client.Object, see func(client.Object)) {
	options := func(raw metav1.ListOptions) []client.ListOption {
		return append(w.ofCluster(), &client.ListOptions{Raw: &raw})
	}
	handle := func(object any) { see(object.(client.Object)) }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: example,
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: handle, UpdateFunc: func(_, after any) { handle(after) }},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
				list := empty.DeepCopyObject().(client.ObjectList)
				return list, w.Management.List(ctx, list, options(raw)...)
			},
			WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
				return w.Management.Watch(ctx, empty.DeepCopyObject().(client.ObjectList), options(raw)...)
			},
		},
	})
	go informer.RunWithContext(ctx)
	w.Await(func() error { return Require(informer.HasSynced(), "the watcher is not watching yet") })
}

func (w *World) ofCluster() []client.ListOption {
	return []client.ListOption{client.InNamespace(w.Key.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: w.Key.Name}}
}

func requestList(kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(sandbox.Provider.WithKind(kind + "List"))
	return list
}

// Any stands for every Machine in AllowMarks and AllowRequests.
const Any = "*"

// AllowMarks lets Machines be marked.
func (w *World) AllowMarks(names ...string) {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	for _, name := range names {
		w.watcher.allowedMarks[name] = true
	}
}

// AllowRequests lets Machines have had up to count requests each.
func (w *World) AllowRequests(count int, names ...string) {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	for _, name := range names {
		w.watcher.allowedRequests[name] = max(count, w.watcher.allowedRequests[name])
	}
}

// OnChange calls listener with each later version of a Machine or request.
func (w *World) OnChange(listener func(client.Object)) {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	w.watcher.listeners = append(w.watcher.listeners, listener)
}

// MarkedAt returns when a Machine was first seen marked, or zero.
func (w *World) MarkedAt(name string) time.Time {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	return w.watcher.marked[name]
}

// RequestsMade returns how many requests a Machine has had.
func (w *World) RequestsMade(name string) int {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	return len(w.watcher.requests[name])
}
