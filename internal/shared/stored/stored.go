// Package stored keeps a MachineRemediation whole under the CRD of an earlier release. Helm leaves that
// in place, and the API server then drops the fields that it lacks. Those go into an annotation instead.
package stored

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Finished records are pruned beyond these, unless the operator's flags say otherwise.
const (
	DefaultMaxAge   = 30 * 24 * time.Hour
	DefaultMaxCount = 200
)

// laterFields are those that came after the first release. Only a field directly under spec can be kept so.
type laterFields struct {
	FailedChecks []v1beta1.FailedCheck   `json:"failedChecks,omitempty"`
	Holds        []v1beta1.HoldRecord    `json:"holds,omitempty"`
	Interruption v1beta1.Interruptions   `json:"interruptions,omitzero"`
	Rule         string                  `json:"rule,omitempty"`
	Approval     v1beta1.ApprovalNeed    `json:"approval,omitempty"`
	OverLimit    []v1beta1.StepOverLimit `json:"overLimit,omitempty"`
	ReopenedAt   metav1.Time             `json:"reopenedAt,omitzero"`
	HealthySince metav1.Time             `json:"healthySince,omitzero"`
	DefaultsFrom string                  `json:"defaultsFrom,omitempty"`
	FailedAt     metav1.Time             `json:"failedAt,omitzero"`
}

func encode(spec *v1beta1.MachineRemediationSpec) string {
	encoded, _ := json.Marshal(laterFields{spec.FailedChecks, spec.Holds, spec.Interruptions, spec.Rule, spec.Approval, spec.OverLimit, spec.ReopenedAt, spec.HealthySince, spec.DefaultsFrom, spec.FailedAt})
	return string(encoded)
}

// Spec returns all that a record holds.
func Spec(record *v1beta1.MachineRemediation) v1beta1.MachineRemediationSpec {
	kept, found := record.Annotations[v1beta1.LaterFieldsAnnotation]
	if !found {
		return record.Spec
	}
	spec, later := record.Spec, laterFields{}
	if json.Unmarshal([]byte(kept), &later) == nil {
		spec.FailedChecks, spec.Holds, spec.Interruptions, spec.DefaultsFrom, spec.FailedAt = later.FailedChecks, later.Holds, later.Interruption, later.DefaultsFrom, later.FailedAt
		spec.Rule, spec.Approval, spec.OverLimit, spec.ReopenedAt, spec.HealthySince = later.Rule, later.Approval, later.OverLimit, later.ReopenedAt, later.HealthySince
	}
	return spec
}

// Refresh brings the annotation up to date with the spec, on a record that has it.
func Refresh(record *v1beta1.MachineRemediation) {
	if _, found := record.Annotations[v1beta1.LaterFieldsAnnotation]; found {
		record.Annotations[v1beta1.LaterFieldsAnnotation] = encode(&record.Spec)
	}
}

// Rescued returns a record that the API server has answered with, annotated with what it has dropped of the one that was sent. It is nil if nothing is lost.
func Rescued(answered, sent *v1beta1.MachineRemediation) *v1beta1.MachineRemediation {
	if encode(new(Spec(answered))) == encode(&sent.Spec) {
		return nil
	}
	rescued := answered.DeepCopy()
	metav1.SetMetaDataAnnotation(&rescued.ObjectMeta, v1beta1.LaterFieldsAnnotation, encode(&sent.Spec))
	return rescued
}
