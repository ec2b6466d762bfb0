package envtest

import (
	"bytes"
	"cmp"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	kubectlmhc "github.com/mhc-manager/mhc-manager/internal/plugin"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const (
	approvalStep = "{type: Approval}"
	approved     = v1beta1.ApprovedAnnotation
)

func wantNoApproval(w *rig.World, machine string) {
	w.Helper()
	w.Await(func() error {
		return rig.Require(!hasAnnotation(w, machine, approved), "%s keeps its approval", machine)
	})
}

func wantStepResults(w *rig.World, machine string, outcome v1beta1.Outcome, want ...string) {
	w.Helper()
	w.Await(func() error {
		var got []string
		for _, step := range w.WantRecord(machine, outcome).Spec.Steps {
			got = append(got, string(step.Type)+"/"+string(step.Result))
		}
		return rig.Require(slices.Equal(got, want), "the steps of %s are %q, not %q", machine, got, want)
	})
}

func TestARepairWaitsForApprovalWithoutASlotAndThenQueuesForOne(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", "pace: {maxInFlight: 1}", steps(rig.RebootStep(3600), approvalStep, ownerStep))
		run(w, some("a", "b"))
		w.Down("a")
		w.WantRequest("a")
		w.EditStatus(rig.RequestKind, "a", "phase: Deleting machine")
		w.WantHeld("a", healthcheck.HeldByApproval, "step 2 of 3")
		w.WantEvent("mhc", "Warning/ApprovalNeeded", "kubectl mhc approve a")
		w.Down("b")
		w.WantRequest("b")

		w.Kill()
		w.Annotate(rig.Machine, "a", approved, "")
		given := w.Now().Truncate(time.Second)
		w.Start()
		w.WantHeld("a", healthcheck.HeldByMaxInFlight)
		wantNoApproval(w, "a")
		w.WantEvent("a", "Normal/Approved")
		w.Heal("b")
		w.WantMarked("a")
		wantStepResults(w, "a", "", "External/ProviderGaveUp", "Approval/Approved", "Owner/")
		w.Must(rig.Require(!w.WantRecord("a", "").Spec.Steps[1].EndedAt.Time.Before(given), "the record does not say when the approval came"))
	})
}

func TestAnApprovalFromBeforeTheWaitOrForAnEarlierRepairIsIgnored(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", steps(approvalStep, rig.RebootStep(3600), ownerStep))
		run(w, some("a"))
		w.Annotate(rig.Machine, "a", approved, "")
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByApproval)
		w.WantEvent("a", "Warning/ApprovalIgnored")
		w.Must(rig.Require(w.CountEvents("a", "Warning/ApprovalNeeded") == 1, "one wait is announced twice"))
		wantNoApproval(w, "a")

		w.Annotate(rig.Machine, "a", approved, "")
		w.WantRequest("a")
		wantNoApproval(w, "a")
		w.Heal("a")
		w.WantRecord("a", v1beta1.OutcomeRecovered)
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByApproval)
	})
}

func TestNothingButAnApprovalEndsAWaitWithoutATimeout(t *testing.T) {
	w := onFakeClock(t)
	w.Sim.Options.HistoryMaxCount = 1
	w.Policy("p", "pace: {retry: {limit: 1}}", steps(approvalStep, ownerStep))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	for _, refusal := range some("0", "denied", "False") {
		w.Annotate(rig.Machine, "a", approved, refusal)
		w.Pass(time.Minute)
	}
	w.Pass(24 * time.Hour)
	for _, kind := range some(rig.Check, rig.Machine, rig.Policy) {
		name := map[string]string{rig.Check: "mhc", rig.Machine: "a", rig.Policy: "p"}[kind]
		w.Annotate(kind, name, pause, "")
		w.WantRecord("a", v1beta1.OutcomeWithdrawn)
		w.Annotate(rig.Machine, "a", approved, "")
		w.Unannotate(kind, name, pause)
		w.Pass(time.Hour)
		w.WantHeld("a", healthcheck.HeldByApproval)
	}
	w.Move()
	w.Pass(time.Hour)
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/RepairStalled") == 0 && len(w.Records()) == 1, "the wait is taken for a stall, or has several records"))
	w.Annotate(rig.Machine, "a", approved, "yes")
	w.WantMarked("a")
}

func TestAWaitWithATimeoutKeepsAFailedMachineForSoLong(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", steps("{type: Approval, timeoutSeconds: 3600}", ownerStep))
	run(w, some("a", "recovers"))
	w.Down("a", "recovers")
	w.WantHeld("a", healthcheck.HeldByApproval, "goes on unapproved at")
	began := w.Now()
	w.Pass(30 * time.Minute)
	w.Kill()
	w.Heal("recovers")
	w.Start()
	w.Pass(29 * time.Minute)
	w.WantMarkedAfter(began.Add(time.Hour), "a")
	wantStepResults(w, "a", "", "Approval/TimedOut", "Owner/")
	wantStepResults(w, "recovers", v1beta1.OutcomeRecovered, "Approval/Recovered")
}

func TestAMarkOfAnotherControllerOrAnApprovalForOtherStepsDoesNotPassOverTheWait(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(approvalStep, rig.RebootStep(600), ownerStep))
	w.Machines("marked", "edited")
	w.Check("mhc")
	w.Down("marked", "edited")
	builtInMarks(w, "marked")
	w.Start()
	w.WantUnmarked("marked")
	w.WantHeld("marked", healthcheck.HeldByApproval)
	w.Heal("marked")

	w.Annotate(rig.Machine, "edited", approved, "")
	w.WantRequest("edited")
	w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(600), approvalStep, ownerStep))
	w.Pass(time.Hour)
	w.WantHeld("edited", healthcheck.HeldByApproval)
}

