package envtest

import (
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are about repairs that are deserved, and might never be made.

func TestABlipAtTheBreakersEdgeStartsNoCooldown(t *testing.T) {
	w := onFakeClock(t)
	w.Sample("policy-production.yaml")
	run(w, some("dead", "flaps", "c", "d"), rig.Limit("40%"))
	failed := w.Now().Truncate(time.Second)
	w.Pend("dead")
	for range 2 {
		w.SetNode("Ready", "False", 0, "flaps")
		w.Pass(2 * time.Second)
		w.Heal("flaps")
		w.Pass(2 * time.Minute)
	}
	w.WantMarkedAfter(failed.Add(rig.Timeout), "dead")
}

func TestARepairThatIsInterruptedIsOneRepair(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Check: "mhc", rig.Machine: "a"} {
		t.Run("by pauses of the "+kind, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(600))
			run(w, some("a", "b"))
			w.AllowRequests(2, "a")
			began := w.Now()
			w.Down("a")
			for range 30 {
				w.Pass(5 * time.Minute)
				w.Annotate(kind, name, pause, "")
				w.Pass(time.Second)
				w.Unannotate(kind, name, pause)
			}
			w.AllowMarks("a")
			took, records := w.MarkedAt("a").Sub(began), w.Records()
			w.Must(rig.Require(took >= 10*time.Minute && took < 11*time.Minute && len(records) == 1 && len(records[0].Spec.Steps) == 2, "marked after %s: %+v", took, records))
		})
	}
	t.Run("by a flap at the breaker's edge", func(t *testing.T) {
		w := onFakeClock(t)
		run(w, some("dead", "flaps", "c"), rig.Limit("1"))
		w.Down("dead")
		w.WantMarked("dead")
		marks, marked := 0, true
		w.OnChange(func(object client.Object) {
			if m, is := object.(*clusterv1.Machine); is && m.Name == "dead" {
				if rig.IsMarked(m) && !marked {
					marks++
				}
				marked = rig.IsMarked(m)
			}
		})
		for range 100 {
			w.SetNode("Ready", "False", 0, "flaps")
			w.Pass(3 * time.Second)
			w.Heal("flaps")
			w.Pass(3 * time.Second)
		}
		w.Pass(5 * time.Minute)
		w.WantMarked("dead")
		w.Must(rig.Require(len(w.Records()) == 1 && marks <= 8, "%d marks in %d records", marks, len(w.Records())))
	})
}

func TestAFaultThatFollowsARecoveryInAPauseBeginsAtTheFirstStep(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(60))
	run(w, some("a", "b"))
	w.AllowRequests(2, "a")
	w.Down("a")
	w.WantMarked("a")
	w.Annotate(rig.Machine, "a", pause, "")
	w.Pass(time.Minute)
	w.Heal("a")
	w.Pass(time.Hour)
	w.Pend("a")
	w.Pass(10 * time.Minute)
	w.Unannotate(rig.Machine, "a", pause)
	w.WantRequest("a")
	w.WantUnmarked("a")
}

func TestARequestThatItsRemediatorDeletesIsAnAttempt(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]int{"priority: 0": 7, "pace: {retry: {limit: 3}}": 3} {
		t.Run(policy, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", policy)
			run(w, some("a", "b"), rig.Reboot)
			w.AllowRequests(want, "a")
			w.Down("a")
			w.Pass(time.Hour, func() {
				if _, err := w.GetRequest(rig.RequestKind, "a"); err == nil {
					w.Delete(rig.RequestKind, "a")
					w.Kill()
					w.Start()
				}
			})
			repeats := w.Records()[0].Spec.Interruptions.Repeats
			w.Must(rig.Require(w.RequestsMade("a") == want && int(repeats) == want-1, "%d requests, and %d repeats on record", w.RequestsMade("a"), repeats))
			w.WantHeld("a", map[int]healthcheck.Rule{7: "RepeatBackoff", 3: healthcheck.HeldByOutOfSteps}[want])
		})
	}
}

func TestAStepWhoseRequestsNameIsKeptIsPassedOver(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	hardTemplate(w)
	w.Policy("p", steps(rig.RebootStep(60), hardStep(600), ownerStep))
	run(w, some("a", "b"))
	w.Down("a")
	requested := w.WantRequest("a").GetCreationTimestamp()
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
	w.Pass(70 * time.Second)
	w.WantHeld("a", healthcheck.HeldByOldRequest, "at the latest")
	w.WantMarkedAfter(requested.Add(121*time.Second), "a")
}

