package envtest

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func runSamples(t *testing.T, machines int, samples ...string) *rig.World {
	t.Helper()
	w := onServer(t)
	w.Machines(rig.Names("m", machines)...)
	for _, sample := range samples {
		w.Sample(sample)
	}
	w.Start()
	w.WantHealthy(rig.Names("m", machines)...)
	return w
}

func TestSampleGeneralWorkersInTheV1beta1Spelling(t *testing.T) {
	w := runSamples(t, 10, "general-workers.yaml")
	w.Pend("m2")
	w.Backdate("DiskPressure", "True", 6*time.Minute, "m1")
	w.Down("m0")
	w.WantHeld("m0", healthcheck.HeldByBreaker)
	w.Heal("m2")
	w.WantMarked("m0")
	w.WantSaid("m1", "timeout 10m", "fails at")
	w.Backdate("DiskPressure", "True", 11*time.Minute, "m1")
	w.WantMarked("m1")
	w.WantCounts("demo-workers", 10, 8, 0)

	old, err := box.Management.Kubectl(w.Context(), "get", "machinehealthchecks.v1beta1.cluster.x-k8s.io", "demo-workers", "-n", w.Key.Namespace,
		"-o", "jsonpath={.spec.maxUnhealthy} {.status.currentHealthy} {.status.conditions[0].type}={.status.conditions[0].status}")
	w.Must(err)
	w.Must(rig.Contains(old, "20% 8 RemediationAllowed=True"))
}

func TestSampleGeneralWorkersWithMetal3(t *testing.T) {
	w := runSamples(t, 5, "general-workers-metal3.yaml")
	w.Down("m0")
	w.WantRequest("m0", "Metal3Remediation")
	w.Heal("m0")
	w.WantNoRequest("m0", "Metal3Remediation")

	w.Down("m1")
	w.WantRequest("m1", "Metal3Remediation")
	w.EditStatus("Metal3Remediation", "m1", "phase: Deleting machine")
	w.WantMarked("m1")
}

func TestSampleProviderReportedHealth(t *testing.T) {
	w := runSamples(t, 2, "provider-reported.yaml")
	w.SetMachine("m0", "InfrastructureReady", "False", "Gone", rig.LongAgo)
	w.SetMachine("m1", "InfrastructureReady", "False", "Gone", 0)
	w.Edit(rig.Machine, "m1", "metadata: {annotations: {cluster.x-k8s.io/remediate-machine: '', provider.example/unhealthy: ''}}")
	w.WantMarked("m0", "m1")
	w.Edit(rig.Machine, "m1", "metadata: {annotations: null}")
	w.WantUnmarked("m1")
}

func TestSampleCloudPools(t *testing.T) {
	w := runSamples(t, 4, "cloud-pools.yaml")
	w.Machine("cp", rig.ControlPlane, rig.NoNode)
	w.WantSaid("cp", "timeout 30m")
	w.SetNode("Ready", "Unknown", 400*time.Second, "m0")
	w.Backdate("VerityCorruption", "True", 61*time.Second, "m1")
	w.WantRequest("m1")
	w.WantSaid("m0", "timeout 10m", "fails at")
	w.Backdate("KernelDeadlock", "True", 121*time.Second, "m2")
	w.WantHeld("m2", healthcheck.HeldByBreaker)
}

func TestSampleCloudPoolsWithTheirPolicy(t *testing.T) {
	w := runSamples(t, 2, "policy-cloud-pools.yaml", "cloud-pools.yaml")
	for _, name := range rig.Names("new", 3) {
		w.Machine(name, rig.NoNode)
	}
	w.DeleteNode("m1")
	w.WantMarked("m1")
	w.Down("m0")
	request := w.WantRequest("m0")
	w.WantSaid("m0", "times out at "+request.GetCreationTimestamp().Add(181*time.Second).UTC().Format(time.RFC3339))
	w.EditStatus(rig.RequestKind, "m0", "phase: Deleting machine")
	w.WantMarked("m0")
}

func TestSampleBareMetalPools(t *testing.T) {
	w := runSamples(t, 3, "bare-metal-pools.yaml")
	w.Annotate(rig.Machine, "m1", pause, "true")
	w.Down("m0")
	w.Backdate("Ready", "False", rig.LongAgo, "m1")
	w.Backdate("Ready", "False", rig.LongAgo, "m2")
	w.WantMarked("m2")
	w.WantCounts("demo-workers", 2, 1, 0)
}

func TestSampleBareMetalPoolsWithTheirPolicy(t *testing.T) {
	const kind = "HetznerBareMetalRemediation"
	w := runSamples(t, 2, "policy-bare-metal-pools.yaml", "bare-metal-pools.yaml")
	w.Machine("new", rig.NoNode)
	w.Down("m0")
	w.WantCheck("demo-workers-unknown", health, "False", "m0", "only observed")
	w.Backdate("Ready", "False", rig.LongAgo, "m1")
	for _, step := range some("step 1 of 3", "step 2 of 3") {
		w.WantSaid("m1", step)
		w.EditStatus(kind, "m1", "phase: Deleting machine")
	}
	w.WantMarked("m1")
	w.WantHealthy("m0")
}

