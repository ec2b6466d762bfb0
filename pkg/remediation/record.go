package remediation

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A record that is only history may delay a repair by this much.
const historyTimeout = 2 * time.Second

func (r *run) writeRecord(ctx context.Context, change healthcheck.RecordChange) error {
	if !change.Required {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, historyTimeout)
		defer cancel()
	}
	record := change.Record.DeepCopy()
	var err error
	switch {
	case change.Stored == nil && record == nil:
		return nil
	case record == nil:
		err = r.Client.Delete(ctx, change.Stored.DeepCopy(), client.Preconditions{ResourceVersion: &change.Stored.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("pruning MachineRemediation %s: %w", change.Stored.Name, err)
		}
		r.Memory.Forget(change.Stored)
		return nil
	case change.Stored == nil:
		err = r.Client.Create(ctx, record)
	default:
		// A patch keeps the fields that a later release has written.
		err = r.Client.Patch(ctx, record, client.MergeFromWithOptions(change.Stored, client.MergeFromWithOptimisticLock{}))
	}
	if apierrors.IsAlreadyExists(err) || change.Stored != nil && apierrors.IsNotFound(err) {
		return targets.ErrStale
	}
	if err != nil {
		return fmt.Errorf("writing MachineRemediation %s: %w", change.Record.Name, err)
	}
	r.Memory.Remember(record)
	if change.Record.Spec.Outcome != "" && (change.Stored == nil || change.Stored.Spec.Outcome == "") {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.result.Finished = append(r.result.Finished, change.Record)
	}
	return nil
}

func recordRefusal(err error) targets.Refusal {
	return targets.Refusal{Message: "under a policy a repair is recorded first, which failed: " + text.Line(err.Error(), 300)}
}
