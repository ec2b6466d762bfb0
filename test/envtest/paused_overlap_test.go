package envtest

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

const diskCheck = `checks: {unhealthyNodeConditions: [{type: DiskPressure, status: "True", timeoutSeconds: 300}]}`

// besideDiskCheck has three Machines under "mhc" and a check of DiskPressure, whose name sorts first and then last.
func besideDiskCheck(t *testing.T, scenario func(w *rig.World, disk string)) {
	for _, disk := range some("disk", "pressure") {
		t.Run(disk, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "breaker: {cluster: {unhealthyPercent: 60, minUnhealthy: 2}}")
			w.Check(disk, diskCheck)
			run(w, some("a", "b", "c"))
			scenario(w, disk)
		})
	}
}

func TestAPausedCheckHidesNoOutageFromAnother(t *testing.T) {
	besideDiskCheck(t, func(w *rig.World, disk string) {
		w.Annotate(rig.Check, disk, clusterv1.PausedAnnotation, "")
		w.Down("a", "b")
		w.WantHeld("a", healthcheck.HeldByClusterOutage)
	})
}

func TestPausingACheckEndsTheOutageThatOnlyItFinds(t *testing.T) {
	besideDiskCheck(t, func(w *rig.World, disk string) {
		w.SetNode(corev1.NodeDiskPressure, corev1.ConditionTrue, 0, "b", "c")
		w.Down("a")
		w.WantHeld("a", healthcheck.HeldByClusterOutage)
		w.Annotate(rig.Check, disk, clusterv1.PausedAnnotation, "")
		w.WantMarked("a")
	})
}

func TestAVerdictStaysWhileAnyPausedCheckFindsItTrue(t *testing.T) {
	besideDiskCheck(t, func(w *rig.World, disk string) {
		w.Down("a")
		w.WantMarked("a")
		w.Annotate(rig.Check, disk, clusterv1.PausedAnnotation, "")
		w.Annotate(rig.Check, "mhc", clusterv1.PausedAnnotation, "")
		w.Pass(time.Second)
		w.WantVerdict("a", "False")
		w.Heal("a")
		w.WantVerdict("a", rig.Absent)
	})
}

func TestPausingACheckStartsNoRepairInAPartition(t *testing.T) {
	for name, others := range map[string][]string{"alone": nil, "after a check of all disks": some("disk"), "before one": some("pressure")} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "breaker: {cluster: {unhealthyPercent: 60, minUnhealthy: 2}}")
			for machine, role := range map[string]string{"a": "big", "b": "big", "c": "big", "d": "small"} {
				w.Machine(machine)
				w.Edit(rig.Machine, machine, "metadata: {labels: {role: "+role+"}}")
			}
			w.Check("mhc-big", "selector: {matchLabels: {role: big}}")
			w.Check("mhc-small", "selector: {matchLabels: {role: small}}")
			for _, disk := range others {
				w.Check(disk, diskCheck, "selector: {matchLabels: null, matchExpressions: [{key: role, operator: Exists}]}")
			}
			w.Start()
			w.WantHealthy("a", "b", "c", "d")
			w.Down("a", "b", "c", "d")
			w.WantHeld("d", healthcheck.HeldByClusterOutage)

			w.Annotate(rig.Check, "mhc-big", clusterv1.PausedAnnotation, "")
			w.Pass(10 * time.Minute)
			w.WantHeld("d", healthcheck.HeldByClusterOutage)
			w.Heal("a", "b", "c")
			w.WantMarked("d")
		})
	}
}

func TestAnotherFaultKeepsNoRecoveredMachineMarkedInAPause(t *testing.T) {
	for name, lasted := range map[string]time.Duration{"pending": time.Minute, "failed": 10 * time.Minute} {
		for _, disk := range some("disk", "mhc", "pressure") {
			t.Run(name+" under "+disk, func(t *testing.T) {
				w := onFakeClock(t)
				w.Template()
				spec := some(rig.Reboot)
				if disk == "mhc" {
					spec = append(spec, `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: DiskPressure, status: "True", timeoutSeconds: 300}]}`)
				} else {
					w.Check(disk, diskCheck)
					w.Annotate(rig.Check, disk, clusterv1.PausedAnnotation, "")
				}
				run(w, some("a", "b", "c"), spec...)
				w.Down("a")
				w.WantRequest("a")
				w.AllowMarks("a")
				w.SetMachine("a", mark, "False", "WaitingForRemediation", 0)
				w.Annotate(rig.Check, "mhc", clusterv1.PausedAnnotation, "")
				w.SetNode(corev1.NodeDiskPressure, corev1.ConditionTrue, 0, "a")
				w.Pass(lasted)
				// The cause is in the record, so other words in the verdict change nothing.
				w.SetMachine("a", clusterv1.MachineHealthCheckSucceededCondition, "False", clusterv1.MachineHealthCheckUnhealthyNodeReason, lasted)
				w.WantMarked("a")

				w.Heal("a")
				w.WantVerdict("a", rig.Absent)
			})
		}
	}
}

