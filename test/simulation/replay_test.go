package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/decode"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/test/simulation/oracle"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

var replays = flag.Int("replays", 100, "How many histories are played both in the simulation and by `kubectl mhc replay`.")

const (
	curable = "Curable"
	// The simulation's owners and remediators take 0.7 s for each move, which adds up along a queue of repairs.
	drift = 10 * time.Second
)

var simulationBegins = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// sharedHistory has the checks and policies of a seed, on one pool whose owner and remediators act as a replay assumes.
type sharedHistory struct {
	setup world.FleetSetup
	trace *trace.Trace
}

func drawSharedHistory(seed uint64) sharedHistory {
	dice, setup := rand.New(rand.NewPCG(seed, 1)), world.Draw(seed).Setup.Clusters[0]
	machines := 3 + dice.IntN(10)
	setup.Pools, setup.OnCall, setup.WrongKubeconfig, setup.SpareNodes = []world.Pool{{Name: "a", OwnerKind: world.MachineSet, Replicas: machines, Seamless: true}}, false, false, 0
	setup.Remediators = map[string]world.Remediator{world.HCloud: world.Reboots, world.Metal3: world.Reboots}
	if policy, found := setup.Policies[world.StrictPolicy]; found && seed%3 == 0 {
		policy.Pace.MaxInFlight = new(intstr.FromString("20%"))
		setup.Policies[world.StrictPolicy] = policy
	}
	h := sharedHistory{world.Alone(setup), &trace.Trace{From: simulationBegins}}
	if seed%5 == 0 {
		h.setup.Policies = map[string]v1beta1.FleetRemediationPolicySpec{world.CeilingPolicy: {Limits: v1beta1.FleetLimits{MaxInFlight: 1, Rate: &v1beta1.Rate{Limit: 3, PerSeconds: 1700}}}}
	}
	for place := range machines {
		node := &trace.Node{Name: fmt.Sprint("a-", place)}
		if setup.Zones > 0 {
			node.Zone = fmt.Sprint("zone-", place%setup.Zones)
		}
		h.trace.Nodes = append(h.trace.Nodes, node)
		at, flaps := simulationBegins, dice.IntN(8) == 0
		for range dice.IntN(4) + map[bool]int{true: 4}[flaps] {
			gap, length := 200+dice.IntN(1800), 20+dice.IntN([]int{300, 1500, 5000}[dice.IntN(3)])
			if flaps {
				gap, length = 20+gap/40, 20+length%40
			}
			start := at.Add(time.Duration(gap) * time.Second)
			fault := &trace.Fault{Node: node, Condition: corev1.NodeReady, Start: start, End: start.Add(time.Duration(length) * time.Second)}
			state := trace.State{Since: start, Status: []corev1.ConditionStatus{"Unknown", "Unknown", "False", "True"}[dice.IntN(4)], Reason: []string{curable, "Broken"}[dice.IntN(2)]}
			if state.Status == corev1.ConditionTrue {
				fault.Condition = world.GPUFault
			}
			fault.States, at, h.trace.Faults = []trace.State{state}, fault.End, append(h.trace.Faults, fault)
			h.trace.Until = instant.Latest(at, h.trace.Until)
		}
	}
	slices.SortStableFunc(h.trace.Faults, func(a, b *trace.Fault) int { return a.Start.Compare(b.Start) })
	return h
}

// repair is a deletion or a request, at the place of one of the first hosts.
type repair struct {
	node string
	kind replay.Kind
	at   time.Duration
}

func inOrder(repairs []repair) []repair {
	slices.SortFunc(repairs, func(a, b repair) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.at, b.at)) })
	return slices.Compact(repairs)
}

func alike(a, b []repair) bool {
	return slices.EqualFunc(a, b, func(a, b repair) bool { return a.node == b.node && a.kind == b.kind && (a.at-b.at).Abs() <= drift })
}

func (h sharedHistory) simulate(t *testing.T) (repairs []repair, story string) {
	synctest.Test(t, func(*testing.T) {
		f, script := world.New(h.setup), world.Script{}
		judge, w := oracle.New(f), f.Worlds[0]
		install(f, judge)
		for _, fault := range h.trace.Faults {
			start, end := int(fault.Start.Sub(simulationBegins).Seconds()), int(fault.End.Sub(simulationBegins).Seconds())
			script[start] = append(script[start], world.InPlaceOf(fault.Node.Name, func(host string) world.Act {
				return world.Fails(host, fault.Condition, fault.States[0].Status, fault.States[0].Reason == curable)
			}))
			script[end] = append(script[end], world.InPlaceOf(fault.Node.Name, world.Returns))
		}
		w.Play(script)
		f.Start()
		f.Run(func() bool { return time.Now().After(h.trace.Until.Add(10 * time.Minute)) })
		f.Kill()
		time.Sleep(time.Minute)
		add := func(host *world.Host, kind replay.Kind, at time.Time) {
			for host.Replaces != nil {
				host = host.Replaces
			}
			if !at.IsZero() {
				repairs = append(repairs, repair{host.Name, kind, at.Sub(simulationBegins).Truncate(time.Second)})
			}
		}
		f.Locked(func() {
			for _, host := range w.Hosts {
				add(host, replay.Replacement, host.Deleted)
			}
			for _, request := range w.Requests {
				add(request.Host, replay.Reboot, request.Made)
			}
			story = strings.Join(f.Story, "\n")
		})
	})
	return inOrder(repairs), story
}

