// Package world is what surrounds the operator in the simulation: two API servers, hosts, owners, remediators
// and people. It knows what is really true of each host. It runs in a testing/synctest bubble, and imports nothing of the operator.
package world

import (
	"container/heap"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Names of the one Cluster.
const (
	Namespace   = "fleet"
	ClusterName = "demo"
)

// World is locked by each step of its agenda, and by each call of the operator.
type World struct {
	mu     sync.Mutex
	agenda agenda
	steps  int
	// rescheduled wakes Run when a call has put something on the agenda.
	rescheduled chan struct{}

	Setup             Setup
	Began             time.Time
	Management, Nodes *Store
	Hosts             []*Host
	Pools             []*Pool
	Requests          []*Request
	Faults            Faults
	Operator          Operator
	// OnWrite sees each write of the operator. before is nil for a new object, and after for a deleted one.
	OnWrite func(call Call, before, after client.Object)
	// Calls counts the operator's, by verb and kind.
	Calls map[string]int
	// ReadAt is when it last read each kind.
	ReadAt map[string]time.Time
	// Story has a line for each thing that happened.
	Story []string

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

// Operator is the process under test.
type Operator interface {
	Start()
	Kill()
}

type step struct {
	at time.Time
	do func()
}

type agenda []step

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].at.Before(a[j].at) }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(s any)        { *a = append(*a, s.(step)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// New returns a healthy Cluster, whose operator has not started.
func New(setup Setup) *World {
	w := &World{Setup: setup, Began: time.Now(), rescheduled: make(chan struct{}, 1), cutZones: map[string]int{}, Calls: map[string]int{}, ReadAt: map[string]time.Time{}}
	w.Management, w.Nodes, w.strangers = newStore(w, "management"), newStore(w, "workload"), newStore(w, "stranger")
	w.build()
	w.Story = nil
	return w
}

// After puts a step on the agenda. No two share an instant, so goroutines wake in the same order in each run.
func (w *World) After(d time.Duration, do func()) {
	w.steps++
	heap.Push(&w.agenda, step{time.Now().Add(d + time.Duration(w.steps)), do})
	select {
	case w.rescheduled <- struct{}{}:
	default:
	}
}

// Every repeats a step for as long as it returns true.
func (w *World) Every(d time.Duration, do func() bool) {
	w.After(d, func() {
		if do() {
			w.Every(d, do)
		}
	})
}

// Run works through the agenda until done, which is asked after each step.
func (w *World) Run(done func() bool) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for finished := false; !finished; {
		w.mu.Lock()
		wait := time.Until(w.agenda[0].at)
		if wait <= 0 {
			heap.Pop(&w.agenda).(step).do()
			finished = done()
		}
		w.mu.Unlock()
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-w.rescheduled:
			}
		}
	}
}

// Locked runs a function that is no step of the agenda.
func (w *World) Locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// Tell adds a line to the story.
func (w *World) Tell(format string, args ...any) {
	w.Story = append(w.Story, fmt.Sprintf("%9.1fs  ", time.Since(w.Began).Seconds())+fmt.Sprintf(format, args...))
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
			w.linkNodes()
			w.runOwners()
			w.runRemediators()
		}
	})
}
