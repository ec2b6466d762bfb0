package clusterapi

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// The built-in controller makes a pass every 15 s at most. It is given three to do anything more.
const builtInPatience = 45 * time.Second

// incident is one Cluster under one of the two controllers.
type incident struct {
	*rig.World
	ours bool

	mu                 sync.Mutex
	unhealthy, deleted map[string]bool
}

// toll counts the Machines that were deleted, and the broken ones whose place a healthy Machine has in the end.
type toll struct{ destroyed, repaired int }

// compare plays an incident under mhc-manager, and for `make compare` under the built-in controller too.
func compare(t *testing.T, name string, ours, builtIn toll, play func(*incident) (repaired int)) {
	t.Parallel()
	for controller, want := range map[string]toll{"ours": ours, "builtin": builtIn} {
		if controller == "builtin" && os.Getenv("MHC_TEST_BUILTIN") == "" {
			continue
		}
		t.Run(controller, func(t *testing.T) {
			t.Parallel()
			i := &incident{World: rig.Live(t, box, name+"-"+controller), ours: controller == "ours", unhealthy: map[string]bool{}, deleted: map[string]bool{}}
			i.AllowMarks(rig.Any)
			i.AllowRequests(1, rig.Any)
			i.OnChange(i.see)
			i.Template()
			got := toll{repaired: play(i)}
			got.destroyed = i.destroyed()
			t.Logf("%s under %s: %d destroyed, %d repaired", name, controller, got.destroyed, got.repaired)
			i.Must(rig.Require(got == want, "expected %+v", want))
		})
	}
}

func (i *incident) see(object client.Object) {
	if machine, ok := object.(*clusterv1.Machine); ok {
		i.mu.Lock()
		defer i.mu.Unlock()
		if meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) {
			i.unhealthy[machine.Name] = true
		}
		if !machine.DeletionTimestamp.IsZero() {
			i.deleted[machine.Name] = true
		}
	}
}

func (i *incident) destroyed() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return len(i.deleted)
}

// watchOver makes the same check for both controllers, and the policy that only ours obeys.
func (i *incident) watchOver(machines []string, check string, policy ...string) {
	i.Helper()
	i.Check("mhc", "checks: {nodeStartupTimeoutSeconds: 30}", check)
	if i.ours {
		i.Policy("p", policy...)
		i.Start()
		i.WantCheck("mhc", v1beta1.PolicyEnforcedCondition, "True")
	}
	count := int32(len(machines))
	i.Await(func() error {
		healthy := i.GetCheck("mhc").Status.CurrentHealthy
		return rig.Require(healthy != nil && *healthy == count, "the Machines are not healthy yet")
	})
}

// fail breaks Nodes, and waits for the verdicts and for whatever the built-in controller does about them.
func (i *incident) fail(machines ...string) {
	i.Helper()
	i.Down(machines...)
	i.Await(func() error {
		i.mu.Lock()
		defer i.mu.Unlock()
		return rig.Require(!slices.ContainsFunc(machines, func(name string) bool { return !i.unhealthy[name] }), "no verdict yet")
	})
	if !i.ours {
		i.Reach(i.Now().Add(builtInPatience))
	}
}

// repaired is 1 if a pool is at its size, with no broken Node.
func (i *incident) repaired(size int) int {
	names := i.MachineNames()
	if len(names) != size || slices.ContainsFunc(names, func(name string) bool {
		return !meta.IsStatusConditionTrue(i.GetMachine(name).Status.Conditions, clusterv1.MachineNodeReadyCondition)
	}) {
		return 0
	}
	return 1
}

func TestIncidentAZoneIsCutOffAndReturns(t *testing.T) {
	compare(t, "zone", toll{0, 0}, toll{3, 0}, func(i *incident) int {
		machines := i.Provision(3, "a", "b", "c")
		i.watchOver(machines, rig.Limit("40%"), "breaker: {cooldownSeconds: 300, failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}}")
		zone := slices.DeleteFunc(machines, func(name string) bool { return !strings.HasPrefix(name, i.Key.Name+"-b-") })
		i.fail(zone...)
		for _, name := range zone {
			if i.ours {
				i.WantHeld(name, healthcheck.HeldByFailureDomain)
			}
		}
		if i.ours {
			// A shorter outage is a blip, and starts no cooldown for the last Nodes to return.
			i.Reach(i.Now().Add(17 * time.Second))
		}
		for _, name := range zone {
			if slices.Contains(i.MachineNames(), name) {
				i.Heal(name)
			}
		}
		i.AwaitMachines(9)
		return 0
	})
}

