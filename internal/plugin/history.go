package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// repair is a MachineRemediation without the bookkeeping of its metadata.
type repair struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	v1beta1.MachineRemediationSpec
}

// repairsOf returns the repairs of a Machine or Node, or all, the oldest first.
func repairsOf(clusters []*cluster, name string) []repair {
	repairs := []repair{}
	for _, c := range clusters {
		for _, record := range c.Records {
			if spec := record.Spec; name == "" || spec.MachineName == name || spec.NodeName == name {
				repairs = append(repairs, repair{record.Namespace, record.Name, spec})
			}
		}
	}
	slices.SortFunc(repairs, func(a, b repair) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	return repairs
}

func (r repair) outcome() string { return cmp.Or(string(r.Outcome), "UnderWay") }

func (r repair) took(now time.Time) string {
	if !r.FinishedAt.IsZero() {
		now = r.FinishedAt.Time
	}
	return duration.HumanDuration(now.Sub(r.StartedAt.Time))
}

func (r repair) steps() string {
	var steps []string
	for _, step := range r.Steps {
		who := string(step.Type)
		if step.TemplateRef != nil {
			who = step.TemplateRef.RequestKind().Kind
		}
		if step.Result != "" && step.Result != v1beta1.StepMachineDeleted && step.Result != v1beta1.StepRecovered {
			who += "(" + string(step.Result) + ")"
		}
		steps = append(steps, who)
	}
	return strings.Join(steps, ",")
}

func (r repair) describe(now time.Time) []string {
	lines := []string{fmt.Sprintf("%s: MachineHealthCheck %s began a repair of Machine %s", when(r.StartedAt.Time, now), r.HealthCheck, r.MachineName)}
	for _, cause := range r.Causes {
		lines = append(lines, "  cause:   "+cause.Message)
	}
	return append(lines, "  steps:   "+r.steps(), strings.TrimSuffix(fmt.Sprintf("  outcome: %s after %s: %s", r.outcome(), r.took(now), r.Message), ": "))
}

func historyCommand(s *session) *cobra.Command {
	return s.reads(&cobra.Command{
		Use:               "history [MACHINE | NODE]",
		Short:             "List past repairs, with cause, steps, time taken and outcome",
		Args:              arguments(0, 1, "at most one name"),
		ValidArgsFunction: s.completeNames(machineKind),
		RunE: s.connected(func(ctx context.Context, mgmt *management, args []string) error {
			clusters, err := mgmt.gather(ctx)
			if err != nil {
				return err
			}
			name := strings.Join(args, "")
			repairs := repairsOf(clusters, name[strings.LastIndex(name, "/")+1:])
			return s.show(map[string][]repair{"repairs": repairs}, func() { printHistory(s, mgmt, repairs) })
		}),
	})
}

func printHistory(s *session, mgmt *management, repairs []repair) {
	if len(repairs) == 0 {
		s.notes.line(plain, "No such repair is on record %s.", mgmt.where())
		return
	}
	printTable(s.printer, repairs, func(r repair) tone {
		return map[v1beta1.Outcome]tone{"": caution, v1beta1.OutcomeGaveUp: bad}[r.Outcome]
	}, []column[repair]{
		{"NAMESPACE", s.allNamespaces, func(r repair) any { return r.Namespace }},
		{"STARTED", true, func(r repair) any { return text.Time(r.StartedAt.Time) }},
		{"CLUSTER", true, func(r repair) any { return r.ClusterName }},
		{"MACHINE", true, func(r repair) any { return r.MachineName }},
		{"CAUSE", true, func(r repair) any { return r.Causes[0].Reason }},
		{"STEPS", true, func(r repair) any { return r.steps() }},
		{"TOOK", true, func(r repair) any { return r.took(mgmt.now) }},
		{"OUTCOME", true, func(r repair) any { return r.outcome() }},
		{"NODE", s.wide(), func(r repair) any { return r.NodeName }},
		{"CHECK", s.wide(), func(r repair) any { return r.HealthCheck }},
		{"POLICY", s.wide(), func(r repair) any { return r.Policy }},
		{"REPLACEMENT", s.wide(), func(r repair) any { return r.Replacement }},
		{"EVIDENCE", s.wide(), func(r repair) any { return r.Causes[0].Message }},
	})
}
