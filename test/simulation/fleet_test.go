package simulation

import (
	"regexp"
	"slices"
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

// secondStart plays a script in the first of two Clusters, which have an instance each and share one slot.
// A host dies there at second 60, and so is marked at 120, and one in the other at 100. It returns when that one is marked.
func secondStart(t *testing.T, script world.Script) (at time.Duration, story string) {
	return secondStartUnder(t, v1beta1.FleetLimits{MaxInFlight: 1}, script)
}

func secondStartUnder(t *testing.T, limits v1beta1.FleetLimits, script world.Script) (at time.Duration, story string) {
	synctest.Test(t, func(t *testing.T) {
		setup := world.Plain(false)
		setup.Pools[0].Defers = 24 * time.Hour
		f := world.New(world.FleetSetup{Clusters: []world.Setup{setup, setup}, Policies: map[string]v1beta1.FleetRemediationPolicySpec{
			world.CeilingPolicy: {Limits: limits},
		}})
		judge := oracle.New(f)
		install(f, judge)
		f.Worlds[0].Play(world.Script{60: {world.Dies("a-0")}})
		f.Worlds[0].Play(script)
		f.Worlds[1].Play(world.Script{100: {world.Dies("a-0")}})
		f.Start()
		f.Run(func() bool {
			return world.Marked(world.Get[clusterv1.Machine](f.Worlds[1].Management, "a-0")) || time.Since(f.Began) > 2*time.Hour || judge.Violation != nil
		})
		at = time.Since(f.Began)
		f.Kill()
		time.Sleep(time.Minute)
		if f.Locked(func() { story = strings.Join(f.Story, "\n") }); judge.Violation != nil {
			t.Error(story)
		}
	})
	return at, story
}

func TestNoSlotOfAFleetIsLostForGood(t *testing.T) {
	const marked = 120 * time.Second
	for name, c := range map[string]struct {
		script world.Script
		freed  time.Duration
	}{
		"the Machine recovers":                                           {world.Script{300: {world.Returns("a-0")}}, 300 * time.Second},
		"the repair is stuck":                                            {nil, marked + time.Hour},
		"its instance is gone":                                           {world.Script{130: {world.InstanceIsKilled}}, marked + time.Hour},
		"its Cluster is unreachable":                                     {world.Script{130: {world.LinkIsLost}}, marked + time.Hour},
		"its instance dies before it can use the slot":                   {world.Script{110: {world.SlowWrites(world.RecordKind, 8*time.Second)}, 124: {world.InstanceIsKilled}}, marked + time.Hour + 5*time.Minute},
		"its instance dies in the queue, behind a repair that then ends": {world.Script{70: {world.Dies("a-1")}, 140: {world.InstanceIsKilled}}, marked + time.Hour + 15*time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			if at, story := secondStart(t, c.script); at < c.freed || at > c.freed+3*time.Second {
				t.Errorf("the other Cluster had its turn at %s, want %s:\n%s", at, c.freed, story)
			}
		})
	}
}

func TestARepairCountsForAFleetsRateFromTheMarkThatIsWritten(t *testing.T) {
	limits := v1beta1.FleetLimits{Rate: &v1beta1.Rate{Limit: 1, PerSeconds: 300}}
	// The mark is tried each 10 s.
	if at, story := secondStartUnder(t, limits, world.Script{100: {world.WritesFail(world.MachineKind, 400*time.Second, false)}}); at < 800*time.Second || at > 815*time.Second {
		t.Errorf("the other Cluster had its turn at %s:\n%s", at, story)
	}
}

// storyOfFleet plays a script in each of some Clusters, which have an instance each.
func storyOfFleet(t *testing.T, setup world.Setup, limits v1beta1.FleetLimits, lasts time.Duration, scripts ...world.Script) (story string) {
	synctest.Test(t, func(t *testing.T) {
		f := world.New(world.FleetSetup{Clusters: slices.Repeat([]world.Setup{setup}, len(scripts)), Policies: map[string]v1beta1.FleetRemediationPolicySpec{
			world.CeilingPolicy: {Limits: limits},
		}})
		judge := oracle.New(f)
		install(f, judge)
		for i, script := range scripts {
			f.Worlds[i].Play(script)
		}
		f.Start()
		f.Run(func() bool { return time.Since(f.Began) > lasts || judge.Violation != nil })
		f.Locked(func() { judge.JudgeTurns(f.Began) })
		f.Kill()
		time.Sleep(time.Minute)
		if f.Locked(func() { story = strings.Join(f.Story, "\n") }); judge.Violation != nil {
			t.Error(story)
		}
	})
	return story
}

