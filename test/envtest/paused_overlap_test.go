package envtest

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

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
