package failover

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
)

// The admission policies judge a dry run of this field manager by the claim that it carries.
const probeManager = claim.FieldManager + "-probe"

// probe asks the API server whether a claim on our Lease holds now, and would lapse later. It
// returns why not, or "". That covers an older admission policy, a binding that misses our Lease, and a wrong clock.
func (f *Failover) probe(ctx context.Context, claimed *clusterv1.MachineHealthCheck) (whyNot string, _ error) {
	// Half, so that a clock which drifts is noticed before the claims lapse.
	if holds, err := f.holds(ctx, claimed, max(f.After/2, f.LeaseDuration)); err != nil || !holds {
		return fmt.Sprintf("admission policy mhc-manager-failover does not see Lease %s being renewed; if it was deleted and applied again, restart the API servers; "+
			"else install it with the Lease's namespace in its binding, and check the clocks", f.Lease), err
	}
	if holds, err := f.holds(ctx, claimed, -time.Hour); err != nil || holds {
		return "an admission policy of an earlier release is installed; apply config/admission again, and config/admission-quiet if you use it", err
	}
	return "", nil
}

// holds reports whether the built-in controller would be kept from a MachineHealthCheck whose claim lapses after a duration.
func (f *Failover) holds(ctx context.Context, claimed *clusterv1.MachineHealthCheck, after time.Duration) (bool, error) {
	// Another name, so that the write is a change.
	asked := claim.Claim{Instance: probeManager, Failover: claim.Failover{After: after, Lease: f.Lease}}
	written := claimed.DeepCopy()
	asked.Replace(written)
	err := f.Client.Status().Patch(ctx, written, client.MergeFromWithOptions(claimed, client.MergeFromWithOptimisticLock{}), client.DryRunAll, client.FieldOwner(probeManager))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return true, nil
	}
	// The quiet admission policy undoes the change.
	return claim.Of(written) != asked, err
}
