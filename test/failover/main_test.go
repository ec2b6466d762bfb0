// Package failover tests, beside the built-in controller, what happens while mhc-manager is down.
package failover

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	check = "mhc"
	// after is the shortest that leaves room for the default Lease.
	after = 20 * time.Second
	// longTimeouts outlast any test, and are still shorter than rig.LongAgo.
	longTimeouts = `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 3000}, {type: Ready, status: "False", timeoutSeconds: 3000}]}`
)

var (
	box     *sandbox.Sandbox
	install sync.Once
)

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{NotInstalled: true})
}

// live returns a Cluster with a check, beside other tests and under all admission policies.
func live(t *testing.T, name string, replicas int, parts ...string) (*rig.World, []string) {
	t.Helper()
	t.Parallel()
	w := rig.Live(t, box, name)
	install.Do(func() {
		w.Must(box.Install(t.Context(), "config/default"))
		w.Kubectl("apply", "-k", "config/admission-quiet")
	})
	machines := w.Provision(replicas)
	w.Check(check, append([]string{longTimeouts}, parts...)...)
	return w, machines
}

// start runs a replica of the instance that has the name of the World.
func start(w *rig.World, failoverAfter time.Duration, args ...string) *sandbox.Process {
	w.Helper()
	w.Start(append([]string{"--leader-elect", "--instance=" + w.Key.Name, "--failover-after=" + failoverAfter.String()}, args...)...)
	return w.Operator
}

// startReleased runs the first release, which `make test-upgrade` builds. Without a
// git history today's build stands in for it: with no --failover-after it makes the same claim.
func startReleased(w *rig.World) *sandbox.Process {
	w.Helper()
	binary := os.Getenv("MHC_TEST_RELEASED")
	if binary == "" {
		return start(w, 0)
	}
	operator, err := box.StartOperatorFrom(w.Context(), binary, nil, "--leader-elect", "--instance="+w.Key.Name, "--namespace="+w.Key.Namespace)
	w.Must(err)
	w.Cleanup(operator.Kill)
	return operator
}

func wantLapsing(w *rig.World, failoverAfter time.Duration) {
	w.Helper()
	w.WantTerms(check, "; lapses "+failoverAfter.String()+" after the last renewal of Lease mhc-manager-system/mhc-manager-"+w.Key.Name)
}

// bait gives a Machine a fault that the built-in controller repairs at once, and we do not: its Node's clock is an hour behind.
func bait(w *rig.World, machine string) {
	w.Helper()
	w.SetNode(corev1.NodeReady, corev1.ConditionFalse, rig.LongAgo, machine)
	w.WantSaid(machine, "clock")
}

// guardClaim fails the test if any version of the check lacks a claim, until the returned function is called.
func guardClaim(w *rig.World) (stop func()) {
	w.Helper()
	changes, err := w.Management.Watch(w.Context(), &clusterv1.MachineHealthCheckList{}, client.InNamespace(w.Key.Namespace))
	w.Must(err)
	var wiped atomic.Bool
	go func() {
		for change := range changes.ResultChan() {
			if mhc, ok := change.Object.(*clusterv1.MachineHealthCheck); ok && claim.Of(mhc).Instance == "" {
				wiped.Store(true)
			}
		}
	}()
	return func() {
		w.Helper()
		changes.Stop()
		w.Must(rig.Require(!wiped.Load(), "the built-in controller got the check"))
	}
}

// wantDisabledFor keeps calling the built-in controller to the check, and requires that it could not write at any time.
func wantDisabledFor(w *rig.World, d time.Duration) {
	w.Helper()
	end := w.Now().Add(d)
	w.Await(func() error {
		w.Nudge(check)
		w.Must(rig.Require(w.Admission(check) != rig.Accepted, "the built-in controller may write"))
		return rig.Require(w.Now().After(end), "it is not yet %s", end)
	})
}

// wantBuiltInRepairs waits until the built-in controller has marked a Machine, which it may not do before the claim lapses.
func wantBuiltInRepairs(w *rig.World, machine string, lapse time.Time) {
	w.Helper()
	w.AllowMarks(machine)
	w.Await(func() error {
		w.Nudge(check)
		return rig.Require(!w.MarkedAt(machine).IsZero(), "the built-in controller has not repaired %s", machine)
	})
	w.Must(rig.Require(w.MarkedAt(machine).After(lapse), "%s was marked at %s, and the claim lapses at %s", machine, w.MarkedAt(machine), lapse))
}
