package replay

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Report compares the runs of a Scenario. The terminal and the page show the same words.
type Report struct {
	Assumptions assumed      `json:"assumptions"`
	Trace       *trace.Trace `json:"trace"`
	Runs        []*Result    `json:"runs"`
	// Differences begin with those in what is deleted, and then go by the time that is at stake.
	Differences []Difference `json:"differences"`

	scenario Scenario
}

type assumed struct {
	Machines int `json:"machines"`
	// Zones has under "" the Machines that are in none.
	Zones              map[string]int `json:"zones"`
	ReplacementSeconds float64        `json:"replacementSeconds"`
	StartupSeconds     float64        `json:"startupSeconds"`
	RebootSeconds      float64        `json:"rebootSeconds"`
	RebootCures        []string       `json:"rebootCures"`
	ResponseSeconds    float64        `json:"responseSeconds"`
}

// Difference is a fault that did not come out the same in all runs.
type Difference struct {
	Node      string                   `json:"node"`
	Condition corev1.NodeConditionType `json:"condition"`
	Status    corev1.ConditionStatus   `json:"status"`
	Reason    string                   `json:"reason,omitempty"`
	Start     time.Time                `json:"start"`
	End       time.Time                `json:"end"`
	EndUnseen bool                     `json:"endUnseen,omitempty"`
	Runs      []Totals                 `json:"runs"`

	// Place is that of the fault in the trace.
	Place int `json:"-"`
	// These are how far the runs are apart.
	needless, deleted, hours float64
}

// NewReport takes the results in the order in which they are shown.
func NewReport(s Scenario, runs []*Result) *Report {
	r := &Report{Trace: s.Trace, Runs: runs, Differences: []Difference{}, scenario: s, Assumptions: assumed{
		s.Pool.Machines, s.Pool.Zones, s.Replacement.Seconds(), s.Startup.Seconds(), s.Reboot.Seconds(), append([]string{}, s.RebootCures...), s.Response.Seconds(),
	}}
	for place, fault := range s.Trace.Faults {
		d := Difference{
			Node: fault.Node.Name, Condition: fault.Condition, Status: fault.States[0].Status, Reason: fault.States[0].Reason,
			Start: fault.Start, End: fault.End, EndUnseen: fault.EndUnseen, Place: place,
		}
		for _, run := range runs {
			d.Runs = append(d.Runs, run.Outcomes[place].Totals())
		}
		d.needless, d.deleted = apart(d.Runs, func(t Totals) float64 { return float64(t.DeletedNeedlessly) }), apart(d.Runs, func(t Totals) float64 { return float64(t.Deleted) })
		d.hours = apart(d.Runs, func(t Totals) float64 { return t.UnhealthyNodeHours })
		if d.needless+d.deleted+d.hours+apart(d.Runs, func(t Totals) float64 { return float64(t.Requests) }) > 0 {
			r.Differences = append(r.Differences, d)
		}
	}
	slices.SortStableFunc(r.Differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(b.deleted, a.deleted), cmp.Compare(b.needless, a.needless), cmp.Compare(b.hours, a.hours))
	})
	return r
}

func apart(runs []Totals, figure func(Totals) float64) float64 {
	least, most := math.Inf(1), math.Inf(-1)
	for _, run := range runs {
		least, most = min(least, figure(run)), max(most, figure(run))
	}
	return most - least
}

// TraceLines describe the trace.
func (r *Report) TraceLines() []string {
	t := r.Trace
	if len(t.Faults) == 0 {
		return append([]string{"It has no fault."}, t.Notes...)
	}
	return append([]string{fmt.Sprintf("Faults: %d. Nodes that have one: %d. From %s until %s.", len(t.Faults), len(t.Nodes), text.Time(t.From), text.Time(t.Until))}, t.Notes...)
}

