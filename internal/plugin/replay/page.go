package replay

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// MaxFaultsInPage keeps the page to what a browser opens.
const MaxFaultsInPage = 10_000

//go:embed page.html
var pageSource string

// page has no script, and loads nothing.
type page struct {
	*Report
	Needlessly string
	Ticks      []tick
	Nodes      []nodeView
	Healthy    int
}

type tick struct {
	Left  string
	Label string
}

// nodeView has lanes over the whole trace, and for each fault lanes on a scale of its own.
type nodeView struct {
	Name, Zone string
	Lanes      []lane
	Faults     []faultView
	Differs    bool
}

type faultView struct {
	Title string
	Lanes []lane
}

type lane struct {
	Name, Summary string
	Bars          []bar
}

// bar has its place in percent.
type bar struct {
	Class, Left, Width, Title string
}

type scale struct{ from, until time.Time }

func (s scale) percent(at time.Time) float64 {
	return min(max(100*at.Sub(s.from).Seconds()/max(s.until.Sub(s.from).Seconds(), 1), 0), 100)
}

func (s scale) bar(class, what string, from, until time.Time) bar {
	return bar{class, fmt.Sprintf("%.3f", s.percent(from)), fmt.Sprintf("%.3f", s.percent(until)-s.percent(from)), fmt.Sprintf("%s, from %s until %s", what, text.Time(from), text.Time(until))}
}

// lanes has one for the trace, and one for each run.
func (r *Report) lanes(s scale, places ...int) []lane {
	lanes := []lane{{Name: "trace"}}
	for _, place := range places {
		fault := r.Trace.Faults[place]
		lanes[0].Bars = append(lanes[0].Bars, s.bar("fault", Describe(fault), fault.Start, fault.End))
	}
	for _, run := range r.Runs {
		var faults, periods []bar
		for _, place := range places {
			outcome := run.Outcomes[place]
			faults = append(faults, s.bar("fault", "unhealthy", outcome.Fault.Start, outcome.Until))
			for _, period := range outcome.Periods {
				class := string(period.Kind)
				if period.Needless {
					class = "needless"
				}
				periods = append(periods, s.bar(class, period.String(), period.From, period.Until))
			}
		}
		lanes = append(lanes, lane{Name: run.Name, Bars: append(faults, periods...)})
	}
	return lanes
}

// doneAt returns when the last run is done with a fault.
func (r *Report) doneAt(place int) (last time.Time) {
	for _, run := range r.Runs {
		last = instant.Latest(last, run.Outcomes[place].Until)
	}
	return last
}

// faultView ends where the runs are done with the fault, since a repair is far shorter than most faults.
func (r *Report) faultView(place int) faultView {
	fault := r.Trace.Faults[place]
	view := faultView{Title: fmt.Sprintf("%s: %s", text.Time(fault.Start), Describe(fault)), Lanes: r.lanes(scale{fault.Start, r.doneAt(place)}, place)}
	view.Lanes[0].Summary = "lasted " + Lasted(fault)
	for i, run := range r.Runs {
		view.Lanes[i+1].Summary = run.Outcomes[place].String()
	}
	return view
}

// WritePage writes one self-contained HTML page, with a timeline for each Node that has a fault.
func (r *Report) WritePage(out io.Writer) error {
	whole, placesOf, differs := scale{r.Trace.From, r.Trace.Until}, map[*trace.Node][]int{}, map[*trace.Node]bool{}
	for place, fault := range r.Trace.Faults {
		placesOf[fault.Node], whole.until = append(placesOf[fault.Node], place), instant.Latest(whole.until, r.doneAt(place))
	}
	for _, difference := range r.Differences {
		differs[r.Trace.Faults[difference.Place].Node] = true
	}
	p := page{Report: r, Needlessly: Needlessly, Ticks: whole.ticks(), Healthy: r.scenario.Pool.Machines - len(r.scenario.Pool.zoneOf)}
	for _, node := range r.Trace.Nodes {
		view := nodeView{Name: node.Name, Zone: node.Zone, Lanes: r.lanes(whole, placesOf[node]...), Differs: differs[node]}
		for _, place := range placesOf[node] {
			view.Faults = append(view.Faults, r.faultView(place))
		}
		p.Nodes = append(p.Nodes, view)
	}
	parsed, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return parsed.Execute(out, p)
}

func (s scale) ticks() (ticks []tick) {
	const count = 5
	length, layout := s.until.Sub(s.from), time.DateOnly
	if length < 2*count*24*time.Hour {
		layout = "2006-01-02 15:04"
	}
	for i := range count {
		ticks = append(ticks, tick{fmt.Sprint(100 * i / count), s.from.Add(length / count * time.Duration(i)).Format(layout)})
	}
	return ticks
}
