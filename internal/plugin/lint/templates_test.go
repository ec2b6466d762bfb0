package lint

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: other\n"

var notManifests = map[string][]string{
	strings.Replace(newer, "{name: a}", "\n  name: {{.site}}-a", 1) + selector:           {"4 error", "not been rendered (Go or Helm)"},
	newer + "{{- range $pool := .pools }}\n" + selector + "{{- end }}\n":                 {"6 error", "not been rendered (Go or Helm)"},
	newer + "{% if small %}\n" + selector + "{% endif %}\n":                              {"6 error", "not been rendered (Jinja)"},
	newer + "  selector: {{ site.selector | tojson }}\n":                                 {"6 error", "not been rendered (Jinja)"},
	strings.Replace(newer, "name: a", "name: '{{ site }}-a'", 1) + selector:              {"3 error metadata.name", "not been rendered (Jinja)"},
	newer + "  selector: #@ data.values.selector\n":                                      {"6 error", "not been rendered (ytt)"},
	"#@overlay/match by=overlay.all\n---\n" + newer:                                      {"1 error", "not been rendered (ytt)"},
	"```yaml\n" + newer + selector + "```\n":                                             {"1 error", "Markdown code fence"},
	newer + selector + "```\n":                                                           {"7 error", "Markdown code fence"},
	newer + "  selector: {matchLabels: {pool: \"{{ .pool\\n}}\"}}\n":                     {"4 error", "not been rendered"},
	"#@ if data.values.on:\n---\n" + newer + selector + "#@ end\n":                       {"1 error", "not been rendered (ytt)"},
	newer + "#@ if small:\n" + selector + "#@ else:\n" + selector + "#@ end\n":           {"6 error", "not been rendered (ytt)"},
	"{% set a = {\n 'b': 1 } %}\n" + newer + selector:                                    {"1 error", "not been rendered (Jinja)"},
	"Here it is:\n\n  ```yaml\n  kind: A\n  ```\n":                                       {"3 error", "Markdown code fence"},
	"# a\nWorkers' check\n" + newer + selector:                                           {"2 error", "text above the manifest"},
	strings.Replace(newer, "name: a", "name: '<%= site %>'", 1) + selector:               {"3 error metadata.name", "not been rendered (ERB)"},
	newer + "<% if small %>\n" + selector + "<% end %>\n":                                {"6 error", "not been rendered (ERB)"},
	"<%\n  site = 1\n%>\n" + newer + selector:                                            {"1 error", "not been rendered (ERB)"},
	newer + "%{ if small ~}\n" + selector + "%{ endif ~}\n":                              {"6 error", "not been rendered (Terraform)"},
	newer + "  selector: {matchLabels: {pool: ${lower(var.pool)}}}\n":                    {"6 error", "not been rendered (Terraform)"},
	newer + "  selector: %{ if a }{}%{ endif }\n":                                        {"6 error", "not been rendered (Terraform)"},
	configMap + "data:\n  page: |\n    <%\n    a %>\n---\n" + newer + "\tselector: {}\n": {"14 error", "not valid YAML"},
	configMap + "data:\n<% all.each do |k, v| %>\n  <%= k %>: <%= v %>\n<% end %>\n":     {"6 error", "not been rendered (ERB)"},
	"<% pools.each do |pool| %>\n---\n" + newer + selector:                               {"1 error", "not been rendered (ERB)"},
	configMap + "data:\n  script: printf '<%s>' ${list[0]}\n e: f\n":                     {"6 error", "not valid YAML"},
	configMap + "data:\n  a: ${user.home}\n  b: c\n\td: e\n":                             {"7 error", "not valid YAML"},
	configMap + "data: {a: '${user.home}', b: c}\n\td: e\n":                              {"6 error", "not valid YAML"},
	newer + selector + "  checks: {nodeStartupTimeoutSeconds: '${timeouts[0]}'}\n":       {"4 error", "not been rendered (Terraform)"},
	newer + "${extra[\"checks\"]}\n" + selector:                                          {"6 error", "not been rendered (Terraform)"},
	newer + "  selector: ${yamlencode({\n  a = 1\n})}\n":                                 {"6 error", "not been rendered (Terraform)"},
	configMap + "data:\n  a: ${user.home}\n    b: c\n":                                   {"7 error", "not valid YAML"},
	"<%if small%>\n" + newer + selector + "<%end%>\n":                                    {"1 error", "not been rendered (ERB)"},
	"1. Apply:\n\n     ```yaml\n     kind: A\n     ```\n":                                {"3 error", "Markdown code fence"},
	configMap + "data:\n  README.md: |-\n    ```\n\n    ```\n\tb: c\n":                   {"6 error", "not valid YAML"},
	configMap + "data:\n  README.md: |\n    ```\n```\n":                                  {"8 error", "Markdown code fence"},
	"$ kubectl get mhc a -o yaml\n" + newer + selector:                                   {"1 error", "text above the manifest"},
	"k\x00i\x00n\x00d\x00":                                                               {"1 error", "save it as UTF-8"},
	older + selector + "  nodeStartupTimeout: ${minutes * 60}s\n":                        {"4 error", "not been rendered (Terraform)"},
	older + selector + "  maxUnhealthy: \"${ha ? \"40%\" : \"100%\"}\"\n":                {"7 error", "not been rendered (Terraform)"},
	strings.Replace(newer, "demo", "${ k8s_cluster.name }", 1) + selector:                {"4 error", "not been rendered (Terraform)"},
	"# Attention\u00a0: a\n" + newer + "\tselector: {}\n":                                {"6 error", "indent with spaces"},
	"~~~\n": {"1 error", "Markdown code fence"},
	older + selector + "  maxUnhealthy: 1---\n" + configMap:                                            {"8 error", "--- on a line of its own"},
	newer + strings.TrimSuffix(selector, "\n") + "---\n" + configMap:                                   {"7 error", "--- on a line of its own"},
	configMap + "---" + newer + selector:                                                               {"5 error", "--- on a line of its own"},
	configMap + newer + selector:                                                                       {"5 error", "--- on a line of its own"},
	class + "  controlPlane:\n\thealthCheck: {}\n":                                                     {"7 error", "not valid YAML"},
	strings.Replace(newer, "  clusterName: demo\n", "  checks: {nodeStartupTimeoutSeconds: 600}\n", 1): {"4 error", "neither", "kustomize patch"},
}

