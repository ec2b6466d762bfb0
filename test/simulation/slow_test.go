package simulation

import (
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// playScript ends with the first mark or request. A host dies at second 60, and so fails at 120.
func playScript(t *testing.T, host string, reboots bool, lasts time.Duration, script world.Script) (w *world.World, judge *oracle.Fleet) {
	synctest.Test(t, func(*testing.T) {
		f := world.New(world.Alone(world.Plain(reboots)))
		w, judge = f.Worlds[0], oracle.New(f)
		install(f, judge)
		w.Play(world.Script{60: {world.Dies(host)}})
		w.Play(script)
		f.Start()
		w.Run(func() bool { return time.Since(w.Began) > lasts || judge.Starts > 0 })
		f.Kill()
		time.Sleep(time.Minute)
	})
	return w, judge
}

func wantStarts(t *testing.T, want int, host string, reboots bool, lasts time.Duration, script world.Script) {
	t.Helper()
	if w, judge := playScript(t, host, reboots, lasts, script); judge.Starts != want || judge.Violation != nil {
		t.Errorf("%d repairs began, want %d and no violation:\n%s", judge.Starts, want, strings.Join(w.Story, "\n"))
	}
}

func TestWhatHappensDuringASlowCallStopsTheRepair(t *testing.T) {
	const slow = 8 * time.Second
	pauses := func(kind, name string) world.Act { return world.Annotated(kind, name, clusterv1.PausedAnnotation) }
	excludes := world.Annotated(world.MachineKind, "a-0", clusterv1.MachineSkipRemediationAnnotation)
	slowMark := world.Script{110: {world.SlowWrites(world.MachineKind, slow)}, 121: {world.WatchesLag}}
	slowRequest := world.Script{110: {world.SlowWrites(world.HCloud, slow)}}
	for name, c := range map[string]struct {
		host    string
		reboots bool
		trouble world.Script
		at      int
		change  world.Act
	}{
		"the Cluster is paused": {"a-0", false, slowMark, 123, pauses(world.ClusterKind, world.ClusterName)},
		"the policy is paused":  {"a-0", false, slowMark, 123, pauses(world.PolicyKind, world.BasePolicy)},
		"the pool is paused":    {"a-0", false, world.Script{110: {world.SlowWrites(world.RecordKind, slow)}}, 123, pauses("MachineDeployment", "a")},
		"the Node recovers after a read has failed": {"a-0", false,
			world.Script{110: {world.SlowWrites(world.MachineKind, slow), world.WatchesLag}, 121: {world.ReadsFail("Node", time.Second)}}, 124, world.Returns("a-0")},
		"the check is paused after a read has failed": {"a-0", false,
			world.Script{110: {world.SlowWrites(world.MachineKind, slow)}, 121: {world.ReadsFail(world.PolicyKind, time.Second), world.WatchesLag}}, 124, pauses(world.CheckKind, world.MainCheck)},
		"the policy is paused after its own read has failed": {"a-0", false,
			world.Script{110: {world.SlowWrites(world.MachineKind, slow)}, 121: {world.ReadsFail(world.PolicyKind, time.Second), world.WatchesLag}}, 124, pauses(world.PolicyKind, world.BasePolicy)},
		"a pool without a size is paused": {"a-0", true,
			world.Script{110: {world.SlowWrites(world.HCloud, slow), world.LosesReplicas("MachineDeployment", "a")}}, 123, pauses("MachineDeployment", "a")},
		"the check is paused while policies are read again": {"a-0", false,
			world.Script{110: {world.SlowReads(world.PolicyKind, slow)}, 129: {world.WatchesLag}}, 130, pauses(world.CheckKind, world.MainCheck)},
		"the Machine is excluded":                        {"a-0", true, slowRequest, 123, excludes},
		"the Machine is excluded behind a lagging watch": {"a-0", true, world.Script{110: {world.SlowWrites(world.HCloud, slow)}, 121: {world.WatchesLag}}, 123, excludes},
		"the Cluster leaves the scope":                   {"a-0", false, world.Script{110: {world.SlowWrites(world.MachineKind, slow)}}, 123, world.LeavesScope},
		"another member leaves the control plane":        {"cp-3", true, slowRequest, 123, world.IsDeleted("cp-4")},
	} {
		t.Run(name, func(t *testing.T) {
			wantStarts(t, 1, c.host, c.reboots, 145*time.Second, c.trouble)
			script := maps.Clone(c.trouble)
			script[c.at] = []world.Act{c.change}
			wantStarts(t, 0, c.host, c.reboots, 145*time.Second, script)
		})
	}
}

func TestARequestIsMadeThoughEveryCallIsSlow(t *testing.T) {
	wantStarts(t, 1, "a-0", true, 10*time.Minute, world.Script{100: {
		world.SlowReads("", 13*time.Second), world.SlowWrites("", 13*time.Second), world.SlowReads("Node", 9*time.Second), world.SlowReads("Namespace", time.Millisecond),
	}})
}

func TestARequestThatWaitsForAReadOfItsMachineSaysSo(t *testing.T) {
	w, judge := playScript(t, "a-0", true, 3*time.Minute, world.Script{110: {world.SlowWrites(world.HCloud, 2*time.Second), world.ReadsFail(world.MachineKind, time.Hour)}})
	account := meta.FindStatusCondition(world.Get[clusterv1.MachineHealthCheck](w.Management, world.MainCheck).Status.Conditions, v1beta1.HealthCheckSucceededCondition)
	if judge.Starts > 0 || !strings.Contains(account.Message, "RequestRefused") || !strings.Contains(account.Message, "reading the Machine again failed") {
		t.Errorf("%d repairs began, and the check says %q; want a hold that names the read", judge.Starts, account.Message)
	}
}

// The oracle knows no Machine conditions, so only the requests are counted.
func TestAMachineWhoseConditionRecoversDuringASlowCallGetsNoRequest(t *testing.T) {
	for status, want := range map[metav1.ConditionStatus]int{metav1.ConditionFalse: 1, metav1.ConditionTrue: 0} {
		w, judge := playScript(t, "a-0", true, 145*time.Second, world.Script{
			60: {world.HasInfrastructure("a-0", metav1.ConditionFalse)}, 61: {world.Returns("a-0")},
			110: {world.SlowWrites(world.HCloud, 8*time.Second)}, 123: {world.HasInfrastructure("a-0", status)},
		})
		if judge.Starts != want {
			t.Errorf("with %s, %d repairs began, want %d:\n%s", status, judge.Starts, want, strings.Join(w.Story, "\n"))
		}
	}
}

func TestAMachineThatJoinsDuringASlowCallGetsNoRequest(t *testing.T) {
	for want, meanwhile := range [][]world.Act{{world.GetsAnotherNode("a-0")}, nil} {
		w, judge := playScript(t, "a-1", true, 625*time.Second, world.Script{
			0: {world.HasNoHost("a-0")}, 61: {world.Returns("a-1")}, 590: {world.SlowWrites(world.HCloud, 8*time.Second)}, 601: {world.WatchesLag}, 603: meanwhile,
		})
		if judge.Starts != want {
			t.Errorf("%d repairs began, want %d:\n%s", judge.Starts, want, strings.Join(w.Story, "\n"))
		}
	}
}
