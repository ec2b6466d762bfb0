package envtest

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func rebootThenReplace(timeoutSeconds int) string {
	return "steps: [" + rig.RebootStep(timeoutSeconds) + ", {type: Owner}]"
}

func skippedReboot(timeoutSeconds int) string {
	return strings.Replace(rig.RebootStep(timeoutSeconds), "timeoutSeconds", "skipFor: [UnhealthyNode], timeoutSeconds", 1)
}

func TestTwoRebootsAndThenReplacementThroughARestart(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", "steps: ["+rig.RebootStep(3600)+", "+rig.RebootStep(3)+", {type: Owner}]")
		run(w, some("a"))
		w.Down("a")
		first := w.WantRequest("a")
		w.AllowRequests(2, "a")
		w.WantSaid("a", "step 1 of 3", "times out at")
		w.Kill()
		w.EditSpec(rig.Policy, "p", "steps: ["+rig.RebootStep(3)+", "+rig.RebootStep(3)+", {type: Owner}]")
		w.Start()
		w.WantMarked("a")
		w.WantNoRequest("a")
		steps := w.WantRecord("a", "").Spec.Steps
		w.Must(rig.Require(len(steps) == 3 && steps[0].RequestedAt.Time.Equal(first.GetCreationTimestamp().Time) && w.RequestsMade("a") == 2, "%+v", steps))
		for _, step := range steps[:2] {
			w.Must(rig.Require(step.Result == v1beta1.StepTimedOut && step.EndedAt.Sub(step.RequestedAt.Time) >= 3*time.Second, "%+v", step))
		}
	})
}

