package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/interruption"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// repair is a MachineRemediation without the bookkeeping of its metadata.
type repair struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	v1beta1.MachineRemediationSpec
	// FailedAgainAt is when the repaired Machine, or its replacement, next failed.
	FailedAgainAt time.Time `json:"failedAgainAt,omitzero"`
}

// repairsOf returns the repairs of a Machine or Node, or all, the oldest first.
func repairsOf(clusters []*cluster, name string) []repair {
	repairs := []repair{}
	for _, c := range clusters {
		failures := failuresIn(c)
		for _, record := range c.Records {
			if spec := stored.Spec(record); name == "" || spec.MachineName == name || spec.NodeName == name {
				repairs = append(repairs, repair{record.Namespace, record.Name, spec, failedAgain(spec, failures)})
			}
		}
	}
	slices.SortFunc(repairs, func(a, b repair) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt.Time), cmp.Compare(a.Name, b.Name))
	})
	return repairs
}

// failuresIn returns, by Machine, when it has been found failed.
func failuresIn(c *cluster) map[string][]time.Time {
	failures := map[string][]time.Time{}
	for _, record := range c.Records {
		failures[record.Spec.MachineName] = append(failures[record.Spec.MachineName], record.Spec.StartedAt.Time)
	}
	for _, machine := range c.Machines {
		if verdict := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition); verdict != nil && verdict.Status == metav1.ConditionFalse {
			failures[machine.Name] = append(failures[machine.Name], verdict.LastTransitionTime.Time)
		}
	}
	return failures
}

func failedAgain(spec v1beta1.MachineRemediationSpec, failures map[string][]time.Time) (first time.Time) {
	if spec.Relapse != nil {
		return spec.Relapse.At.Time
	}
	if spec.Outcome != v1beta1.OutcomeRecovered && spec.Replacement == "" {
		return first
	}
	for _, at := range failures[cmp.Or(spec.Replacement, spec.MachineName)] {
		if !at.Before(spec.FinishedAt.Time) && (at.After(spec.StartedAt.Time) || spec.Replacement != "") && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}

// lasted tells how long a repair did, if it has not until now.
func (r repair) lasted() string {
	if r.FailedAgainAt.IsZero() {
		return ""
	}
	if r.Replacement != "" && !r.ReplacementHealthy {
		return "never became healthy"
	}
	return "failed again after " + duration.HumanDuration(max(r.FailedAgainAt.Sub(cmp.Or(r.FinishedAt.Time, r.FailedAgainAt)), 0))
}

// held takes the waits for approval from the steps, which also have those that led to no other.
func (r repair) held(now time.Time) string {
	var holds []string
	for _, hold := range r.Holds {
		if hold.Rule != string(healthcheck.HeldByApproval) && hold.Rule != interruption.Rule {
			holds = append(holds, fmt.Sprintf("%s(%s)", hold.Rule, duration.HumanDuration(time.Duration(hold.Seconds)*time.Second)))
		}
	}
	for _, step := range r.Steps {
		if step.Type == v1beta1.StepApproval && !step.RequestedAt.IsZero() {
			holds = append(holds, fmt.Sprintf("%s(%s)", healthcheck.HeldByApproval, duration.HumanDuration(cmp.Or(step.EndedAt.Time, now).Sub(step.RequestedAt.Time))))
		}
	}
	if wait := r.otherWait(now); wait > 0 {
		holds = append(holds, fmt.Sprintf("%s(%s)", interruption.Rule, duration.HumanDuration(wait)))
	}
	return strings.Join(holds, ",")
}

// otherWait leaves out the seconds by which any repair may be late.
func (r repair) otherWait(now time.Time) time.Duration {
	const slack = 2 * time.Second
	whole := period{r.UnhealthySince.Time, r.end(now)}
	waits, ruled := r.waits(whole.Until)
	if wait := covered(waits, whole) - covered(ruled, whole); wait > slack {
		return wait
	}
	return 0
}

// heldBy names each rule once.
func (r repair) heldBy(now time.Time) []string {
	rules := sets.New[string]()
	for _, hold := range r.Holds {
		if hold.Rule != interruption.Rule {
			rules.Insert(hold.Rule)
		}
	}
	if slices.ContainsFunc(r.Steps, func(step v1beta1.StepRecord) bool {
		return step.Type == v1beta1.StepApproval && !step.RequestedAt.IsZero()
	}) {
		rules.Insert(string(healthcheck.HeldByApproval))
	}
	if r.otherWait(now) > 0 {
		rules.Insert(interruption.Rule)
	}
	return sets.List(rules)
}

func (r repair) outcome() string {
	if r.Outcome == "" && !r.HealthySince.IsZero() {
		return "Recovering"
	}
	return cmp.Or(string(r.Outcome), "UnderWay")
}

func (r repair) took(now time.Time) string {
	if !r.FinishedAt.IsZero() {
		now = r.FinishedAt.Time
	}
	return duration.HumanDuration(now.Sub(r.StartedAt.Time))
}

func (r repair) neverBegun() bool {
	return r.Outcome == v1beta1.OutcomeGaveUp && r.Steps[0].Result == v1beta1.StepWithdrawn && r.Steps[0].EndedAt.Equal(&r.StartedAt) && len(r.Steps) == 1
}

func (r repair) steps() string {
	var steps []string
	over := r.OverLimit
	for i, step := range r.Steps {
		for ; len(over) > 0 && (over[0].Index < step.Index || r.neverBegun()); over = over[1:] {
			steps = append(steps, over[0].TemplateRef.RequestKind().Kind+"(OverLimit)")
		}
		if len(r.OverLimit) > 0 && r.neverBegun() {
			break
		}
		who := string(step.Type)
		if step.TemplateRef != nil {
			who = step.TemplateRef.RequestKind().Kind
		}
		if step.Result == v1beta1.StepRecovered && (i < len(r.Steps)-1 || r.Outcome == v1beta1.OutcomeGaveUp) {
			who += "(DidNotLast)"
		} else if step.Result != "" && step.Result != v1beta1.StepMachineDeleted && step.Result != v1beta1.StepRecovered {
			who += "(" + string(step.Result) + ")"
		}
		steps = append(steps, who)
	}
	if repeats := r.Interruptions.Repeats; repeats > 0 {
		steps[len(steps)-1] += fmt.Sprint("x", repeats+1)
	}
	return strings.Join(steps, ",")
}

func (r repair) describe(now time.Time) []string {
	lines := []string{fmt.Sprintf("%s: MachineHealthCheck %s began a repair of Machine %s", when(r.StartedAt.Time, now), r.HealthCheck, r.MachineName)}
	for _, cause := range r.Causes {
		lines = append(lines, "  cause:   "+cause.Message)
	}
	if r.Rule != "" {
		lines = append(lines, "  rule:    "+r.Rule+" of "+rpol.Title(r.Policy))
	}
	for _, step := range r.Steps {
		if step.Result == v1beta1.StepApproved {
			lines = append(lines, "  approved at "+when(step.EndedAt.Time, now))
		}
	}
	if held := r.held(now); held != "" {
		lines = append(lines, "  held by: "+held)
	}
	lines = append(lines, "  steps:   "+r.steps(), strings.TrimSuffix(fmt.Sprintf("  outcome: %s after %s: %s", r.outcome(), r.took(now), r.Message), ": "))
	if r.lasted() != "" {
		lines = append(lines, "  then:    "+cmp.Or(r.Replacement, r.MachineName)+" "+r.lasted())
	}
	return lines
}