func TestAFileThatIsNoManifestIsCalledWhatItIs(t *testing.T) {
	wantOneFinding(t, notManifests)
}

var notChecked = map[string][]string{
	"$patch: delete\napiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineHealthCheck\nmetadata: {name: a}\n":                                  {"1 warning", "kustomize patch"},
	newer + selector + "  checks: ${CHECKS}\n":                                                                                               {"7 warning", "block of YAML"},
	policy + "  steps: ['${STEP}']\n":                                                                                                        {"6 warning", "block of YAML"},
	policy + "  detection: {unhealthyNodeTaints: ['${TAINT}']}\n":                                                                            {"1 warning", "only in part"},
	strings.Replace(policy, "x-k8s", "x-k8", 1):                                                                                              {"1 warning", "ours are of"},
	strings.NewReplacer("kind", "Kind", "apiV", "ApiV").Replace(newer):                                                                       {"1 error", "no field ApiVersion"},
	"kind: Kustomization\npatches:\n- {target: {kind: MachineHealthCheck}, patch: '[]'}\n":                                                   {"3 warning", "patch to a MachineHealthCheck"},
	"kind: Kustomization\nspec:\n  patches:\n  - patch: |\n      kind: RemediationPolicy\n":                                                  {"4 warning", "patch to a RemediationPolicy"},
	"kind: Kustomization\nreplacements:\n- targets:\n  - select: {kind: MachineHealthCheck}\n":                                               {"4 warning", "patch to a MachineHealthCheck"},
	"kind: Kustomization\npatches:\n- patch: '[{op: remove, path: /spec/topology/controlPlane/healthCheck}]'\n":                              {"3 warning", "health check of a Cluster"},
	"kind: Kustomization\npatches:\n- patch: '{kind: ClusterClass, spec: {controlPlane: {healthCheck: {}}}}'\n":                              {"3 warning", "health check of a Cluster"},
	"- {op: remove, path: /spec/topology/version}\n- {op: add, path: /spec/workers/machineDeployments/-, value: {machineHealthCheck: {}}}\n": {"2 warning", "health check of a Cluster"},
	`{kind: Kustomization, patches: [{patch: '{"kind": "MachineHealthCheck"}'}]}`:                                                            {"1 warning", "patch to a MachineHealthCheck"},
	"{apiVersion: builtin, kind: PatchTransformer, target: {kind: RemediationPolicy}}":                                                       {"1 warning", "patch to a RemediationPolicy"},
	"- {op: remove, path: /spec/controlPlane/healthCheck/checks}\n- {op: remove, path: /spec/controlPlane/healthCheck}\n":                    {"1 warning", "health check of a Cluster"},
	"kind: Kustomization\npatchesStrategicMerge:\n- |\n  kind: MachineHealthCheck\n":                                                         {"3 warning", "patch to a MachineHealthCheck"},
	policy + "  rules: [{name: a, match: '${MATCH}', reportOnly: true}, {name: b, match: {conditionType: A}, reportOnly: true}]\n":           {"6 warning", "block of YAML"},
	newer + "  selector:\n    matchLabels:\n      pool:\n        ${POOL}\n":                                                                  {"9 warning", "block of YAML"},
	newer + "${SELECTOR}\n": {"6 warning", "block of YAML"},
	"{apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck}\n":                                  {"1 warning", "not checked"},
	strings.Replace(newer, "MachineHealthCheck", "${KIND}", 1):                                                {"1 warning", "${KIND}", "not checked"},
	configMap + "data:\n  check: |\n    kind: MachineHealthCheck\n    spec: {}\n":                             {"6 warning", "inside another object"},
	"apiVersion: template.openshift.io/v1\nkind: Template\nobjects:\n- {kind: RemediationPolicy, spec: {}}\n": {"4 warning", "inside another object"},
}

