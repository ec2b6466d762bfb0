package world

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// FirstFleetSeed and those after it draw several Clusters under fleet policies.
const FirstFleetSeed = 1_000_000_000

// fleetDisturbances happen only there.
var fleetDisturbances = []disturbance{
	{"bad rollout", badRollout}, {"fleet is paused", fleetIsPaused}, {"limits are edited", limitsAreEdited}, {"fleet policy is made anew", fleetPolicyIsMadeAnew},
	{"Cluster leaves the fleet", clusterLeavesFleet}, {"Cluster changes instance", clusterChangesInstance}, {"counts are refused", countsAreRefused}, {"counts are slow", countsAreSlow},
}

// ofManagement are the disturbances that befall the management cluster, and so every Cluster in the same way.
var ofManagement = []string{"management watch lags", "calls fail", "calls are slow", "records are refused", "move", "restore", "counts are refused", "counts are slow"}

// struckBy returns the Worlds that a disturbance of this one befalls.
func (w *World) struckBy(kind string) []*World {
	all := w.Fleet.Worlds
	switch {
	case slices.ContainsFunc(all, func(each *World) bool {
		return each.Faults.now(Migrating) || (kind == "move" || kind == "restore") && !each.mayMigrate()
	}):
		return nil
	case slices.Contains(ofManagement, kind):
		return all
	case kind == "operator is killed":
		return slices.DeleteFunc(slices.Clone(all), func(each *World) bool { return each.Instance != w.Instance })
	}
	return []*World{w}
}

func drawLimits(d dice) (limits v1beta1.FleetLimits) {
	if limits.MaxInFlight = oneOf[int32](d, 0, 1, 1, 2, 3); limits.MaxInFlight == 0 || d.percent(35) {
		limits.Rate = &v1beta1.Rate{Limit: oneOf[int32](d, 1, 2, 4), PerSeconds: oneOf[int32](d, 300, 900)}
	}
	return limits
}

func drawFleetHistory(d dice) History {
	edge := v1beta1.FleetRemediationPolicySpec{Limits: drawLimits(d)}
	edge.ClusterSelector.MatchLabels = map[string]string{EdgeLabel: "true"}
	if p := drawPolicy(d, EdgePolicy); d.percent(50) {
		edge.Defaults = &v1beta1.PolicyDefaults{Mode: p.Mode, Detection: p.Detection, Breaker: p.Breaker, Pace: p.Pace, Recovery: p.Recovery, Rules: p.Rules, Steps: p.Steps}
	}
	history := History{Setup: FleetSetup{Policies: map[string]v1beta1.FleetRemediationPolicySpec{EdgePolicy: edge}, ByNamespace: d.percent(25)}}
	if d.percent(30) {
		history.Setup.Policies[CeilingPolicy] = v1beta1.FleetRemediationPolicySpec{Limits: drawLimits(d)}
	}
	for range 3 {
		setup := drawSetup(d)
		if setup.SpareNodes = 0; d.percent(50) {
			clear(setup.Policies)
		}
		history.Setup.Clusters = append(history.Setup.Clusters, setup)
	}
	kinds := []string{"bad rollout", disturbances[d.IntN(hostFailures)].kind, oneOf(d, "operator is killed", oneOf(d, ofManagement...)), oneOf(d, disturbances...).kind}
	for range 2 {
		kinds = append(kinds, oneOf(d, fleetDisturbances...).kind)
	}
	at := time.Minute
	for i := range 4 + d.IntN(6) {
		kind := oneOf(d, kinds...)
		if i == 0 {
			kind = kinds[0]
		}
		history.Events = append(history.Events, Event{At: at, Kind: kind, cluster: d.IntN(3), seed: d.Uint64(), duringSlowCall: d.percent(30)})
		at += d.seconds(0, 1, 20, 58, 62, 118, 150, 295, 305, 420) + time.Duration(d.IntN(1000))*time.Millisecond
	}
	return history
}

