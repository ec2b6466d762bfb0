package input

import (
	"cmp"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Policies are those of a Cluster, with the fleet's defaults filled in. A fleet policy also stands in where there is
// no other, even one without defaults: its limits count records, which only a policy has written first.
type Policies struct {
	// Fleet has the fleet policies that cover the Cluster, by priority.
	Fleet []*v1beta1.FleetRemediationPolicy
	// Defaults is the one that gives those, or nil.
	Defaults *v1beta1.FleetRemediationPolicy

	// all has the namespace's, and then what each fleet policy amounts to, whether or not it covers the Cluster.
	all      []*v1beta1.RemediationPolicy
	selected func(*clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy
	snapshot *targets.Snapshot
	// earlier keeps what Recorded has merged, since policies are compared as pointers.
	earlier map[[2]string]*v1beta1.RemediationPolicy
}

// ReadPolicies returns those of a Snapshot.
func ReadPolicies(snapshot *targets.Snapshot) Policies {
	p := Policies{Fleet: frpol.Covering(snapshot.FleetPolicies(), snapshot.Cluster), all: slices.Clip(snapshot.Policies), snapshot: snapshot, earlier: map[[2]string]*v1beta1.RemediationPolicy{}}
	if p.Defaults = frpol.GiverOfDefaults(p.Fleet); p.Defaults != nil {
		p.all = make([]*v1beta1.RemediationPolicy, len(snapshot.Policies))
		for i, own := range snapshot.Policies {
			p.all[i] = frpol.WithDefaults(own, snapshot.Fleet.Zeros[own.Name], p.Defaults)
		}
	}
	p.selected = PolicyFinder(p.all)
	for _, policy := range snapshot.FleetPolicies() {
		p.all = append(p.all, frpol.AsPolicy(policy))
	}
	return p
}

// Recorded returns a policy with the defaults that it had when a repair began, for as long as their giver exists.
func (p Policies) Recorded(name, giver string) *v1beta1.RemediationPolicy {
	key, current := [2]string{name, giver}, p.Named(name)
	if current == nil || frpol.Gone(current, name, giver) == "" {
		return current
	}
	own := slices.IndexFunc(p.snapshot.Policies, func(policy *v1beta1.RemediationPolicy) bool { return policy.Name == name })
	for _, policy := range p.snapshot.FleetPolicies() {
		if p.earlier[key] == nil && own >= 0 && policy.Name == giver && frpol.HasDefaults(policy) {
			p.earlier[key] = frpol.WithDefaults(p.snapshot.Policies[own], p.snapshot.Fleet.Zeros[name], policy)
		}
	}
	return cmp.Or(p.earlier[key], current)
}

// Named returns the policy of a name, or nil.
func (p Policies) Named(name string) *v1beta1.RemediationPolicy {
	if i := slices.IndexFunc(p.all, func(policy *v1beta1.RemediationPolicy) bool { return policy.Name == name }); i >= 0 {
		return p.all[i]
	}
	return nil
}

// Of returns the policies that select a MachineHealthCheck. The first is in force.
func (p Policies) Of(mhc *clusterv1.MachineHealthCheck) []*v1beta1.RemediationPolicy {
	switch own := p.selected(mhc); {
	case len(own) > 0 || len(p.Fleet) == 0:
		return own
	case p.Defaults != nil:
		return []*v1beta1.RemediationPolicy{p.As(p.Defaults)}
	}
	return []*v1beta1.RemediationPolicy{p.As(p.Fleet[0])}
}

// As returns what a fleet policy amounts to.
func (p Policies) As(policy *v1beta1.FleetRemediationPolicy) *v1beta1.RemediationPolicy {
	return p.Named(rpol.FleetPrefix + policy.Name)
}

// Limited reports whether a repair needs a slot of the fleet.
func (p Policies) Limited() bool {
	return slices.ContainsFunc(p.Fleet, frpol.HasLimits)
}

// lastPaused returns the one, of a policy and the fleet's, whose pause ends last, or the policy itself.
func (p Policies) lastPaused(policy *v1beta1.RemediationPolicy) *v1beta1.RemediationPolicy {
	for _, each := range p.Fleet {
		pause, other := rpol.PauseOf(policy), rpol.PauseOf(each)
		if other.Annotated && (!pause.Annotated || !pause.Until.IsZero() && other.Holds(pause.Until)) {
			policy = p.As(each)
		}
	}
	return policy
}

// LongestRate returns the longest window of the fleet's limits.rate, or 0.
func (p Policies) LongestRate() (longest time.Duration) {
	for _, policy := range p.Fleet {
		if rate := policy.Spec.Limits.Rate; rate != nil {
			longest = max(longest, time.Duration(rate.PerSeconds)*time.Second)
		}
	}
	return longest
}
