package clusterapi

import (
	"testing"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestAMovedClusterKeepsItsPolicyHistorySlotAndStep(t *testing.T) {
	t.Parallel()
	w := rig.Live(t, box, "moving")
	machines := w.Provision(3)
	past, rebooting, waiting := machines[0], machines[1], machines[2]
	w.Template()
	w.Edit("HCloudRemediationTemplate", "reboot", "metadata: {labels: {clusterctl.cluster.x-k8s.io/move: ''}}")
	w.Check("mhc")
	w.Policy("p", "pace: {maxInFlight: 1}", "steps: ["+rig.RebootStep(3600)+", {type: Owner}]")
	w.Start()
	w.WantCheck("mhc", v1beta1.PolicyEnforcedCondition, "True")
	w.AllowRequests(1, past)
	w.Down(past)
	w.WantRecord(past, v1beta1.OutcomeRecovered)
	w.AnnotateNode(rebooting, sandbox.BeyondRebootAnnotation)
	w.Down(rebooting)
	w.WantRequest(rebooting)
	w.Down(waiting)
	w.WantHeld(waiting, healthcheck.HeldByMaxInFlight)
	w.Await(func() error {
		return rig.Require(!w.WantRecord(rebooting, "").Spec.Steps[0].RequestedAt.IsZero(), "the step's clock is not recorded")
	})
	before := w.WantRecord(rebooting, "")

	second, err := sandbox.Start(w.Context(), sandbox.Options{Workload: box.Workload})
	w.Must(err)
	t.Cleanup(second.Stop)
	there := rig.Live(t, second, "moving")
	there.Start()
	there.AllowRequests(1, rebooting)
	clusterctl, err := sandbox.Tool("clusterctl")
	w.Must(err)
	_, err = sandbox.Run(w.Context(), []string{"CLUSTERCTL_DISABLE_VERSIONCHECK=true", "XDG_CONFIG_HOME=" + second.Dir}, clusterctl,
		"move", "-n", "moving", "--kubeconfig", box.Management.Kubeconfig, "--to-kubeconfig", second.Management.Kubeconfig)
	w.Must(err)

	there.WantHeld(waiting, healthcheck.HeldByMaxInFlight, rebooting)
	there.WantSaid(rebooting, "step 1 of 2")
	there.WantRecord(past, v1beta1.OutcomeRecovered)
	after := there.WantRecord(rebooting, "")
	there.Must(rig.Require(after.Name == before.Name && after.Spec.Steps[0].RequestedAt.Equal(&before.Spec.Steps[0].RequestedAt), "the repair began again: %+v", after.Spec))
	there.Must(rig.Require(len(there.Records()) == 2 && len(w.Records()) == 0 && there.RequestsMade(waiting) == 0, "records: %+v", there.Records()))

	there.AllowMarks(rebooting)
	there.AllowRequests(1, waiting)
	there.EditSpec(rig.Policy, "p", "steps: ["+rig.RebootStep(15)+", {type: Owner}]")
	replaced := there.WantRecord(rebooting, v1beta1.OutcomeReplaced)
	next := there.WantRecord(waiting, v1beta1.OutcomeRecovered)
	there.Must(rig.Require(replaced.Spec.ReplacementHealthy && !next.Spec.StartedAt.Before(&replaced.Spec.FinishedAt), "two repairs ran at once: %+v", there.Records()))
}
