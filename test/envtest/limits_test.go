package envtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func limitedReboot(count int, within time.Duration) string {
	return strings.Replace(rig.RebootStep(600), "timeoutSeconds", fmt.Sprintf("limit: {count: %d, withinSeconds: %d}, timeoutSeconds", count, int(within.Seconds())), 1)
}

// rebootCures has a Machine fail, and a reboot bring it back.
func rebootCures(w *rig.World, machine string) {
	w.Helper()
	w.AllowRequests(w.RequestsMade(machine)+1, machine)
	w.Down(machine)
	w.WantRequest(machine)
	w.Heal(machine)
	w.WantNoRequest(machine)
	w.Await(func() error {
		return rig.Require(!slices.ContainsFunc(w.Records(), func(r v1beta1.MachineRemediation) bool { return r.Spec.MachineName == machine && r.Spec.Outcome == "" }), "its repair goes on")
	})
}

func TestAHostThatKeepsRelapsingIsReplacedAndDoesNotStopItsPool(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Pool(2)
		w.Policy("p", "pace: {retry: {limit: 1}}", steps(limitedReboot(2, 24*time.Hour), ownerStep))
		run(w, some("a", "b"))
		rebootCures(w, "a")
		rebootCures(w, "a")
		w.Down("a")
		w.WantMarked("a")
		w.WantSaid("a", "step 1 has reached its limit of 2 in 24h")
		rebootCures(w, "b")
		if w.Sim == nil {
			w.Says("history a", "HCloudRemediation(OverLimit),Owner")
		}
	})
}

func TestAStepsCountSurvivesAKillAMoveAndPruningAndEndsWithItsWindow(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxCount, w.Sim.Options.HistoryMaxAge = 1, time.Minute
	w.Template()
	w.Policy("p", steps(limitedReboot(2, 3*time.Hour), approvalStep, ownerStep))
	run(w, some("a", "b"))
	for range 2 {
		rebootCures(w, "a")
		rebootCures(w, "b")
		w.Pass(time.Hour)
	}
	w.Kill()
	w.Start()
	w.Move()
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval, "reached its limit")
	// A repair does not go back to a step that it has passed over.
	w.Pass(3 * time.Hour)
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.Must(rig.Require(len(w.Records()) == 1, "%d records are kept", len(w.Records())))
	rebootCures(w, "b")

	// A person who raises the limit wants one more.
	w.AllowRequests(3, "a")
	w.EditSpec(rig.Policy, "p", steps(limitedReboot(3, 3*time.Hour), ownerStep))
	w.WantRequest("a")
}

func TestTwoStepsOfOneTemplateEachHaveTheirOwnLimit(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(limitedReboot(1, time.Hour), limitedReboot(2, time.Hour), ownerStep))
	run(w, some("a"))
	for range 3 {
		rebootCures(w, "a")
	}
	w.Down("a")
	w.WantMarked("a")
}

func TestWithNoStepToEscalateToALimitWaitsForItsWindowOrAPersonAndTheRelapseCounts(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Pool(2)
	w.Policy("p", "pace: {retry: {limit: 9}}", steps(limitedReboot(1, 2*time.Hour)))
	run(w, some("waits", "resumed"))
	for _, machine := range some("waits", "resumed") {
		rebootCures(w, machine)
		w.Down(machine)
		w.WantHeld(machine, healthcheck.HeldByOutOfSteps, "reached its limit, until")
		w.Must(rig.Require(w.WantRecord(machine, v1beta1.OutcomeRecovered).Spec.Relapse != nil, "the relapse does not count"))
	}
	w.AllowRequests(2, "resumed")
	w.Annotate(rig.Record, w.WantRecord("resumed", v1beta1.OutcomeGaveUp).Name, v1beta1.ResumeAnnotation, "")
	w.WantRequest("resumed")
	w.Pass(119 * time.Minute)
	w.Must(rig.Require(w.RequestsMade("waits") == 1, "the limit did not hold"))
	w.AllowRequests(2, "waits")
	w.WantRequest("waits")
}

