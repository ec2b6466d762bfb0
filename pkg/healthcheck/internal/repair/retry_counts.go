package repair

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/health"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// readByRetry returns the records without which pace.retry could count a relapse otherwise, now or later.
func readByRetry(h History) sets.Set[*record.Record] {
	pools, retries, machines := map[v1beta1.PoolReference][]*record.Record{}, map[v1beta1.PoolReference]*v1beta1.Retry{}, map[string][]*record.Record{}
	poolOf := func(r *record.Record) v1beta1.PoolReference {
		return v1beta1.PoolReference{Kind: r.Pool.Kind, Name: r.Pool.Name}
	}
	for _, r := range h.Records {
		pool := poolOf(r)
		if pools[pool] = append(pools[pool], r); r.HasMachine {
			machines[r.MachineName] = append(machines[r.MachineName], r)
		}
		// A pool may be under two policies, and each counts all of its records.
		if retry := h.retryOf(r); retry != nil && (retries[pool] == nil || stableTime(retry) > stableTime(retries[pool])) {
			retries[pool] = retry
		}
	}
	read := sets.New[*record.Record]()
	for pool, retry := range retries {
		read.Insert(readByStreak(h, pools[pool], retry)...)
	}
	for _, records := range machines {
		if retry := retries[poolOf(records[len(records)-1])]; retry != nil {
			read.Insert(readByEscalation(h, records, retry)...)
		}
	}
	return read
}

// mayBeFailing is true of one that is paused, or has failed by a newer cause: its trouble may turn out to be older.
func mayBeFailing(m *verdict.Machine) bool {
	return m != nil && m.State != health.Healthy && m.State != health.Deleting
}

// mayRelapse reports whether it is not yet known if a repair has lasted.
func mayRelapse(h History, r *record.Record, retry *v1beta1.Retry) bool {
	return r.Relapse == nil && (r.Open() || !h.cluster.Reached(stableAt(r, retry)) || mayBeFailing(h.repaired(r)))
}

// readByStreak takes a pool's records. Its streak goes back to the newest repair that has lasted for good, which stays while it hides anything.
func readByStreak(h History, records []*record.Record, retry *v1beta1.Retry) (read []*record.Record) {
	var lasting *record.Record
	for _, r := range slices.Backward(records) {
		relapsed := r.Relapse != nil && !r.Lifted()
		switch {
		case mayRelapse(h, r, retry):
			read = append(read, r, cmp.Or(lasting, r))
		case relapsed:
			read = append(read, cmp.Or(lasting, r))
		case lasting == nil && h.lasted(r, retry):
			lasting = r
		}
	}
	return read
}

// readByEscalation takes a Machine's records, and returns as many as step.List.Escalates may follow back from its next failure.
func readByEscalation(h History, records []*record.Record, retry *v1beta1.Retry) []*record.Record {
	newest := records[len(records)-1]
	m := h.MachineOf(newest)
	if !newest.Open() && h.cluster.Reached(stableAt(newest, retry)) && !mayBeFailing(m) {
		return nil
	}
	most := 0
	for _, healthCheck := range m.HealthChecks {
		for _, step := range rpol.Steps(healthCheck.Rules) {
			if step.Limit != nil {
				most = max(most, int(step.Limit.Count)+1)
			}
		}
	}
	first := len(records)
	for first > max(len(records)-most, 0) && (first == len(records) || records[first].UnhealthySince.Time.Before(stableAt(records[first-1], retry))) {
		first--
	}
	return records[first:]
}
