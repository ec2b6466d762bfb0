package envtest

import (
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const provenRecovery = "recovery: {healthyForSeconds: 600}"

func TestABriefRecoveryKeepsTheSlotAndGoesToTheNextStep(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", provenRecovery, "pace: {maxInFlight: 1}", rebootThenReplace(3600))
		run(w, some("a", "b"))
		w.Down("a")
		w.WantRequest("a")
		w.Heal("a")
		w.WantNoRequest("a")
		w.WantHealthy("a")
		w.WantSaid("a", "its repair ends at")
		w.Down("b")
		w.WantHeld("b", healthcheck.HeldByMaxInFlight)
		if w.Sim == nil {
			w.Says("explain a", "if it stays healthy")
			w.Says("history a", "Recovering")
		}
		w.Kill()
		w.Start()
		w.Down("a")
		w.WantMarked("a")
		wantStepResults(w, "a", "", "External/Recovered", "Owner/")
	})
}

func TestAMarkThatHadLostItsSlotHasItFromTheInstantOfItsRecovery(t *testing.T) {
	for name, loseSlot := range map[string]func(*rig.World){
		"unanswered": func(w *rig.World) { w.Pass(3 * time.Minute) },
		"refused":    func(w *rig.World) { w.SetMachine("a", mark, "False", "CannotBeRemediated", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", provenRecovery, "pace: {maxInFlight: 1}")
			w.Machine("a", rig.ControlPlane, rig.OwnedBy("TalosControlPlane"))
			run(w, some("b"))
			w.Down("a")
			w.WantMarked("a")
			loseSlot(w)
			w.Kill()
			w.Heal("a")
			w.Down("b")
			w.Start()
			w.WantHeld("b", healthcheck.HeldByMaxInFlight, "of a ends")
		})
	}
}

func TestARepairEndsAfterSoMuchUnbrokenHealth(t *testing.T) {
	for name, disturb := range map[string]func(*rig.World) (breaks bool){
		"nothing": func(*rig.World) bool { return false },
		"a kill":  func(w *rig.World) bool { w.Kill(); w.Start(); return false },
		"a move":  func(w *rig.World) bool { w.Move(); return false },
		"a blip":  func(w *rig.World) bool { gpuBlip(w); return true },
		"a blip while the operator is down": func(w *rig.World) bool {
			w.Kill()
			w.Pend("a")
			w.Heal("a")
			w.Start()
			return true
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", provenRecovery)
			run(w, some("a"), acceleratorChecks, rig.Reboot)
			w.Down("a")
			w.WantRequest("a")
			w.Heal("a")
			since := w.Now()
			if w.Pass(5 * time.Minute); disturb(w) {
				since = w.Now()
			}
			w.Pass(time.Hour)
			lasted := w.WantRecord("a", v1beta1.OutcomeRecovered).Spec.FinishedAt.Sub(since)
			w.Must(rig.Require((lasted-10*time.Minute).Abs() <= time.Second, "the repair ended after %s of health", lasted))
		})
	}
}

func gpuBlip(w *rig.World) {
	w.Helper()
	w.Detect(gpu, "False", "XID48", 0, "a")
	w.Pass(20 * time.Second)
	w.Detect(gpu, "True", "Fine", 0, "a")
}

func TestABriefRecoveryAfterTheLastStepWaitsForAPersonUnlessThatIsAMark(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", provenRecovery, rules(rule("gpu", "conditionType: "+gpu, ownerStep)))
	run(w, some("rebooted", "marked"), acceleratorChecks, rig.Reboot)
	w.AllowMarks("marked")
	w.AllowRequests(1, "rebooted")
	for range 2 {
		w.Heal("rebooted")
		w.Detect(gpu, "True", "Fine", 0, "marked")
		w.WantUnmarked("marked")
		w.Pass(20 * time.Second)
		w.Down("rebooted")
		gpuFails(w, "XID79", "marked")
		w.WantMarked("marked")
	}
	w.Pass(time.Hour)
	w.WantHeld("rebooted", healthcheck.HeldByOutOfSteps, "failed again within recovery.healthyForSeconds")
	w.Must(rig.Require(len(w.Records()) == 2, "there are %d records", len(w.Records())))
}

func TestAReplacementHasToProveItselfToo(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(2)
	w.Policy("p", provenRecovery, "pace: {maxInFlight: 1}")
	run(w, some("a", "b"))
	w.Down("a", "b")
	w.Replace("a", "a2")
	w.Join("a2")
	joined := w.Now()
	w.WantSaid("a", "if its replacement a2 stays healthy")
	w.Pass(9 * time.Minute)
	w.WantMarkedAfter(joined.Add(10*time.Minute), "b")
	w.Must(rig.Require(w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.ReplacementHealthy, "its replacement is not called healthy"))
}

func TestARepairsEndIsWrittenBeforeItsRecordIsPruned(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxCount = 1
	w.Policy("p", provenRecovery)
	run(w, some("slow", "quick"))
	var outcomes []v1beta1.Outcome
	w.OnChange(func(object client.Object) {
		if record, is := object.(*v1beta1.MachineRemediation); is && record.Spec.MachineName == "slow" {
			outcomes = append(outcomes, record.Spec.Outcome)
		}
	})
	w.Down("slow")
	w.WantMarked("slow")
	w.Pass(time.Minute)
	w.Down("quick")
	w.WantMarked("quick", "slow")
	for _, name := range some("quick", "slow") {
		w.Heal(name)
		w.Pass(time.Hour)
	}
	w.Must(rig.Require(slices.Contains(outcomes, v1beta1.OutcomeRecovered) && len(w.Records()) == 1, "its outcomes were %q, and %d records are left", outcomes, len(w.Records())))
}
