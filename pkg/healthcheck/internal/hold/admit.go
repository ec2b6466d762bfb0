package hold

import (
	"cmp"
	"slices"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/input"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/repair"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

// OnMarks returns, by Machine, the message of the first hold that withdraws its mark, or would if a remediator had not made it.
func OnMarks(c *verdict.Cluster, history repair.History, observed []repair.Repair) map[string]string {
	others, messages := sync.OnceValue(func() *underWay { return underWayIn(c, history, observed) }), map[string]string{}
	for i := range observed {
		r := &observed[i]
		if r.State != repair.Marked && r.State != repair.UnrecordedMark && r.State != repair.MarkedByRemediator {
			continue
		}
		if holds := on(Input{c, r.Machine, *r, others()}, func(rule *Rule) bool { return rule.WithdrawsMark }); len(holds) > 0 {
			messages[r.Machine.Name] = holds[0].Message
		}
	}
	return messages
}

// Admit begins the Queued steps that nothing holds, the most urgent first. It returns the repairs
// in their order, and by Machine every hold on those that wait.
func Admit(c *verdict.Cluster, history repair.History, advanced []repair.Repair) ([]repair.Repair, map[string][]Hold) {
	queue := waiting(advanced)
	if len(queue) == 0 {
		return advanced, nil
	}
	repairs := slices.Clone(advanced)
	// A slot must be free before the first Machine asks for one.
	others := underWayIn(c, history.After(repairs), repairs)
	for _, i := range queue {
		if holds := on(Input{c, repairs[i].Machine, repairs[i], others}, func(rule *Rule) bool { return rule.FreesSlot && rule.appliesIn(repairs[i].State) }); len(holds) > 0 {
			repairs[i] = repair.Vacate(repairs[i], "it is held by "+holds[0].Rule.Name)
			others.add(repairs[i])
		} else if r := repairs[i]; r.Replaces != nil && len(on(Input{c, r.Machine, r, others}, func(rule *Rule) bool { return rule.FreesReplacedSlot && rule.appliesIn(r.State) })) > 0 {
			repairs[i] = repair.FreeReplacedSlot(r)
			others.add(repairs[i])
		}
	}
	// The round in which no step begins has the holds as they are once all others have.
	for {
		held, begun := map[string][]Hold{}, false
		for _, i := range queue {
			r := repairs[i]
			if holds := on(Input{c, r.Machine, r, others}, func(rule *Rule) bool { return rule.appliesIn(r.State) }); len(holds) > 0 {
				held[r.Machine.Name] = holds
			} else if r.State == repair.Queued {
				repairs[i], begun = repair.Begin(r), true
				others.add(repairs[i])
			}
		}
		if !begun {
			return repairs, held
		}
	}
}

// waiting returns the places of the failed Machines that have no step at work, the most urgent first.
func waiting(repairs []repair.Repair) []int {
	var queue []int
	for i := range repairs {
		if repairs[i].Event == repair.Failed && slices.ContainsFunc(Rules, func(rule Rule) bool { return rule.appliesIn(repairs[i].State) }) {
			queue = append(queue, i)
		}
	}
	slices.SortStableFunc(queue, func(i, j int) int { return ByUrgency(repairs[i].Machine, repairs[j].Machine) })
	// A control plane's marks go before its requests, which they hold.
	marksControlPlane := func(i int) bool { return repairs[i].Machine.ControlPlane() && repairs[i].Step().TemplateRef == nil }
	if first := slices.IndexFunc(queue, func(i int) bool { return repairs[i].Machine.ControlPlane() && !marksControlPlane(i) }); first >= 0 {
		slices.SortStableFunc(queue[first:], func(i, j int) int { return verdict.TrueFirst(marksControlPlane(i), marksControlPlane(j)) })
	}
	return queue
}

// ByUrgency puts a Machine that a person has named first, then the control plane, then the one that has been unhealthy for longest.
func ByUrgency(a, b *verdict.Machine) int {
	named := func(m *verdict.Machine) bool {
		return input.Annotated(m.Object, clusterv1.RemediateMachineAnnotation) && LastTurn(m).IsZero()
	}
	return cmp.Or(
		verdict.TrueFirst(named(a), named(b)),
		verdict.TrueFirst(a.ControlPlane(), b.ControlPlane()),
		LastTurn(a).Compare(LastTurn(b)),
		repair.UnhealthySince(a.Causes, a.Cluster.Now).Compare(repair.UnhealthySince(b.Causes, b.Cluster.Now)))
}

// LastTurn returns when a step was last made again under a fleet's limits, or zero. Such a step would otherwise have its Cluster's every turn.
func LastTurn(m *verdict.Machine) time.Time {
	if !m.Record.StepOpen() || m.Record.Interruptions.Repeats == 0 || !m.Cluster.Policies.Limited() {
		return time.Time{}
	}
	return m.Record.LastBegun()
}
