package differential

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// contrast is one Machine before a round, and after it under each controller.
type contrast struct {
	*fleet
	mhc                  *clusterv1.MachineHealthCheck
	machine              *clusterv1.Machine
	before, theirs, ours machineView
	theirCheck, ourCheck checkView
	// anotherControlPlaneRequest is true when we have a request open for some control-plane Machine.
	anotherControlPlaneRequest bool
}

func (v machineView) failed() bool { return strings.HasPrefix(v.verdict, "False") }

func (v machineView) repairing() bool { return v.mark != "" || v.oldMark != "" || v.request != "" }

func (v machineView) verdicts() [2]string { return [2]string{v.verdict, v.oldVerdict} }

func (c contrast) annotated(key string) bool { return metav1.HasAnnotation(c.machine.ObjectMeta, key) }

func (c contrast) controlPlane() bool {
	_, found := c.machine.Labels[clusterv1.MachineControlPlaneLabel]
	return found
}

// doubt names the correction under which the evidence about the Machine is not taken at face value.
func (c contrast) doubt() string {
	mirror := meta.FindStatusCondition(c.machine.Status.Conditions, "NodeReady")
	mirrorChecked := slices.ContainsFunc(c.mhc.Spec.Checks.UnhealthyMachineConditions, func(listed clusterv1.UnhealthyMachineCondition) bool { return listed.Type == "NodeReady" })
	switch {
	case !c.holds(clusterv1.ClusterInfrastructureReadyCondition):
		return "4"
	case mirrorChecked && mirror != nil && mirror.Reason == clusterv1.ConnectionDownReason:
		return "2"
	case !c.machine.Status.NodeRef.IsDefined() && c.nodes[c.machine.Name] != nil:
		return "18"
	}
	return ""
}

// correction names the one, by its number in docs/differences.md, that accounts for a difference.
// Each states what we must have done instead, so that it excuses nothing else.
func (c contrast) correction() string {
	external := c.mhc.Spec.Remediation.TemplateRef.IsDefined()
	overLimit := strings.HasPrefix(c.ourCheck.allowed, "False")
	sameVerdict := c.ours.verdicts() == c.theirs.verdicts()
	// Where a template is set, the built-in controller often returns before it has written the verdict.
	verdictLost := external && c.theirs.verdicts() == c.before.verdicts()
	newRepair := c.ours.repairing() && !c.before.repairing()
	switch {
	case *c.cluster.Spec.Paused:
	case c.annotated(clusterv1.PausedAnnotation) || c.annotated(clusterv1.MachineSkipRemediationAnnotation):
		return when(c.before.repairing() || c.before.requested != "", !c.ours.repairing() && c.ours.requested == "" && (!c.ours.failed() || !c.before.repairing()), "3")
	case metav1.HasAnnotation(c.mhc.ObjectMeta, clusterv1.PausedAnnotation):
		return when(c.before.repairing() || c.before.requested != "", !c.ours.repairing() && c.ours.requested == "", "19")
	case c.doubt() != "" && !newRepair && !c.annotated(clusterv1.RemediateMachineAnnotation) && (!c.ours.failed() || c.before.failed() || c.theirs.failed()):
		return c.doubt()
	case c.doubt() == "2" && c.theirs.failed() && c.ours.failed(), c.doubt() == "18" && c.theirs.failed() && c.ours.failed():
		return c.doubt()
	case c.machine.DeletionTimestamp != nil:
		return when(external, (sameVerdict || verdictLost) && c.ours.request == c.before.request, "9")
	case c.ours.verdict == "True/HealthCheckSucceeded" && !c.ours.repairing() && c.ours.requested == "" && (sameVerdict || verdictLost):
		return cmp.Or(when(c.before.mark != "", true, "20"), when(overLimit && c.before.request != "", true, "7"), when(external, true, "6"))
	case overLimit && c.before.mark != "":
		return when(sameVerdict || !c.ours.failed(), !c.ours.repairing(), "19")
	case !c.ours.failed() && c.before.repairing() && c.theirs.verdicts() == c.before.verdicts():
		return when(c.ours.verdict == "", !c.ours.repairing(), "20")
	case external && !c.template:
		return when(sameVerdict || verdictLost, c.ours.request == "", "8")
	case c.ourCheck.allowed != c.theirCheck.allowed:
		return when(sameVerdict || verdictLost, !overLimit || !newRepair, "2 or 4, through the breaker's count")
	case external && c.ours.failed() && c.controlPlane() && c.ours.request == "":
		return when(sameVerdict || verdictLost, c.anotherControlPlaneRequest, "5")
	case external && c.ours.failed() && len(c.requests) > 0:
		return when(sameVerdict || verdictLost, c.ours.request != "" && (c.theirs.request == "" || c.theirs.request == c.ours.request), "5")
	}
	return ""
}

func when(situation, right bool, name string) string {
	if situation && right {
		return name
	}
	return ""
}
