package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// noteworthy is the status in which an owner's condition may keep it from repairing.
var noteworthy = map[string]metav1.ConditionStatus{
	clusterv1.RemediatingCondition: metav1.ConditionTrue, clusterv1.RollingOutCondition: metav1.ConditionTrue,
	clusterv1.ScalingUpCondition: metav1.ConditionTrue, clusterv1.ScalingDownCondition: metav1.ConditionTrue,
	clusterv1.PausedCondition: metav1.ConditionTrue, "EtcdClusterHealthy": metav1.ConditionFalse,
}

func askOwner(ctx context.Context, mgmt *management, machine *clusterv1.Machine, e *explanation) {
	for _, c := range machine.Status.Conditions {
		mark := c.Type == clusterv1.MachineOwnerRemediatedCondition
		// A mark has our words until its owner has answered.
		ours := mark && c.Reason == clusterv1.MachineOwnerRemediatedWaitingForRemediationReason || c.Type == clusterv1.MachineExternallyRemediatedCondition
		if ours || mark || c.Type == clusterv1.MachineDeletingCondition && c.Status == metav1.ConditionTrue {
			e.Owner = append(e.Owner, describeCondition(c))
		}
		if ours {
			e.handoffs = append(e.handoffs, describeCondition(c))
		}
	}
	// A rollout is told by the owner's own owner, the MachineDeployment.
	for ref, depth := metav1.GetControllerOf(machine), 0; ref != nil && ref.Kind != "Cluster" && depth < 2; depth++ {
		owner := &unstructured.Unstructured{}
		owner.SetAPIVersion(ref.APIVersion)
		owner.SetKind(ref.Kind)
		if err := mgmt.client.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, owner); err != nil {
			e.CannotSee = append(e.CannotSee, fmt.Sprintf("%s %s cannot be read: %v", ref.Kind, ref.Name, err))
			return
		}
		var fields struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(owner.Object, &fields)
		for _, c := range fields.Status.Conditions {
			if noteworthy[c.Type] == c.Status {
				e.Owner = append(e.Owner, ref.Kind+" "+ref.Name+": "+describeCondition(c))
			}
		}
		ref = metav1.GetControllerOf(owner)
	}
}

func printExplanation(s *session, e explanation, now time.Time) {
	tones := map[healthcheck.State]tone{healthcheck.Healthy: good, healthcheck.Failed: bad}
	s.line(cmp.Or(tones[e.State], caution), "Machine %s is %s (Cluster %s, Node %s)", e.Machine, e.State, e.Cluster, cmp.Or(e.Node, "<none>"))
	if e.State == healthcheck.Unchecked && len(e.SelectedBy) > 0 {
		s.line(plain, "Its checks are paused or only observe, so nothing comes of what they find.")
	}
	s.section("Warnings", e.Warnings...)
	s.section("Cannot see", e.CannotSee...)
	s.section("Its controller last wrote", e.Stored...)
	for _, chosen := range e.SelectedBy {
		s.section(chosen.title(), chosen.lines(now)...)
	}
	var misses []string
	for _, m := range e.NotSelectedBy {
		misses = append(misses, m.HealthCheck+": "+m.Why)
	}
	if len(e.SelectedBy) == 0 || s.wide() {
		s.section("Not selected by", misses...)
	}
	s.section("Its conditions say", e.handoffs...)
	s.section("Its owner says", slices.DeleteFunc(slices.Clone(e.Owner), func(said string) bool { return slices.Contains(e.handoffs, said) })...)
	var repairs []string
	for i, r := range e.Repairs {
		if s.wide() || i >= len(e.Repairs)-shownRepairs {
			repairs = append(repairs, r.describe(now)...)
		}
	}
	s.section("Repairs", repairs...)
	if e.Rule != "" {
		s.section("Steps left, by rule "+e.Rule, describeSteps(e.StepsLeft, e.ownerDeletes))
	} else if len(e.StepsLeft) > 1 {
		s.section("Steps left", describeSteps(e.StepsLeft, e.ownerDeletes))
	}
	s.section("Next", e.Next.What+".")
	if e.Next.Command != "" {
		s.line(plain, "  %s: %s", e.Next.Purpose, e.Next.Command)
	}
	var holds []string
	for _, h := range e.OtherHolds {
		holds = append(holds, fmt.Sprintf("%s: %s", h.Rule, h.Message))
	}
	s.section("Also held by", holds...)
}

func (c selection) title() string {
	about := []string{c.Controller.String()}
	if c.Policy != "" {
		about = append(about, "policy "+c.Policy)
	}
	if c.PolicyOverridden {
		about = append(about, "which another check's overrides for this Machine")
	} else if c.PolicyPaused {
		about = append(about, "which is paused")
	}
	if c.Paused {
		about = append(about, "paused")
	}
	if c.Observing {
		about = append(about, "only observes")
	}
	return fmt.Sprintf("MachineHealthCheck %s (%s)", c.HealthCheck, strings.Join(about, ", "))
}

func (c selection) lines(now time.Time) []string {
	var lines []string
	for _, check := range c.Checks {
		line := fmt.Sprintf("%-8s %s", check.Result, check.Evidence)
		if !check.Deadline.IsZero() {
			line += "; deadline " + when(check.Deadline, now)
		}
		lines = append(lines, line)
	}
	switch {
	case c.Problem != "":
		lines = append(lines, "Breaker: holds every repair, because "+c.Problem)
	case c.Breaker == nil:
	case c.Breaker.Tripped():
		lines = append(lines, "Breaker: no repair starts. "+c.Breaker.String())
	default:
		lines = append(lines, "Breaker: repairs may start. "+c.Breaker.String())
	}
	if c.Doubt != "" {
		lines = append(lines, "In doubt: "+c.Doubt)
	}
	if failover := c.Controller.failover(); failover != "" {
		lines = append(lines, "Failover: "+failover)
	}
	return lines
}
