package world

import (
	"container/heap"
	"sync"
	"time"
)

// timeline is what all Worlds of a Fleet share. It is locked by each step of its agenda, and by each call of an operator.
type timeline struct {
	mu     sync.Mutex
	agenda agenda
	steps  int
	// rescheduled wakes Run when a call has put something on the agenda.
	rescheduled chan struct{}

	Began time.Time
	// Story has a line for each thing that happened.
	Story []string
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

// After puts a step on the agenda. No two share an instant, so goroutines wake in the same order in each run.
func (t *timeline) After(d time.Duration, do func()) {
	t.steps++
	heap.Push(&t.agenda, step{time.Now().Add(d + time.Duration(t.steps)), do})
	select {
	case t.rescheduled <- struct{}{}:
	default:
	}
}

// Every repeats a step for as long as it returns true.
func (t *timeline) Every(d time.Duration, do func() bool) {
	t.After(d, func() {
		if do() {
			t.Every(d, do)
		}
	})
}

// Run works through the agenda until done, which is asked after each step.
func (t *timeline) Run(done func() bool) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for finished := false; !finished; {
		t.mu.Lock()
		wait := time.Until(t.agenda[0].at)
		if wait <= 0 {
			heap.Pop(&t.agenda).(step).do()
			finished = done()
		}
		t.mu.Unlock()
		if wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-t.rescheduled:
			}
		}
	}
}

// Locked runs a function that is no step of the agenda.
func (t *timeline) Locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}
