// Package handover settles who reconciles a Cluster's MachineHealthChecks: this instance,
// another one, or Cluster API's built-in controller.
package handover

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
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
	// Held is true when this instance has a claim on the Cluster already.
	Held bool
	// HandedBack is the reason of the Obstacle for which the built-in controller has the Cluster.
	HandedBack string
	// Standby, under Manage, is why no repair starts.
	Standby string
	// Warning is for the Cluster's MachineHealthChecks, and has no Reason when there is none.
	Warning healthcheck.Event
}

const leftToBuiltIn = ". The Cluster is left to the built-in controller"

// Ownership settles who has a Cluster, by its scope and its claims.
func (s Scope) Ownership(snapshot *targets.Snapshot) Ownership {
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

	switch {
	// Two instances that claimed at the same moment: the first by name keeps the Cluster.
	case rival != "" && held && !offered && (!inScope || rival < s.Instance):
		return Ownership{Action: Release}
	case rival != "":
		return Ownership{}
	case !inScope && snapshot.Cluster == nil:
		return Ownership{Warning: warning(v1beta1.ClusterNotFoundReason, "Cluster %s does not exist, so instance %s cannot tell whether it is in scope", text.Line(snapshot.Key.Name, 80), s.Instance)}
	case inScope:
		return Ownership{Action: Manage, Claim: claim.Claim{Instance: s.Instance}, Held: held}
	case !held:
		return Ownership{}
	}

	why := "The Cluster has left the scope of instance " + s.Instance
	// A fleet policy that cannot be read may cover it.
	inFleet := len(frpol.Covering(snapshot.FleetPolicies(), snapshot.Cluster)) > 0 || snapshot.Fleet != nil && snapshot.Fleet.Problem != ""
	if inFleet || slices.ContainsFunc(snapshot.HealthChecks, func(mhc *clusterv1.MachineHealthCheck) bool {
		return len(healthcheck.PoliciesOf(mhc, snapshot.Policies)) > 0
	}) {
		return Ownership{Action: Manage, Claim: claim.Claim{Instance: s.Instance, Offered: true}, Held: true,
			Standby: why + ". No repair starts. The Cluster is not handed back while a policy covers it, because the built-in controller would replace what the policy holds"}
	}
	return Ownership{Action: Release, Warning: healthcheck.Event{Reason: "OutOfScope", Message: why + leftToBuiltIn}}
}

func warning(reason, format string, args ...any) healthcheck.Event {
	return healthcheck.Event{Warning: true, Reason: reason, Message: fmt.Sprintf(format, args...)}
}
