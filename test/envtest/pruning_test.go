package envtest

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// prunedAtOnce has a pool of Machines under a policy, and keeps a record for a minute.
func prunedAtOnce(t *testing.T, machines []string, policy ...string) *rig.World {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxAge = time.Minute
	w.Template()
	w.Pool(3)
	w.Policy("p", policy...)
	run(w, machines)
	return w
}

func wantInARow(w *rig.World, machine string, want int32) {
	w.Helper()
	got := w.WantRecord(machine, v1beta1.OutcomeRecovered).Spec.Relapse.InARow
	w.Must(rig.Require(got == want, "%d relapses in a row, want %d", got, want))
}

func TestARelapseBeforeARepairThatLastedNeverCountsAgain(t *testing.T) {
	for name, relapseOfSecond := range map[string]func(*rig.World){
		"when that repair's Machine is gone": func(w *rig.World) {
			w.Delete(rig.Machine, "lasts")
			w.Pass(time.Minute)
			w.Down("second")
		},
		"when that Machine fails much later": func(w *rig.World) {
			w.Down("lasts")
			w.WantHeld("lasts", healthcheck.HeldByMaxInFlight)
			w.Down("second")
		},
		"when a newer repair seems to last, since a timeout still runs": func(w *rig.World) {
			w.Delete(rig.Machine, "lasts")
			w.Pass(59 * time.Minute)
			w.Pend("second")
			w.Pass(10 * time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			// The step's limit keeps the records of Machines that exist.
			w := prunedAtOnce(t, some("first", "lasts", "second"), "pace: {retry: {limit: 2}}", steps(rig.RebootStep(86400), limitedReboot(1, 24*time.Hour)))
			rebootCures(w, "first")
			w.AllowRequests(2, "first")
			w.Down("first")
			w.Pass(time.Minute)
			rebootCures(w, "lasts")
			w.Pass(3 * time.Hour)
			rebootCures(w, "second")
			w.EditSpec(rig.Policy, "p", "pace: {maxInFlight: 1}")
			relapseOfSecond(w)
			wantInARow(w, "second", 1)
		})
	}
}

func TestARepairWhoseMachineIsScaledAwayEndsARowOfRelapsesWhateverIsPruned(t *testing.T) {
	w := prunedAtOnce(t, some("first", "goes", "second"), "pace: {retry: {limit: 9}}", steps(rig.RebootStep(86400)))
	rebootCures(w, "first")
	w.AllowRequests(2, "first")
	w.Down("first")
	w.Pass(time.Minute)
	rebootCures(w, "goes")
	w.Delete(rig.Machine, "goes")
	w.Pass(3 * time.Hour)
	rebootCures(w, "second")
	w.AllowRequests(2, "second")
	w.Down("second")
	wantInARow(w, "second", 1)
}

func TestPruningForgetsNoRelapseWhileATimeoutRunsPastStableSeconds(t *testing.T) {
	w := prunedAtOnce(t, some("a"), "pace: {retry: {limit: 2}}", steps(rig.RebootStep(600)))
	rebootCures(w, "a")
	rebootCures(w, "a")
	w.Pass(59 * time.Minute)
	w.Pend("a")
	w.Pass(10 * time.Minute)
	w.WantHeld("a", healthcheck.HeldByRetryLimit)

	w.Heal("a")
	w.Pass(2 * time.Hour)
	w.Must(rig.Require(len(w.Records()) == 0, "%d records are kept after the stop has ended", len(w.Records())))
}

func TestPruningHidesNoHostThatRelapsesOutsideItsStepsWindow(t *testing.T) {
	w := prunedAtOnce(t, some("a"), "pace: {retry: {limit: 1}}", steps(limitedReboot(1, 15*time.Minute), ownerStep))
	for range 2 {
		rebootCures(w, "a")
		w.Pass(30 * time.Minute)
	}
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByRetryLimit)
}

func TestPruningForgetsNoRelapseOfAMachineThatIsPausedPastStableSeconds(t *testing.T) {
	for kind, name := range map[string]string{rig.Machine: "a", rig.Check: "mhc"} {
		t.Run(kind, func(t *testing.T) {
			w := prunedAtOnce(t, some("a"), "pace: {retry: {limit: 2}}", steps(rig.RebootStep(600)))
			rebootCures(w, "a")
			rebootCures(w, "a")
			w.Annotate(kind, name, pause, "")
			w.Pend("a")
			w.Pass(2 * time.Hour)
			w.Unannotate(kind, name, pause)
			w.Pass(10 * time.Minute)
			w.WantHeld("a", healthcheck.HeldByRetryLimit)
		})
	}
}

func TestPruningForgetsNoRepairWhoseMachineHasAnOlderCauseStillToFailBy(t *testing.T) {
	w := prunedAtOnce(t, some("a", "busy"), "pace: {maxInFlight: 1, retry: {limit: 2}}", steps(rig.RebootStep(86400)))
	w.EditSpec(rig.Check, "mhc", acceleratorChecks)
	rebootCures(w, "a")
	rebootCures(w, "a")
	w.AllowRequests(1, "busy")
	w.Down("busy")
	w.Pass(59 * time.Minute)
	w.Detect(gpu, "False", "XID48", 0, "a")
	w.Pass(2 * time.Minute)
	w.Pend("a")
	w.Pass(6 * time.Minute)
	w.WantHeld("a", healthcheck.HeldByMaxInFlight)
	w.Pass(3 * time.Minute)
	w.WantHeld("a", healthcheck.HeldByRetryLimit)
}

func TestPruningLetsNoOlderRepairRelapseAfterAResume(t *testing.T) {
	for machine, firstRepair := range map[string]func(*rig.World){
		"a": func(w *rig.World) { rebootCures(w, "a") },
		"a2": func(w *rig.World) {
			w.EditSpec(rig.Policy, "p", steps(ownerStep))
			w.Down("a")
			w.Replace("a", "a2")
			w.Join("a2")
			w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(600)))
		},
	} {
		t.Run(machine, func(t *testing.T) {
			w := prunedAtOnce(t, some("a", "b", "c"), steps(rig.RebootStep(600)))
			w.Sim.Options.HistoryMaxAge = 0
			firstRepair(w)
			rebootCures(w, machine)
			w.EditSpec(rig.Policy, "p", "pace: {retry: {limit: 1}}")
			w.Down(machine)
			w.WantHeld(machine, healthcheck.HeldByRetryLimit)
			w.Heal(machine)
			w.Pass(2 * time.Minute)

			w.Sim.Options.HistoryMaxAge = time.Minute
			for _, r := range w.Records() {
				if r.Spec.Relapse != nil {
					w.Annotate(rig.Record, r.Name, v1beta1.ResumeAnnotation, "")
				}
			}
			w.Pass(2 * time.Minute)
			rebootCures(w, machine)
		})
	}
}
