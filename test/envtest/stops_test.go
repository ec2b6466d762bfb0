package envtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// stopped returns a World whose pool is stopped by the replacement "late", which has not joined.
func stopped(w *rig.World) {
	w.Helper()
	w.Policy("p", "pace: {retry: {limit: 1, stableSeconds: 1800}}")
	w.Pool(2)
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "late")
	w.Pass(11 * time.Minute)
	w.WantHeld("late", healthcheck.HeldByRetryLimit)
}

func TestAnOutageThatHealsIsNoRelapse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string][2]string{"zone": {"breaker: {failureDomain: {minUnhealthy: 2}}", rig.Limit("100%")}, "breaker": {"priority: 0", rig.Limit("1")}} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "pace: {retry: {limit: 1}}", c[0])
			w.Pool(3)
			w.Machine("a", rig.InZone("z"))
			w.Machine("b", rig.InZone("z"))
			run(w, some("c"), c[1])
			w.Down("a")
			w.Replace("a", "a2", rig.InZone("z"))
			w.Join("a2")
			w.WantRecord("a", v1beta1.OutcomeReplaced)
			w.Pend("a2", "b")
			w.Pass(10 * time.Minute)
			w.Heal("a2", "b")
			w.Down("c")
			w.WantMarked("c")
			w.Must(rig.Require(w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.Relapse == nil, "the outage counted"))
		})
	}
}

func TestAnOutageThatHealsNodeByNodeLeavesNoRelapse(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "pace: {retry: {limit: 1}}", "breaker: {failureDomain: {minUnhealthy: 2}}")
	w.Pool(3)
	w.Machine("a", rig.InZone("east"))
	w.Machine("b", rig.InZone("east"))
	run(w, some("c"))
	w.Down("a")
	w.Replace("a", "a2", rig.InZone("east"))
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Pend("a2", "b")
	w.Pass(10 * time.Minute)
	w.Heal("b")
	w.Pass(time.Second)
	w.Heal("a2")
	w.Pass(time.Second)
	relapse := w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.Relapse
	w.Must(rig.Require(relapse == nil, "the record has the relapse %+v", relapse))
	w.Down("c")
	w.WantMarked("c")
}

func TestAStopShowsWhileNothingWaitsAndEndsOnceItsMachineHasBeenHealthy(t *testing.T) {
	w := onFakeClock(t)
	stopped(w)
	joined := w.Now().Truncate(time.Second)
	w.Join("late")
	w.WantCheck("mhc", v1beta1.RemediationHeldCondition, "True/RetryStopped", "MachineDeployment workers", "resume mrem/a-")
	w.WantCheck("mhc", health, "True", "workers are stopped")
	w.Pass(10 * time.Minute)
	w.Down("b")
	w.WantVerdict("b", "False", "Held by RetryStopped")
	w.Pass(19 * time.Minute)
	w.WantMarkedAfter(joined.Add(30*time.Minute), "b")
}

func TestOnlyAChangeThatMakesNewMachinesLiftsAStop(t *testing.T) {
	w := onFakeClock(t)
	stopped(w)
	w.EditSpec(rig.Pool, "workers", "template: {metadata: {labels: {team: x}}, spec: {deletion: {nodeDrainTimeoutSeconds: 60}, minReadySeconds: 5}}")
	w.Pass(time.Minute)
	w.WantHeld("late", healthcheck.HeldByRetryLimit)
	w.EditSpec(rig.Pool, "workers", "template: {spec: {version: v1.35.0}}")
	w.WantMarked("late")
}

func TestARolloutLiftsAStopWhenItBegins(t *testing.T) {
	w := onFakeClock(t)
	stopped(w)
	begins := w.Now().Add(time.Hour).Truncate(time.Second)
	w.EditSpec(rig.Pool, "workers", fmt.Sprintf("rollout: {after: %q}", begins.UTC().Format(time.RFC3339)))
	w.Pass(59 * time.Minute)
	w.WantHeld("late", healthcheck.HeldByRetryLimit)
	w.Pass(time.Minute)
	w.WantMarked("late")
}

