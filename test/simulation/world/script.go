package world

import (
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// These make a history by hand, for coincidences that chance seldom brings about.

// Plain has the pool "a" and a control plane, which fail after a minute. With reboots they get requests, and otherwise marks.
func Plain(reboots bool) Setup {
	check := clusterv1.MachineHealthCheckSpec{ClusterName: ClusterName}
	check.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "pool", Operator: metav1.LabelSelectorOpIn, Values: []string{"a", "cp"}}}
	check.Checks.UnhealthyNodeConditions = []clusterv1.UnhealthyNodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, TimeoutSeconds: new(int32(60))}}
	check.Checks.UnhealthyMachineConditions = []clusterv1.UnhealthyMachineCondition{{Type: clusterv1.MachineInfrastructureReadyCondition, Status: metav1.ConditionFalse, TimeoutSeconds: new(int32(60))}}
	if reboots {
		check.Remediation.TemplateRef = clusterv1.MachineHealthCheckRemediationTemplateReference{APIVersion: providerAPIVersion, Kind: HCloud + "Template", Name: "soft"}
	}
	return Setup{
		Pools:  []Pool{{Name: "a", OwnerKind: MachineSet, Replicas: 3}, {Name: "cp", OwnerKind: Kubeadm, Replicas: 3}},
		Checks: map[string]clusterv1.MachineHealthCheckSpec{MainCheck: check}, Policies: map[string]v1beta1.RemediationPolicySpec{BasePolicy: {}},
		Remediators: map[string]Remediator{HCloud: Reboots, Metal3: Reboots},
	}
}

// Act is something that happens.
type Act func(*World)

// Script has acts by the second at which they happen.
type Script map[int][]Act

// Play puts a script on the agenda.
func (w *World) Play(script Script) {
	for second, acts := range script {
		w.After(time.Duration(second)*time.Second, func() {
			for _, act := range acts {
				act(w)
			}
		})
	}
}

// Dies stops a host's kubelet.
func Dies(host string) Act {
	return func(w *World) {
		w.Host(host).broken = true
		w.setKubelet(w.Host(host), corev1.ConditionUnknown)
	}
}

// Fails gives a host a condition, Ready or GPUFault, which a reboot may cure.
func Fails(host string, condition corev1.NodeConditionType, status corev1.ConditionStatus, rebootCures bool) Act {
	return func(w *World) {
		h := w.Host(host)
		if h.broken = !rebootCures; condition == GPUFault {
			h.detector = status
		} else {
			h.kubelet = status
		}
		w.report(h, false)
	}
}

// InPlaceOf acts on a host, or on the last of its replacements.
func InPlaceOf(host string, act func(host string) Act) Act {
	return func(w *World) {
		present := w.Host(host)
		for _, h := range w.Hosts {
			if h.Replaces == present {
				present = h
			}
		}
		act(present.Name)(w)
	}
}

// Returns makes a host work again.
func Returns(host string) Act {
	return func(w *World) { w.cure(w.Host(host)) }
}

// HasInfrastructure is what its provider says of a Machine.
func HasInfrastructure(host string, status metav1.ConditionStatus) Act {
	return func(w *World) {
		w.editMachine(w.Host(host), func(m *clusterv1.Machine) {
			setCondition(&m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition, status, "Provider")
		})
	}
}

// HasNoHost makes a Machine one that has not been provisioned.
func HasNoHost(host string) Act {
	return func(w *World) {
		w.Host(host).joined = false
		w.removeNode(w.Host(host))
		w.editMachine(w.Host(host), func(m *clusterv1.Machine) { m.Status.NodeRef.Name, m.Spec.ProviderID = "", "" })
	}
}

// GetsAnotherNode links a Machine to a healthy Node that has just registered.
func GetsAnotherNode(host string) Act {
	return func(w *World) {
		node := healthyNode(host + "-new")
		w.Nodes.put(node)
		w.editMachine(w.Host(host), func(m *clusterv1.Machine) { m.Status.NodeRef.Name, m.Spec.ProviderID = node.Name, node.Spec.ProviderID })
	}
}

// LosesReplicas makes a pool one of a kind that has no size.
func LosesReplicas(kind, name string) Act {
	return func(w *World) {
		edit(w.Management, kind, name, func(pool *unstructured.Unstructured) { unstructured.RemoveNestedField(pool.Object, "spec", "replicas") })
	}
}

// IsDeleted is a person's deletion of a Machine.
func IsDeleted(host string) Act {
	return func(w *World) { w.deleteMachine(w.Host(host)) }
}

// Annotated sets an annotation for good.
func Annotated(kind, name, key string) Act {
	return func(w *World) { w.annotateFor(forGood, kind, name, key) }
}

// LeavesScope takes the Cluster out of the operator's for good.
func LeavesScope(w *World) {
	w.Faults.Begin(OutOfScope)
	edit(w.Management, ClusterKind, ClusterName, func(cluster *clusterv1.Cluster) { cluster.Labels[OutOfScopeLabel] = "" })
}

// SlowReads delays those of the kinds that end in a suffix, for an hour.
func SlowReads(suffix string, delay time.Duration) Act {
	return func(w *World) { w.injectFault(time.Hour, CallsAreSlow, callFault{suffix: suffix, delay: delay}) }
}

// SlowWrites is SlowReads for writes.
func SlowWrites(suffix string, delay time.Duration) Act {
	return func(w *World) {
		w.injectFault(time.Hour, CallsAreSlow, callFault{suffix: suffix, writes: true, delay: delay})
	}
}

// ReadsFail refuses those of a kind for a time.
func ReadsFail(kind string, lasts time.Duration) Act {
	return func(w *World) {
		w.injectFault(lasts, 0, callFault{suffix: kind, status: http.StatusInternalServerError})
	}
}

// WatchesLag holds back the events of both API servers for a minute.
func WatchesLag(w *World) {
	w.troubleFor(time.Minute, NodeWatchLags, w.Nodes.lag)
	ManagementWatchesLag(w)
}

// ManagementWatchesLag is WatchesLag for the management cluster alone.
func ManagementWatchesLag(w *World) {
	w.troubleFor(time.Minute, ManagementWatchLags, w.lagManagement)
}

// InstanceIsKilled ends the Cluster's operator for good.
func InstanceIsKilled(w *World) {
	w.Faults.Begin(OperatorDown)
	w.Instance.kill()
}

// LinkIsLost makes the Cluster unreachable for good.
func LinkIsLost(w *World) {
	w.Faults.Begin(LinkCut)
	w.Nodes.breakWatches()
}

// WritesFail refuses those of a kind for a time. With replyIsLost they take effect first.
func WritesFail(kind string, lasts time.Duration, replyIsLost bool) Act {
	return func(w *World) {
		w.injectFault(lasts, 0, callFault{suffix: kind, writes: true, status: http.StatusInternalServerError, losesReply: replyIsLost})
	}
}
