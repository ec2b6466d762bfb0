package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

var deletingKey = Key{UnhealthyNode, "metadata.deletionTimestamp"}

func nodeDeleting(in Input, results []Result) []Result {
	result := Result{Key: deletingKey, Field: "detection.nodeDeletingTimeoutSeconds"}
	switch timeout := timers.Seconds(in.HealthCheck.Rules.Detection.NodeDeletingTimeoutSeconds); {
	case !in.nodeConditionsCount():
	case in.Machine.Node.DeletionTimestamp == nil:
		if result.Status = Clear; in.explains {
			result.Evidence = fmt.Sprintf("Its Node is not being deleted (which fails after %s)", timeout)
		}
	default:
		since := instant.Latest(in.Machine.Node.DeletionTimestamp.Time, in.Machine.InheritedNodeAt())
		result.Message = fmt.Sprintf("Its Node has been in deletion since %s (timeout %s)", text.Time(since), timeout)
		result = in.timed(result, since, timeout)
	}
	return append(results, result)
}

func nodeDeletion(from, to *corev1.Node) { to.DeletionTimestamp = from.DeletionTimestamp }
