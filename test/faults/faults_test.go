// Package faults holds the faults that disturb a whole sandbox, or last long.
package faults

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var box *sandbox.Sandbox

// No core manager runs here, and so no admission policy is needed.
func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{NoCore: true})
}

func TestEitherAPIServerRestarts(t *testing.T) {
	w := rig.Real(t, box)
	w.Machines("a", "b", "well")
	w.Check("mhc")
	w.Start()
	w.WantHealthy("a", "b", "well")
	for machine, server := range map[string]*sandbox.APIServer{"a": box.Workload, "b": box.Management} {
		deadline := w.DownIn(2*time.Second, machine)
		w.Must(server.Restart())
		w.WantMarkedAfter(deadline, machine)
	}
	w.WantCounts("mhc", 3, 1, 1)
	// Only watches that have resumed can see these.
	w.Heal("a")
	w.Machines("new")
	w.WantHealthy("a", "new")
}

// The operator is killed just before, or just after, a random one of its writes.
func TestSIGKILLAtRandomInstantsChangesNoOutcome(t *testing.T) {
	t.Parallel()
	kills := rig.Size(t, "MHC_TEST_KILLS", 20)
	w := rig.Real(t, box)
	management := w.ProxyManagement()
	w.Template()
	w.Policy("p", "pace: {maxInFlight: 2}", "steps: ["+rig.RebootStep(1)+", {type: Owner}]")
	w.Check("mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: Ready, status: "False", timeoutSeconds: 86400}]}`)
	w.Machines("well", "pending", "skipped")
	w.Annotate(rig.Machine, "skipped", "cluster.x-k8s.io/skip-remediation", "")
	w.Down("skipped")
	w.SetNode("Ready", "False", 0, "pending")

	var overshoot atomic.Bool
	open := map[string]bool{}
	w.Follow(w.Context(), &v1beta1.MachineRemediationList{}, &v1beta1.MachineRemediation{}, func(object client.Object) {
		if open[object.GetName()] = true; object.(*v1beta1.MachineRemediation).Spec.Outcome != "" {
			delete(open, object.GetName())
		}
		overshoot.CompareAndSwap(false, len(open) > 2)
	})

	// Three fail at a time. The owner's repair is a healthy Node, and then the next one fails.
	var failing []string
	repaired := 0
	tend := func(refill bool) {
		for i := 0; i < len(failing); i++ {
			if name := failing[i]; rig.IsMarked(w.GetMachine(name)) {
				w.Must(rig.Require(w.RequestsMade(name) == 1, "%s was marked after %d requests", name, w.RequestsMade(name)))
				w.Heal(name)
				failing, repaired, i = append(failing[:i], failing[i+1:]...), repaired+1, i-1
			}
		}
		for refill && len(failing) < 3 {
			name := fmt.Sprint("m", repaired+len(failing))
			w.AllowMarks(name)
			w.AllowRequests(1, name)
			w.Machine(name)
			w.Down(name)
			failing = append(failing, name)
		}
	}
	for range kills {
		var countdown atomic.Int32
		countdown.Store(rand.Int32N(6) + 1)
		var victim atomic.Pointer[sandbox.Process]
		management.Intercept(func(r *http.Request) int {
			if r.Method != http.MethodGet && victim.Load() != nil && countdown.Add(-1) == 0 {
				time.AfterFunc(rand.N(20*time.Millisecond), victim.Load().Kill)
			}
			return 0
		})
		w.Start()
		victim.Store(w.Operator)
		w.Await(func() error {
			tend(true)
			return rig.Require(w.Operator.Exited(), "the operator has not written enough")
		})
	}

	management.Intercept(nil)
	w.Start()
	w.Await(func() error { tend(false); return rig.Require(len(failing) == 0, "%v are not repaired", failing) })
	w.WantCounts("mhc", int32(repaired+2), int32(repaired+1), int32(repaired+1))
	w.Must(rig.Require(!overshoot.Load() && len(w.Records()) == repaired, "overshoot: %t; %d records of %d repairs", overshoot.Load(), len(w.Records()), repaired))
	t.Logf("%d kills, %d repairs", kills, repaired)
}

func TestClustersComeAndGoWithoutALeak(t *testing.T) {
	t.Parallel()
	const batch = 20
	clusters := rig.Size(t, "MHC_TEST_CLUSTERS", 40)
	w := rig.Real(t, box)
	link := w.Link()
	address, profiler := sandbox.FreeAddress(), sandbox.FreeAddress()
	w.Start("--insecure-diagnostics", "--diagnostics-address="+address, "--profiler-address="+profiler)

	cycle := func(round int) {
		var tenants sync.WaitGroup
		for _, name := range rig.Names(fmt.Sprintf("r%dc", round), batch) {
			tenants.Go(func() {
				tenant := w.Unwatched(name)
				// Credentials of its own give each Cluster a connection of its own.
				config := rest.CopyConfig(link.Config)
				config.CAData = append([]byte(name+"\n"), config.CAData...)
				tenant.CreateCluster(config)
				// A Machine that is not healthy gives the Cluster its counters.
				tenant.Machine(name, rig.NoNode)
				tenant.Check(name)
				tenant.WantCheck(name, v1beta1.WorkloadClusterReachableCondition, "True")
				tenant.Delete(rig.Machine, name)
				tenant.Delete(rig.Check, name)
				tenant.Delete(rig.Cluster, name)
				tenant.Delete("Secret", name+"-kubeconfig")
			})
		}
		tenants.Wait()
	}
	type usage struct{ goroutines, series, connections, heap int }
	measure := func() usage {
		_, _ = sandbox.Fetch(w.Context(), http.DefaultClient, "http://"+profiler+"/debug/pprof/heap?gc=1")
		samples := w.Scrape(address)
		u := usage{goroutines: int(samples.Sum("go_goroutines")), connections: link.Connections(), heap: int(samples.Sum("go_memstats_heap_alloc_bytes"))}
		for series := range samples {
			if strings.Contains(series, `"r`) && (strings.Contains(series, "cluster=") || strings.Contains(series, "cluster_name=")) {
				u.series++
			}
		}
		return u
	}
	w.Check("mhc")
	w.WantCheck("mhc", v1beta1.WorkloadClusterReachableCondition, "True")
	before := measure()
	var after usage
	for round := range clusters / batch {
		cycle(round)
	}
	// An idle connection is closed after 90 s. Bounded caches of the libraries fill once, with about 4 MiB.
	w.Await(func() error {
		after = measure()
		return rig.Require(after.series == 0 && after.connections <= 1 && after.goroutines <= before.goroutines+5 && after.heap <= before.heap+6<<20, "from %+v to %+v", before, after)
	})
	t.Logf("%d Clusters: from %+v to %+v", clusters, before, after)
}
