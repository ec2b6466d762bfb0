package rig

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Live returns a World in which Cluster API's own controllers and the simulated provider act. Its namespace and its Cluster have one name.
func Live(t *testing.T, box *sandbox.Sandbox, name string) *World {
	w := In(t, box, client.ObjectKey{Namespace: name, Name: name})
	w.Must(w.Management.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	w.live = true
	t.Cleanup(func() {
		if log := box.Core.Log(); t.Failed() {
			t.Logf("the end of the core manager's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	return w
}

// LiveSibling is Live for another Cluster of the namespace, and so under the same operator.
func (w *World) LiveSibling(name string) *World {
	other := In(w.T, w.Box, client.ObjectKey{Namespace: w.Key.Namespace, Name: name})
	other.live = true
	return other
}

// Provision creates the Cluster, and one MachineDeployment in each failure domain, or in none. It returns the running Machines.
func (w *World) Provision(replicas int, failureDomains ...string) []string {
	w.Helper()
	manifest := sandbox.ClusterManifest(w.Key.Name)
	if len(failureDomains) == 0 {
		failureDomains = []string{""}
	}
	for _, domain := range failureDomains {
		manifest += sandbox.PoolManifest(w.Key.Name, w.Key.Name+"-"+cmp.Or(domain, "workers"), replicas, domain)
	}
	w.Create(manifest)
	return w.AwaitMachines(replicas * len(failureDomains))
}

// AwaitMachines waits until the Cluster has just so many Machines, all running, and returns their names in order.
func (w *World) AwaitMachines(count int) []string {
	w.Helper()
	names, err := w.Box.AwaitMachines(w.Context(), w.Key, count)
	w.Must(err)
	return names
}

// Scale sets the size of the MachineDeployment that Provision made, and returns the Machines that this adds.
func (w *World) Scale(replicas int) []string {
	w.Helper()
	before := w.MachineNames()
	w.EditSpec(Pool, w.Key.Name+"-workers", fmt.Sprint("replicas: ", replicas))
	w.Await(func() error { return Require(len(w.MachineNames()) == replicas, "the pool has not grown") })
	return slices.DeleteFunc(w.MachineNames(), func(name string) bool { return slices.Contains(before, name) })
}

// MachineNames returns the Machines that are not being deleted.
func (w *World) MachineNames() []string {
	w.Helper()
	var machines clusterv1.MachineList
	w.Must(w.Management.List(w.Context(), &machines, w.ofCluster()...))
	var names []string
	for _, machine := range machines.Items {
		if machine.DeletionTimestamp.IsZero() {
			names = append(names, machine.Name)
		}
	}
	return names
}

// AnnotateNode sets an annotation on a Machine's Node.
func (w *World) AnnotateNode(machine, key string) {
	w.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.NodeName(machine)}}
	w.Must(w.Workload.Patch(w.Context(), node, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:""}}}`, key))))
}

// Scrape waits until an address serves metrics, and returns them.
func (w *World) Scrape(address string) sandbox.Samples {
	w.Helper()
	var samples sandbox.Samples
	w.Await(func() (err error) {
		samples, err = sandbox.Scrape(w.Context(), address)
		return err
	})
	return samples
}
