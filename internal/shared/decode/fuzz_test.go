package decode

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// A cache that is filled from a list reads each object twice, and the second reading is the one that it keeps.
func FuzzASpecIsReadTheSameTwice(f *testing.F) {
	f.Add(`{"clusterName": "demo", "checks": {"unhealthyExpressions": [{"expression": "e", "severity": "low"}], "omens": 1}}`)
	f.Add(`{"checks": {"nodeStartupTimeoutSeconds": "soon"}, "remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": "40%"}}}`)
	f.Add(`{"rules": [], "pace": {"maxInFlight": 1, "retry": {"limit": 0}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var spec map[string]any
		if json.Unmarshal([]byte(text), &spec) != nil {
			return
		}
		object := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a"}, "spec": spec}}
		before := object.DeepCopy()
		first, second := ReadHealthCheck(object), ReadHealthCheck(object)
		if first.Name != "a" || !slices.Equal(first.Expressions, second.Expressions) || len(first.UnknownFields) != len(second.UnknownFields) {
			t.Errorf("it is read as %+v, and then as %+v", first, second)
		}
		if policy, err := ReadPolicy(object); err == nil && policy.Name != "a" {
			t.Errorf("the policy is read as %+v", policy)
		}
		if !equality.Semantic.DeepEqual(before, object) {
			t.Errorf("reading has changed %v to %v", before, object)
		}
	})
}
