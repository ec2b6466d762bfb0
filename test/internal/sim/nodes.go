package sim

import (
	"context"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/connection"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// nodeWatch feeds the operator's own store with the differences between one look at the Nodes and the next.
type nodeWatch struct {
	store   *connection.Store
	nodes   map[string]*corev1.Node
	version int
	// wakeAt is when the operator last asked to be woken.
	wakeAt time.Time
}

// Restart ends the watch on Nodes, as a kill does.
func (s *Sim) Restart() {
	s.watch = nodeWatch{}
}

func (s *Sim) readNodes(ctx context.Context, fields healthcheck.NodeFields) targets.Workload {
	var list corev1.NodeList
	// An operator that sleeps through its deadline is not running.
	if s.Link != targets.LinkUp || !s.watch.wakeAt.IsZero() && s.Now.Sub(s.watch.wakeAt) > time.Minute {
		s.Restart()
	}
	if s.Link != targets.LinkUp {
		return targets.Workload{Link: s.Link, Reason: v1beta1.ConnectionFailedReason, Message: "The link is cut"}
	} else if err := s.Workload.List(ctx, &list); err != nil {
		return targets.Workload{Link: targets.LinkDown, Reason: v1beta1.ConnectionFailedReason, Message: err.Error()}
	}
	nodes := map[string]*corev1.Node{}
	for _, node := range list.Items {
		fields.Trim(&node)
		nodes[node.Name] = &node
	}
	view := s.watch.see(nodes, s.Now)
	view.ClusterUID = s.ClusterUID
	return view
}

func (w *nodeWatch) see(nodes map[string]*corev1.Node, now time.Time) targets.Workload {
	if w.store == nil {
		w.store, w.nodes, w.version = connection.NewStore(workload.NodeList{Nodes: maps.Clone(nodes), Version: "1"}, now, func() {}), nodes, 1
	}
	tell := func(eventType watch.EventType, node corev1.Node) {
		w.version++
		node.ResourceVersion = strconv.Itoa(w.version)
		w.store.See(eventType, &node, now)
	}
	for name, node := range w.nodes {
		if nodes[name] == nil {
			tell(watch.Deleted, *node)
		}
	}
	for name, node := range nodes {
		if !equality.Semantic.DeepEqual(node, w.nodes[name]) {
			tell(watch.Modified, *node)
		}
	}
	w.nodes = nodes
	view := w.store.View(now)
	view.Watch.Current = false
	return view
}
