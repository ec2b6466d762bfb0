package rig

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Backup deletes all objects of some kinds on the fake clock. It returns a function that creates those of one kind again, with
// new UIDs and no status. With keepOwners that is `clusterctl move`, and otherwise a restore, which drops owner references.
func (w *World) Backup(keepOwners bool, kinds ...string) (restore func(kind string)) {
	w.Helper()
	saved := map[string][]unstructured.Unstructured{}
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(w.Object(kind, "").GroupVersionKind().GroupVersion().WithKind(kind + "List"))
		w.Must(w.Management.List(w.Context(), list))
		for _, object := range list.Items {
			w.Delete(kind, object.GetName())
		}
		saved[kind] = list.Items
	}
	w.Sim.Restart()
	return func(kind string) {
		w.Helper()
		for _, object := range saved[kind] {
			owners := object.GetOwnerReferences()
			for i, owner := range owners {
				if current := w.Object(owner.Kind, owner.Name); (owner.Kind == Cluster || owner.Kind == Machine) && w.Management.Get(w.Context(), client.ObjectKeyFromObject(current), current) == nil {
					owners[i].UID = current.GetUID()
				}
			}
			// A MachineSet adopts its Machines again.
			if !keepOwners && kind != Machine {
				owners = nil
			}
			object.SetOwnerReferences(owners)
			object.SetUID("")
			object.SetResourceVersion("")
			delete(object.Object, "status")
			w.Must(w.Management.Create(w.Context(), &object))
			// It is the request that it was, and no second one.
			if kind == RequestKind {
				w.watcher.requests[object.GetName()][len(w.watcher.requests[object.GetName()])-1] = object.GetUID()
			}
		}
	}
}

// Reconnect does what the core manager does for a Cluster that has arrived.
func (w *World) Reconnect() {
	w.Helper()
	w.EditStatus(Cluster, w.Key.Name, fmt.Sprintf(`conditions: [{type: InfrastructureReady, status: "True", reason: Set, lastTransitionTime: %q},
		{type: ControlPlaneInitialized, status: "True", reason: Set, lastTransitionTime: %[1]q}]`, w.Now().UTC().Format(time.RFC3339)))
	for _, name := range w.MachineNames() {
		if w.Workload.Get(w.Context(), client.ObjectKey{Name: w.NodeName(name)}, &corev1.Node{}) == nil {
			w.SetNodeRef(name)
		}
	}
}

// Move does on the fake clock what `clusterctl move` and the core manager do.
func (w *World) Move() {
	w.Helper()
	kinds := []string{Policy, Cluster, Pool, Check, Machine, Record, RequestKind}
	restore := w.Backup(true, kinds...)
	for _, kind := range kinds {
		restore(kind)
	}
	w.Pass(time.Second)
	w.Reconnect()
}
