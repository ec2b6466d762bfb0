package envtest

import (
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are about ways to the Owner step on which nobody would be asked. The policy's own steps mark at once.

func rebootingForAGPU(t *testing.T, policy ...string) *rig.World {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", append(policy, rules(agentDown, rule("gpu", "conditionType: "+gpu, rig.RebootStep(600), approvalStep, ownerStep)))...)
	run(w, some("a"), acceleratorChecks)
	gpuFails(w, "XID48", "a")
	w.WantRequest("a")
	w.Pass(10 * time.Second)
	return w
}

func wantStillAsked(w *rig.World) {
	w.Helper()
	w.Pass(time.Hour)
	w.WantHeld("a", healthcheck.HeldByApproval)
}

func TestARepairKeepsItsRuleThroughAPauseThoughItsRebootTookTheNode(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Machine: "a", rig.Policy: "p", rig.Check: "mhc"} {
		t.Run(kind, func(t *testing.T) {
			w := rebootingForAGPU(t)
			w.DeleteNode("a")
			wantStillAsked(w)
			w.Annotate(kind, name, pause, "")
			w.Pass(24 * time.Hour)
			w.Unannotate(kind, name, pause)
			wantStillAsked(w)
		})
	}
}

func TestAWithdrawnRepairLosesItsRuleOnceTheMachineHasBeenHealthy(t *testing.T) {
	w := rebootingForAGPU(t)
	w.Annotate(rig.Policy, "p", pause, "")
	w.WantNoRequest("a")
	w.Detect(gpu, "True", "Fine", 0, "a")
	w.Unannotate(rig.Policy, "p", pause)
	w.WantHealthy("a")
	w.Down("a")
	w.WantMarked("a")
}

func TestANodeThatIsDeletedWhileItsRepairWaitsChangesNothing(t *testing.T) {
	w := rebootingForAGPU(t, "detection: {nodeDeletedGraceSeconds: 600}")
	w.Pend("a")
	wantStillAsked(w)
	w.DeleteNode("a")
	wantStillAsked(w)
}

func TestADetectorThatStopsInARebootEndsNoRule(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string][]string{"with recovery": {provenRecovery}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			w := rebootingForAGPU(t, policy...)
			w.AllowRequests(2, "a")
			gpuFails(w, "DCGMError", "a")
			w.Pass(12 * time.Minute)
			w.Pend("a")
			wantStillAsked(w)
		})
	}
	t.Run("late in a freeze", func(t *testing.T) {
		w := rebootingForAGPU(t)
		wantStillAsked(w)
		duringAPause(w, rig.Policy, "p", func() {
			w.Pass(2 * time.Hour)
			gpuFails(w, "DCGMError", "a")
			w.Pass(time.Minute)
			w.Pend("a")
		})
		wantStillAsked(w)
	})
	t.Run("for an hour", func(t *testing.T) {
		w := rebootingForAGPU(t)
		gpuFails(w, "DCGMError", "a")
		w.Pass(61 * time.Minute)
		w.Down("a")
		w.WantMarked("a")
	})
}

func TestAnotherCauseAfterABriefRecoveryGetsItsOwnApproval(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", provenRecovery, rules(rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)), rebootThenReplace(600))
	run(w, some("a"), acceleratorChecks)
	w.Down("a")
	w.WantRequest("a")
	w.Heal("a")
	w.Pass(5 * time.Minute)
	gpuFails(w, "XID79", "a")
	wantStillAsked(w)
}

func TestARepairThatAsksForApprovalWaitsForAPersonWhenItsPolicyGoes(t *testing.T) {
	t.Parallel()
	for when, reach := range map[string]func(*rig.World){
		"in the reboot":   func(*rig.World) {},
		"at the approval": wantStillAsked,
		"in a freeze":     func(w *rig.World) { w.Annotate(rig.Policy, "p", pause, ""); w.WantNoRequest("a") },
	} {
		t.Run(when, func(t *testing.T) {
			w := rebootingForAGPU(t)
			reach(w)
			w.Delete(rig.Policy, "p")
			w.Pass(24 * time.Hour)
			w.WantHeld("a", healthcheck.HeldByOutOfSteps, "asks for approval, has gone")
			w.WantEvent("mhc", "Warning/PolicyGone")
			w.Annotate(rig.Record, w.Records()[0].Name, v1beta1.ResumeAnnotation, "")
			w.WantMarked("a")
		})
	}
}