func TestTheSignsOfEachRemediatorAreKnown(t *testing.T) {
	t.Parallel()
	for status, escalates := range map[string]bool{
		"phase: Succeeded": true, `conditions: [{type: RemediationSkipped, status: "False", severity: Warning, reason: IrrecoverableServerCreateFailure}]`: false,
	} {
		t.Run(status, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(3600))
			run(w, some("a", "b"))
			w.Down("a")
			w.WantRequest("a")
			if w.EditStatus(rig.RequestKind, "a", status); escalates {
				w.WantMarked("a")
			} else {
				w.Pass(2 * time.Hour)
				w.WantHeld("a", healthcheck.HeldByOutOfSteps, "stopped on purpose")
			}
		})
	}
}

func TestWithoutAPolicyARemediatorThatGivesUpIsToldOfWithTheRemedy(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a", "b"), rig.Reboot)
		w.Down("a")
		w.WantRequest("a")
		w.EditStatus(rig.RequestKind, "a", "phase: Deleting machine")
		w.WantHeld("a", healthcheck.HeldByOutOfSteps, "nothing replaces the Machine", "RemediationPolicy whose last step is Owner")
		w.WantEvent("mhc", "Warning/RemediationBlocked", "gave up")
	})
}

func TestANewFaultUnderAnOldRequestIsNamed(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	run(w, some("a"), rig.Reboot, gpuChecks)
	w.Backdate("GPU", "True", rig.LongAgo, "a")
	w.WantRequest("a")
	w.Pass(2 * time.Minute)
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/RequestOlderThanFault") == 0, "%v", w.Events()))
	w.SetNode("Disk", "True", 0, "a")
	w.SetNode("GPU", "False", 0, "a")
	w.WantEvent("mhc", "Warning/RequestOlderThanFault", "Machine a", "Disk is True")
}

func TestABlipInOneZoneStartsNoCooldownWhileAnotherIsHeld(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {cooldownSeconds: 300, failureDomain: {minUnhealthy: 2}}")
	for name, zone := range map[string]string{"e1": "east", "e2": "east", "w1": "west", "w2": "west"} {
		w.Machine(name, rig.InZone(zone))
	}
	run(w, some("dead"))
	w.Pend("e1", "e2", "w1", "dead")
	began := w.Now().Truncate(time.Second)
	w.Pass(4 * time.Minute)
	w.Pend("w2")
	w.Pass(2 * time.Second)
	w.Heal("w2")
	w.AllowMarks("w1")
	w.WantMarkedAfter(began.Add(5*time.Minute), "dead")
}

func TestARequestThatIsDeletedOnceItHasRunItsCourseIsAnAttemptToo(t *testing.T) {
	t.Parallel()
	for policy, most := range map[string]int{"mode: Enforce": 7, "pace: {retry: {limit: 3}}": 3} {
		t.Run(policy, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", policy)
			run(w, some("a", "b"), rig.Reboot)
			w.AllowRequests(most, "a")
			w.Down("a")
			w.Pass(time.Hour, func() {
				if request, err := w.GetRequest(rig.RequestKind, "a"); err == nil && request.Object["status"] == nil {
					w.EditStatus(rig.RequestKind, "a", "phase: Succeeded")
				} else if err == nil {
					w.Delete(rig.RequestKind, "a")
				}
			})
			w.Must(rig.Require(w.RequestsMade("a") == most && len(w.Records()) == 1, "%d requests in %d records", w.RequestsMade("a"), len(w.Records())))
		})
	}
}

func TestAStepThatItsOwnWithdrawnRequestBlocksIsPassedOver(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
	w.Annotate(rig.Check, "mhc", pause, "")
	withdrawn := w.Now().Truncate(time.Second)
	w.Pass(time.Second)
	w.Unannotate(rig.Check, "mhc", pause)
	w.Pass(16 * time.Minute)
	w.WantMarkedAfter(withdrawn.Add(15*time.Minute), "a")
}

func TestNoRebootIsRepeatedWithTooLittleOfItsTimeLeft(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Pass(8 * time.Minute)
	w.Annotate(rig.Machine, "a", pause, "")
	w.Pass(time.Hour)
	w.Unannotate(rig.Machine, "a", pause)
	w.WantMarked("a")
	w.Must(rig.Require(w.RequestsMade("a") == 1, "%d requests", w.RequestsMade("a")))
}

func TestOnlyTheUpperEndOfARangeStartsACooldown(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "breaker: {cooldownSeconds: 600}")
	run(w, some("a", "b", "c", "d"), `remediation: {triggerIf: {unhealthyInRange: "[1-2]"}}`)
	w.Pass(time.Hour)
	failed := w.Now().Truncate(time.Second)
	w.Pend("a")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(failed.Add(rig.Timeout), "a")
	w.Pend("b", "c")
	w.Pass(6 * time.Minute)
	w.Heal("c")
	w.WantHeld("b", healthcheck.HeldByCooldown)
}

