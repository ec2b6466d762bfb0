package packaging

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Expr        string            `json:"expr"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(sandbox.Root(path))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// queries returns the alerts, and each query of the dashboard as one more rule.
func queries(t *testing.T) (alerts, panels []rule) {
	t.Helper()
	var file ruleFile
	var dashboard struct{ Panels []struct{ Targets []rule } }
	if err := cmp.Or(yaml.Unmarshal(read(t, "config/prometheus/alerts.yaml"), &file), json.Unmarshal(read(t, "config/grafana/dashboard.json"), &dashboard)); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			panels = append(panels, rule{Alert: fmt.Sprint("Panel", len(panels)), Expr: target.Expr})
		}
	}
	return file.Groups[0].Rules, panels
}

func TestEachAlertFiresWhenItShouldAndHasARunbookEntry(t *testing.T) {
	const cases = "test/packaging/testdata/alerts_test.yaml"
	alerts, panels := queries(t)
	encoded, err := yaml.Marshal(ruleFile{[]ruleGroup{{"dashboard", panels}}})
	dashboard, writeErr := box.WriteFile(encoded)
	if err := cmp.Or(err, writeErr); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "promtool", "check", "rules", "config/prometheus/alerts.yaml", dashboard)
	mustRun(t, "promtool", "test", "rules", cases)
	for _, alert := range alerts {
		if err := cmp.Or(
			rig.Contains(string(read(t, cases)), "name: "+alert.Alert+"\n"),
			rig.Contains(string(read(t, "docs/metrics.md")), "### "+alert.Alert+"\n"),
			rig.Contains(alert.Annotations["runbook_url"], "docs/metrics.md#"+strings.ToLower(alert.Alert)),
		); err != nil {
			t.Error(err)
		}
	}
}

func TestTheDashboardCountsARepairWhoseCounterFirstAppearsAtOne(t *testing.T) {
	_, panels := queries(t)
	for metric, labels := range map[string]string{"steps_started_total": `action="Owner",cause="NodeDeleted"`, "repairs_total": `outcome="Replaced"`} {
		query := panels[slices.IndexFunc(panels, func(panel rule) bool { return strings.Contains(panel.Expr, metric) })].Expr
		cases, err := box.WriteFile(fmt.Appendf(nil, `tests:
- input_series: [{series: 'mhc_manager_%s{namespace="ns",cluster="prod",%s}', values: _x10 1x100}]
  promql_expr_test:
  - {eval_time: 30m, expr: %q, exp_samples: [{labels: '{%[2]s}', value: 1}]}
  - {eval_time: 100m, expr: %[3]q, exp_samples: [{labels: '{%[2]s}', value: 0}]}
