package rpol

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// PauseAnnotations returns those that a pause with an end consists of, on any kind.
func PauseAnnotations() []string {
	return []string{clusterv1.PausedAnnotation, v1beta1.PauseUntilAnnotation, v1beta1.PauseReasonAnnotation}
}

// Pause is what the annotations of a policy say. Values can be compared.
type Pause struct {
	Annotated bool
	// Until is zero for a pause without an end, and for one whose end is Unreadable.
	Until      time.Time
	Unreadable bool
}

// PauseOf reads that of a policy.
func PauseOf(object metav1.Object) (pause Pause) {
	_, pause.Annotated = object.GetAnnotations()[clusterv1.PausedAnnotation]
	if written, found := object.GetAnnotations()[v1beta1.PauseUntilAnnotation]; found {
		until, err := time.Parse(time.RFC3339, strings.TrimSpace(written))
		pause.Until, pause.Unreadable = until.UTC(), err != nil
	}
	return pause
}

// Expired reports whether the end has come. The pause is then over, whether or not its annotations have been removed.
func (p Pause) Expired(now time.Time) bool {
	return !p.Until.IsZero() && !now.Before(p.Until)
}

// Holds reports whether repairs are stopped at an instant.
func (p Pause) Holds(now time.Time) bool {
	return p.Annotated && !p.Expired(now)
}

// Version changes with all of a policy that a decision reads, and not with its status. Values can be compared.
type Version struct {
	uid        types.UID
	generation int64
	pause      Pause
	reason     string
}

// VersionOf returns that of a policy, or of its metadata.
func VersionOf(object metav1.Object) Version {
	return Version{object.GetUID(), object.GetGeneration(), PauseOf(object), object.GetAnnotations()[v1beta1.PauseReasonAnnotation]}
}

// SameVersions reports whether two lists have the same policies, of the same Versions.
func SameVersions[T metav1.Object](a, b []T) bool {
	return slices.EqualFunc(a, b, func(a, b T) bool { return VersionOf(a) == VersionOf(b) })
}
