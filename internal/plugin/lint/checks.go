package lint

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/expression"
	"github.com/mhc-manager/mhc-manager/internal/shared/pitfall"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

const (
	// Cluster API's webhook refuses a shorter startup timeout; its schema does not.
	minStartup = 30 * time.Second
	// Hardly any Machine has a host and a Ready Node sooner.
	quickestStart = time.Minute
)

// workingMachine is what the conditions of one say. Those that are True are not so at first, but for UpToDate.
var workingMachine = map[string]string{
	clusterv1.MachineInfrastructureReadyCondition: "True", clusterv1.MachineBootstrapConfigReadyCondition: "True",
	clusterv1.MachineNodeReadyCondition: "True", clusterv1.MachineNodeHealthyCondition: "True", clusterv1.MachineUpToDateCondition: "True",
	"APIServerPodHealthy": "True", "ControllerManagerPodHealthy": "True", "SchedulerPodHealthy": "True", "EtcdPodHealthy": "True", "EtcdMemberHealthy": "True",
	clusterv1.MachineDeletingCondition: "False", clusterv1.MachineUpdatingCondition: "False", clusterv1.PausedCondition: "False",
}

// layout says where one API version keeps the parts of a health check.
type layout struct {
	embedded, nodeConditions, machineConditions, timeout, startup, limit, bounds, template string
}

var layouts = map[string]layout{
	"v1beta1": {
		embedded: "machineHealthCheck", nodeConditions: "unhealthyConditions", machineConditions: "unhealthyMachineConditions",
		timeout: "timeout", startup: "nodeStartupTimeout", limit: "maxUnhealthy", bounds: "unhealthyRange", template: "remediationTemplate",
	},
	"v1beta2": {
		embedded: "healthCheck", nodeConditions: "checks.unhealthyNodeConditions", machineConditions: "checks.unhealthyMachineConditions",
		timeout: "timeoutSeconds", startup: "checks.nodeStartupTimeoutSeconds", limit: "remediation.triggerIf.unhealthyLessThanOrEqualTo",
		bounds: "remediation.triggerIf.unhealthyInRange", template: "remediation.templateRef",
	},
}

func (l layout) paths() []string {
	return []string{l.embedded, l.nodeConditions, l.machineConditions, l.timeout, l.startup, l.limit, l.bounds, l.template}
}

// counterpart returns what another layout has in place of a field, or one empty path.
func (l layout) counterpart(name string, other layout) []string {
	var found []string
	for i, path := range l.paths() {
		if strings.Split(path, ".")[0] == name {
			found = append(found, other.paths()[i])
		}
	}
	if found == nil {
		return []string{""}
	}
	return found
}

// lintChecks finds what passes the schema, and is still refused or does not do what was meant.
func lintChecks(spec value, names layout) {
	for _, condition := range spec.at(names.machineConditions).items() {
		lintMachineCondition(condition, condition.at(names.timeout))
	}
	for _, condition := range spec.at(names.nodeConditions).items() {
		lintNodeCondition(condition, condition.at(names.timeout))
	}
	for _, entry := range spec.at("checks.unhealthyExpressions").items() {
		lintExpression(entry.at("expression"))
	}
	if timeout, ok := duration(spec.at(names.startup)); ok && timeout != 0 && timeout < minStartup {
		spec.at(names.startup).fail("a startup timeout of %s is too short: use %s or more, or 0 to turn it off", timeout, minStartup)
	} else if ok && timeout != 0 && timeout < quickestStart {
		spec.at(names.startup).warn("few Nodes join within %s, so every new Machine would be replaced: allow some minutes", timeout)
	}
	lintBreaker(spec.at(names.limit), spec.at(names.bounds))
	if kind := spec.at(names.template).at("kind"); kind.text() != "" && !strings.HasSuffix(kind.text(), "Template") {
		kind.fail("%s is not a kind of template: write %[1]sTemplate", kind.text())
	}
}

func hasConditions(spec value, names layout) bool {
	return slices.ContainsFunc([]string{names.nodeConditions, names.machineConditions, "checks.unhealthyExpressions"}, func(list string) bool { return len(spec.at(list).items()) > 0 })
}

// lintMaxInFlight takes a MachineDeployment's spec, or its class or topology, of either version.
func lintMaxInFlight(pool value) {
	for _, path := range []string{"remediation", "healthCheck.remediation", "strategy.remediation"} {
		if limit := pool.at(path + ".maxInFlight"); limit.data == int64(0) || limit.data == "0%" {
			limit.warn("with a maxInFlight of 0 no marked Machine is ever replaced: raise it, unless that is meant")
		}
	}
}

