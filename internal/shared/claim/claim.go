// Package claim writes and reads the marker by which an instance of mhc-manager holds a
// MachineHealthCheck. The marker is the first line of the message of the Paused condition.
package claim

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// FieldManager is the only writer that the admission policies in config/admission let through.
const FieldManager = "mhc-manager"

// The admission policies match on these words. The first release reads no further than the parenthesis.
const (
	prefix       = "Reconciled by mhc-manager (instance "
	offer        = ", offered to others"
	lapses       = "; lapses "
	afterLease   = " after the last renewal of Lease "
	doesNotLapse = "; does not lapse: "
	unavailable  = "failover is unavailable: "
)

// Claim names the instance that holds a MachineHealthCheck. The zero value is no claim.
type Claim struct {
	Instance string
	// Offered lets another instance take over, while the built-in controller stays disabled.
	Offered bool
	Failover
}

// Failover tells what becomes of a claim while its instance is down. With the zero value it holds for ever.
type Failover struct {
	// The claim lapses once Lease has not been renewed for After.
	After time.Duration
	Lease types.NamespacedName
	// WhyNot is for people, on a claim that holds for ever though failover was asked for. It is one line.
	WhyNot string
	// Unavailable is true when that is a fault of the install, and no protection of the Cluster.
	Unavailable bool
}

// WhyItHolds words WhyNot in full.
func (f Failover) WhyItHolds() string {
	if f.Unavailable {
		return unavailable + f.WhyNot
	}
	return f.WhyNot
}

// Lapses reports whether the built-in controller takes over by itself.
func (f Failover) Lapses() bool {
	return f.After != 0
}

// String returns the marker.
func (c Claim) String() string {
	marker := prefix + c.Instance + ")"
	if c.Offered {
		marker = prefix + c.Instance + offer + ")"
	}
	switch {
	case c.Lapses():
		return marker + lapses + c.After.String() + afterLease + c.Lease.String()
	case c.WhyItHolds() != "":
		return marker + doesNotLapse + c.WhyItHolds()
	}
	return marker
}

// Parse reads the marker at the start of message.
func Parse(message string) Claim {
	line, _, _ := strings.Cut(message, "\n")
	rest, marked := strings.CutPrefix(line, prefix)
	inside, terms, closed := strings.Cut(rest, ")")
	instance, offered := strings.CutSuffix(inside, offer)
	if !marked || !closed || instance == "" {
		return Claim{}
	}
	return Claim{Instance: instance, Offered: offered, Failover: parseFailover(terms)}
}

func parseFailover(terms string) Failover {
	if why, found := strings.CutPrefix(terms, doesNotLapse); found {
		why, ofInstall := strings.CutPrefix(why, unavailable)
		return Failover{WhyNot: why, Unavailable: ofInstall}
	}
	terms, found := strings.CutPrefix(terms, lapses)
	written, lease, _ := strings.Cut(terms, afterLease)
	namespace, name, named := strings.Cut(lease, "/")
	after, err := time.ParseDuration(written)
	if !found || !named || err != nil || after == 0 {
		return Failover{}
	}
	return Failover{After: after, Lease: types.NamespacedName{Namespace: namespace, Name: name}}
}

// Of returns the claim on a MachineHealthCheck.
func Of(mhc *clusterv1.MachineHealthCheck) Claim {
	if paused := meta.FindStatusCondition(mhc.Status.Conditions, clusterv1.PausedCondition); paused != nil {
		return Parse(paused.Message)
	}
	return Claim{}
}

// Replace puts c in the place of the claim that a MachineHealthCheck has.
func (c Claim) Replace(mhc *clusterv1.MachineHealthCheck) {
	paused := meta.FindStatusCondition(mhc.Status.Conditions, clusterv1.PausedCondition)
	line, _, _ := strings.Cut(paused.Message, "\n")
	paused.Message = c.String() + paused.Message[len(line):]
}

// LeaseName names the leader election Lease of an instance.
func LeaseName(instance string) string {
	return "mhc-manager-" + instance
}