// badRollout stops a host in every Cluster at one instant.
func badRollout(w *World, d dice) {
	for _, each := range w.Fleet.Worlds {
		oneOf(d, hostDies, hostHangs, kubeletIsSick)(each, d)
	}
}

// noteFleetEdit counts as an edit of every policy, since any may inherit from the fleet's.
func (w *World) noteFleetEdit() {
	for _, name := range []string{StrictPolicy, BasePolicy, "fleet/" + EdgePolicy, "fleet/" + CeilingPolicy} {
		w.Faults.noteEdit(PolicyKind, name)
	}
}

func (f *Fleet) edited() {
	for _, w := range f.Worlds {
		w.noteFleetEdit()
	}
}

func (f *Fleet) anyPolicy(d dice) string {
	return oneOf(d, slices.Sorted(maps.Keys(f.Setup.Policies))...)
}

func (f *Fleet) pause(name string, on bool) {
	f.Tell("fleet policy %s is paused: %t", name, on)
	f.edited()
	edit(f.Policies, FleetKind, name, func(policy client.Object) {
		policy.SetAnnotations(map[bool]labels.Set{true: {clusterv1.PausedAnnotation: ""}}[on])
	})
}

func fleetIsPaused(w *World, d dice) {
	name := w.Fleet.anyPolicy(d)
	w.Fleet.pause(name, true)
	w.undoAfter(d.seconds(1, 40, 500), func() { w.Fleet.pause(name, false) })
}

func limitsAreEdited(w *World, d dice) {
	name := w.Fleet.anyPolicy(d)
	spec := Get[v1beta1.FleetRemediationPolicy](w.Fleet.Policies, name).Spec
	spec.Limits = drawLimits(d)
	w.Fleet.Tell("fleet policy %s: %s", name, describe(spec.Limits))
	for _, each := range w.Fleet.Worlds {
		each.Faults.noteEdit(FleetKind, name)
	}
	w.Fleet.writePolicy(name, spec)
}

// fleetPolicyIsMadeAnew loses its counts, as `kubectl replace --force` does.
func fleetPolicyIsMadeAnew(w *World, d dice) {
	name := w.Fleet.anyPolicy(d)
	spec := Get[v1beta1.FleetRemediationPolicy](w.Fleet.Policies, name).Spec
	w.Fleet.edited()
	w.Fleet.Policies.remove(FleetKind, name)
	w.Fleet.writePolicy(name, spec)
}

func clusterLeavesFleet(w *World, d dice) {
	set := func(value string) {
		w.Tell("the Cluster has the label %s=%s", EdgeLabel, value)
		w.noteFleetEdit()
		w.labelCluster(EdgeLabel, value)
	}
	set("false")
	w.undoAfter(d.seconds(5, 200, 700), func() { set("true") })
}

func clusterChangesInstance(w *World, _ dice) {
	if w.Fleet.Setup.ByNamespace || slices.ContainsFunc(w.Fleet.Worlds, func(each *World) bool { return each.Faults.now(OperatorDown | OperatorStarting) }) {
		return
	}
	w.Instance = w.Fleet.Instances[1-slices.Index(w.Fleet.Instances, w.Instance)]
	w.Tell("the Cluster is for instance %s", w.Instance.Name)
	w.Faults.noteEdit(ClusterKind, ClusterName)
	w.labelCluster(InstanceLabel, w.Instance.Name)
	w.undoAfter(10*time.Second, w.Faults.Begin(OutOfScope))
}

func countsAreRefused(w *World, d dice) {
	w.injectFault(d.seconds(20, 200, 700), 0, callFault{suffix: FleetKind, writes: true, status: http.StatusInternalServerError, losesReply: d.percent(50)})
}

func countsAreSlow(w *World, d dice) {
	w.injectFault(d.seconds(200, 700), CallsAreSlow, callFault{suffix: FleetKind, writes: true, delay: d.seconds(2, 8, 20)})
}
