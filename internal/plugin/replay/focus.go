package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// hosts keeps a decision's cost from growing with the pool. A healthy Machine of which nothing is stored only counts
// for limits, so one stands in for all those of its zone, as targets.Snapshot.HealthyPeers allows.
type hosts struct {
	// inFocus are by place. Each is in the Snapshot.
	inFocus []*host
	byPlace map[int]*host
	// standIns are by zone. That of "" also covers the zones that have no host in focus.
	standIns map[string]*host
	// byMachine has the hosts in focus, as they were last gathered.
	byMachine map[*clusterv1.Machine]*host
	began     time.Time
}

func (r *run) addHosts() {
	r.hosts = hosts{byPlace: map[int]*host{}, standIns: map[string]*host{}, byMachine: map[*clusterv1.Machine]*host{}, began: r.now}
	if !r.Exhaustive {
		return
	}
	unnamed := maps.Clone(r.Pool.Zones)
	for place, zone := range r.Pool.zoneOf {
		r.focusOn(place)
		unnamed[zone]--
	}
	for zone, count := range unnamed {
		for range count {
			h := &host{place: len(r.hosts.inFocus), zone: zone}
			r.hosts.inFocus = append(r.hosts.inFocus, r.withHealthyMachine(h, h.machineName()))
		}
	}
}

// withHealthyMachine gives a host a Machine that has been healthy from the beginning.
func (r *run) withHealthyMachine(h *host, name string) *host {
	h.machine = r.newMachine(name, h.zone, r.hosts.began)
	h.join(r.healthy, r.hosts.began)
	setCondition(&h.machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition, metav1.ConditionTrue, r.hosts.began)
	return h
}

func (r *run) focusOn(place int) *host {
	h := r.hosts.byPlace[place]
	if h == nil {
		h = &host{place: place, zone: r.Pool.zoneOf[place]}
		r.hosts.byPlace[place] = h
	}
	if i, found := slices.BinarySearchFunc(r.hosts.inFocus, place, func(h *host, place int) int { return cmp.Compare(h.place, place) }); !found {
		if r.hosts.inFocus = slices.Insert(r.hosts.inFocus, i, h); h.machine == nil {
			r.withHealthyMachine(h, h.machineName())
		}
		r.snapshot.Records, h.records = append(r.snapshot.Records, h.records...), nil
		for _, stored := range h.timers {
			editTimers(stored.check, func(timers map[string]json.RawMessage) { timers[h.machine.Name] = stored.own })
		}
		h.timers = nil
	}
	return h
}

// gather fills the Snapshot with the hosts in focus, and those that stand in for the rest.
func (r *run) gather() {
	s := r.snapshot
	s.Machines = s.Machines[:0]
	clear(s.Workload.Nodes)
	clear(s.Workload.Watch.Histories)
	clear(s.HealthyPeers)
	clear(r.hosts.byMachine)
	add := func(h *host) {
		if s.Machines = append(s.Machines, h.machine); h.node != nil {
			s.Workload.Nodes[h.node.Name], s.Workload.Watch.Histories[h.node.Name] = h.node, h.history
		}
	}
	rest, elsewhere := map[string]int{}, r.Pool.Machines
	for _, h := range r.hosts.inFocus {
		add(h)
		if _, counted := rest[h.zone]; !counted {
			rest[h.zone], elsewhere = r.Pool.Zones[h.zone], elsewhere-r.Pool.Zones[h.zone]
		}
		rest[h.zone], r.hosts.byMachine[h.machine] = rest[h.zone]-1, h
	}
	rest[""] += elsewhere
	for zone, count := range rest {
		if count == 0 {
			continue
		}
		if r.hosts.standIns[zone] == nil {
			r.hosts.standIns[zone] = r.withHealthyMachine(&host{zone: zone}, fmt.Sprint("others-", len(r.hosts.standIns)))
		}
		add(r.hosts.standIns[zone])
		s.HealthyPeers[r.hosts.standIns[zone].machine.Name] = count - 1
	}
}

// narrowFocus drops the hosts that are healthy, and that no record names. Each takes its timers along, and the records that matter only to its next repair.
func (r *run) narrowFocus(plan *healthcheck.Plan) {
	done := map[string]*host{}
	for _, m := range plan.Machines {
		if h := r.hosts.byMachine[m.Machine]; h != nil && !r.Exhaustive && h.downSince.IsZero() && (m.State == healthcheck.Healthy || m.State == healthcheck.Unchecked) {
			done[m.Machine.Name] = h
		}
	}
	ownOnly := sets.New(plan.KeptForStepLimits...)
	for _, record := range r.snapshot.Records {
		if !ownOnly.Has(record.Name) {
			delete(done, record.Spec.MachineName)
		}
		// A repair that has ended well learns nothing more from its replacement until that has a fault.
		if !record.Spec.ReplacementHealthy || record.Spec.Relapse != nil {
			delete(done, record.Spec.Replacement)
		}
	}
	for i := 0; i < len(r.snapshot.HealthChecks) && len(done) > 0; i++ {
		check := r.snapshot.HealthChecks[i]
		editTimers(check, func(timers map[string]json.RawMessage) {
			for name, h := range done {
				if own, found := timers[name]; found {
					h.timers = append(h.timers, storedTimers{check, own})
					delete(timers, name)
				}
			}
		})
	}
	r.hosts.inFocus = slices.DeleteFunc(r.hosts.inFocus, func(h *host) bool { return done[h.machine.Name] != nil })
	r.snapshot.Records = slices.DeleteFunc(r.snapshot.Records, func(record *v1beta1.MachineRemediation) bool {
		h := done[record.Spec.MachineName]
		if h != nil {
			h.records = append(h.records, record)
		}
		return h != nil
	})
	for _, h := range done {
		// Failures that still count for flapping are also read from the Node's history.
		if len(h.timers) == 0 {
			h.machine, h.node, h.history = nil, nil, targets.NodeHistory{}
		}
	}
}

// storedTimers are those of one Machine, as a check's annotation has them.
type storedTimers struct {
	check *clusterv1.MachineHealthCheck
	own   json.RawMessage
}

// editTimers gives edit those of each Machine. The keys are UIDs, which here are the names.
func editTimers(check *clusterv1.MachineHealthCheck, edit func(map[string]json.RawMessage)) {
	// The annotation is the decision's own JSON, or absent.
	all, machines := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	_ = json.Unmarshal([]byte(check.Annotations[v1beta1.ClocksAnnotation]), &all)
	_ = json.Unmarshal(all["machines"], &machines)
	before := len(machines)
	if edit(machines); len(machines) != before {
		all["machines"], _ = json.Marshal(machines)
		encoded, _ := json.Marshal(all)
		metav1.SetMetaDataAnnotation(&check.ObjectMeta, v1beta1.ClocksAnnotation, string(encoded))
	}
}
