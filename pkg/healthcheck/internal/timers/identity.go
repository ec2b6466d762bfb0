package timers

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Identity is v1beta1.ClusterAnnotation: what a MachineHealthCheck last belonged to. A move or a restore keeps it, and changes all UIDs.
type Identity struct {
	ClusterUID types.UID `json:"uid"`
	// KubeSystemUID is that of the workload cluster in which a Node last matched a Machine.
	KubeSystemUID types.UID `json:"kubeSystemUID,omitempty"`
	Policy        string    `json:"policy,omitempty"`
	// FleetPolicies are those that cover the Cluster, each as fleet/NAME.
	FleetPolicies []string `json:"fleetPolicies,omitempty"`
	// HasRecords is true while a record limits repairs, so that a restore is known to lack it.
	HasRecords bool `json:"hasRecords,omitempty"`
	// Distrusted and Waiting keep the Cluster from the built-in controller while we cannot look. Waiting has the rule that holds a Machine for a person, by name.
	Distrusted bool              `json:"distrusted,omitempty"`
	Waiting    map[string]string `json:"waiting,omitempty"`
	// MovedBefore is an instant before which a Machine is only a new copy of an old one.
	MovedBefore time.Time `json:"movedBefore,omitzero"`
	// RestoredAt is set while other objects of a restore may still be coming.
	RestoredAt time.Time `json:"restoredAt,omitzero"`
}

// ParseIdentity treats a damaged annotation as none.
func ParseIdentity(annotation string) Identity {
	var parsed Identity
	if annotation == "" || json.Unmarshal([]byte(annotation), &parsed) != nil {
		return Identity{}
	}
	return parsed
}

// Encode returns the annotation.
func (i Identity) Encode() string {
	encoded, _ := json.Marshal(i)
	return string(encoded)
}
