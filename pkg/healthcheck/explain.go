package healthcheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

const (
	// maxListed bounds each list in a message.
	maxListed = 10
	// The API allows a condition's message 32,768 characters.
	maxMessage    = 32000
	maxLine       = 900
	recentRepairs = 3
)

// describeRepair words a repair alike before and after it is written, so that the status is written once.
func (d *decision) describeRepair(s *subject) {
	var begins *v1beta1.Step
	if s.Change != nil && s.Change.Start != nil {
		begins = &s.Change.Start.Step
	}
	request := s.liveRequest()
	switch {
	case s.marked() && s.withdrawn == "" || begins != nil && begins.Type == v1beta1.StepOwner:
		s.Repair = s.describeMark()
	case begins != nil:
		s.Repair = "handed to " + begins.TemplateRef.RequestKind().Kind + " " + s.Machine.Name
	case request != nil && s.Hold == nil:
		d.recheck(recheckWhileOpen)
		s.Repair = "handed to " + request.GetKind() + " " + s.Machine.Name
		if r := s.open(); r != nil && !r.deadline(s.by).IsZero() {
			s.Repair += fmt.Sprintf(", step %d of %d, which times out at %s", r.step().Index+1, len(s.by.steps), text.Time(r.deadline(s.by)))
		}
	}
}

func (s *subject) describeMark() string {
	owner := metav1.GetControllerOfNoCopy(s.Machine)
	switch {
	case owner == nil:
		return "marked, but it has no owner to act on that: delete it by hand, or use a remediation template"
	case s.owner() == nil:
		return "marked, but a MachinePool does not act on that: delete it by hand, or use a remediation template"
	}
	described := fmt.Sprintf("handed to %s %s", text.Line(owner.Kind, 63), text.Line(owner.Name, 253))
	if s.markedByProvider() && (s.Change == nil || s.Change.Start == nil) {
		described = "its remediator gave up, and it is " + described
	}
	if mark := s.condition(clusterv1.MachineOwnerRemediatedCondition); s.marked() && mark.Reason != clusterv1.MachineOwnerRemediatedWaitingForRemediationReason {
		described += fmt.Sprintf(", which says %s: %s", text.Line(mark.Reason, 80), text.Line(mark.Message, 200))
	}
	return described
}

// section is a list in a message. It renders only the lines that it shows.
type section struct {
	title string
	lines []string
	count int
}

func (l *section) add(line func() string) {
	if l.count++; l.count <= maxListed {
		l.lines = append(l.lines, "* "+text.Cut(line(), maxLine))
	}
}

func (l *section) String() string {
	if l.count > maxListed {
		return strings.Join(l.lines, "\n") + fmt.Sprintf("\n* and %d more", l.count-maxListed)
	}
	return strings.Join(l.lines, "\n")
}

// explain writes the message of a MachineHealthCheck's HealthCheckSucceeded.
func (d *decision) explain(c *check, notices []notice) string {
	warnings, failed, pending := &section{title: "Warnings"}, &section{title: "Failed"}, &section{title: "Pending"}
	starting, deleting, excluded := &section{title: "Starting"}, &section{title: "Deleting"}, &section{title: "Not checked"}
	recent := &section{title: "Latest repairs"}
	for _, n := range notices {
		warnings.add(func() string { return n.message })
	}
	for _, s := range c.selected {
		switch s.stateUnder(c) {
		case Failed:
			failed.add(func() string { return s.Machine.Name + ": " + s.describeFailure(c) })
		case Pending:
			pending.add(func() string { return s.Machine.Name + ": " + s.describeWait(c) })
		case Starting:
			starting.add(func() string { return s.Machine.Name + ": " + s.describeWait(c) })
		case Deleting:
			deleting.add(func() string { return s.Machine.Name })
		case Excluded:
			excluded.add(func() string { return s.Machine.Name + ": " + d.describeExclusion(s) })
		case Healthy, Unknown, Unchecked:
		}
	}
	for _, r := range slices.Backward(d.records) {
		if r.HealthCheck == c.mhc.Name && !r.pruned && (!r.open() || r.machine == nil || r.machine.deleting()) && recent.count < recentRepairs {
			recent.add(r.describe)
		}
	}

	var parts []string
	if d.blind {
		parts = append(parts, "Nodes cannot be read, so earlier verdicts stand.")
	}
	for _, l := range []*section{warnings, failed, pending, starting, deleting, excluded, recent} {
		if l.count > 0 {
			parts = append(parts, l.title+":\n"+l.String())
		}
	}
	return text.Cut(strings.Join(parts, "\n"), maxMessage)
}

