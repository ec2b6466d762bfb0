// Package handover settles who reconciles a Cluster's MachineHealthChecks: this instance,
// another one, or Cluster API's built-in controller.
package handover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Scope is the part of the fleet that an instance looks after.
type Scope struct {
	Instance string
	Clusters labels.Selector
}

// Covers reports whether a Cluster is in scope.
func (s Scope) Covers(cluster *clusterv1.Cluster) bool {
	return s.Clusters.Matches(labels.Set(cluster.Labels))
}

// Action is what an instance does about a Cluster.
type Action int

// The actions.
const (
	// Leave writes nothing.
	Leave Action = iota
	// Manage claims all the Cluster's MachineHealthChecks, and reconciles them.
	Manage
	// Release gives our claims up.
	Release
)

// Ownership is an Action with its grounds.
type Ownership struct {
	Action Action
	// Claim is the one to hold under Manage.
	Claim claim.Claim
	// Standby, under Manage, is why no repair starts.
	Standby string
	// Warning is for the Cluster's MachineHealthChecks, and has no Reason when there is none.
	Warning healthcheck.Event
}

// Ownership settles who has a Cluster. unknown holds the spec fields that we do not implement, by MachineHealthCheck.
func (s Scope) Ownership(snapshot *targets.Snapshot, unknown map[string][]string) Ownership {
	var held, offered bool
	rival := ""
	for _, mhc := range snapshot.HealthChecks {
		switch c := claim.Of(mhc); {
		case c.Instance == s.Instance:
			held, offered = true, offered || c.Offered
		case c.Instance != "" && !c.Offered && (rival == "" || c.Instance < rival):
			rival = c.Instance
		}
	}
	inScope := held || s.Clusters.Empty()
	if snapshot.Cluster != nil {
		inScope = s.Covers(snapshot.Cluster)
	}

	var why healthcheck.Event
	switch {
	// Two instances that claimed at the same moment: the first by name keeps the Cluster.
	case rival != "" && held && !offered && (!inScope || rival < s.Instance):
		return Ownership{Action: Release}
	case rival != "":
		return Ownership{}
	case !inScope && snapshot.Cluster == nil:
		return Ownership{Warning: warning(v1beta1.ClusterNotFoundReason, "Cluster %s does not exist, so instance %s cannot tell whether it is in scope", text.Line(snapshot.Key.Name, 80), s.Instance)}
	case !inScope && !held:
		return Ownership{}
	case !inScope:
		why = warning("OutOfScope", "The Cluster has left the scope of instance %s", s.Instance)
	case len(unknown) > 0:
		name := slices.Min(slices.Collect(maps.Keys(unknown)))
		why = warning("UnsupportedField", "MachineHealthCheck %s uses %s, which this mhc-manager does not implement; remove that, or upgrade mhc-manager",
			name, strings.Join(text.First(unknown[name], 3), ", "))
	default:
		return Ownership{Action: Manage, Claim: claim.Claim{Instance: s.Instance}}
	}

	underPolicy := func(mhc *clusterv1.MachineHealthCheck) bool {
		return len(healthcheck.PoliciesOf(mhc, snapshot.Policies)) > 0
	}
	if held && slices.ContainsFunc(snapshot.HealthChecks, underPolicy) {
		return Ownership{Action: Manage, Claim: claim.Claim{Instance: s.Instance, Offered: !inScope},
			Standby: why.Message + ". No repair starts. The Cluster is not handed back while a RemediationPolicy covers it, because the built-in controller would replace what the policy holds"}
	}
	why.Message += ". The Cluster is left to the built-in controller"
	if !held {
		return Ownership{Warning: why}
	}
	why.Warning = inScope
	return Ownership{Action: Release, Warning: why}
}

func warning(reason, format string, args ...any) healthcheck.Event {
	return healthcheck.Event{Warning: true, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Claims returns the writes that claim the MachineHealthChecks which a Plan finds unclaimed. They precede all others.
func Claims(plan *healthcheck.Plan, instance string) []*healthcheck.CheckPlan {
	var writes []*healthcheck.CheckPlan
	for _, check := range plan.HealthChecks {
		if claim.Of(check.Stored).Instance != instance {
			claimed := check.Stored.DeepCopy()
			meta.SetStatusCondition(&claimed.Status.Conditions, *meta.FindStatusCondition(check.Desired.Status.Conditions, clusterv1.PausedCondition))
			writes = append(writes, &healthcheck.CheckPlan{Stored: check.Stored, Desired: claimed})
		}
	}
	return writes
}

// Claimed returns the reports on the MachineHealthChecks that an instance holds.
func Claimed(reports []*healthcheck.CheckPlan, instance string) []*healthcheck.CheckPlan {
	return slices.DeleteFunc(slices.Clone(reports), func(check *healthcheck.CheckPlan) bool { return claim.Of(check.Stored).Instance != instance })
}

// Releases returns the writes that give an instance's claims up.
func Releases(healthChecks []*clusterv1.MachineHealthCheck, instance string) []*healthcheck.CheckPlan {
	var writes []*healthcheck.CheckPlan
	for _, mhc := range healthChecks {
		if claim.Of(mhc).Instance != instance {
			continue
		}
		released := mhc.DeepCopy()
		meta.FindStatusCondition(released.Status.Conditions, clusterv1.PausedCondition).Message = ""
		// The built-in controller would leave these to go stale.
		for _, ours := range []string{v1beta1.HealthCheckSucceededCondition, v1beta1.WorkloadClusterReachableCondition, v1beta1.PolicyEnforcedCondition, v1beta1.RemediationHeldCondition} {
			meta.RemoveStatusCondition(&released.Status.Conditions, ours)
		}
		writes = append(writes, &healthcheck.CheckPlan{Stored: mhc, Desired: released})
	}
	return writes
}
