package slots

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// differs reports whether counts are other than the cached ones.
func (k *Keeper) differs(counts *fleetlimit.Counts) bool {
	return !slices.ContainsFunc(k.Fleet.FleetPolicies.List(), func(cached *v1beta1.FleetRemediationPolicy) bool {
		return cached.UID == counts.UID && equality.Semantic.DeepEqual(cached.Status, counts.Status)
	})
}

// write stores counts. After a conflict the cache has the current ones, without waiting for its watch.
func (k *Keeper) write(ctx context.Context, counts *fleetlimit.Counts) error {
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
