package plugin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/html"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/mhc-manager/mhc-manager/internal/plugin/replay"
)

const (
	replayCheck = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: workers}, spec: {clusterName: demo, selector: {matchLabels: {pool: a}},
  checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: GpuOk, status: "False", timeoutSeconds: 60}]},
  remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%}}}}
---
`
	oneAtATime = `{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: FleetRemediationPolicy, metadata: {name: all}, spec: {clusterSelector: {}, limits: {maxInFlight: 1}}}`
	rebootStep = `{type: External, timeoutSeconds: 900, templateRef: {apiVersion: example.com/v1, kind: RebootTemplate, name: soft}}`
)

func policyWith(fields string) string {
	return `{apiVersion: healthcheck.cluster.x-k8s.io/v1beta1, kind: RemediationPolicy, metadata: {name: p}, spec: {healthCheckSelector: {}, ` + fields + "}}\n---\n"
}

func inNamespace(namespace, check string) string {
	return strings.Replace(check, "name: workers", "name: workers, namespace: "+namespace, 1)
}

// faultsOf takes rows like "a 0 60 GpuOk,False,Xid,east", with times in minutes.
func faultsOf(rows ...string) string {
	table := "node,start,end,condition,status,reason,zone\n"
	for _, row := range rows {
		var node, rest string
		var start, end int
		_, _ = fmt.Sscan(row, &node, &start, &end, &rest)
		table += fmt.Sprintf("%s,%s,%s,%s\n", node, minute(start).Format(time.RFC3339), minute(end).Format(time.RFC3339), rest)
	}
	return table
}

func runLine(t *testing.T, line string) (stdout, stderr string, code int) {
	var out, errOut bytes.Buffer
	code = Run(t.Context(), strings.Fields(line), genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &errOut})
	return out.String(), errOut.String(), code
}

// replayed runs on 10 Machines, in a folder that has the files a.yaml, b.yaml and faults.csv.
func replayed(t *testing.T, a, b, faults, flags string) (stdout, stderr string, code int) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"a.yaml": a, "b.yaml": b, "faults.csv": faults} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if !strings.Contains(flags, "--faults") {
		flags += " --faults faults.csv"
	}
	return runLine(t, "replay -f a.yaml --machines 10 "+flags)
}

// totalsIn has, for each run, the faults, deletions, needless ones and requests, and then the minutes unhealthy and held.
func totalsIn(t *testing.T, output string) string {
	var report struct {
		Runs []struct {
			Faults, Deleted, DeletedNeedlessly, Requests int
			UnhealthyNodeHours                           float64
			HeldHours                                    map[string]float64
		}
	}
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var runs []string
	for _, run := range report.Runs {
		var held []string
		for rule, hours := range run.HeldHours {
			held = append(held, fmt.Sprintf(" %s=%.0f", rule, 60*hours))
		}
		slices.Sort(held)
		runs = append(runs, fmt.Sprintf("%d %d %d %d %.0f%s", run.Faults, run.Deleted, run.DeletedNeedlessly, run.Requests, 60*run.UnhealthyNodeHours, strings.Join(held, "")))
	}
	return strings.Join(runs, " | ")
}

func TestAReplayCountsWhatEachRunWouldHaveDone(t *testing.T) {
	reboots, asks := policyWith("steps: ["+rebootStep+", {type: Owner}]"), policyWith("steps: [{type: Approval}, {type: Owner}]")
	stops := policyWith("pace: {retry: {limit: 1}}")
	flapsBehindAReport := policyWith("detection: {flapping: {failures: 3, withinSeconds: 1800}}, pace: {rate: {limit: 1, perSeconds: 900}}, rules: [{name: r, match: {reasonPattern: Quiet}, reportOnly: true}]")
	asksByReason := policyWith(`pace: {maxInFlight: 1}, rules: [{name: brief, match: {reasonPattern: Brief}, steps: [{type: Approval, timeoutSeconds: 60}, ` + rebootStep + `]},
  {name: other, match: {reasonPattern: Other}, steps: [{type: Approval}, {type: Owner}]}]`)
	once := strings.Replace(reboots, "timeoutSeconds", "limit: {count: 1, withinSeconds: 86400}, timeoutSeconds", 1)
	for name, c := range map[string]struct{ policy, faults, flags, want string }{
		"no fault":                                   {"", faultsOf(), "", "0 0 0 0 0"},
		"faults that end by their timeout":           {"", faultsOf("a 0 5", "b 0 0"), "", "2 0 0 0 5"},
		"one that ends before the replacement":       {"", faultsOf("a 0 14"), "", "1 1 1 0 15"},
		"one that ends as that is ready":             {"", faultsOf("a 0 15"), "", "1 1 0 0 15"},
		"a longer replacement":                       {"", faultsOf("a 0 60"), "--replacement-time 2h", "1 1 1 0 125"},
		"the replacement gets later faults":          {"", faultsOf("a 0 600", "a 700 900"), "", "2 2 0 0 30"},
		"and one that begins on its way":             {"", faultsOf("a 0 600", "a 10 600 GpuOk,False"), "", "2 2 0 0 26"},
		"a fault that no check lists":                {"", faultsOf("a 0 60 Ready,False"), "", "1 0 0 0 60"},
		"the breaker counts unnamed Machines":        {"", faultsOf("a 0 60", "b 0 60", "c 0 60", "d 0 60"), "", "4 4 0 0 60"},
		"and holds one more":                         {"", faultsOf("a 0 60", "b 0 60", "c 0 60", "d 0 60", "e 0 60"), "", "5 0 0 0 300 Breaker=275"},
		"also if Nodes come and go":                  {"", faultsOf("p 100 101", "q 110 111", "r 120 121", "s 130 131", "a 200 260", "b 200 260", "c 200 260"), "--machines 5", "7 0 0 0 184 Breaker=165"},
		"a reboot that cures nothing":                {reboots, faultsOf("a 0 600"), "", "1 1 0 0 15 | 1 1 0 1 30"},
		"one that cures a reason":                    {reboots, faultsOf("a 0 600 ,,Hung", "b 0 600 ,,Disk"), "--reboot-cures hung --reboot-time 3m", "2 2 0 0 30 | 2 1 0 2 38"},
		"one that cures a condition":                 {reboots, faultsOf("a 0 600 GpuOk,False"), "--reboot-cures GpuOk=False", "1 1 0 0 11 | 1 0 0 1 6"},
		"a repair ends no fault that comes later":    {reboots, faultsOf("a 0 600 ,,Hung", "a 500 900 ,,Disk"), "--reboot-cures Hung", "2 2 0 0 30 | 2 1 0 2 40"},
		"a zone may have had no fault":               {policyWith("breaker: {failureDomain: {unhealthyPercent: 40}}"), faultsOf("a 0 60 ,,,east", "b 0 60 ,,,east"), "--zones 2", "2 2 0 0 30 | 2 0 0 0 120 FailureDomain=110"},
		"a reboot outlasts its fault":                {reboots, faultsOf("a 0 6"), "", "1 1 1 0 15 | 1 0 0 1 10"},
		"nobody approves":                            {asks, faultsOf("a 0 600"), "", "1 1 0 0 15 | 1 0 0 0 600 Approval=595"},
		"somebody does":                              {asks, faultsOf("a 0 600", "b 0 20"), "--response-time 30m", "2 2 0 0 30 | 2 1 0 0 65 Approval=45"},
		"nobody resumes":                             {stops, faultsOf("a 0 20", "a 30 600"), "", "2 2 0 0 30 | 2 1 0 0 585 RetryStopped=565"},
		"a stop ends after an hour of health":        {stops, faultsOf("a 0 20", "a 30 200", "b 100 600"), "", "3 3 0 0 45 | 3 2 0 0 355 RetryStopped=320"},
		"somebody resumes":                           {stops, faultsOf("a 0 20", "a 30 600"), "--response-time 1h", "2 2 0 0 30 | 2 2 0 0 90 RetryStopped=60"},
		"a share of the pool may be in flight":       {policyWith("pace: {maxInFlight: 20%}"), faultsOf("a 0 60", "b 0 60", "c 0 60"), "", "3 3 0 0 45 | 3 3 0 0 55 MaxInFlight=10"},
		"a policy that observes repairs none":        {policyWith("mode: Observe"), faultsOf("a 0 60"), "", "1 1 0 0 15 | 1 0 0 0 60"},
		"unnamed Machines fill the zones":            {policyWith("breaker: {failureDomain: {unhealthyPercent: 41}}"), faultsOf("a 0 60 ,,,east", "b 0 60 ,,,east", "c 0 0 ,,,west"), "", "3 2 0 0 30 | 3 2 0 0 30"},
		"and two of five in a zone are held":         {policyWith("breaker: {failureDomain: {unhealthyPercent: 40}}"), faultsOf("a 0 60 ,,,east", "b 0 60 ,,,east", "c 0 0 ,,,west"), "", "3 2 0 0 30 | 3 0 0 0 120 FailureDomain=110"},
		"flapping is remembered between faults":      {policyWith("detection: {flapping: {failures: 3, withinSeconds: 3600}}"), faultsOf("a 0 1", "a 10 11", "a 20 21"), "", "3 0 0 0 3 | 3 1 1 0 12"},
		"also through a time that is only reported":  {flapsBehindAReport, faultsOf("a 0 2", "a 6 8", "b 12 22", "a 24 25 ,,Other", "a 25 38 ,,Quiet", "a 38 42 ,,Other"), "", "4 2 1 0 34 | 4 2 2 0 43 RateLimit=1"},
		"a new reason asks anew as a wait times out": {asksByReason, faultsOf("b 0 600", "a 1 7 ,,Brief", "a 7 600 ,,Other"), "", "2 2 0 0 30 | 2 1 0 0 614 Approval=594"},
		"and so is a step's count":                   {once, faultsOf("a 0 6", "b 100 106", "c 200 206", "a 300 306", "b 2000 2006"), "", "5 5 5 0 75 | 5 1 1 4 55"},
		"a fleet's slot ends after an hour":          {oneAtATime, faultsOf("a 0 600", "b 1 600"), "--replacement-time 3h", "2 2 0 0 370 | 2 2 0 0 429 FleetMaxInFlight=59"},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, code := replayed(t, replayCheck+c.policy, "", c.faults, c.flags+" -o json")
			if code != 0 || stderr != "" {
				t.Fatal(stderr)
			}
			if got := totalsIn(t, stdout); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

const (
	classConditions = `{unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 120}]}`
	replayClass     = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: ClusterClass, metadata: {name: c}, spec: {infrastructure: &ref {templateRef: {apiVersion: a.b/v1, kind: ATemplate, name: a}},
  controlPlane: *ref, workers: {machineDeployments: [{class: w, bootstrap: *ref, infrastructure: *ref, healthCheck: {checks: ` + classConditions + "}}]}}}\n---\n"
	replayCluster = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: demo}, spec: {topology: {classRef: {name: c}, version: v1.33.0, workers: {machineDeployments: [{class: w, name: md}]}}}}` + "\n---\n"
)

func TestAReplayTakesChecksAsPeopleKeepThem(t *testing.T) {
	quick := strings.NewReplacer("name: workers", "name: quick", "300", "120").Replace(replayCheck)
	controlPlane := strings.NewReplacer("name: workers", "name: cp", "pool: a", `cluster.x-k8s.io/control-plane: ""`, "300", "60").Replace(replayCheck)
	for name, c := range map[string]struct{ a, b, flags, want, warning string }{
		"v1beta1, with variables": {a: `{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineHealthCheck, metadata: {name: "${NAME}"}, spec: {clusterName: "${NAME}", selector: {matchLabels: {pool: "${NAME}"}},
  maxUnhealthy: 1, unhealthyConditions: [{type: Ready, status: Unknown, timeout: "${WAIT:=2m}"}], remediationTemplate: {apiVersion: a.b/v1, kind: RebootTemplate, name: "${NAME}"}}}`, want: "1 0 0 1 60"},
		"a ClusterClass":             {a: replayClass, want: "1 1 0 0 12"},
		"a policy for a topology":    {a: replayClass + replayCluster + strings.Replace(policyWith("mode: Observe"), "{}", "{matchLabels: {topology.cluster.x-k8s.io/deployment-name: md}}", 1), want: "1 1 0 0 12 | 1 0 0 0 60"},
		"a Machine condition":        {a: strings.Replace(replayCheck, "checks: {", "checks: {unhealthyMachineConditions: [{type: NodeHealthy, status: Unknown, timeoutSeconds: 180}], ", 1), want: "1 1 0 0 13"},
		"an expression":              {a: strings.Replace(replayCheck, "checks: {", `checks: {unhealthyExpressions: [{message: down, expression: 'node.has_condition_since("Ready", "Unknown", "4m")'}], `, 1), want: "1 1 0 0 14"},
		"a paused dump":              {a: strings.Replace(replayCheck, "name: workers", `name: workers, namespace: team, annotations: {cluster.x-k8s.io/paused: ""}`, 1) + policyWith("mode: Observe"), want: "1 1 0 0 15 | 1 0 0 0 60"},
		"checks that overlap":        {a: replayCheck + quick, want: "1 1 0 0 12"},
		"several pools":              {a: controlPlane + replayCheck, want: "1 1 0 0 15", warning: "the pool that workers selects, and not that of cp"},
		"a pool that is named":       {a: controlPlane + replayCheck, flags: "--check cp", want: "1 1 0 0 11"},
		"one name in two namespaces": {a: inNamespace("dev", replayCheck) + inNamespace("prod", strings.Replace(replayCheck, "300", "60", 1)), want: "1 1 0 0 15", warning: "that dev/workers selects, and not that of prod/workers"},
		"and the second is named":    {a: inNamespace("dev", replayCheck) + inNamespace("prod", strings.Replace(replayCheck, "300", "60", 1)), flags: "--check prod/workers", want: "1 1 0 0 11"},
		"against it in no namespace": {a: inNamespace("dev", replayCheck), b: strings.Replace(quick, "pool: a", "pool: b", 1) + replayCheck, flags: "--check dev/workers --against b.yaml", want: "1 1 0 0 15 | 1 1 0 0 15"},
		"against pools without it":   {a: replayCheck, b: controlPlane + quick, flags: "--check workers --against b.yaml", want: "1 1 0 0 15 | 1 1 0 0 12", warning: "the pool that quick selects, and not that of cp: b.yaml has no check named workers"},
		"against a policy":           {a: replayCheck + policyWith("priority: 1"), b: policyWith("mode: Observe"), flags: "--against b.yaml --against a.yaml", want: "1 1 0 0 15 | 1 1 0 0 15 | 1 0 0 0 60 | 1 1 0 0 15"},
		"against another check":      {a: replayCheck, b: quick, flags: "--against b.yaml", want: "1 1 0 0 15 | 1 1 0 0 12"},
		"a policy that misses":       {a: replayCheck + strings.Replace(policyWith("mode: Observe"), "{}", "{matchLabels: {a: b}}", 1), want: "1 1 0 0 15 | 1 1 0 0 15", warning: "no policy selects MachineHealthCheck workers"},
		"a fleet policy that misses": {a: replayCheck + policyWith("priority: 1") + strings.Replace(oneAtATime, "{}", "{matchLabels: {a: b}}", 1), want: "1 1 0 0 15 | 1 1 0 0 15", warning: "the fleet policy all does not select the Cluster"},
		"a cure that is mistyped":    {a: replayCheck, flags: "--reboot-cures Redy", want: "1 1 0 0 15", warning: `names "Redy", and no fault has that`},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, stderr, code := replayed(t, c.a, c.b, faultsOf("a 0 60"), c.flags+" -o json")
			if code != 0 || !strings.Contains(stderr, c.warning) || c.warning == "" && stderr != "" || strings.Contains(stdout, "var0n") {
				t.Fatal(stdout, stderr)
			}
			if got := totalsIn(t, stdout); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAReplayKnowsWhatAMachinesNodeHealthySumsUp(t *testing.T) {
	check := strings.Replace(replayCheck, "checks: {", `checks: {unhealthyMachineConditions: [{type: NodeHealthy, status: "False", timeoutSeconds: 180}], `, 1)
	stdout, stderr, _ := replayed(t, check, "", faultsOf("a 0 60 diskpressure,true,,east"), "-o json")
	if got := totalsIn(t, stdout); got != "1 1 0 0 13" || strings.Contains(stdout, "No check lists") || !strings.Contains(stderr, "names only the zone east") {
		t.Error(stdout, stderr)
	}
}

func TestAReplayRefusesWhatWouldGiveAWrongAnswer(t *testing.T) {
	for want, c := range map[string]struct{ a, flags string }{
		"a.yaml holds no MachineHealthCheck":                {a: policyWith("priority: 1")},
		"holds no MachineHealthCheck, and a policy":         {a: replayClass + strings.Replace(replayCluster, "name: md", "name: md, healthCheck: {enabled: false}", 1)},
		"b.yaml holds no MachineHealthCheck and no policy":  {replayCheck, "--against b.yaml"},
		"a.yaml:2: error: spec.checks.unhealthyNodeConditi": {a: strings.Replace(replayCheck, `"False"`, "False", 1)},
		"timeoutSeconds: a variable without a default":      {a: strings.Replace(replayCheck, "300", `"${WAIT}"`, 1)},
		"spec.priority: a variable without a default":       {a: replayCheck + policyWith(`priority: "${RANK}"`)},
		"this is a kustomize patch":                         {a: replayCheck + policyWith("$patch: delete")},
		"MachineHealthCheck workers is there twice":         {a: replayCheck + replayCheck},
		"with one of dev/workers, prod/workers":             {inNamespace("dev", replayCheck) + inNamespace("prod", replayCheck), "--check workers"},
		"with one of /workers, dev/workers":                 {replayCheck + inNamespace("dev", replayCheck), "--check workers"},
		"workers is there twice: pass one":                  {replayCheck + strings.Replace(replayCheck, "pool: a", "pool: b", 1), "--check workers"},
		"pass --check with one of workers":                  {replayCheck, "--check wrokers"},
		"--machines is 1, and the trace has faults on 2":    {replayCheck, "--machines 1"},
		"b.yaml has no flag":                                {replayCheck, "--against a.yaml b.yaml"},
		"--zones is 3, and the trace names 0":               {replayCheck, "--zones 3"},
		"pass the size of the pool":                         {replayCheck, "--machines 0"},
		"--reboot-time is 0s":                               {replayCheck, "--reboot-time 0"},
		"--startup-time is a part of":                       {replayCheck, "--startup-time 11m"},
		"every replacement would fail before its Node":      {replayCheck, "--replacement-time 1h --startup-time 11m"},
		"standard input can be read only once":              {replayCheck, "--faults - -f -"},
		"b.yaml would be a second trace: join":              {replayCheck, "--faults faults.csv --faults b.yaml"},
		"2.JSON would be a second trace: join":              {replayCheck, "--faults 1.json 2.JSON"},
		"name the trace with --faults FILE":                 {replayCheck, "--faults faults.csv --faults="},
		"--html takes a file":                               {replayCheck, "--html -"},
		"name the trace with --faults":                      {replayCheck, "--faults="},
		"--html would overwrite the input":                  {replayCheck, "--html ./faults.csv"},
		"a.yaml: line 1: no line names the columns":         {replayCheck, "--faults a.yaml"},
	} {
		t.Run(want, func(t *testing.T) {
			if stdout, stderr, code := replayed(t, c.a, "kind: Secret", faultsOf("a 0 60", "b 0 1"), c.flags); code != 1 || stdout != "" || !strings.Contains(stderr, want) {
				t.Errorf("it exits with %d, and prints:\n%s%s", code, stdout, stderr)
			}
		})
	}
}

func TestAReplayDoesNotGuessWhichOfTwoNamesakesToCompare(t *testing.T) {
	two := inNamespace("dev", replayCheck) + inNamespace("test", replayCheck)
	if _, stderr, code := replayed(t, inNamespace("prod", replayCheck), two, faultsOf("a 0 60"), "--check prod/workers --against b.yaml"); code != 1 ||
		!strings.Contains(stderr, "b.yaml has several MachineHealthChecks named workers: pass --against only") {
		t.Errorf("it exits with %d, and prints:\n%s", code, stderr)
	}
}

func TestAReplaySaysWhenItTakesOneNodeForTheReplacementOfAnother(t *testing.T) {
	for flags, says := range map[string]bool{"--machines 1": true, "--machines 2": false} {
		if stdout, stderr, code := replayed(t, replayCheck, "", faultsOf("a 0 1", "b 5 6"), flags); code != 0 || strings.Contains(stdout, "The trace names 2 Nodes") != says {
			t.Errorf("with %s it prints:\n%s%s", flags, stdout, stderr)
		}
	}
}

func TestAReplaySaysWhenALongerTimeoutOnlyLooksBetter(t *testing.T) {
	const goneAfter7m = `[{"metric": {"node": "a", "condition": "Ready", "status": "unknown"}, "values": [[1896084000, "1"], [1896084210, "1"]]},
  {"values": [[1896084000, "9"], [1896084210, "9"], [1896084420, "8"]]}]`
	patient := strings.Replace(replayCheck, "300", "900", 1)
	stdout, stderr, _ := replayed(t, replayCheck, patient, goneAfter7m, "--against b.yaml")
	for _, want := range []string{"a longer timeout may look better than it is", "down 15m: deleted\n", "down 7m+: no repair\n"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("%q is not in\n%s%s", want, stdout, stderr)
		}
	}
	if stdout, _, _ := replayed(t, replayCheck, patient, goneAfter7m, "--against b.yaml -o json"); !strings.Contains(stdout, `"endUnseen": true`) {
		t.Error(stdout)
	}
}

func TestThePageOfAReplayHasATimelineAndKeepsTextAsText(t *testing.T) {
	const name, reason, zone = `<script>alert(1)</script>`, `'><img/src=x/onerror=alert(1)>`, "</style>\x1b[31m"
	faults := faultsOf(name+" 0 600 ,,"+reason+","+zone, "b 0 10 ,,,east", "c 700 701 ,,,east")
	stdout, stderr, code := replayed(t, replayCheck+policyWith("steps: ["+rebootStep+", {type: Approval, timeoutSeconds: 600}, {type: Owner}]"), "", faults, "--html page.html")
	content, err := os.ReadFile("page.html")
	if err != nil || code != 0 || strings.Contains(stdout, "\x1b") {
		t.Fatal(err, stdout, stderr)
	}
	page, err := html.Parse(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	var shown string
	var bars []string
	for node := range page.Descendants() {
		switch {
		case node.Type == html.TextNode:
			shown += node.Data + "\n"
		case slices.Contains([]string{"script", "img", "link", "iframe", "a"}, node.Data):
			t.Errorf("the page has the element %s", node.Data)
		case node.Data == "i" && node.Parent.Parent.Parent.Parent.Data == "summary":
			bars = append(bars, node.Attr[0].Val)
		}
	}
	for _, want := range []string{name + "\n", reason + "\n", "down 40m: rebooted, held 10m by Approval, deleted\n", "which are not shown: 7."} {
		if !strings.Contains(shown, want) {
			t.Errorf("the page does not show %q", want)
		}
	}
	if got, want := strings.Join(bars, " "), "fault fault replacement fault reboot hold replacement fault fault needless fault reboot fault fault fault"; got != want {
		t.Errorf("the Nodes have the bars\n%s, want\n%s", got, want)
	}
	if bytes.Contains(content, []byte("ZgotmplZ")) || !bytes.Contains(content, []byte(`style="left:0.713%;width:1.427%"`)) {
		t.Error("the replacement from minute 5 to 15 of 701 is not in its place")
	}
}

func TestALongReplayShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notes bytes.Buffer
		runs := []replay.Settings{{}, {}}
		_, err := runAll(&session{notes: newPrinter(&notes)}, runs, 2, func(_ replay.Settings, progress func()) (*replay.Result, error) {
			progress()
			time.Sleep(3 * time.Second)
			return nil, nil
		})
		if err != nil || notes.String() != "Replaying: 50%\n" {
			t.Errorf("it prints %q, and the error is %v", notes.String(), err)
		}
	})
}

func TestTheExamplesOfAReplayPrintWhatTheDocsShow(t *testing.T) {
	t.Chdir(filepath.Join("..", ".."))
	for _, page := range []string{"README.md", "docs/replay.md"} {
		content, err := os.ReadFile(page)
		example := regexp.MustCompile("(?s)\\$ kubectl mhc (replay .*?[^\\\\])\n(.*?)```").FindSubmatch(content)
		if err != nil || example == nil {
			t.Fatalf("%s has no example: %v", page, err)
		}
		stdout, stderr, _ := runLine(t, strings.ReplaceAll(string(example[1]), "\\\n", ""))
		for part := range strings.SplitSeq(string(example[2]), "…\n") {
			if !strings.Contains(stdout, part) || stderr != "" {
				t.Errorf("%s shows\n%s\nand the command prints\n%s%s", page, part, stdout, stderr)
			}
		}
	}
}
