// Package rig lets a test set up one Cluster by hand and state what must come of it. The
// same test runs against the real binary on a real API server, and on a fake clock.
package rig

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/internal/sim"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// patience bounds every wait. It is long because tests share two busy cores; a passing test never uses it up.
const patience = 2 * time.Minute

// Main runs a package's tests in one sandbox. With -short there is none, and only the tests on the fake clock run.
func Main(m *testing.M, box **sandbox.Sandbox, options sandbox.Options) {
	if flag.Parse(); testing.Short() {
		os.Exit(m.Run())
	}
	ctx, stop := sandbox.Interruptible()
	started, err := sandbox.Start(ctx, options)
	if err != nil {
		fmt.Fprintln(os.Stderr, "The sandbox did not start:", err)
		os.Exit(1)
	}
	*box = started
	done := make(chan int)
	go func() { done <- m.Run() }()
	code := 130
	select {
	case code = <-done:
	case <-ctx.Done():
	}
	started.Stop()
	stop()
	os.Exit(code)
}

// World is one namespace with one Cluster. When the test ends, any mark or request that it did not expect fails it.
type World struct {
	*testing.T
	Management, Workload client.WithWatch
	Key                  client.ObjectKey
	// Box is nil on the fake clock, and Sim is nil on a real API server.
	Box      *sandbox.Sandbox
	Sim      *sim.Sim
	Operator *sandbox.Process
	// OperatorConfig is how the next operator reaches the management cluster. Nil is directly.
	OperatorConfig *rest.Config

	running, live bool
	link          *Link
	watcher       *watcher
}

var worlds atomic.Int32

// Both runs a scenario on the fake clock and on a real API server.
func Both(t *testing.T, box *sandbox.Sandbox, scenario func(*World)) {
	t.Helper()
	t.Parallel()
	t.Run("fake clock", func(t *testing.T) { scenario(Fake(t)) })
	if !testing.Short() {
		t.Run("API server", func(t *testing.T) { scenario(Real(t, box)) })
	}
}

// Fake returns a World on a fake clock, in which time passes only while the test waits.
func Fake(t *testing.T) *World {
	s := sim.New(time.Now())
	w := &World{T: t, Sim: s, Management: s.Management, Workload: s.Workload, Key: client.ObjectKey{Namespace: "fake", Name: "demo"}}
	w.watch()
	w.CreateCluster(nil)
	return w
}

// NeedsTools leaves a test out of `make test-unit`, which builds no server or tool. In any other run a missing one fails it.
func NeedsTools(t *testing.T) {
	if testing.Short() {
		t.SkipNow()
	}
}

// Real returns a World in a new namespace, where Cluster API's webhooks run and its controllers do not.
func Real(t *testing.T, box *sandbox.Sandbox) *World {
	NeedsTools(t)
	w := In(t, box, client.ObjectKey{Namespace: fmt.Sprint("w", worlds.Add(1)), Name: "demo"})
	w.Must(w.Management.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Key.Namespace}}))
	w.CreateCluster(box.Workload.Config)
	return w
}

// In returns a World around a Cluster that the test creates itself.
func In(t *testing.T, box *sandbox.Sandbox, cluster client.ObjectKey) *World {
	w := &World{T: t, Box: box, Management: box.Management, Workload: box.Workload, Key: cluster}
	w.watch()
	return w
}

// Sibling returns a second Cluster in the same namespace, and so under the same operator.
func (w *World) Sibling(name string) *World {
	other := In(w.T, w.Box, client.ObjectKey{Namespace: w.Key.Namespace, Name: name})
	other.CreateCluster(w.Box.Workload.Config)
	return other
}

// Unwatched returns a World for another Cluster of the namespace, which will have no Machines to watch.
func (w *World) Unwatched(name string) *World {
	return &World{T: w.T, Box: w.Box, Management: w.Management, Workload: w.Workload, Key: client.ObjectKey{Namespace: w.Key.Namespace, Name: name}}
}

// Must ends the test on an error.
func (w *World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Now returns the operator's time.
func (w *World) Now() time.Time {
	if w.Sim != nil {
		return w.Sim.Now
	}
	return time.Now()
}

// Start runs an operator for the World's namespace.
func (w *World) Start(args ...string) {
	w.Helper()
	if w.running = true; w.Sim != nil {
		return
	}
	operator, err := w.Box.StartOperator(w.Context(), w.OperatorConfig, append([]string{"--namespace=" + w.Key.Namespace}, args...)...)
	w.Must(err)
	w.Operator = operator
	w.Cleanup(func() {
		operator.Kill()
		log := operator.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			w.Errorf("the operator raced or panicked:\n%s", log)
		} else if w.Failed() && log != "" {
			w.Logf("the end of the operator's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
}

// Kill ends the operator with SIGKILL.
func (w *World) Kill() {
	if w.running = false; w.Sim == nil {
		w.Operator.Kill()
	} else {
		w.Sim.Restart()
	}
}

// Await waits until check returns nil.
func (w *World) Await(check func() error) {
	w.Helper()
	w.await(check, time.Time{})
}

// Reach waits until the operator's clock shows a time.
func (w *World) Reach(instant time.Time) {
	w.Helper()
	w.await(func() error { return Require(!w.Now().Before(instant), "it is not yet %s", instant) }, instant)
}

// Pass lets time go by on the fake clock, with a pass at each wake time. With each, it makes one every 10 s, after calling that.
func (w *World) Pass(d time.Duration, each ...func()) {
	w.Helper()
	for end := w.Sim.Now.Add(d); ; {
		next := end
		for _, f := range each {
			f()
			next = w.Sim.Now.Add(min(10*time.Second, end.Sub(w.Sim.Now)))
		}
		if w.running {
			plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
			if w.Must(err); !plan.WakeAt.IsZero() && plan.WakeAt.Before(next) {
				next = plan.WakeAt
			}
		}
		if !w.Sim.Now.Before(end) {
			return
		}
		w.Sim.Now = next
	}
}

func (w *World) await(check func() error, alarm time.Time) {
	w.Helper()
	if w.Sim == nil {
		w.Must(sandbox.Await(w.Context(), patience, check))
		return
	}
	for end := w.Sim.Now.Add(patience); ; {
		next := alarm
		if w.running {
			plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
			w.Must(err)
			if !plan.WakeAt.IsZero() && (next.IsZero() || plan.WakeAt.Before(next)) {
				next = plan.WakeAt
			}
		}
		err := check()
		if err == nil {
			return
		}
		if next.IsZero() || next.After(end) {
			w.Fatal(err)
		}
		w.Sim.Now = next
	}
}

// Require returns an error unless ok.
func Require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Contains returns an error unless text has all the words.
func Contains(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is not in:\n%s", word, text)
		}
	}
	return nil
}

// Size returns the number in an environment variable, by which a long target enlarges a test.
func Size(t *testing.T, variable string, otherwise int) int {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		return otherwise
	}
	size, err := strconv.Atoi(value)
	if err != nil {
		t.Fatalf("%s must be a number: %v", variable, err)
	}
	return size
}
