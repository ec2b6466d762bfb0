package envtest

import (
	"strings"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func rebootedControlPlane(w *rig.World) {
	w.Template()
	for _, name := range rig.Names("cp", 3) {
		w.Machine(name, rig.ControlPlane)
	}
	run(w, nil, rig.Reboot)
	w.WantHealthy("cp0")
}

func TestNoControlPlaneRequestWhileAnotherMemberIsLeaving(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", steps(strings.Replace(rig.RebootStep(600), "timeoutSeconds", "skipFor: [NodeDeleted], timeoutSeconds", 1), ownerStep))
		for _, name := range some("cp0", "cp1", "cp2") {
			w.Machine(name, rig.ControlPlane)
		}
		// The one that would be rebooted has been failed for longer, and so is first in the queue.
		w.Down("cp0")
		w.DeleteNode("cp1")
		run(w, nil)
		w.WantMarked("cp1")
		w.WantHeld("cp0", "ControlPlaneReplacing", "cp1")
		w.Replace("cp1", "cp3", rig.ControlPlane)
		w.WantSaid("cp3", "has not registered")
		w.WantHeld("cp0", "ControlPlaneReplacing", "cp1")
		w.Must(rig.Require(w.RequestsMade("cp0") == 0, "cp0 was rebooted"))
		w.Join("cp3")
		w.WantRequest("cp0")
	})
}

func TestNoControlPlaneRequestWhileAMemberIsJoining(t *testing.T) {
	w := onFakeClock(t)
	rebootedControlPlane(w)
	w.Delete(rig.Machine, "cp0")
	w.Machine("cp3", rig.ControlPlane, rig.NoNode)
	w.Down("cp1")
	w.Pass(time.Minute)
	w.WantHeld("cp1", "ControlPlaneReplacing", "cp3")
	w.Join("cp3")
	w.WantRequest("cp1")
}

func TestTheKeptRequestOfAHealthyMemberHoldsTheControlPlaneForAQuarterOfAnHour(t *testing.T) {
	w := onFakeClock(t)
	rebootedControlPlane(w)
	w.Down("cp0")
	w.WantRequest("cp0")
	w.Edit(rig.RequestKind, "cp0", "metadata: {finalizers: [sandbox.example/power]}")
	w.Heal("cp0")
	w.WantRecord("cp0", v1beta1.OutcomeRecovered)
	w.Down("cp1")
	w.Pass(14 * time.Minute)
	w.WantHeld("cp1", "ControlPlaneRequestOpen")
	w.AllowRequests(1, "cp1")
	w.Pass(2 * time.Minute)
	w.WantRequest("cp1")
}

func TestK3sGetsTheDeprecatedVerdictOnlyWithTheMark(t *testing.T) {
	both(t, func(w *rig.World) {
		wantDeprecated := func(state string) {
			w.Helper()
			w.Await(func() error {
				return rig.Contains(rig.Deprecated(w.GetMachine("a").GetV1Beta1Conditions(), verdict), state)
			})
		}
		w.OnChange(func(object client.Object) {
			if m, is := object.(*clusterv1.Machine); is && m.Name == "a" && strings.HasPrefix(rig.Deprecated(m.GetV1Beta1Conditions(), verdict), "False") && !rig.IsMarked(m) {
				w.Errorf("k3s would delete a, which is not marked: %v", m.Status)
			}
		})
		w.Machine("a", rig.ControlPlane, rig.OwnedBy("KThreesControlPlane"))
		run(w, some("b"), rig.Limit("0"))
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByBreaker)
		wantDeprecated("Unknown/NotMarked")
		w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
		w.WantMarked("a")
		wantDeprecated("False/")
		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantUnmarked("a")
		wantDeprecated("Unknown/NotMarked")
	})
}

