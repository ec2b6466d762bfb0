// Package world is what surrounds the operator in the simulation: two API servers, hosts, owners, remediators
// and people. It knows what is really true of each host. It runs in a testing/synctest bubble, and imports nothing of the operator.
package world

import (
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterName is that of every Cluster. Each has a namespace of its own.
const ClusterName = "demo"

// World is one Cluster, and its namespace of the management cluster.
type World struct {
	*timeline
	Fleet             *Fleet
	Namespace         string
	Setup             Setup
	Management, Nodes *Store
	Hosts             []*Host
	Pools             []*Pool
	Requests          []*Request
	Faults            Faults
	// Instance is the one whose scope has the Cluster.
	Instance *Instance
	// OnWrite sees each write of the operator. before is nil for a new object, and after for a deleted one.
	OnWrite func(call Call, before, after client.Object)
	// Calls counts the operator's, by verb and kind.
	Calls map[string]int
	// ReadAt is when it last read each kind.
	ReadAt map[string]time.Time

	// strangers are the Nodes of the cluster that a wrong kubeconfig leads to.
	strangers   *Store
	cutZones    map[string]int
	core        coreManager
	reconciling bool
	// passing counts the faults that are still to end.
	passing int
	// traps go off when the operator's next slow call begins.
	traps []func()
}

func (f *Fleet) newWorld(namespace string, setup Setup) *World {
	w := &World{timeline: f.timeline, Fleet: f, Namespace: namespace, Setup: setup, cutZones: map[string]int{}, Calls: map[string]int{}, ReadAt: map[string]time.Time{}}
	w.Management, w.Nodes, w.strangers = newStore(w, "management", f.Policies.version), newStore(w, "workload."+namespace, new(0)), newStore(w, "stranger."+namespace, new(0))
	w.build()
	return w
}

// Tell adds a line to the story.
func (w *World) Tell(format string, args ...any) {
	if len(w.Fleet.Setup.Clusters) > 1 {
		format = w.Namespace + ": " + format
	}
	w.Fleet.Tell(format, args...)
}

// changed has Cluster API's controllers and the remediators look at everything, a moment later.
func (w *World) changed() {
	if w.reconciling {
		return
	}
	w.reconciling = true
	w.After(700*time.Millisecond, func() {
		w.reconciling = false
		if !w.ClusterPaused() && !w.core.down {
			w.resumeMachines()
			w.linkNodes()
			w.runOwners()
			w.runRemediators()
		}
	})
}
