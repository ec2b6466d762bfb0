package healthcheck

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/render"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// These answer questions about single objects, by the rules that Decide uses.

// SelectorOf returns the selector by which a MachineHealthCheck chooses Machines of its namespace.
func SelectorOf(mhc *clusterv1.MachineHealthCheck) (labels.Selector, error) {
	return input.SelectorOf(mhc)
}

// PoliciesOf returns the policies that select a MachineHealthCheck. The first is in force.
func PoliciesOf(mhc *clusterv1.MachineHealthCheck, policies []*v1beta1.RemediationPolicy) []*v1beta1.RemediationPolicy {
	return input.PoliciesOf(mhc, policies)
}

// ValidatePolicy returns the reason why a policy that passed its schema cannot be applied.
func ValidatePolicy(policy *v1beta1.RemediationPolicy) error {
	return verdict.ValidatePolicy(policy)
}

// ValidateFleetPolicy returns the reason why a fleet policy that passed its schema cannot be applied.
func ValidateFleetPolicy(policy *v1beta1.FleetRemediationPolicy) error {
	return verdict.ValidateFleetPolicy(policy)
}

// UnderFleetPolicy reports whether the operator last found a FleetRemediationPolicy over a MachineHealthCheck.
func UnderFleetPolicy(mhc *clusterv1.MachineHealthCheck) bool {
	return len(timers.ParseIdentity(mhc.Annotations[v1beta1.ClusterAnnotation]).FleetPolicies) > 0
}

// CheckName names a condition check; kind is Node or Machine.
func CheckName(kind, conditionType, status string) string {
	return check.DescribeCondition(kind, conditionType, status)
}

// PauseTerms renders the expiry and the reason beside a pause.
func PauseTerms(object metav1.Object) string {
	return render.PauseTerms(object)
}

// Mistyped explains each label and annotation of a Machine or MachineHealthCheck that looks like protection and is none.
func Mistyped(kind string, object metav1.Object) []string {
	return render.Mistyped(kind, object)
}

// NodeFields are the fields of a Node that a decision reads. Values can be compared; the zero value is for a Cluster without policies.
type NodeFields struct{ enabled check.Enabled }

// NodeFieldsOf returns those that a Cluster's checks read.
func NodeFieldsOf(snapshot *targets.Snapshot) NodeFields {
	return NodeFields{check.EnabledIn(snapshot)}
}

// Trim cuts a Node down to the fields, in place.
func (f NodeFields) Trim(node *corev1.Node) {
	check.TrimNode(node, f.enabled)
}

// NeedsNodes reports whether a decision about a Cluster would look at its Nodes.
func NeedsNodes(snapshot *targets.Snapshot) bool {
	return input.NeedsNodes(snapshot)
}

// PolicyFinder returns PoliciesOf for many MachineHealthChecks. It is far quicker where there are many of both.
func PolicyFinder(policies []*v1beta1.RemediationPolicy) func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy {
	return input.PolicyFinder(policies)
}
