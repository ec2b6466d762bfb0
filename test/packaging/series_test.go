package packaging

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// The first scrape lasts so many minutes, and the second for the rest.
const firstScrape, allScrapes = 300, 600

// answer is the value that a query must have, in minutes from the first scrape.
type answer struct {
	minute int
	query  string
	want   float64
}

// wantAnswers has Prometheus' own engine evaluate the alerts and more queries on two scrapes.
func wantAnswers(w *rig.World, first, second sandbox.Samples, answers []answer) {
	w.Helper()
	type series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	var input []series
	for _, name := range slices.Sorted(maps.Keys(second)) {
		if !strings.HasPrefix(name, "mhc_manager_") {
			continue
		}
		value, before := second[name], fmt.Sprint("_x", firstScrape)
		// promtool's clock starts at 0.
		if strings.Contains(name, "_timestamp_seconds") {
			value += float64(firstScrape*60 - time.Now().Unix())
		}
		if earlier, found := first[name]; found {
			before = fmt.Sprintf("%gx%d", earlier, firstScrape-1)
		}
		input = append(input, series{name, fmt.Sprintf("%s %gx%d", before, value, allScrapes-firstScrape)})
	}
	encoded, err := json.Marshal(input)
	w.Must(err)
	cases := fmt.Sprintf("rule_files: [%q]\ntests:\n- input_series: %s\n  promql_expr_test:\n", sandbox.Root("config", "prometheus", "alerts.yaml"), encoded)
	for _, a := range answers {
		cases += fmt.Sprintf("  - {eval_time: %dm, expr: %q, exp_samples: [{labels: '{}', value: %g}]}\n", a.minute, "sum("+a.query+") or vector(0)", a.want)
	}
	file, err := box.WriteFile([]byte(cases))
	w.Must(err)
	mustRun(w.T, "promtool", "test", "rules", file)
}

// troubles has, by Cluster, what goes wrong there, and the alerts that must then fire. Without a cause, its link is cut.
var troubles = map[string]struct {
	cause  func(w *rig.World, a, b string)
	alerts []string
}{
	"breaker": {func(w *rig.World, a, b string) {
		w.EditSpec(rig.Check, w.Key.Name, rig.Limit("0"))
		w.WantCounts(w.Key.Name, 2, 2, 0)
		w.Down(a)
		w.WantHeld(a, healthcheck.HeldByBreaker)
		w.Annotate(rig.Machine, b, "cluster.x-k8s.io/skip-remediation", "")
		w.Down(b)
	}, []string{"MHCBreakerTripped", "MHCRepairDelayed", "MHCExcludedMachineUnhealthy"}},
	"template": {func(w *rig.World, a, _ string) {
		w.EditSpec(rig.Check, w.Key.Name, rig.Reboot)
		w.Down(a)
	}, []string{"MHCRepairBlocked", "MHCNeedsAttention"}},
	"stuck": {func(w *rig.World, a, _ string) {
		w.Down(a)
		w.WantMarked(a)
	}, []string{"MHCRepairStuck"}},
	"paused": {func(w *rig.World, a, _ string) {
		w.Edit(rig.Check, w.Key.Name, "metadata: {annotations: {cluster.x-k8s.io/paused: '', healthcheck.cluster.x-k8s.io/pause-until: soon}}")
		w.Down(a)
	}, []string{"MHCMachineNotRepaired", "MHCPauseOverrun"}},
	"stopped": {func(w *rig.World, a, _ string) {
		w.Policy("p", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: stopped}}", "pace: {retry: {limit: 1}}")
		w.WantCheck(w.Key.Name, v1beta1.PolicyEnforcedCondition, "True")
		w.Down(a)
		w.Replace(a, "new")
		w.Join("new")
		w.WantRecord(a, v1beta1.OutcomeReplaced)
		w.Down("new")
	}, []string{"MHCMachineReplaced", "MHCRetryStopped", "MHCPoolStopped"}},
	"rules": {func(w *rig.World, a, b string) {
		w.Policy("rules", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: rules}}",
			"rules: [{name: sick, match: {reasonPattern: Sick}, reportOnly: true}]", "steps: [{type: Approval}, {type: Owner}]",
			"detection: {plannedWork: {nodeAnnotations: [example.com/reboot], graceSeconds: 3600}}")
		w.WantCheck(w.Key.Name, v1beta1.PolicyEnforcedCondition, "True")
		w.AnnotateNode(b, "example.com/reboot")
		w.Detect("Ready", "False", "Sick", 0, b)
		w.Down(a)
		w.WantHeld(a, healthcheck.HeldByApproval)
	}, []string{"MHCApprovalNeeded", "MHCCauseReported"}},
	"fleet": {func(w *rig.World, a, b string) {
		w.FleetPolicy("limited", "limits: {maxInFlight: 5, rate: {limit: 1, perSeconds: 86400}}")
		w.FleetPolicy("frozen", "clusterSelector: {matchLabels: {tier: none}}")
		w.Annotate(rig.Fleet, "frozen", "cluster.x-k8s.io/paused", "")
		w.WantCheck(w.Key.Name, v1beta1.PolicyEnforcedCondition, "True")
		w.Down(a)
		w.WantMarked(a)
		w.Down(b)
		w.WantHeld(b, healthcheck.HeldByFleetRate)
		w.Await(func() error {
			record := w.WantRecord(a, "")
			record.Spec.Steps[0].StartedAt.Time = w.Now().Add(-time.Hour)
			return w.Management.Update(w.Context(), record)
		})
	}, []string{"MHCFleetSlotExpired", "MHCRepairDelayed"}},
	"unreachable": {nil, []string{"MHCClusterUnreachable"}},
	"unserved":    {nil, []string{"MHCClusterHandedBack"}},
	"contested": {func(w *rig.World, _, _ string) {
		w.Await(func() error {
			mhc := w.GetCheck(w.Key.Name)
			meta.FindStatusCondition(mhc.Status.Conditions, "Paused").Message = ""
			return w.Management.Status().Update(w.Context(), mhc, client.FieldOwner(claim.FieldManager))
		})
	}, []string{"MHCFenceMissing"}},
}

