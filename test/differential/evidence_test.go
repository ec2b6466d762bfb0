package differential

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// The verdicts themselves are always the built-in controller's. It is asked about each check alone,
// on a copy from which the evidence that a correction distrusts has been taken.

// judgement is what one check makes of one Machine: a verdict, or none while it is pending.
type judgement struct {
	verdict, oldVerdict string
	// doubt is the correction under which it has no verdict although no timeout may be running.
	doubt string
}

func (j judgement) failed() bool { return strings.HasPrefix(j.verdict, "False") }

func annotated(object metav1.Object, key string) bool {
	_, found := object.GetAnnotations()[key]
	return found
}

func controlPlane(m *clusterv1.Machine) bool {
	return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}

func (f *fleet) gateIsClosed(m *clusterv1.Machine) bool {
	return !f.holds(clusterv1.ClusterInfrastructureReadyCondition) || !f.holds(clusterv1.ClusterControlPlaneInitializedCondition) && !controlPlane(m)
}

func mirrorIsDown(m *clusterv1.Machine) bool {
	mirror := meta.FindStatusCondition(m.Status.Conditions, "NodeReady")
	return mirror != nil && mirror.Reason == clusterv1.ConnectionDownReason
}

func listsMirror(mhc *clusterv1.MachineHealthCheck) bool {
	return slices.ContainsFunc(mhc.Spec.Checks.UnhealthyMachineConditions, func(listed clusterv1.UnhealthyMachineCondition) bool { return listed.Type == "NodeReady" })
}

func (f *fleet) ready(m *clusterv1.Machine) corev1.ConditionStatus {
	if node := f.nodes[m.Name]; node != nil {
		return node.Status.Conditions[0].Status
	}
	return ""
}

func (f *fleet) lacksNodeRef(m *clusterv1.Machine) bool {
	return !m.Status.NodeRef.IsDefined() && f.nodes[m.Name] != nil
}

// judge returns a check's judgement of each Machine, selected or not.
func (p *peer) judge(t *testing.T, f *fleet, mhc *clusterv1.MachineHealthCheck) []judgement {
	alone := &fleet{cluster: f.cluster.DeepCopy(), checks: []clusterv1.MachineHealthCheck{*mhc.DeepCopy()}, nodes: f.nodes, template: true}
	alone.cluster.Spec.Paused, alone.checks[0].Annotations, alone.checks[0].Spec.Remediation = nil, nil, clusterv1.MachineHealthCheckRemediation{}
	if !f.holds(clusterv1.ClusterInfrastructureReadyCondition) {
		alone.setCluster(clusterv1.ClusterInfrastructureReadyCondition, true, metav1.Now())
	}
	for _, original := range f.machines {
		m := original.DeepCopy()
		m.Status.Deprecated, m.DeletionTimestamp = nil, nil
		delete(m.Annotations, clusterv1.PausedAnnotation)
		delete(m.Annotations, clusterv1.MachineSkipRemediationAnnotation)
		m.Status.Conditions = slices.DeleteFunc(m.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type != "InfrastructureReady" && (c.Type != "NodeReady" || mirrorIsDown(&original))
		})
		if f.lacksNodeRef(m) {
			m.CreationTimestamp = metav1.Now()
		}
		alone.machines = append(alone.machines, *m)
	}
	judged, all := p.run(t, alone), make([]judgement, len(f.machines))
	for i := range f.machines {
		m, view := &f.machines[i], judged.machineView(i)
		j := judgement{verdict: view.verdict, oldVerdict: view.oldVerdict}
		switch {
		case annotated(m, clusterv1.RemediateMachineAnnotation):
		case f.gateIsClosed(m) && (!strings.HasPrefix(j.verdict, "True") || f.mirrorIsInDoubt(m, mhc)):
			// A Machine that has no timeout running has nothing to doubt.
			j = judgement{}
			if len(f.faults(m, mhc)) > 0 || f.lacksNodeRef(m) || !m.Status.NodeRef.IsDefined() || f.mirrorIsInDoubt(m, mhc) {
				j.doubt = "4"
			}
		case j.failed():
		case f.mirrorIsInDoubt(m, mhc):
			j = judgement{doubt: "2"}
		case f.lacksNodeRef(m):
			j = judgement{doubt: "18"}
		}
		all[i] = j
	}
	return all
}

// mirrorIsInDoubt reports whether the Node has the listed status, and the core manager could not say so.
func (f *fleet) mirrorIsInDoubt(m *clusterv1.Machine, mhc *clusterv1.MachineHealthCheck) bool {
	return listsMirror(mhc) && mirrorIsDown(m) && f.ready(m) == corev1.ConditionUnknown
}

// fault is something that a check lists, and that is there. The predictions need it to tell one failure from the next.
type fault struct {
	name, status string
	since        time.Time
	expired      bool
}

const (
	annotationFault = "annotation"
	deletedFault    = "deleted Node"
	startupFault    = "startup"
)

func (f *fleet) faults(m *clusterv1.Machine, mhc *clusterv1.MachineHealthCheck) (found []fault) {
	add := func(name, status string, since time.Time, timeout int32) {
		found = append(found, fault{name, status, since, time.Since(since) >= time.Duration(timeout)*time.Second})
	}
	node := f.nodes[m.Name]
	for _, listed := range mhc.Spec.Checks.UnhealthyMachineConditions {
		if c := meta.FindStatusCondition(m.Status.Conditions, listed.Type); c != nil && c.Status == listed.Status && c.Reason != clusterv1.ConnectionDownReason {
			add("Machine "+listed.Type, string(c.Status), c.LastTransitionTime.Time, *listed.TimeoutSeconds)
		}
	}
	switch timeout := ptr.Deref(mhc.Spec.Checks.NodeStartupTimeoutSeconds, 600); {
	case m.Status.NodeRef.IsDefined() && node == nil:
		found = append(found, fault{name: deletedFault, expired: true})
	case m.Status.NodeRef.IsDefined():
		for _, listed := range mhc.Spec.Checks.UnhealthyNodeConditions {
			if i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == listed.Type && c.Status == listed.Status }); i >= 0 {
				add("Node "+string(listed.Type), string(listed.Status), node.Status.Conditions[i].LastTransitionTime.Time, *listed.TimeoutSeconds)
			}
		}
	case node == nil && timeout > 0:
		began := m.CreationTimestamp.Time
		for _, c := range slices.Concat(m.Status.Conditions, f.cluster.Status.Conditions) {
			if strings.HasSuffix(c.Type, "Initialized") || c.Type == "InfrastructureReady" {
				if c.Status == metav1.ConditionTrue && c.LastTransitionTime.After(began) {
					began = c.LastTransitionTime.Time
				}
			}
		}
		add(startupFault, "", began, timeout)
	}
	return found
}

// causes returns the faults that fail a Machine under some checks.
func (f *fleet) causes(m *clusterv1.Machine, checks []*clusterv1.MachineHealthCheck) (causes []fault) {
	if annotated(m, clusterv1.RemediateMachineAnnotation) {
		causes = append(causes, fault{name: annotationFault, expired: true})
	}
	for _, mhc := range checks {
		for _, found := range f.faults(m, mhc) {
			if found.expired && !f.gateIsClosed(m) {
				causes = append(causes, found)
			}
		}
	}
	return causes
}
