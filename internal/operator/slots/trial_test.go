package slots

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	for unverifiable, wantFreed := range map[string]bool{"": true, live.CacheIsBehind: false} {
		var trial Trial
		if err := trial.Start(t.Context(), func(types.NamespacedName) {}); err != nil {
			t.Fatal(err)
		}
		asks := func(cluster string) (*targets.Snapshot, bool) {
			s := &targets.Snapshot{Key: types.NamespacedName{Name: cluster}, Cluster: &clusterv1.Cluster{}, Fleet: &targets.Fleet{Policies: []*v1beta1.FleetRemediationPolicy{policy}}}
			answer, err := trial.Take(t.Context(), s, []targets.SlotRequest{{Record: cluster, First: true}})
			trial.EndPass(s.Key, s, &healthcheck.Plan{}, true)
			return s, err == nil && answer.Granted.Has(cluster)
		}
		first, granted := asks("first")
		first.Unverifiable = unverifiable
		trial.EndPass(first.Key, first, &healthcheck.Plan{}, true)
		if _, freed := asks("second"); !granted || freed != wantFreed {
			t.Errorf("after a pass with the problem %q the slot is granted: %t, and freed: %t; want it freed: %t", unverifiable, granted, freed, wantFreed)
		}
	}
}
