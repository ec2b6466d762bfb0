package lint

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// Each header is five lines long, so what a case adds begins on line 6.
const (
	older  = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: MachineHealthCheck\nmetadata: {name: a}\nspec:\n  clusterName: demo\n"
	newer  = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineHealthCheck\nmetadata: {name: a}\nspec:\n  clusterName: demo\n"
	policy = "apiVersion: healthcheck.cluster.x-k8s.io/v1beta1\nkind: RemediationPolicy\nmetadata: {name: p}\nspec:\n  healthCheckSelector: {}\n"
	fleet  = "apiVersion: healthcheck.cluster.x-k8s.io/v1beta1\nkind: FleetRemediationPolicy\nmetadata: {name: f}\nspec:\n  clusterSelector: {}\n"
	class  = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: ClusterClass\nmetadata: {name: c}\nspec:\n  patches: [{name: '{{ .builtin.cluster.name }}'}]\n"

	selector  = "  selector: {matchLabels: {pool: small}}\n"
	smallPool = "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, metadata: {name: md}, spec: {clusterName: demo, replicas: 4, template: {metadata: {labels: {pool: small}}}}}\n"
)

func run(content io.Reader) ([]string, int) {
	var l Linter
	l.Add("f", content)
	report := l.Finish()
	var lines []string
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprintf("%d %s %s: %s", f.Line, f.Severity, f.Field, f.Message))
	}
	return lines, report.Checked
}

func second(manifest string) string {
	return "---\n" + strings.Replace(manifest, "name: a", "name: b", 1)
}

func expressions(source string) string {
	return newer + selector + "  checks: {unhealthyExpressions: [{expression: \"" + source + "\", message: m}]}\n"
}