func TestARequestThatIsMadeAgainAndAgainDoesNotKeepAFleetsSlot(t *testing.T) {
	setup := world.Plain(true)
	setup.Remediators[world.HCloud], setup.Pools[1].Replicas = world.DeletesRequest, 5
	for name, scripts := range map[string][]world.Script{
		"two of a control plane":                  {{60: {world.Dies("cp-3")}, 100: {world.Dies("cp-4")}}, {}, {100: {world.Dies("a-1")}}},
		"a worker's, from its Cluster":            {{60: {world.Dies("a-0")}, 100: {world.Dies("a-1")}}},
		"a control plane's, from its Cluster":     {{60: {world.Dies("cp-3")}, 100: {world.Dies("a-1")}}},
		"a worker's, from another Cluster":        {{60: {world.Dies("a-0")}}, {100: {world.Dies("a-1")}}},
		"a control plane's, from another Cluster": {{60: {world.Dies("cp-3")}}, {100: {world.Dies("a-1")}}},
	} {
		t.Run(name, func(t *testing.T) {
			if story := storyOfFleet(t, setup, v1beta1.FleetLimits{MaxInFlight: 1}, 5*time.Hour, scripts...); !strings.Contains(story, "makes a HCloudRemediation for a-1") {
				t.Errorf("the second Machine never had its turn:\n%s", story)
			}
		})
	}
}

func TestRequestsThatAreMadeAgainAndAgainTakeTurnsInAFleet(t *testing.T) {
	setup := world.Plain(true)
	setup.Remediators[world.HCloud] = world.DeletesRequest
	setup.Pools[1].Replicas = 5
	for _, hosts := range [][2]string{{"a-0", "a-1"}, {"cp-3", "cp-4"}} {
		story := storyOfFleet(t, setup, v1beta1.FleetLimits{MaxInFlight: 1}, 8*time.Hour, world.Script{60: {world.Dies(hosts[0])}, 100: {world.Dies(hosts[1])}})
		if turns := slices.Compact(regexp.MustCompile(`makes a HCloudRemediation for \S+`).FindAllString(story, -1)); len(turns) < 4 {
			t.Errorf("%s had %d turns in all, want two for each:\n%s", hosts, len(turns), story)
		}
	}
}

func TestARequestThatIsMadeAgainAndAgainDoesNotUseUpAFleetsRate(t *testing.T) {
	setup := world.Plain(true)
	setup.Remediators[world.HCloud] = world.DeletesRequest
	limits := v1beta1.FleetLimits{Rate: &v1beta1.Rate{Limit: 1, PerSeconds: 7200}}
	if story := storyOfFleet(t, setup, limits, 5*time.Hour, world.Script{60: {world.Dies("a-0")}}, world.Script{7600: {world.Dies("a-1")}}); !strings.Contains(story, "makes a HCloudRemediation for a-1") {
		t.Errorf("the second Machine never had its turn:\n%s", story)
	}
}

func TestClustersDoNotHandAFleetsSlotToAndFroWhileRepliesAreLost(t *testing.T) {
	failing := world.Script{60: {world.Dies("a-0")}, 100: {world.WritesFail(world.FleetKind, 200*time.Second, true)}}
	story := storyOfFleet(t, world.Plain(false), v1beta1.FleetLimits{MaxInFlight: 1}, 330*time.Second, failing, world.Script{60: {world.Dies("a-0")}}, world.Script{60: {world.Dies("a-0")}})
	// Two instances, which come to try once in 10 s.
	if writes := strings.Count(story, "has slots"); writes > 80 || !strings.Contains(story, "marks a-0") {
		t.Errorf("the counts were written %d times, want at most 80 and then a mark:\n%s", writes, story)
	}
}

func TestAFleetThatFailsAtOnceIsRepairedInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Every other Cluster is the first instance's, which has one turn.
		f := world.New(world.FleetSetup{Clusters: slices.Repeat([]world.Setup{world.Plain(true)}, 8)})
		judge := oracle.New(f)
		install(f, judge)
		for i, w := range f.Worlds {
			w.Play(world.Script{100 + i/2: {world.Dies("a-0")}, 150: {world.SlowReads(world.ClusterKind, 8*time.Second)}})
		}
		f.Worlds[6].Play(world.Script{20: {world.Dies("a-1")}})
		f.Start()
		var failed [4]time.Duration
		f.Run(func() bool {
			for i := range failed {
				if failed[i] == 0 && meta.IsStatusConditionFalse(world.Get[clusterv1.Machine](f.Worlds[2*i].Management, "a-0").Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition) {
					failed[i] = time.Since(f.Began).Truncate(2 * time.Second)
				}
			}
			return judge.Violation != nil || time.Since(f.Began) > time.Hour || !slices.Contains(failed[:], 0)
		})
		f.Kill()
		time.Sleep(time.Minute)
		// From 160, each reads for 8 s, and once more before its write. One that has waited decides and reads anew. The last has an open request, and does not wait.
		if want := [...]time.Duration{176 * time.Second, 192 * time.Second, 200 * time.Second, 178 * time.Second}; judge.Violation != nil || failed != want {
			f.Locked(func() { t.Errorf("the repairs began at %v, want %v:\n%s", failed, want, strings.Join(f.Story, "\n")) })
		}
	})
}
