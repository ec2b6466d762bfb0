package world

import (
	"net/http"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// These disturbances befall the operator, and its connections.

// troubleFor sets a fault, and clears it after a time.
func (w *World) troubleFor(lasts time.Duration, trouble Trouble, set func(on bool)) {
	w.Tell("for %s", lasts)
	end := w.Faults.Begin(trouble)
	set(true)
	w.undoAfter(lasts, func() { end(); set(false) })
}

func operatorIsKilled(w *World, d dice) {
	if w.Faults.now(OperatorDown) {
		return
	}
	w.troubleFor(d.seconds(1, 20, 200, 1500), OperatorDown, func(on bool) {
		if on {
			w.Instance.kill()
		} else {
			w.Instance.start()
		}
	})
}

func linkIsCut(w *World, d dice) {
	w.troubleFor(d.seconds(2, 30, 400, 900), LinkCut, func(bool) { w.Nodes.breakWatches(); w.strangers.breakWatches() })
}

func tokenIsRenewed(w *World, _ dice) {
	w.Faults.token++
	w.writeKubeconfig()
}

// kubeconfigIsWrong takes effect at once, as when the operator has to connect again.
func kubeconfigIsWrong(w *World, d dice) { w.misdirect(d.seconds(100, 900)) }

func (w *World) misdirect(lasts time.Duration) {
	w.troubleFor(lasts, WrongCluster, func(on bool) {
		if on {
			w.Faults.token++
		}
		w.writeKubeconfig()
	})
}

func (s *Store) lag(on bool) {
	s.lagging += map[bool]int{true: 1, false: -1}[on]
	s.deliverSoon()
}

func (w *World) lagManagement(on bool) {
	w.Management.lag(on)
	w.Fleet.Policies.lag(on)
}

func nodeWatchLags(w *World, d dice) {
	w.troubleFor(d.seconds(5, 60, 400, 1500), NodeWatchLags, w.Nodes.lag)
}

func managementWatchLags(w *World, d dice) {
	w.troubleFor(d.seconds(3, 30, 120), ManagementWatchLags, w.lagManagement)
}

func (w *World) faultCalls(d dice, trouble Trouble, fault callFault) {
	fault.suffix = oneOf(d, "", MachineKind, CheckKind, RecordKind, HCloud)
	if fault.writes = d.percent(50); !fault.writes {
		fault.suffix, fault.losesReply = oneOf(d, "", ClusterKind, PolicyKind, RecordKind, HCloud, nodeKind, "MachineDeployment"), false
	}
	w.injectFault(d.seconds(20, 200, 700), trouble, fault)
}

func (w *World) injectFault(lasts time.Duration, trouble Trouble, fault callFault) {
	switch {
	case fault.writes && (fault.suffix == "" || fault.suffix == RecordKind):
		trouble |= WritesSuffer | RecordsSuffer
	case fault.writes:
		trouble |= WritesSuffer
	case fault.suffix == "" || fault.suffix == nodeKind:
		trouble |= NodeReadsSuffer
	default:
		trouble |= OtherReadsSuffer
	}
	w.Tell("%s", fault)
	w.troubleFor(lasts, trouble, func(on bool) {
		if w.Faults.calls = slices.DeleteFunc(w.Faults.calls, func(other *callFault) bool { return other == &fault }); on {
			w.Faults.calls = append(w.Faults.calls, &fault)
		}
	})
	if fault.delay > 0 && !fault.writes {
		w.Faults.slow = append(w.Faults.slow, slowReads{fault, &w.Faults.Troubles[len(w.Faults.Troubles)-1].Period})
	}
}

func callsFail(w *World, d dice) {
	w.faultCalls(d, 0, callFault{status: http.StatusInternalServerError, losesReply: d.percent(30)})
}

func recordsAreRefused(w *World, d dice) {
	w.injectFault(d.seconds(100, 400, 700), 0, callFault{suffix: RecordKind, writes: true, status: http.StatusForbidden})
}

// requestsAreUnreadable is a provider whose conversion webhook is down.
func requestsAreUnreadable(w *World, d dice) {
	w.injectFault(d.seconds(100, 400), 0, callFault{suffix: oneOf(d, HCloud, Metal3), status: http.StatusInternalServerError})
}

func callsAreSlow(w *World, d dice) {
	w.faultCalls(d, CallsAreSlow, callFault{delay: d.seconds(2, 8, 8, 20)})
}

// migrate takes all objects to another management cluster, where they are new and have no status, one kind after another.
func (w *World) migrate(kinds []string, gap time.Duration, keepOwners bool, arrived func()) {
	for _, instance := range w.Fleet.Instances {
		instance.kill()
	}
	saved := map[string][]client.Object{}
	storeOf := func(kind string) *Store {
		return map[bool]*Store{true: w.Fleet.Policies, false: w.Management}[kind == FleetKind]
	}
	if w == w.Fleet.Worlds[0] && len(w.Fleet.Setup.Policies) > 0 {
		kinds = slices.Insert(slices.Clone(kinds), slices.Index(kinds, PolicyKind), FleetKind)
	}
	for _, kind := range kinds {
		saved[kind] = storeOf(kind).All(kind)
		delete(storeOf(kind).objects, kind)
	}
	w.core = coreManager{down: true}
	for _, instance := range w.Fleet.Instances {
		instance.start()
	}
	for i, kind := range kinds {
		w.After(time.Duration(i+1)*gap, func() {
			for _, object := range saved[kind] {
				if object.GetDeletionTimestamp() == nil {
					storeOf(kind).put(w.asNew(object, keepOwners))
				}
			}
		})
	}
	w.After(time.Duration(len(kinds)+1)*gap, func() { w.core.down = false; arrived() })
}

func (w *World) asNew(saved client.Object, keepOwners bool) client.Object {
	object := saved.DeepCopyObject().(client.Object)
	object.SetUID("")
	if request, is := object.(*unstructured.Unstructured); is {
		delete(request.Object, "status")
		if r := w.lastRequest(KindOf(object), object.GetName()); r != nil {
			r.Done, r.started = time.Time{}, time.Time{}
		}
	} else if status := reflect.ValueOf(object).Elem().FieldByName("Status"); status.IsValid() {
		status.SetZero()
	}
	owners := object.GetOwnerReferences()
	for i := range owners {
		if owner := w.Management.Get(owners[i].Kind, owners[i].Name); owner != nil {
			owners[i].UID = owner.GetUID()
		}
	}
	// A pool adopts its Machines again.
	if !keepOwners && KindOf(object) != MachineKind {
		owners = nil
	}
	object.SetOwnerReferences(owners)
	return object
}

// migratingKinds has owners before what they own.
var migratingKinds = []string{PolicyKind, ClusterKind, secretKind, CheckKind, MachineKind, RecordKind, HCloud, Metal3}

func (w *World) mayMigrate() bool { return !w.Faults.now(AnyTrouble) && !w.ClusterPaused() }

func (w *World) beginMigration() (end func()) {
	endTrouble := w.Faults.Begin(Migrating)
	return func() {
		w.Tell("the Cluster has its status again")
		w.fillClusterStatus(true)
		w.Faults.Migrated = time.Now()
		endTrouble()
	}
}

// move is `clusterctl move`, which pauses the Cluster meanwhile.
func move(w *World, _ dice) {
	end := w.beginMigration()
	w.pauseCluster(true)
	w.After(5*time.Second, func() {
		w.migrate(migratingKinds, 300*time.Millisecond, true, func() { w.pauseCluster(false); w.After(3*time.Second, end) })
	})
}

// restore is a backup tool's: in any order, without owner references, and with the control plane slow to report.
func restore(w *World, d dice) {
	end := w.beginMigration()
	kinds := slices.Clone(migratingKinds)
	d.Shuffle(len(kinds), reflect.Swapper(kinds))
	w.Tell("in the order %v", kinds)
	w.migrate(kinds, d.seconds(1, 10), false, func() { w.fillClusterStatus(false); w.After(d.seconds(2, 60, 700), end) })
}