// shift is how much longer each repair lasts than in the simulation, and each fault.
type shift struct{ repairs, faults time.Duration }

func (h sharedHistory) replay(t *testing.T, more shift, exhaustive bool) *replay.Result {
	setup := h.setup.Clusters[0]
	settings := replay.Settings{MachineLabels: map[string]string{clusterv1.ClusterNameLabel: world.ClusterName, clusterv1.MachineDeploymentNameLabel: "a", "pool": "a"}}
	for _, name := range slices.Sorted(maps.Keys(setup.Checks)) {
		metadata := metav1.ObjectMeta{Name: name, Labels: map[string]map[string]string{world.MainCheck: {"tier": "metal"}}[name]}
		settings.Checks = append(settings.Checks, &decode.HealthCheck{MachineHealthCheck: clusterv1.MachineHealthCheck{ObjectMeta: metadata, Spec: setup.Checks[name]}})
	}
	for name, spec := range setup.Policies {
		settings.Policies = append(settings.Policies, &decode.Policy{RemediationPolicy: v1beta1.RemediationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}})
	}
	for name, spec := range h.setup.Policies {
		settings.FleetPolicies = append(settings.FleetPolicies, &v1beta1.FleetRemediationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	longer := &trace.Trace{From: h.trace.From, Nodes: h.trace.Nodes}
	for _, fault := range h.trace.Faults {
		copied := *fault
		copied.End, longer.Faults = fault.End.Add(more.faults), append(longer.Faults, &copied)
	}
	pool, err := replay.NewPool(longer, len(longer.Nodes), 0)
	if err != nil {
		t.Fatal(err)
	}
	result, err := replay.Scenario{Trace: longer, Pool: pool, Exhaustive: exhaustive, Assumptions: replay.Assumptions{
		Replacement: 126*time.Second + more.repairs, Startup: 100 * time.Second, Reboot: 91*time.Second + more.repairs, RebootCures: []string{curable},
	}}.Run(t.Context(), settings, func() {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// repairsOf also reports whether a fault began during a repair of its Node, for which the simulation has another model.
func repairsOf(result *replay.Result) (repairs []repair, interrupted bool) {
	for _, outcome := range result.Outcomes {
		for _, period := range outcome.Periods {
			if period.Kind != replay.Hold {
				repairs = append(repairs, repair{outcome.Fault.Node.Name, period.Kind, period.From.Sub(simulationBegins)})
				interrupted = interrupted || slices.ContainsFunc(result.Outcomes, func(other *replay.Outcome) bool {
					return other.Fault.Node == outcome.Fault.Node && other.Fault.Start.After(period.From) && other.Fault.Start.Before(period.Until.Add(drift))
				})
			}
		}
	}
	return inOrder(repairs), interrupted
}

func TestAReplayAgreesWithTheSimulation(t *testing.T) {
	compared, repairs, held := 0, map[replay.Kind]int{}, map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(*replays); seed++ {
		history := drawSharedHistory(seed)
		result := history.replay(t, shift{}, false)
		if whole := history.replay(t, shift{}, true); !reflect.DeepEqual(result.Totals, whole.Totals) ||
			!slices.EqualFunc(result.Outcomes, whole.Outcomes, func(a, b *replay.Outcome) bool { return reflect.DeepEqual(a.Totals(), b.Totals()) }) {
			t.Errorf("seed %d: the short cuts change the result from %+v to %+v", seed, whole.Totals, result.Totals)
		}
		got, interrupted := repairsOf(result)
		tips := func(more shift) bool {
			shifted, _ := repairsOf(history.replay(t, more, false))
			return !alike(got, shifted)
		}
		// Where a second tips the result, the simulation's fractions of one do too.
		if interrupted || slices.ContainsFunc([]shift{{repairs: -time.Second}, {repairs: time.Second}, {faults: -time.Second}, {faults: time.Second}}, tips) {
			continue
		}
		if want, story := history.simulate(t); !alike(got, want) {
			t.Errorf("seed %d: the replay has\n%v\nand the simulation\n%v\n%s", seed, got, want, story)
		}
		compared++
		for _, each := range got {
			repairs[each.kind]++
		}
		for rule := range result.HeldHours {
			held[string(rule)]++
		}
	}
	t.Logf("%d of %d histories were compared, with the repairs %v and the holds %v", compared, *replays, repairs, held)
	if 10*compared < 7**replays || len(repairs) < 2 || len(held) < 8 {
		t.Error("that is too little to show agreement")
	}
}
