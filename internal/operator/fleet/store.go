package fleet

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const groupIndex = "group"

// store is an informer's cache with our own writes laid over it, until it has caught up with them.
type store[T client.Object] struct {
	informer cache.SharedIndexInformer
	// groupOf names the Cluster that an object belongs to, or only its namespace.
	groupOf func(T) types.NamespacedName

	mu      sync.Mutex
	written map[types.NamespacedName]map[string]write[T]
	// last spares a large Cluster's pass the sorting that its forecast has just done.
	last listing[T]
}

// listing is a group's objects at one resourceVersion of the cache.
type listing[T client.Object] struct {
	group   types.NamespacedName
	version string
	objects []T
}

type write[T client.Object] struct {
	object T
	gone   bool
}

func (s *store[T]) indexers() cache.Indexers {
	return cache.Indexers{
		groupIndex: func(object any) ([]string, error) { return []string{s.groupOf(object.(T)).String()}, nil },
	}
}

func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}

func (s *store[T]) note(object T, gone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := s.groupOf(object)
	if s.written == nil {
		s.written = map[types.NamespacedName]map[string]write[T]{}
	}
	if s.written[group] == nil {
		s.written[group] = map[string]write[T]{}
	}
	s.written[group][object.GetName()], s.last = write[T]{object, gone}, listing[T]{}
}

// list returns a group's objects by name. They are shared with the cache.
func (s *store[T]) list(group types.NamespacedName) []T {
	// Another list, which sees a newer cache, must not drop a write that this one still needs.
	s.mu.Lock()
	defer s.mu.Unlock()
	// Read first: the objects are then at least as new as this version.
	caughtUpTo := s.informer.GetIndexer().LastStoreSyncResourceVersion()
	if caughtUpTo == "" || caughtUpTo != s.last.version || group != s.last.group {
		s.last = listing[T]{group, caughtUpTo, s.merge(group, caughtUpTo)}
	}
	return slices.Clone(s.last.objects)
}

// merge lays our writes over the cache, and drops those that it has caught up with.
func (s *store[T]) merge(group types.NamespacedName, caughtUpTo string) []T {
	cached, _ := s.informer.GetIndexer().ByIndex(groupIndex, group.String())
	objects := make([]T, 0, len(cached))

	written := s.written[group]
	hidden := map[string]bool{}
	for _, item := range cached {
		object := item.(T)
		switch ours, found := written[object.GetName()]; {
		case !found:
		// An object that a finalizer keeps comes back with its deletionTimestamp.
		case ours.gone && ours.object.GetUID() == object.GetUID() && (object.GetDeletionTimestamp() == nil || ours.object.GetDeletionTimestamp() != nil):
			hidden[object.GetName()] = true
			continue
		case !atLeast(object.GetResourceVersion(), ours.object.GetResourceVersion()):
			hidden[object.GetName()] = true
			continue
		default:
			delete(written, object.GetName())
		}
		objects = append(objects, object)
	}
	for name, ours := range written {
		if !hidden[name] && atLeast(caughtUpTo, ours.object.GetResourceVersion()) {
			delete(written, name)
		} else if !ours.gone {
			objects = append(objects, ours.object)
		}
	}
	if len(written) == 0 {
		delete(s.written, group)
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

// cached returns all objects in no order, without our latest writes.
func (s *store[T]) cached() []T {
	items := s.informer.GetStore().List()
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}

// inNamespace returns those of a namespace by name.
func (s *store[T]) inNamespace(namespace string) []T {
	objects := slices.DeleteFunc(s.cached(), func(object T) bool { return object.GetNamespace() != namespace })
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

// onChange calls notify for each object that is added, deleted, or updated in a way that same does not excuse.
func (s *store[T]) onChange(same func(before, after T) bool, notify func(types.NamespacedName)) error {
	_, err := s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { notify(s.groupOf(object.(T))) },
		UpdateFunc: func(before, after any) {
			if same == nil || !same(before.(T), after.(T)) {
				notify(s.groupOf(before.(T)))
				notify(s.groupOf(after.(T)))
			}
		},
		DeleteFunc: func(object any) {
			if typed, ok := s.deleted(object); ok {
				notify(s.groupOf(typed))
			}
		},
	})
	return err
}

// deleted returns the object of a deletion, also of one that the watch missed.
func (s *store[T]) deleted(object any) (T, bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	typed, ok := object.(T)
	return typed, ok
}
