package replay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
)

// Pool gives each Node of a trace its place among some Machines.
type Pool struct {
	Machines int
	// Zones counts the Machines in each. Those that have none are under "".
	Zones map[string]int

	placeOf map[*trace.Node]int
	// zoneOf has that of each place that has a fault.
	zoneOf []string
}

// NewPool lets a Node take the place of one that has gone, if there are too few for all. With 0 zones it has those of the trace.
func NewPool(t *trace.Trace, machines, zones int) (Pool, error) {
	p := Pool{Machines: machines, Zones: map[string]int{}, placeOf: map[*trace.Node]int{}}
	coming := slices.SortedStableFunc(slices.Values(t.Nodes), func(a, b *trace.Node) int { return a.From.Compare(b.From) })
	going := slices.SortedStableFunc(slices.Values(t.Nodes), func(a, b *trace.Node) int { return a.Until.Compare(b.Until) })
	vacant := map[string][]int{}
	for _, node := range coming {
		for ; len(t.Nodes) > machines && going[0].Until.Before(node.From); going = going[1:] {
			vacant[going[0].Zone] = append(vacant[going[0].Zone], p.placeOf[going[0]])
		}
		if free := vacant[node.Zone]; len(free) > 0 && (len(p.zoneOf) >= machines || node.Zone != "") {
			p.placeOf[node], vacant[node.Zone] = free[0], free[1:]
		} else {
			p.placeOf[node], p.zoneOf = len(p.zoneOf), append(p.zoneOf, node.Zone)
			p.Zones[node.Zone]++
		}
	}
	if len(p.zoneOf) > machines {
		return p, fmt.Errorf("--machines is %d, and the trace has faults on %d Nodes that exist at the same time: pass the size of the pool, or leave other pools' Nodes out of the trace", machines, len(p.zoneOf))
	}
	named := len(p.ZoneNames())
	if zones != 0 && (named == 0 || zones < named || zones > machines) {
		return p, fmt.Errorf("--zones is %d, and the trace names %d: give each fault its zone, and pass the number of all the pool's zones", zones, named)
	}
	for i := range zones - named {
		// A trace's own are in lower case.
		p.Zones[fmt.Sprint("Other-", i+1)] = 0
	}
	p.spread(machines - len(p.zoneOf))
	return p, nil
}

// ZoneNames are sorted.
func (p Pool) ZoneNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Zones)), func(zone string) bool { return zone == "" })
}

// spread puts the Machines that the trace does not name into its smallest zones.
func (p Pool) spread(others int) {
	zones := p.ZoneNames()
	if len(zones) == 0 {
		p.Zones[""] += others
		return
	}
	for size := 1; others > 0; size++ {
		for _, zone := range zones {
			if p.Zones[zone] < size && others > 0 {
				p.Zones[zone], others = size, others-1
			}
		}
	}
}