func TestSkipForAndTheEndOfTheSteps(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", `steps: [{type: External, timeoutSeconds: 1, skipFor: [NodeDeleted], templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: HCloudRemediationTemplate, name: reboot}},
			{type: Owner, skipFor: [UnhealthyNode]}]`, "pace: {maxInFlight: 1}")
		run(w, some("a", "deleted"))
		w.AllowRequests(1, "a")
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByOutOfSteps, "TimedOut")
		w.WantNoRequest("a")

		// Every cause counts, not only the one that names the verdict.
		w.Annotate(rig.Machine, "deleted", skip, "")
		w.Annotate(rig.Machine, "deleted", remediate, "")
		w.DeleteNode("deleted")
		w.WantSaid("deleted", "it has no Node")
		w.Unannotate(rig.Machine, "deleted", skip)
		w.WantMarked("deleted")

		w.EditSpec(rig.Policy, "p", "pace: null")
		w.AllowRequests(2, "a")
		w.Annotate(rig.Record, w.WantRecord("a", v1beta1.OutcomeGaveUp).Name, v1beta1.ResumeAnnotation, "")
		w.Await(func() error { return rig.Require(w.RequestsMade("a") == 2, "the repair was not resumed") })
	})
}

func TestAProviderThatGivesUpEscalatesAndOneThatStopsDoesNot(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", rebootThenReplace(3600))
		run(w, some("gave-up", "failed", "skipped"))
		w.Down("gave-up", "failed", "skipped")
		for name, status := range map[string]string{
			"gave-up": "phase: Deleting machine",
			"failed":  "phase: Failed",
			"skipped": "conditions: [{type: RemediationSkipped, status: 'True'}]",
		} {
			w.WantRequest(name)
			w.EditStatus(rig.RequestKind, name, status)
		}
		w.WantMarked("gave-up")
		w.WantNoRequest("gave-up")
		for _, name := range some("failed", "skipped") {
			w.WantHeld(name, healthcheck.HeldByOutOfSteps, "stopped on purpose")
			w.WantRequest(name)
		}
		w.Heal("failed")
		w.WantNoRequest("failed")
	})
}

func TestALaterStepWaitsForAVerdictTheOldRequestAndTheBreaker(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", rebootThenReplace(3600))
		run(w, some("a", "b"), rig.Limit("1"))
		w.Down("a")
		request := w.WantRequest("a")
		w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/power]}")
		w.SetNode("Ready", "False", 0, "a")
		w.WantSaid("a", "Ready is False", "step 1 of 2")
		w.EditSpec(rig.Policy, "p", rebootThenReplace(1))
		w.Reach(request.GetCreationTimestamp().Add(3 * time.Second))
		w.WantSaid("a", "Ready is False", "step 1 of 2")
		w.WantStanding(request)

		w.Backdate("Ready", "False", rig.LongAgo, "a")
		w.WantHeld("a", healthcheck.HeldByOldRequest, "at the latest")
		w.Pend("b")
		w.WantHeld("a", healthcheck.HeldByBreaker)
		w.Edit(rig.RequestKind, "a", "metadata: {finalizers: null}")
		w.WantMachine("a", requested, rig.Absent)
		w.Must(rig.Require(w.MarkedAt("a").IsZero(), "a was escalated too early"))
		w.Heal("b")
		w.WantMarked("a")
	})
}

func TestAStuckRequestDelaysReplacementForAMinuteOnly(t *testing.T) {
	t.Parallel()
	w := rig.Fake(t)
	w.Template()
	w.Policy("p", rebootThenReplace(1))
	run(w, some("a"))
	w.Down("a")
	w.WantRequest("a")
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/stuck]}")
	w.WantHeld("a", healthcheck.HeldByOldRequest)
	w.WantMarkedAfter(w.WantRequest("a").GetDeletionTimestamp().Add(time.Minute), "a")
}

func TestAMissingTemplateIsNoReasonToReplace(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", rebootThenReplace(1))
		run(w, some("a"))
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByTemplate)
		w.Reach(w.Now().Add(3 * time.Second))
		w.WantHeld("a", healthcheck.HeldByTemplate)
	})
}

func TestAStepPutBeforeAMarkWithdrawsItWhileTheNodeIsPending(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(ownerStep))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.Pass(10 * time.Second)
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(10 * time.Second)
	w.EditSpec(rig.Policy, "p", rebootThenReplace(600))
	w.Pass(time.Second)
	w.Must(rig.Require(!rig.IsMarked(w.GetMachine("a")), "the mark stays"))
}

func TestSkipForEndsAStepThatIsRunning(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(rig.RebootStep(3600)))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.EditSpec(rig.Policy, "p", steps(skippedReboot(3600)))
	w.WantNoRequest("a")
	w.WantHeld("a", healthcheck.HeldByOutOfSteps)
}

// pauseCluster also sets the condition, as the core manager would.
func pauseCluster(w *rig.World, status metav1.ConditionStatus) {
	w.EditSpec(rig.Cluster, "demo", "paused: "+strings.ToLower(string(status)))
	cluster := &clusterv1.Cluster{}
	w.Must(w.Management.Get(w.Context(), w.Key, cluster))
	meta.SetStatusCondition(&cluster.Status.Conditions, metav1.Condition{Type: clusterv1.PausedCondition, Status: status, Reason: "Paused", LastTransitionTime: metav1.NewTime(w.Now())})
	w.Must(w.Management.Status().Update(w.Context(), cluster))
}

func TestAPauseThatBeginsWhileWeAreDownDoesNotUseUpAStep(t *testing.T) {
	t.Parallel()
	for name, backBeforeItsEnd := range map[string]bool{"its end is seen": true, "it is over when we are back": false} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(600))
			run(w, some("a", "b"))
			w.Down("a")
			w.WantRequest("a")
			w.Pass(time.Second)
			w.Kill()
			pauseCluster(w, "True")
			w.Pass(15 * time.Minute)
			if backBeforeItsEnd {
				w.Start()
				w.Pass(time.Minute)
			}
			pauseCluster(w, "False")
			if !backBeforeItsEnd {
				w.Start()
			}
			w.Pass(9 * time.Minute)
			w.AllowMarks("a")
			w.WantUnmarked("a")
			w.Pass(2 * time.Minute)
			w.WantMarked("a")
		})
	}
}

func TestAPauseOfTheClusterDoesNotUseUpTheGraceOfAnUpdate(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {updateGraceSeconds: 1800}")
	run(w, some("a", "b"))
	w.SetMachine("a", "Updating", "True", "InPlaceUpdating", 0)
	w.Pend("a")
	pauseCluster(w, "True")
	w.Pass(time.Hour)
	pauseCluster(w, "False")
	resumed := w.Now().Truncate(time.Second)
	w.Pass(29 * time.Minute)
	w.WantMarkedAfter(resumed.Add(30*time.Minute), "a")
}

func TestOfTwoStepsWithOneTemplateTheSkippedOneIsNotTheOneThatRuns(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(skippedReboot(60), rig.RebootStep(600), ownerStep))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	began := w.Now().Truncate(time.Second)
	w.Pass(5 * time.Minute)
	w.WantSaid("a", "step 2 of 3")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(began.Add(10*time.Minute), "a")
}

func TestSkipForOnAStepThatIsOverDoesNotUseUpTheNextOfItsTemplate(t *testing.T) {
	for name, removed := range map[string][]string{"alone": nil, "with a step removed": {strings.Replace(skippedReboot(60), "name: ", "name: other-", 1)}} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", steps(append(removed, rig.RebootStep(60), rig.RebootStep(1800), ownerStep)...))
			run(w, some("a", "b"))
			w.AllowRequests(3, "a")
			w.Down("a")
			w.Pass(2 * time.Minute)
			w.EditSpec(rig.Policy, "p", steps(skippedReboot(60), rig.RebootStep(1800), ownerStep))
			w.Pass(time.Minute)
			w.Annotate(rig.Check, "mhc", pause, "")
			w.Pass(5 * time.Second)
			w.Unannotate(rig.Check, "mhc", pause)
			w.Pass(5 * time.Minute)
			w.WantUnmarked("a")
			w.WantSaid("a", "step 2 of 3")
		})
	}
}

func TestSkipForOnARunningStepGivesTheNextOfItsTemplateItsOwnTime(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(rig.RebootStep(1800), rig.RebootStep(120), ownerStep))
	run(w, some("a", "b"))
	w.AllowRequests(2, "a")
	w.Down("a")
	w.Pass(5 * time.Minute)
	w.EditSpec(rig.Policy, "p", steps(skippedReboot(1800), rig.RebootStep(120), ownerStep))
	w.Pass(90 * time.Second)
	w.WantSaid("a", "step 2 of 3")
	w.WantMarkedAfter(w.WantRequest("a").GetCreationTimestamp().Add(2*time.Minute), "a")
}

func TestARequestWithoutARecordIsAdoptedByTheStepThatIsNotSkipped(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(skippedReboot(60), rig.RebootStep(600), ownerStep))
	run(w, some("a", "b"))
	w.Down("a")
	request := w.WantRequest("a")
	w.Pass(time.Minute)
	w.Delete(rig.Record, w.WantRecord("a", "").Name)
	w.Pass(5 * time.Minute)
	w.WantStanding(request)
	w.WantSaid("a", "step 2 of 3")
}

func TestAStepThatHasLostItsRequestWakesAtHalfOfItsTimeout(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"))
	w.Down("a")
	half := w.WantRequest("a").GetCreationTimestamp().Add(301 * time.Second)
	w.Edit(rig.RequestKind, "a", "metadata: {finalizers: [sandbox.example/stuck]}")
	w.Pass(2 * time.Minute)
	w.Delete(rig.RequestKind, "a")
	w.WantHeld("a", healthcheck.HeldByOldRequest)
	wake := settled(w).WakeAt
	w.Must(rig.Require(wake.Equal(half), "it wakes at %s, not %s", wake, half))
	w.Pass(half.Sub(w.Now()))
	w.WantSaid("a", "RepeatBackoff")
}

func TestDeletingASkippedStepDoesNotRunAnEarlierOneAgain(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(rig.RebootStep(60), rig.RebootStep(1800), ownerStep))
	run(w, some("a", "b"))
	w.AllowRequests(2, "a")
	w.Down("a")
	w.Pass(3 * time.Minute)
	w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(60), skippedReboot(1800), ownerStep))
	w.WantMarked("a")
	w.EditSpec(rig.Policy, "p", rebootThenReplace(60))
	w.Pass(30 * time.Second)
	w.WantNoRequest("a")
	w.WantMarked("a")
}

func TestAnUnrecordedRequestThatHasStoppedIsNotTakenForALeftoverOfALiftedRepair(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	run(w, some("a"), rig.Reboot)
	w.AllowRequests(2, "a")
	w.Down("a")
	w.WantRequest("a")
	w.EditStatus(rig.RequestKind, "a", "phase: Failed")
	w.WantHeld("a", healthcheck.HeldByOutOfSteps)
	w.Heal("a")
	w.WantNoRequest("a")
	w.Pass(2 * time.Hour)

	w.Down("a")
	w.WantRequest("a")
	w.Kill()
	w.Delete(rig.Record, w.WantRecord("a", "").Name)
	w.EditStatus(rig.RequestKind, "a", "phase: Failed")
	w.Start()
	w.WantHeld("a", healthcheck.HeldByOutOfSteps, "stopped on purpose")
}