func TestTheStopOfAMachinePoolEndsWithItsTemplate(t *testing.T) {
	w := onServer(t)
	w.Create(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: pool}, spec: {clusterName: demo, replicas: 2, template: {spec: {clusterName: demo,
		bootstrap: {dataSecretName: none}, infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: SimMachinePool, name: old}}}}}`)
	w.Template()
	w.Policy("p", "pace: {retry: {limit: 1}}")
	w.Machine("a", func(m *clusterv1.Machine) {
		delete(m.Labels, clusterv1.MachineDeploymentNameLabel)
		m.OwnerReferences[0].Kind, m.OwnerReferences[0].Name = "MachinePool", "pool"
	})
	run(w, some("b"), rig.Reboot)
	w.Down("a")
	w.WantRequest("a")
	w.Heal("a")
	w.WantRecord("a", v1beta1.OutcomeRecovered)
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByRetryLimit, "MachinePool pool")
	w.AllowRequests(2, "a")
	w.EditSpec("MachinePool", "pool", "template: {spec: {infrastructureRef: {name: new}}}")
	w.WantRequest("a")
}

func TestAHeldZoneOutlastsAMistypedLabel(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*rig.World){
		"under a laxer policy": func(w *rig.World) { w.Policy("other", "breaker: {failureDomain: {minUnhealthy: 5}}") },
		"beside other Machines of the zone": func(w *rig.World) {
			w.Check("storage", "selector: {matchLabels: {role: storage}}")
			for _, name := range rig.Names("s", 3) {
				w.Machine(name, rig.InZone("east"))
				w.Edit(rig.Machine, name, "metadata: {labels: {role: storage}}")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			arrange(w)
			heldZone(w)
			w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metl}}")
			w.Pass(time.Minute)
			w.Move()
			w.Pass(time.Hour)
			w.WantHeld("m0", healthcheck.HeldByFailureDomain)
			w.AllowMarks("m0", "m1", "m2")
			w.Policy("answer", "priority: 100", "breaker: {failureDomain: {minUnhealthy: 5}}")
			w.WantMarked("m0")
		})
	}
}

func TestRelapsesThatTheFirstReleaseStoredStillCount(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(2)
	w.EditSpec(rig.Pool, "workers", "template: {spec: {deletion: {nodeDrainTimeoutSeconds: 60}}}")
	w.Policy("p", "pace: {retry: {limit: 2}}")
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Pass(11 * time.Minute)
	w.Replace("a2", "a3")
	w.Kill()
	for _, r := range w.Records() {
		if r.Spec.Relapse != nil {
			w.EditSpec(rig.Record, r.Name, fmt.Sprintf("relapse: {poolTemplate: %q}", releasedDigest(w)))
		}
	}
	w.Start()
	w.Pass(11 * time.Minute)
	w.WantHeld("a3", healthcheck.HeldByRetryLimit)
}

// releasedDigest is that of the pool's whole template, with the fields that change in place.
func releasedDigest(w *rig.World) string {
	pool := w.Object(rig.Pool, "workers")
	w.Must(w.Management.Get(w.Context(), client.ObjectKeyFromObject(pool), pool))
	spec, _, err := unstructured.NestedMap(pool.Object, "spec", "template", "spec")
	w.Must(err)
	encoded, err := json.Marshal(spec)
	w.Must(err)
	return fmt.Sprintf("%.8x", sha256.Sum256(encoded))
}

func TestAStopEndsWhenItsMachineHasBeenReplacedByHand(t *testing.T) {
	w := onFakeClock(t)
	stopped(w)
	w.Delete(rig.Machine, "late")
	w.Machine("good", rig.NoNode)
	w.Join("good")
	w.Pass(20 * time.Minute)
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByRetryLimit)
	w.AllowMarks("b")
	w.Pass(11 * time.Minute)
	w.WantMarked("b")
}

func TestARepairThatRanOutOfStepsHoldsNoFaultAfterAHealthyHour(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*rig.World){
		"its detector breaks": func(w *rig.World) { w.SetNode("GPU", "Unknown", 0, "a") },
		"its check is removed": func(w *rig.World) {
			w.EditSpec(rig.Check, "mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", steps(rig.RebootStep(60)))
			run(w, some("a", "b"), gpuChecks)
			w.AllowRequests(2, "a")
			w.Backdate("GPU", "True", rig.LongAgo, "a")
			w.Pass(5 * time.Minute)
			w.WantHeld("a", healthcheck.HeldByOutOfSteps)
			end(w)
			w.Pass(61 * time.Minute)
			w.Down("a")
			w.WantRequest("a")
		})
	}
}

func TestTheLastToReturnFromAnOutageIsNoRelapseThoughItsRepairBegan(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", "pace: {retry: {limit: 3}}")
	w.Pool(4)
	run(w, some("a", "b", "c", "d"), rig.Reboot, rig.Limit("2"))
	w.AllowRequests(2, "a", "b")
	for _, name := range some("a", "b") {
		w.Down(name)
		w.WantRequest(name)
		w.Heal(name)
		w.WantRecord(name, v1beta1.OutcomeRecovered)
	}
	w.Pass(time.Minute)
	w.Pend("a", "b", "c")
	w.Pass(10 * time.Minute)
	for _, name := range some("c", "a", "b") {
		w.Heal(name)
		w.Pass(time.Second)
	}
	for _, r := range w.Records() {
		w.Must(rig.Require(r.Spec.Relapse == nil, "%s has the relapse %+v", r.Name, r.Spec.Relapse))
	}
}

func TestACheckWithoutThePolicyTellsOfAStopAsItIs(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "healthCheckSelector: {matchLabels: {tier: x}}", "pace: {retry: {limit: 1}}")
	w.Pool(2)
	w.Check("other")
	run(w, some("a", "b"))
	w.Edit(rig.Check, "mhc", "metadata: {labels: {tier: x}}")
	w.Down("a")
	w.Replace("a", "late")
	w.Pass(11 * time.Minute)
	w.WantHeld("late", healthcheck.HeldByRetryLimit)
	w.Must(rig.Require(w.CountEvents("other", "Warning/PolicyGone") == 0, "the policy is said to have gone"))
	w.EditSpec(rig.Policy, "p", "pace: {retry: null, maxInFlight: 2}")
	w.WantMarked("late")
	for _, check := range settled(w).HealthChecks {
		w.Must(rig.Require(len(check.StoppedPools) == 0, "%s says that %v is stopped", check.Stored.Name, check.StoppedPools))
	}
}

func settled(w *rig.World) *healthcheck.Plan {
	plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
	w.Must(err)
	return plan
}

func TestAZoneThatIsHeldOverTwoChecksOutlastsOneMistypedLabel(t *testing.T) {
	w := onFakeClock(t)
	guarded(w, "breaker: {failureDomain: {minUnhealthy: 3, unhealthyPercent: 55}}")
	w.Check("storage", "selector: {matchLabels: {role: storage}}")
	w.Edit(rig.Check, "storage", "metadata: {labels: {tier: metal}}")
	zone := some("m0", "m1", "s0")
	for _, name := range zone {
		w.Machine(name, rig.InZone("east"))
	}
	w.Edit(rig.Machine, "s0", "metadata: {labels: {role: storage}}")
	w.Machine("west", rig.InZone("west"))
	w.Start()
	w.Pend(zone...)
	w.Pass(20 * time.Minute)
	w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metl}}")
	w.Pass(10 * time.Minute)
	for _, name := range zone {
		w.WantHeld(name, healthcheck.HeldByFailureDomain)
	}
}
