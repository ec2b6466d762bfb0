package fleet

import (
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
