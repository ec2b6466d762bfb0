package envtest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// These are about evidence that grows old, and calls that are slow or fail.

func isCall(method, suffix string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Method == method && strings.HasSuffix(r.URL.Path, suffix) }
}

// readsNodes knows a list and a get: other tests decide the size of the workload cluster, and so which is used.
func readsNodes(r *http.Request) bool {
	query := r.URL.Query()
	return strings.Contains(r.URL.Path, "/nodes") && !query.Has("watch") && !query.Has("fieldSelector")
}

// stall holds the first call that matches until the returned function is called, or its caller gives up.
func stall(p *rig.Proxy, matches func(*http.Request) bool) (arrived <-chan struct{}, release func()) {
	reached, released, first := make(chan struct{}), make(chan struct{}), atomic.Bool{}
	p.Intercept(func(r *http.Request) int {
		if !matches(r) || first.Swap(true) {
			return 0
		}
		// A server notices that its client has gone only once it has read the body.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		close(reached)
		select {
		case <-released:
			return 0
		case <-r.Context().Done():
			return http.StatusGatewayTimeout
		}
	})
	return reached, sync.OnceFunc(func() { close(released) })
}

func awaitCall(w *rig.World, arrived <-chan struct{}) {
	w.Helper()
	w.Await(func() error {
		select {
		case <-arrived:
			return nil
		default:
			return errors.New("the call has not been made")
		}
	})
}

func TestANodeThatRecoversDuringASlowCallIsNotMarked(t *testing.T) {
	t.Parallel()
	for name, call := range map[string][2]string{
		"the read of the Cluster": {http.MethodGet, "/clusters/demo"},
		"the write of the record": {http.MethodPost, "/machineremediations"},
		"the mark itself":         {http.MethodPatch, "/machines/a/status"},
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			management, workload := w.ProxyManagement(), w.ProxyWorkload()
			w.Policy("p", "pace: {maxInFlight: 2}")
			run(w, some("a", "b"))
			deadline := w.DownIn(5*time.Second, "a")
			w.WantSaid("a", "fails at")
			arrived, release := stall(management, isCall(call[0], call[1]))
			defer release()
			w.Must(rig.Require(w.Now().Before(deadline), "the test was too slow to be ready"))
			awaitCall(w, arrived)
			// Only a live read can show the recovery.
			defer workload.Lag()()
			w.Heal("a")
			w.Reach(w.Now().Add(4 * time.Second))
			release()
			w.Annotate(rig.Machine, "b", remediate, "")
			w.WantMarked("b")
			w.WantHealthy("a")
		})
	}
}

func TestAPauseDuringASlowCallWinsThoughOurCacheMissesIt(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]struct {
		toWorkload bool
		matches    func(*http.Request) bool
	}{
		"the read of the Nodes":   {true, readsNodes},
		"the write of the record": {false, isCall(http.MethodPost, "/machineremediations")},
		"the mark itself":         {false, isCall(http.MethodPatch, "/machines/a/status")},
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			management, workload := w.ProxyManagement(), w.ProxyWorkload()
			w.Policy("p", "pace: {maxInFlight: 2}")
			run(w, some("a", "b"))
			deadline := w.DownIn(5*time.Second, "a")
			w.WantSaid("a", "fails at")
			slow := management
			if call.toWorkload {
				slow = workload
			}
			arrived, release := stall(slow, call.matches)
			defer release()
			w.Must(rig.Require(w.Now().Before(deadline), "the test was too slow to be ready"))
			awaitCall(w, arrived)
			// By then the reads beside the slow one have ended.
			w.Reach(w.Now().Add(time.Second))
			catchUp := management.Lag()
			defer catchUp()
			w.Annotate(rig.Check, "mhc", pause, "")
			w.Reach(w.Now().Add(3 * time.Second))
			release()
			w.Reach(w.Now().Add(2 * time.Second))
			catchUp()
			w.WantCheck("mhc", paused, "True/Paused")
			w.Must(rig.Require(w.MarkedAt("a").IsZero(), "the Machine was marked after the pause"))
		})
	}
}

func TestTheBreakerCountsFreshNodesInALargeCluster(t *testing.T) {
	w := onServer(t)
	workload := w.ProxyWorkload()
	for _, name := range rig.Names("spare", 100) {
		w.AddNode(name)
	}
	names := rig.Names("m", 5)
	run(w, names, rig.Limit("2"))
	w.DownIn(8*time.Second, "m0")
	w.WantSaid("m0", "fails at")
	defer workload.Lag()()
	w.Pend(names[1:]...)
	w.WantHeld("m0", healthcheck.HeldByBreaker)
}