`, metric, labels, strings.NewReplacer("$namespace", ".*", "$cluster", ".*").Replace(query)))
		if err != nil {
			t.Fatal(err)
		}
		mustRun(t, "promtool", "test", "rules", cases)
	}
}

func TestMetricsNeedARoleAndAreDocumented(t *testing.T) {
	w := rig.Real(t, box)
	w.Must(box.Install(w.Context(), "config/default"))
	address := sandbox.FreeAddress()
	w.Template()
	w.Machines("machine-recovers", "machine-held", "machine-also-held", "machine-skipped")
	w.Check("mhc", rig.Reboot, rig.Limit("1"))
	unserved := w.Sibling("unserved")
	unserved.SetKubeconfig([]byte(`{apiVersion: v1, kind: Config, users: [{name: u, user: {tokenFile: token}}]}`))
	unserved.Check("unserved")
	w.Start("--diagnostics-address="+address, "--leader-elect", "--instance="+w.Key.Namespace, "--failover-after=10m")
	w.Check("paused", "selector: {matchLabels: {role: worker}}", "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: KernelDeadlock, status: 'True', timeoutSeconds: 0}]}")
	w.Edit(rig.Check, "paused", "metadata: {annotations: {cluster.x-k8s.io/paused: '', healthcheck.cluster.x-k8s.io/pause-until: soon}}")
	w.WantCheck("paused", "Paused", "True")
	w.Machines("machine-deadlocked")
	w.Backdate("KernelDeadlock", "True", time.Minute, "machine-deadlocked")
	w.Annotate(rig.Machine, "machine-skipped", "cluster.x-k8s.io/skip-remediation", "")
	w.Down("machine-skipped")
	w.Down("machine-recovers")
	w.WantRequest("machine-recovers")
	w.Heal("machine-recovers")
	w.WantRecord("machine-recovers", v1beta1.OutcomeRecovered)
	w.Down("machine-also-held")
	w.WantRequest("machine-also-held")
	w.Down("machine-held")
	w.WantHeld("machine-held", healthcheck.HeldByBreaker)

	w.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: prometheus}}")
	account, err := box.Management.As(w.Context(), w.Key.Namespace, "prometheus")
	w.Must(err)
	scrape := func(token string) (string, error) {
		web, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
		w.Must(err)
		return sandbox.Fetch(w.Context(), web, "https://"+address+"/metrics")
	}
	for token, status := range map[string]string{"": "401", account.BearerToken: "403"} {
		_, err := scrape(token)
		w.Must(rig.Contains(fmt.Sprint(err), status))
	}
	w.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}")
	mustRun(t, "kubectl", "create", "clusterrolebinding", "reader", "--clusterrole=mhc-manager-metrics-reader", "--serviceaccount="+w.Key.Namespace+":reader")
	account, err = box.Management.As(w.Context(), w.Key.Namespace, "reader")
	w.Must(err)

	var exported string
	labelled := strings.NewReplacer("CLUSTER", `cluster="demo"`, "CHECK", `healthcheck="mhc"`, "NAMESPACE", `namespace="`+w.Key.Namespace+`"`)
	w.Await(func() error {
		exported, err = scrape(account.BearerToken)
		return cmp.Or(err, rig.Contains(exported, strings.Split(labelled.Replace(`active{dry_run="false"} 1
machines{CLUSTER,CHECK,NAMESPACE,state="Failed"} 2
breaker_tripped{CLUSTER,CHECK,NAMESPACE} 1
held_repairs{CLUSTER,CHECK,NAMESPACE,reason="Breaker"} 1
excluded_unhealthy_machines{CLUSTER,CHECK,NAMESPACE} 1
holds{CLUSTER,CHECK,NAMESPACE,reason="Breaker"} 1
stopped_pools{CLUSTER,CHECK,NAMESPACE} 0
healthcheck_paused{CLUSTER,healthcheck="paused",NAMESPACE} 1
unrepaired_machines{CLUSTER,healthcheck="paused",NAMESPACE,reason="Paused"} 1
warnings{CLUSTER,healthcheck="paused",NAMESPACE,reason="PauseExpiryUnreadable"} 1
repairs_total{action="Owner",cause="UnhealthyNode",CLUSTER,NAMESPACE,outcome="Replaced"} 0
healthcheck_claimed{CLUSTER,CHECK,NAMESPACE} 1
handed_back{cluster="unserved",NAMESPACE,reason="KubeconfigRefused"} 1
mhc_manager_failover_available 
workload_cluster_reachable{CLUSTER,NAMESPACE} 1
steps_started_total{action="External",cause="UnhealthyNode",CLUSTER,NAMESPACE} 2
repairs_total{action="External",cause="UnhealthyNode",CLUSTER,NAMESPACE,outcome="Recovered"} 1
action_delay_seconds_count 2
recovery_seconds_count 1`), "\n")...))
	})
	w.Must(rig.Require(!strings.Contains(exported, "machine-"), "a label names a Machine"))

	for _, name := range regexp.MustCompile(`# TYPE mhc_manager_(\w+)`).FindAllStringSubmatch(exported, -1) {
		w.Must(rig.Contains(string(read(t, "docs/metrics.md")), "`"+name[1]+"`"))
	}
}