func TestAPauseOfAPolicyThatSelectsNothingAnyMoreMarksNoMachine(t *testing.T) {
	w := rebootingForAGPU(t)
	wantStillAsked(w)
	w.EditSpec(rig.Policy, "p", "healthCheckSelector: {matchLabels: {typo: x}}")
	wantStillAsked(w)
	w.Annotate(rig.Policy, "p", pause, "")
	w.Pass(time.Hour)
	w.WantHeld("a", "PolicyPaused")
}

func approvedFor(t *testing.T, following ...string) *rig.World {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(append(some(approvalStep), following...)...))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.AllowRequests(1, "a")
	if following[0] == ownerStep {
		w.AllowMarks("a")
	}
	w.Annotate(rig.Machine, "a", approved, "")
	return w
}

func TestTheApprovalOfARebootServesNoDeletion(t *testing.T) {
	w := approvedFor(t, rig.RebootStep(600))
	w.WantRequest("a")
	w.EditSpec(rig.Policy, "p", steps(approvalStep, ownerStep))
	wantStillAsked(w)
}

func TestAPauseTakesAnApprovalBack(t *testing.T) {
	t.Parallel()
	for name, step := range map[string]string{"a mark": ownerStep, "a request": rig.RebootStep(600)} {
		t.Run(name, func(t *testing.T) {
			w := approvedFor(t, step)
			w.WantEvent("mhc", "Normal/Approved")
			w.Annotate(rig.Machine, "a", pause, "")
			w.Pass(time.Minute)
			w.Unannotate(rig.Machine, "a", pause)
			wantStillAsked(w)
			w.WantUnmarked("a")
			w.AllowRequests(2, "a")
			w.Annotate(rig.Machine, "a", approved, "")
			w.WantSaid("a", "handed to")
		})
	}
}

func duringAPause(w *rig.World, kind, name string, do func()) {
	w.Helper()
	w.Annotate(kind, name, pause, "")
	w.Pass(time.Minute)
	do()
	w.Unannotate(kind, name, pause)
}

func TestNoEditOfTheRulesInAPauseDropsAnApproval(t *testing.T) {
	t.Parallel()
	ofGPU := func(name string) string {
		return rule(name, "conditionType: "+gpu, rig.RebootStep(600), approvalStep, ownerStep)
	}
	for name, c := range map[string]struct {
		rules  string
		reboot func(*rig.World)
	}{
		"the rule is renamed":             {rules(ofGPU("renamed")), func(w *rig.World) { w.DeleteNode("a") }},
		"an earlier one matches its host": {rules(rule("dead", "conditionType: Ready", ownerStep), ofGPU("gpu")), func(w *rig.World) { w.Pend("a") }},
	} {
		t.Run(name, func(t *testing.T) {
			w := rebootingForAGPU(t)
			c.reboot(w)
			wantStillAsked(w)
			duringAPause(w, rig.Policy, "p", func() { w.EditSpec(rig.Policy, "p", c.rules) })
			wantStillAsked(w)
		})
	}
}

func TestAFailureAfterUnseenHealthGetsItsOwnApproval(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Machine: "a", rig.Check: "mhc"} {
		t.Run(kind, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rules(rule("gpu", "conditionType: "+gpu, rig.RebootStep(600), ownerStep)), steps(approvalStep, ownerStep))
			run(w, some("a"), acceleratorChecks)
			gpuFails(w, "XID48", "a")
			w.WantRequest("a")
			w.Pass(6 * time.Minute)
			duringAPause(w, kind, name, func() {
				w.Detect(gpu, "True", "Fine", 0, "a")
				w.Pass(7 * 24 * time.Hour)
				w.Pend("a")
				w.Pass(10 * time.Minute)
			})
			wantStillAsked(w)
		})
	}
}

func TestAnApprovalThatWasTakenBackStaysSoThroughAnotherStep(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(limitedReboot(1, 24*time.Hour), approvalStep, ownerStep))
	run(w, some("a"))
	w.AllowRequests(2, "a")
	rebootCures(w, "a")
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.Annotate(rig.Machine, "a", approved, "")
	w.WantMarked("a")
	duringAPause(w, rig.Machine, "a", func() { w.EditSpec(rig.Policy, "p", steps(limitedReboot(2, 24*time.Hour), approvalStep, ownerStep)) })
	w.Pass(2 * time.Hour)
	wantStillAsked(w)
}

