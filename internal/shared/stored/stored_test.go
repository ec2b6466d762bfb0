package stored

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Whatever the annotation says, what it gives can be kept again, and no other field changes.
func FuzzLaterFields(f *testing.F) {
	f.Add(`{"failedChecks":[{"reason":"UnhealthyNode","name":"Ready"}],"holds":[{"rule":"Breaker","since":"2030-01-01T00:00:00Z","seconds":3}],"interruptions":{"repeats":2}}`)
	f.Add(`{"machineName":"other","holds":[null]}`)
	f.Fuzz(func(t *testing.T, annotation string) {
		answered := &v1beta1.MachineRemediation{Spec: v1beta1.MachineRemediationSpec{MachineName: "a"}}
		sent := answered.DeepCopy()
		metav1.SetMetaDataAnnotation(&sent.ObjectMeta, v1beta1.LaterFieldsAnnotation, annotation)
		sent.Spec = Spec(sent)
		if rescued := Rescued(answered, sent); rescued != nil {
			answered = rescued
		}
		if got := Spec(answered); got.MachineName != "a" || Rescued(answered, &v1beta1.MachineRemediation{Spec: got}) != nil || len(got.Holds) != len(sent.Spec.Holds) || got.Interruptions.Repeats != sent.Spec.Interruptions.Repeats {
			t.Errorf("%q gives %+v, and then %+v", annotation, sent.Spec, got)
		}
	})
}