func TestIncidentReplacementsNeverJoin(t *testing.T) {
	const enough = 5
	compare(t, "image", toll{2, 0}, toll{enough, 0}, func(i *incident) int {
		machines := i.Provision(3)
		i.watchOver(machines, "{}", "pace: {retry: {limit: 2}}")
		i.Annotate(rig.Cluster, i.Key.Name, sandbox.BrokenImageAnnotation, "")
		i.Down(machines[0])
		stopped := func() bool {
			held := meta.FindStatusCondition(i.GetCheck("mhc").Status.Conditions, v1beta1.RemediationHeldCondition)
			return held != nil && held.Reason == string(healthcheck.HeldByRetryLimit)
		}
		for count := 1; count <= enough; count++ {
			i.Await(func() error {
				return rig.Require(stopped() || i.destroyed() >= count, "only %d are destroyed", i.destroyed())
			})
		}
		return i.repaired(3)
	})
}

func TestIncidentANodeDiesInASmallPoolThatIsGrowing(t *testing.T) {
	compare(t, "growth", toll{1, 1}, toll{0, 0}, func(i *incident) int {
		machines := i.Provision(3)
		i.watchOver(machines, rig.Limit("20%"), "breaker: {minAllowed: 1, ignore: [Starting, Deleting]}")
		i.EditSpec(rig.Check, "mhc", "checks: {nodeStartupTimeoutSeconds: 600}")
		i.Annotate(rig.Cluster, i.Key.Name, sandbox.BrokenImageAnnotation, "")
		i.Scale(4)
		i.fail(machines[0])
		if i.ours {
			i.WantMarked(machines[0])
		}
		i.Unannotate(rig.Cluster, i.Key.Name, sandbox.BrokenImageAnnotation)
		if i.ours {
			i.AwaitMachines(4)
		} else {
			i.Reach(i.Now().Add(builtInPatience))
		}
		return i.repaired(4)
	})
}

func rebooting(helps bool) func(*incident) int {
	return func(i *incident) int {
		machines := i.Provision(3)
		timeout := 600
		if !helps {
			i.AnnotateNode(machines[0], sandbox.BeyondRebootAnnotation)
			timeout = 10
		}
		i.watchOver(machines, rig.Reboot, fmt.Sprintf("steps: [%s, {type: Owner}]", rig.RebootStep(timeout)))
		i.fail(machines[0])
		if i.ours {
			i.WantRecord(machines[0], map[bool]v1beta1.Outcome{true: v1beta1.OutcomeRecovered, false: v1beta1.OutcomeReplaced}[helps])
			i.AwaitMachines(3)
		}
		i.Must(rig.Require(i.RequestsMade(machines[0]) == 1, "it was not rebooted"))
		return i.repaired(3)
	}
}

func TestIncidentARebootDoesNotHelp(t *testing.T) {
	compare(t, "useless", toll{1, 1}, toll{0, 0}, rebooting(false))
}

func TestIncidentARebootHelps(t *testing.T) {
	compare(t, "useful", toll{0, 1}, toll{0, 1}, rebooting(true))
}

func TestIncidentADetectorFailsOnEveryNode(t *testing.T) {
	compare(t, "detector", toll{1, 1}, toll{4, 1}, func(i *incident) int {
		machines := i.Provision(4)
		i.watchOver(machines, `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: AcceleratedHardwareReady, status: "False", timeoutSeconds: 300}]}`,
			"rules: [{name: detector-down, match: {conditionType: AcceleratedHardwareReady, reasonPattern: DCGMError}, reportOnly: true}]")
		i.Detect("AcceleratedHardwareReady", "False", "DCGMError", rig.LongAgo, machines...)
		if i.ours {
			i.WantSaid(machines[3], "only reports")
			// One host has really died meanwhile.
			i.fail(machines[0])
			i.WantRecord(machines[0], v1beta1.OutcomeReplaced)
		} else {
			// It may have lost its Node already.
			_ = sandbox.SetNodeCondition(i.Context(), i.Workload, machines[0], "Ready", "Unknown", i.Now().Add(-rig.LongAgo))
			i.Reach(i.Now().Add(builtInPatience))
		}
		i.AwaitMachines(4)
		return i.repaired(4)
	})
}

