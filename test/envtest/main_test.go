// Package envtest tests the real binary, under the shipped RBAC, on real API servers.
package envtest

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	verdict   = clusterv1.MachineHealthCheckSucceededCondition
	mark      = clusterv1.MachineOwnerRemediatedCondition
	requested = clusterv1.MachineExternallyRemediatedCondition
	allowed   = clusterv1.MachineHealthCheckRemediationAllowedCondition
	paused    = clusterv1.PausedCondition
	health    = v1beta1.HealthCheckSucceededCondition
	reachable = v1beta1.WorkloadClusterReachableCondition

	pause     = clusterv1.PausedAnnotation
	skip      = clusterv1.MachineSkipRemediationAnnotation
	remediate = clusterv1.RemediateMachineAnnotation
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{WebhooksOnly: true, Expressions: true})
}

// both runs a scenario on the fake clock and on the API server.
func both(t *testing.T, scenario func(*rig.World)) {
	t.Helper()
	rig.Both(t, box, scenario)
}

// onFakeClock is for what takes hours.
func onFakeClock(t *testing.T) *rig.World {
	t.Helper()
	t.Parallel()
	return rig.Fake(t)
}

// onServer is for what a fake cannot show.
func onServer(t *testing.T) *rig.World {
	t.Helper()
	t.Parallel()
	return rig.Real(t, box)
}

// run starts the operator with healthy Machines under the check "mhc".
func run(w *rig.World, machines []string, check ...string) {
	w.Helper()
	w.Machines(machines...)
	w.Check("mhc", check...)
	w.Start()
	w.WantHealthy(machines...)
}

func some(names ...string) []string { return names }

func objectKey(namespace, name string) client.ObjectKey {
	return client.ObjectKey{Namespace: namespace, Name: name}
}

// atBothSizes runs a scenario on the API server, in a cluster whose Nodes are listed, and in one so large that they are read one by one.
func atBothSizes(t *testing.T, scenario func(*rig.World)) {
	t.Helper()
	t.Parallel()
	for name, spares := range map[string]int{"small": 0, "large": 101} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			for _, spare := range rig.Names("spare", spares) {
				w.AddNode(spare)
			}
			scenario(w)
		})
	}
}
