package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/interruption"
)

// timedRepair divides the time for which a Machine was unhealthy.
type timedRepair struct {
	repair
	DetectSeconds int64 `json:"detectSeconds"`
	HeldSeconds   int64 `json:"heldSeconds"`
	// RepairSeconds is nil unless the Machine, or its replacement, became healthy.
	RepairSeconds *int64 `json:"repairSeconds,omitempty"`

	// asOf is the end of what still goes on.
	asOf time.Time
}

func timed(r repair, now time.Time) timedRepair {
	end, failed := r.end(now), r.failed()
	waits, _ := r.waits(end)
	for _, step := range r.Steps {
		if step.Type == v1beta1.StepApproval && !step.RequestedAt.IsZero() {
			waits = append(waits, period{step.RequestedAt.Time, cmp.Or(step.EndedAt.Time, end)})
		}
	}
	t := timedRepair{repair: r, asOf: now, DetectSeconds: seconds(failed.Sub(r.UnhealthySince.Time)), HeldSeconds: seconds(covered(waits, period{failed, end}))}
	if r.succeeded() {
		t.RepairSeconds = new(max(seconds(end.Sub(failed))-t.HeldSeconds, 0))
	}
	return t
}

func (r repair) succeeded() bool {
	return r.Outcome == v1beta1.OutcomeRecovered || r.ReplacementHealthy
}

// end leaves out the time for which a Machine has had to stay healthy.
func (r repair) end(now time.Time) time.Time {
	if r.succeeded() && !r.HealthySince.IsZero() {
		return r.HealthySince.Time
	}
	return cmp.Or(r.FinishedAt.Time, now)
}

// failed returns when the Machine failed its check. A record of an earlier release shows that only by its holds.
func (r repair) failed() time.Time {
	failed := cmp.Or(r.FailedAt.Time, r.StartedAt.Time)
	for _, hold := range r.Holds {
		if hold.Since.Time.Before(failed) {
			failed = hold.Since.Time
		}
	}
	// A hold may date from an earlier cause.
	return instant.Latest(failed, r.UnhealthySince.Time)
}

// waits returns all but those for approval, and among them those that a rule has caused.
func (r repair) waits(end time.Time) (all, ruled []period) {
	all = []period{{r.failed(), r.StartedAt.Time}}
	for _, hold := range slices.Concat(r.Holds, interruption.Holds(&r.MachineRemediationSpec, end)) {
		wait := period{hold.Since.Time, hold.Since.Add(time.Duration(hold.Seconds) * time.Second)}
		if all = append(all, wait); hold.Rule != interruption.Rule {
			ruled = append(ruled, wait)
		}
	}
	for i, next := range r.Steps[1:] {
		// After these two the owner is at work, or the Machine is healthy.
		if step := r.Steps[i]; !step.EndedAt.IsZero() && step.Result != v1beta1.StepHandedToOwner && step.Result != v1beta1.StepRecovered {
			all = append(all, period{step.EndedAt.Time, next.StartedAt.Time})
		}
	}
	return all, ruled
}

func seconds(d time.Duration) int64 { return int64(max(d, 0) / time.Second) }

// covered counts once the time that several periods share.
func covered(periods []period, within period) (sum time.Duration) {
	slices.SortFunc(periods, func(a, b period) int { return a.Since.Compare(b.Since) })
	reached := within.Since
	for _, p := range periods {
		if p.Until.After(within.Until) {
			p.Until = within.Until
		}
		if from := instant.Latest(p.Since, reached); p.Until.After(from) {
			sum, reached = sum+p.Until.Sub(from), p.Until
		}
	}
	return sum
}

// total sums up the repairs that have one Cluster, pool, cause or outcome, or all.
type total struct {
	By      string  `json:"by"`
	Name    string  `json:"name,omitempty"`
	Repairs int     `json:"repairs"`
	Detect  timings `json:"timeToDetect"`
	Held    timings `json:"timeHeld"`
	Repair  timings `json:"timeToRepair"`
}

