// Package replay feeds `kubectl mhc replay` the answers of a real Prometheus.
package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/internal/plugin"
	"github.com/mhc-manager/mhc-manager/internal/plugin/replay/trace"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// Times are in minutes. Nothing is scraped during the gap, and at the restart kube-state-metrics gets another address.
const gapBegins, gapEnds, restart, allMinutes = 120, 150, 180, 360

var began = time.Now().Add(-24 * time.Hour).Truncate(6 * time.Hour)

func minute(n int) time.Time { return began.Add(time.Duration(n) * time.Minute) }

// node is not Ready from start until end, and has the status False until unknownFrom.
type node struct {
	name                                 string
	comes, goes, start, unknownFrom, end int
}

// These are in the order of their faults.
var nodes = []node{
	{name: "plain", goes: allMinutes, start: 30, end: 50},
	{name: "false-then-unknown", goes: allMinutes, start: 60, unknownFrom: 70, end: 90},
	{name: "across-the-gap", goes: allMinutes, start: 110, end: 165},
	{name: "until-the-restart", goes: allMinutes, start: 168, end: restart},
	{name: "across-the-restart", goes: allMinutes, start: 175, end: 200},
	{name: "deleted", goes: 260, start: 240, end: 260},
	{name: "added", comes: 280, goes: allMinutes, start: 300, end: 312},
	{name: "always-ready", goes: allMinutes},
}

func (n node) statusAt(at time.Time) string {
	switch {
	case at.Before(minute(n.start)) || !at.Before(minute(n.end)):
		return "true"
	case at.Before(minute(n.unknownFrom)):
		return "false"
	}
	return "unknown"
}