func TestAWaitThatTimedOutAnswersNoOtherRulesApproval(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", provenRecovery, rules(rule("gpu", "conditionType: "+gpu, approvalStep, rig.RebootStep(600), ownerStep)),
		steps("{type: Approval, timeoutSeconds: 60}", rig.RebootStep(600), ownerStep))
	run(w, some("a"), acceleratorChecks)
	w.Down("a")
	w.WantRequest("a")
	w.Heal("a")
	w.Pass(5 * time.Minute)
	gpuFails(w, "XID79", "a")
	wantStillAsked(w)
}

func TestAnApprovalThatWasGivenInAPauseIsIgnored(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", provenRecovery, steps(approvalStep, ownerStep))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.Heal("a")
	w.Pass(time.Minute)
	duringAPause(w, rig.Check, "mhc", func() { w.Annotate(rig.Machine, "a", approved, ""); w.Down("a") })
	wantStillAsked(w)
}

func TestARuleThatIsEditedAwayInMidRepairLeavesTheMachineToAPerson(t *testing.T) {
	t.Parallel()
	for name, edited := range map[string]string{
		"its cause is only reported": rules("{name: quiet, match: {reasonPattern: XID.*}, reportOnly: true}", rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)),
		"it is deleted":              rules(agentDown),
	} {
		t.Run(name, func(t *testing.T) {
			w := rebootingForAGPU(t)
			w.Pend("a")
			wantStillAsked(w)
			w.EditSpec(rig.Policy, "p", edited)
			w.Pass(time.Hour)
			w.WantHeld("a", healthcheck.HeldByOutOfSteps, "since the rules were edited")
			w.Annotate(rig.Record, w.Records()[0].Name, v1beta1.ResumeAnnotation, "")
			w.WantMarked("a")
		})
	}
}

func TestAnApprovalThatIsTakenOutOfItsOwnStepsIsNotAskedFor(t *testing.T) {
	w := rebootingForAGPU(t)
	wantStillAsked(w)
	w.EditSpec(rig.Policy, "p", rules(rule("gpu", "conditionType: "+gpu, rig.RebootStep(600), ownerStep)))
	w.WantMarked("a")
}

func TestAnApprovalThatSkipForPassesOverDoesNotStandInForALostOne(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "priority: 5", steps(approvalStep, ownerStep))
	w.Policy("next", steps("{type: Approval, skipFor: [NodeDeleted]}", ownerStep))
	run(w, some("a"))
	w.DeleteNode("a")
	wantStillAsked(w)
	w.Delete(rig.Policy, "p")
	w.WantHeld("a", healthcheck.HeldByOutOfSteps, "asks for approval, has gone")
}

func TestAHostThatChangesItsFailureInAPauseKeepsItsApproval(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Machine: "a", rig.Policy: "p", rig.Check: "mhc"} {
		t.Run(kind, func(t *testing.T) {
			w := rebootingForAGPU(t)
			w.Pend("a")
			wantStillAsked(w)
			duringAPause(w, kind, name, func() { failsOtherwise(w) })
			wantStillAsked(w)
		})
	}
}

func TestANewCauseBringsItsApprovalThoughItsStepsComeLast(t *testing.T) {
	t.Parallel()
	for name, failAgain := range map[string]func(*rig.World){
		"after a brief recovery": func(w *rig.World) {
			w.Detect(gpu, "True", "Fine", 0, "a")
			w.Pass(5 * time.Minute)
			w.Pend("a")
		},
		"in a pause": func(w *rig.World) {
			duringAPause(w, rig.Machine, "a", func() {
				w.Detect(gpu, "True", "Fine", 0, "a")
				w.Pass(24 * time.Hour)
				w.DeleteNode("a")
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", provenRecovery, rules(rule("gpu", "conditionType: "+gpu, rig.RebootStep(600), ownerStep)), steps(approvalStep, ownerStep))
			run(w, some("a"), acceleratorChecks)
			gpuFails(w, "XID48", "a")
			w.WantRequest("a")
			w.Pass(6 * time.Minute)
			failAgain(w)
			wantStillAsked(w)
			w.EditSpec(rig.Policy, "p", steps(ownerStep))
			w.WantMarked("a")
		})
	}
}

func TestAPauseTakesAnApprovalBackWhileARecoveryIsUnproven(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Machine: "a", rig.Policy: "p", rig.Check: "mhc"} {
		t.Run(kind, func(t *testing.T) {
			w := approvedFor(t, rig.RebootStep(600), ownerStep)
			w.EditSpec(rig.Policy, "p", provenRecovery)
			w.WantRequest("a")
			w.Heal("a")
			w.Pass(time.Minute)
			duringAPause(w, kind, name, func() {})
			w.Pend("a")
			wantStillAsked(w)
		})
	}
}