func TestADecisionMadeAheadOfItsDeadlineSparesNoLiveRead(t *testing.T) {
	w := onServer(t)
	workload := w.ProxyWorkload()
	// Only a large cluster's Nodes are read by name.
	for _, name := range rig.Names("spare", 100) {
		w.AddNode(name)
	}
	run(w, some("a", "b"))
	deadline := w.DownIn(8*time.Second, "a")
	w.WantSaid("a", "fails at")
	defer workload.Lag()()
	w.Heal("a")
	w.Must(rig.Require(w.Now().Before(deadline), "the test was too slow to be ready"))
	w.Reach(deadline)
	w.Annotate(rig.Machine, "b", remediate, "")
	w.WantMarked("b")
	w.WantHealthy("a")
	w.Must(rig.Require(w.MarkedAt("a").IsZero(), "the Machine was marked after its Node had recovered"))
}

func TestAWithdrawalWaitsForNoReadAndARepairThatCannotBeVerifiedIsHeld(t *testing.T) {
	t.Parallel()
	t.Run("a read fails", func(t *testing.T) {
		w := onServer(t)
		management := w.ProxyManagement()
		run(w, some("recovers", "dead", "c"))
		w.Down("recovers")
		w.WantMarked("recovers")
		management.Intercept(func(r *http.Request) int {
			if strings.HasSuffix(r.URL.Path, "/remediationpolicies") {
				return http.StatusInternalServerError
			}
			return 0
		})
		w.Down("dead")
		w.WantHeld("dead", "ReadFailed", "cannot be read")
		w.WantEvent("mhc", "Warning/RemediationBlocked", "cannot be read")
		w.Heal("recovers")
		w.WantUnmarked("recovers")
		management.Intercept(nil)
		w.WantMarked("dead")
	})
	t.Run("a read hangs", func(t *testing.T) {
		w := onServer(t)
		management := w.ProxyManagement()
		run(w, some("recovers", "dead", "c"))
		w.Down("recovers")
		w.WantMarked("recovers")
		var waiting atomic.Int32
		management.Intercept(func(r *http.Request) int {
			if strings.HasSuffix(r.URL.Path, "/remediationpolicies") {
				waiting.Add(1)
				<-r.Context().Done()
				waiting.Add(100)
			}
			return 0
		})
		w.Down("dead")
		w.Await(func() error { return rig.Require(waiting.Load() > 0, "nothing is read") })
		w.Heal("recovers")
		w.WantUnmarked("recovers")
		w.Must(rig.Require(waiting.Load() == 1, "the withdrawal waited for the read to time out"))
	})
}

func TestAPrunedRecordThatAFinalizerKeepsHoldsNothing(t *testing.T) {
	w := onServer(t)
	w.Machines("old", "newer")
	w.Check("mhc")
	w.Policy("p", "pace: {maxInFlight: 5}")
	w.Start("--history-max-count=1")
	for _, name := range some("old", "newer") {
		w.Down(name)
		w.WantMarked(name)
		w.Edit(rig.Record, w.WantRecord(name, "").Name, "metadata: {finalizers: [audit.example/export]}")
		w.Heal(name)
		w.Reach(w.WantRecord(name, v1beta1.OutcomeRecovered).Spec.FinishedAt.Add(time.Second))
	}
	w.Await(func() error {
		return rig.Require(w.WantRecord("old", v1beta1.OutcomeRecovered).DeletionTimestamp != nil, "not pruned")
	})
	w.Down("old")
	w.WantMarked("old")
	w.WantRecord("old", "")
}

func TestRequestsThatAreRefusedAreNoSignOfAnotherController(t *testing.T) {
	w := onServer(t)
	w.ProxyManagement().Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/hcloudremediations") {
			return http.StatusForbidden
		}
		return 0
	})
	w.Template()
	run(w, some("flaps"), rig.Reboot)
	for range 6 {
		w.Down("flaps")
		w.WantHeld("flaps", healthcheck.HeldByRequest)
		w.Heal("flaps")
		w.WantHealthy("flaps")
		w.WantCounts("mhc", 1, 1, 1)
	}
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/FenceMissing") == 0, "%v", w.Events()))
}

