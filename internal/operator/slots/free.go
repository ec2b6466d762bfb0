package slots

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// Changes are gathered for this long, because an incident makes many.
	settleTime = 250 * time.Millisecond
	maxRetry   = 10 * time.Second
	// No slot is taken while counts are brought up to date, so the rest of many reads is left for the next round.
	readBudget = time.Second
)

// run keeps the counts up to date until ctx ends.
func (k *Keeper) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for pause := settleTime; ; {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-k.changed:
		}
		timer.Reset(pause)
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		due, err := k.update(ctx)
		switch {
		case err == nil:
			pause = settleTime
		case apierrors.IsConflict(err) || errors.Is(err, targets.ErrStale):
			k.noteChange()
		default:
			k.Log.Error(err, "A fleet's counts are out of date, and will be tried again")
			pause = min(2*pause, maxRetry)
			k.noteChange()
		}
		if len(due) > 0 {
			timer.Reset(time.Until(slices.MinFunc(due, time.Time.Compare)))
		}
	}
}

// update frees slots, counts our repairs, and wakes the Clusters whose turn has come. It returns when to look again.
func (k *Keeper) update(ctx context.Context) (due []time.Time, errs error) {
	unlock, err := k.lock(ctx)
	if err != nil {
		return nil, nil
	}
	defer unlock()
	var limited []*fleetlimit.Counts
	for _, policy := range k.Fleet.FleetPolicies.List() {
		if counts := fleetlimit.Open(policy, time.Now()); frpol.HasLimits(policy) {
			limited = append(limited, counts)
		} else if counts.Status.Slots, counts.Status.Starts, counts.Status.Queue = nil, nil, nil; k.differs(counts) {
			errs = errors.Join(errs, k.write(ctx, counts))
		}
	}
	if len(limited) == 0 {
		return nil, errs
	}
	members, err := k.Fleet.Members(ctx)
	if err != nil {
		return nil, err
	}
	// Our cache may be behind another instance's records, and would count again what that has just freed.
	ours := maps.Clone(members)
	maps.DeleteFunc(ours, func(_ string, member fleet.Member) bool { return member.Instance() != k.Instance })
	due = k.dropAbsent(limited)
	for i, counts := range limited {
		stored := fleetlimit.Open(counts.FleetRemediationPolicy, counts.Now)
		countRecords(counts, ours)
		errs = errors.Join(errs, k.free(ctx, counts, members))
		counts.Expire()
		k.enqueue(counts)
		if due = append(due, counts.Expiries()...); k.differs(counts) {
			if err := k.write(ctx, counts); err != nil {
				// The other policies go on, and this one's Clusters go by what is stored.
				limited[i], errs = stored, errors.Join(errs, err)
			}
		}
	}
	k.wakeNext(limited, members)
	return due, errs
}

// free ends our reservations that no pass is using, and the slots of our repairs that are over. Another instance's are left to it, or to time.
func (k *Keeper) free(ctx context.Context, counts *fleetlimit.Counts, members map[string]fleet.Member) error {
	k.mu.Lock()
	reserving := k.reserving.Clone()
	k.mu.Unlock()
	began := time.Now()
	for _, slot := range slices.Clone(counts.Status.Slots) {
		member, known := members[slot.Cluster]
		owner := member.Instance()
		if slot.ReservedBy != "" {
			owner = slot.ReservedBy
		}
		if !k.sees(slot.Cluster) || owner != "" && owner != k.Instance || slot.ReservedBy != "" && reserving.Has(slot.Cluster) {
			continue
		}
		repair := fleetlimit.Repair{FleetRepair: slot.FleetRepair}
		if i := slices.IndexFunc(member.Records, func(record *v1beta1.MachineRemediation) bool { return record.Name == slot.Record }); i >= 0 {
			repair = fleetlimit.RepairOf(member.Records[i])
		}
		if !repair.InFlight {
			if time.Since(began) > readBudget {
				k.noteChange()
				return nil
			}
			var err error
			if repair, err = k.readRepair(ctx, slot.FleetRepair); err != nil {
				return err
			}
		}
		if !repair.InFlight || known && owner != "" && !frpol.Selects(counts.FleetRemediationPolicy, member.Cluster) {
			counts.Free(repair)
		} else {
			counts.Keep(repair)
		}
	}
	return nil
}

// readRepair reads live, because the instance that had the Cluster before may have written what our cache lacks.
func (k *Keeper) readRepair(ctx context.Context, name v1beta1.FleetRepair) (fleetlimit.Repair, error) {
	record := &v1beta1.MachineRemediation{}
	err := k.Client.Get(ctx, client.ObjectKey{Namespace: keyOf(name.Cluster).Namespace, Name: name.Record}, record)
	if client.IgnoreNotFound(err) != nil {
		return fleetlimit.Repair{}, fmt.Errorf("reading MachineRemediation %s of Cluster %s: %w", name.Record, name.Cluster, err)
	}
	repair := fleetlimit.RepairOf(record)
	repair.FleetRepair = name
	return repair, nil
}
