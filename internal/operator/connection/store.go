package connection

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// nodeStore takes a reflector's events directly. An informer would pass each heartbeat
// through two more queues, and a decision would have to copy its cache.
type nodeStore struct {
	fields healthcheck.NodeFields
	notify func()

	mu sync.Mutex
	// nodes is nil until the first list. Once lent, it is copied before it changes.
	nodes map[string]*corev1.Node
	lent  bool
}

var _ cache.TransformingStore = (*nodeStore)(nil)

// view returns a map that never changes, or nil.
func (s *nodeStore) view() map[string]*corev1.Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent = true
	return s.nodes
}

func (s *nodeStore) change(edit func()) {
	if s.lent {
		s.nodes, s.lent = maps.Clone(s.nodes), false
	}
	edit()
	s.notify()
}

func (s *nodeStore) Add(object any) error { return s.Update(object) }

func (s *nodeStore) Update(object any) error {
	node := object.(*corev1.Node)
	s.fields.Trim(node)
	s.mu.Lock()
	defer s.mu.Unlock()
	if stored := s.nodes[node.Name]; stored == nil || !trim.SameNode(stored, node) {
		s.change(func() { s.nodes[node.Name] = node })
	}
	return nil
}

func (s *nodeStore) Delete(object any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.change(func() { delete(s.nodes, object.(*corev1.Node).Name) })
	return nil
}

func (s *nodeStore) Replace(objects []any, _ string) error {
	nodes := make(map[string]*corev1.Node, len(objects))
	for _, object := range objects {
		node := object.(*corev1.Node)
		nodes[node.Name] = node
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes, s.lent = nodes, false
	s.notify()
	return nil
}

func (s *nodeStore) Resync() error { return nil }

// Transformer trims the Nodes of a first list as they arrive.
func (s *nodeStore) Transformer() cache.TransformFunc { return trim.With(s.fields.Trim) }
