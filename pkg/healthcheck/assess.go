package healthcheck

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// assess runs one MachineHealthCheck's checks on one Machine. It never stops at the first cause.
func (d *decision) assess(s *subject, a *Assessment) {
	if d.blind {
		a.check.keepClocks(s)
		a.Doubt = "its Node cannot be read"
	} else {
		starting := d.neverReady(s, a.check)
		d.unhealthyMachineConditions(s, a, starting)
		switch {
		case !d.initialized || !s.Machine.Status.NodeRef.IsDefined():
			d.nodeNotRegistered(s, a)
		case s.Node == nil:
			d.nodeDeleted(s, a)
		case starting:
			d.startupTimeout(s, a, "has not been Ready")
		default:
			d.unhealthyNodeConditions(s, a)
		}
		if gate := d.closedGate(s); gate != "" && (a.State == Starting || len(a.Causes)+len(a.Running) > 0) {
			a.Causes, a.Running, a.Doubt = nil, nil, gate
		}
	}
	remediateAnnotation(s, a)

	switch {
	case len(a.Causes) > 0:
		a.State = Failed
	case d.blind:
		a.State = Unknown
	case a.State == Starting:
	case len(a.Running) > 0 || a.Doubt != "":
		a.State = Pending
	default:
		a.State = Healthy
	}
}

// closedGate tells why the Cluster is in no state to have a Machine blamed.
func (d *decision) closedGate(s *subject) string {
	switch {
	case !d.infrastructureReady:
		return "nothing is condemned until the Cluster's InfrastructureReady is True"
	case !d.initialized && !s.controlPlane():
		return "no worker is condemned until the Cluster's ControlPlaneInitialized is True"
	}
	return ""
}

// file puts a finding among the causes or the running timeouts.
func (d *decision) file(a *Assessment, finding Finding, timeout time.Duration) {
	finding.Deadline = finding.Since.Add(timeout)
	if d.reached(finding.Deadline) {
		a.Causes = append(a.Causes, finding)
	} else {
		a.Running = append(a.Running, finding)
	}
}

func remediateAnnotation(s *subject, a *Assessment) {
	if annotated(s.Machine, clusterv1.RemediateMachineAnnotation) {
		a.Causes = append([]Finding{{
			Reason:  clusterv1.MachineHealthCheckHasRemediateAnnotationReason,
			Message: "Annotation " + clusterv1.RemediateMachineAnnotation + " asks for repair",
		}}, a.Causes...)
	}
}

func (d *decision) nodeDeleted(s *subject, a *Assessment) {
	finding := Finding{
		Reason:  clusterv1.MachineHealthCheckNodeDeletedReason,
		Message: fmt.Sprintf("Node %s is gone", text.Line(s.Machine.Status.NodeRef.Name, 253)),
	}
	grace := seconds(a.check.rules.Detection.NodeDeletedGraceSeconds)
	if grace == 0 {
		a.Causes = append(a.Causes, finding)
		return
	}
	finding.Since = d.missingSince(s, a.check)
	finding.Message += fmt.Sprintf(" since %s (grace %s)", text.Time(finding.Since), grace)
	d.file(a, finding, grace)
}

func (d *decision) nodeNotRegistered(s *subject, a *Assessment) {
	if s.Node == nil {
		d.startupTimeout(s, a, "has not registered")
		if d.initialized && s.Machine.Spec.ProviderID != "" {
			a.restsOnAllNodes = true
		}
		return
	}
	a.State = Starting
	a.Doubt = fmt.Sprintf("Node %s has its providerID, but Cluster API has not set nodeRef yet", s.Node.Name)
}

func (d *decision) startupTimeout(s *subject, a *Assessment, lack string) {
	a.State = Starting
	timeout := seconds(ptr.Deref(a.check.mhc.Spec.Checks.NodeStartupTimeoutSeconds, clusterv1.DefaultNodeStartupTimeoutSeconds))
	if timeout == 0 {
		return
	}
	since := s.Machine.CreationTimestamp.Time
	for _, milestone := range [...]*metav1.Condition{
		s.condition(clusterv1.MachineInfrastructureReadyCondition),
		meta.FindStatusCondition(d.Cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition),
		meta.FindStatusCondition(d.Cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
	} {
		if milestone != nil && milestone.Status == metav1.ConditionTrue {
			since = latest(since, milestone.LastTransitionTime.Time)
		}
	}
	d.file(a, Finding{
		Reason:  clusterv1.MachineHealthCheckNodeStartupTimeoutReason,
		Message: fmt.Sprintf("Its Node %s since startup began at %s (timeout %s)", lack, text.Time(since), timeout),
		Since:   since,
	}, timeout)
}