func TestSlowClustersLeaveTheWorkersToOthers(t *testing.T) {
	w := onServer(t)
	slow, tenants := w.Proxy(box.Workload.Config), rig.Names("slow", 3)
	for _, name := range tenants {
		tenant := w.Unwatched(name)
		tenant.CreateCluster(slow.Config)
		tenant.Machine(name)
		tenant.Check(name)
	}
	w.Machines("a")
	w.Check("mhc")
	w.Start("--machinehealthcheck-concurrency=2")
	w.WantHealthy(append(tenants, "a")...)
	var waiting, ended atomic.Int32
	slow.Intercept(func(r *http.Request) int {
		if readsNodes(r) {
			waiting.Add(1)
			<-r.Context().Done()
			ended.Add(1)
		}
		return 0
	})
	w.Down(tenants...)
	w.Await(func() error { return rig.Require(waiting.Load() >= 3, "only %d reads wait", waiting.Load()) })
	w.Down("a")
	w.WantMarked("a")
	w.Must(rig.Require(ended.Load() == 0, "the mark waited for a slow Cluster's read to time out"))
}

func TestRoutineWritesThatKeepFailingBackOff(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	var tries atomic.Int32
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/machines/m") {
			tries.Add(1)
			return http.StatusInternalServerError
		}
		return 0
	})
	w.Machines(append(rig.Names("m", 20), "dead")...)
	w.Check("mhc")
	w.Start("--sync-period=1s")
	w.Await(func() error { return rig.Require(tries.Load() >= 20, "not all were tried") })
	w.Down("dead")
	w.WantMarked("dead")
	began := w.Now()
	w.Reach(began.Add(5 * time.Second))
	// Each is tried again after 10 s, and then after 20.
	w.Must(rig.Require(tries.Load() <= 60, "%d writes to 20 Machines", tries.Load()))
	management.Intercept(nil)
	w.WantHealthy("m19")
}

func TestARenewedTokenIsNoOutage(t *testing.T) {
	w := onServer(t)
	workload := w.Proxy(box.Workload.Config)
	var token atomic.Pointer[string]
	// A token is sent only over TLS, so here the path of the server stands for it.
	use := func(name string) {
		config := rest.CopyConfig(workload.Config)
		config.Host += "/" + name
		w.SetKubeconfig(sandbox.Kubeconfig(config))
		token.Store(&name)
	}
	workload.Intercept(func(r *http.Request) int {
		path, accepted := strings.CutPrefix(r.URL.Path, "/"+*token.Load())
		if r.URL.Path = path; !accepted {
			return http.StatusUnauthorized
		}
		return 0
	})
	use("first")
	w.Policy("p", "breaker: {cooldownSeconds: 3600}")
	run(w, some("a", "b"))
	for _, name := range some("a", "b") {
		use("for-" + name)
		w.Down(name)
		w.WantMarked(name)
	}
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/WorkloadClusterUnreachable") == 0, "%v", w.Events()))
}

func TestAPassDoesNotReadATemplateThatNoRepairNeeds(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a"))
	w.WantPolicy("p", "True")
	var reads atomic.Int32
	management.Intercept(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "remediationtemplates") {
			reads.Add(1)
		}
		return 0
	})
	w.Pend("a")
	w.WantSaid("a", "fails at")
	w.Must(rig.Require(reads.Load() == 0, "the template was read %d times", reads.Load()))
}

func TestAWithdrawalBesideASlowPassIsAnnouncedEvenIfThatEndsFirst(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.WantSaid("a", "handed to")

	var reports, patches atomic.Int32
	withdrawing, nextPass, withdrawn := make(chan struct{}), make(chan struct{}), make(chan struct{})
	await := func(event chan struct{}) {
		select {
		case <-event:
		case <-w.Context().Done():
		}
	}
	management.Intercept(func(request *http.Request) int {
		switch {
		case strings.HasSuffix(request.URL.Path, "/machinehealthchecks/mhc/status") && reports.Add(1) == 1:
			await(withdrawing)
		case strings.HasSuffix(request.URL.Path, "/machines/a/status"):
			switch patches.Add(1) {
			case 1:
				// It takes effect, whether or not the operator still waits for the answer.
				body, _ := io.ReadAll(request.Body)
				*request = *request.WithContext(w.Context())
				request.Body = io.NopCloser(bytes.NewReader(body))
				close(withdrawing)
				await(nextPass)
			case 2:
				close(nextPass)
				await(withdrawn)
			}
		}
		return 0
	})
	w.Pend("b")
	w.Await(func() error { return rig.Require(reports.Load() > 0, "no pass is slow yet") })
	w.Heal("a")
	w.WantUnmarked("a")
	close(withdrawn)
	w.WantEvent("a", "Normal/RemediationWithdrawn")
}
