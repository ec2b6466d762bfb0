package plugin

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

type statusReport struct {
	HealthChecks []checkStatus `json:"healthChecks"`
	Uncovered    []machineRef  `json:"uncovered"`
	Warnings     []string      `json:"warnings,omitempty"`
}

type checkStatus struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Cluster   string `json:"cluster"`
	Expected  int    `json:"expected"`
	Healthy   int    `json:"healthy"`
	Failed    int    `json:"failed"`
	Pending   int    `json:"pending"`
	Excluded  int    `json:"excluded"`
	Held      int    `json:"held"`
	Limit     string `json:"limit"`
	Room      int    `json:"room"`
	// Holds counts the Machines that each rule holds.
	Holds        map[healthcheck.Rule]int `json:"holds,omitempty"`
	StoppedPools []string                 `json:"stoppedPools,omitempty"`

	// otherRules hold repairs beside the State.
	otherRules []healthcheck.Rule
	// State is Active, Paused, Observing, the reason of RemediationAllowed=False, or else the rules that hold repairs.
	State      string     `json:"state"`
	Policy     string     `json:"policy,omitempty"`
	Controller controller `json:"controller"`
}

type machineRef struct {
	Namespace string `json:"namespace"`
	Machine   string `json:"machine"`
	Cluster   string `json:"cluster"`
	Node      string `json:"node,omitempty"`
}

const active = "Active"

func refOf(machine *clusterv1.Machine) machineRef {
	return machineRef{machine.Namespace, machine.Name, machine.Spec.ClusterName, machine.Status.NodeRef.Name}
}

