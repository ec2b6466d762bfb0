package world

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// History is all that a seed decides. Each event draws its details from a seed of its own, so that others can be left out.
type History struct {
	Setup  FleetSetup
	Events []Event
}

// Event is a disturbance, at a time after the start.
type Event struct {
	At   time.Duration
	Kind string
	// cluster is the place of the one that it befalls.
	cluster int
	seed    uint64
	// duringSlowCall waits for the operator to be in one.
	duringSlowCall bool
}

type disturbance struct {
	kind string
	do   func(*World, dice)
}

// disturbances are all that can happen to one Cluster. The first ones strike a host, and every history has some of those.
var disturbances = []disturbance{
	{"host dies", hostDies}, {"host hangs", hostHangs}, {"kubelet is sick", kubeletIsSick}, {"GPU fails", gpuFails}, {"host relapses", hostRelapses},
	{"Node is tainted", nodeIsTainted}, {"Node hangs in deletion", nodeHangsInDeletion}, {"planned reboot", plannedReboot}, {"agents fail", agentsFail},

	{"host returns", hostReturns}, {"blip", blip}, {"flapping", flapping}, {"swinging", swinging}, {"zone is cut", zoneIsCut}, {"all hosts are cut", allHostsAreCut},
	{"clock is wrong", clockIsWrong}, {"detector breaks", detectorBreaks}, {"detector restamps", detectorRestamps}, {"Node is deleted", nodeIsDeleted},
	{"name is taken", nameIsTaken}, {"bad image", badImage}, {"scaling", scaling}, {"in-place update", inPlaceUpdate},

	{"check is paused", checkIsPaused}, {"Cluster is paused", clusterIsPaused}, {"Cluster is annotated", clusterIsAnnotated}, {"pool is paused", poolIsPaused},
	{"Machine is excluded", machineIsExcluded}, {"repair is asked for", repairIsAskedFor}, {"check is edited", checkIsEdited}, {"check is deleted", checkIsDeleted},
	{"check is relabelled", checkIsRelabelled}, {"Machine is relabelled", machineIsRelabelled}, {"steps are edited", stepsAreEdited}, {"policy is replaced", policyIsReplaced},
	{"pool is edited", poolIsEdited}, {"stops are resumed", stopsAreResumed}, {"template is deleted", templateIsDeleted}, {"records get finalizers", recordsGetFinalizers},
	{"Cluster leaves the scope", clusterLeavesScope}, {"policy is paused", policyIsPaused}, {"repair is approved", repairIsApproved},
	{"wait for approval is disturbed", approvalIsDisturbed},

	{"operator is killed", operatorIsKilled}, {"link is cut", linkIsCut}, {"token is renewed", tokenIsRenewed}, {"kubeconfig is wrong", kubeconfigIsWrong},
	{"Node watch lags", nodeWatchLags}, {"management watch lags", managementWatchLags}, {"calls fail", callsFail}, {"calls are slow", callsAreSlow},
	{"records are refused", recordsAreRefused}, {"requests are unreadable", requestsAreUnreadable}, {"move", move}, {"restore", restore},
}

const hostFailures = 5

