package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are about a status and a history that tell what happened.

func TestADetectorThatBreaksHasSeenNoRecovery(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]bool{"alone": false, "while another cause goes on": true} {
		t.Run(name, func(t *testing.T) {
			both(t, func(w *rig.World) {
				w.Template()
				run(w, some("a", "b"), rig.Reboot, gpuChecks)
				w.Backdate("GPU", "True", rig.LongAgo, "a")
				w.WantRequest("a")
				if meanwhile {
					w.Backdate("Disk", "True", rig.LongAgo, "a")
				}
				if w.SetNode("GPU", "Unknown", 0, "a"); meanwhile {
					w.Await(func() error {
						return rig.Require(w.WantRecord("a", "").Spec.FailedChecks[0].Name == "Disk", "GPU still fails")
					})
					w.SetNode("Disk", "False", 0, "a")
				}
				w.WantNoRequest("a")
				w.Must(rig.Contains(w.WantRecord("a", v1beta1.OutcomeWithdrawn).Spec.Message, "GPU is Unknown"))
				w.WantEvent("mhc", "Warning/RecoveryNotSeen", "GPU is Unknown")
			})
		})
	}
}

func TestCorrection16RecoveredNeedsAReadyNode(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{"the check's template": "priority: 0", "a step that times out": steps(rig.RebootStep(120))} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", policy)
			run(w, some("a", "b"), rig.Reboot, `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 60}]}`)
			w.Backdate("Ready", "False", rig.LongAgo, "a")
			w.WantRequest("a")
			w.Pend("a")
			w.Pass(time.Hour)
			w.WantSaid("a", "has not reported Ready")
			w.WantEvent("mhc", "Warning/RepairStalled")
			w.WantRecord("a", "")
			w.Heal("a")
			w.WantRecord("a", v1beta1.OutcomeRecovered)
			w.WantEvent("a", "Normal/MachineRecovered")
			w.Must(rig.Require(w.CountEvents("a", "Normal/RemediationWithdrawn") == 0, "a reboot that worked was withdrawn"))
		})
	}
}

func TestOurConditionsStayTrueUnderAPause(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a", "b"))
		w.WantCounts("mhc", 2, 2, 2)
		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantCheck("mhc", paused, "True")
		w.Down("a")
		w.WantCheck("mhc", health, "False/MachinesFailed", "not repaired while this MachineHealthCheck is paused")
		w.WantCounts("mhc", 2, 2, 2)
		w.Heal("a")
		w.WantCheck("mhc", health, "True")
		w.EditSpec(rig.Cluster, "demo", "paused: true")
		w.WantCheck("mhc", health, "Unknown/NotChecked", "spec.paused")
	})
}

func TestCorrection3OurVerdictDoesNotOutlastOurChecking(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*rig.World){
		"skipped":       func(w *rig.World) { w.Annotate(rig.Machine, "a", skip, "") },
		"deselected":    func(w *rig.World) { w.Edit(rig.Machine, "a", "metadata: {labels: {role: storage}}") },
		"check deleted": func(w *rig.World) { w.Delete(rig.Check, "mhc") },
		"check paused": func(w *rig.World) {
			w.Annotate(rig.Check, "mhc", pause, "")
			w.WantCheck("mhc", paused, "True")
			w.Heal("a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			both(t, func(w *rig.World) {
				run(w, some("a", "b"), rig.Limit("0"))
				w.Down("a")
				w.WantVerdict("a", "False")
				stop(w)
				w.WantVerdict("a", rig.Absent)
			})
		})
	}
}

func TestEveryHoldShowsOnTheCheckAndOnTheMachineAndGoesIntoHistory(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", "detection: {updateGraceSeconds: 600}")
	run(w, some("a", "b"), rig.Limit("0"))
	w.SetMachine("a", "Updating", "True", "InPlace", 0)
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByBreaker, "also held by UpdateGrace")
	w.WantVerdict("a", "False", "Held by Breaker", "Held by UpdateGrace")
	w.Pass(4 * time.Minute)
	w.Kill()
	w.Start()
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.Pass(5 * time.Minute)
	w.WantMarked("a")
	var held []string
	for _, hold := range w.WantRecord("a", "").Spec.Holds {
		held = append(held, fmt.Sprint(hold.Rule, " ", (time.Duration(hold.Seconds)*time.Second).Round(10*time.Second)))
	}
	w.Must(rig.Contains(fmt.Sprint(held), "[Breaker 4m0s UpdateGrace 10m0s]"))
}

func TestANodeWithoutAProviderIDIsNamed(t *testing.T) {
	w := onFakeClock(t)
	w.Machine("a", rig.NoNode)
	w.Must(w.Workload.Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "ip-10-0-0-1"}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{w.Ready("True")}}}))
	run(w, some("b"))
	w.WantSaid("a", "Node ip-10-0-0-1 has no providerID")
}

