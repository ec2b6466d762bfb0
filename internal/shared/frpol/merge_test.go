package frpol

import (
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

func parse[T any](t *testing.T, text string) (into T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &into); err != nil {
		t.Fatal(err)
	}
	return into
}

func TestAPolicyInheritsFieldByField(t *testing.T) {
	const reboot, deletion = "steps: [{type: External}]", "steps: [{type: Owner}], rules: [{name: r, steps: [{type: Owner}]}]"
	for name, c := range map[string]struct {
		own, defaults, want string
		zeros, inherited    []string
	}{
		"inside a block": {
			own: "{pace: {retry: {limit: 5}}}", defaults: "{pace: {maxInFlight: 10%, retry: {limit: 2, backoffSeconds: 60}}}",
			want: "{pace: {maxInFlight: 10%, retry: {limit: 5, backoffSeconds: 60}}}", inherited: []string{"pace.maxInFlight", "pace.retry.backoffSeconds"},
		},
		"a number or a percentage is one field": {own: "{pace: {maxInFlight: 2}}", defaults: "{pace: {maxInFlight: 10%}}", want: "{pace: {maxInFlight: 2}}"},
		"a list is one field":                   {own: "{breaker: {ignore: [Starting]}}", defaults: "{breaker: {ignore: [Deleting]}}", want: "{breaker: {ignore: [Starting]}}"},
		"an empty list is a value":              {own: "{}", zeros: []string{"breaker.ignore"}, defaults: "{breaker: {ignore: [Deleting]}}", want: "{}"},
		"0 is a value":                          {own: "{}", zeros: []string{"breaker.minAllowed"}, defaults: "{breaker: {minAllowed: 1}}", want: "{}"},
		"steps keep rules out":                  {own: "{" + reboot + "}", defaults: "{" + deletion + "}", want: "{" + reboot + "}"},
		"rules keep steps out":                  {own: "{rules: [{name: own}]}", defaults: "{" + deletion + "}", want: "{rules: [{name: own}]}"},
		"without either it has both":            {own: "{}", defaults: "{" + deletion + "}", want: "{" + deletion + "}", inherited: []string{"rules", "steps"}},
		"neither mode nor whenOperatorDown":     {own: "{}", defaults: "{mode: Observe, whenOperatorDown: HandBack}", want: "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			own := parse[v1beta1.RemediationPolicySpec](t, c.own)
			merged, inherited := Merge(own, c.zeros, parse[v1beta1.PolicyDefaults](t, c.defaults))
			if !equality.Semantic.DeepEqual(merged, parse[v1beta1.RemediationPolicySpec](t, c.want)) || !slices.Equal(inherited, c.inherited) {
				t.Errorf("it is %+v and inherits %v, want %s and %v", merged, inherited, c.want, c.inherited)
			}
			if !equality.Semantic.DeepEqual(own, parse[v1beta1.RemediationPolicySpec](t, c.own)) {
				t.Error("the cached policy was changed")
			}
		})
	}
}

func TestDefaultsHaveEveryFieldOfAPolicyButItsSelectorAndPriority(t *testing.T) {
	spec, defaults := reflect.TypeFor[v1beta1.RemediationPolicySpec](), reflect.TypeFor[v1beta1.PolicyDefaults]()
	for field := range spec.Fields() {
		if same, found := defaults.FieldByName(field.Name); (!found || same.Type != field.Type) && field.Name != "HealthCheckSelector" && field.Name != "Priority" {
			t.Errorf("PolicyDefaults lacks %s: add it there, to AsPolicy and to Merge", field.Name)
		}
	}
}