func (s *subject) describeFailure(c *check) string {
	if !c.acts() {
		return describeCauses(s.assessmentBy(c).Causes) + "; only observed, not repaired"
	}
	described := describeCauses(s.Causes)
	if s.by != c {
		described += "; left to MachineHealthCheck " + s.by.mhc.Name
	}
	if s.Hold != nil {
		return described + "; " + s.Hold.describe()
	}
	return described + "; " + s.Repair
}

func describeCauses(causes []Finding) string {
	return strings.Join(text.First(messagesOf(causes), 2), "; ")
}

func (h *Hold) describe() string {
	return fmt.Sprintf("held by %s: %s", h.Rule, h.Message)
}

func (s *subject) describeWait(c *check) string {
	var first *Finding
	var parts []string
	for _, a := range s.Assessments {
		if a.check != c && (!c.acts() || !a.check.acts()) {
			continue
		}
		for i, running := range a.Running {
			if first == nil || running.Deadline.Before(first.Deadline) {
				first = &a.Running[i]
			}
		}
		if a.Doubt != "" {
			addOnce(&parts, a.Doubt)
		}
	}
	if first != nil {
		parts = append(parts, first.Message+"; fails at "+text.Time(first.Deadline))
	} else if len(parts) == 0 {
		parts = append(parts, "its Node has not started, and the startup timeout is off")
	}
	if s.Repair != "" && c.acts() {
		parts = append(parts, "from an earlier failure, "+s.Repair)
	}
	return strings.Join(parts, "; ")
}

func (d *decision) describeExclusion(s *subject) string {
	described := "annotated " + s.exclusion() + PauseTerms(s.Machine) + "; "
	ready := nodeCondition(s.Node, corev1.NodeReady)
	switch {
	case d.blind:
		return described + "its Node cannot be read"
	case s.Node == nil:
		return described + "it has no Node"
	case ready == nil:
		return described + "its Node has no Ready condition"
	}
	described += "its Node is Ready=" + text.Line(string(ready.Status), 40)
	for _, a := range s.Assessments {
		if a.State == Failed {
			return described + "; it would fail: " + describeCauses(a.Causes)
		}
	}
	return described
}

func (r *record) describe() string {
	outcome := "deleted, and the pool has no replacement yet"
	switch {
	case !r.open():
		outcome = fmt.Sprintf("%s at %s: %s", r.Outcome, text.Time(r.FinishedAt.Time), r.Message)
	case r.Replacement != "":
		outcome = "deleted, and its replacement " + r.Replacement + " is not healthy yet"
	}
	return text.Line(fmt.Sprintf("%s: %s; %s", r.MachineName, r.Causes[0].Message, outcome), maxLine)
}

// notices lists what a person should put right about a check.
func (d *decision) notices(c *check) []notice {
	var notices []notice
	add := func(reason, format string, args ...any) {
		notices = append(notices, notice{reason, fmt.Sprintf(format, args...)})
	}
	known := typos{}
	for _, message := range known.on("MachineHealthCheck", c.mhc) {
		add("MistypedAnnotation", "%s", message)
	}
	overlaps := map[string]bool{}
	targets := 0
	var clean *clusterv1.Machine
	for _, s := range c.selected {
		if clean == nil || !shared(clean.Labels, s.Machine.Labels) || !shared(clean.Annotations, s.Machine.Annotations) {
			clean = s.Machine
			for _, message := range known.on("Machine", s.Machine) {
				add("MistypedAnnotation", "%s", message)
				clean = nil
			}
		}
		if s.State == Excluded {
			if warning := d.endOfMachinePause(s).warning; warning != nil {
				notices = append(notices, *warning)
			}
			continue
		}
		targets++
		for i := range s.Assessments {
			if other := s.Assessments[i].check; other != c && other.acts() && c.acts() {
				overlaps[other.mhc.Name] = true
			}
		}
		if s.Hold != nil && s.by == c && slices.Contains([]Rule{HeldByTemplate, HeldByRequest, HeldByWrite}, s.Hold.Rule) {
			addOnce(&notices, notice{"RemediationBlocked", text.Cut(s.Hold.Message, maxLine)})
		}
	}
	if len(overlaps) > 0 {
		add("OverlappingChecks", "Some of these Machines are also selected by %s; a Machine fails if any of its checks says so, and is repaired once",
			strings.Join(text.First(slices.Sorted(maps.Keys(overlaps)), 3), ", "))
	}
	if b := c.breaker; c.problem == nil && b.Max == 0 && b.Total > 0 && b.Starting == 0 && strings.HasSuffix(b.Limit, "%") && b.Limit != "0%" {
		add("LimitRoundsToZero", "The limit %s of so few Machines rounds down to 0, so none is ever repaired: use a number, or a policy's breaker.minAllowed", b.Limit)
	}
	if targets > maxTargets {
		add("TargetsCut", "status.targets is cut at the API's limit of %d names; all Machines are checked", maxTargets)
	}
	return notices
}
