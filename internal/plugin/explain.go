package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// stateGone is the state of a Machine that only its records tell of.
const stateGone healthcheck.State = "Gone"

const shownRepairs = 3

type explanation struct {
	machineRef
	State         healthcheck.State  `json:"state"`
	CannotSee     []string           `json:"cannotSee,omitempty"`
	Stored        []string           `json:"stored,omitempty"`
	Warnings      []string           `json:"warnings,omitempty"`
	SelectedBy    []selection        `json:"selectedBy,omitempty"`
	NotSelectedBy []miss             `json:"notSelectedBy,omitempty"`
	Hold          *healthcheck.Hold  `json:"hold,omitempty"`
	OtherHolds    []healthcheck.Hold `json:"otherHolds,omitempty"`
	// Rule names that of its policy which gives the StepsLeft.
	Rule      string         `json:"rule,omitempty"`
	StepsLeft []v1beta1.Step `json:"stepsLeft,omitempty"`
	Owner     []string       `json:"owner,omitempty"`
	Repairs   []repair       `json:"repairs,omitempty"`
	Next      prospect       `json:"next"`

	// handoffs are those entries of Owner that we wrote ourselves.
	handoffs     []string
	ownerDeletes bool
}

type selection struct {
	HealthCheck string     `json:"healthCheck"`
	Controller  controller `json:"controller"`
	Policy      string     `json:"policy,omitempty"`
	// PolicyOverridden is true when that of another check is the Machine's.
	PolicyOverridden bool                   `json:"policyOverridden,omitempty"`
	PolicyPaused     bool                   `json:"policyPaused,omitempty"`
	Paused           bool                   `json:"paused,omitempty"`
	Observing        bool                   `json:"observing,omitempty"`
	Checks           []healthcheck.Evidence `json:"checks"`
	Doubt            string                 `json:"doubt,omitempty"`
	// Breaker is absent when Nodes cannot be seen, or the limit cannot be read.
	Breaker *healthcheck.Breaker `json:"breaker,omitempty"`
	Problem string               `json:"problem,omitempty"`
	// PolicyFields are the merged policy, where a fleet policy covers the Cluster.
	PolicyFields []policyField `json:"policyFields,omitempty"`
}

type miss struct {
	HealthCheck string `json:"healthCheck"`
	Why         string `json:"why"`
}

func explainCommand(s *session) *cobra.Command {
	return s.reads(&cobra.Command{
		Use:               "explain MACHINE | NODE",
		Short:             "Say why a Machine was repaired, or why not, and what happens next",
		Args:              arguments(1, 2, "the name of a Machine or a Node"),
		ValidArgsFunction: s.completeNames(machineKind),
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			e, err := explanationOf(ctx, mgmt, args)
			if err != nil {
				return err
			}
			return s.show(e, func() { printExplanation(s, e, mgmt.now) })
		}),
	})
}

func explanationOf(ctx context.Context, mgmt *management, args []string) (explanation, error) {
	clusters, err := mgmt.gather(ctx)
	if err != nil {
		return explanation{}, err
	}
	t, err := mgmt.find(clusters, args, aMachine, aNode)
	if missing := (notFound{}); errors.As(err, &missing) && missing.name != "" {
		if repairs := repairsOf(clusters, missing.name); len(repairs) > 0 {
			return explainGone(repairs), nil
		}
	}
	if err == nil {
		err = mgmt.examine(ctx, t.cluster)
	}
	if err != nil {
		return explanation{}, err
	}

	c, m := t.cluster, machineIn(t.cluster.plan, t.GetName())
	e := explanation{machineRef: refOf(m.Machine), State: m.State, Warnings: healthcheck.Mistyped("Machine", m.Machine), Repairs: repairsOf([]*cluster{c}, m.Machine.Name)}
	e.Rule, e.StepsLeft, e.ownerDeletes = m.PolicyRule, m.StepsLeft, m.OwnerDeletes
	if c.unreadable() == "" {
		e.Hold, e.OtherHolds = m.Hold, m.Holds[min(len(m.Holds), 1):]
	} else if len(m.Assessments) > 0 {
		e.CannotSee, e.Stored = []string{c.unreadable()}, storedAccount(c, m)
	}
	for _, check := range c.plan.HealthChecks {
		i := slices.IndexFunc(m.Assessments, func(a healthcheck.Assessment) bool { return a.HealthCheck == check.Stored.Name })
		if i < 0 {
			e.NotSelectedBy = append(e.NotSelectedBy, miss{check.Stored.Name, whyNotSelected(check.Stored, m.Machine)})
			continue
		}
		chosen := selectionOf(mgmt, c, check, m.Assessments[i])
		chosen.PolicyOverridden = check.Policy != nil && !check.Observes && slices.ContainsFunc(c.plan.HealthChecks, func(other *healthcheck.CheckPlan) bool {
			return other.Stored.Name == m.RepairedBy && other.Policy != nil && other.Policy != check.Policy
		})
		e.SelectedBy = append(e.SelectedBy, chosen)
		e.Warnings = append(e.Warnings, healthcheck.Mistyped("MachineHealthCheck", check.Stored)...)
		for _, warning := range text.First(check.WarningMessages, 5) {
			if !slices.Contains(e.Warnings, warning) {
				e.Warnings = append(e.Warnings, warning)
			}
		}
		if warning := chosen.Controller.warning(); warning != "" && !slices.Contains(e.Warnings, warning) {
			e.Warnings = append(e.Warnings, warning)
		}
	}
	if m.State != healthcheck.Healthy {
		askOwner(ctx, mgmt, m.Machine, &e)
	}
	e.Next, err = prospectOf(ctx, mgmt, c, m)
	return e, err
}

