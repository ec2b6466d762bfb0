package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/check"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/plan"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/verdict"
)

const (
	// Fewer Machines than this are listed one by one.
	minGroup  = 4
	maxGroups = 3
	lineWidth = 110
)

// group is Machines of which the same can be said.
type group struct {
	shared   string
	machines []*verdict.Machine
}

// groupBy returns the largest groups, and the other Machines in their order. A Machine of which nothing is said is in no group.
func groupBy(machines []*verdict.Machine, say func(*verdict.Machine) string) (groups []group, others []*verdict.Machine) {
	said, members := make([]string, len(machines)), map[string][]*verdict.Machine{}
	for i, m := range machines {
		said[i] = say(m)
		members[said[i]] = append(members[said[i]], m)
	}
	for shared, alike := range members {
		if shared != "" && len(alike) >= minGroup {
			groups = append(groups, group{shared, alike})
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(len(b.machines)-len(a.machines), cmp.Compare(a.shared, b.shared)) })
	groups = groups[:min(len(groups), maxGroups)]
	for i, m := range machines {
		if !slices.ContainsFunc(groups, func(g group) bool { return g.shared == said[i] }) {
			others = append(others, m)
		}
	}
	return groups, others
}

// sharedCause words a result without what is particular to its Machine.
func sharedCause(result check.Result) string {
	switch result.Key {
	case check.Key{Reason: check.NodeDeleted}:
		return "their Nodes are gone"
	case check.Key{Reason: check.NodeStartupTimeout}:
		return "their Nodes have not started"
	}
	return cmp.Or(result.Condition(result.Listed), result.Message)
}

// sharedFate words what becomes of a failed Machine without what is particular to it.
func sharedFate(p *plan.Plan, m *verdict.Machine, h *verdict.HealthCheck) string {
	r, held := &p.Repairs[m.Index], p.Hold(m)
	switch {
	case !h.Acts():
	case held != nil:
		return "held by " + describeRule(held.Rule)
	case r.Step().TemplateRef != nil:
		return "each handed to its " + r.Step().TemplateRef.RequestKind().Kind
	case !r.Marked() && r.Request() != nil:
		return "each handed to its " + r.Request().GetKind()
	case m.Owner() != nil && r.Marked() && ownersAnswer(m, true) != "":
		return "each handed to its owner, which says " + text.Line(m.Condition(markCondition).Reason, 80)
	}
	return describeFate(p, m, h)
}

func nameLines(machines []*verdict.Machine) []string {
	var names []string
	for _, m := range machines[:min(len(machines), maxListed)] {
		names = append(names, m.Name)
	}
	lines := wrap("  " + strings.Join(names, ", "))
	if len(machines) > maxListed {
		lines = append(lines, fmt.Sprintf("  and %d more", len(machines)-maxListed))
	}
	return lines
}

// wrap breaks a line between words, and indents what follows.
func wrap(line string) []string {
	var lines []string
	for line = text.Cut(line, 3*maxLine); len(line) > lineWidth; {
		end := strings.LastIndex(line[:lineWidth+1], " ")
		if end < len("  ") {
			// One long word stays whole.
			if end = strings.Index(line[lineWidth:], " "); end < 0 {
				break
			}
			end += lineWidth
		}
		lines, line = append(lines, line[:end]), " "+line[end:]
	}
	return append(lines, line)
}
