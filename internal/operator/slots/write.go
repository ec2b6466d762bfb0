package slots

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const forgetFailureAfter = time.Minute

// differs reports whether counts are other than the cached ones.
func (k *Keeper) differs(counts *fleetlimit.Counts) bool {
	return !slices.ContainsFunc(k.Fleet.FleetPolicies.List(), func(cached *v1beta1.FleetRemediationPolicy) bool {
		return cached.UID == counts.UID && equality.Semantic.DeepEqual(cached.Status, counts.Status)
	})
}

// failedWrite is the last write of a policy's counts, and how long the next must wait.
type failedWrite struct {
	err   error
	at    time.Time
	pause time.Duration
}

// write stores counts, or gives the last error again if that was a moment ago. A write whose reply is lost has taken a slot.
// Freeing that wakes the next Cluster, whose pass has no back-off of its own yet.
func (k *Keeper) write(ctx context.Context, counts *fleetlimit.Counts) error {
	maps.DeleteFunc(k.failed, func(_ string, old failedWrite) bool { return time.Since(old.at) > forgetFailureAfter })
	last := k.failed[counts.Name]
	if time.Since(last.at) < last.pause {
		return last.err
	}
	err := k.store(ctx, counts)
	switch {
	case err == nil:
		delete(k.failed, counts.Name)
	case !apierrors.IsConflict(err) && !errors.Is(err, targets.ErrStale) && ctx.Err() == nil:
		k.failed[counts.Name] = failedWrite{err, time.Now(), min(max(2*last.pause, settleTime), maxRetry)}
	}
	return err
}

// store leaves the current counts in the cache after a conflict too, without waiting for its watch.
func (k *Keeper) store(ctx context.Context, counts *fleetlimit.Counts) error {
	written := counts.DeepCopy()
	err := k.Client.Status().Update(ctx, written)
	if err == nil {
		k.Fleet.Remember(written)
		return nil
	}
	if apierrors.IsConflict(err) {
		current := &v1beta1.FleetRemediationPolicy{}
		if readErr := k.Client.Get(ctx, client.ObjectKeyFromObject(counts), current); readErr != nil {
			err = readErr
		} else {
			k.Fleet.Remember(current)
		}
	}
	if apierrors.IsNotFound(err) {
		return targets.ErrStale
	}
	return fmt.Errorf("the counts of FleetRemediationPolicy %s cannot be written: %w", counts.Name, err)
}