// mistakes maps a manifest to the start of its only finding, and to words of that.
var mistakes = map[string][]string{
	older + selector + "  unhealthyConditions: [{type: Ready, status: 'False', timeout: 10s}]\n":                                 {"7 warning", "every new Machine"},
	newer + selector + "  checks: {unhealthyMachineConditions: [{type: EtcdPodHealthy, status: 'True', timeoutSeconds: 300}]}\n": {"7 warning", "every Machine"},

	fleet + "  defaults: {detection: {provisioningTimeoutSeconds: 5}}\n": {"6 warning spec.defaults.detection", "every new Machine"},
	fleet + "  defaults: {steps: [{type: Approval}]}\n":                  {"6 error spec.defaults.steps", "cannot be last"},
	fleet + "  defaults: {mode: Observe, breaker: {minAllowed: 1}}\n":    {"6 warning spec.defaults.mode", "inherits the defaults"},
	fleet + "  limits: {maxInFlight: 10%}\n":                             {"6 error spec.limits.maxInFlight", "whole number"},
	strings.Replace(fleet, "name: f", "name: f, namespace: team", 1):     {"3 warning", "the Clusters of all"},
	older + selector + "  maxUnhealthy: 20%\n" + smallPool + "---\n" + fleet + "  defaults: {breaker: {minAllowed: 1}}\n---\n" + policy + "  breaker: {minAllowed: 0}\n": {"7 warning", "rounds down"},

	policy + "  rules: [{name: a, match: {conditionType: GPU, reasonPattern: DCGM*}, reportOnly: true}]\n":                                                              {"6 warning", "write DCGM.*"},
	policy + "  rules: [{name: a, match: {reasonPattern: .*}, reportOnly: true}]\n":                                                                                     {"6 warning", "dead kubelet"},
	policy + "  rules: [{name: a, match: {conditionType: Ready=False}, reportOnly: true}]\n":                                                                            {"6 error", "only the name"},
	policy + "  detection: {provisioningTimeoutSeconds: 5}\n":                                                                                                           {"6 warning", "every new Machine"},
	policy + "  detection: {plannedWork: {graceSeconds: 60, nodeTaints: [node.kubernetes.io/unreachable]}}\n":                                                           {"6 warning", "every failed Node"},
	policy + "  detection: {plannedWork: {graceSeconds: 60, nodeTaints: [a/b:NoSchedule]}}\n":                                                                           {"6 error", "or an effect"},
	policy + "  detection: {plannedWork: {graceSeconds: 60, nodeTaints: [a]}, unhealthyNodeTaints: [{key: a, timeoutSeconds: 60}]}\n":                                   {"6 warning", "one of them"},
	policy + "  breaker: {cluster: {minUnhealthy: 1}}\n":                                                                                                                {"6 warning", "its own repair"},
	policy + "  steps: [{type: External, templateRef: {apiVersion: a.b/v1, kind: ATemplate, name: a}, timeoutSeconds: 900, limit: {count: 2, withinSeconds: 24}}]\n":    {"6 warning", "86400"},
	policy + "  rules:\n  - {name: a, match: {conditionType: GPU}, reportOnly: true}\n  - {name: b, match: {conditionType: GPU, reasonPattern: X}, reportOnly: true}\n": {"8 warning spec.rules[1].match", "never used"},
	policy + "  rules: [{name: a, match: {conditionType: ready}, reportOnly: true}]\n":                                                                                  {"6 error", "write Ready"},
	policy + "  detection: {unhealthyNodeTaints: [{key: node.kubernetes.io/unschedulable, timeoutSeconds: 60}]}\n":                                                      {"6 warning", "working Nodes keep"},
	policy + "  detection: {unhealthyNodeTaints: [{key: a, timeoutSeconds: 0}]}\n":                                                                                      {"6 warning", "every new Machine"},
	strings.Replace(policy, "name: p", "name: p, labels: {cluster.x-k8s.io/paused: ''}", 1):                                                                             {"3 warning", "protects nothing"},
	strings.Replace(policy, "name: p", "name: p, annotations: {healthcheck.cluster.x-k8s.io/pause-until: soon}", 1):                                                     {"3 warning", "never ends"},

	older + "  unhealthyConditions: [{type: Ready, status: Unknown, timeout: 5mm}]\n" + selector: {"6 error spec.unhealthyConditions[0].timeout", "5mm is not a duration"},
	older + "  unhealthyConditions: [{type: Ready, status: Unknown, timeout: 300}]\n" + selector: {"6 error", "with a unit"},
	older + "  unhealthyConditions: [{type: Ready, status: unknown, timeout: 5m}]\n" + selector:  {"6 error", `write "Unknown"`},
	older + "  unhealthyConditions: [{type: Ready, status: no, timeout: 5m}]\n" + selector:       {"6 error", `quote it, as "False"`},
	older + "  unhealthyConditions: [{type: ready, status: Unknown, timeout: 5m}]\n" + selector:  {"6 error", "write Ready"},
	older + "  unhealthyConditions: [{type: Ready, status: 'True', timeout: 5m}]\n" + selector:   {"6 error", "every Machine"},
	older + "  unhealthyConditions: [{type: Ready, status: 'False', timeout: 0s}]\n" + selector:  {"6 warning", "every new Machine"},
	older + "  unhealthyConditions: [{type: Ready, status: Unknown}]\n" + selector:               {"6 error spec.unhealthyConditions[0].timeout", "missing"},
	older + selector + "  maxUnhealthy: '3'\n":                                                   {"7 error spec.maxUnhealthy", "without quotes"},
	older + selector + "  maxUnhealthy: -1\n":                                                    {"7 error spec.maxUnhealthy", "below 0"},
	older + selector + "  maxUnhealthy: 0.4\n":                                                   {"7 error spec.maxUnhealthy", "40%"},
	older + selector + "  maxUnhealthy: 1\n  maxUnhealthy: 2\n":                                  {"8 error", "twice"},
	older + selector + "  maxUnhealty: 1\n":                                                      {"7 error", "write maxUnhealthy"},
	older + selector + "  unhealthyRange: '[5-2]'\n":                                             {"7 error", "[2-5]"},
	older + selector + "  unhealthyRange: [0-2]\n":                                               {"7 error", "quote it"},
	older + selector + "  nodeStartupTimeout: 29s\n":                                             {"7 error", "30s or more"},
	expressions("node.has_condition('Ready', 'false')"):                                          {"7 error spec.checks.unhealthyExpressions[0].expression", `write "True"`},
	expressions("node.has_condition_since('Ready', 'False', '1d')"):                              {"7 error", "no duration"},
	expressions("node.ready"): {"7 error", "at column 5"},
	expressions("node.has_condition_since('ready', 'False', '5m')"):                                              {"7 error", "write Ready"},
	expressions("!node.has_condition('DiskPressure', 'True')"):                                                   {"7 error", "every Machine"},
	expressions("!node.has_condition('Ready', 'True')"):                                                          {"7 warning", "every new Machine", "has_condition_since"},
	newer + selector + "  checks: {unhealthyExpressions: []}\n":                                                  {"7 error spec.checks.unhealthyExpressions", "at least 1"},
	older + selector + "  unhealthyExpressions: []\n":                                                            {"7 error", "belongs to v1beta2"},
	class + "  controlPlane: {healthCheck: {checks: {unhealthyExpressions: [{expression: '1', message: m}]}}}\n": {"6 error", "its type is int"},
	older + selector + "  checks: {}\n":                                                                          {"7 error", "belongs to v1beta2", "unhealthyConditions and"},
	older + selector + "  maxUnhealthy: 20%\n" + smallPool:                                                       {"7 warning", "rounds down to 0", "at that size"},
	newer: {"4 error spec.selector", "missing"},
	newer + "  selector:\n    matchLabels:\n      pool: small\n      cluster.x-k8s.io/control-plane:\n":                {"9 error", "drops a label", `""`},
	strings.Replace(policy, "{}", "{matchLabels: {tier: ~}}", 1):                                                       {"5 error spec.healthCheckSelector", "drops a label"},
	strings.Replace(fleet, "{}", "{matchLabels: {tier: ~}}", 1):                                                        {"5 error spec.clusterSelector", "drops a label"},
	strings.ReplaceAll(newer+selector, "  ", "\u00a0\u00a0"):                                                           {"5 error", "no-break space"},
	"\u200b" + newer + selector:                                                                                        {"1 error", "zero-width space"},
	older + selector + "  unhealthyConditions:\n    -\u00a0type: Ready\n":                                              {"8 error", "no-break space"},
	strings.Replace(smallPool, " replicas", "\u00a0replicas", 1):                                                       {"2 error", "no-break space"},
	newer + "  selector: {}\n":                                                                                         {"6 error", "empty"},
	newer + "  selector: {pool: small}\n":                                                                              {"6 error spec.selector.pool", "matchLabels"},
	newer + "  selector: {matchLabels: {cluster.x-k8s.io/control-plane: true}}\n":                                      {"6 error", "in quotes"},
	newer + "  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: prod}}\n":                                       {"6 error", `"prod"`},
	newer + selector + "  nodeStartupTimeout: 10m\n":                                                                   {"7 error", "use checks.nodeStartupTimeoutSeconds"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: 10m}\n":                                                  {"7 error", "whole number"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: 60.5}\n":                                                 {"7 error", "whole number"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: 9999999999}\n":                                           {"7 error", "whole number"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: 29}\n":                                                   {"7 error", "30s or more"},
	newer + selector + "  remediation: {templateRef: {apiVersion: a.io/v1, kind: Reboot, name: r}}\n":                  {"7 error", "RebootTemplate"},
	newer + selector + second(newer) + "  selector: {matchLabels: {pool: small, zone: a}}\n":                           {"13 warning", "overlaps", "a (f:1)"},
	strings.Replace(newer, "{name: a}", "{name: a, labels: {cluster.x-k8s.io/paused: ''}}", 1) + selector:              {"3 warning", "protects nothing"},
	strings.Replace(newer, "v1beta2", "v1alpha3", 1) + selector:                                                        {"1 error apiVersion", "use cluster.x-k8s.io/v1beta2"},
	strings.Replace(newer, "HealthCheck", "Healthcheck", 1) + selector:                                                 {"2 error kind", "write MachineHealthCheck"},
	class + "  controlPlane: {healthCheck: {checks: {nodeStartupTimeoutSeconds: 5}}}\n":                                {"6 error spec.controlPlane.healthCheck.checks", "30s"},
	class + "  workers: {machineDeployments: [{class: a, machineHealthCheck: {}}]}\n":                                  {"6 error", "use healthCheck"},
	policy + "  steps: [{type: Owner}, {type: Owner}]\n":                                                               {"6 error spec.steps", "only be last"},
	policy + "  mode: observe\n":                                                                                       {"6 error spec.mode", "Observe"},
	policy + "  pace: {maxInFlight: 0}\n":                                                                              {"6 error spec.pace.maxInFlight", "at least 1"},
	newer + "  selector: {{ toJson .Values.selector }}\n":                                                              {"6 error", "render it first"},
	"{{- if .Values.enabled }}\n" + newer + selector + "{{- end }}\n":                                                  {"1 error", "render it first"},
	newer + "  selector: {matchLabels: {pool: '{{ .pool }}'}}\n":                                                       {"4 error", "render it first"},
	newer + "\tselector: {}\n":                                                                                         {"5 error", "not valid YAML"},
	"# nothing\n":                                                                                                      {"1 warning", "no object"},
	older + "  maxUnhealthy:\u00a01\n" + selector:                                                                      {"6 error", "no-break space"},
	newer + selector + "  nodeStartupTimeoutSeconds: 600\n":                                                            {"7 error", "move it under checks"},
	newer + selector + "  unhealthyInRange: '[0-2]'\n":                                                                 {"7 error", "move it under remediation.triggerIf"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: 600, remediation: {}}\n":                                 {"7 error", "too far", "under spec"},
	strings.Replace(newer, "name: a", "name: A_b", 1) + selector:                                                       {"3 error metadata.name", "lower-case"},
	strings.Replace(policy, "name: p", "name: p, namespace: a.b", 1):                                                   {"3 error metadata.namespace", "lower-case"},
	strings.Replace(newer, "name: a", "name: a, labels: {team: web shop}", 1) + selector:                               {"3 error metadata.labels", "team=web shop"},
	newer + "  selector: {matchLabels: {pool: small}}\n  remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 0}}\n":  {"7 warning", "repairs nothing"},
	older + selector + "  maxUnhealthy: 0%\n" + smallPool:                                                              {"7 warning", "a limit of 0"},
	older + selector + "  unhealthyRange: '[0-0]'\n":                                                                   {"7 warning", "ends at 0"},
	class + "  controlPlane: {healthCheck: {remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 0}}}}\n":             {"6 warning", "repairs nothing"},
	older + selector + "  nodeStartupTimeout: 30s\n":                                                                   {"7 warning", "every new Machine"},
	older + selector + "  unhealthyConditions: [{type: NetworkUnavailable, status: 'True', timeout: 0s}]\n":            {"7 warning", "every new Machine"},
	older + selector + "  unhealthyMachineConditions: [{type: BootstrapConfigReady, status: 'False', timeout: 20s}]\n": {"7 warning", "every new Machine"},
	older + selector + "  unhealthyMachineConditions: [{type: Deleting, status: 'False', timeout: 1h}]\n":              {"7 warning", "every Machine"},
	older + selector + "  unhealthyMachineConditions: [{type: nodeready, status: 'False', timeout: 1h}]\n":             {"7 warning", "write NodeReady"},
	"a: &a [*a]\n": {"1 error", "aliases"},
	strings.Repeat("[", 300) + strings.Repeat("]", 300): {"1 error", "nested"},
}