// AssumptionLines name the flag of each.
func (r *Report) AssumptionLines() []string {
	s, zones := r.scenario, ""
	var sizes []string
	for _, zone := range s.Pool.ZoneNames() {
		sizes = append(sizes, fmt.Sprintf("%d in %s", s.Pool.Zones[zone], zone))
	}
	if len(sizes) > 0 {
		zones = fmt.Sprintf(" They fill up the smallest zones (--zones): %s.", strings.Join(text.First(sizes, 10), ", "))
	}
	cures, response := "no fault", "Nobody approves a step, or resumes a stopped pool (--response-time)."
	if slices.Contains(s.RebootCures, CuresAll) {
		cures = "every fault"
	} else if len(s.RebootCures) > 0 {
		cures = strings.Join(s.RebootCures, ", ")
	}
	if s.Response > 0 {
		response = fmt.Sprintf("A person approves a step, or resumes a stopped pool, after %s (--response-time).", exactly(s.Response))
	}
	pool := fmt.Sprintf("One pool has %d Machines (--machines). Those that the trace does not name stay healthy.%s", s.Pool.Machines, zones)
	if named := len(s.Trace.Nodes); named > s.Pool.Machines {
		pool += fmt.Sprintf(" The trace names %d Nodes, so later ones count as the replacements of those that it shows no more.", named)
	}
	return []string{
		pool,
		fmt.Sprintf("A marked Machine is deleted at once. Its replacement is ready %s later (--replacement-time), and starting for the last %s (--startup-time).", exactly(s.Replacement), exactly(s.Startup)),
		"A replacement ends the fault at hand, and gets the Node's later ones.",
		fmt.Sprintf("A remediation request is one reboot, which takes %s (--reboot-time) and cures %s (--reboot-cures). The remediator never gives up.", exactly(s.Reboot), cures),
		response,
	}
}

func exactly(d time.Duration) string {
	written := d.String()
	if d%time.Minute == 0 && d > 0 {
		written = strings.TrimSuffix(written, "0s")
	}
	if d%time.Hour == 0 && d > 0 {
		written = strings.TrimSuffix(written, "0m")
	}
	return written
}

// RunLines say what is in force in each.
func (r *Report) RunLines() (lines []string) {
	for _, run := range r.Runs {
		var named []string
		for _, policy := range run.Policies {
			if named = append(named, "the policy "+policy); slices.Contains(run.Observing, policy) {
				named[len(named)-1] += " (which only observes)"
			}
		}
		policies := cmp.Or(strings.Join(named, " and "), "no policy")
		lines = append(lines, fmt.Sprintf("%s: MachineHealthCheck %s, under %s", run.Name, strings.Join(run.HealthChecks, " and "), policies))
	}
	return lines
}

// Row has one figure of each run.
type Row struct {
	Name    string
	Figures []string
}

// Rows puts the runs side by side.
func (r *Report) Rows() (rows []Row) {
	add := func(name, format string, figure func(*Result) float64) {
		row := Row{Name: name}
		for _, run := range r.Runs {
			row.Figures = append(row.Figures, fmt.Sprintf(format, figure(run)))
		}
		rows = append(rows, row)
	}
	add("Faults", "%.0f", func(run *Result) float64 { return float64(run.Faults) })
	add("Machines deleted", "%.0f", func(run *Result) float64 { return float64(run.Deleted) })
	add("Of those, needlessly", "%.0f", func(run *Result) float64 { return float64(run.DeletedNeedlessly) })
	add("Remediation requests", "%.0f", func(run *Result) float64 { return float64(run.Requests) })
	add("Unhealthy Node hours", "%.2f", func(run *Result) float64 { return run.UnhealthyNodeHours })
	held := map[healthcheck.Rule]float64{}
	for _, run := range r.Runs {
		maps.Copy(held, run.HeldHours)
	}
	for _, rule := range slices.Sorted(maps.Keys(held)) {
		add("Hours held by "+string(rule), "%.2f", func(run *Result) float64 { return run.HeldHours[rule] })
	}
	return rows
}

// Needlessly explains that row.
const Needlessly = "A deletion is needless if the fault would have ended before the replacement was ready."

// Describe names what a fault began with.
func Describe(fault *trace.Fault) string {
	return strings.TrimSpace(fmt.Sprintf("%s=%s %s", fault.Condition, fault.States[0].Status, fault.States[0].Reason))
}

// Lasted returns the length of a fault in the trace.
func Lasted(fault *trace.Fault) string { return lastedUntil(fault, fault.End) }

func lastedUntil(fault *trace.Fault, end time.Time) string {
	length := duration.HumanDuration(end.Sub(fault.Start))
	if fault.EndUnseen && end.Equal(fault.End) {
		return length + "+"
	}
	return length
}

// String tells what happened, in order.
func (o *Outcome) String() string {
	var steps []string
	for _, period := range o.Periods {
		steps = append(steps, period.String())
	}
	if len(steps) == 0 {
		steps = []string{"no repair"}
	}
	return fmt.Sprintf("down %s: %s", lastedUntil(o.Fault, o.Until), strings.Join(text.First(steps, 5), ", "))
}

func (p *Period) String() string {
	switch {
	case p.Kind == Hold:
		return fmt.Sprintf("held %s by %s", duration.HumanDuration(p.Until.Sub(p.From)), p.Rule)
	case p.Kind == Reboot:
		return "rebooted"
	case p.Needless:
		return "deleted needlessly"
	}
	return "deleted"
}
