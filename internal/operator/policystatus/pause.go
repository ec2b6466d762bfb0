package policystatus

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

func isPaused(p client.Object) bool {
	return rpol.PauseOf(p).Holds(time.Now())
}

// endPauses removes the annotations of each pause that has expired, whose old time would end the next one at once. It returns when the next expires, or zero.
func endPauses[T client.Object](ctx context.Context, writer client.Writer, policies []T) (next time.Time, errs error) {
	for _, p := range policies {
		switch pause := rpol.PauseOf(p); {
		case pause.Expired(time.Now()):
			resumed := p.DeepCopyObject().(T)
			for _, key := range rpol.PauseAnnotations() {
				delete(resumed.GetAnnotations(), key)
			}
			// After a conflict the newer version comes by itself, and may have another pause.
			if err := writer.Patch(ctx, resumed, client.MergeFromWithOptions(p, client.MergeFromWithOptimisticLock{})); !apierrors.IsConflict(err) {
				errs = errors.Join(errs, client.IgnoreNotFound(err))
			}
		case !pause.Until.IsZero() && (next.IsZero() || pause.Until.Before(next)):
			next = pause.Until
		}
	}
	return next, errs
}
