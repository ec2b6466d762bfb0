package fleet

import (
	"os"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func both(t *testing.T, scenario func(w *rig.World, policy string)) {
	t.Helper()
	rig.Both(t, box, func(w *rig.World) { scenario(w, "of-"+w.Key.Namespace) })
}

func TestDefaultsApplyWhereNoPolicyDoesAndFillInWhereOneDoes(t *testing.T) {
	both(t, func(w *rig.World, policy string) {
		w.Template()
		w.FleetPolicy(policy, "defaults: {pace: {maxInFlight: 1}}")
		member(w, policy, "a", "b", "c").Start()
		w.WantCheck("demo", enforced, "True", "FleetRemediationPolicy "+policy+" is in force")
		w.Down("a")
		w.WantMarked("a")
		w.Down("b")
		w.WantHeld("b", healthcheck.HeldByMaxInFlight)
		w.Heal("b")
		w.Heal("a")
		w.WantHealthy("a", "b")

		w.Policy("own", "steps: ["+rig.RebootStep(600)+"]")
		w.WantCheck("demo", enforced, "True", "RemediationPolicy own is in force", policy+" gives the fields that it leaves out")
		w.Down("b")
		w.WantRequest("b")
		w.Down("c")
		w.WantHeld("c", healthcheck.HeldByMaxInFlight)
	})
}

func TestAnExplicitZeroKeepsADefaultOut(t *testing.T) {
	// The in-memory API server stores typed objects, which lose it.
	w, policy := onServer(t)
	w.FleetPolicy(policy, "defaults: {breaker: {minAllowed: 1, cooldownSeconds: 0}, pace: {maxInFlight: 2}}", "limits: {maxInFlight: 7}")
	w.Policy("own", "breaker: {minAllowed: 0}", "recovery: {healthyForSeconds: 60}")
	w.Machines("a", "b")
	w.Check("demo", rig.Limit("10%"))
	w.Start()
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByBreaker)
	w.Says("explain a", "policy/own breaker.minAllowed: 0", "fleet/"+policy+" pace.maxInFlight: 2", "policy/own recovery.healthyForSeconds: 60", "fleet/"+policy+" limits.maxInFlight: 7")
	w.EditSpec(rig.Policy, "own", "breaker: {minAllowed: null}")
	w.WantMarked("a")
	w.Says("explain a -o json", "breaker.minAllowed\",\n \"value\": 1,\n \"from\": \"fleet/"+policy)
}

func TestTheHighestPriorityGivesTheDefaultsAndAPolicyInheritsNoMode(t *testing.T) {
	both(t, func(w *rig.World, policy string) {
		w.FleetPolicy(policy+"-a", "defaults: {mode: Enforce}")
		w.FleetPolicy(policy+"-b", "priority: 1", "defaults: {mode: Observe}")
		w.FleetPolicy(policy+"-limits", "priority: 2", "limits: {maxInFlight: 5}", "defaults: {whenOperatorDown: HandBack}")
		member(w, policy+"-a", "a").Start()
		w.WantCheck("demo", enforced, "True/Observing", policy+"-b is in force")
		w.Down("a")
		w.WantCounts("demo", 1, 0, 0)
		w.Policy("own")
		w.WantMarked("a")
	})
}

func TestWhatAPolicyHasInheritedOutlastsAMistypedLabel(t *testing.T) {
	inheriting := func(t *testing.T, defaults string, arrange func(*rig.World)) (w *rig.World, mistype func()) {
		t.Parallel()
		w = rig.Fake(t)
		w.Template()
		w.FleetPolicy("edge", "defaults: {"+defaults+"}")
		w.Policy("own")
		arrange(w)
		w.Check("demo")
		w.Start()
		return w, func() {
			w.Edit(rig.Cluster, "demo", "metadata: {labels: {edge: mistyped}}")
			w.Pass(5 * time.Minute)
		}
	}
	one := func(w *rig.World) { w.Machines("a", "b") }
	t.Run("a held zone", func(t *testing.T) {
		w, mistype := inheriting(t, "breaker: {failureDomain: {unhealthyPercent: 55, minUnhealthy: 2}}", func(w *rig.World) {
			w.Machine("a", rig.InZone("east"))
			w.Machine("b", rig.InZone("east"))
			w.Machine("c", rig.InZone("west"))
		})
		w.Down("a", "b")
		w.WantHeld("a", healthcheck.HeldByFailureDomain)
		mistype()
		w.WantHeld("a", healthcheck.HeldByFailureDomain)
		w.WantEvent("demo", "Warning/PolicyGone", "FleetRemediationPolicy edge does not cover it")
	})
	t.Run("a reboot, and the wait for a person after it", func(t *testing.T) {
		w, mistype := inheriting(t, "steps: ["+rig.RebootStep(600)+"]", one)
		w.Down("a")
		request := w.WantRequest("a")
		mistype()
		w.WantStanding(request)
		w.Pass(time.Hour)
		w.WantHeld("a", "OutOfSteps")
	})
	t.Run("a wait for approval, even once the fleet policy is deleted", func(t *testing.T) {
		w, mistype := inheriting(t, "steps: [{type: Approval}, {type: Owner}]", one)
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByApproval)
		mistype()
		w.WantHeld("a", healthcheck.HeldByApproval)
		w.Delete(rig.Fleet, "edge")
		w.Pass(time.Hour)
		w.WantRecord("a", v1beta1.OutcomeGaveUp)
	})
	t.Run("a retry stop", func(t *testing.T) {
		w, mistype := inheriting(t, "pace: {retry: {limit: 1}}", func(w *rig.World) { w.Pool(2); one(w) })
		w.Pass(time.Minute)
		w.Down("a")
		w.Replace("a", "new")
		w.Join("new")
		w.WantRecord("a", v1beta1.OutcomeReplaced)
		w.Down("new")
		w.WantHeld("new", healthcheck.HeldByRetryLimit)
		mistype()
		w.WantHeld("new", healthcheck.HeldByRetryLimit)
	})
}

func TestAFleetPolicyThatCannotBeAppliedHoldsRepairs(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy, "clusterSelector: {matchLabels: {tier: 'edge, core'}}")
	member(w, policy, "a").Start()
	w.WantFleet(policy, "False/InvalidPolicy", nil)
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByConfiguration)
	w.WantCheck("demo", enforced, "False/InvalidPolicy", "correct spec.clusterSelector")
}

func TestTheSampleRepairsInASmallPoolOneMachineAtATime(t *testing.T) {
	w, _ := onServer(t)
	manifest, err := os.ReadFile(sandbox.Root("config", "samples", "fleet-policy.yaml"))
	w.Must(err)
	w.Create(string(manifest))
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {tier: edge}}")
	w.Machines("a", "b", "c")
	w.Check("demo", rig.Limit("20%"))
	w.Start()
	w.Down("a")
	w.WantMarked("a")
	w.WantFleet("edge", "True/Enforced", counts(1, 0))
}
