package plugin

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// cluster is one Cluster as the plugin sees it.
type cluster struct {
	*targets.Snapshot
	// plan is set by examine.
	plan *healthcheck.Plan
}

func (c *cluster) paused() bool {
	return c.Cluster != nil && ptr.Deref(c.Cluster.Spec.Paused, false)
}

// fleetPolicies returns those that cover the Cluster.
func (c *cluster) fleetPolicies() []*v1beta1.FleetRemediationPolicy {
	return frpol.Covering(c.FleetPolicies(), c.Cluster)
}

// unreadable tells why the plugin cannot see the Nodes or a fleet policy, which the operator may well see.
func (c *cluster) unreadable() string {
	if c.hidesFleetPolicy() {
		return fmt.Sprintf("Cluster %s is under a fleet policy, and you may not list FleetRemediationPolicies", c.Key.Name)
	}
	if c.plan == nil || !c.plan.Unreachable {
		return ""
	}
	if c.Workload.Link == targets.LinkUp {
		return fmt.Sprintf("the kubeconfig Secret of Cluster %s leads to another cluster", c.Key.Name)
	}
	return fmt.Sprintf("the Nodes of Cluster %s cannot be read from here: %s", c.Key.Name, c.Workload.Message)
}

func (c *cluster) hidesFleetPolicy() bool {
	return c.Fleet == nil && slices.ContainsFunc(c.HealthChecks, healthcheck.UnderFleetPolicy)
}

// draft returns a copy whose Machines, checks, policies, records and Nodes may be changed.
func (c *cluster) draft() *targets.Snapshot {
	draft := *c.Snapshot
	draft.Machines, draft.HealthChecks, draft.Policies, draft.Records = copies(c.Machines), copies(c.HealthChecks), copies(c.Policies), copies(c.Records)
	if c.Fleet != nil {
		draft.Fleet = &targets.Fleet{Policies: copies(c.fleetPolicies()), Zeros: c.Fleet.Zeros}
	}
	draft.Workload.Nodes = make(map[string]*corev1.Node, len(c.Workload.Nodes))
	for name, node := range c.Workload.Nodes {
		draft.Workload.Nodes[name] = node.DeepCopy()
	}
	return &draft
}

func copies[T interface{ DeepCopy() T }](objects []T) []T {
	copied := make([]T, len(objects))
	for i, object := range objects {
		copied[i] = object.DeepCopy()
	}
	return copied
}

func named[T client.Object](objects []T, name string) (found T) {
	if i := slices.IndexFunc(objects, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return objects[i]
	}
	return found
}

func machineIn(plan *healthcheck.Plan, name string) *healthcheck.MachinePlan {
	i, _ := slices.BinarySearchFunc(plan.Machines, name, func(m *healthcheck.MachinePlan, name string) int { return cmp.Compare(m.Machine.Name, name) })
	return plan.Machines[i]
}

func starts(m *healthcheck.MachinePlan) bool {
	return m.Change != nil && m.Change.Start != nil
}

// fate words what a Plan does about a failed Machine.
func fate(m *healthcheck.MachinePlan) string {
	if m.Hold != nil {
		return fmt.Sprintf("held by %s: %s", m.Hold.Rule, m.Hold.Message)
	}
	return cmp.Or(m.Repair, "not repaired while the Cluster is paused")
}
