package healthcheck

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

const (
	// An object's annotations may hold 256 KiB in all. A Machine that finds no room is
	// timed by its Node alone.
	maxClocksBytes = 128 << 10
	// A change that is older than this when first seen happened while nobody watched.
	// The condition may have been healthy in between.
	unwatchedAfter = time.Minute
)

// clocks is the stored form of v1beta1.ClocksAnnotation. It is built anew in each
// decision, so that entries end with their cause.
type clocks struct {
	CooldownFrom  time.Time                   `json:"cooldownFrom,omitzero"`
	CooldownAfter string                      `json:"cooldownAfter,omitempty"`
	HeldDomains   []string                    `json:"heldDomains,omitempty"`
	Machines      map[types.UID]machineClocks `json:"machines,omitempty"`
}

type machineClocks struct {
	// NeverReady is set from before the Node registers until it is first Ready.
	NeverReady   *stay           `json:"neverReady,omitempty"`
	MissingSince time.Time       `json:"missingSince,omitzero"`
	Paused       bool            `json:"paused,omitempty"`
	ResumedAt    time.Time       `json:"resumedAt,omitzero"`
	Unhealthy    map[string]stay `json:"unhealthy,omitempty"`
}

// stay is a condition as it was last seen, and when its trouble began.
type stay struct {
	Since   time.Time `json:"since,omitzero"`
	Status  string    `json:"status,omitempty"`
	Changed time.Time `json:"changed,omitzero"`
}

// parseClocks treats a damaged annotation as no history.
func parseClocks(annotation string) clocks {
	var parsed clocks
	if annotation == "" || json.Unmarshal([]byte(annotation), &parsed) != nil {
		return clocks{}
	}
	return parsed
}

func (k clocks) encode() string {
	for uids := slices.Sorted(maps.Keys(k.Machines)); ; {
		encoded, err := json.Marshal(k)
		if err != nil || string(encoded) == "{}" {
			return ""
		}
		if len(encoded) <= maxClocksBytes || len(uids) == 0 {
			return string(encoded)
		}
		keep := len(uids) * 9 / 10
		k.Machines = maps.Clone(k.Machines)
		for _, uid := range uids[keep:] {
			delete(k.Machines, uid)
		}
		uids = uids[:keep]
	}
}

func (c *check) setClocks(s *subject, edit func(*machineClocks)) {
	if c.clocks.Machines == nil {
		c.clocks.Machines = map[types.UID]machineClocks{}
	}
	entry := c.clocks.Machines[s.Machine.UID]
	edit(&entry)
	c.clocks.Machines[s.Machine.UID] = entry
}

func (c *check) keepClocks(s *subject) {
	if stored, found := c.before.Machines[s.Machine.UID]; found {
		c.setClocks(s, func(entry *machineClocks) {
			entry.NeverReady, entry.MissingSince, entry.Unhealthy = stored.NeverReady, stored.MissingSince, stored.Unhealthy
		})
	}
}

// unbroken reports whether a condition went straight from the stored stay to what is seen now.
func (d *decision) unbroken(c *check, stored stay, seen reading) bool {
	if stored.Status == seen.status {
		return stored.Changed.Equal(seen.changed)
	}
	return !c.wasPaused() && !c.wasCutOff() && (seen.changed.IsZero() || d.now.Sub(seen.changed) <= unwatchedAfter)
}

// unhealthySince returns the start of a condition's timeout.
func (d *decision) unhealthySince(s *subject, c *check, condition string, seen reading) time.Time {
	continuous := c.rules.Detection.TimeoutClock == v1beta1.ClockContinuous
	if !continuous && !seen.changed.IsZero() {
		return seen.changed
	}
	since := seen.changed
	if since.IsZero() {
		// Timed from the year 1, a condition without lastTransitionTime would condemn at once.
		since = d.clockStart()
	}
	stored, found := c.before.Machines[s.Machine.UID].Unhealthy[condition]
	if found && !stored.Since.IsZero() && (continuous || stored.Status == seen.status) && d.unbroken(c, stored, seen) {
		since = stored.Since
	}
	c.setClocks(s, func(entry *machineClocks) {
		if entry.Unhealthy == nil {
			entry.Unhealthy = map[string]stay{}
		}
		entry.Unhealthy[condition] = stay{Since: since.UTC(), Status: seen.status, Changed: seen.changed.UTC()}
	})
	return since
}

func (d *decision) missingSince(s *subject, c *check) time.Time {
	since := c.before.Machines[s.Machine.UID].MissingSince
	if since.IsZero() || c.wasPaused() {
		since = d.clockStart()
	}
	c.setClocks(s, func(entry *machineClocks) { entry.MissingSince = since })
	return since
}

// neverReady reports whether the Machine has a Node that is still under the startup timeout.
// A Node whose history is not known counts as having been Ready.
func (d *decision) neverReady(s *subject, c *check) bool {
	if c.rules.Detection.StartupEndsAt != v1beta1.StartupEndsAtNodeReady || nodeIsReady(s.Node) {
		return false
	}
	stored := c.before.Machines[s.Machine.UID].NeverReady
	current := stay{}
	if ready := nodeCondition(s.Node, corev1.NodeReady); ready != nil {
		current = stay{Status: string(ready.Status), Changed: ready.LastTransitionTime.UTC()}
	}
	switch {
	case stored == nil:
		// After a move a working Machine has no nodeRef for a moment, and its Cluster seems new.
		if s.Node != nil || s.Machine.Status.NodeRef.IsDefined() || !d.initialized && s.Machine.Spec.ProviderID != "" {
			return false
		}
	case current.Status == "":
	case stored.Status == "":
		if current.Changed.Sub(s.Node.CreationTimestamp.Time) > unwatchedAfter {
			return false
		}
	case !d.unbroken(c, *stored, reading{status: current.Status, changed: current.Changed}):
		return false
	}
	c.setClocks(s, func(entry *machineClocks) { entry.NeverReady = &current })
	return s.Node != nil
}
