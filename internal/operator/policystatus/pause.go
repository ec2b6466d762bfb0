package policystatus

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

func isPaused(p *v1beta1.RemediationPolicy) bool {
	return rpol.PauseOf(p).Holds(time.Now())
}

// endPauses removes the annotations of each pause that has expired, whose old time would end the next one at once. It returns when the next expires, or zero.
func (r *Reconciler) endPauses(ctx context.Context, policies []*v1beta1.RemediationPolicy) (next time.Time, errs error) {
	for _, p := range policies {
		switch pause := rpol.PauseOf(p); {
		case pause.Expired(time.Now()):
			resumed := p.DeepCopy()
			for _, key := range rpol.PauseAnnotations() {
				delete(resumed.Annotations, key)
			}
			// After a conflict the newer version comes by itself, and may have another pause.
			if err := r.Client.Patch(ctx, resumed, client.MergeFromWithOptions(p, client.MergeFromWithOptimisticLock{})); !apierrors.IsConflict(err) {
				errs = errors.Join(errs, client.IgnoreNotFound(err))
			}
		case !pause.Until.IsZero() && (next.IsZero() || pause.Until.Before(next)):
			next = pause.Until
		}
	}
	return next, errs
}