func TestAControlPlaneMachineThatWaitsForApprovalHoldsNoOther(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rules(rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)), rebootThenReplace(600))
	w.Machine("waits", rig.ControlPlane)
	w.Machine("hangs", rig.ControlPlane)
	gpuFails(w, "XID79", "waits")
	w.Down("hangs")
	run(w, nil, acceleratorChecks)
	w.WantRequest("hangs")
	w.WantHeld("waits", healthcheck.HeldByApproval)
	w.Must(rig.Require(w.WantRecord("hangs", "").Spec.Holds == nil, "it was held"))
}

func TestApproveShowsWhatFollowsAsksAndSetsTheAnnotation(t *testing.T) {
	w := onServer(t)
	w.Policy("p", steps(approvalStep, ownerStep))
	run(w, some("a"))
	w.WantExit(1, "y\n", "approve a", "does not wait for approval")
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	w.Says("explain a", "held by Approval", "kubectl mhc approve a")
	w.Says("status", "Approval")
	w.WantExit(1, "n\n", "approve a", "has waited for approval since", "Ready is Unknown", "Once it is approved: it is deleted by its owner", "nothing was changed")
	w.Must(rig.Require(!hasAnnotation(w, "a", approved), "a refusal has approved it"))
	w.Annotate(rig.Machine, "a", approved, "denied")
	w.WantExit(1, "n\n", "approve a", `already says "denied"`)

	// The Machine recovers and fails again while the question is open.
	answer := readFunc(func(into []byte) (int, error) {
		first := w.WantRecord("a", "").Spec.Steps[0].RequestedAt
		w.Heal("a")
		w.WantRecord("a", v1beta1.OutcomeRecovered)
		w.Reach(first.Add(time.Second))
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByApproval)
		return copy(into, "y\n"), nil
	})
	var said bytes.Buffer
	code := kubectlmhc.Run(w.Context(), some("approve", "a", "--kubeconfig", box.Management.Kubeconfig, "-n", w.Key.Namespace), genericiooptions.IOStreams{In: answer, Out: &said, ErrOut: &said})
	w.Must(cmp.Or(rig.Contains(said.String(), "has changed meanwhile"), rig.Require(code == 1, "it exits with %d", code)))

	w.AllowMarks("a")
	w.WantExit(0, "y\n", "approve "+w.NodeName("a"), "is approved")
	w.WantMarked("a")
	w.Says("history", "Approval(Approved),Owner")
	w.Says("explain a", "approved at")
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(into []byte) (int, error) { return f(into) }

func TestTheTimeoutOfAnApprovalRunsThroughAMove(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", steps("{type: Approval, timeoutSeconds: 3600}", ownerStep))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	due := w.Now().Add(time.Hour)
	w.Pass(50 * time.Minute)
	w.Move()
	w.Pass(due.Sub(w.Now()) - 5*time.Second)
	w.WantMarked("a")
}

func TestSecondsOfHealthDoNotRestartTheTimeoutOfAnApproval(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", provenRecovery, steps("{type: Approval, timeoutSeconds: 3600}", ownerStep))
	run(w, some("a"))
	for range 5 {
		w.Down("a")
		w.Pass(11 * time.Minute)
		w.Heal("a")
		w.Pass(10 * time.Second)
	}
	w.Down("a")
	w.Pass(4 * time.Minute)
	w.WantMarked("a")
}

func TestAWaitWhoseFirstWriteWasLostBeginsOnceMore(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", steps(approvalStep, ownerStep))
	run(w, some("a"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByApproval)
	record := w.Records()[0]
	record.Spec.Steps[0].StartedAt, record.Spec.Steps[0].RequestedAt = metav1.NewTime(w.Now()), metav1.Time{}
	w.Must(w.Management.Update(w.Context(), &record))
	_, err := w.Sim.Settle(w.Context(), w.Key, nil)
	w.Must(err)
	w.Must(rig.Require(w.CountEvents("a", "Warning/ApprovalNeeded") == 2 && !w.Records()[0].Spec.Steps[0].RequestedAt.IsZero(), "it begins again and again: %+v", w.Records()[0].Spec.Steps))
}

func TestARefusalOutlastsTheTimeoutOfAnApproval(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", steps("{type: Approval, timeoutSeconds: 3600}", ownerStep))
	run(w, some("early", "late"))
	w.Annotate(rig.Machine, "early", approved, "Never")
	w.Down("early", "late")
	w.WantHeld("late", healthcheck.HeldByApproval, "goes on unapproved")
	w.Annotate(rig.Machine, "late", approved, "no")
	w.Pass(24 * time.Hour)
	w.WantHeld("early", healthcheck.HeldByApproval, `"never" refuses`)
	w.WantHeld("late", healthcheck.HeldByApproval, `"no" refuses`)
	wantStepResults(w, "early", "", "Approval/")
	wantStepResults(w, "late", "", "Approval/")
	w.Unannotate(rig.Machine, "early", approved)
	w.Annotate(rig.Machine, "late", approved, "yes")
	w.WantMarked("early", "late")
}
