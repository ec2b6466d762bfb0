package envtest

import (
	"fmt"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are about repairs that are deserved, and might never be made.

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
