package envtest

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestAPausedPolicyTakesEveryRepairBackWhileChecksGoOn(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", rules(rule("gpu", "conditionType: "+gpu, rig.RebootStep(3600))))
		run(w, some("marked", "rebooting", "later"), acceleratorChecks)
		w.Down("marked")
		gpuFails(w, "XID48", "rebooting")
		w.WantMarked("marked")
		w.WantRequest("rebooting")
		w.Annotate(rig.Policy, "p", pause, "")
		w.WantUnmarked("marked")
		w.WantNoRequest("rebooting")
		w.Down("later")
		for _, machine := range some("marked", "rebooting", "later") {
			w.WantHeld(machine, "PolicyPaused")
			w.WantVerdict(machine, "False/UnhealthyNode")
		}
		w.WantCheck("mhc", allowed, "False/PolicyPaused")
		w.WantCheck("mhc", paused, "False")
		w.WantCounts("mhc", 3, 0, 0)
		w.Detect(gpu, "True", "Fine", 0, "rebooting")
		w.WantHealthy("rebooting")
		w.Unannotate(rig.Policy, "p", pause)
		w.WantMarked("marked", "later")
	})
}

func TestAChangeFreezeAlwaysEndsAndACooldownFollows(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {cooldownSeconds: 300}")
	end := w.Now().Add(time.Hour).Truncate(time.Second)
	w.Annotate(rig.Policy, "p", pause, "")
	w.Annotate(rig.Policy, "p", v1beta1.PauseUntilAnnotation, "tomorrow")
	run(w, some("a"))
	w.WantEvent("mhc", "Warning/PauseExpiryUnreadable", "RemediationPolicy p")
	w.Annotate(rig.Policy, "p", v1beta1.PauseUntilAnnotation, end.Format(time.RFC3339))
	w.Down("a")
	w.Pass(30 * time.Minute)
	w.Move()
	w.Pass(31 * time.Minute)
	w.WantHeld("a", healthcheck.HeldByCooldown, "the pause of its policy ended")
	w.Pass(3 * time.Minute)
	w.WantMarkedAfter(end.Add(5*time.Minute), "a")
}

func TestAPolicysPauseThatOurCacheHasMissedStillWins(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	w.Policy("p")
	run(w, some("a"))
	w.WantPolicy("p", "True")
	catchUp := management.Lag()
	defer catchUp()
	w.Annotate(rig.Policy, "p", pause, "")
	w.Down("a")
	w.WantHeld("a", "ReadFailed")
	catchUp()
	w.WantHeld("a", "PolicyPaused")
}

func TestThePluginPausesAPolicyAndTheOperatorRemovesAPauseThatHasExpired(t *testing.T) {
	w := onServer(t)
	w.Sibling("other").Check("others")
	w.Policy("p")
	run(w, some("a"))
	w.WantExit(1, "", "pause policy/nope", `is called "nope"`)
	w.WantExit(1, "", "pause policy/p --cluster demo", "all of its Clusters")
	stdout, _, _ := w.Plugin("", "pause policy/p --for 5d --reason freeze")
	w.Must(rig.Require(strings.Count(stdout, "RemediationPolicy p is paused until") == 1, "it says: %s", stdout))
	w.WantPolicy("p", "True/PolicyPaused", "(freeze)")
	w.Down("a")
	w.WantHeld("a", "PolicyPaused")
	w.Says("status", "PolicyPaused")
	w.Says("explain a", "kubectl mhc resume policy/p")
	w.Says("resume a", "stay paused until you resume them too: policy/p")
	w.WantExit(1, "", "resume rpol p", "a will at once be")
	w.AllowMarks("a")
	w.Says("resume policy/p --yes", "p is not paused any more")
	w.WantMarked("a")

	w.Says("pause remediationpolicy p")
	w.WantUnmarked("a")
	w.Says("pause policy/p --for 2s")
	w.WantMarked("a")
	w.Await(func() error {
		stored := w.Object(rig.Policy, "p")
		return cmp.Or(w.Management.Get(w.Context(), objectKey(w.Key.Namespace, "p"), stored), rig.Require(len(stored.GetAnnotations()) == 0, "it keeps %v", stored.GetAnnotations()))
	})
}

func TestAFreezeThatBeganAndEndedUnseenHasItsCooldown(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {cooldownSeconds: 300}")
	run(w, some("a"))
	w.Kill()
	w.Annotate(rig.Policy, "p", pause, "")
	w.Annotate(rig.Policy, "p", v1beta1.PauseUntilAnnotation, w.Now().Add(time.Hour).Format(time.RFC3339))
	w.Down("a")
	w.Pass(time.Hour + 10*time.Second)
	w.Start()
	w.WantHeld("a", healthcheck.HeldByCooldown)
}

func TestAPausedPolicyHoldsAMachineThatAnotherCheckFailsUnderAnotherPolicy(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("frozen")
	w.Policy("metal", "priority: 10", "healthCheckSelector: {matchLabels: {tier: metal}}")
	w.Annotate(rig.Policy, "frozen", pause, "")
	w.Check("other")
	run(w, some("a"))
	w.Edit(rig.Check, "mhc", "metadata: {labels: {tier: metal}}")
	w.Down("a")
	w.WantHeld("a", "PolicyPaused", "frozen")
	w.WantUnmarked("a")
	w.Unannotate(rig.Policy, "frozen", pause)
	w.WantMarked("a")
}
