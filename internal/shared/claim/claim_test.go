package claim

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func FuzzParse(f *testing.F) {
	f.Add("Reconciled by mhc-manager (instance eu)\nAnnotated cluster.x-k8s.io/paused (why)")
	f.Add("Reconciled by mhc-manager (instance eu, offered to others)")
	f.Add("Reconciled by mhc-manager (instance eu); lapses 10m after the last renewal of Lease a/b")
	f.Add("Reconciled by mhc-manager (instance eu); does not lapse: why")
	f.Add("Cluster spec.paused is set to true")
	f.Fuzz(func(t *testing.T, message string) {
		c := Parse(message)
		holder := Claim{Instance: c.Instance, Offered: c.Offered}
		if c != (Claim{}) && (!strings.HasPrefix(message, holder.String()) || Parse(c.String()) != c) {
			t.Errorf("%q is read as %+v", message, c)
		}
	})
}

// Stored claims must be read by every later release.
func TestTheStoredForms(t *testing.T) {
	const eu = "Reconciled by mhc-manager (instance eu)"
	for message, want := range map[string]Claim{
		eu + "\nmore (words)": {Instance: "eu"},
		"Reconciled by mhc-manager (instance eu, offered to others)": {Instance: "eu", Offered: true},
		"Paused; " + eu: {},
		eu + "; lapses 10m0s after the last renewal of Lease ops/mhc-manager-eu\nmore": {
			Instance: "eu", Failover: Failover{After: 10 * time.Minute, Lease: types.NamespacedName{Namespace: "ops", Name: "mhc-manager-eu"}},
		},
		eu + "; does not lapse: a policy (p) holds it\nmore":       {Instance: "eu", Failover: Failover{WhyNot: "a policy (p) holds it"}},
		eu + "; does not lapse: failover is unavailable: why":      {Instance: "eu", Failover: Failover{WhyNot: "why", Unavailable: true}},
		eu + "; lapses soon after the last renewal of Lease ops/a": {Instance: "eu"},
	} {
		if got := Parse(message); got != want {
			t.Errorf("%q is read as %+v, not %+v", message, got, want)
		}
	}
}