func TestAnObservingCheckKeepsNoVerdictInAPause(t *testing.T) {
	w := onFakeClock(t)
	w.Check("trial")
	w.Edit(rig.Check, "trial", "metadata: {labels: {stage: trial}}")
	w.Policy("p", "mode: Observe", "healthCheckSelector: {matchLabels: {stage: trial}}")
	run(w, some("a", "b", "c"))
	w.Down("a")
	w.WantMarked("a")
	w.Annotate(rig.Check, "mhc", clusterv1.PausedAnnotation, "")
	w.WantVerdict("a", "False")
	w.Edit(rig.Check, "mhc", "spec: {"+diskCheck+"}")
	w.WantVerdict("a", rig.Absent)
}

func TestAnOutageThatOnlyAPausedCheckKnowsOfIsNoRelapse(t *testing.T) {
	for name, c := range map[string][2]string{"cluster": {"breaker: {cluster: {minUnhealthy: 2}}", rig.Limit("100%")}, "breaker": {"priority: 0", rig.Limit("1")}} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", "healthCheckSelector: {matchLabels: {tier: metal}}", "pace: {retry: {limit: 1}}", c[0])
			w.Pool(3)
			w.Check("metal", c[1])
			w.Edit(rig.Check, "metal", "metadata: {labels: {tier: metal}}")
			run(w, some("a", "b", "c"))
			w.Down("a")
			w.Replace("a", "a2")
			w.Join("a2")
			w.WantRecord("a", v1beta1.OutcomeReplaced)
			relapsed := func() bool { return w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.Relapse != nil }

			w.Annotate(rig.Check, "metal", clusterv1.PausedAnnotation, "")
			w.Pend("a2", "b")
			w.Pass(10 * time.Minute)
			w.Must(rig.Require(!relapsed(), "the outage counts against the pool"))
			w.Heal("b")
			w.Pass(time.Minute)
			w.Must(rig.Require(relapsed(), "a replacement that stays down alone does not count"))
		})
	}
}

func TestAnOutageThatOnlyAPausedCheckWithATemplateKnowsOfIsNoRelapse(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", "pace: {retry: {limit: 1}}")
	w.Pool(3)
	run(w, some("a", "b", "c"))
	w.Down("a")
	w.Replace("a", "a2")
	w.Join("a2")
	w.WantRecord("a", v1beta1.OutcomeReplaced)
	w.Check("reboot", rig.Reboot, rig.Limit("1"))
	w.Annotate(rig.Check, "reboot", clusterv1.PausedAnnotation, "")

	w.Pend("a2", "b")
	w.Pass(10 * time.Minute)
	w.Heal("a2", "b")
	w.Pass(time.Minute)
	w.Unannotate(rig.Check, "reboot", clusterv1.PausedAnnotation)
	w.Down("c")
	w.WantRequest("c")
}

func TestAVerdictStaysInAPauseWhileItsFaultMayBeThere(t *testing.T) {
	for name, then := range map[string]func(w *rig.World){
		"on a Ready Node":      func(*rig.World) {},
		"on a deleted Node":    func(w *rig.World) { w.DeleteNode("a") },
		"in a cut-off cluster": func(w *rig.World) { w.Cut() },
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			run(w, some("a", "b", "c"), diskCheck)
			w.AllowMarks("a")
			w.SetNode(corev1.NodeDiskPressure, corev1.ConditionTrue, 0, "a")
			w.Pass(6 * time.Minute)
			w.WantMarked("a")
			w.Annotate(rig.Check, "mhc", clusterv1.PausedAnnotation, "")
			then(w)
			w.Pass(time.Minute)
			w.WantVerdict("a", "False")
		})
	}
}
