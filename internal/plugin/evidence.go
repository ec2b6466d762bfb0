package plugin

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

type result string

const (
	passed  result = "passed"
	waiting result = "running"
	failed  result = "failed"
	// undecided is a check that cannot be seen, or that matches and does not count yet.
	undecided result = "unknown"
)

// evidence is one check of a MachineHealthCheck on one Machine.
type evidence struct {
	Check    string    `json:"check"`
	Result   result    `json:"result"`
	Evidence string    `json:"evidence"`
	Deadline time.Time `json:"deadline,omitzero"`
}

// evidenceOf lists an assessment's findings, and then the checks that found nothing.
func evidenceOf(c *cluster, mhc *clusterv1.MachineHealthCheck, m *healthcheck.MachinePlan, a healthcheck.Assessment) []evidence {
	var all []evidence
	for i, finding := range slices.Concat(a.Causes, a.Running) {
		e := evidence{Check: finding.Check, Result: failed, Evidence: finding.Message, Deadline: finding.Deadline}
		if e.Check == "" {
			e.Check = string(finding.Reason)
		}
		if i >= len(a.Causes) {
			e.Result = waiting
		}
		all = append(all, e)
	}
	other := func(kind, conditionType, listed, actual string, timeoutSeconds *int32) {
		e := evidence{Check: healthcheck.CheckName(kind, conditionType, listed), Result: passed}
		if slices.ContainsFunc(all, func(found evidence) bool { return found.Check == e.Check }) {
			return
		}
		if actual == listed || c.unseen() != "" {
			e.Result = undecided
		}
		e.Evidence = fmt.Sprintf("%s condition %s is %s (fails after %s as %s)", kind, conditionType, actual, time.Duration(ptr.Deref(timeoutSeconds, 0))*time.Second, listed)
		all = append(all, e)
	}
	for _, listed := range mhc.Spec.Checks.UnhealthyNodeConditions {
		actual := "absent"
		if c.unseen() != "" {
			actual = "out of sight"
		} else if m.Node != nil {
			if i := slices.IndexFunc(m.Node.Status.Conditions, func(found corev1.NodeCondition) bool { return found.Type == listed.Type }); i >= 0 {
				actual = string(m.Node.Status.Conditions[i].Status)
			}
		}
		other("Node", string(listed.Type), string(listed.Status), actual, listed.TimeoutSeconds)
	}
	for _, listed := range mhc.Spec.Checks.UnhealthyMachineConditions {
		actual := "absent"
		if found := meta.FindStatusCondition(m.Machine.Status.Conditions, listed.Type); found != nil {
			actual = string(found.Status)
		}
		other("Machine", listed.Type, string(listed.Status), actual, listed.TimeoutSeconds)
	}
	if m.Node != nil && a.State != healthcheck.Starting {
		all = append(all, evidence{Check: "NodeExists", Result: passed, Evidence: "Its Node has registered, and exists"})
	}
	return all
}
