package envtest

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const ignoresStarting = "breaker: {ignore: [Starting]}"

// joinedWithoutNodeRef has three Machines, of which "new" has a Node and no nodeRef.
// Cluster API sets none while it is paused or down, so a Node can join and fail meanwhile.
func joinedWithoutNodeRef(t *testing.T, ready corev1.ConditionStatus, limit string, policy ...string) *rig.World {
	w := onFakeClock(t)
	w.Policy("p", policy...)
	w.Machine("new", rig.NoNode)
	run(w, some("down", "c"), rig.Limit(limit))
	w.Pass(time.Second)
	node := sandbox.NewNode(w.NodeName("new"), w.Now())
	node.Status.Conditions = []corev1.NodeCondition{w.Ready(ready)}
	node.Spec.Taints = []corev1.Taint{{Key: "example.com/broken", Effect: corev1.TaintEffectNoSchedule}}
	w.Must(w.Workload.Create(w.Context(), node))
	w.SetMachine("new", "NodeReady", "Unknown", "InspectionFailed", 0)
	w.Pass(time.Second)
	return w
}

func TestAMachineThatLacksOnlyItsNodeRefCountsAsItWillWithOne(t *testing.T) {
	t.Parallel()
	const awaitsReady = "detection: {startupEndsAt: NodeReady}"
	for name, c := range map[string]struct {
		policy []string
		limit  string
		ready  corev1.ConditionStatus
		after  time.Duration
		hold   healthcheck.Rule
	}{
		"for a breaker":                   {some(ignoresStarting), "1", corev1.ConditionFalse, 0, healthcheck.HeldByBreaker},
		"for an outage":                   {some("breaker: {cluster: {unhealthyPercent: 60, minUnhealthy: 2}}"), "3", corev1.ConditionFalse, 0, healthcheck.HeldByClusterOutage},
		"by a taint":                      {some(ignoresStarting, "detection: {unhealthyNodeTaints: [{key: example.com/broken, timeoutSeconds: 600}]}"), "1", corev1.ConditionTrue, 0, healthcheck.HeldByBreaker},
		"when it was never Ready in time": {some(ignoresStarting, awaitsReady), "1", corev1.ConditionFalse, time.Hour, healthcheck.HeldByBreaker},
		"not while Ready is awaited":      {some(ignoresStarting, awaitsReady), "1", corev1.ConditionFalse, 0, ""},
		"not with a healthy Node":         {some(ignoresStarting), "1", corev1.ConditionTrue, 0, ""},
		"not by what is only reported":    {some(ignoresStarting, rules("{name: quiet, match: {conditionType: Ready, reasonPattern: Quiet}, reportOnly: true}")), "1", corev1.ConditionFalse, 0, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := joinedWithoutNodeRef(t, c.ready, c.limit, c.policy...)
			w.Detect("Ready", c.ready, "Quiet", time.Second, "new")
			w.Pass(c.after)
			if w.Down("down"); c.hold == "" {
				w.WantMarked("down")
			} else {
				w.WantHeld("down", c.hold)
			}
		})
	}
}

func TestACheckThatObservesCountsAMachineWithoutANodeRefToo(t *testing.T) {
	w := joinedWithoutNodeRef(t, corev1.ConditionFalse, "1", ignoresStarting)
	w.EditSpec(rig.Policy, "p", "mode: Observe")
	w.Down("down")
	w.WantCheck("mhc", allowed, "False", "2 of 3")
}

func TestAMachineWithoutANodeRefCountsHoweverItsCheckAsksAboutTheNode(t *testing.T) {
	t.Parallel()
	expression := func(source string) func(*rig.World) {
		return func(w *rig.World) {
			w.EditSpec(rig.Check, "mhc", "checks: {unhealthyNodeConditions: null}")
			w.Expressions("mhc", source)
		}
	}
	for name, arrange := range map[string]func(*rig.World){
		"by a Machine condition": func(w *rig.World) {
			w.EditSpec(rig.Check, "mhc", `checks: {unhealthyNodeConditions: null, unhealthyMachineConditions: [{type: NodeReady, status: "False", timeoutSeconds: 300}]}`)
		},
		"by an expression on the Node":    expression(`node.has_condition_since("Ready", "False", "5m")`),
		"by an expression on the Machine": expression(`machine.has_condition_since("NodeReady", "False", "5m")`),
		"while no Machine may be marked":  func(w *rig.World) { w.SetCluster("InfrastructureReady", "False") },
	} {
		t.Run(name, func(t *testing.T) {
			w := joinedWithoutNodeRef(t, corev1.ConditionFalse, "0", ignoresStarting)
			arrange(w)
			w.WantCheck("mhc", allowed, "False", "1 of 3")
			w.Heal("new")
			w.WantCheck("mhc", allowed, "True")
		})
	}
}

func TestItsOwnConditionsDoNotMakeAMachineWithoutANodeRefCount(t *testing.T) {
	for _, reason := range some("Booting", "InspectionFailed") {
		t.Run(reason, func(t *testing.T) {
			w := joinedWithoutNodeRef(t, corev1.ConditionTrue, "1", ignoresStarting)
			w.EditSpec(rig.Check, "mhc", "checks: {unhealthyMachineConditions: [{type: GPU, status: Unknown, timeoutSeconds: 3000}]}")
			w.SetMachine("new", "GPU", "Unknown", reason, 0)
			w.Down("down")
			w.WantMarked("down")
		})
	}
}

func TestAPausedCheckDoesNotMakeAMachineWithoutANodeRefCountForAnother(t *testing.T) {
	w := joinedWithoutNodeRef(t, corev1.ConditionTrue, "1", ignoresStarting)
	w.Check("paused", `checks: {unhealthyNodeConditions: [{type: DiskPressure, status: "True", timeoutSeconds: 300}]}`)
	w.Annotate(rig.Check, "paused", clusterv1.PausedAnnotation, "")
	w.SetNode("DiskPressure", corev1.ConditionTrue, 0, "new")
	w.Down("down")
	w.WantMarked("down")
}

func TestAMissingNodeRefWakesTheClusterWhenTheCountChanges(t *testing.T) {
	w := joinedWithoutNodeRef(t, corev1.ConditionFalse, "0", ignoresStarting, "detection: {startupEndsAt: NodeReady}")
	w.WantCheck("mhc", allowed, "True")
	wake := settled(w).WakeAt
	w.Must(rig.Require(!wake.IsZero() && wake.Sub(w.Now()) <= 10*time.Minute, "it wakes at %s, and not when the startup timeout ends", wake))
	w.Pass(wake.Sub(w.Now()))
	w.WantCheck("mhc", allowed, "False", "1 of 3")
}

func TestATaintWakesNothingWhileItsMachineHasNoNodeRef(t *testing.T) {
	w := joinedWithoutNodeRef(t, corev1.ConditionTrue, "0", ignoresStarting, "detection: {unhealthyNodeTaints: [{key: example.com/broken, timeoutSeconds: 5}]}")
	w.WantCheck("mhc", allowed, "False", "1 of 3")
	wake := settled(w).WakeAt
	w.Must(rig.Require(wake.IsZero() || wake.Sub(w.Now()) > time.Minute, "it wakes in %s", wake.Sub(w.Now())))
}