func TestIncidentAHostRelapsesAfterEachReboot(t *testing.T) {
	const failures = 4
	compare(t, "relapse", toll{1, 1}, toll{0, 0}, func(i *incident) int {
		machines := i.Provision(3)
		limited := strings.Replace(rig.RebootStep(600), "timeoutSeconds", "limit: {count: 2, withinSeconds: 86400}, timeoutSeconds", 1)
		i.watchOver(machines, rig.Reboot, "steps: ["+limited+", {type: Owner}]")
		host, reboots := machines[0], map[bool]int{true: 2, false: failures}[i.ours]
		i.AllowRequests(reboots, host)
		for made := 1; made <= reboots; made++ {
			i.Down(host)
			i.Await(func() error { return rig.Require(i.RequestsMade(host) == made, "it has not had reboot %d", made) })
			i.WantNoRequest(host)
			i.Await(func() error {
				return rig.Require(!slices.ContainsFunc(i.Records(), func(r v1beta1.MachineRemediation) bool { return r.Spec.Outcome == "" }), "the repair has not ended")
			})
		}
		if !i.ours {
			// It is Ready just now, and as broken as ever.
			return 0
		}
		i.Down(host)
		i.WantRecord(host, v1beta1.OutcomeReplaced)
		i.AwaitMachines(3)
		return i.repaired(3)
	})
}

func TestIncidentARollingPlannedReboot(t *testing.T) {
	const announcement = "weave.works/kured-reboot-in-progress"
	compare(t, "planned", toll{0, 0}, toll{3, 0}, func(i *incident) int {
		machines := i.Provision(3)
		i.watchOver(machines, rig.Limit("40%"), "detection: {plannedWork: {nodeAnnotations: ["+announcement+"], graceSeconds: 3600}}")
		for _, name := range machines {
			i.AnnotateNode(name, announcement)
			i.fail(name)
			if i.ours {
				i.WantHeld(name, "PlannedWork")
			}
			if slices.Contains(i.MachineNames(), name) {
				i.Heal(name)
				i.EditNode(name, "metadata: {annotations: null}")
			}
			i.AwaitMachines(3)
		}
		return 0
	})
}

func TestIncidentABadRolloutReachesEveryClusterAndIsRolledBack(t *testing.T) {
	compare(t, "rollout", toll{1, 0}, toll{4, 0}, func(i *incident) int {
		struck := map[*rig.World]string{}
		for _, name := range rig.Names(i.Key.Name+"-", 4) {
			site := i.LiveSibling(name)
			site.AllowMarks(rig.Any)
			site.OnChange(i.see)
			struck[site] = site.Provision(2)[0]
			site.Enrol(i.Key.Name)
			site.Check(name, rig.Limit("1"))
		}
		if i.ours {
			slices.Collect(maps.Keys(struck))[0].FleetPolicy(i.Key.Name, "limits: {rate: {limit: 1, perSeconds: 3600}}")
			i.Start()
			i.WantFleet(i.Key.Name, "True/Enforced", func(s v1beta1.FleetRemediationPolicyStatus) bool { return s.ClusterCount == 4 })
		}
		for site, machine := range struck {
			site.WantHealthy(machine)
			site.Down(machine)
		}
		if i.ours {
			i.WantFleet(i.Key.Name, "True", func(s v1beta1.FleetRemediationPolicyStatus) bool { return len(s.Queue) == 3 && i.destroyed() > 0 })
		} else {
			i.Reach(i.Now().Add(builtInPatience))
		}
		for site, machine := range struck {
			if slices.Contains(site.MachineNames(), machine) {
				site.Heal(machine)
			}
			site.AwaitMachines(2)
		}
		return 0
	})
}
