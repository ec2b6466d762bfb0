package packaging

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/hack/schemas/newer"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestTheDeprecatedStatusIsWrittenOnlyWhereTheCRDHasIt(t *testing.T) {
	own, err := sandbox.Start(t.Context(), sandbox.Options{NoCore: true, Workload: box.Workload})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(own.Stop)
	w := rig.Real(t, own)
	management := w.ProxyManagement()
	var deprecatedWrites atomic.Int32
	management.Intercept(func(request *http.Request) int {
		body, _ := io.ReadAll(request.Body)
		if request.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("deprecated")) {
			deprecatedWrites.Add(1)
		}
		return 0
	})
	w.Machines("a", "b", "c")
	w.Check("mhc")
	w.Start()
	w.WantHealthy("a", "b", "c")

	// Cluster API is upgraded under the running operator.
	crds, err := sandbox.CoreCRDs("capi-core")
	w.Must(err)
	for _, crd := range crds {
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return !version.Storage })
		newer.DropDeprecatedStatus(crd)
	}
	w.Must(own.Management.InstallCRDs(crds...))
	w.Await(func() error {
		return rig.Require(w.GetMachine("a").Status.Deprecated == nil && w.GetCheck("mhc").Status.Deprecated == nil, "the field is still served")
	})
	failAndHeal := func(machine string) {
		w.Helper()
		w.Down(machine)
		w.WantMarked(machine)
		w.WantCounts("mhc", 3, 2, 2)
		w.Heal(machine)
		w.WantMachine(machine, clusterv1.MachineHealthCheckSucceededCondition, "True")
		w.WantUnmarked(machine)
		w.WantCounts("mhc", 3, 3, 3)
	}
	failAndHeal("a")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), `"onMachines": false, "onHealthChecks": false`) })
	before := deprecatedWrites.Load()
	failAndHeal("b")
	w.Kill()
	w.Start()
	failAndHeal("c")
	w.Must(rig.Require(before > 0 && deprecatedWrites.Load() == before, "it was written %d times before, and %d times in all", before, deprecatedWrites.Load()))
}