func explainGone(repairs []repair) explanation {
	last := repairs[len(repairs)-1]
	e := explanation{
		machineRef: machineRef{last.Namespace, last.MachineName, last.ClusterName, last.NodeName},
		State:      stateGone, Repairs: repairs, Next: prospect{What: "Nothing: the Machine does not exist any more"},
	}
	if last.Replacement != "" {
		e.Next.Purpose, e.Next.Command = "To look at its replacement", fmt.Sprintf("kubectl mhc explain -n %s %s", last.Namespace, last.Replacement)
	}
	return e
}

func selectionOf(mgmt *management, c *cluster, check *healthcheck.CheckPlan, a healthcheck.Assessment) selection {
	chosen := selection{
		HealthCheck: a.HealthCheck, Controller: mgmt.controllerOf(check.Stored), Paused: check.Paused, Observing: check.Observes,
		Checks: a.Evidence(),
	}
	if c.unreadable() == "" {
		chosen.Doubt = a.Doubt
	}
	if check.Policy != nil {
		chosen.Policy, chosen.PolicyPaused = check.Policy.Name, rpol.PauseOf(check.Policy).Holds(mgmt.now)
		chosen.PolicyFields = policyFields(c, check.Policy, mgmt.now)
	}
	if _, err := healthcheck.NewBreaker(check.Stored.Spec.Remediation.TriggerIf, 0, 0); err != nil {
		chosen.Problem = err.Error()
	} else if c.unreadable() == "" {
		chosen.Breaker = &check.Breaker
	}
	return chosen
}

func whyNotSelected(mhc *clusterv1.MachineHealthCheck, machine *clusterv1.Machine) string {
	selector, err := healthcheck.SelectorOf(mhc)
	if err != nil {
		return "its selector is not valid: " + err.Error()
	}
	requirements, _ := selector.Requirements()
	var misses []string
	for _, r := range requirements {
		if !r.Matches(labels.Set(machine.Labels)) {
			has := "no such label"
			if value, found := machine.Labels[r.Key()]; found {
				has = r.Key() + "=" + value
			}
			misses = append(misses, fmt.Sprintf("it wants %s, and the Machine has %s", r.String(), has))
		}
	}
	return cmp.Or(strings.Join(misses, "; "), "its Cluster does not exist")
}

// storedAccount is what the controller, which may see more than we do, last wrote about a Machine and its checks.
func storedAccount(c *cluster, m *healthcheck.MachinePlan) []string {
	var lines, selecting []string
	for _, a := range m.Assessments {
		selecting = append(selecting, a.HealthCheck)
	}
	if verdict := meta.FindStatusCondition(m.Machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition); verdict != nil {
		lines = append(lines, describeCondition(*verdict))
	}
	for _, mhc := range c.HealthChecks {
		for _, condition := range mhc.Status.Conditions {
			if condition.Type == v1beta1.WorkloadClusterReachableCondition && condition.Status == metav1.ConditionFalse {
				lines = append(lines, "MachineHealthCheck "+mhc.Name+": "+describeCondition(condition))
			}
			if condition.Type == v1beta1.HealthCheckSucceededCondition && slices.Contains(selecting, mhc.Name) {
				for _, line := range linesAbout(m.Machine.Name, condition) {
					lines = append(lines, "MachineHealthCheck "+mhc.Name+": "+line)
				}
			}
		}
	}
	return lines
}

// linesAbout quotes a Machine's own lines. One that has none may be among many that are told together.
func linesAbout(machine string, account metav1.Condition) []string {
	var own []string
	all := strings.Split(account.Message, "\n")
	for _, line := range all {
		if said, found := strings.CutPrefix(line, "* "+machine+": "); found {
			own = append(own, said)
		}
	}
	if len(own) == 0 && account.Status != metav1.ConditionTrue && account.Message != "" {
		return all
	}
	return own
}

func describeCondition(c metav1.Condition) string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s (%s): %s", c.Type, c.Status, c.Reason, strings.TrimPrefix(c.Message, "* ")), ": ")
}
