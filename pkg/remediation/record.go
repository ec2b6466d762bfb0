package remediation

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// A record that is only history may delay a repair by this much.
const historyTimeout = 2 * time.Second

func (r *run) writeRecord(ctx context.Context, change healthcheck.RecordChange) error {
	_, err := r.sendRecord(ctx, change)
	return err
}

// sendRecord returns the record as it is stored now, or nil if none was written.
func (r *run) sendRecord(ctx context.Context, change healthcheck.RecordChange) (*v1beta1.MachineRemediation, error) {
	if !change.Required {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, historyTimeout)
		defer cancel()
	}
	record := change.Record.DeepCopy()
	var err error
	switch {
	case change.Stored == nil && record == nil:
		return nil, nil
	case record == nil:
		err = r.Client.Delete(ctx, change.Stored.DeepCopy(), client.Preconditions{ResourceVersion: &change.Stored.ResourceVersion})
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("pruning MachineRemediation %s: %w", change.Stored.Name, err)
		}
		r.Memory.Forget(change.Stored)
		return nil, nil
	case change.Stored == nil:
		err = r.Client.Create(ctx, record)
	default:
		record, err = r.patchRecord(ctx, change.Stored, record)
	}
	if rescued := stored.Rescued(record, change.Record); err == nil && rescued != nil {
		record, err = r.patchRecord(ctx, record, rescued)
	}
	if apierrors.IsAlreadyExists(err) || change.Stored != nil && apierrors.IsNotFound(err) {
		return nil, targets.ErrStale
	}
	if err != nil {
		return nil, fmt.Errorf("writing MachineRemediation %s: %w", change.Record.Name, err)
	}
	r.Memory.Remember(record.DeepCopy())
	if change.Record.Spec.Outcome != "" && (change.Stored == nil || change.Stored.Spec.Outcome == "") {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.result.Finished = append(r.result.Finished, change.Record)
	}
	return record, nil
}

// patchRecord keeps the fields that a later release has written.
func (r *run) patchRecord(ctx context.Context, before, after *v1beta1.MachineRemediation) (*v1beta1.MachineRemediation, error) {
	written := &v1beta1.MachineRemediation{ObjectMeta: metav1.ObjectMeta{Namespace: before.Namespace, Name: before.Name}}
	body, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err == nil {
		err = r.Client.Patch(ctx, written, client.RawPatch(types.MergePatchType, body))
	}
	return written, err
}

// noteRequest records at once that a request was made, or a wait began. A remediator may delete a request before any read sees it.
func (r *run) noteRequest(ctx context.Context, record *v1beta1.MachineRemediation, made metav1.Time) {
	if record == nil || !record.Spec.Steps[len(record.Spec.Steps)-1].RequestedAt.IsZero() {
		return
	}
	requested := record.DeepCopy()
	requested.Spec = stored.Spec(requested)
	requested.Spec.Steps[len(record.Spec.Steps)-1].RequestedAt = made
	r.note(r.writeRecord(ctx, healthcheck.RecordChange{Stored: record, Record: requested, Required: record.Spec.Policy != ""}))
}

func recordRefusal(err error) targets.Refusal {
	return targets.Refusal{Message: "under a policy a repair is recorded first, which failed: " + text.Line(err.Error(), 300)}
}
