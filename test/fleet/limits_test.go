package fleet

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestTwoInstancesShareOneLimitThroughAKill(t *testing.T) {
	one, policy := onServer(t)
	two := rig.Real(t, box)
	one.FleetPolicy(policy, "limits: {maxInFlight: 2}")
	worlds := map[string]*rig.World{"a": one, "b": one.Sibling("b"), "c": two, "d": two.Sibling("d")}
	for name, w := range worlds {
		member(w, policy, name)
	}
	marked := follow(worlds["a"], worlds["b"], worlds["c"], worlds["d"])
	start := func() {
		one.Start("--instance=" + one.Key.Namespace)
		two.Start("--instance=" + two.Key.Namespace)
	}
	start()
	one.WantFleet(policy, "True/Enforced", func(s status) bool { return s.ClusterCount == 4 })

	deadline := one.Now().Add(3 * time.Second)
	for name, w := range worlds {
		w.DownIn(time.Until(deadline), name)
	}
	one.WantFleet(policy, "True", func(s status) bool { return counts(2, 2)(s) && s.InFlightCount == 2 && s.HeldCount == 2 })
	first := marked.want(one, 2)
	for name, w := range worlds {
		if !slices.Contains(first, name) {
			w.WantHeld(name, healthcheck.HeldByFleetInFlight, policy, "2 repairs at once")
		}
		stranger := map[bool]string{true: two.Key.Namespace, false: one.Key.Namespace}[w.Key.Namespace == one.Key.Namespace]
		said := fmt.Sprint(w.GetCheck(w.Key.Name).Status, w.GetMachine(name).Status)
		w.Must(rig.Require(!strings.Contains(said, stranger+"/"), "a tenant is told of %s: %s", stranger, said))
	}

	one.Kill()
	two.Kill()
	worlds[first[0]].Heal(first[0])
	start()
	worlds[first[0]].WantUnmarked(first[0])
	one.WantFleet(policy, "True", counts(2, 1))
	marked.want(one, 3)
	for name, w := range worlds {
		w.Heal(name)
	}
	one.WantFleet(policy, "True", func(s status) bool { return counts(0, 0)(s) && s.InFlightCount+s.HeldCount == 0 })
}

func TestClustersTakeTurnsAndAControlPlaneComesFirst(t *testing.T) {
	// Not parallel: while others keep editing fleet policies, a Cluster may miss a turn.
	w, policy := rig.Real(t, box), "turns"
	w.FleetPolicy(policy, "limits: {maxInFlight: 1}")
	member(w, policy, "a0", "a1", "a2")
	b, c := member(w.Sibling("b"), policy, "b0"), member(w.Sibling("c"), policy)
	c.Machine("c0", rig.ControlPlane)
	worlds, marked := map[byte]*rig.World{'a': w, 'b': b, 'c': c}, follow(w, b, c)
	w.Start()
	w.WantFleet(policy, "True", func(s status) bool { return s.ClusterCount == 3 })
	w.Down("a0", "a1", "a2")
	w.WantFleet(policy, "True", counts(1, 1))
	b.Down("b0")
	w.WantFleet(policy, "True", counts(1, 2))
	c.Down("c0")
	w.WantFleet(policy, "True", counts(1, 3))
	var clusters string
	for count := 1; count <= 5; count++ {
		last := marked.want(w, count)[count-1]
		clusters += last[:1]
		worlds[last[0]].Heal(last)
	}
	w.Must(rig.Require(clusters == "acaba", "the Clusters had their turns in the order %s", clusters))
}

func TestTheRateHoldsAcrossClustersUntilItsWindowHasPassed(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy, "limits: {rate: {limit: 1, perSeconds: 3600}}")
	member(w, policy, "a")
	b := member(w.Sibling("b"), policy, "b")
	w.Start()
	w.WantFleet(policy, "True", func(s status) bool { return s.ClusterCount == 2 })
	w.Down("a")
	w.WantMarked("a")
	w.Heal("a")
	began := w.WantRecord("a", v1beta1.OutcomeRecovered).Spec.StartedAt
	b.Down("b")
	b.WantHeld("b", healthcheck.HeldByFleetRate, "1 repair in 1h0m0s", "which comes at")
	window := time.Since(began.Time).Truncate(time.Second) + 10*time.Second
	w.EditSpec(rig.Fleet, policy, fmt.Sprintf("limits: {rate: {perSeconds: %.0f}}", window.Seconds()))
	b.WantMarkedAfter(began.Add(window), "b")
}

