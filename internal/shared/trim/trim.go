// Package trim cuts cached objects down, in place, to what a decision reads.
package trim

import (
	"bytes"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Our conditions are compared with what is stored, so they keep their messages.
var ours = []string{
	clusterv1.MachineHealthCheckSucceededCondition,
	clusterv1.MachineOwnerRemediatedCondition,
	clusterv1.MachineExternallyRemediatedCondition,
}

// Machine keeps every condition in its place, because patches address them by index.
func Machine(machine *clusterv1.Machine) {
	// Only our own annotations are read for their values; any key may be a typo.
	annotations := make(map[string]string, len(machine.Annotations))
	for key, value := range machine.Annotations {
		if !strings.HasPrefix(key, "healthcheck.cluster.x-k8s.io/") {
			value = ""
		}
		annotations[key] = value
	}
	var owners []metav1.OwnerReference
	if owner := metav1.GetControllerOfNoCopy(machine); owner != nil {
		owners = []metav1.OwnerReference{{APIVersion: Share(owner.APIVersion), Kind: Share(owner.Kind), Name: Share(owner.Name), Controller: owner.Controller}}
	}
	// Finalizers are read only to tell why a deletion hangs.
	var finalizers []string
	if machine.DeletionTimestamp != nil {
		finalizers = machine.Finalizers
	}
	machine.TypeMeta = metav1.TypeMeta{}
	machine.ObjectMeta = metav1.ObjectMeta{
		Namespace: Share(machine.Namespace), Name: machine.Name, UID: machine.UID,
		ResourceVersion: machine.ResourceVersion, Generation: machine.Generation,
		CreationTimestamp: machine.CreationTimestamp, DeletionTimestamp: machine.DeletionTimestamp, Finalizers: finalizers,
		Labels: ShareMap(machine.Labels), Annotations: ShareMap(annotations), OwnerReferences: owners,
	}
	machine.Spec = clusterv1.MachineSpec{
		ClusterName: Share(machine.Spec.ClusterName), ProviderID: machine.Spec.ProviderID, FailureDomain: Share(machine.Spec.FailureDomain),
	}

	status := machine.Status
	if len(status.Conditions) == 0 {
		// A patch must be able to tell an absent status from one that was trimmed away.
		return
	}
	machine.Status = clusterv1.MachineStatus{
		NodeRef: status.NodeRef, FailureDomain: Share(status.FailureDomain), Deprecated: status.Deprecated,
		Conditions: make([]metav1.Condition, len(status.Conditions)),
	}
	for i, c := range status.Conditions {
		c.Type, c.Status, c.Reason = Share(c.Type), Share(c.Status), Share(c.Reason)
		if !slices.Contains(ours, c.Type) {
			c.Message, c.ObservedGeneration = "", 0
		}
		machine.Status.Conditions[i] = c
	}
	if deprecated := machine.GetV1Beta1Conditions(); len(deprecated) > 0 {
		kept := make(clusterv1.Conditions, len(deprecated))
		for i, c := range deprecated {
			if slices.Contains(ours, string(c.Type)) {
				kept[i] = c
			}
		}
		machine.Status.Deprecated.V1Beta1 = &clusterv1.MachineV1Beta1DeprecatedStatus{Conditions: kept}
	}
}

// SameNode reports whether two trimmed Nodes, either of which may be nil, differ in nothing but heartbeats. It runs for
// each heartbeat, and comparing their encodings costs a fraction of what reflection would.
func SameNode(a, b *corev1.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameConditions := slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, func(x, y corev1.NodeCondition) bool {
		return x.Type == y.Type && x.Status == y.Status && x.Reason == y.Reason && x.Message == y.Message && x.LastTransitionTime.Equal(&y.LastTransitionTime)
	})
	encode := func(node corev1.Node) ([]byte, error) {
		node.ResourceVersion, node.Status.Conditions = "", nil
		return node.Marshal()
	}
	encodedA, errA := encode(*a)
	encodedB, errB := encode(*b)
	return sameConditions && errA == nil && errB == nil && bytes.Equal(encodedA, encodedB)
}