// timings are of Count repairs.
type timings struct {
	Count         int   `json:"count"`
	MedianSeconds int64 `json:"medianSeconds"`
	MaxSeconds    int64 `json:"maxSeconds"`
	TotalSeconds  int64 `json:"totalSeconds"`
}

func timingsOf(all []int64) (t timings) {
	if t.Count = len(all); t.Count == 0 {
		return t
	}
	slices.Sort(all)
	for _, each := range all {
		t.TotalSeconds += each
	}
	t.MedianSeconds, t.MaxSeconds = (all[(t.Count-1)/2]+all[t.Count/2])/2, all[t.Count-1]
	return t
}

func (t timings) String() string {
	if t.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s)", duration.HumanDuration(time.Duration(t.MedianSeconds)*time.Second), duration.HumanDuration(time.Duration(t.MaxSeconds)*time.Second))
}

func totalOf(by, name string, repairs []timedRepair) total {
	var detect, held, repair []int64
	for _, r := range repairs {
		if detect, held = append(detect, r.DetectSeconds), append(held, r.HeldSeconds); r.RepairSeconds != nil {
			repair = append(repair, *r.RepairSeconds)
		}
	}
	return total{by, name, len(repairs), timingsOf(detect), timingsOf(held), timingsOf(repair)}
}

// reportOn keeps the repairs that began in a period. Within each kind of total, the most frequent comes first.
func reportOn(all []repair, asked period, now time.Time, withNamespaces bool) historyReport {
	report := historyReport{period: asked, Repairs: []timedRepair{}, Totals: []total{}}
	for _, r := range all {
		if asked.has(r.StartedAt.Time) {
			report.Repairs = append(report.Repairs, timed(r, now))
		}
	}
	clusterOf := func(r timedRepair) string {
		if withNamespaces {
			return r.Namespace + "/" + r.ClusterName
		}
		return r.ClusterName
	}
	poolOf := func(r timedRepair) string { return clusterOf(r) + "/" + cmp.Or(r.Pool.Name, "<none>") }
	kindsOf := map[string]sets.Set[string]{}
	for _, r := range report.Repairs {
		kindsOf[poolOf(r)] = kindsOf[poolOf(r)].Union(sets.New(r.Pool.Kind))
	}
	for _, grouping := range []struct {
		by     string
		nameOf func(timedRepair) string
	}{
		{"all", func(timedRepair) string { return "" }},
		{"cluster", clusterOf},
		{"pool", func(r timedRepair) string {
			if len(kindsOf[poolOf(r)]) > 1 {
				return poolOf(r) + " (" + r.Pool.Kind + ")"
			}
			return poolOf(r)
		}},
		{"cause", func(r timedRepair) string {
			return strings.TrimSuffix(string(r.Causes[0].Reason)+"/"+r.Causes[0].ConditionType, "/")
		}},
		{"outcome", timedRepair.outcome},
	} {
		groups := map[string][]timedRepair{}
		for _, r := range report.Repairs {
			groups[grouping.nameOf(r)] = append(groups[grouping.nameOf(r)], r)
		}
		for _, name := range slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a, b)) }) {
			report.Totals = append(report.Totals, totalOf(grouping.by, name, groups[name]))
		}
	}
	return report
}

func printTotals(s *session, report historyReport) {
	s.line(plain, "Totals%s. Each time is the median, with the longest in brackets.", report.period)
	printTable(s.printer, report.Totals, nil, []column[total]{
		{"BY", true, func(t total) any { return t.By }},
		{"NAME", true, func(t total) any { return cmp.Or(t.Name, "*") }},
		{"REPAIRS", true, func(t total) any { return t.Repairs }},
		{"TO DETECT", true, func(t total) any { return t.Detect }},
		{"HELD", true, func(t total) any { return t.Held }},
		{"TO REPAIR", true, func(t total) any { return t.Repair }},
	})
}