func TestK3sIsNotToldOfARemediatorsMarkUnderAHold(t *testing.T) {
	w := onFakeClock(t)
	deprecated := func() string { return rig.Deprecated(w.GetMachine("a").GetV1Beta1Conditions(), verdict) }
	w.Template()
	w.Machine("a", rig.ControlPlane, rig.OwnedBy("KThreesControlPlane"))
	run(w, some("b"), rig.Reboot)
	w.Down("a")
	w.WantRequest("a")
	w.EditSpec(rig.Check, "mhc", rig.Limit("0"))
	w.AllowMarks("a")
	w.SetMachine("a", mark, "False", "WaitingForRemediation", 0)
	w.Pass(time.Minute)
	w.Must(rig.Contains(deprecated(), "Unknown/NotMarked"))
	w.WantSaid("a", "its remediator gave up", "k3s is not told")
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.Pass(time.Second)
	w.Must(rig.Contains(deprecated(), "False/"))
	w.Annotate(rig.Check, "mhc", pause, "")
	w.Pass(time.Second)
	w.Must(rig.Contains(deprecated(), "Unknown/NotMarked"))
	w.Unannotate(rig.Check, "mhc", pause)
	w.Pass(time.Second)
	w.Must(rig.Contains(deprecated(), "False/"))
}

func TestK3sIsKnownByTheClusterWhileItsMachinesHaveNoOwner(t *testing.T) {
	w := onFakeClock(t)
	w.EditSpec(rig.Cluster, "demo", "controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KThreesControlPlane, name: demo}")
	w.Machine("a", rig.ControlPlane, rig.NoOwner)
	run(w, some("b"), rig.Limit("0"))
	w.Down("a")
	w.WantHeld("a", healthcheck.HeldByBreaker)
	deprecated := rig.Deprecated(w.GetMachine("a").GetV1Beta1Conditions(), verdict)
	w.Must(rig.Require(deprecated == "Unknown/NotMarked", "the deprecated verdict is %s", deprecated))
}

func TestAMemberWhoseRemediatorDeletesItsRequestIsGivenTimeToBoot(t *testing.T) {
	w := onFakeClock(t)
	rebootedControlPlane(w)
	w.Down("cp0")
	w.WantRequest("cp0")
	w.Down("cp1")
	w.Delete(rig.RequestKind, "cp0")
	w.Pass(20 * time.Second)
	w.WantHeld("cp1", "ControlPlaneRequestOpen", "cp0")
	w.Heal("cp0")
	w.WantRequest("cp1")
}

func TestAControlPlaneHostHasTimeToBootAfterItsRequestIsWithdrawn(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(rig.RebootStep(600)))
	for _, name := range rig.Names("cp", 3) {
		w.Machine(name, rig.ControlPlane)
	}
	run(w, nil, deadlockCheck(0))
	w.SetNode("KernelDeadlock", "True", 0, "cp0", "cp1")
	w.WantRequest("cp0")
	w.Pass(5 * time.Second)
	w.Annotate(rig.Machine, "cp0", skip, "")
	w.Pass(4 * time.Minute)
	w.WantHeld("cp1", healthcheck.HeldByControlPlane)
	w.AllowRequests(1, "cp1")
	w.Pass(time.Minute)
	w.WantRequest("cp1")
}

func TestAMemberThatIsReadyIsNotRebootedWhileAnotherIsDown(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig.World){
		"pending":  func(w *rig.World) { w.Pend("cp0") },
		"excluded": func(w *rig.World) { w.Annotate(rig.Machine, "cp0", skip, ""); w.DeleteNode("cp0") },
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			for _, name := range rig.Names("cp", 3) {
				w.Machine(name, rig.ControlPlane)
			}
			run(w, nil, rig.Reboot, deadlockCheck(0))
			lose(w)
			w.SetNode("KernelDeadlock", "True", 0, "cp1")
			w.Pass(time.Hour)
			w.WantHeld("cp1", "ControlPlaneReplacing")
			w.AllowRequests(1, "cp1")
			w.Delete(rig.Machine, "cp0")
			w.WantRequest("cp1")
		})
	}
}

func TestTheTimeToBootRunsFromTheWithdrawalOfARequest(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	for _, name := range rig.Names("cp", 3) {
		w.Machine(name, rig.ControlPlane)
	}
	run(w, nil, rig.Reboot)
	w.Down("cp0")
	w.WantRequest("cp0")
	w.Down("cp1")
	w.Pass(6 * time.Minute)
	w.Annotate(rig.Machine, "cp0", skip, "")
	w.Pass(4 * time.Minute)
	w.WantHeld("cp1", healthcheck.HeldByControlPlane)
}