func TestSampleOneCheckPerPool(t *testing.T) {
	w := runSamples(t, 3, "one-check-per-pool.yaml")
	w.Down("m0", "m1")
	w.WantHeld("m0", healthcheck.HeldByBreaker)
	w.Heal("m1")
	w.WantMarked("m0")
	w.Annotate(rig.Check, "demo-workers", pause, "")
	w.WantUnmarked("m0")
	w.Down("m1")
	w.EditSpec(rig.Check, "demo-workers", rig.Limit("70%"))
	w.Unannotate(rig.Check, "demo-workers", pause)
	w.WantMarked("m0", "m1")

	w.Machine("cp", rig.ControlPlane)
	for _, name := range some("dead", "annotated", "deleted") {
		w.Machine(name, rig.InPool("batch"))
	}
	w.Down("cp", "dead")
	w.Annotate(rig.Machine, "annotated", remediate, "")
	w.DeleteNode("deleted")
	w.WantMarked("cp", "annotated", "deleted")
	w.WantHealthy("dead")
}

func TestSampleProductionPolicy(t *testing.T) {
	w := runSamples(t, 3, "policy-production.yaml", "general-workers.yaml")
	w.WantCheck("demo-workers", v1beta1.PolicyEnforcedCondition, "True", "production")
	w.Machine("new", rig.NoNode)
	w.Down("m0")
	w.WantMarked("m0")
	w.DeleteNode("m1")
	w.WantSaid("m1", "grace 1m")
	w.WantHeld("m0", healthcheck.HeldByBreaker)
	w.Reach(w.Now().Add(17 * time.Second))
	w.AddNode("m1", w.Ready("True"))
	w.WantHeld("m0", healthcheck.HeldByCooldown)
}

// The samples' hours pass on the fake clock. test/clusterapi has them replace real Machines.
func TestSampleProductionPolicyThroughADay(t *testing.T) {
	w := onFakeClock(t)
	w.Sample("policy-production.yaml")
	run(w, some("a", "b", "c"))
	w.EditNode("a", "metadata: {annotations: {weave.works/kured-reboot-in-progress: now}}")
	w.Pend("a")
	w.Pass(30 * time.Minute)
	w.WantHeld("a", "PlannedWork")
	w.Heal("a")
	w.EditNode("a", "metadata: {annotations: null}")
	w.Pend("b", "c")
	w.Pass(time.Hour)
	w.WantHeld("b", "ClusterOutage")
	w.Heal("b", "c")
	w.Pass(time.Hour)
	for range 3 {
		flap(w, "a")
		w.Pass(4 * time.Minute)
	}
	w.Pend("a")
	w.WantMarkedAfter(w.Now(), "a")
}

func TestSampleBareMetalAsksAfterFourRebootsInADay(t *testing.T) {
	w := onFakeClock(t)
	w.Sample("policy-bare-metal.yaml")
	w.Pool(3)
	run(w, some("a", "b", "c"))
	for reboots := 1; reboots <= 4; reboots++ {
		w.AllowRequests(reboots, "a")
		w.Down("a")
		w.Await(func() error { return rig.Require(w.RequestsMade("a") == reboots, "it has not had reboot %d", reboots) })
		w.Heal("a")
		w.Pass(20 * time.Minute)
	}
	w.Down("a")
	w.Pass(48 * time.Hour)
	w.WantHeld("a", healthcheck.HeldByApproval)
}

func TestSampleGPUGivesEachAgentsReasonItsRepair(t *testing.T) {
	for fault, want := range map[[3]string]string{
		{gpu, "False", "DCGMError"}: "detector-down only reports", {"GpuDcgmConnectivityFailure", "True", "GpuDcgmConnectivityFailureIsNotHealthy"}: "nvsentinel-down only reports",
		{gpu, "False", "NvidiaXID79Error"}: "gpu-broken", {gpu, "False", "NvidiaFabricError"}: "gpu-broken", {gpu, "False", "NeuronDMAError"}: "gpu-broken",
		{gpu, "False", "NvidiaXID48Error"}: "gpu-fault", {gpu, "False", "DCGMDiagnosticFailure"}: "gpu-fault",
		{"GpuMemWatch", "True", "GpuMemWatchIsNotHealthy"}: "nvsentinel-fault", {"SysLogsXIDError", "True", "SysLogsXIDErrorIsNotHealthy"}: "nvsentinel-fault",
	} {
		t.Run(fault[2], func(t *testing.T) {
			w := onFakeClock(t)
			w.Machines("a", "b", "c")
			w.Sample("policy-gpu.yaml")
			w.Start()
			if strings.HasSuffix(want, "-fault") {
				w.AllowRequests(1, "a")
			}
			w.Detect(corev1.NodeConditionType(fault[0]), corev1.ConditionStatus(fault[1]), fault[2], 0, "a")
			w.Pass(15 * time.Minute)
			w.WantSaid("a", "rule "+want)
			w.Must(rig.Require(w.CountEvents("demo-gpu", "Warning/RuleNeverMatches") == 0, "a rule is taken for a typo"))
		})
	}
}