func TestEachMistakeHasOneFindingWithItsLineCauseAndRemedy(t *testing.T) {
	wantOneFinding(t, mistakes)
}

func wantOneFinding(t *testing.T, cases map[string][]string) {
	t.Helper()
	for manifest, want := range cases {
		got, _ := run(strings.NewReader(manifest))
		if len(got) != 1 || !strings.HasPrefix(got[0], want[0]) || slices.ContainsFunc(want[1:], func(words string) bool { return !strings.Contains(got[0], words) }) {
			t.Errorf("%s\ngives %q, not %q", manifest, got, want)
		}
	}
}

func wantNoFinding(t *testing.T, manifests ...string) {
	t.Helper()
	for _, manifest := range manifests {
		if got, checked := run(strings.NewReader(manifest)); len(got) > 0 || checked == 0 {
			t.Errorf("%s\ngives %q for %d objects", manifest, got, checked)
		}
	}
}

func TestWhatIsSoundPasses(t *testing.T) {
	sound := []string{
		"\"Name\u00a0:\": a\n---\n" + strings.Replace(newer, "name: a", "name: a, annotations: {note: 5\u00a0min}", 1) + selector,
		"# a clusterctl template\n---\n---\n" + strings.ReplaceAll(older, "demo", "${CLUSTER_NAME}") +
			"  selector: {matchLabels: {pool: ${POOL}}}\n  maxUnhealthy: ${LIMIT:=40%}\n  nodeStartupTimeout: ${STARTUP}\n  unhealthyRange: null\nstatus: {expectedMachines: 3}\n...\n",
		older + selector + "  unhealthyConditions:\n  - &ready {type: Ready, status: Unknown, timeout: 5m0s}\n  - {<<: *ready, status: 'False'}\n",
		older + selector + "  maxUnhealthy: 20%\n" + smallPool + "---\n" + policy + "  breaker: {minAllowed: 1}\n",
		older + selector + "  maxUnhealthy: 20%\n" + smallPool + "---\n" + strings.Replace(fleet, "{}", "{matchLabels: {tier: edge}}", 1) + "  defaults: {breaker: {minAllowed: 1}}\n" +
			"---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: demo, labels: {tier: edge}}}\n",
		newer + selector + second(newer) + "  selector: {matchLabels: {cluster.x-k8s.io/control-plane: ''}}\n",
		selecting("pool: ''", "1") + "---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: m, labels: {pool: null}}, spec: {clusterName: demo}}\n",
		class + "  controlPlane: {healthCheck: {checks: {nodeStartupTimeoutSeconds: 0}}}\n",
	}
	samples, _ := filepath.Glob("../../../config/samples/*.yaml")
	for _, sample := range samples {
		data, _ := os.ReadFile(sample)
		sound = append(sound, string(data))
	}
	if wantNoFinding(t, sound...); len(samples) == 0 {
		t.Error("no sample was found")
	}
}