func TestAnApprovalThatIsRemovedInAFreezeGetsAnEvent(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", steps(approvalStep, ownerStep))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	duringAPause(w, rig.Policy, "p", func() {
		w.Annotate(rig.Machine, "a", approved, "")
		w.WantEvent("a", "Warning/ApprovalIgnored")
	})
	wantStillAsked(w)
}

func TestACauseThatComesBetweenTwoStepsBringsItsApproval(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", provenRecovery, rules(rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)), rebootThenReplace(600))
	run(w, some("a", "b", "c"), acceleratorChecks, rig.Limit("1"))
	w.Down("a")
	w.WantRequest("a")
	w.Down("b")
	w.Pass(12 * time.Minute)
	wantStepResults(w, "a", "", "External/TimedOut")
	w.Heal("b", "a")
	w.Pass(time.Minute)
	gpuFails(w, "XID79", "a")
	wantStillAsked(w)
}

func TestAnApprovalThatIsAddedInMidRepairOutlastsItsPolicy(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a"))
	w.Down("a")
	w.WantRequest("a")
	w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(600), approvalStep, ownerStep))
	w.Pass(time.Minute)
	w.Delete(rig.Policy, "p")
	w.WantHeld("a", healthcheck.HeldByOutOfSteps, "asks for approval, has gone")
}

func TestAnApprovalThatTimesOutDoesNotStandInForOneThatDoesNot(t *testing.T) {
	t.Parallel()
	waiting := func(t *testing.T) *rig.World {
		w := rebootingForAGPU(t, steps("{type: Approval, timeoutSeconds: 600}", ownerStep))
		w.Pend("a")
		wantStillAsked(w)
		return w
	}
	t.Run("when the rule is deleted", func(t *testing.T) {
		w := waiting(t)
		w.EditSpec(rig.Policy, "p", rules(agentDown))
		w.Pass(time.Hour)
		w.WantHeld("a", healthcheck.HeldByOutOfSteps, "since the rules were edited")
	})
	t.Run("when the host fails otherwise in a pause", func(t *testing.T) {
		w := waiting(t)
		duringAPause(w, rig.Policy, "p", func() { failsOtherwise(w) })
		wantStillAsked(w)
	})
}

func TestARefusalAfterTheWaitStopsTheStepsThatAreLeft(t *testing.T) {
	t.Parallel()
	for name, following := range map[string][]string{"a mark": {ownerStep}, "a reboot": {rig.RebootStep(600), ownerStep}} {
		t.Run(name, func(t *testing.T) {
			w := approvedFor(t, following...)
			w.WantSaid("a", "handed to")
			w.Annotate(rig.Machine, "a", approved, "no")
			wantStillAsked(w)
			w.WantUnmarked("a")
			w.Annotate(rig.Machine, "a", approved, "yes")
			w.WantMarked("a")
		})
	}
}

func TestAnEarlyAnswerToASecondApprovalGetsAnEvent(t *testing.T) {
	w := approvedFor(t, rig.RebootStep(600), approvalStep, ownerStep)
	w.WantRequest("a")
	w.Pass(time.Minute)
	w.Annotate(rig.Machine, "a", approved, "")
	wantStillAsked(w)
	w.WantEvent("a", "Warning/ApprovalIgnored")
}

// failsOtherwise leaves no sign that the host's failure is the one that it had.
func failsOtherwise(w *rig.World) {
	w.SetNode("Ready", "False", 0, "a")
	w.Detect(gpu, "True", "Fine", 0, "a")
	w.Pend("a")
	w.Pass(10 * time.Minute)
}

func TestAnApprovalIsAskedAgainAfterAStepThatAnEditHasPutBeforeIt(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	skipped := strings.Replace(rig.RebootStep(600), "{", "{skipFor: [UnhealthyNode], ", 1)
	w.Policy("p", steps(skipped, approvalStep, ownerStep))
	run(w, some("a"))
	w.Down("a")
	wantStillAsked(w)
	w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(600), approvalStep, ownerStep))
	w.Annotate(rig.Machine, "a", v1beta1.ApprovedAnnotation, "")
	w.WantRequest("a")
	wantStillAsked(w)
	w.Annotate(rig.Machine, "a", v1beta1.ApprovedAnnotation, "")
	w.WantMarked("a")
}
