package render

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// PauseTerms words the expiry and the reason beside a pause.
func PauseTerms(object metav1.Object) string {
	terms := ""
	if until := object.GetAnnotations()[v1beta1.PauseUntilAnnotation]; until != "" {
		terms += " until " + text.Line(until, 40)
	}
	if reason := object.GetAnnotations()[v1beta1.PauseReasonAnnotation]; reason != "" {
		terms += " (" + text.Line(reason, 120) + ")"
	}
	return terms
}

func pauseExpired(kind string, object metav1.Object) []Event {
	if !input.Annotated(object, clusterv1.PausedAnnotation) {
		return nil
	}
	return []Event{{Reason: "PauseExpired", Message: fmt.Sprintf("%s %s was paused%s, and is not any more", kind, object.GetName(), PauseTerms(object))}}
}

// pauseWarnings tells why a pause outlasts its expiry.
func pauseWarnings(kind string, object metav1.Object, expiry *verdict.PauseExpiry) []warning {
	switch {
	case expiry == nil:
	case expiry.Unreadable:
		return []warning{{"PauseExpiryUnreadable", fmt.Sprintf("%s %s stays paused: %s is %q, which is not a time like 2030-01-31T18:00:00Z",
			kind, object.GetName(), v1beta1.PauseUntilAnnotation, text.Line(object.GetAnnotations()[v1beta1.PauseUntilAnnotation], 60))}}
	case len(expiry.Unhealthy) > 0:
		return []warning{{"PauseOverrun", fmt.Sprintf("%s %s stays paused past %s, because these Machines are not healthy: %s",
			kind, object.GetName(), text.Time(expiry.Until), strings.Join(text.First(expiry.Unhealthy, 3), ", "))}}
	}
	return nil
}

// policyPauseWarnings tells why a policy's pause has no end.
func policyPauseWarnings(h *verdict.HealthCheck) []warning {
	if !h.PolicyPause.Annotated {
		return nil
	}
	kind, name := rpol.Split(h.PausePolicy.Name)
	return pauseWarnings(kind, &metav1.ObjectMeta{Name: name, Annotations: h.PausePolicy.Annotations}, &verdict.PauseExpiry{Unreadable: h.PolicyPause.Unreadable})
}