func statusCommand(s *session) *cobra.Command {
	return s.reads(&cobra.Command{
		Use:               "status",
		Short:             "List the health checks, and the Machines that none covers",
		Args:              arguments(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: s.connected(func(ctx context.Context, mgmt *management, _ []string) error {
			clusters, err := mgmt.gather(ctx)
			if err == nil {
				err = mgmt.examine(ctx, clusters...)
			}
			if err != nil {
				return err
			}
			report := statusOf(mgmt, clusters)
			return s.show(report, func() { printStatus(s, mgmt, report) })
		}),
	})
}

func statusOf(mgmt *management, clusters []*cluster) statusReport {
	report := statusReport{HealthChecks: []checkStatus{}, Uncovered: []machineRef{}}
	warn := func(warning string) {
		if warning != "" && !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
	for _, c := range clusters {
		if c.unreadable() != "" {
			warn(c.unreadable() + ". Its figures are those that its controller last stored")
		}
		policiesOf := healthcheck.PolicyFinder(c.Policies)
		for _, check := range c.plan.HealthChecks {
			row := statusOfCheck(mgmt, c, check)
			report.HealthChecks = append(report.HealthChecks, row)
			warn(row.Controller.warning())
			for _, message := range text.First(check.WarningMessages, 3) {
				warn(row.Name + ": " + message)
			}
			if policies := policiesOf(check.Stored); len(policies) > 0 && check.Policy == nil {
				warn("RemediationPolicy " + policies[0].Name + " is not enforced on " + row.Name + ": the built-in controller ignores policies")
			}
		}
		for _, m := range c.plan.Machines {
			if len(m.Assessments) == 0 {
				report.Uncovered = append(report.Uncovered, refOf(m.Machine))
			}
		}
	}
	return report
}

func statusOfCheck(mgmt *management, c *cluster, check *healthcheck.CheckPlan) checkStatus {
	row := checkStatus{
		Namespace: c.Key.Namespace, Name: check.Stored.Name, Cluster: c.Key.Name, Limit: check.Breaker.Limit,
		Healthy: check.States[healthcheck.Healthy], Failed: check.States[healthcheck.Failed], Pending: check.States[healthcheck.Pending],
		Excluded: check.States[healthcheck.Excluded], State: active, Controller: mgmt.controllerOf(check.Stored),
	}
	for _, count := range check.States {
		row.Expected += count
	}
	row.Expected -= row.Excluded
	status := check.Desired.Status
	if c.unreadable() != "" {
		status = check.Stored.Status
		row.Healthy = int(ptr.Deref(status.CurrentHealthy, 0))
	} else {
		for _, count := range check.Held {
			row.Held += count
		}
		row.Holds = check.Holds
	}
	if row.Room = int(ptr.Deref(status.RemediationsAllowed, 0)); check.Paused && c.unreadable() == "" {
		row.Room = check.Breaker.Room()
	}
	rules := sets.KeySet(row.Holds)
	if held := meta.FindStatusCondition(status.Conditions, v1beta1.RemediationHeldCondition); c.unreadable() != "" && held != nil && held.Status == metav1.ConditionTrue {
		rules.Insert(healthcheck.Rule(held.Reason))
	}
	if row.StoppedPools = check.StoppedPools; len(row.StoppedPools) > 0 {
		rules.Insert(healthcheck.HeldByRetryLimit)
	}
	if check.Policy != nil {
		row.Policy = check.Policy.Name
	}
	switch allowed := meta.FindStatusCondition(status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition); {
	case check.Paused:
		row.State = "Paused"
	case check.Observes:
		row.State = "Observing"
	case allowed != nil && allowed.Status == metav1.ConditionFalse:
		row.State = allowed.Reason
		// That reason is another name for a rule.
		switch rules.Delete(healthcheck.Rule(row.State)); row.State {
		case clusterv1.MachineHealthCheckTooManyUnhealthyReason:
			rules.Delete(healthcheck.HeldByBreaker)
		case v1beta1.InvalidSelectorReason, v1beta1.InvalidPolicyReason, v1beta1.InvalidLimitReason:
			rules.Delete(healthcheck.HeldByConfiguration)
		}
	}
	if row.State == active && len(rules) > 0 {
		row.State, rules = string(sets.List(rules)[0]), sets.New(sets.List(rules)[1:]...)
	}
	row.otherRules = sets.List(rules)
	return row
}

func (row checkStatus) states() string {
	all := []string{row.State}
	for _, rule := range row.otherRules {
		all = append(all, string(rule))
	}
	return strings.Join(all, ",")
}

func (row checkStatus) tone() tone {
	switch {
	case row.Failed > 0 || row.Controller.Liveness == gone:
		return bad
	case row.State != active || row.Healthy < row.Expected:
		return caution
	}
	return plain
}

func printStatus(s *session, mgmt *management, report statusReport) {
	if len(report.HealthChecks) == 0 {
		s.notes.line(plain, "No MachineHealthCheck was found %s.", mgmt.where())
	} else {
		printTable(s.printer, report.HealthChecks, checkStatus.tone, []column[checkStatus]{
			{"NAMESPACE", s.allNamespaces, func(r checkStatus) any { return r.Namespace }},
			{"NAME", true, func(r checkStatus) any { return r.Name }},
			{"CLUSTER", true, func(r checkStatus) any { return r.Cluster }},
			{"EXPECTED", true, func(r checkStatus) any { return r.Expected }},
			{"HEALTHY", true, func(r checkStatus) any { return r.Healthy }},
			{"FAILED", s.wide(), func(r checkStatus) any { return r.Failed }},
			{"PENDING", s.wide(), func(r checkStatus) any { return r.Pending }},
			{"HELD", s.wide(), func(r checkStatus) any { return r.Held }},
			{"EXCLUDED", s.wide(), func(r checkStatus) any { return r.Excluded }},
			{"LIMIT", true, func(r checkStatus) any { return r.Limit }},
			{"ROOM", true, func(r checkStatus) any { return r.Room }},
			{"STATE", true, func(r checkStatus) any { return r.states() }},
			{"POLICY", true, func(r checkStatus) any { return r.Policy }},
			{"CONTROLLER", true, func(r checkStatus) any { return r.Controller }},
		})
	}
	if len(report.Uncovered) > 0 {
		s.paragraph("\nMachines that no MachineHealthCheck covers:")
		printTable(s.printer, report.Uncovered, nil, []column[machineRef]{
			{"NAMESPACE", s.allNamespaces, func(r machineRef) any { return r.Namespace }},
			{"MACHINE", true, func(r machineRef) any { return r.Machine }},
			{"CLUSTER", true, func(r machineRef) any { return r.Cluster }},
			{"NODE", true, func(r machineRef) any { return r.Node }},
		})
	}
	s.warn(report.Warnings...)
}

func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			s.notes.line(caution, "Warning: %s.", warning)
		}
	}
}
