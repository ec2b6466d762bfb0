package envtest

import (
	"strings"
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	gpu               = "AcceleratedHardwareReady"
	acceleratorChecks = `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}, {type: ` + gpu + `, status: "False", timeoutSeconds: 600}]}`
	agentDown         = `{name: agent-down, match: {conditionType: ` + gpu + `, reasonPattern: "DCGM.*"}, reportOnly: true}`
)

func rules(each ...string) string { return "rules: [" + strings.Join(each, ", ") + "]" }

func rule(name, match string, each ...string) string {
	return "{name: " + name + ", match: {" + match + "}, " + steps(each...) + "}"
}

func gpuFails(w *rig.World, reason string, machines ...string) {
	w.Helper()
	w.Detect(gpu, "False", reason, rig.LongAgo, machines...)
}

func wantRule(w *rig.World, machine, want string) {
	w.Helper()
	got := w.WantRecord(machine, "").Spec.Rule
	w.Must(rig.Require(got == want, "the record of %s names the rule %q, not %q", machine, got, want))
}

func TestEachCauseTakesTheFirstRuleThatMatchesItsTypeAndAllOfItsReason(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", rules(rule("lost", "conditionType: "+gpu+", reasonPattern: XID7|XID79", approvalStep, ownerStep), rule("gpu", "conditionType: "+gpu, rig.RebootStep(3600))))
		run(w, some("lost", "longer", "prefixed", "dead"), acceleratorChecks)
		gpuFails(w, "XID79", "lost")
		gpuFails(w, "XID790", "longer")
		gpuFails(w, "NoXID79", "prefixed")
		w.Down("dead")
		w.WantHeld("lost", healthcheck.HeldByApproval, "(rule lost)")
		w.WantRequest("longer")
		w.WantRequest("prefixed")
		w.WantSaid("longer", "(rule gpu)")
		w.WantMarked("dead")
		for machine, want := range map[string]string{"lost": "lost", "longer": "gpu", "dead": ""} {
			wantRule(w, machine, want)
		}
	})
}

func TestOfSeveralCausesTheEarliestRuleThatActsWinsAndStepsComeLast(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", rules(agentDown, rule("gpu", "conditionType: "+gpu, rig.RebootStep(3600)), rule("disk", "reasonPattern: BadDisk", approvalStep, ownerStep)), steps(ownerStep))
		w.Machines("all", "reported", "disk")
		gpuFails(w, "XID48", "all")
		gpuFails(w, "DCGMError", "reported", "disk")
		for _, machine := range some("all", "disk") {
			w.SetMachine(machine, "InfrastructureReady", "False", "BadDisk", rig.LongAgo)
		}
		w.Down("all", "reported", "disk")
		w.Check("mhc", acceleratorChecks, `checks: {unhealthyMachineConditions: [{type: InfrastructureReady, status: "False", timeoutSeconds: 60}]}`)
		w.Start()
		w.WantRequest("all")
		w.WantMarked("reported")
		w.WantHeld("disk", healthcheck.HeldByApproval, "(rule disk)")
	})
}

func TestARepairKeepsItsRuleThroughItsOwnRebootAKillAndAMove(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rules(rule("gpu", "conditionType: "+gpu, rig.RebootStep(3600), approvalStep, ownerStep)))
	run(w, some("a"), acceleratorChecks)
	gpuFails(w, "XID48", "a")
	w.WantRequest("a")
	w.Pend("a")
	w.Detect(gpu, "True", "Fine", 0, "a")
	w.Pass(10 * time.Minute)
	w.Kill()
	w.Start()
	w.Move()
	w.Pass(2 * time.Hour)
	w.WantHeld("a", healthcheck.HeldByApproval, "(rule gpu)")
}

func TestARuleThatIsAddedTakesBackAMarkThatItWouldNotMake(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p")
		run(w, some("asks", "reported"), acceleratorChecks)
		gpuFails(w, "XID79", "asks")
		gpuFails(w, "DCGMError", "reported")
		w.WantMarked("asks", "reported")
		w.EditSpec(rig.Policy, "p", rules(agentDown, rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)))
		w.WantHeld("asks", healthcheck.HeldByApproval)
		w.WantUnmarked("reported")
		w.WantRecord("reported", v1beta1.OutcomeWithdrawn)
	})
}

func TestAReportedCauseIsToldCountsAsNoFailureAndHidesNoOther(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Policy("p", rules(agentDown), "breaker: {cluster: {unhealthyPercent: 55}}", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: demo}}")
		all := rig.Names("m", 5)
		run(w, all, acceleratorChecks, rig.Limit("1"))
		gpuFails(w, "DCGMError", all...)
		w.WantSaid("m4", "5 Machines are not repaired", "DCGMError", "rule agent-down only reports")
		w.WantEvent("mhc", "Warning/CauseReported", "agent-down")
		w.WantCounts("mhc", 5, 5, 1)
		w.Down("m0")
		w.WantMarked("m0")
		w.WantHealthy(all[1:]...)
	})
}

