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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/fleetlimit"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// forecast is what would become of one Machine.
type forecast struct {
	machineRef
	// Result is Repaired, Held or Untouched.
	Result string `json:"result"`
	// Action tells a repair's first step: Deleted, by its owner, or Requested, from a remediator.
	Action string `json:"action,omitempty"`
	// AfterSeconds is the time from now until it fails.
	AfterSeconds int              `json:"afterSeconds"`
	Rule         healthcheck.Rule `json:"rule,omitempty"`
	Detail       string           `json:"detail"`
}

const (
	repaired  = "Repaired"
	held      = "Held"
	untouched = "Untouched"

	deleted   = "Deleted"
	requested = "Requested"
)

// withRepair says what a step really comes to. A mark on which no owner acts repairs nothing.
func (f forecast) withRepair(external, ownerDeletes bool) forecast {
	switch f.Result = repaired; {
	case external:
		f.Action = requested
	case ownerDeletes:
		f.Action = deleted
	default:
		f.Result = untouched
	}
	return f
}

type forecasts struct {
	Machines []forecast `json:"machines"`
	Warnings []string   `json:"warnings,omitempty"`
}

func whatIfCommand(s *session) *cobra.Command {
	var zones []string
	var ready, condition, reason string
	var fault nodeFault
	command := &cobra.Command{
		Use:               "what-if [NODE | MACHINE]... [--zone ZONE]",
		Short:             "Say what would be repaired, and what held, if Nodes failed now",
		Example:           "  kubectl mhc what-if worker-1 worker-2\n  kubectl mhc what-if --zone eu-west-1a --cluster prod\n  kubectl mhc what-if gpu-3 --condition AcceleratedHardwareReady=False --reason NvidiaXID79Error",
		ValidArgsFunction: s.completeNames(machineKind),
		Args: func(command *cobra.Command, args []string) error {
			if len(args)+len(zones) == 0 {
				return errors.New("name the Nodes that fail, or pass --zone")
			}
			if ready != "Unknown" && ready != "False" {
				return fmt.Errorf("--ready is %q: use Unknown or False", ready)
			}
			if given := slices.DeleteFunc([]string{"ready", "condition", "taint", "deleting"}, func(flag string) bool { return !command.Flags().Changed(flag) }); len(given) > 1 {
				return fmt.Errorf("pass --%s or --%s, not both", given[0], given[1])
			}
			if command.Flags().Changed("taint") && len(validation.IsQualifiedName(fault.taint)) > 0 {
				return fmt.Errorf("--taint is %q: write only its key, like example.com/broken", fault.taint)
			}
			if reason != "" && (fault.taint != "" || fault.deleting) {
				return errors.New("only a condition has a reason: leave out --reason, or pass --condition")
			}
			conditionType, status, _ := strings.Cut(cmp.Or(condition, "Ready="+ready), "=")
			if conditionType == "" || !slices.Contains([]string{"True", "False", "Unknown"}, status) {
				return fmt.Errorf("--condition is %q: write a type and True, False or Unknown, like KernelDeadlock=True", condition)
			}
			fault.condition = corev1.NodeCondition{Type: corev1.NodeConditionType(conditionType), Status: corev1.ConditionStatus(status), Reason: reason}
			return nil
		},
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			report, err := suppose(ctx, mgmt, args, zones, fault)
			if err != nil {
				return err
			}
			return s.show(report, func() { printForecasts(s, report) })
		}),
	}
	command.Flags().StringSliceVar(&zones, "zone", nil, "Fail every Node of this failure domain")
	command.Flags().StringVar(&ready, "ready", "Unknown", "What the Nodes' Ready condition becomes: Unknown (cut off) or False")
	command.Flags().StringVar(&condition, "condition", "", "Set this condition in place of Ready, as TYPE=STATUS")
	command.Flags().StringVar(&reason, "reason", "", "The condition's reason, which a policy's rules match")
	command.Flags().StringVar(&fault.taint, "taint", "", "Put a taint of this key on the Nodes, in place of a condition")
	command.Flags().BoolVar(&fault.deleting, "deleting", false, "Have the Nodes hang in their deletion, in place of a condition")
	return s.reads(command)
}

func suppose(ctx context.Context, mgmt *management, names, zones []string, fault nodeFault) (forecasts, error) {
	report := forecasts{Machines: []forecast{}}
	clusters, err := mgmt.gather(ctx)
	if err != nil {
		return report, err
	}
	failing := map[*cluster][]string{}
	for _, name := range names {
		t, err := mgmt.find(clusters, []string{name}, aNode, aMachine)
		if err != nil {
			return report, err
		}
		failing[t.cluster] = append(failing[t.cluster], t.GetName())
	}
	clusters = slices.DeleteFunc(clusters, func(c *cluster) bool { return len(zones) == 0 && failing[c] == nil })
	if err := mgmt.examine(ctx, clusters...); err != nil {
		return report, err
	}
	for _, zone := range zones {
		found := false
		for _, c := range clusters {
			for _, m := range c.plan.Machines {
				if m.FailureDomain() == zone && zone != "" {
					failing[c], found = append(failing[c], m.Machine.Name), true
				}
			}
		}
		if !found {
			return report, fmt.Errorf("no Machine %s is known to be in zone %q: use a Machine's failure domain, or a Node's label %s", mgmt.where(), zone, corev1.LabelTopologyZone)
		}
	}
	for _, c := range clusters {
		switch {
		case c.unreadable() != "" && failing[c] != nil:
			return report, errors.New(c.unreadable() + "; a forecast needs them")
		case c.unreadable() != "":
			report.Warnings = append(report.Warnings, c.unreadable()+". It is left out")
		case failing[c] != nil:
			if err := supposeIn(ctx, mgmt, c, failing[c], fault, &report); err != nil {
				return report, err
			}
		}
	}
	return report, nil
}