func TestACheckThatIsPassedOverIsNeverReportedAsFine(t *testing.T) {
	wantOneFinding(t, notChecked)
	for manifest := range notChecked {
		var l Linter
		l.Add("f", strings.NewReader(manifest))
		if report := l.Finish(); report.Checked != 0 || report.PassedOver != 1 {
			t.Errorf("%s\ngives %+v", manifest, report)
		}
	}
}

func TestVariablesAreReadAsClusterctlReadsThem(t *testing.T) {
	wantNoFinding(t,
		configMap+"${MORE_METADATA}\n  labels:\n${MORE_LABELS:\"\"}\n    a: b\n---\n"+newer+selector+"---\n${ANOTHER_OBJECT}\n",
		configMap+"data:\n  script: echo ${list[@]} $${HOME}\n---\n"+newer+selector,
		strings.Replace(newer, "name: a", "name: '${ SITE }-${POOL,,}', namespace: $NAMESPACE", 1)+"  selector: {matchLabels: {'${KEY}': '${VALUE/./-}'}}\n",
		strings.NewReplacer("name: a", "name: '${SITE:0:20}-${POOL/_/-}', labels: '${LABELS}'", "demo", "${SITE%-prod}").Replace(newer)+selector,
		selecting("pool: small", "0")+"---\n"+policy+"  mode: ${MODE}\n  priority: ${RANK}\n  breaker: {cluster: {minUnhealthy: '${LEAST}'}}\n",
		newer+selector+manifestOf("controlplane.", "KubeadmControlPlane", "cp", `script: "grep '$${' a"`),
		manifestOf("", "Cluster", "demo", "topology: {classRef: {name: c}, version: v1.33.0, variables: [{name: a, value: {rules: '${RULES}'}}], controlPlane: {healthCheck: {checks: {"+notReady+"}}}}"),
		strings.Replace(newer, "name: a", "name: a, annotations: {logs: '${user.home}/a'}", 1)+selector,
		strings.Replace(newer, "name: a", "name: a, annotations: {runbook: 'ping $${HOSTS[@]}', link: '${alert-name}'}", 1)+selector,
		older+selector+"  maxUnhealthy: ${LIMIT:-${OTHER:=2}}\n",
		"#@ load(\"@ytt:data\", \"data\")\n---\n"+configMap+"data: #@ data.values\n---\n"+newer+selector,
	)
	withVersion := func(manifest string) string {
		return strings.NewReplacer("v1beta1", "${VERSION}", "v1beta2", "${VERSION}").Replace(manifest)
	}
	named := strings.Replace(newer, "name: a", "name: ${CLUSTER_NAME}-a", 1)
	wantOneFinding(t, map[string][]string{
		policy + "  priority: ${RANK}\n  detection: {provisioningTimeoutSeconds: 5}\n":                  {"7 warning", "every new Machine"},
		strings.Replace(newer, "demo", "${SITE-a", 1) + selector:                                        {"5 error", "no closing brace"},
		strings.Replace(named, "NAME}", "NAME:0:3}", 1) + selector + second(newer+selector):             {"13 warning", "${CLUSTER_NAME:0:3}-a"},
		older + selector + "  maxUnhealthy: ${MAX-UNHEALTHY}\n":                                         {"7 error spec.maxUnhealthy", "letters, digits and _"},
		strings.Replace(newer, "name: a", "name: '${SITE NAME}'", 1) + selector:                         {"3 error metadata.name", "clusterctl refuses"},
		class + "  controlPlane: {healthCheck: {checks: {nodeStartupTimeoutSeconds: '${START-UP}'}}}\n": {"6 error", "clusterctl refuses"},
		newer + "  selector:\n    matchLabels:\n      ${POOL-KEY}: a\n":                                 {"8 error", "clusterctl refuses"},
		expressions("$y"): {"7 warning", "cannot be evaluated"},
		older + selector + "  nodeStartupTimeout: ${STARTUP:=5s}\n":                   {"7 error", "5s is too short"},
		withVersion(older) + selector + "  nodeStartupTimeout: 5s\n":                  {"7 error", "5s is too short"},
		withVersion(newer) + selector + "  checks: {nodeStartupTimeoutSeconds: 5}\n":  {"7 error", "5s is too short"},
		named + selector + "---\n" + strings.Replace(named, "-a", "-b", 1) + selector: {"13 warning", "${CLUSTER_NAME}-b", "${CLUSTER_NAME}-a"},
	})
}