func TestNoSecondCheckAndNoExpressionGetsRoundAReportOnlyRule(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", rules(agentDown), "healthCheckSelector: {matchLabels: {covered: 'yes'}}")
	w.Check("second", acceleratorChecks)
	run(w, some("a", "b"), acceleratorChecks)
	w.Edit(rig.Check, "mhc", "metadata: {labels: {covered: 'yes'}}")
	w.Expressions("second", "node.has_condition_since('"+gpu+"', 'False', '1m') || node.has_condition_since('Disk', 'True', '1m')")
	gpuFails(w, "DCGMError", "a", "b")
	w.Pass(time.Hour)
	w.WantCounts("second", 2, 2, 2)
	w.SetNode("Disk", "True", 0, "b")
	w.WantMarkedAfter(w.Now().Add(time.Minute).Truncate(time.Second), "b")
}

func TestTimeThatWasOnlyReportedDoesNotCountOnceTheReasonChanges(t *testing.T) {
	for _, clock := range some("PerStatus", "Continuous") {
		t.Run(clock, func(t *testing.T) {
			w := onFakeClock(t)
			w.Policy("p", rules(agentDown), "detection: {timeoutClock: "+clock+"}")
			run(w, some("a"), acceleratorChecks)
			gpuFails(w, "DCGMError", "a")
			w.Pass(time.Hour)
			w.Kill()
			gpuFails(w, "XID48", "a")
			w.Start()
			changed := w.Now()
			w.WantSaid("a", "until then it was only reported")
			w.Pass(5 * time.Minute)
			w.Move()
			w.Pass(4 * time.Minute)
			w.WantMarkedAfter(changed.Add(10*time.Minute), "a")
		})
	}
}

func TestARuleThatMissesAListedConditionByATypoIsNamed(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", rules(strings.Replace(agentDown, "Hardware", "Hardwre", 1), rule("other", "conditionType: KernelDeadlock", ownerStep)))
	run(w, some("a"), acceleratorChecks)
	w.WantEvent("mhc", "Warning/RuleNeverMatches", "spec.rules[0]", "write "+gpu)
	w.Must(rig.Require(w.CountEvents("mhc", "Warning/RuleNeverMatches") == 1, "a rule for another check is warned of"))
}

func TestThePluginAndTheMetricsKnowRules(t *testing.T) {
	w := onServer(t)
	w.Template()
	w.Policy("p", rules(agentDown, rule("lost", "reasonPattern: XID79", approvalStep, ownerStep), rule("gpu", "conditionType: "+gpu, rig.RebootStep(3600), approvalStep, ownerStep)))
	w.Machines("a", "b", "c")
	w.Check("mhc", acceleratorChecks)
	metrics := sandbox.FreeAddress()
	w.Start("--insecure-diagnostics", "--diagnostics-address="+metrics)
	w.WantHealthy("a")
	whatIf := "what-if a --condition " + gpu + "=False --reason "
	w.Says(whatIf+"DCGMError", "Untouched", "rule agent-down only reports")
	w.Says(whatIf+"XID79", "10m Held left to wait for approval (rule lost): a wait for approval; then it is deleted")
	w.Says(whatIf+"XID48", "Requested", "(rule gpu)", "after a wait for approval")
	w.WantExit(1, "", "what-if a --condition "+gpu, "like KernelDeadlock=True")
	w.WantExit(1, "", "what-if a --condition A=True --ready False", "not both")

	gpuFails(w, "DCGMError", "b")
	gpuFails(w, "XID48", "c")
	w.WantRequest("c")
	w.Says("explain b", "is Healthy", "reported Node condition "+gpu+" is False (reason DCGMError)")
	w.Says("explain c", "Steps left, by rule gpu", "then a wait for approval; then it is deleted", "rule: gpu of RemediationPolicy p")
	w.Says("history", "RULE", "UnhealthyNode gpu HCloudRemediation")
	w.Await(func() error {
		got := w.Scrape(metrics)
		return rig.Require(got.Sum("mhc_manager_reported_machines", `rule="agent-down"`) == 1 && got.Sum("mhc_manager_rule_steps_started_total", `rule="gpu"`) == 1, "the metrics lack a rule")
	})
}

func TestADryRunTellsOfRulesAndApprovals(t *testing.T) {
	w := onServer(t)
	w.Policy("p", rules(agentDown, rule("gpu", "conditionType: "+gpu, approvalStep, ownerStep)))
	w.Machines("reported", "asked")
	w.Check("mhc", acceleratorChecks)
	startTrial(w, "--logging-format=json")
	gpuFails(w, "DCGMError", "reported")
	gpuFails(w, "XID79", "asked")
	w.Await(func() error { return rig.Contains(w.Operator.Log(), `"Machine":"asked","action":"AskApproval"`) })
	builtInMarks(w, "reported")
	builtInMarks(w, "asked")
	wantInTrial(w, "reported OnlyBuiltInRepairs", "rule agent-down only reports", "asked KindOfRepair we would hand it to a person, for approval", "by rule gpu")
}
