// Package claim writes and reads the marker by which an instance of mhc-manager holds a
// MachineHealthCheck. The marker begins the message of the Paused condition.
package claim

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// FieldManager is the only writer that the admission policies in config/admission let through.
const FieldManager = "mhc-manager"

// The admission policies match on the first words of the prefix.
const (
	prefix = "Reconciled by mhc-manager (instance "
	offer  = ", offered to others"
)

// Claim names the instance that holds a MachineHealthCheck. The zero value is no claim.
type Claim struct {
	Instance string
	// Offered lets another instance take over, while the built-in controller stays disabled.
	Offered bool
}

// String returns the marker.
func (c Claim) String() string {
	if c.Offered {
		return prefix + c.Instance + offer + ")"
	}
	return prefix + c.Instance + ")"
}

// Parse reads the marker at the start of message.
func Parse(message string) Claim {
	rest, marked := strings.CutPrefix(message, prefix)
	inside, _, closed := strings.Cut(rest, ")")
	if !marked || !closed {
		return Claim{}
	}
	instance, offered := strings.CutSuffix(inside, offer)
	return Claim{Instance: instance, Offered: offered && instance != ""}
}

// Of returns the claim on a MachineHealthCheck.
func Of(mhc *clusterv1.MachineHealthCheck) Claim {
	if paused := meta.FindStatusCondition(mhc.Status.Conditions, clusterv1.PausedCondition); paused != nil {
		return Parse(paused.Message)
	}
	return Claim{}
}

// LeaseName names the leader election Lease of an instance.
func LeaseName(instance string) string {
	return "mhc-manager-" + instance
}
