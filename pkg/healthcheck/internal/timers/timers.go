// Package timers reads and writes v1beta1.ClocksAnnotation, which holds the times that no Node holds.
package timers

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// An object's annotations may hold 256 KiB in all. A Machine that finds no room is timed by its Node alone.
const maxBytes = 128 << 10

// Set is the timers of one MachineHealthCheck. Each decision builds it anew, so that a timer ends with its cause.
type Set struct {
	CooldownFrom time.Time `json:"cooldownFrom,omitzero"`
	// CooldownAfter tells people what has ended.
	CooldownAfter string `json:"cooldownAfter,omitempty"`
	// AboveRangeSince is kept for an unhealthyInRange with a lower bound, of which the status does not say on which side the count is.
	AboveRangeSince time.Time `json:"aboveRangeSince,omitzero"`
	HeldDomains     []string  `json:"heldDomains,omitempty"`
	// DomainsHeldBy is the policy that holds them, and DomainsHeldSince has a time for each.
	DomainsHeldBy    *DomainLimit          `json:"domainsHeldBy,omitempty"`
	DomainsHeldSince map[string]time.Time  `json:"domainsHeldSince,omitempty"`
	Zones            Zones                 `json:"zones,omitempty"`
	Machines         map[types.UID]Machine `json:"machines,omitempty"`
}

// DomainLimit is the breaker.failureDomain of a policy.
type DomainLimit struct {
	Policy string `json:"policy"`
	v1beta1.FailureDomainBreaker
}

// Machine is the timers of one Machine.
type Machine struct {
	// Name finds the timers again after a move, which changes the UID.
	Name string `json:"name,omitempty"`
	// BehindSeconds is how far its Node's clock is behind.
	BehindSeconds int32 `json:"behindSeconds,omitempty"`
	// NeverReady is set from before the Node registers until it is first Ready.
	NeverReady   *Observation           `json:"neverReady,omitempty"`
	MissingSince time.Time              `json:"missingSince,omitzero"`
	Paused       bool                   `json:"paused,omitempty"`
	ResumedAt    time.Time              `json:"resumedAt,omitzero"`
	Unhealthy    map[string]Observation `json:"unhealthy,omitempty"`
	// InheritedNodeAt is when it was given an earlier Machine's Node. It is set until its startup ends.
	InheritedNodeAt time.Time `json:"inheritedNodeAt,omitzero"`
	// MayBeCopySince is when it came, late after a move or a restore, on a Node that had failed. It is set until that Node changes.
	MayBeCopySince time.Time `json:"mayBeCopySince,omitzero"`
	// Held is only for history.
	Held []Held `json:"held,omitempty"`
}

// IsZero reports whether there is nothing to store.
func (m Machine) IsZero() bool {
	return len(m.Held) == 0 && m.BehindSeconds == 0 && m.NeverReady == nil && m.InheritedNodeAt.IsZero() && m.MayBeCopySince.IsZero() &&
		m.MissingSince.IsZero() && !m.Paused && m.ResumedAt.IsZero() && len(m.Unhealthy) == 0
}

// Observation is a condition as it was last seen, and when its trouble began.
type Observation struct {
	Since   time.Time `json:"since,omitzero"`
	Status  string    `json:"status,omitempty"`
	Changed time.Time `json:"changed,omitzero"`
	// Seen is when this was first stored. For a Machine's condition it is stored again after each break in the watch.
	Seen time.Time `json:"seen,omitzero"`
	// Skewed is true when Changed is by a wrong clock. The real time is ChangedAt, or Since where that is zero.
	Skewed    bool      `json:"skewed,omitempty"`
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Inherited is true when Changed is from before the Machine. The real time is then that of its kubelet's report.
	Inherited bool `json:"inherited,omitempty"`
	// Restamped is true when Changed was renewed, and the status was not.
	Restamped bool `json:"restamped,omitempty"`
}

// Shows reports whether it is of a condition in this very state.
func (o Observation) Shows(state targets.ConditionState) bool {
	return o.Status != "" && o.Status == string(state.Status) && o.Changed.Equal(state.Changed)
}

// Began returns the real time of the condition's last change.
func (o Observation) Began() time.Time {
	if o.Skewed || o.Changed.IsZero() {
		return Latest(o.Since, o.ChangedAt)
	}
	return o.Changed
}

// Parse treats a damaged annotation as no history.
func Parse(annotation string) Set {
	var parsed Set
	if annotation == "" || json.Unmarshal([]byte(annotation), &parsed) != nil {
		return Set{}
	}
	return parsed
}

// Encode returns the annotation, which is empty when there is no timer.
func (s Set) Encode() string {
	for uids := slices.Sorted(maps.Keys(s.Machines)); ; {
		encoded, err := json.Marshal(s)
		if err != nil || string(encoded) == "{}" {
			return ""
		}
		if len(encoded) <= maxBytes || len(uids) == 0 {
			return string(encoded)
		}
		keep := len(uids) * 9 / 10
		s.Machines = maps.Clone(s.Machines)
		for _, uid := range uids[keep:] {
			delete(s.Machines, uid)
		}
		uids = uids[:keep]
	}
}

// Start is now rounded up, so that a stored timer never runs out early.
func Start(now time.Time) time.Time {
	return now.UTC().Add(time.Second - 1).Truncate(time.Second)
}

// Seconds converts a field of the API.
func Seconds(n int32) time.Duration {
	return time.Duration(n) * time.Second
}

// Earliest returns the first of two instants. A zero one does not count.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Latest returns the last of two instants.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