func TestTheFormOfAFileChangesNoFinding(t *testing.T) {
	const manifest = older + selector + "  maxUnhealthy: '3'\n"
	encoded, _ := yaml.YAMLToJSON([]byte(manifest))
	object := string(encoded)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(manifest)
	for form, line := range map[string]int{
		strings.ReplaceAll(manifest, "\n", "\r\n"):           7,
		strings.ReplaceAll(manifest, "\n", " # a comment\n"): 7,
		"\ufeff" + manifest:                                  7,
		wide:                                                 7,
		`{"note": "C:\\/"}` + strings.ReplaceAll(object, "/", `\/`): 1,
		"\t" + object: 1,
		"{\"note\": \"\\ud83d\\ude00\"}\n\n" + object:            3,
		"{\"kind\": \"List\",\n\"items\": [\n\t" + object + "]}": 3,
		"apiVersion: v1\nkind: List\nitems:\n- " + object + "\n": 4,
	} {
		if got, _ := run(strings.NewReader(form)); len(got) != 1 || !strings.HasPrefix(got[0], fmt.Sprint(line, " error spec.maxUnhealthy")) {
			t.Errorf("%q gives %q", form, got)
		}
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestRunawayInputIsRefused(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x]\n")
	for i := 1; i < 60; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for words, input := range map[string]io.Reader{"32 MiB": endless{}, "aliases": strings.NewReader(bomb.String()), "depth": strings.NewReader(strings.Repeat("[", 1<<20))} {
		if got, _ := run(input); len(got) != 1 || !strings.Contains(got[0], words) {
			t.Errorf("got %q, not a word of %s", got, words)
		}
	}
}

func FuzzLint(f *testing.F) {
	for _, cases := range []map[string][]string{mistakes, notManifests, notChecked, poolMistakes} {
		for manifest := range cases {
			f.Add([]byte(manifest))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		findings, _ := run(bytes.NewReader(data))
		for _, finding := range findings {
			if strings.HasPrefix(finding, "0 ") || strings.ContainsAny(finding, "\n\x1b") {
				t.Errorf("%q has no line, or is not one", finding)
			}
		}
	})
}

func TestSelectorsThatNoIndexTellsApartAreNotAllCompared(t *testing.T) {
	var manifests strings.Builder
	for i := range 1100 {
		fmt.Fprintf(&manifests, `{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: c%d}, spec: {clusterName: c,
  selector: {matchExpressions: [{key: pool, operator: NotIn, values: [p%[1]d]}]}, checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: Ready, status: "False", timeoutSeconds: 300}]}}}`+"\n---\n", i)
	}
	got, checked := run(strings.NewReader(manifests.String()))
	if all := strings.Join(got, "\n"); checked != 1100 || strings.Count(all, "too many and too broad") != 1 {
		t.Errorf("%d were checked: %.500s", checked, all)
	}
}
