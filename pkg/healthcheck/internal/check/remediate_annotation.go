package check

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
)

func remediateAnnotation(in Input, results []Result) []Result {
	result := Result{Key: Key{Reason: HasRemediateAnnotation}, Status: Clear}
	if input.Annotated(in.Machine.Object, clusterv1.RemediateMachineAnnotation) {
		result.Status, result.Message = Failing, "Annotation "+clusterv1.RemediateMachineAnnotation+" asks for repair"
	}
	return append(results, result)
}
