package connection

import (
	"cmp"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// A heartbeat is stored in whole seconds, and takes a moment to arrive.
	clockTolerance = 2 * time.Second
	// An offset is remembered from this size on, so that a late heartbeat causes no write.
	rememberedOffset = 10 * time.Second
	// So many are kept of each condition.
	maxTransitions = 16
	// The deletion of a Node is forgotten after this long. By then a timer has it.
	deletionMemory = time.Hour
	// A proof that nothing was missed is good for this long.
	proofLasts = time.Second
)

// Store is one unbroken view of a cluster's Nodes. It times each change as it arrives, because a Node's own clock may be wrong.
type Store struct {
	notify func()

	mu    sync.Mutex
	nodes map[string]*corev1.Node
	watch targets.NodeWatch
	// arrived is when each Node's version came, unless that was with the first list.
	arrived map[string]time.Time
	// Once the maps are lent, they are copied before they change.
	lent bool
	// changes counts those that a decision can see.
	changes int
	// version is the resourceVersion up to which nothing is missing, and listed that of the last list.
	version, listed string
	// currentAt is the last instant up to which nothing is known to be missing, and heardAt that of the last watch event.
	currentAt, heardAt time.Time
	awaited            []proof
}

// proof is the cluster's resourceVersion at an instant.
type proof struct {
	version string
	at      time.Time
}

// NewStore takes over a list that was asked for at an instant. notify is called when a field changes that a decision reads.
func NewStore(list workload.NodeList, at time.Time, notify func()) *Store {
	return &Store{
		notify: notify, nodes: list.Nodes, arrived: map[string]time.Time{}, version: list.Version, listed: list.Version, currentAt: at, heardAt: at,
		watch: targets.NodeWatch{Since: at, Histories: map[string]targets.NodeHistory{}},
	}
}

// View returns the Nodes in maps that never change.
func (s *Store) View(now time.Time) targets.Workload {
	s.mu.Lock()
	defer s.mu.Unlock()
	watch := s.watch
	s.lent, watch.Current = true, now.Sub(s.currentAt) <= proofLasts
	return targets.Workload{Link: targets.LinkUp, Nodes: s.nodes, Watch: &watch}
}

func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}

// See takes a watch event, whose Node is trimmed.
func (s *Store) See(eventType watch.EventType, node *corev1.Node, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.heardAt = now; s.watch.Silent {
		s.watch.Silent = false
		s.notify()
	}
	// A list has overtaken it.
	if atLeast(s.listed, node.ResourceVersion) {
		return
	}
	switch eventType {
	case watch.Added, watch.Modified:
		s.put(node, true, now)
	case watch.Deleted:
		s.delete(node.Name, now)
	default:
	}
	s.advance(cmp.Or(node.ResourceVersion, s.version))
}

func (s *Store) advance(version string) {
	s.version = version
	for len(s.awaited) > 0 && atLeast(version, s.awaited[0].version) {
		if s.awaited[0].at.After(s.currentAt) {
			s.currentAt = s.awaited[0].at
		}
		s.awaited = s.awaited[1:]
	}
}

// expect notes how far the cluster had come at an instant. Once the watch is there too, it has missed nothing until then.
func (s *Store) expect(p proof) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited = append(s.awaited[max(len(s.awaited)-3, 0):], p)
	s.advance(s.version)
}

// hasMoreThan reports whether a list lacks one of its Nodes.
func (s *Store) hasMoreThan(list workload.NodeList) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.nodes {
		if list.Nodes[name] == nil {
			return true
		}
	}
	return false
}

// merge takes a list that was asked for when the store had come as far as before. It reports whether the watch had missed anything.
func (s *Store) merge(list workload.NodeList, before proof, now time.Time) (missed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// After a restore of etcd, or where versions cannot be compared, only the list counts.
	rewound, changes := !atLeast(list.Version, before.version), s.changes
	overtaken := func(node *corev1.Node) bool {
		return !rewound && node != nil && !atLeast(list.Version, node.ResourceVersion)
	}
	for name, node := range list.Nodes {
		cached := s.nodes[name]
		deletedSince := cached == nil && s.watch.Histories[name].Deleted.After(before.at) && !atLeast(list.Version, s.version)
		if !overtaken(cached) && !deletedSince && (cached == nil || cached.ResourceVersion != node.ResourceVersion) {
			s.put(node, false, now)
		}
	}
	for name, cached := range s.nodes {
		if list.Nodes[name] == nil && !overtaken(cached) {
			s.delete(name, now)
		}
	}
	if s.listed, s.currentAt = list.Version, now; rewound || !atLeast(s.version, list.Version) {
		s.advance(list.Version)
	}
	return s.changes > changes
}

func (s *Store) own() {
	if s.lent {
		s.nodes, s.watch.Histories, s.lent = maps.Clone(s.nodes), maps.Clone(s.watch.Histories), false
	}
}

// put stores a Node. next is true when no version of it can have been missed.
func (s *Store) put(node *corev1.Node, next bool, now time.Time) {
	s.own()
	cached, before := s.nodes[node.Name], s.watch.Histories[node.Name]
	history := historyWith(before, cached, node, next, cmp.Or(s.arrived[node.Name], s.watch.Since), now)
	s.nodes[node.Name], s.arrived[node.Name] = node, now
	if cached == nil || !trim.SameNode(cached, node) || history.Behind != before.Behind {
		s.watch.Histories[node.Name] = history
		s.changes++
		s.notify()
	}
}

func (s *Store) delete(name string, now time.Time) {
	s.own()
	delete(s.nodes, name)
	delete(s.arrived, name)
	maps.DeleteFunc(s.watch.Histories, func(name string, h targets.NodeHistory) bool {
		return now.Sub(h.Deleted) > deletionMemory && s.nodes[name] == nil
	})
	s.watch.Histories[name] = targets.NodeHistory{Deleted: now}
	s.changes++
	s.notify()
}

// progress is how far a Store has come.
type progress struct {
	version            string
	changes            int
	currentAt, heardAt time.Time
	silent             bool
}

func (s *Store) progress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return progress{s.version, s.changes, s.currentAt, s.heardAt, s.watch.Silent}
}

func (s *Store) noteSilence() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch.Silent = true
	s.notify()
}