func TestALongHoldOfADeletedNodeLeavesItOneRepair(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	w.DeleteNode("a")
	w.WantMarked("a")
	for range 3 {
		w.Pend("b")
		w.Pass(11 * time.Minute)
		w.Heal("b")
		w.Pass(6 * time.Minute)
	}
	w.WantMarked("a")
	w.Must(rig.Require(len(w.Records()) == 1, "there are %d records", len(w.Records())))
}

func TestADeletedNodeUnderAnOlderRequestIsNamed(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	run(w, some("a", "b"), rig.Reboot, gpuChecks)
	w.Backdate("GPU", "True", rig.LongAgo, "a")
	w.WantRequest("a")
	w.Pass(2 * time.Minute)
	w.DeleteNode("a")
	w.Pass(time.Minute)
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/RequestOlderThanFault") > 0, "there is no Warning"))
}

func TestAMarkThatNoOwnerAnswersIsCountedAsUnrepaired(t *testing.T) {
	w := onFakeClock(t)
	w.Machine("a", rig.ControlPlane, rig.OwnedBy("TalosControlPlane"))
	run(w, some("b"))
	w.Down("a")
	w.WantMarked("a")
	for _, want := range []int{0, 1} {
		w.Pass(10 * time.Minute)
		got := settled(w).HealthChecks[0].Unrepaired
		w.Must(rig.Require(got["OwnerWaits"] == want, "the counts are %v, and OwnerWaits should be %d", got, want))
	}
}

func TestARepairEndsWhenTheStatusThatItBeganForIsTakenOffTheList(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	run(w, some("a", "b"), rig.Reboot)
	w.Down("a")
	w.WantRequest("a")
	w.Pass(time.Minute)
	w.EditSpec(rig.Check, "mhc", deadlockCheck(300))
	w.WantNoRequest("a")
	w.WantRecord("a", v1beta1.OutcomeWithdrawn)
	w.WantCounts("mhc", 2, 2, 2)
}

func TestTheEndOfADeletedRequestsTurnWakesTheControlPlane(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Machine("cp0", rig.ControlPlane)
	w.Machine("cp1", rig.ControlPlane)
	run(w, some("a"), rig.Reboot)
	w.Down("cp0")
	w.WantRequest("cp0")
	w.Edit(rig.RequestKind, "cp0", "metadata: {finalizers: [sandbox.example/stuck]}")
	w.Heal("cp0")
	w.WantHealthy("cp0")
	w.Pass(time.Minute)
	w.Down("cp1")
	w.WantHeld("cp1", healthcheck.HeldByControlPlane)
	want := w.WantRequest("cp0").GetDeletionTimestamp().Add(15 * time.Minute)
	for _, m := range settled(w).Machines {
		if m.Machine.Name == "cp1" {
			w.Must(rig.Require(m.Hold.Until.Equal(want), "it is held until %s, not %s", m.Hold.Until, want))
		}
	}
}

func TestARepairEndsWhenItsCauseIsEditedAwayThoughNoVerdictIsLeft(t *testing.T) {
	for name, edit := range map[string]func(*rig.World){
		"a timeout is raised": func(w *rig.World) { w.EditSpec(rig.Check, "mhc", unknownForAnHour) },
		"the status is taken off the list before a restore": func(w *rig.World) {
			w.Kill()
			w.EditSpec(rig.Check, "mhc", deadlockCheck(300))
			kinds := some(rig.Policy, rig.Cluster, rig.Check, rig.Record, rig.Machine, rig.RequestKind)
			restore := w.Backup(false, kinds...)
			for _, kind := range kinds {
				restore(kind)
			}
			w.Reconnect()
			w.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(1800))
			run(w, some("a", "b"))
			w.AllowRequests(1, "a")
			w.Pend("a")
			w.Pass(6 * time.Minute)
			w.WantRequest("a")
			edit(w)
			w.Pass(3 * time.Minute)
			w.WantNoRequest("a")
			w.WantRecord("a", v1beta1.OutcomeWithdrawn)
		})
	}
}

func TestARaisedTimeoutEndsTheRepairOfANodeWhoseClockIsAhead(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"), `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 300}]}`)
	w.AllowRequests(1, "a")
	w.SetNode("Ready", "False", -6*time.Minute, "a")
	w.Pass(7 * time.Minute)
	w.WantRequest("a")
	w.EditSpec(rig.Check, "mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 3600}]}`)
	w.WantRecord("a", v1beta1.OutcomeWithdrawn)
}
