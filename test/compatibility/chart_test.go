package compatibility

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// values.yaml sets every value of the release's chart. A comment says what each must put into the manifests, or keep out.
func TestEachChartValueStillTakesEffect(t *testing.T) {
	rig.NeedsTools(t)
	eachRelease(t, func(t *testing.T, r release) {
		helm, err := sandbox.Tool("helm")
		must(t, err)
		effects := regexp.MustCompile(`(?m)# (gives|removes) (.+)$`)
		for _, values := range glob(t, r.path("values*.yaml")) {
			manifests, err := sandbox.Run(t.Context(), nil, helm, "template", "charts/mhc-manager", "--values", values,
				"--api-versions", "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy")
			must(t, err)
			for _, effect := range effects.FindAllStringSubmatch(read(t, values), -1) {
				if strings.Contains(manifests, effect[2]) != (effect[1] == "gives") {
					t.Errorf("a value no longer %s %q", effect[1], effect[2])
				}
			}
		}
	})
}
