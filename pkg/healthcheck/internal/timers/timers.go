// Package timers reads and writes v1beta1.ClocksAnnotation, which holds the times that no Node holds.
package timers

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// An object's annotations may hold 256 KiB in all. A Machine that finds no room is timed by its Node alone.
const maxBytes = 128 << 10

// Set is the timers of one MachineHealthCheck. Each decision builds it anew, so that a timer ends with its cause.
type Set struct {
	CooldownFrom time.Time `json:"cooldownFrom,omitzero"`
	// CooldownAfter tells people what has ended.
	CooldownAfter string `json:"cooldownAfter,omitempty"`
	// PolicyPaused is true while its policy is, so that the end of that starts a cooldown.
	PolicyPaused bool `json:"policyPaused,omitempty"`
	// AboveRangeSince is kept for an unhealthyInRange with a lower bound, of which the status does not say on which side the count is.
	AboveRangeSince time.Time `json:"aboveRangeSince,omitzero"`
	HeldDomains     []string  `json:"heldDomains,omitempty"`
	// DomainsHeldBy is the policy that holds them, and DomainsHeldSince has a time for each.
	DomainsHeldBy    *DomainLimit          `json:"domainsHeldBy,omitempty"`
	DomainsHeldSince map[string]time.Time  `json:"domainsHeldSince,omitempty"`
	Zones            Zones                 `json:"zones,omitempty"`
	Machines         map[types.UID]Machine `json:"machines,omitempty"`
}

// WholeCluster is the name, among those of failure domains, of an outage of all Machines.
const WholeCluster = "*"

// DomainLimit is the breaker.failureDomain and breaker.cluster of a policy. It may lack either.
type DomainLimit struct {
	Policy       string `json:"policy"`
	DefaultsFrom string `json:"defaultsFrom,omitempty"`
	v1beta1.FailureDomainBreaker
	Cluster v1beta1.FailureDomainBreaker `json:"cluster,omitzero"`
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
	// TakenNode is the name that its Node had, while another host's has that. A move drops the nodeRef that tells.
	TakenNode string `json:"takenNode,omitempty"`
	// Flapping is by the type of a Node's condition.
	Flapping map[string]Failures `json:"flapping,omitempty"`
	// PlannedWork has, for each annotation or taint that announces some, when its grace began.
	PlannedWork map[string]time.Time `json:"plannedWork,omitempty"`
	// Held is only for history.
	Held []Held `json:"held,omitempty"`
}

// IsZero reports whether there is nothing to store.
func (m Machine) IsZero() bool {
	return len(m.Held) == 0 && m.BehindSeconds == 0 && m.NeverReady == nil && m.InheritedNodeAt.IsZero() && m.MayBeCopySince.IsZero() &&
		m.TakenNode == "" && m.MissingSince.IsZero() && !m.Paused && m.ResumedAt.IsZero() && len(m.Unhealthy)+len(m.Flapping)+len(m.PlannedWork) == 0
}

// onlyReports is true of the timers that many Machines get at once when a detector breaks.
func (m Machine) onlyReports() bool {
	for _, seen := range m.Unhealthy {
		if !seen.Reported {
			return false
		}
	}
	m.Unhealthy = nil
	return m.IsZero()
}

// Failures are the times at which a condition has turned unhealthy, the oldest first.
type Failures struct {
	At []time.Time `json:"at,omitempty"`
	// Unhealthy is true when it was so at the last look.
	Unhealthy bool `json:"unhealthy,omitempty"`
	// After is when the count began anew, for a request, an outage or planned work.
	After time.Time `json:"after,omitzero"`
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
	// Reported is true while a rule only reports the condition. WasReported is true once its reason has changed to one that counts, from when it is timed.
	Reported    bool `json:"reported,omitempty"`
	WasReported bool `json:"wasReported,omitempty"`
}

// Shows reports whether it is of a condition in this very state.
func (o Observation) Shows(state targets.ConditionState) bool {
	return o.Status != "" && o.Status == string(state.Status) && o.Changed.Equal(state.Changed)
}

// Began returns the real time of the condition's last change.
func (o Observation) Began() time.Time {
	if o.Skewed || o.Changed.IsZero() {
		return instant.Latest(o.Since, o.ChangedAt)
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
	encoded, err := json.Marshal(s)
	if err == nil && len(encoded) > maxBytes {
		s.Machines = maps.Clone(s.Machines)
		for uids := s.byNeed(); err == nil && len(encoded) > maxBytes && len(uids) > 0; encoded, err = json.Marshal(s) {
			keep := len(uids) * 9 / 10
			for _, uid := range uids[keep:] {
				delete(s.Machines, uid)
			}
			uids = uids[:keep]
		}
	}
	if err != nil || string(encoded) == "{}" {
		return ""
	}
	return string(encoded)
}

// byNeed ends with the Machines whose timers are the first to go for lack of room.
func (s Set) byNeed() []types.UID {
	var needed, reporting []types.UID
	for _, uid := range slices.Sorted(maps.Keys(s.Machines)) {
		if s.Machines[uid].onlyReports() {
			reporting = append(reporting, uid)
		} else {
			needed = append(needed, uid)
		}
	}
	return slices.Concat(needed, reporting)
}

// Start is now rounded up, so that a stored timer never runs out early.
func Start(now time.Time) time.Time {
	return now.UTC().Add(time.Second - 1).Truncate(time.Second)
}

// Seconds converts a field of the API.
func Seconds(n int32) time.Duration {
	return time.Duration(n) * time.Second
}
