package remediation

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Report writes the metadata and status of each MachineHealthCheck, where they differ from what is stored.
func (a *Applier) Report(ctx context.Context, checks []*healthcheck.CheckPlan) Result {
	r := &run{Applier: a}
	each(r, checks, func(check *healthcheck.CheckPlan) { r.report(ctx, check) })
	return r.result
}

func (r *run) report(ctx context.Context, check *healthcheck.CheckPlan) {
	stored := check.Stored
	if !equality.Semantic.DeepEqual(&stored.ObjectMeta, &check.Desired.ObjectMeta) {
		desired := *stored
		desired.ObjectMeta = check.Desired.ObjectMeta
		written, err := r.patchHealthCheck(ctx, stored, &desired, false)
		switch {
		case r.note(err):
			stored = written
			r.emit(stored, check.MetadataEvents)
		case stale(err):
			return
		default:
			// Metadata passes through Cluster API's webhook, which is down when its manager is.
			if check.ChangesTimers() {
				r.refuse(stored.UID, targets.Refusal{Message: "its timers cannot be saved on the MachineHealthCheck: " + text.Line(err.Error(), 300)})
			}
			if check.StatusAfterMetadata {
				return
			}
		}
	}
	if !sameStatus(stored.Status, check.Desired.Status) {
		desired := *stored
		desired.Status = check.Desired.Status
		if _, err := r.patchHealthCheck(ctx, stored, &desired, true); r.note(err) {
			r.emit(stored, check.StatusEvents)
		}
	}
}

// sameStatus spares reflection the thousands of targets.
func sameStatus(a, b clusterv1.MachineHealthCheckStatus) bool {
	same := slices.Equal(a.Targets, b.Targets)
	a.Targets, b.Targets = nil, nil
	return same && equality.Semantic.DeepEqual(a, b)
}

func (r *run) patchHealthCheck(ctx context.Context, stored, desired *clusterv1.MachineHealthCheck, status bool) (*clusterv1.MachineHealthCheck, error) {
	body, err := client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}).Data(desired)
	if err != nil {
		return nil, err
	}
	written := &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{Namespace: stored.Namespace, Name: stored.Name}}
	if patch := client.RawPatch(types.MergePatchType, body); status {
		err = r.Client.Status().Patch(ctx, written, patch)
	} else {
		err = r.Client.Patch(ctx, written, patch)
	}
	if apierrors.IsNotFound(err) {
		return nil, targets.ErrStale
	} else if err != nil {
		return nil, fmt.Errorf("writing MachineHealthCheck %s: %w", stored.Name, err)
	}
	r.Memory.Remember(written)
	return written, nil
}