func supposeIn(ctx context.Context, mgmt *management, c *cluster, failing []string, fault nodeFault, report *forecasts) error {
	first, err := fault.after(ctx, mgmt, c, failing, 0)
	if err != nil {
		return err
	}
	var longest time.Duration
	waits := map[string]time.Duration{}
	for _, m := range first.Machines {
		if m.State == healthcheck.Pending && !m.Deadline().IsZero() {
			waits[m.Machine.Name] = m.Deadline().Sub(mgmt.now)
		}
	}
	for _, name := range failing {
		longest = max(longest, waits[name])
	}
	last, err := fault.after(ctx, mgmt, c, failing, longest)
	if err != nil {
		return err
	}
	for _, m := range last.Machines {
		if m.State == healthcheck.Failed || slices.Contains(failing, m.Machine.Name) {
			report.Machines = append(report.Machines, forecastOf(mgmt, c, m, waits[m.Machine.Name], fault))
		}
	}
	if len(c.HealthChecks) > 0 && mgmt.controllerOf(c.HealthChecks[0]).Instance == "" {
		report.Warnings = append(report.Warnings, "the built-in controller has Cluster "+c.Key.Name+", so no policy counts")
	} else {
		countInFleet(c, last, mgmt.now)
	}
	return nil
}

// countInFleet leaves the next Cluster less room, since all Clusters share one copy of each fleet policy.
func countInFleet(c *cluster, plan *healthcheck.Plan, now time.Time) {
	for _, policy := range c.fleetPolicies() {
		counts := fleetlimit.Open(policy, now)
		for _, m := range plan.Machines {
			if starts(m) {
				counts.Count(fleetlimit.RepairOf(cmp.Or(m.Change.Start.Record.Record, m.Change.Start.Recorded)))
			}
		}
		policy.Status = counts.Status
	}
}

func forecastOf(mgmt *management, c *cluster, m *healthcheck.MachinePlan, wait time.Duration, fault nodeFault) forecast {
	f := forecast{machineRef: refOf(m.Machine), Result: untouched, AfterSeconds: int(wait.Round(time.Second).Seconds())}
	reported := slices.IndexFunc(m.Assessments, func(a healthcheck.Assessment) bool { return len(a.Reported) > 0 })
	switch idle, isIdle := idleProspect(mgmt, c, m); {
	case isIdle:
		f.Detail = idle.What
	case m.Hold != nil:
		f.Result, f.Rule, f.Detail = held, m.Hold.Rule, m.Hold.Message
	case starts(m) && m.Change.Start.Step.Type == v1beta1.StepApproval:
		f.Result, f.Rule, f.Detail = held, healthcheck.HeldByApproval, m.Repair+": "+describeSteps(m.StepsLeft, m.OwnerDeletes)
	case m.State == healthcheck.Failed:
		marked := meta.IsStatusConditionFalse(m.Machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
		f.Detail = m.Repair
		if last := len(m.StepsLeft) - 1; last > 0 && m.StepsLeft[last].TemplateRef == nil && m.OwnerDeletes && !marked {
			f.Detail += ", and deleted if that does not help"
			if i := slices.IndexFunc(m.StepsLeft, func(step v1beta1.Step) bool { return step.Type == v1beta1.StepApproval }); i >= 0 {
				f.Detail += ", after " + describeSteps(m.StepsLeft[i:i+1], true)
			}
		}
		return f.withRepair(!marked && len(m.StepsLeft) > 0 && m.StepsLeft[0].TemplateRef != nil, m.OwnerDeletes && !m.OwnerRefuses)
	case m.State == healthcheck.Starting:
		if f.Detail = "It is still starting"; !m.Deadline().IsZero() {
			f.Detail += ", and fails at " + when(m.Deadline(), mgmt.now) + " unless it has started"
		}
	case reported >= 0:
		f.Detail = m.Assessments[reported].Reported[0].Message
	default:
		f.Detail = cmp.Or(m.Assessments[0].Doubt, "No check fails a Node for "+fault.String())
	}
	return f
}

func printForecasts(s *session, report forecasts) {
	counts := map[string]int{}
	for _, f := range report.Machines {
		counts[f.Result]++
		counts[f.Action]++
	}
	if len(report.Machines) > 0 {
		printTable(s.printer, report.Machines, func(f forecast) tone { return map[string]tone{repaired: bad, held: caution}[f.Result] }, []column[forecast]{
			{"NAMESPACE", s.allNamespaces, func(f forecast) any { return f.Namespace }},
			{"CLUSTER", true, func(f forecast) any { return f.Cluster }},
			{"MACHINE", true, func(f forecast) any { return f.Machine }},
			{"NODE", s.wide(), func(f forecast) any { return f.Node }},
			{"AFTER", true, func(f forecast) any {
				if f.Result == untouched {
					return "-"
				}
				return duration.HumanDuration(time.Duration(f.AfterSeconds) * time.Second)
			}},
			{"RESULT", true, func(f forecast) any { return cmp.Or(f.Action, f.Result) }},
			{"DETAIL", true, func(f forecast) any { return f.Detail }},
		})
		s.line(plain, "")
	}
	s.line(plain, "%d would be repaired, %d held and %d untouched.", counts[repaired], counts[held], counts[untouched])
	if counts[repaired] > 0 {
		s.line(plain, "As their first step, %d of the repairs delete a Machine, and %d make a request to a remediator.", counts[deleted], counts[requested])
	}
	s.warn(report.Warnings...)
}
