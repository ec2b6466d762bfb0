package fleet

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Not parallel: the other tests need the CRD.
func TestTheOperatorRunsWithoutTheCRDAndTakesItUpWhenItAppears(t *testing.T) {
	w := rig.Real(t, box)
	crd := sandbox.Root("config", "crd", "bases", "healthcheck.cluster.x-k8s.io_fleetremediationpolicies.yaml")
	w.Kubectl("delete", "-f", crd)
	w.Cleanup(func() { _, _ = box.Management.Kubectl(context.Background(), "apply", "-f", crd) })
	member(w, "late", "a").Start()
	w.Down("a")
	w.WantMarked("a")
	w.Says("status", "demo demo 1 0")
	w.WantExit(1, "", "pause fleet/late", `no FleetRemediationPolicy is called "late"`)

	w.Kubectl("apply", "-f", crd)
	w.Kubectl("wait", "--for=condition=Established", "-f", crd)
	w.FleetPolicy("late")
	w.Annotate(rig.Fleet, "late", pause, "")
	w.WantUnmarked("a")
	w.WantFleet("late", "True/PolicyPaused", nil)
}

func TestFleetPoliciesThatMayNotBeListedHoldRepairsAndSaySo(t *testing.T) {
	w, policy := onServer(t)
	var granted atomic.Bool
	w.ProxyManagement().Intercept(func(r *http.Request) int {
		if !granted.Load() && strings.Contains(r.URL.Path, "fleetremediationpolicies") {
			return http.StatusForbidden
		}
		return 0
	})
	member(w, policy, "a").Start()
	w.WantEvent("demo", "Warning/FleetPolicyUnreadable", "apply config/rbac again")
	w.Down("a")
	w.WantHeld("a", "ReadFailed", "may not list FleetRemediationPolicies")
	granted.Store(true)
	w.WantMarked("a")
}
