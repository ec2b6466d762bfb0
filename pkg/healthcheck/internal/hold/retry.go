package hold

import (
	"fmt"
	"iter"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
)

func retryStopped(in Input) *Hold {
	for r := range relapsesInPool(in) {
		if r.Relapse.Stopped {
			return &Hold{Record: r.Name, Message: fmt.Sprintf("%s; it waits until the pool's template changes, the Machine that failed last has been healthy for stableSeconds, or MachineRemediation %s gets the annotation %s",
				describeStreak(r), r.Name, v1beta1.ResumeAnnotation)}
		}
	}
	return nil
}

func retryBackoff(in Input) *Hold {
	var longest *Hold
	for r := range relapsesInPool(in) {
		if until := r.Relapse.RetryAfter.Time; !r.Relapse.Stopped && (longest == nil || until.After(longest.Until)) {
			longest = &Hold{Record: r.Name, Until: until, Message: describeStreak(r) + "; the next starts at " + text.Time(until)}
		}
	}
	return longest
}

func relapsesInPool(in Input) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		for _, r := range in.others.relapses {
			if repair.HoldsUnder(r, in.Machine.By.Policy, in.Cluster.Now) && input.SamePool(r.Pool, in.Machine.Pool()) && !yield(r) {
				return
			}
		}
	}
}

func describeStreak(r *record.Record) string {
	return fmt.Sprintf("repairs in %s %s that did not last: %d in a row", r.Pool.Kind, r.Pool.Name, r.Relapse.InARow)
}