// Draw returns the history of a seed. It keeps to a few kinds of disturbance, so that they meet each other often.
func Draw(seed uint64) History {
	d := newDice(seed)
	if seed >= FirstFleetSeed {
		return drawFleetHistory(d)
	}
	history := History{Setup: Alone(drawSetup(d))}
	kinds := []int{d.IntN(hostFailures), d.IntN(hostFailures)}
	for range 2 + d.IntN(4) {
		kinds = append(kinds, d.IntN(len(disturbances)))
	}
	at := time.Minute
	for range 3 + d.IntN(8) {
		at += d.seconds(0, 1, 5, 20, 58, 62, 118, 150, 295, 305, 420, 700) + time.Duration(d.IntN(1000))*time.Millisecond
		history.Events = append(history.Events, Event{At: at, Kind: disturbances[oneOf(d, kinds...)].kind, seed: d.Uint64(), duringSlowCall: d.percent(30)})
	}
	for _, kind := range answeredBy(history.Setup.Clusters[0]) {
		if d.percent(25) {
			history.Events = append(history.Events, Event{At: time.Minute + time.Duration(d.Int64N(int64(at))), Kind: kind, seed: d.Uint64()})
		}
	}
	slices.SortStableFunc(history.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	return history
}

// answeredBy returns the disturbances that a field of a policy is for. By chance alone the two would seldom meet.
func answeredBy(setup Setup) (kinds []string) {
	for _, name := range slices.Sorted(maps.Keys(setup.Policies)) {
		detection := setup.Policies[name].Detection
		if detection.Flapping != nil {
			kinds = append(kinds, "flapping", "flapping")
		}
		if detection.NodeDeletingTimeoutSeconds > 0 {
			kinds = append(kinds, "Node hangs in deletion")
		}
		if detection.PlannedWork != nil {
			kinds = append(kinds, "planned reboot")
		}
		if slices.ContainsFunc(setup.Policies[name].Steps, func(step v1beta1.Step) bool { return step.Type == v1beta1.StepApproval }) {
			kinds = append(kinds, "wait for approval is disturbed", "wait for approval is disturbed", "wait for approval is disturbed")
		}
	}
	return kinds
}

// Schedule puts events on the agenda.
func (f *Fleet) Schedule(events []Event) {
	for _, w := range f.Worlds {
		if w.Setup.WrongKubeconfig {
			w.misdirect(10 * time.Minute)
		}
	}
	for _, event := range events {
		w := f.Worlds[event.cluster]
		w.After(event.At, func() {
			if event.duringSlowCall && w.Faults.now(CallsAreSlow) {
				w.traps = append(w.traps, func() { w.disturb(event) })
			} else {
				w.disturb(event)
			}
		})
	}
}

func (w *World) disturb(event Event) {
	w.Tell("-- %s", event.Kind)
	all := slices.Concat(disturbances, fleetDisturbances)
	do := all[slices.IndexFunc(all, func(each disturbance) bool { return each.kind == event.Kind })].do
	for _, struck := range w.struckBy(event.Kind) {
		d := newDice(event.seed)
		if do(struck, d); struck == w {
			w.failMeanwhile(event.Kind, d)
		}
	}
}

// failMeanwhile gives the disturbances that matter only during a repair one to meet.
func (w *World) failMeanwhile(kind string, d dice) {
	switch {
	case d.percent(60) || w.Faults.now(Migrating):
	case kind == "link is cut" || kind == "Cluster leaves the scope":
		repairIsAskedFor(w, d)
	case kind == "records are refused":
		hostDies(w, d)
		hostHangs(w, d)
		repairIsAskedFor(w, d)
	case kind == "template is deleted" || kind == "check is paused" || kind == "policy is paused":
		hostDies(w, d)
	case kind == "bad image":
		startsIntoAPause(w, d)
	case kind == "clock is wrong":
		h := w.troubledHost(d)
		w.undoAfter(d.seconds(1, 100, 400), func() { w.setKubelet(h, corev1.ConditionFalse) })
	case kind == "host dies" && len(w.Pools) > 1 && w.Pools[1].ControlPlane():
		hostHangs(w, d)
	}
}

// Settled reports whether every fault that ends by itself has ended.
func (f *Fleet) Settled() bool {
	return !slices.ContainsFunc(f.Worlds, func(w *World) bool { return w.passing > 0 || w.Faults.now(AnyTrouble) })
}

// undoAfter ends a fault. A move or a restore is waited for, since the objects are not all there.
func (w *World) undoAfter(d time.Duration, undo func()) {
	w.passing++
	w.After(d, func() {
		if w.passing--; w.Faults.now(Migrating) {
			w.undoAfter(10*time.Second, undo)
		} else {
			undo()
		}
	})
}
