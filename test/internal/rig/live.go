package rig

import (
	"cmp"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Live returns a World around a Cluster on which Cluster API's own controllers and the simulated provider act.
func Live(t *testing.T, box *sandbox.Sandbox, cluster client.ObjectKey) *World {
	w := In(t, box, cluster)
	w.live = true
	return w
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

// StartScoped runs an operator for this Cluster alone, among others of its namespace.
func (w *World) StartScoped(args ...string) {
	w.Helper()
	w.Start(append([]string{"--instance=" + w.Key.Name, "--cluster-selector=name=" + w.Key.Name}, args...)...)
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