func TestEveryPolicysLimitAppliesAndNoNamespaceLoosensIt(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy, "priority: 10", "limits: {maxInFlight: 5}")
	w.FleetPolicy(policy+"-ceiling", "limits: {maxInFlight: 1}")
	w.Policy("own", "priority: 100", "pace: {maxInFlight: 10}")
	member(w, policy, "a", "b").Start()
	w.WantCheck("demo", enforced, "True", "RemediationPolicy own is in force", policy+"-ceiling allows 1 repair at once")
	w.Down("a")
	w.WantMarked("a")
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByFleetInFlight, policy+"-ceiling")
	w.WantFleet(policy, "True", counts(1, 0))
	w.Delete(rig.Fleet, policy+"-ceiling")
	w.WantMarked("b")
}

func TestAfterAMoveTheCountsAreRebuiltFromTheRecords(t *testing.T) {
	const limits = "limits: {maxInFlight: 1, rate: {limit: 2, perSeconds: 3600}}"
	w, policy := onServer(t)
	w.FleetPolicy(policy, limits)
	member(w, policy, "over", "running")
	b := member(w.Sibling("b"), policy, "b")
	w.Start()
	w.Down("over")
	w.WantMarked("over")
	w.Heal("over")
	w.WantRecord("over", v1beta1.OutcomeRecovered)
	w.Down("running")
	w.WantMarked("running")

	w.Kill()
	w.Delete(rig.Fleet, policy)
	w.FleetPolicy(policy, limits)
	b.Down("b")
	w.Start()
	b.WantHeld("b", healthcheck.HeldByFleetRate)
	w.WantFleet(policy, "True", func(s status) bool { return counts(1, 1)(s) && len(s.Starts) == 2 })
}

func TestCountsThatCannotBeWrittenHoldRepairsAndSaySo(t *testing.T) {
	w, policy := onServer(t)
	var refusing atomic.Bool
	w.ProxyManagement().Intercept(func(r *http.Request) int {
		if refusing.Load() && strings.HasSuffix(r.URL.Path, policy+"/status") {
			return http.StatusInternalServerError
		}
		return 0
	})
	w.FleetPolicy(policy, "limits: {maxInFlight: 1}")
	member(w, policy, "a").Start()
	w.WantFleet(policy, "True", nil)
	refusing.Store(true)
	w.Down("a")
	w.WantHeld("a", "ReadFailed", "counts of FleetRemediationPolicy "+policy+" cannot be written")
	refusing.Store(false)
	w.WantMarked("a")
}

func TestADryRunKeepsToTheLimitsAndWritesNothing(t *testing.T) {
	w, policy := onServer(t)
	management := w.ProxyManagement()
	w.FleetPolicy(policy, "limits: {maxInFlight: 1}")
	member(w, policy, "a").Down("a")
	member(w.Sibling("b"), policy, "b").Down("b")
	w.Start("--dry-run")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), `"Mark"`, string(healthcheck.HeldByFleetInFlight)) })
	// A mark is told again after a hold, as when other tests' fleet policies keep the cache behind.
	wouldMark := func(machine string) bool {
		return strings.Contains(w.Operator.Log(), `"Machine": "`+machine+`", "action": "Mark"`)
	}
	w.Must(rig.Require(wouldMark("a") != wouldMark("b"), "it would not mark just one:\n%s", w.Operator.Log()))
	w.Must(rig.Require(!slices.ContainsFunc(management.Writes(), func(write string) bool { return !strings.Contains(write, "events") }), "it wrote %v", management.Writes()))
}
