package plugin

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// warnOfRepairs says what a change brings about, and reports whether a repair may start at once.
func warnOfRepairs(s *session, c *cluster, after *healthcheck.Plan) bool {
	if c.unreadable() != "" {
		s.line(caution, "A repair may start at once. That is not certain, because %s.", c.unreadable())
		for _, mhc := range c.HealthChecks {
			if account := meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.HealthCheckSucceededCondition); account != nil && account.Message != "" {
				s.section("What mhc-manager last wrote on MachineHealthCheck "+mhc.Name, text.First(strings.Split(account.Message, "\n"), 15)...)
			}
		}
		for _, m := range after.Machines {
			if annotated(m.Machine, clusterv1.RemediateMachineAnnotation) && !annotated(machineIn(c.plan, m.Machine.Name).Machine, clusterv1.RemediateMachineAnnotation) {
				s.later(m)
			}
		}
		return true
	}
	risky := false
	for _, m := range after.Machines {
		before := machineIn(c.plan, m.Machine.Name)
		switch {
		case m.State != healthcheck.Failed || before.State == m.State && fate(before) == fate(m):
		case m.Hold == nil && m.Repair != "":
			s.line(bad, "Machine %s will at once be %s%s. Cause: %s.", m.Machine.Name, m.Repair, consequence(m), m.Causes[0].Message)
			s.later(m)
			risky = true
		default:
			s.line(caution, "Machine %s has failed, and will be %s.", m.Machine.Name, fate(m))
			s.later(m)
		}
	}
	return risky
}

func consequence(m *healthcheck.MachinePlan) string {
	if starts(m) && m.Change.Start.Deletes {
		return ", which deletes it"
	}
	return ""
}

// later tells every step that a failed Machine has before it.
func (s *session) later(m *healthcheck.MachinePlan) {
	why := "While it stays failed"
	if annotated(m.Machine, clusterv1.RemediateMachineAnnotation) {
		why = "The annotation keeps it failed, even if it is healthy, so every step follows"
	}
	if len(m.StepsLeft) > 0 {
		s.line(bad, "%s: %s.", why, describeSteps(m.StepsLeft, m.OwnerDeletes))
	}
}

func describeSteps(left []v1beta1.Step, ownerDeletes bool) string {
	var steps []string
	for _, step := range left {
		switch timeout := time.Duration(step.TimeoutSeconds) * time.Second; {
		case step.Type == v1beta1.StepApproval && timeout > 0:
			steps = append(steps, fmt.Sprintf("a wait for approval, which ends by itself after %s", timeout))
		case step.Type == v1beta1.StepApproval:
			steps = append(steps, "a wait for approval")
		case step.TemplateRef != nil && timeout > 0:
			steps = append(steps, fmt.Sprintf("a %s, for up to %s", step.TemplateRef.RequestKind().Kind, timeout))
		case step.TemplateRef != nil:
			steps = append(steps, fmt.Sprintf("a %s, whose remediator may have it deleted when it gives up", step.TemplateRef.RequestKind().Kind))
		case ownerDeletes:
			steps = append(steps, "it is deleted by its owner")
		default:
			steps = append(steps, "it is marked, and no owner acts on that")
		}
	}
	return cmp.Or(strings.Join(steps, "; then "), "no step is left")
}