func TestAMistypedTemplateIsReportedBeforeAnyNodeFails(t *testing.T) {
	w := onServer(t)
	w.Policy("p", rebootThenReplace(60))
	run(w, some("a"))
	w.WantPolicy("p", "True", "HCloudRemediationTemplate reboot does not exist")
	w.WantEvent("mhc", "Warning/TemplateUnavailable", "reboot does not exist")
	w.Template()
	w.Await(func() error {
		return rig.Require(w.WantPolicy("p", "True").Conditions[0].Message == "", "the policy still warns")
	})
}

func TestTheCheckWarnsOfWhatLintWould(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("a"), `checks: {unhealthyNodeConditions: [{type: Ready, status: NotReady, timeoutSeconds: 60}, {type: ready, status: "False", timeoutSeconds: 60},
			{type: Ready, status: "False", timeoutSeconds: 0}]}`, rig.Limit("[2-3]"))
		w.WantEvent("mhc", "Warning/CheckNeverFires", `"NotReady" never equals`)
		w.WantEvent("mhc", "Warning/CheckNeverFires", `no Node has a condition "ready"`)
		w.WantEvent("mhc", "Warning/CheckFailsHealthyMachines", "every new Machine")
		w.WantCheck("mhc", health, "True", "NotReady", "until 2 Machines are unhealthy")
	})
}

func TestOurVerdictDoesNotOutlastOurCheckingOfAMachineThatHadNoTemplate(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"), rig.Reboot)
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByTemplate)
	w.Edit(rig.Machine, "a", "metadata: {labels: {role: storage}}")
	w.WantVerdict("a", rig.Absent)
	w.WantMachine("a", requested, rig.Absent)
}

func TestLatestRepairsDoNotCallADeadReplacementHealthy(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(3)
	run(w, some("a", "b", "c"), rig.Limit("1"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("a2", "b")
	w.WantCheck("mhc", health, "False", "a2 has failed since")
}

func TestEachFailedMachineThatNothingWillRepairIsCounted(t *testing.T) {
	t.Parallel()
	for reason, arrange := range map[string]func(*rig.World){
		"Observe": func(w *rig.World) { w.Policy("p", "mode: Observe"); w.Machine("a"); w.Down("a") },
		"NoOwner": func(w *rig.World) { w.Machine("a", rig.NoOwner); w.Down("a"); w.WantMarked("a") },
		"OwnerRefuses": func(w *rig.World) {
			w.Machine("a")
			w.Down("a")
			w.WantMarked("a")
			w.SetMachine("a", mark, "False", "CannotBeRemediated", 0)
		},
		"InDoubt": func(w *rig.World) {
			w.Machine("a")
			w.Edit(rig.Machine, "a", "spec: {providerID: 'sim://elsewhere'}")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("b"))
			arrange(w)
			plan, err := w.Sim.Settle(w.Context(), w.Key, nil)
			w.Must(err)
			got := plan.HealthChecks[0].Unrepaired
			w.Must(rig.Require(got[reason] == 1, "the counts are %v", got))
		})
	}
}

func TestAReplacementThatFailedIsSaidToHaveAfterItIsDeletedToo(t *testing.T) {
	w := onFakeClock(t)
	w.Pool(2)
	run(w, some("a", "b"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Down("a2")
	w.Replace("a2", "a3")
	w.Pass(time.Minute)
	w.WantSaid("a:", "a2 is healthy; a2 has failed since")
}

func TestAMachineThatIsPendingAgainIsNotSaidToBeHeld(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"), rig.Limit("0"))
	w.Down("a")
	w.WantVerdict("a", "False", "Held by Breaker")
	w.SetNode("Ready", "False", 0, "a")
	w.Pass(time.Second)
	w.WantVerdict("a", "False/UnhealthyNode", "Ready is Unknown")
	said := meta.FindStatusCondition(w.GetMachine("a").Status.Conditions, verdict).Message
	w.Must(rig.Require(!strings.Contains(said, "Held by"), "the verdict says %q", said))
}

func TestARecordFollowsTheStatusAndTheStartOfItsCause(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a", "b"), rig.Reboot, `checks: {unhealthyNodeConditions: [{type: GPU, status: "True", timeoutSeconds: 0}, {type: GPU, status: Unknown, timeoutSeconds: 0}]}`)
		first := w.Now().Truncate(time.Second)
		for _, cause := range []struct {
			status corev1.ConditionStatus
			since  time.Time
		}{{"True", first}, {"Unknown", first}, {"Unknown", first.Add(time.Second)}} {
			w.Reach(cause.since)
			w.Report("a", corev1.NodeCondition{Type: "GPU", Status: cause.status, LastTransitionTime: metav1.NewTime(cause.since), LastHeartbeatTime: metav1.NewTime(w.Now())})
			w.WantRequest("a")
			w.Await(func() error {
				failed := w.WantRecord("a", "").Spec.FailedChecks
				return rig.Require(len(failed) == 1 && failed[0].Status == string(cause.status) && !failed[0].Since.Time.Before(cause.since), "the record has %+v", failed)
			})
		}
	})
}
