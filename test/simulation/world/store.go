package world

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds that the stores hold. Pools, templates and requests are unstructured, and go by their own.
const (
	ClusterKind = "Cluster"
	MachineKind = "Machine"
	CheckKind   = "MachineHealthCheck"
	PolicyKind  = "RemediationPolicy"
	FleetKind   = "FleetRemediationPolicy"
	RecordKind  = "MachineRemediation"
	nodeKind    = "Node"
	secretKind  = "Secret"
)

// Store is the storage of an API server. An object in it never changes: a write replaces it.
type Store struct {
	timeline *timeline
	// world is nil for the objects that have no namespace.
	world *World
	name  string
	// version is shared by the stores of one server.
	version *int
	objects map[string]map[string]client.Object
	// log has every change, for a watch that starts in the past or lags.
	log      map[string][]change
	watchers []*watcher
	// lagging holds back all watch events while it is above 0.
	lagging int
}

type change struct {
	version int
	event   watch.Event
}

func newStore(w *World, name string, version *int) *Store {
	return &Store{timeline: w.timeline, world: w, name: name, version: version, objects: map[string]map[string]client.Object{}, log: map[string][]change{}}
}

// KindOf returns the kind of an object, or of a list's items.
func KindOf(object runtime.Object) string {
	switch object.(type) {
	case runtime.Unstructured, *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return strings.TrimSuffix(object.GetObjectKind().GroupVersionKind().Kind, "List")
	}
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List")
}

// Get returns nil for an object that does not exist.
func (s *Store) Get(kind, name string) client.Object {
	return s.objects[kind][name]
}

// All returns the objects of a kind by name.
func (s *Store) All(kind string) []client.Object {
	return slices.SortedFunc(maps.Values(s.objects[kind]), func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// Get returns an object of a typed kind, or nil.
func Get[T any](s *Store, name string) *T {
	object, _ := any(s.Get(reflect.TypeFor[T]().Name(), name)).(*T)
	return object
}

// All returns the objects of a typed kind by name.
func All[T any](s *Store) []*T {
	var all []*T
	for _, object := range s.All(reflect.TypeFor[T]().Name()) {
		all = append(all, any(object).(*T))
	}
	return all
}

// put takes an object over. One that is being deleted goes with its last finalizer.
func (s *Store) put(object client.Object) {
	kind, eventType := KindOf(object), watch.Modified
	if *s.version++; object.GetUID() == "" {
		eventType = watch.Added
		object.SetUID(types.UID(fmt.Sprint("uid-", *s.version)))
		object.SetGeneration(1)
		object.SetCreationTimestamp(stamp(0))
	}
	if kind != nodeKind && kind != FleetKind {
		object.SetNamespace(s.world.Namespace)
	}
	object.SetResourceVersion(strconv.Itoa(*s.version))
	if s.objects[kind] == nil {
		s.objects[kind] = map[string]client.Object{}
	}
	if s.objects[kind][object.GetName()] = object; object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		eventType = watch.Deleted
		delete(s.objects[kind], object.GetName())
	}
	s.log[kind] = append(s.log[kind], change{*s.version, watch.Event{Type: eventType, Object: object}})
	s.deliverSoon()
	if kind != CheckKind && kind != RecordKind && kind != PolicyKind && kind != FleetKind {
		s.world.changed()
	}
}

// edit does nothing to an object that does not exist.
func edit[T client.Object](s *Store, kind, name string, change func(T)) {
	if stored := s.Get(kind, name); stored != nil {
		edited := stored.DeepCopyObject().(T)
		change(edited)
		s.put(edited)
	}
}

func (s *Store) remove(kind, name string) {
	edit(s, kind, name, func(object client.Object) {
		if object.GetDeletionTimestamp() == nil {
			object.SetDeletionTimestamp(new(stamp(0)))
			object.SetGeneration(object.GetGeneration() + 1)
		}
	})
}

func (s *Store) setFinalizers(kind, name string, finalizers ...string) {
	edit(s, kind, name, func(object client.Object) { object.SetFinalizers(finalizers) })
}

// stamp is the time as a clock with a skew writes it.
func stamp(skew time.Duration) metav1.Time {
	return metav1.NewTime(time.Now().Add(skew).Truncate(time.Second))
}

// stream is a watch.Interface that gets one event a step.
type stream struct {
	events  chan watch.Event
	stopped atomic.Bool
}

func newStream() *stream { return &stream{events: make(chan watch.Event, 1)} }

func (s *stream) ResultChan() <-chan watch.Event { return s.events }
func (s *stream) Stop()                          { s.stopped.Store(true) }

// watcher feeds a stream from one Store.
type watcher struct {
	*stream
	kind string
	next int
	due  bool
	// convert gives the watcher its own copy.
	convert func(client.Object) runtime.Object
}

func (s *Store) watch(into *stream, kind, afterVersion string, convert func(client.Object) runtime.Object) *stream {
	version, _ := strconv.Atoi(afterVersion)
	next, _ := slices.BinarySearchFunc(s.log[kind], version+1, func(c change, version int) int { return c.version - version })
	v := &watcher{stream: into, kind: kind, next: next, convert: convert}
	s.watchers = append(slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other.stopped.Load() }), v)
	s.deliverSoon()
	return into
}

func (s *Store) deliverSoon() {
	for _, v := range s.watchers {
		if !v.due && s.lagging == 0 && v.next < len(s.log[v.kind]) && !v.stopped.Load() {
			v.due = true
			s.timeline.After(2*time.Millisecond, func() { s.deliver(v) })
		}
	}
}

func (s *Store) deliver(v *watcher) {
	if v.due = false; s.lagging == 0 && len(v.events) == 0 && !v.stopped.Load() {
		event := s.log[v.kind][v.next].event
		v.events <- watch.Event{Type: event.Type, Object: v.convert(event.Object.(client.Object))}
		v.next++
	}
	s.deliverSoon()
}

// bookmark tells each Node watch that is up to date how far the store has come.
func (s *Store) bookmark() {
	*s.version++
	for _, v := range s.watchers {
		if s.lagging == 0 && v.next == len(s.log[v.kind]) && len(v.events) == 0 && !v.stopped.Load() {
			v.events <- watch.Event{Type: watch.Bookmark, Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: strconv.Itoa(*s.version)}}}
		}
	}
}

func (s *Store) breakWatches() {
	for _, v := range s.watchers {
		if !v.stopped.Swap(true) {
			close(v.events)
		}
	}
}

// Watch returns the changes to a kind from now on.
func (s *Store) Watch(kind string) watch.Interface {
	return s.watch(newStream(), kind, strconv.Itoa(*s.version), func(object client.Object) runtime.Object { return object })
}
