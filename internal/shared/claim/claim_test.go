package claim

import "testing"

func FuzzParse(f *testing.F) {
	f.Add("Reconciled by mhc-manager (instance eu)\nAnnotated cluster.x-k8s.io/paused (why)")
	f.Add("Reconciled by mhc-manager (instance eu, offered to others)")
	f.Add("Cluster spec.paused is set to true")
	f.Fuzz(func(t *testing.T, message string) {
		c := Parse(message)
		if marker := c.String(); c != (Claim{}) && (len(message) < len(marker) || message[:len(marker)] != marker) {
			t.Errorf("%q is read as %+v", message, c)
		}
	})
}

// Stored claims must be read by every later release.
func TestTheStoredForms(t *testing.T) {
	for message, want := range map[string]Claim{
		"Reconciled by mhc-manager (instance eu)\nmore (words)":      {Instance: "eu"},
		"Reconciled by mhc-manager (instance eu, offered to others)": {Instance: "eu", Offered: true},
		"Paused; Reconciled by mhc-manager (instance eu)":            {},
	} {
		if got := Parse(message); got != want {
			t.Errorf("%q is read as %+v, not %+v", message, got, want)
		}
	}
}
