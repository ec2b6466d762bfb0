package failover

import (
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// lapseOf returns when the claims of an instance that has stopped lapse.
func lapseOf(w *rig.World) time.Time {
	w.Helper()
	lease := &coordinationv1.Lease{}
	w.Must(w.Management.Get(w.Context(), client.ObjectKey{Namespace: "mhc-manager-system", Name: claim.LeaseName(w.Key.Name)}, lease))
	return lease.Spec.RenewTime.Add(after)
}

// The admission policies are cluster-wide, so this runs before the others, and ends with today's.
func TestEachPairingOfTheReleasedAndTheNewOperatorAndAdmissionPolicy(t *testing.T) {
	w := rig.Live(t, box, "pairing")
	w.Kubectl("apply", "-f", "config/operator/namespace.yaml", "-f", "test/failover/testdata/2d91f31/fence.yaml")
	w.Must(box.Install(w.Context(), "config/crd"))
	w.Must(box.Install(w.Context(), "config/rbac"))
	machine := w.Provision(1)[0]
	w.Check(check, longTimeouts)
	forGood := func() error {
		held := claim.Of(w.GetCheck(check))
		return rig.Require(held == claim.Claim{Instance: "pairing"}, "the claim is %q", held)
	}

	operator := startReleased(w)
	w.Await(forGood)
	w.WantAdmission(check, rig.Refused)
	stopGuard := guardClaim(w)
	w.WantHealthy(machine)

	operator.Stop()
	metrics := sandbox.FreeAddress()
	operator = start(w, after, "--insecure-diagnostics", "--diagnostics-address="+metrics)
	w.WantTerms(check, "does not lapse: failover is unavailable: an admission policy of an earlier release is installed")
	wantAvailable := func(want float64) {
		w.Helper()
		got, exported := w.Scrape(metrics)["mhc_manager_failover_available"]
		w.Must(rig.Require(exported && got == want, "failover_available is %v (exported: %t)", got, exported))
	}
	wantAvailable(0)

	w.Kubectl("apply", "-k", "config/admission")
	wantLapsing(w, after)
	wantAvailable(1)
	w.WantAdmission(check, rig.Refused)

	// The quiet admission policy of the release would hold the claim for ever.
	w.Kubectl("apply", "-f", "test/failover/testdata/2d91f31/quiet_fence.yaml")
	w.WantTerms(check, "does not lapse", "config/admission-quiet")
	w.Kubectl("delete", "-f", "test/failover/testdata/2d91f31/quiet_fence.yaml")
	wantLapsing(w, after)

	// A rollback of the operator alone.
	operator.Stop()
	operator = startReleased(w)
	w.Await(forGood)
	operator.Kill()
	w.Down(machine)
	wantDisabledFor(w, after+5*time.Second)
	stopGuard()

	w.Heal(machine)
	operator = start(w, after)
	wantLapsing(w, after)
	operator.Kill()
	w.Down(machine)
	wantBuiltInRepairs(w, machine, lapseOf(w))
}

func TestAfterAKillTheBuiltInRepairsAndWeAdoptWhatItBegan(t *testing.T) {
	w, machines := live(t, "killed", 2, rig.Reboot)
	w.Template()
	start(w, after)
	wantLapsing(w, after)
	w.WantAdmission(check, rig.Ignored)
	w.Kill()
	lapse, dead := lapseOf(w), machines[0]
	w.AnnotateNode(dead, sandbox.BeyondRebootAnnotation)
	w.Down(dead)
	w.AllowRequests(1, dead)
	w.Await(func() error {
		w.Nudge(check)
		_, err := w.GetRequest(rig.RequestKind, dead)
		return err
	})
	request := w.WantRequest(dead)
	w.Must(rig.Require(!request.GetCreationTimestamp().Time.Before(lapse.Truncate(time.Second)), "the request was made before %s", lapse))
	w.WantMachine(dead, "ExternallyRemediated", "False")

	start(w, after)
	w.WantEvent(check, "Normal/TakenBack", "adopts the repairs under way: "+dead)
	w.WantRecord(dead, "")
	wantLapsing(w, after)
	w.WantStanding(request)
	w.Heal(dead)
	w.WantNoRequest(dead)
	w.WantRecord(dead, v1beta1.OutcomeRecovered)
	w.Must(rig.Require(w.CountEvents(check, "Warning/FenceMissing") == 0, "a lapse was taken for a missing admission policy"))
}

func TestNoClaimLapsesInALeaderChangeOrARollingUpgrade(t *testing.T) {
	// A follower waits for up to 20 s.
	const after = 45 * time.Second
	w, machines := live(t, "replaced", 2)
	leader := start(w, after)
	wantLapsing(w, after)
	w.WantAdmission(check, rig.Ignored)
	defer guardClaim(w)()
	bait(w, machines[0])
	wantLeading := func(replica *sandbox.Process) {
		w.Helper()
		w.Await(func() error {
			w.Nudge(check)
			return rig.Contains(replica.Log(), "Failover is available")
		})
	}

	follower := start(w, after)
	leader.Kill()
	wantLeading(follower)
	upgraded := start(w, after+time.Second)
	follower.Stop()
	wantLeading(upgraded)
	wantLapsing(w, after+time.Second)
	wantDisabledFor(w, 20*time.Second)
	w.WantHealthy(machines[0])
	w.Must(rig.Require(w.CountEvents(check, "Normal/TakenBack") == 0, "the built-in controller had the Cluster"))
}

func TestALeaderThatWasFrozenWritesNothingBesideTheBuiltIn(t *testing.T) {
	w, machines := live(t, "frozen", 2)
	management := w.ProxyManagement()
	leader := start(w, after)
	wantLapsing(w, after)
	leader.Signal(syscall.SIGSTOP)
	w.Down(machines[0])
	wantBuiltInRepairs(w, machines[0], lapseOf(w))

	// Its caches still show the claim.
	before := len(management.Writes())
	leader.Signal(syscall.SIGCONT)
	w.Await(func() error { return rig.Require(leader.Exited(), "it goes on") })
	w.Must(rig.Require(len(management.Writes()) == before, "it wrote %v", management.Writes()[before:]))
}

func TestEachInstancesClaimsFollowItsOwnLease(t *testing.T) {
	up, kept := live(t, "stays-up", 1)
	down := rig.Live(t, box, "goes-down")
	lost := down.Provision(1)
	down.Check(check, longTimeouts)
	for _, w := range []*rig.World{up, down} {
		start(w, after)
		wantLapsing(w, after)
	}
	up.WantAdmission(check, rig.Ignored)
	defer guardClaim(up)()
	bait(up, kept[0])

	down.Kill()
	down.Down(lost[0])
	wantBuiltInRepairs(down, lost[0], lapseOf(down))
	wantDisabledFor(up, 16*time.Second)
}

func TestAClusterUnderAPolicyLapsesOnlyWithHandBack(t *testing.T) {
	w, machines := live(t, "policy", 1)
	w.Policy("reboots", "steps: ["+rig.RebootStep(600)+"]")
	start(w, after)
	w.WantTerms(check, "does not lapse: RemediationPolicy reboots does not have whenOperatorDown: HandBack")
	w.WantAdmission(check, rig.Ignored)
	stopGuard := guardClaim(w)
	w.Kill()
	w.Down(machines[0])
	wantDisabledFor(w, after+20*time.Second)
	stopGuard()

	w.Heal(machines[0])
	w.EditSpec(rig.Policy, "reboots", "whenOperatorDown: HandBack")
	start(w, after)
	wantLapsing(w, after)
	w.Kill()
	w.Down(machines[0])
	wantBuiltInRepairs(w, machines[0], lapseOf(w))
}

func TestNoClaimLapsesOnALeaseThatTheBindingDoesNotSelect(t *testing.T) {
	w, _ := live(t, "elsewhere", 1)
	w.AllowLeases("mhc-manager-system")
	start(w, after, "--leader-elect-resource-namespace=elsewhere")
	w.WantClaim("elsewhere", check)
	w.WantAdmission(check, rig.Ignored)
	defer guardClaim(w)()
	w.WantTerms(check, "does not lapse: failover is unavailable: admission policy mhc-manager-failover does not see Lease elsewhere/mhc-manager-elsewhere")
}
