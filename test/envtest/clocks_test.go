package envtest

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// These are about timeouts that run on real time, whatever a Node's clock says and whenever we were watching.

const (
	continuous = "detection: {timeoutClock: Continuous}"
	gpuChecks  = `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: GPU, status: "True", timeoutSeconds: 600}, {type: Disk, status: "True", timeoutSeconds: 60}]}`
)

// watched waits until the operator's watch on Nodes runs, so that it sees the next change arrive.
func watched(w *rig.World) {
	w.Helper()
	w.WantCheck("mhc", reachable, "True")
}

func wantNoMark(w *rig.World, names ...string) {
	w.Helper()
	for _, name := range names {
		w.Must(rig.Require(w.MarkedAt(name).IsZero(), "%s was marked at %s", name, w.MarkedAt(name)))
	}
}

func TestCorrection21ATimeoutIsRealTimeWhateverTheNodesClock(t *testing.T) {
	t.Parallel()
	for name, behind := range map[string]time.Duration{"behind": time.Hour, "ahead": -8 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			both(t, func(w *rig.World) {
				run(w, some("a"), `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 6}]}`)
				watched(w)
				began := w.Now().Truncate(time.Second)
				w.SetNode("Ready", "False", behind, "a")
				w.WantMarkedAfter(began.Add(6*time.Second), "a")
			})
		})
	}
}

func TestAClockThatIsBehindIsKnownByAChangeInTheSecondOfItsLastHeartbeat(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	watched(w)
	began, stamp := w.Now().Truncate(time.Second), metav1.NewTime(w.Now().Add(-time.Hour))
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(stamp.Add(-time.Hour)), LastHeartbeatTime: stamp})
	w.Pass(10 * time.Millisecond)
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: stamp, LastHeartbeatTime: stamp})
	w.Pass(rig.Timeout - time.Minute)
	w.WantMarkedAfter(began.Add(rig.Timeout), "a")
}

func TestABackDatedTransitionIsTakenAtItsWord(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("current", "unchanged", "absent", "unknown"))
		watched(w)
		old := metav1.NewTime(w.Now().Add(-rig.LongAgo))
		heard := metav1.NewTime(w.Now().Add(-3 * rig.LongAgo))
		w.Report("unchanged", corev1.NodeCondition{Type: "Ready", Status: "True", LastTransitionTime: heard, LastHeartbeatTime: heard})
		w.WantCounts("mhc", 4, 4, 4)
		w.Backdate("Ready", "False", rig.LongAgo, "current")
		w.Report("unchanged", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: old, LastHeartbeatTime: heard})
		w.Report("absent", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: old})
		w.Down("unknown")
		w.WantMarked("current", "unchanged", "absent", "unknown")
	})
}

func TestACorrectedTimeSurvivesTheClockBeingPutRightAKillAndAMove(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"))
	began := w.Now()
	w.SetNode("Ready", "False", time.Hour, "a")
	w.Pass(time.Minute)
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: metav1.NewTime(began.Add(-time.Hour)), LastHeartbeatTime: metav1.NewTime(w.Now())})
	w.Pass(time.Minute)
	w.Kill()
	w.Start()
	w.Pass(time.Minute)
	w.Move()
	w.WantMarkedAfter(began.Add(rig.Timeout), "a")
}

func TestAClockThatWasBehindIsRememberedForAChangeThatNobodySaw(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"))
	w.SetNode("Ready", "True", time.Hour, "a")
	w.Pass(time.Minute)
	w.Kill()
	w.Pass(10 * time.Minute)
	began := w.Now().Truncate(time.Second)
	w.SetNode("Ready", "False", time.Hour, "a")
	w.Pass(3 * time.Second)
	w.Start()
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(began.Add(rig.Timeout), "a")
}

func TestANewNodeWhoseClockIsBehindHasItsTimeout(t *testing.T) {
	w := onFakeClock(t)
	w.Machine("new", rig.NoNode)
	run(w, some("a"))
	began, stamp := w.Now(), metav1.NewTime(w.Now().Add(-time.Hour))
	w.AddNode("new", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: stamp, LastHeartbeatTime: stamp})
	w.SetNodeRef("new")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(began.Add(rig.Timeout), "new")
}

