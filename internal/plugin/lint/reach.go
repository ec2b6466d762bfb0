package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/internal/shared/labelindex"
)

// Selectors that share no label are never compared. Those that exclude labels may have to be compared with everything, so the work is bounded.
const (
	comparisonsEach = 100
	minComparisons  = 1 << 20
)

// reach is what one selector comes to, for all the checks that have it.
type reach struct {
	check
	// pools counts those that it selects, and replicas their Machines, unless that is unknownSize.
	pools, replicas int
	// hasCandidates is true when the input has pools of its Cluster, of the kind that it is for. mayReachOthers is when it cannot tell whether one is selected.
	hasCandidates, mayReachOthers bool
	// own are the places of its first checks, and rivals those of the first that may select one of its Machines too.
	own, rivals []int
}

// reachesOf returns that of each check. An overlap needs evidence, a pool or a selector's own example: any two selectors on different keys could match one Machine.
func reachesOf(checks []check, pools []pool) (byCheck []*reach, complete bool) {
	// Two names are enough for each check to find one that is not its own.
	firstTwo := func(places ...[]int) []int {
		sorted := slices.Sorted(slices.Values(slices.Concat(places...)))
		sorted = slices.CompactFunc(sorted, func(a, b int) bool { return checks[a].mhc.Name == checks[b].mhc.Name })
		return sorted[:min(len(sorted), 2)]
	}
	var distinct []*reach
	var terms [][][]labelindex.Label
	bySelector := map[[2]string]*reach{}
	for place, c := range checks {
		key := [2]string{c.mhc.Namespace, c.selector.String()}
		if bySelector[key] == nil {
			bySelector[key] = &reach{check: c}
			distinct = append(distinct, bySelector[key])
			terms = append(terms, append(labelindex.Terms(c.selector), []labelindex.Label{{Key: namespaceKey, Value: c.mhc.Namespace}}))
		}
		bySelector[key].own, byCheck = firstTwo(bySelector[key].own, []int{place}), append(byCheck, bySelector[key])
	}

	index, budget := labelindex.New(terms), max(comparisonsEach*(len(checks)+len(pools)), minComparisons)
	selecting := func(p pool) (found []*reach) {
		if budget < 0 {
			return nil
		}
		for _, place := range index.Candidates(labels.Merge(p.labels, labels.Set{namespaceKey: p.namespace})) {
			if budget--; distinct[place].selects(p) {
				found = append(found, distinct[place])
			}
		}
		return found
	}
	for _, p := range pools {
		found, first := selecting(p), []int(nil)
		for _, r := range found {
			first = firstTwo(first, r.own)
		}
		for _, r := range found {
			r.pools++
			if r.rivals = firstTwo(r.rivals, first); p.replicas == unknownSize || r.replicas == unknownSize {
				r.replicas = unknownSize
			} else {
				r.replicas += p.replicas
			}
		}
	}
	for _, r := range distinct {
		for _, other := range selecting(r.example()) {
			r.rivals, other.rivals = firstTwo(r.rivals, other.own), firstTwo(other.rivals, r.own)
		}
	}
	return byCheck, noteOthers(distinct, pools, budget) >= 0
}

// noteOthers looks at the pools that a selector misses, where it has none or its percentage may round to 0. It returns what is left of the budget.
func noteOthers(reaches []*reach, pools []pool, budget int) int {
	byCluster, byName := map[types.NamespacedName][]pool{}, map[string][]pool{}
	for _, p := range pools {
		byCluster[p.cluster()], byName[p.cluster().Name] = append(byCluster[p.cluster()], p), append(byName[p.cluster().Name], p)
	}
	for _, r := range reaches {
		if budget < 0 || r.pools > 0 && (r.replicas <= 0 || r.replicas >= 100) {
			continue
		}
		forControlPlane := r.example().isControlPlane()
		// An object without a namespace may be applied to any.
		candidates := byName[r.mhc.Spec.ClusterName]
		if r.mhc.Namespace != "" {
			candidates = slices.Concat(byCluster[types.NamespacedName{Namespace: r.mhc.Namespace, Name: r.mhc.Spec.ClusterName}], byCluster[types.NamespacedName{Name: r.mhc.Spec.ClusterName}])
		}
		for _, p := range candidates {
			budget--
			r.hasCandidates = r.hasCandidates || !p.isAssumed && p.isControlPlane() == forControlPlane
			r.mayReachOthers = r.mayReachOthers || !r.selects(p) && p.mayBeSelected(r.selector)
		}
	}
	return budget
}

// namespaceKey is no valid label, and so stands for the namespace in an index.
const namespaceKey = " namespace"
