package clusterapi

import (
	"os"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// withSample returns a Cluster of real Machines, under a sample that is changed only in the names of that and its pool.
func withSample(t *testing.T, name, sample string, replicas int) (*rig.World, []string) {
	t.Helper()
	t.Parallel()
	w := rig.Live(t, box, name)
	machines := w.Provision(replicas)
	manifest, err := os.ReadFile(sandbox.Root("config", "samples", sample))
	w.Must(err)
	w.Create(strings.NewReplacer("clusterName: demo", "clusterName: "+name, "deployment-name: workers", "deployment-name: "+name+"-workers").Replace(string(manifest)))
	if !strings.Contains(string(manifest), "kind: MachineHealthCheck") {
		w.Check("mhc")
	}
	w.Start()
	w.Await(func() error {
		return rig.Require(w.Admission(map[bool]string{true: "demo-gpu", false: "mhc"}[name == "gpu"]) != rig.Accepted, "the built-in controller still has it")
	})
	w.WantHealthy(machines...)
	return w, machines
}

func approveAndWantReplaced(w *rig.World, machine string, size int) {
	w.Helper()
	w.WantHeld(machine, healthcheck.HeldByApproval)
	w.AllowMarks(machine)
	w.Annotate(rig.Machine, machine, v1beta1.ApprovedAnnotation, "")
	w.WantSaid(machine, "if its replacement", "stays healthy")
	w.AwaitMachines(size)
}

func TestSampleProductionSparesPlannedWorkAndReplacesAFlappingHost(t *testing.T) {
	w, machines := withSample(t, "cloud", "policy-production.yaml", 4)
	planned, flapping := machines[0], machines[1]
	w.AnnotateNode(planned, "weave.works/kured-reboot-in-progress")
	w.Down(planned)
	w.WantHeld(planned, "PlannedWork")
	for range 3 {
		w.Pend(flapping)
		w.WantSaid(flapping, "fails at")
		w.Heal(flapping)
		w.WantCounts("mhc", 4, 3, 3)
	}
	w.AllowMarks(flapping)
	w.Pend(flapping)
	w.WantSaid(flapping, "flapping", "if its replacement", "stays healthy")
}

func TestSampleBareMetalRebootsTwiceAndThenAsks(t *testing.T) {
	w, machines := withSample(t, "metal", "policy-bare-metal.yaml", 3)
	host := machines[0]
	w.AllowRequests(2, host)
	for reboots := 1; reboots <= 2; reboots++ {
		w.Down(host)
		w.Await(func() error {
			spec := w.WantRecord(host, "").Spec
			return rig.Require(len(spec.Steps) == reboots && spec.Steps[reboots-1].Result == v1beta1.StepRecovered, "reboot %d has not brought it back: %+v", reboots, spec.Steps)
		})
	}
	w.Down(host)
	approveAndWantReplaced(w, host, 3)
}

func TestSampleGPUReportsABrokenDetectorRebootsAFaultAndReplacesALostGPU(t *testing.T) {
	const condition = "AcceleratedHardwareReady"
	w, machines := withSample(t, "gpu", "policy-gpu.yaml", 5)
	lost, faulty := machines[0], machines[1]
	w.Detect(condition, "False", "DCGMError", rig.LongAgo, machines[2:]...)
	w.Detect(condition, "False", "NvidiaXID79Error", rig.LongAgo, lost)
	w.WantSaid(machines[4], "rule detector-down only reports")
	w.WantHeld(lost, healthcheck.HeldByApproval, "rule gpu-broken")
	w.Detect(condition, "False", "NvidiaXID48Error", rig.LongAgo, faulty)
	w.WantRequest(faulty, "Metal3Remediation")
	w.Detect(condition, "True", "Fine", 0, faulty)
	w.WantSaid(faulty, "its repair ends at")
	w.WantNoRequest(faulty, "Metal3Remediation")
	// The reboot keeps the only slot until it has proved itself.
	w.EditSpec(rig.Policy, "gpu", "pace: {maxInFlight: 2}")
	approveAndWantReplaced(w, lost, 5)
}