func lintNodeCondition(condition, timeout value) {
	name, status := condition.at("type"), condition.at("status")
	lintStatus(status)
	name.failIf(pitfall.NodeConditionType(name.text()))
	status.failIf(pitfall.HealthyNodeStatus(name.text(), status.text()))
	if wait, ok := duration(timeout); ok {
		timeout.warnIf(pitfall.NodeTimeout(name.text(), wait))
		if wait > 0 && wait < minStartup && name.text() == string(corev1.NodeReady) && status.text() == "False" {
			timeout.warn("a new Node is often not Ready for longer than %s, so every new Machine would be replaced: allow some minutes", wait)
		}
		if wait == 0 && name.text() == string(corev1.NodeNetworkUnavailable) && status.text() == "True" {
			timeout.warn("many Nodes have no network while they start, so with no timeout every new Machine would be replaced: allow some minutes")
		}
	}
}

func lintMachineCondition(condition, timeout value) {
	name, status := condition.at("type").text(), condition.at("status")
	lintStatus(status)
	wait, ok := duration(timeout)
	switch working := workingMachine[name]; {
	case working == "":
		for known := range workingMachine {
			if strings.EqualFold(name, known) {
				condition.at("type").warn("no Machine has a condition %q, so this check never fires: write %s", name, known)
			}
		}
	case status.text() == working:
		status.warn("%s is %s on a working Machine, so every Machine would be replaced: list the status that means trouble", name, working)
	case ok && wait < quickestStart && working == "True" && name != clusterv1.MachineUpToDateCondition && (status.text() == "False" || wait == 0):
		timeout.warn("%s is not True while a Machine starts, so with a timeout of %s every new Machine would be replaced: allow more time than a start takes", name, wait)
	}
}

func lintExpression(source value) {
	if source.text() == "" {
		return
	}
	// A $ may be another tool's variable, or a mistake.
	source.settled[source.path] = standInPattern.MatchString(source.text())
	evaluator := &expression.Evaluator{Program: expression.Compile(source.text())}
	if _, _, err := evaluator.Evaluate(func(expression.Query) expression.Answer { return expression.No }); err != nil && hasVariable(source.text()) {
		source.warn("the expression cannot be evaluated, unless a variable in it is filled in first: %v", err)
	} else if err != nil {
		source.fail("the expression cannot be evaluated: %v", err)
	}
	source.failIf(cmp.Or(pitfall.ExpressionTypo(evaluator.Program), pitfall.HealthyExpression(evaluator)))
	source.warnIf(pitfall.HastyExpression(evaluator))
}

func lintStatus(status value) {
	if flag, ok := status.data.(bool); ok {
		status.fail("YAML reads this as a boolean: quote it, as %q", map[bool]string{true: "True", false: "False"}[flag])
	}
	status.failIf(pitfall.Status(status.text()))
}

// duration reads a timeout of either version, and reports one that is no duration.
func duration(timeout value) (time.Duration, bool) {
	if strings.HasSuffix(timeout.path, "Seconds") {
		var seconds int32
		ok := timeout.into(&seconds)
		if !ok && timeout.present() {
			timeout.fail("%v is not a whole number of seconds below 2147483648: write one without quotes or a unit, like 300", timeout.data)
		}
		return time.Duration(seconds) * time.Second, ok && seconds >= 0
	}
	if !timeout.present() {
		return 0, false
	}
	parsed, err := time.ParseDuration(timeout.text())
	if err != nil || parsed < 0 {
		timeout.fail("%v is not a duration: write a number with a unit, like 300s, 5m or 1h", timeout.data)
		return 0, false
	}
	return parsed.Truncate(time.Second), true
}

func lintBreaker(limit, bounds value) {
	if limit.present() {
		var parsed intstr.IntOrString
		if !limit.into(&parsed) {
			limit.fail("%v is neither a whole number nor a percentage: write one like 2 or 40%%", limit.data)
		} else if _, err := healthcheck.NewBreaker(clusterv1.MachineHealthCheckRemediationTriggerIf{UnhealthyLessThanOrEqualTo: &parsed}, 0, 0); err != nil {
			limit.fail("%v", err)
		}
	}
	if len(bounds.items()) > 0 {
		bounds.fail(`YAML reads a range in brackets as a list: quote it, as "[0-2]"`)
	}
	if bounds.text() == "" {
		return
	}
	if breaker, err := healthcheck.NewBreaker(clusterv1.MachineHealthCheckRemediationTriggerIf{UnhealthyInRange: bounds.text()}, 0, 0); err != nil {
		bounds.fail("%v", err)
	} else {
		bounds.warnIf(pitfall.RangeStart(breaker.Min))
	}
	if limit.present() {
		limit.warnIf(pitfall.LimitBesideRange)
	}
}