func TestATemplateInAFolderCountsIfItHasACheck(t *testing.T) {
	var l Linter
	l.AddTemplate("other.conf.j2", strings.NewReader("{% if a %}\n"))
	l.AddTemplate("README.md.tmpl", strings.NewReader("It has a `kind: MachineHealthCheck`.\n```\n"))
	l.AddTemplate("wait.sh.tpl", strings.NewReader("set -e\ngrep \"kind: MachineHealthCheck\" {{ .file }}\n"))
	l.AddTemplate("check.yaml.j2", strings.NewReader(newer+"  selector: {{ selector }}\n"))
	l.AddTemplate("class.yaml.j2", strings.NewReader(class+"  controlPlane:\n    healthCheck: {}\n"))
	l.AddTemplate("plain.yaml.tmpl", strings.NewReader(newer+selector+smallPool))
	report := l.Finish()
	if found := report.Findings; report.Checked != 1 || report.PassedOver != 2 || !report.PoolsPassedOver || len(found) != 2 || found[0].Line != 2 || !strings.Contains(found[0].Message, "(Jinja)") {
		t.Errorf("the report is %+v", report)
	}
}

func TestTheFormOfATemplateHidesNoCheck(t *testing.T) {
	const template = "kind: MachineHealthCheck\nspec: {{ spec }}\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(template)
	for _, form := range []string{
		wide, "\ufeff" + template, "{% if a %}" + template, `{ "kind" : "MachineHealthCheck", "spec" : {{ spec }} }`,
		`{"kind": "MachineHealthCheck", "spec": {{ spec }}}`, `{"apiVersion": "cluster.x-k8s.io/v1beta2", "healthCheck": {{ check }}}`,
	} {
		var l Linter
		if l.AddTemplate("a.j2", strings.NewReader(form)); l.Finish().PassedOver != 1 {
			t.Errorf("%q gives %+v", form, l.report)
		}
	}
	var l Linter
	l.AddTemplate("a.j2", endless{})
	if found := l.Finish().Findings; len(found) != 1 || !strings.Contains(found[0].Message, "32 MiB") {
		t.Errorf("an endless template has the findings %+v", found)
	}
}

func TestATemplateIsOfTheLanguageThatItsNameSays(t *testing.T) {
	const others = "---\n" + configMap + "data: {a: '${user.home}', b: '{{ ds.meta_data.hostname }}'}\n"
	for file, language := range map[string]string{"a.J2": "(Jinja)", "a.tftpl": "(Terraform)", "a.erb": "(ERB)", "a.gotmpl": "(Go or Helm)", "a.tmpl": "(Jinja)"} {
		var l Linter
		l.AddTemplate(file, strings.NewReader(newer+selector+others))
		if found := l.Finish().Findings; len(found) != 1 || !strings.Contains(found[0].Message, language) {
			t.Errorf("%s has the findings %+v", file, found)
		}
	}
}

func TestWhatIsOutsideTheSpecIsCheckedToo(t *testing.T) {
	wantOneFinding(t, map[string][]string{
		newer + selector + "remediation: {}\n":                                   {"7 error remediation", "under spec"},
		strings.Replace(policy, "name: p", "name: p, namepsace: a", 1):           {"3 error metadata.namepsace", "write namespace"},
		strings.Replace(fleet, "name: f", "name: f, annotations: {'a b': c}", 1): {"3 error", "refuses the annotation a b"},
	})
}
