package simulation

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// Each such write starts a pass while the cache has yet to see the next. If that pass said that the watch is behind, the one after it would take that back.
func TestWritesThatLoseTheirRepliesAreNoLaggingWatch(t *testing.T) {
	setup := world.Plain(true)
	setup.Checks[world.SecondCheck] = setup.Checks[world.MainCheck]
	setup.Policies[world.BasePolicy] = v1beta1.RemediationPolicySpec{Pace: v1beta1.Pace{Rate: &v1beta1.Rate{Limit: 1, PerSeconds: 1800}}}
	synctest.Test(t, func(t *testing.T) {
		f := world.New(world.Alone(setup))
		w, judge := f.Worlds[0], oracle.New(f)
		install(f, judge)
		w.Play(world.Script{
			60: {world.Dies("a-0")}, 70: {world.Dies("a-1")},
			110: {world.WritesFail(world.CheckKind, 50*time.Second, false)}, 160: {world.WritesFail(world.CheckKind, 20*time.Second, true)},
		})
		f.Start()
		w.Run(func() bool { return time.Since(w.Began) > 200*time.Second || judge.Violation != nil })
		f.Kill()
		time.Sleep(time.Minute)
		if story := strings.Join(w.Story, "\n"); judge.Violation != nil || judge.Starts != 1 || !strings.Contains(story, "a-1 is held by RateLimit") {
			t.Errorf("%d repairs began, want 1, a hold and no violation:\n%s", judge.Starts, story)
		}
		if clocks := world.Get[clusterv1.MachineHealthCheck](w.Management, world.SecondCheck).Annotations[v1beta1.ClocksAnnotation]; !strings.Contains(clocks, "RateLimit") || strings.Contains(clocks, "ReadFailed") {
			t.Errorf("only RateLimit has held a-1, and its check has stored %s", clocks)
		}
	})
}

func TestAWatchThatStaysBehindIsNamedAsTheHold(t *testing.T) {
	w, judge := playScript(t, "a-0", false, 125*time.Second, world.Script{110: {world.WatchesLag}, 111: {world.Annotated(world.PolicyKind, world.BasePolicy, clusterv1.PausedAnnotation)}})
	account := meta.FindStatusCondition(world.Get[clusterv1.MachineHealthCheck](w.Management, world.MainCheck).Status.Conditions, v1beta1.HealthCheckSucceededCondition)
	if judge.Starts > 0 || judge.Violation != nil || account == nil || !strings.Contains(account.Message, "is behind its API server") {
		t.Errorf("the check says %v; want a hold that names the watch:\n%s", account, strings.Join(w.Story, "\n"))
	}
}

func TestARepairThatWaitsForTheWatchKeepsNoOtherMachineMarked(t *testing.T) {
	setup := world.Plain(false)
	setup.Pools[0].Defers = time.Hour
	synctest.Test(t, func(t *testing.T) {
		f := world.New(world.Alone(setup))
		w := f.Worlds[0]
		install(f, oracle.New(f))
		w.Play(world.Script{
			20: {world.Dies("a-0")}, 60: {world.Dies("a-1")},
			110: {world.ManagementWatchesLag}, 111: {world.Annotated(world.CheckKind, world.MainCheck, "example.com/edited")}, 120: {world.Returns("a-0")},
		})
		f.Start()
		w.After(120300*time.Millisecond, func() {
			if story := strings.Join(w.Story, "\n"); !strings.Contains(story, "withdraws the mark of a-0") || strings.Contains(story, "marks a-1") {
				t.Errorf("want a-0's mark gone at once, and none on a-1:\n%s", story)
			}
		})
		w.Run(func() bool { return time.Since(w.Began) > 125*time.Second })
		f.Kill()
		time.Sleep(time.Minute)
	})
}
