package slots

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestADryRunFreesASlotOnlyAfterAPassThatCouldHaveAskedForIt(t *testing.T) {
	policy := &v1beta1.FleetRemediationPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all", UID: "all"}}
	policy.Spec.Limits.MaxInFlight = 1
	for problem, spoil := range map[string]func(*targets.Snapshot){
		"":                        func(*targets.Snapshot) {},
		"the cache is behind":     func(s *targets.Snapshot) { s.Unverifiable = live.CacheIsBehind },
		"a pool cannot be read":   func(s *targets.Snapshot) { s.Pools = map[v1beta1.PoolReference]targets.Pool{{}: {Problem: "refused"}} },
		"policies cannot be read": func(s *targets.Snapshot) { s.Fleet.Problem = "refused" },
		"requests cannot be read": func(s *targets.Snapshot) {
			s.Requests = map[schema.GroupVersionKind]targets.RequestList{{}: {Problem: "refused"}}
		},
		"a template cannot be read": func(s *targets.Snapshot) {
			s.Templates = map[v1beta1.TemplateReference]targets.Template{{}: {Problem: "refused"}}
		},
		"the link is down": func(s *targets.Snapshot) { s.Workload.Link = targets.LinkDown },
	} {
		var trial Trial
		if err := trial.Start(t.Context(), func(types.NamespacedName) {}); err != nil {
			t.Fatal(err)
		}
		asks := func(cluster string) (*targets.Snapshot, bool) {
			s := &targets.Snapshot{Key: types.NamespacedName{Name: cluster}, Cluster: &clusterv1.Cluster{}, Fleet: &targets.Fleet{Policies: []*v1beta1.FleetRemediationPolicy{policy}}}
			s.Workload.Link = targets.LinkUp
			answer, err := trial.Take(t.Context(), s, []targets.SlotRequest{{Record: cluster, First: true}})
			trial.EndPass(s.Key, s, &healthcheck.Plan{}, true)
			return s, err == nil && answer.Granted.Has(cluster)
		}
		first, granted := asks("first")
		spoil(first)
		trial.EndPass(first.Key, first, &healthcheck.Plan{}, true)
		if _, freed := asks("second"); !granted || freed != (problem == "") {
			t.Errorf("after a pass with the problem %q the slot is granted: %t, and freed: %t", problem, granted, freed)
		}
	}
}
