package fleet

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// interruptedInformer calls afterRead each time that its index has been read.
type interruptedInformer struct {
	cache.SharedIndexInformer
	index *interruptedIndex
}

type interruptedIndex struct {
	cache.Indexer
	afterRead func()
}

func (i interruptedInformer) GetIndexer() cache.Indexer { return i.index }

func (i *interruptedIndex) ByIndex(name, value string) ([]any, error) {
	defer i.afterRead()
	return i.Indexer.ByIndex(name, value)
}

func TestAListBesideAnotherStillShowsOurWrite(t *testing.T) {
	group := types.NamespacedName{Namespace: "a", Name: "cluster"}
	version := func(v string) *clusterv1.Machine {
		return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "machine", ResourceVersion: v}}
	}
	s := &store[*clusterv1.Machine]{groupOf: func(*clusterv1.Machine) types.NamespacedName { return group }}
	index := &interruptedIndex{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, s.indexers())}
	s.informer = interruptedInformer{index: index}
	if err := index.Add(version("1")); err != nil {
		t.Fatal(err)
	}
	s.note(version("2"), false)
	index.afterRead = func() {
		index.afterRead = func() {}
		if err := index.Update(version("2")); err != nil {
			t.Error(err)
		}
		// The watch has caught up, and another list comes in between unless it is kept out.
		if s.mu.TryLock() {
			s.mu.Unlock()
			s.list(group)
		}
	}
	if got := s.list(group)[0].ResourceVersion; got != "2" {
		t.Errorf("the list has version %s, want the 2 that we wrote", got)
	}
}

func TestARepeatedListMissesNoChange(t *testing.T) {
	s := &store[*clusterv1.Machine]{groupOf: func(m *clusterv1.Machine) types.NamespacedName { return types.NamespacedName{Namespace: m.Namespace} }}
	index := &interruptedIndex{Indexer: cache.NewIndexer(cache.MetaNamespaceKeyFunc, s.indexers())}
	s.informer = interruptedInformer{index: index}
	machine := func(namespace, name, version string) *clusterv1.Machine {
		return &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: version}}
	}
	nothing := func() error { return nil }
	for i, step := range []struct {
		change          func() error
		namespace, want string
		reads           int
	}{
		{func() error { return errors.Join(index.Add(machine("a", "y", "1")), index.Add(machine("b", "z", "2"))) }, "a", "y1", 1},
		{nothing, "a", "y1", 0},
		{nothing, "b", "z2", 1},
		{nothing, "a", "y1", 1},
		{func() error { return index.Add(machine("a", "x", "3")) }, "a", "x3y1", 1},
		{func() error { s.note(machine("a", "y", "4"), false); return nil }, "a", "x3y4", 1},
		{func() error {
			return errors.Join(index.Update(machine("a", "y", "4")), index.Delete(machine("a", "x", "5")))
		}, "a", "y4", 1},
	} {
		reads, got := 0, ""
		index.afterRead = func() { reads++ }
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		listed := s.list(types.NamespacedName{Namespace: step.namespace})
		for _, m := range listed {
			got += m.Name + m.ResourceVersion
		}
		// The list is the caller's own.
		if clear(listed); got != step.want || reads != step.reads {
			t.Errorf("step %d lists %q with %d reads of the cache, want %q with %d", i, got, reads, step.want, step.reads)
		}
	}
}