func TestTheRateHoldsNewRepairsAndNoLaterStep(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", "pace: {rate: {limit: 2, perSeconds: 3600}}", rebootThenReplace(3600))
		w.Machines("a", "b", "c")
		w.Down("a", "b", "c")
		run(w, nil)
		w.WantRequest("a")
		w.WantRequest("b")
		w.WantHeld("c", "RateLimit", "pace.rate, 2 in 1h")
		w.EditStatus(rig.RequestKind, "a", "phase: Deleting machine")
		w.WantMarked("a")
		w.EditSpec(rig.Policy, "p", "pace: {rate: {limit: 3}}")
		w.WantRequest("c")
	})
}

func TestTheRateIsNotRefilledByPruningAKillOrAMove(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxCount, w.Sim.Options.HistoryMaxAge = 1, time.Minute
	w.Policy("p", "pace: {rate: {limit: 2, perSeconds: 3600}}")
	run(w, some("a", "b", "c", "d"))
	began := w.Now()
	for _, machine := range some("a", "b") {
		w.Down(machine)
		w.Replace(machine, machine+"2")
		w.Join(machine + "2")
		w.Pass(20 * time.Minute)
	}
	w.Kill()
	w.Start()
	w.Move()
	w.Down("c", "d")
	w.Pass(19 * time.Minute)
	w.WantMarkedAfter(began.Add(time.Hour), "c")
	w.Pass(19 * time.Minute)
	w.WantMarkedAfter(began.Add(80*time.Minute), "d")
}

func TestARepairThatBeginsAgainAfterItsWindowNeedsRoomInTheRate(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "pace: {rate: {limit: 1, perSeconds: 3600}}")
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	pauseFor := func(d time.Duration) {
		w.Annotate(rig.Machine, "a", pause, "")
		w.Pass(d)
		w.Unannotate(rig.Machine, "a", pause)
	}
	pauseFor(time.Minute)
	w.WantMarked("a")
	pauseFor(2 * time.Hour)
	w.WantMarked("a")
	w.Down("b")
	w.WantHeld("b", "RateLimit")
}

func TestAnOutageOfAClusterWithoutZonesIsHeldAndOutlastsItsPolicy(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", "breaker: {cluster: {unhealthyPercent: 55, minUnhealthy: 2}}")
		run(w, some("a", "b", "c"))
		w.Down("a")
		w.WantMarked("a")
		w.Pend("b")
		w.WantHeld("a", "ClusterOutage", "2 of the Cluster's 3 Machines")
		w.WantCheck("mhc", allowed, "False/ClusterOutage", "breaker.cluster")
		awaitClocks(w, "heldDomains")
		w.Delete(rig.Policy, "p")
		w.WantEvent("mhc", "Warning/PolicyGone", "breaker.cluster")
		w.WantHeld("a", "ClusterOutage")
		w.Heal("b")
		w.WantMarked("a")
	})
}

func TestTheEndOfAClustersOutageStartsACooldownAndIsNoRelapse(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Pool(3)
	w.Policy("p", "breaker: {cooldownSeconds: 300, cluster: {minUnhealthy: 2}}", "pace: {retry: {limit: 1}}")
	run(w, some("a", "b", "c"), rig.Reboot)
	rebootCures(w, "a")
	w.Down("a", "b")
	w.Pass(time.Minute)
	w.Move()
	w.Pass(time.Minute)
	w.Heal("b")
	w.WantHeld("a", healthcheck.HeldByCooldown, "outage ended")
	w.Heal("a")
	w.Pass(time.Minute)
	w.Must(rig.Require(w.Records()[0].Spec.Relapse == nil, "the outage counts against the pool"))
}

func TestALimitWhoseWindowNeverFillsLeavesTheRetryLimitOn(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Pool(2)
	w.Policy("p", "pace: {retry: {limit: 2}}", steps(limitedReboot(2, 30*time.Minute), ownerStep))
	run(w, some("a", "b"))
	w.AllowRequests(4, "a")
	for range 4 {
		w.Down("a")
		w.WantRequest("a")
		w.Heal("a")
		w.Pass(20 * time.Minute)
	}
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByRetryLimit)
}

func TestAHostThatRecoversWhileItWaitsForApprovalStopsNoPool(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(2)
	w.Policy("p", "pace: {retry: {limit: 1}}", steps(approvalStep, ownerStep))
	run(w, some("a", "b"))
	for range 3 {
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByApproval)
		w.Pass(time.Minute)
		w.Heal("a")
		w.Pass(20 * time.Minute)
	}
}