func TestAContinuousTimerDoesNotStartInTheFuture(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", continuous)
	run(w, some("a", "b"))
	began := w.Now()
	w.SetNode("Ready", "False", -8*time.Hour, "a")
	w.Pass(30 * time.Second)
	w.Pend("a")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(began.Add(rig.Timeout), "a")
}

func TestAConditionThatIsStampedAnew(t *testing.T) {
	t.Parallel()
	restamp := func(w *rig.World, conditionType corev1.NodeConditionType, status corev1.ConditionStatus, name string, times int) {
		for range times {
			w.SetNode(conditionType, status, 0, name)
			w.Pass(4 * time.Minute)
		}
	}
	t.Run("keeps its continuous timer", func(t *testing.T) {
		w := onFakeClock(t)
		w.Policy("p", continuous)
		run(w, some("a"), gpuChecks)
		began := w.Now()
		restamp(w, "GPU", "True", "a", 4)
		w.WantMarkedAfter(began.Add(599*time.Second), "a")
	})
	t.Run("keeps its Node under the startup timeout", func(t *testing.T) {
		w := onFakeClock(t)
		w.Policy("p", "detection: {startupEndsAt: NodeReady}")
		w.Machine("new", rig.NoNode)
		run(w, some("a"))
		w.AddNode("new", w.Ready("False"))
		w.SetNodeRef("new")
		restamp(w, "Ready", "False", "new", 3)
		w.WantMarked("new")
		w.WantVerdict("new", "False/NodeStartupTimeout")
	})
	t.Run("is named otherwise, also after a restart", func(t *testing.T) {
		w := onFakeClock(t)
		run(w, some("a"), gpuChecks)
		restamp(w, "GPU", "True", "a", 4)
		w.Kill()
		w.Start()
		w.WantCheck("mhc", health, "Unknown", "Node condition GPU is True", "renews lastTransitionTime")
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/ConditionRestamped", "GPU") == 1, "%v", w.Events()))
	})
	t.Run("counts as unhealthy on an excluded Machine", func(t *testing.T) {
		w := onFakeClock(t)
		run(w, some("a"), gpuChecks)
		w.Annotate(rig.Machine, "a", pause, "")
		restamp(w, "GPU", "True", "a", 4)
		got := settled(w).HealthChecks[0].ExcludedUnhealthy
		w.Must(rig.Require(got == 1, "%d excluded Machines count as unhealthy", got))
	})
	t.Run("does not before its timeout under a continuous clock", func(t *testing.T) {
		w := onFakeClock(t)
		w.Policy("p", continuous)
		run(w, some("a"), gpuChecks)
		w.Annotate(rig.Machine, "a", pause, "")
		restamp(w, "GPU", "True", "a", 2)
		got := settled(w).HealthChecks[0].ExcludedUnhealthy
		w.Must(rig.Require(got == 0, "%d excluded Machines count as unhealthy", got))
	})
}

func TestAStoredTimerCountsOnlyWhatWasWatched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fail, heal, failAgain func(*rig.World)
		timeout               time.Duration
	}{
		"condition": {func(w *rig.World) { w.Pend("a") }, func(w *rig.World) { w.Heal("a") }, func(w *rig.World) { w.SetNode("Ready", "False", 0, "a") }, rig.Timeout - time.Second},
		"deleted Node": {
			func(w *rig.World) { w.DeleteNode("a") }, func(w *rig.World) { w.AddNode("a", w.Ready("True")) }, func(w *rig.World) { w.DeleteNode("a") }, time.Minute,
		},
	} {
		for _, down := range []time.Duration{30 * time.Second, time.Hour} {
			t.Run(fmt.Sprint(name, " ", down), func(t *testing.T) {
				w := onFakeClock(t)
				w.Sample("policy-production.yaml")
				run(w, some("a", "b", "c"))
				c.fail(w)
				w.Pass(10 * time.Second)
				w.Kill()
				c.heal(w)
				w.Pass(down)
				c.failAgain(w)
				again := w.Now()
				w.Start()
				w.Pass(c.timeout - 5*time.Second)
				w.WantMarkedAfter(again.Add(c.timeout), "a")
			})
		}
	}
}

