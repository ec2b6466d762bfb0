package envtest

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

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