// scrapes has one each 30 s, in the format of OpenMetrics.
func scrapes() []byte {
	var metrics []byte
	for at := began; at.Before(minute(allMinutes)); at = at.Add(30 * time.Second) {
		instance := map[bool]string{true: "10.0.0.1:8080", false: "10.0.0.2:8080"}[at.Before(minute(restart))]
		for _, n := range nodes {
			if at.Before(minute(n.comes)) || !at.Before(minute(n.goes)) || !at.Before(minute(gapBegins)) && at.Before(minute(gapEnds)) {
				continue
			}
			for _, status := range []string{"true", "false", "unknown"} {
				for condition, present := range map[string]string{"Ready": n.statusAt(at), "DiskPressure": fmt.Sprint(n.name == "always-ready" && at.After(minute(200)) && !at.After(minute(320)))} {
					metrics = fmt.Appendf(metrics, "kube_node_status_condition{job=\"kube-state-metrics\",instance=%q,node=%q,condition=%q,status=%q} %d %d\n",
						instance, n.name, condition, status, map[bool]int{true: 1}[status == present], at.Unix())
				}
			}
		}
	}
	return append(metrics, "# EOF\n"...)
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func startPrometheus(t *testing.T) (address string) {
	dir, text := t.TempDir(), must[string](t)
	for name, content := range map[string][]byte{"scrapes.txt": scrapes(), "prometheus.yml": nil} {
		text("", os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	text(sandbox.Run(t.Context(), nil, text(sandbox.Tool("promtool")), "tsdb", "create-blocks-from", "openmetrics", filepath.Join(dir, "scrapes.txt"), filepath.Join(dir, "data")))
	address = sandbox.FreeAddress()
	server := exec.CommandContext(t.Context(), text(sandbox.Tool("prometheus")), "--web.listen-address", address)
	server.Dir = dir
	text("", server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	text("", sandbox.Await(t.Context(), 2*time.Minute, func() error {
		_, err := sandbox.Fetch(t.Context(), http.DefaultClient, "http://"+address+"/-/ready")
		return err
	}))
	return "http://" + address
}

func mhc(t *testing.T, input string, args ...string) string {
	var out, errOut bytes.Buffer
	if plugin.Run(t.Context(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut}) != 0 {
		t.Fatal(errOut.String())
	}
	return out.String()
}

func TestTheAnswersOfARealPrometheusGiveTheFaultsThatThereWere(t *testing.T) {
	rig.NeedsTools(t)
	address, text := startPrometheus(t), must[string](t)
	manual := must[[]byte](t)(os.ReadFile(sandbox.Root("docs", "replay.md")))
	documented := string(regexp.MustCompile(`query='([^']+)'`).FindSubmatch(manual)[1])
	if !strings.Contains(mhc(t, "", "replay", "--help"), strings.Join(strings.Fields(documented), " ")) {
		t.Error("the help has another query than docs/replay.md")
	}
	ask := func(query string, from, until int, step, lookback time.Duration) string {
		return text(sandbox.Fetch(t.Context(), http.DefaultClient, address+"/api/v1/query_range?"+url.Values{
			"query": {query}, "start": {fmt.Sprint(minute(from).Unix())}, "end": {fmt.Sprint(minute(until).Unix())}, "step": {fmt.Sprint(step.Seconds())}, "lookback_delta": {fmt.Sprint(lookback.Seconds())},
		}.Encode()))
	}
	// A series that ends lingers for 5 minutes, unless Prometheus has seen it go.
	const lingers, seenToGo, metric = 5 * time.Minute, 40 * time.Second, "kube_node_status_condition"
	for name, c := range map[string]struct {
		answer        string
		step, lingers time.Duration
	}{
		"our query":          {ask(documented, 0, allMinutes, time.Minute, lingers), time.Minute, lingers},
		"series end at once": {ask(documented, 0, allMinutes, time.Minute, seenToGo), time.Minute, seenToGo},
		"a fine step":        {ask(documented, 0, allMinutes, 7*time.Second, lingers), 7 * time.Second, lingers},
		"a coarse step":      {ask(documented, 0, allMinutes, 4*time.Minute, lingers), 4 * time.Minute, lingers},
		"two periods":        {ask(documented, 0, 40, time.Minute, lingers) + ask(documented, 40, allMinutes, time.Minute, lingers), time.Minute, lingers},
		"the whole metric":   {ask(metric, 0, allMinutes, time.Minute, lingers), time.Minute, lingers},
		"Ready alone":        {ask(metric+`{condition="Ready",status="true"}`, 0, allMinutes, time.Minute, lingers), time.Minute, lingers},
		"promtool": {text(sandbox.Run(t.Context(), nil, text(sandbox.Tool("promtool")), "query", "-o", "json", "range", address, documented,
			fmt.Sprint("--start=", began.Unix()), fmt.Sprint("--end=", minute(allMinutes).Unix()), "--step=1m")), time.Minute, lingers},
	} {
		t.Run(name, func(t *testing.T) {
			read := must[*trace.Trace](t)(trace.Read("answer", strings.NewReader(c.answer), trace.Listed{"Ready": {"False", "Unknown"}}))
			if len(read.Faults) != len(nodes)-1 {
				t.Fatalf("there are %d faults, want one for each of %d Nodes", len(read.Faults), len(nodes)-1)
			}
			within := func(got, want time.Time, late time.Duration) bool {
				return !got.Before(want) && got.Before(want.Add(late))
			}
			for i, fault := range read.Faults {
				want, gone := nodes[i], nodes[i].goes == nodes[i].end
				late := c.step + map[bool]time.Duration{true: c.lingers}[gone]
				if fault.Node.Name != want.name || !within(fault.Start, minute(want.start), c.step) || !within(fault.End, minute(want.end), late) || fault.EndUnseen != gone {
					t.Errorf("%s has a fault from %s until %s, whose end is unseen: %t; want %+v", fault.Node.Name, fault.Start.Sub(began), fault.End.Sub(began), fault.EndUnseen, want)
				}
			}
		})
	}

	// The docs' second query differs only in its selectors.
	selectors := regexp.MustCompile("(?s)```promql\n(.*?)```").FindSubmatch(manual)[1]
	_, afterFirstLine, _ := strings.Cut(documented, "\n")
	both := ask(string(selectors)+afterFirstLine, 0, allMinutes, time.Minute, lingers)
	faults := must[*trace.Trace](t)(trace.Read("answer", strings.NewReader(both), trace.Listed{"DiskPressure": {"True"}})).Faults
	if len(faults) != len(nodes) || faults[5].Condition != "DiskPressure" || faults[5].End.Sub(faults[5].Start) != 2*time.Hour || faults[5].EndUnseen {
		t.Errorf("with a second condition there are %d faults, and the sixth is %+v", len(faults), faults[5])
	}

	// Seven Nodes have a fault, and never all at once. A replacement is ready after 15 minutes, and two faults last 12.
	var report struct {
		Runs []struct{ Faults, Deleted, DeletedNeedlessly int }
	}
	output := mhc(t, ask(documented, 0, allMinutes, time.Minute, lingers), "replay", "-f", sandbox.Root("config", "samples", "general-workers.yaml"), "--faults", "-", "--machines", "6", "-o", "json")
	if text("", json.Unmarshal([]byte(output), &report)); fmt.Sprint(report.Runs) != "[{7 7 2}]" {
		t.Errorf("the runs are %+v:\n%s", report.Runs, output)
	}
	faultsOnly := must[*trace.Trace](t)(trace.Read("answer", strings.NewReader(ask(metric+`{condition="Ready",status!="true"} == 1`, 0, allMinutes, time.Minute, lingers)), nil))
	if notes := strings.Join(faultsOnly.Notes, "\n"); len(faultsOnly.Faults) != len(nodes) || !strings.Contains(notes, "a gap in the metrics or a deleted Node looks like a recovery") {
		t.Errorf("an answer with only faults has %d, and the notes:\n%s", len(faultsOnly.Faults), notes)
	}
}
