//go:build record

package compatibility

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// situation is a state into which a release's operator is brought, and the plugin's commands whose output is then recorded.
type situation struct {
	arrange  func(*rig.World)
	commands []string
}

func startWith(w *rig.World, machines []string, check ...string) {
	w.Machines(machines...)
	w.Check("mhc", check...)
	w.Start()
	w.WantHealthy(machines...)
}

func markOne(w *rig.World) {
	w.Pool(2)
	startWith(w, []string{"a", "b"})
	w.Down("a")
	w.WantMarked("a")
	w.WantRecord("a", "")
	w.WantSaid("a", "handed to")
}

var situations = map[string]situation{
	"mark":        {markOne, []string{"status", "explain a", "explain b", "history", "what-if b"}},
	"unreachable": {markOne, []string{"status", "explain a", "handback --dry-run"}},

	"reboot": {func(w *rig.World) {
		w.Template()
		w.Policy("p", "steps: ["+rig.RebootStep(1)+", "+rig.RebootStep(3600)+", {type: Owner}]")
		startWith(w, []string{"a"})
		w.AllowRequests(2, "a")
		w.Down("a")
		w.WantSaid("a", "step 2 of 3")
	}, []string{"explain a", "history", "handback --dry-run"}},

	"retry-stop": {func(w *rig.World) {
		w.Pool(1)
		w.Policy("p", "pace: {retry: {limit: 1}}")
		startWith(w, []string{"a"})
		w.Down("a")
		w.Replace("a", "a2")
		w.Join("a2")
		w.WantRecord("a", v1beta1.OutcomeReplaced)
		w.Down("a2")
		w.WantHeld("a2", healthcheck.HeldByRetryLimit)
	}, []string{"explain a", "explain a2", "what-if a2"}},

	"timers": {func(w *rig.World) {
		w.Policy("p", "detection: {timeoutClock: Continuous, startupEndsAt: NodeReady, nodeDeletedGraceSeconds: 3600}")
		w.Machine("never-ready", rig.NoNode)
		startWith(w, []string{"swung", "deleted"}, `checks: {unhealthyNodeConditions: [
			{type: Ready, status: Unknown, timeoutSeconds: 7200}, {type: Ready, status: "False", timeoutSeconds: 7200}]}`)
		w.Down("swung")
		w.WantSaid("swung", "Ready is Unknown")
		w.SetNode("Ready", "False", 0, "swung")
		w.DeleteNode("deleted")
		w.AddNode("never-ready", w.Ready("False"))
		w.SetNodeRef("never-ready")
		w.WantSaid("swung", "Ready is False")
		w.WantSaid("deleted", "is gone")
		w.WantSaid("never-ready", "has not been Ready")
	}, []string{"explain swung", "explain deleted", "explain never-ready"}},

	"cooldown": {func(w *rig.World) {
		w.Policy("p", "breaker: {cooldownSeconds: 3600}")
		startWith(w, []string{"a", "b"}, rig.Limit("1"))
		w.Down("a", "b")
		w.WantHeld("a", healthcheck.HeldByBreaker)
		w.Heal("b")
		w.WantHeld("a", healthcheck.HeldByCooldown)
	}, []string{"explain a", "what-if b"}},

	"claim": {func(w *rig.World) {
		w.Machines("a")
		w.Check("mhc")
		w.Start("--instance=eu")
		w.WantCounts("mhc", 1, 1, 1)
	}, nil},

	// This sets the fields of our kinds and of the plugin's JSON that the others leave out.
	"other-fields": {func(w *rig.World) {
		w.Policy("every-field", `{healthCheckSelector: {matchLabels: {role: worker}, matchExpressions: [{key: tier, operator: NotIn, values: [edge]}]}, priority: -1, mode: Enforce,
			detection: {timeoutClock: Continuous, startupEndsAt: NodeReady, nodeDeletedGraceSeconds: 60, updateGraceSeconds: 1800},
			breaker: {minAllowed: 1, ignore: [Starting, Deleting], cooldownSeconds: 300, failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}},
			pace: {maxInFlight: 20%, retry: {limit: 3, backoffSeconds: 60, stableSeconds: 3600}}, steps: [{type: Owner, skipFor: [NodeDeleted]}]}`)
		w.Policy("observe", "mode: Observe", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/deployment-name: workers}}")
		w.Check("observes", "selector: {matchLabels: {cluster.x-k8s.io/deployment-name: workers}}")
		w.Check("paused", rig.Limit("[5-2]"))
		w.Annotate(rig.Check, "paused", clusterv1.PausedAnnotation, "")
		w.Check("storage", "selector: {matchLabels: {role: storage}}")
		w.Machine("control-plane", rig.ControlPlane, rig.InZone("z"))
		w.Machine("stray", rig.NoOwner)
		w.Edit(rig.Machine, "stray", "metadata: {labels: {role: none}}")
		startWith(w, []string{"a", "skipped"}, "checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: Unknown, timeoutSeconds: 60}]}")
		w.Annotate(rig.Machine, "skipped", clusterv1.MachineSkipRemediationAnnotation, "")
		w.SetMachine("a", "InfrastructureReady", "Unknown", "InternalError", time.Hour)
		w.Down("control-plane")
		w.WantMarked("control-plane")
		w.Heal("control-plane")
		w.WantRecord("control-plane", v1beta1.OutcomeRecovered)
		w.Down("control-plane")
		w.WantHeld("control-plane", healthcheck.HeldByBackoff)
		w.Annotate(rig.Record, w.WantRecord("control-plane", v1beta1.OutcomeRecovered).Name, v1beta1.ResumeAnnotation, "")
		w.WantMarked("control-plane")
		w.WantPolicy("every-field", "True")
	}, []string{"status", "explain a", "explain skipped", "explain stray", "history", "what-if skipped", "lint -f test/compatibility/testdata/lint.yaml"}},
}
