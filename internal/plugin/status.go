package plugin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

type statusReport struct {
	Summary       statusSummary `json:"summary"`
	FleetPolicies []fleetStatus `json:"fleetPolicies,omitempty"`
	HealthChecks  []checkStatus `json:"healthChecks"`
	Uncovered     []machineRef  `json:"uncovered"`
	Warnings      []string      `json:"warnings,omitempty"`

	// unread are those of the Warnings that tell of a Cluster which cannot be read from here.
	unread []string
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
	warned     bool
	// policyIsHidden is true when a fleet policy applies that the user may not read.
	policyIsHidden bool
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

const (
	active    = "Active"
	observing = "Observing"
)

func refOf(machine *clusterv1.Machine) machineRef {
	return machineRef{machine.Namespace, machine.Name, machine.Spec.ClusterName, machine.Status.NodeRef.Name}
}

func statusCommand(s *session) *cobra.Command {
	var all bool
	command := s.reads(&cobra.Command{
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
			return s.show(report, func() {
				if s.allNamespaces && report.Summary.Clusters > maxListedClusters {
					printSummary(s, report, all)
				} else {
					printStatus(s, mgmt, report)
				}
			})
		}),
	})
	command.Flags().BoolVar(&all, "all", false, fmt.Sprintf("With -A and more than %d Clusters, also list what needs no attention", maxListedClusters))
	return command
}

func statusOf(mgmt *management, clusters []*cluster) statusReport {
	report := statusReport{HealthChecks: []checkStatus{}, Uncovered: []machineRef{}}
	given := sets.New("")
	warn := func(warning string) {
		if !given.Has(warning) {
			given.Insert(warning)
			report.Warnings = append(report.Warnings, warning)
		}
	}
	for _, c := range clusters {
		if c.unreadable() != "" {
			report.unread = append(report.unread, c.unreadable()+". Its figures are those that its controller last stored")
			warn(report.unread[len(report.unread)-1])
		}
		policiesOf := healthcheck.PolicyFinder(c.Policies)
		for _, check := range c.plan.HealthChecks {
			row := statusOfCheck(mgmt, c, check)
			name, ignored := row.Name, ""
			if mgmt.namespace == "" {
				name = row.Namespace + "/" + name
			}
			warn(row.Controller.warning())
			for _, message := range text.First(check.WarningMessages, 3) {
				warn(name + ": " + message)
			}
			if policies, covering := policiesOf(check.Stored), c.fleetPolicies(); check.Policy == nil && len(policies) > 0 {
				ignored = policies[0].Name
			} else if check.Policy == nil && len(covering) > 0 {
				ignored = rpol.FleetPrefix + covering[0].Name
			}
			if ignored != "" {
				warn(rpol.Title(ignored) + " is not enforced on " + name + ": the built-in controller ignores policies")
			}
			row.warned = ignored != "" || len(check.WarningMessages) > 0 || row.Controller.lost || row.Controller.lapsed != ""
			report.HealthChecks = append(report.HealthChecks, row)
		}
		for _, m := range c.plan.Machines {
			if len(m.Assessments) == 0 {
				report.Uncovered = append(report.Uncovered, refOf(m.Machine))
			}
		}
	}
	report.Summary, report.FleetPolicies = summaryOf(report), fleetStatuses(clusters, mgmt.now)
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
	row.policyIsHidden = check.Policy == nil && c.hidesFleetPolicy()
	switch allowed := meta.FindStatusCondition(status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition); {
	case check.Paused:
		row.State = "Paused"
	case check.Observes:
		row.State = observing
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

func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			s.notes.line(caution, "Warning: %s.", warning)
		}
	}
}
