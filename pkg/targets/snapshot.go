// Package targets says what exists: one Cluster's Machines, Nodes, checks, policies and
// repairs as a plain value, and the live reads that complete it.
package targets

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Snapshot is all that a decision about one Cluster rests on. Its objects are shared
// with caches and may be trimmed: never change them.
type Snapshot struct {
	Key types.NamespacedName
	// Cluster is nil when it does not exist.
	Cluster      *clusterv1.Cluster
	HealthChecks []*clusterv1.MachineHealthCheck
	// Expressions are the spec.checks.unhealthyExpressions of Cluster API 1.15, by MachineHealthCheck.
	Expressions map[string][]Expression
	Machines    []*clusterv1.Machine
	// HealthyPeers is for a forecast that would be slow with all Machines. By the name of a healthy one, it has how many
	// more like it are left out. They count for each limit and for their pool's size, and in no status. The operator leaves none out.
	HealthyPeers map[string]int
	// Policies are all those of the namespace.
	Policies                []*v1beta1.RemediationPolicy
	Records                 []*v1beta1.MachineRemediation
	Workload                Workload
	WithoutDeprecatedStatus WithoutDeprecatedStatus
	// Fleet is nil for a program that does not read FleetRemediationPolicies.
	Fleet *Fleet

	// Requests, Templates and Pools are read only when a decision needs them.
	Requests  map[schema.GroupVersionKind]RequestList
	Templates map[v1beta1.TemplateReference]Template
	Pools     map[v1beta1.PoolReference]Pool
	// EarlierTemplates has the Problem of each that was read a while ago. That does for a warning, and never for a request.
	EarlierTemplates map[v1beta1.TemplateReference]string
	// Verified names the MachineHealthChecks that, with their Cluster, policies and
	// records, were just found to be current.
	Verified sets.Set[string]
	// Unverifiable, when set, is why that could not be found. It holds every repair.
	Unverifiable string
	// Slots is what the fleet's limits have answered in this pass.
	Slots Slots
	// Refusals are the writes that failed earlier in this pass, by the UID of their Machine or MachineHealthCheck.
	Refusals map[types.UID]Refusal
}

// Expression is CEL that fails a Machine when it is true, and the message for that.
type Expression struct {
	Expression string `json:"expression"`
	Message    string `json:"message"`
}

// WithoutDeprecatedStatus tells which CRDs have no status.deprecated, so that none is written.
type WithoutDeprecatedStatus struct {
	Machines, HealthChecks bool
}

// TemplateProblem returns that of a template, by its latest read.
func (s *Snapshot) TemplateProblem(ref v1beta1.TemplateReference) (problem string, known bool) {
	if template, read := s.Templates[ref]; read {
		return template.Problem, true
	}
	problem, known = s.EarlierTemplates[ref]
	return problem, known
}

// Link is the state of the connection to a workload cluster.
type Link int

// The states of a link.
const (
	// LinkConnecting is the state after a start, which says nothing about the cluster.
	LinkConnecting Link = iota
	LinkUp
	LinkDown
)

// Workload is what is known of a workload cluster.
type Workload struct {
	Link Link
	// Reason and Message explain LinkDown. LinkConnecting has a Reason while a connection is being made, and none if none is tried.
	Reason, Message string
	Nodes           map[string]*corev1.Node
	// Confirmed names the Nodes whose state, or absence, a live read has just shown.
	Confirmed sets.Set[string]
	// Listed is true when Nodes as a whole came from a live read.
	Listed bool
	// ClusterUID is that of the namespace kube-system, or empty.
	ClusterUID types.UID
	// Watch is nil where the Nodes were only read.
	Watch *NodeWatch
}

// Refusal is a write that the API server did not accept.
type Refusal struct {
	// OfRequest is true when the write was the creation of a remediation request.
	OfRequest bool
	Message   string
}

// Request is an external remediation request.
type Request struct {
	*unstructured.Unstructured
}

// RequestList holds a namespace's requests of one kind, by name.
type RequestList struct {
	Items map[string]Request
	// Problem is set when nobody can tell which requests exist.
	Problem string
	// Forbidden is true when the Problem is a lack of rights, and so no passing fault.
	Forbidden bool
}

// Template is a remediation template, or the reason why it cannot be read.
type Template struct {
	Object  *unstructured.Unstructured
	Problem string
}

// Pool is a MachineDeployment, a MachineSet, a MachinePool or a control plane.
type Pool struct {
	// Known is false when the pool could not be read.
	Known bool
	// Replicas is 0 for a pool that is gone.
	Replicas int
	// Template is a digest of what new Machines are made from. WholeTemplate includes the fields that change in place, as earlier releases stored it.
	Template, WholeTemplate string
	// RolloutAfter is when all its Machines are made anew, or zero.
	RolloutAfter time.Time
	Paused       bool
	// Problem is set when a passing fault kept it from being read.
	Problem string
}

// Needs lists the live reads without which a decision must not be acted on.
type Needs struct {
	Nodes []string
	// AllNodes asks for a list, the only way to find a Node by its providerID.
	AllNodes     bool
	RequestKinds []schema.GroupVersionKind
	Templates    []v1beta1.TemplateReference
	Pools        []v1beta1.PoolReference
	// Verify names the MachineHealthChecks that are about to start a repair.
	Verify []string
	// Slots are asked for once no read is left, the most urgent first.
	Slots []SlotRequest
}

// None reports whether nothing is needed.
func (n Needs) None() bool {
	return !n.AllNodes && len(n.Nodes)+len(n.RequestKinds)+len(n.Templates)+len(n.Pools)+len(n.Verify)+len(n.Slots) == 0
}

// OnlyConfirmed reports whether the reads for needs are done, and have shown nothing that the
// snapshot did not hold before. Deciding again would then give the same Plan.
//
// Deprecated: decide again after the reads, until the Plan needs none.
func (s *Snapshot) OnlyConfirmed(needs Needs) bool {
	for _, kind := range needs.RequestKinds {
		if list, read := s.Requests[kind]; !read || len(list.Items) > 0 || list.Problem != "" {
			return false
		}
	}
	return !needs.AllNodes && len(needs.Templates)+len(needs.Pools)+len(needs.Slots) == 0 &&
		s.Workload.Link == LinkUp && !s.Workload.Listed && s.Workload.Confirmed.HasAll(needs.Nodes...) && s.Verified.HasAll(needs.Verify...)
}
