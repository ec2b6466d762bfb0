package dryrun

import (
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/metrics"
	"github.com/mhc-manager/mhc-manager/internal/shared/trial"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// No real server can be made to show a Machine's mark and its end between the same two passes.
func TestAMachineThatGoesBetweenTwoPassesIsJudgedByTheFirst(t *testing.T) {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a"}}
	marked := machine.DeepCopy()
	marked.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineOwnerRemediatedCondition, Status: metav1.ConditionFalse}}
	healthy, pending := healthcheck.MachinePlan{State: healthcheck.Healthy}, healthcheck.MachinePlan{State: healthcheck.Pending}
	failed := healthcheck.MachinePlan{State: healthcheck.Failed, Change: &healthcheck.MachineChange{Start: &healthcheck.Start{Step: v1beta1.Step{Type: v1beta1.StepOwner}}}}
	for name, c := range map[string]struct {
		last   healthcheck.MachinePlan
		waited time.Duration
		final  *clusterv1.Machine
		// want has the words of the one finding, if there is any.
		want string
	}{
		"a scale-down":             {healthy, 0, machine, ""},
		"marked while healthy":     {healthy, 0, marked, trial.GoneBeforeCompared},
		"marked while pending":     {pending, 0, marked, "when we last looked it was Pending"},
		"marked as we would":       {failed, 0, marked, `"late"=false`},
		"marked late":              {failed, time.Minute, marked, `"late"=true`},
		"deleted by a person":      {failed, 0, machine, "it was deleted without a mark"},
		"deleted after comparison": {failed, time.Minute, machine, trial.OnlyWeWouldRepair},
	} {
		var findings []string
		ctx := log.IntoContext(t.Context(), funcr.New(func(_, line string) {
			if !strings.Contains(line, trial.WouldAct) {
				findings = append(findings, line)
			}
		}, funcr.Options{}))
		var run Trial
		now, counters := time.Now(), metrics.New(true)
		pass := func(machines ...*healthcheck.MachinePlan) {
			run.Report(ctx, &targets.Snapshot{}, &healthcheck.Plan{Machines: machines}, nil, counters, now)
		}
		c.last.Machine = machine
		pass(&c.last)
		now = now.Add(c.waited)
		pass(&c.last)
		// The cache loses it before its handlers hear of that.
		pass()
		run.NoteGone(c.final)
		for range 3 {
			pass()
			now = now.Add(time.Minute)
		}
		if c.want == `"late"=true` && strings.Contains(findings[0], trial.OnlyWeWouldRepair) {
			findings = findings[1:]
		}
		if len(findings) != min(len(c.want), 1) || !strings.Contains(strings.Join(findings, ""), c.want) || len(run.machines) > 0 {
			t.Errorf("%s gives %q, not %q, and leaves %v", name, findings, c.want, run.machines)
		}
	}
}