func TestAnOffsetThatShowsOnlyAfterOurStartStillCorrectsTheTimeout(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{"without a policy": "", "Continuous": continuous} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			if policy != "" {
				w.Policy("p", policy)
			}
			w.Machines("a", "b")
			w.Check("mhc")
			failed, behind := w.Now(), 4*time.Minute
			beat := func() {
				w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: metav1.NewTime(failed.Add(-behind)), LastHeartbeatTime: metav1.NewTime(w.Now().Add(-behind))})
			}
			beat()
			w.Start()
			for range 5 {
				w.Pass(50 * time.Second)
				beat()
			}
			w.WantMarkedAfter(failed.Add(5*time.Minute), "a")
		})
	}
}

func TestAnOffsetAtTheEdgeOfBeingRememberedIsWrittenOnce(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	changed, versions := metav1.NewTime(w.Now().Add(-time.Hour)), map[string]bool{}
	for range 20 {
		w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "True", LastTransitionTime: changed, LastHeartbeatTime: metav1.NewTime(w.Now().Add(-9500 * time.Millisecond).Truncate(time.Second))})
		w.Pass(5*time.Minute + 370*time.Millisecond)
		versions[w.GetCheck("mhc").ResourceVersion] = true
	}
	w.Must(rig.Require(len(versions) <= 2, "the check had %d versions", len(versions)))
}

const gpuConditions = `checks: {unhealthyMachineConditions: [{type: GPU, status: "False", timeoutSeconds: 300}, {type: GPU, status: Unknown, timeoutSeconds: 300}]}`

func TestTheTimerOfAMachineConditionCountsOnlyWhatWasWatched(t *testing.T) {
	t.Parallel()
	for name, unwatched := range map[string]bool{"it changes as we start": true, "it changes after a restart": false} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", continuous)
			run(w, some("a", "b"), gpuConditions)
			w.Reach(w.Now().Add(time.Second).Truncate(time.Second))
			began := w.Now()
			w.SetMachine("a", "GPU", "Unknown", "Bad", 0)
			w.Pass(10 * time.Second)
			w.Kill()
			if w.Pass(200 * time.Second); unwatched {
				began = w.Now()
			} else {
				w.Start()
				w.Pass(30 * time.Second)
			}
			if w.SetMachine("a", "GPU", "False", "Bad", 0); unwatched {
				w.Start()
			}
			w.Pass(6 * time.Minute)
			w.WantMarkedAfter(began.Add(5*time.Minute), "a")
		})
	}
}

func TestAMachineConditionThatIsStampedAnewIsNamed(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a", "b"), gpuConditions)
	for range 3 {
		w.SetMachine("a", "GPU", "False", "Bad", 0)
		w.Pass(4 * time.Minute)
	}
	w.WantEvent("mhc", "Warning/ConditionRestamped", "Machine condition GPU")
}

func TestATransitionThatIsBackDatedToAnOldHeartbeatIsTakenAtItsWord(t *testing.T) {
	w := onFakeClock(t)
	run(w, some("a"))
	watched(w)
	stamp := metav1.NewTime(w.Now())
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "True", LastTransitionTime: metav1.NewTime(stamp.Add(-time.Hour)), LastHeartbeatTime: stamp})
	w.Pass(rig.Timeout - time.Minute)
	w.Report("a", corev1.NodeCondition{Type: "Ready", Status: "False", LastTransitionTime: stamp, LastHeartbeatTime: stamp})
	w.AllowMarks("a")
	w.Pass(time.Minute + 2*time.Second)
	w.Must(rig.Require(rig.IsMarked(w.GetMachine("a")), "its timeout began anew"))
}
