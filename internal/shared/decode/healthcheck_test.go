package decode

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOnlyFieldsThatWeImplementAreKnown(t *testing.T) {
	for checks, want := range map[string]string{
		`{nodeStartupTimeoutSeconds: 60}`:                                      "[] []",
		`{unhealthyExpressions: [{expression: e, message: m}]}`:                "[{e m}] []",
		`{unhealthyExpressions: [{expression: e, message: m, severity: low}]}`: "[{e m}] [spec.checks.unhealthyExpressions[0].severity]",
		`{unhealthyExpressions: [{expression: e}], omens: 1}`:                  "[{e }] [spec.checks.omens]",
		`{unhealthyExpressions: e}`:                                            "[] [a field of another type",
		`{nodeStartupTimeoutSeconds: soon}`:                                    "[] [a field of another type",
	} {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(`{kind: MachineHealthCheck, metadata: {name: a}, status: {newer: 1}, spec: {clusterName: demo, checks: `+checks+`}}`), object); err != nil {
			t.Fatal(err)
		}
		mhc := ReadHealthCheck(object)
		if got := fmt.Sprint(mhc.Expressions, mhc.UnknownFields); !strings.HasPrefix(got, want) || mhc.Name != "a" || mhc.Spec.ClusterName != "demo" {
			t.Errorf("%s is read as %s of %q, not %s", checks, got, mhc.Spec.ClusterName, want)
		}
	}
}
