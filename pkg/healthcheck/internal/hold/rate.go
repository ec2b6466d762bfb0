package hold

import (
	"fmt"
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/timers"
)

// begun is a repair that counts for pace.rate until an instant.
type begun struct {
	record string
	until  time.Time
}

// rateLimit holds no later step of a repair, nor one that goes on while it still counts.
func rateLimit(in Input) *Hold {
	rate, counted, sofar := in.Machine.By.Rules.Pace.Rate, in.others.begun[in.Machine.By.Policy], in.Repair.SoFar()
	if rate == nil || len(counted) < max(int(rate.Limit), 1) || sofar.Open() || sofar != nil && slices.ContainsFunc(counted, func(b begun) bool { return b.record == sofar.Name }) {
		return nil
	}
	until := counted[len(counted)-max(int(rate.Limit), 1)].until
	return &Hold{Until: until, Message: fmt.Sprintf("the limit of pace.rate, %d in %s, is reached; the next starts at %s", rate.Limit, timers.Seconds(rate.PerSeconds), text.Time(until))}
}

// countForRate puts a record in the place of its earlier version.
func (u *underWay) countForRate(r *record.Record, now time.Time) {
	if len(u.begun) == 0 {
		return
	}
	p := u.history.PolicyOf(r)
	counted, limited := u.begun[p]
	if !limited {
		return
	}
	if until := repair.RateCountsUntil(r, p.Spec.Pace.Rate); until.After(now) {
		counted = slices.DeleteFunc(counted, func(b begun) bool { return b.record == r.Name })
		i, _ := slices.BinarySearchFunc(counted, until, func(b begun, until time.Time) int { return b.until.Compare(until) })
		u.begun[p] = slices.Insert(counted, i, begun{r.Name, until})
	}
}
