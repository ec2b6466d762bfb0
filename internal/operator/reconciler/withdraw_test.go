package reconciler

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func TestAWithdrawalIsSentAgainOnlyAfterAWhileOrAChange(t *testing.T) {
	var sent sentWithdrawals
	began := time.Now()
	for i, step := range []struct {
		after         time.Duration
		name, version string
		due           bool
	}{
		{0, "a", "1", true},
		{time.Second, "b", "1", true},
		{3*time.Second - 1, "a", "1", false},
		{3 * time.Second, "a", "1", true},
		{3 * time.Second, "b", "2", true},
		{3500 * time.Millisecond, "a", "1", true},
	} {
		machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: step.name, ResourceVersion: step.version}}
		machine.Status.Conditions = []metav1.Condition{
			{Type: clusterv1.MachineHealthCheckSucceededCondition, Status: metav1.ConditionFalse},
			{Type: clusterv1.MachineOwnerRemediatedCondition, Status: metav1.ConditionFalse},
		}
		plan := &healthcheck.Plan{Machines: []*healthcheck.MachinePlan{
			{Machine: machine, Change: &healthcheck.MachineChange{RemoveConditions: []string{clusterv1.MachineOwnerRemediatedCondition}}},
		}}
		if due := len(sent.note(plan, began.Add(step.after)).Machines) == 1; due != step.due {
			t.Errorf("step %d: the withdrawal is due: %t, want %t", i, due, step.due)
		}
	}
}
