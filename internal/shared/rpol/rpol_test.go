package rpol

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func FuzzAPatternMatchesAsIfAnchored(f *testing.F) {
	for _, pattern := range []string{"DCGM", "DCGM.*", "DCGM|DCGMError", "DCGM.*?", "Error", "(?i)dcgmerror", "("} {
		f.Add(pattern, "DCGMError")
	}
	f.Fuzz(func(t *testing.T, pattern, reason string) {
		got := RuleFor([]v1beta1.Rule{{Match: v1beta1.RuleMatch{ReasonPattern: pattern}}}, "GPU", reason) == 0
		_, invalid := regexp.Compile(pattern)
		// An open \Q would quote the anchor.
		anchored, err := regexp.Compile(`\A(?:` + pattern + `)\z`)
		if pattern == "" || strings.Contains(pattern, `\Q`) {
			return
		}
		if want := invalid == nil && err == nil && anchored.MatchString(reason); got != want {
			t.Errorf("%q on %q gives %t", pattern, reason, got)
		}
	})
}
