package hold

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func writeRefused(in Input) *Hold {
	for _, object := range []metav1.Object{in.Machine.Object, in.Machine.By.Object} {
		if refusal, found := in.Cluster.Snapshot.Refusals[object.GetUID()]; found && !refusal.OfRequest {
			return &Hold{Message: refusal.Message, Recheck: recheckLater}
		}
	}
	return nil
}

// requestRefused finds a request that cannot be created, or requests that cannot be listed.
func requestRefused(in Input) *Hold {
	snapshot, problem := in.Cluster.Snapshot, in.Machine.RequestsProblem
	if refusal := snapshot.Refusals[in.Machine.Object.UID]; refusal.OfRequest {
		problem = cmp.Or(problem, refusal.Message)
	}
	if ref := in.Repair.Step().TemplateRef; ref != nil {
		problem = cmp.Or(problem, snapshot.Requests[ref.RequestKind()].Problem)
	}
	if problem == "" {
		return nil
	}
	return &Hold{Message: problem, Recheck: recheckLater}
}
