package replay

import (
	"math"
	"slices"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/frpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Result is what came of one run.
type Result struct {
	Name         string   `json:"name"`
	HealthChecks []string `json:"healthChecks"`
	// Policies are those in force. Observing are those of them that only report.
	Policies  []string `json:"policies"`
	Observing []string `json:"observing,omitempty"`
	Faults    int      `json:"faults"`
	Totals
	// Outcomes are in the order of the trace's faults.
	Outcomes []*Outcome `json:"-"`
}

// Totals are those of a run, or of one fault in it.
type Totals struct {
	Deleted int `json:"deleted"`
	// DeletedNeedlessly counts the Machines whose faults would have ended before the replacement was ready.
	DeletedNeedlessly int `json:"deletedNeedlessly"`
	Requests          int `json:"requests"`
	// UnhealthyNodeHours is the time in which a Node had a fault, was rebooting or was being replaced.
	UnhealthyNodeHours float64                      `json:"unhealthyNodeHours"`
	HeldHours          map[healthcheck.Rule]float64 `json:"heldHours"`
}

// Outcome is what came of one fault.
type Outcome struct {
	Fault *trace.Fault
	// Until is when it was over, with any reboot or replacement that it led to.
	Until   time.Time
	Periods []*Period
}

// Kind is what goes on in a Period.
type Kind string

// The kinds.
const (
	Hold        Kind = "hold"
	Reboot      Kind = "reboot"
	Replacement Kind = "replacement"
)

// Period is a hold or a repair. Faults that are on together share theirs.
type Period struct {
	Kind        Kind
	From, Until time.Time
	Rule        healthcheck.Rule
	Needless    bool

	// These tell one wait for a person from the next.
	record string
	asked  time.Time
}

func newResult(name string, t *trace.Trace) Result {
	r := Result{Name: name, Policies: []string{}, Faults: len(t.Faults), Totals: Totals{HeldHours: map[healthcheck.Rule]float64{}}}
	for _, fault := range t.Faults {
		r.Outcomes = append(r.Outcomes, &Outcome{Fault: fault})
	}
	return r
}

func (r *Result) noteSettings(plan *healthcheck.Plan, snapshot *targets.Snapshot) {
	for _, check := range plan.HealthChecks {
		if r.HealthChecks = append(r.HealthChecks, check.Stored.Name); check.Policy != nil {
			r.Policies = append(r.Policies, check.Policy.Name)
		}
		if check.Observes {
			r.Observing = append(r.Observing, check.Policy.Name)
		}
	}
	for _, policy := range frpol.Covering(snapshot.FleetPolicies(), snapshot.Cluster) {
		r.Policies = append(r.Policies, rpol.FleetPrefix+policy.Name)
	}
	slices.Sort(r.Policies)
	r.Policies = slices.Compact(r.Policies)
}

// round keeps what tells one second from the next.
func (t *Totals) round() {
	rounded := func(hours float64) float64 { return math.Round(hours*1e4) / 1e4 }
	t.UnhealthyNodeHours = rounded(t.UnhealthyNodeHours)
	for rule, hours := range t.HeldHours {
		t.HeldHours[rule] = rounded(hours)
	}
}

// Totals sums up its Periods.
func (o *Outcome) Totals() Totals {
	t := Totals{UnhealthyNodeHours: o.Until.Sub(o.Fault.Start).Hours(), HeldHours: map[healthcheck.Rule]float64{}}
	for _, period := range o.Periods {
		switch period.Kind {
		case Hold:
			t.HeldHours[period.Rule] += period.Until.Sub(period.From).Hours()
		case Reboot:
			t.Requests++
		case Replacement:
			if t.Deleted++; period.Needless {
				t.DeletedNeedlessly++
			}
		}
	}
	t.round()
	return t
}