func TestTheAlertsAndTheDashboardWorkOnTheSeriesThatWeExport(t *testing.T) {
	w := rig.Real(t, box)
	w.Must(box.Install(w.Context(), "config/default"))
	w.Pool(2)
	worlds, links := map[string]*rig.World{}, map[string]*rig.Link{}
	for name := range troubles {
		worlds[name] = w.Sibling(name)
		links[name] = worlds[name].Link()
		worlds[name].Machines(name+"-a", name+"-b")
		worlds[name].Check(name)
		worlds[name].Edit(rig.Check, name, "metadata: {labels: {cluster.x-k8s.io/cluster-name: "+name+"}}")
	}
	// The binding does not select a Lease in this namespace, so no claim can lapse.
	w.AllowLeases(namespace)
	start := func(args ...string) string {
		address := sandbox.FreeAddress()
		w.Start(append(args, "--insecure-diagnostics", "--diagnostics-address="+address)...)
		return address
	}
	elected := []string{"--leader-elect", "--leader-elect-resource-namespace=" + w.Key.Namespace, "--failover-after=10m"}
	leader := start(elected...)
	var quiet sandbox.Samples
	w.Await(func() error {
		quiet = w.Scrape(leader)
		_, probed := quiet["mhc_manager_failover_available"]
		return rig.Require(probed && quiet.Sum("mhc_manager_machines", `state="Healthy"`) == float64(2*len(troubles)), "not all is known yet")
	})
	leading := w.Operator
	standby := start(elected...)
	idle := w.Scrape(standby)
	w.Kill()

	alerts, panels := queries(t)
	expected := map[string]string{"MHCManagerDown": "", "MHCFailoverUnavailable": ""}
	answers := []answer{{firstScrape - 1, `ALERTS{alertname!="MHCFailoverUnavailable"}`, 0}, {firstScrape - 1, `ALERTS{alertstate="firing"}`, 1}}
	worlds["unserved"].SetKubeconfig([]byte(`{apiVersion: v1, kind: Config, users: [{name: u, user: {tokenFile: token}}]}`))
	for name, trouble := range troubles {
		if trouble.cause == nil {
			links[name].Set(rig.LinkRefused)
		} else {
			trouble.cause(worlds[name], name+"-a", name+"-b")
		}
		for _, alert := range trouble.alerts {
			expected[alert] = name
			answers = append(answers, answer{allScrapes, fmt.Sprintf(`count(last_over_time(ALERTS{alertname=%q,alertstate="firing",namespace=%q,cluster=%q}[1d])) > bool 0`, alert, w.Key.Namespace, name), 1})
		}
	}
	for _, alert := range alerts {
		_, tried := expected[alert.Alert]
		w.Must(rig.Require(tried, "nothing makes %s fire", alert.Alert))
	}
	variables := strings.NewReplacer("$namespace", w.Key.Namespace, "$cluster", ".*")
	for _, panel := range panels {
		answers = append(answers, answer{firstScrape + 10, "count((" + variables.Replace(panel.Expr) + ") > 0) > bool 0", 1})
	}
	aboveZero := func(scraped sandbox.Samples, metrics string) (errs error) {
		for metric := range strings.FieldsSeq(metrics) {
			errs = errors.Join(errs, rig.Require(scraped.Sum("mhc_manager_"+metric) > 0, "%s is 0", metric))
		}
		return errs
	}
	var troubled, tried sandbox.Samples
	w.Await(func() error {
		troubled = w.Scrape(leader)
		return errors.Join(aboveZero(troubled, "breaker_tripped excluded_unhealthy_machines handover_contested handed_back stopped_pools reported_machines affected_machines unrepaired_machines fleet_expired_slots fleet_waiting_clusters fleet_paused oldest_repair_start_timestamp_seconds"),
			rig.Require(troubled.Sum("mhc_manager_held_repairs") == 5, "%v repairs are held", troubled.Sum("mhc_manager_held_repairs")),
			rig.Require(troubled.Sum("mhc_manager_workload_cluster_reachable", `"unreachable"`) == 0, "the link seems to be up"))
	})

	// To a dry run, each mark is the built-in controller's.
	leading.Kill()
	worlds["stuck"].AllowMarks("stuck-b")
	worlds["stuck"].SetMachine("stuck-b", "OwnerRemediated", "False", "WaitingForRemediation", 0)
	trial := start("--dry-run")
	w.Await(func() error {
		tried = w.Scrape(trial)
		return aboveZero(tried, "active dry_run_actions_total dry_run_agreements_total dry_run_differences_total")
	})
	for name, value := range tried {
		if strings.Contains(name, "dry_run") {
			troubled[name], idle[name] = value, value
		}
	}
	wantAnswers(w, quiet, troubled, answers)
	wantAnswers(w, idle, idle, []answer{{10, `ALERTS{alertstate="firing"}`, 1}, {10, `ALERTS{alertname="MHCManagerDown"}`, 1}})
}
