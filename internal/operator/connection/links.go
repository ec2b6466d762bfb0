// Package connection keeps a connection to each workload cluster: one Node watch, and a probe.
package connection

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// Up to this size a list costs about as much as a get.
	smallCluster = 100
	maxGets      = 100
	// The watch is given this long before a deadline to prove that it has missed nothing, which spares a list.
	proofLead = 700 * time.Millisecond
	// A list takes about this long for each Node.
	listTime = 100 * time.Microsecond
)

// Links holds the connection to each workload cluster.
type Links struct {
	// Secrets must not read from a cache.
	Secrets client.Reader
	// Configure completes the configuration that a kubeconfig gives.
	Configure func(*rest.Config)
	// Self is the operator's Pod, or nil.
	Self *Pod

	mu    sync.Mutex
	links map[types.NamespacedName]*link
}

func (l *Links) get(key types.NamespacedName) *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.links[key]
}

// Start connects to a Cluster, unless that is done. The connection lasts until Stop, the end of ctx, or a call for other fields.
// It calls notify when one of a Node's fields changes, and when it comes or goes.
func (l *Links) Start(ctx context.Context, key types.NamespacedName, fields healthcheck.NodeFields, notify func()) {
	if k := l.get(key); k != nil && k.fields == fields {
		return
	}
	l.Stop(key)
	ctx, stop := context.WithCancel(ctx)
	k := &link{Links: l, key: key, fields: fields, notify: notify, stop: stop, failed: make(chan error, 1), proofWanted: time.NewTimer(0)}
	k.proofWanted.Stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.links == nil {
		l.links = map[types.NamespacedName]*link{}
	}
	l.links[key] = k
	go k.run(ctx)
}

// Stop ends a Cluster's connection.
func (l *Links) Stop(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if k := l.links[key]; k != nil {
		k.stop()
		delete(l.links, key)
	}
}

// View returns a Cluster's cached Nodes, and a Revision that is the same for as long as they lead to the same decision.
func (l *Links) View(key types.NamespacedName) (targets.Workload, Revision) {
	k := l.get(key)
	if k == nil {
		return targets.Workload{}, Revision{}
	}
	c := k.current()
	if c.store == nil {
		return workload.Down(c.down), Revision{}
	}
	revision := c.revision()
	view := c.store.View(time.Now())
	view.ClusterUID = c.clusterUID
	return view, revision
}

// Up reports whether a Cluster's Nodes are being watched.
func (l *Links) Up(key types.NamespacedName) bool {
	return l.get(key).current().store != nil
}

// Revision can be compared with another.
type Revision struct {
	store   *Store
	changes int
}

// Revision returns that of a View, at less cost.
func (l *Links) Revision(key types.NamespacedName) Revision {
	return l.get(key).current().revision()
}

func (c connection) revision() Revision {
	if c.store == nil {
		return Revision{}
	}
	return Revision{c.store, c.store.progress().changes}
}

// Confirm makes the live reads that needs asks for, and brings a view up to date. If it cannot, the view says so.
func (l *Links) Confirm(ctx context.Context, key types.NamespacedName, view *targets.Workload, needs targets.Needs) {
	k := l.get(key)
	c := k.current()
	if c.store == nil {
		*view = workload.Down(c.down)
		return
	}
	if ConfirmsByName(*view, needs) {
		live, err := c.nodes.Get(ctx, needs.Nodes)
		if k.noteRead(ctx, c, err); err != nil {
			*view = workload.Down(k.current().down)
			return
		}
		// A cache that is wrong about one Node may be wrong about others.
		if !slices.ContainsFunc(needs.Nodes, func(name string) bool { return !trim.SameNode(live[name], view.Nodes[name]) }) {
			view.Confirmed = view.Confirmed.Union(sets.New(needs.Nodes...))
			return
		}
	}
	_, err := c.list(ctx)
	if k.noteRead(ctx, c, err); err != nil {
		*view = workload.Down(k.current().down)
		return
	}
	*view = c.store.View(time.Now())
	view.ClusterUID, view.Listed = c.clusterUID, true
}

// ConfirmsByName reports whether Confirm gets single Nodes, and so keeps a view that is right. Otherwise it lists them.
func ConfirmsByName(view targets.Workload, needs targets.Needs) bool {
	return len(view.Nodes) > smallCluster && areFew(needs)
}

func areFew(needs targets.Needs) bool {
	return !needs.AllNodes && len(needs.Nodes) <= maxGets
}

// ConfirmAgain brings the cache up to date for needs that have been confirmed before, and reports whether it could.
// A large cluster is spared the list if its watch catches up sooner.
func (l *Links) ConfirmAgain(ctx context.Context, key types.NamespacedName, view targets.Workload, needs targets.Needs) bool {
	c, size := l.get(key).current(), len(view.Nodes)
	if c.store != nil && size > smallCluster && !areFew(needs) && c.watchCatchesUp(ctx, time.Duration(size)*listTime) {
		return true
	}
	l.Confirm(ctx, key, &view, needs)
	return view.Link == targets.LinkUp
}

// Prepare tells of a deadline at which a large cluster's Nodes may have to be counted.
func (l *Links) Prepare(key types.NamespacedName, view targets.Workload, deadline time.Time) {
	if k := l.get(key); k != nil && len(view.Nodes) > smallCluster && !deadline.IsZero() {
		k.proofWanted.Reset(time.Until(deadline) - proofLead)
	}
}

// Distrust has the kubeconfig Secret read again at each probe, for as long as it may lead to another cluster.
func (l *Links) Distrust(key types.NamespacedName, distrusted bool) {
	if k := l.get(key); k != nil {
		k.distrusted.Store(distrusted)
	}
}
