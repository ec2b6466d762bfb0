package timers

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Zones remembers the zones that Machines have only from their Nodes' labels, so that a zone outlasts its Node.
// Each has the ZoneKeys of its Machines, run together: names would not fit for thousands.
type Zones map[string]string

const zoneKeyLength = 8

// ZoneKey stands for a Machine on its host.
func ZoneKey(machine *clusterv1.Machine) string {
	digest := sha256.Sum256([]byte(machine.Name + " " + machine.Spec.ProviderID))
	return base64.RawStdEncoding.EncodeToString(digest[:zoneKeyLength*3/4])
}

// AddTo adds each Machine's zone to a map by ZoneKey.
func (z Zones) AddTo(byKey map[string]string) {
	for _, zone := range slices.Sorted(maps.Keys(z)) {
		for keys := z[zone]; len(keys) >= zoneKeyLength; keys = keys[zoneKeyLength:] {
			byKey[keys[:zoneKeyLength]] = zone
		}
	}
}
