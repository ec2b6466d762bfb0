package envtest

import (
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestAMarkThatItsOwnerRefusesFreesItsSlotUntilTheOwnerActs(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "pace: {maxInFlight: 1}")
		w.Pool(3)
		run(w, some("old", "other", "third"))
		w.Down("old")
		w.WantMarked("old")
		w.Down("other")
		w.WantHeld("other", healthcheck.HeldByMaxInFlight)
		w.SetMachine("old", mark, "False", "CannotBeRemediated", 0)
		w.WantMarked("other", "old")

		w.BeginDeletion("old")
		w.Heal("other")
		w.WantRecord("other", v1beta1.OutcomeRecovered)
		w.Down("third")
		w.WantHeld("third", healthcheck.HeldByMaxInFlight, "of old ends")
	})
}

func TestAnOwnerThatNeverAnswersKeepsOthersWaitingForTwoMinutes(t *testing.T) {
	t.Parallel()
	for kind, traits := range map[string][]rig.Trait{"Talos": {rig.ControlPlane, rig.OwnedBy("TalosControlPlane")}, "MachinePool": {rig.OwnedBy("MachinePool")}} {
		t.Run(kind, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "pace: {maxInFlight: 1}")
			w.Machine("ignored", traits...)
			run(w, some("worker", "b"))
			w.Down("ignored")
			w.WantMarked("ignored")
			w.Down("worker")
			w.WantMarkedAfter(w.MarkedAt("ignored").Truncate(time.Second).Add(2*time.Minute), "worker")
		})
	}
}

func TestARepairThatHasStalledIsNamed(t *testing.T) {
	t.Parallel()
	t.Run("a deletion", func(t *testing.T) {
		w := onFakeClock(t)
		w.Policy("p", "pace: {maxInFlight: 1}")
		w.Pool(2)
		run(w, some("a", "b"))
		w.Down("a")
		w.WantMarked("a")
		w.Annotate(rig.Machine, "a", clusterv1.PreTerminateDeleteHookAnnotationPrefix+"/backup", "velero")
		w.BeginDeletion("a")
		w.Down("b")
		w.Pass(3 * time.Hour)
		w.WantHeld("b", healthcheck.HeldByMaxInFlight)
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/RepairStalled", "Machine a", "/backup", "sandbox.example/drain") == 1, "%v", w.Events()))
	})
	t.Run("a request", func(t *testing.T) {
		w := onFakeClock(t)
		w.Template()
		run(w, some("a", "b"), rig.Reboot)
		w.Down("a")
		w.WantRequest("a")
		w.Pass(14 * time.Minute)
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/RepairStalled") == 0, "it is too early for %v", w.Events()))
		w.WantEvent("mhc", "Warning/RepairStalled", "HCloudRemediation a")
	})
}

func TestADeletedRequestKeepsItsSlotUntilItHasGoneOrForAQuarterOfAnHour(t *testing.T) {
	t.Parallel()
	for name, goes := range map[string]bool{"it goes": true, "it stays": false} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", "pace: {maxInFlight: 1}")
			run(w, some("a", "b"), rig.Reboot)
			w.Down("a")
			w.WantRequest("a")
			w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
			w.Heal("a")
			w.WantRecord("a", v1beta1.OutcomeRecovered)
			w.Down("b")
			w.Pass(14 * time.Minute)
			w.WantHeld("b", healthcheck.HeldByMaxInFlight, "of a ends")
			if goes {
				w.Edit(rig.RequestKind, "a", "metadata: {finalizers: null}")
				w.Pass(0)
				w.Must(rig.Require(w.RequestsMade("b") == 1, "the slot was not freed"))
			}
			w.WantRequest("b")
		})
	}
}

func TestTheRequestOfALastStepKeepsItsSlotFromTheMomentItIsDeleted(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", "pace: {maxInFlight: 1}", steps(rig.RebootStep(60)))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
	w.Down("b")
	w.Pass(5 * time.Minute)
	w.WantHeld("a", healthcheck.HeldByOutOfSteps)
	w.WantHeld("b", healthcheck.HeldByMaxInFlight)
}

func TestPruningFreesNoSlotThatADeletedRequestKeeps(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxAge = time.Minute
	w.Template()
	w.Policy("p", "pace: {maxInFlight: 1}")
	run(w, some("a", "b"), rig.Reboot)
	w.Down("a")
	w.WantRequest("a")
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
	w.Heal("a")
	w.Pass(5 * time.Minute)
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByMaxInFlight, "of a ends")
	w.Pass(11 * time.Minute)
	w.WantRequest("b")
	w.Must(rig.Require(len(w.Records()) == 1, "the finished record is still there"))
}

func TestPruningEndsNoWaitForAControlPlaneMachineThatMayBeBooting(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxAge = time.Minute
	w.Template()
	w.Policy("p", steps(rig.RebootStep(600)))
	for _, name := range some("a", "b", "c") {
		w.Machine(name, rig.ControlPlane)
	}
	run(w, nil)
	w.Annotate(rig.Machine, "a", remediate, "")
	w.WantRequest("a")
	w.Annotate(rig.Machine, "a", clusterv1.MachineSkipRemediationAnnotation, "")
	w.WantRecord("a", v1beta1.OutcomeWithdrawn)
	w.Edit(rig.Machine, "a", "metadata: {annotations: null}")
	w.Pass(2 * time.Minute)
	w.Down("b")
	w.WantHeld("b", healthcheck.HeldByControlPlane)
}
