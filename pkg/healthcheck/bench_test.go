package healthcheck

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
)

// A repair waits for two decisions, so this is most of its delay in a large Cluster.
func BenchmarkDecideOn20000Machines(b *testing.B) {
	s := healthy(20000)
	example := s.HealthChecks[0]
	s.HealthChecks = nil
	for pool := range 10 {
		mhc := example.DeepCopy()
		mhc.Name = fmt.Sprint("md-", pool)
		mhc.Spec.Selector.MatchLabels = map[string]string{clusterv1.MachineDeploymentNameLabel: mhc.Name}
		s.HealthChecks = append(s.HealthChecks, mhc)
	}
	s.Policies = []*v1beta1.RemediationPolicy{{Spec: v1beta1.RemediationPolicySpec{
		Detection: v1beta1.Detection{
			TimeoutClock: v1beta1.ClockContinuous, StartupEndsAt: v1beta1.StartupEndsAtNodeReady, NodeDeletingTimeoutSeconds: 600,
			Flapping: &v1beta1.Flapping{Failures: 4, WithinSeconds: 3600}, UnhealthyNodeTaints: &[]v1beta1.UnhealthyNodeTaint{{Key: "broken", TimeoutSeconds: 600}},
			PlannedWork: &v1beta1.PlannedWork{NodeAnnotations: []v1beta1.Key{"rebooting"}, GraceSeconds: 600},
		},
		Breaker: v1beta1.Breaker{CooldownSeconds: 60, FailureDomain: &v1beta1.FailureDomainBreaker{MinUnhealthy: 3}, Cluster: &v1beta1.FailureDomainBreaker{MinUnhealthy: 3}},
	}}}
	for i, machine := range s.Machines {
		machine.Labels[clusterv1.MachineDeploymentNameLabel], machine.Labels[clusterv1.MachineSetNameLabel] = fmt.Sprint("md-", i/2000), "set"
		for _, other := range []string{"Available", "Ready", "UpToDate", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy", "NodeReady", "Paused", "Deleting"} {
			machine.Status.Conditions = append(machine.Status.Conditions, holds(other, "True", 0))
		}
		machine.Status.Conditions = append(machine.Status.Conditions, metav1.Condition{Type: "HealthCheckSucceeded", Status: "True", Reason: "HealthCheckSucceeded"})
		machine.SetV1Beta1Conditions(clusterv1.Conditions{{Type: "HealthCheckSucceeded", Status: "True"}})
		trim.Machine(machine)
	}
	for b.Loop() {
		if plan := Decide(s, Options{}, epoch.Add(time.Hour)); plan.Machines[0].Change != nil {
			b.Fatalf("it is not at rest: %+v", plan.Machines[0].Change)
		}
	}
}

func BenchmarkDecideWith10000Records(b *testing.B) {
	s := healthy(100)
	s.Policies = []*v1beta1.RemediationPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: v1beta1.RemediationPolicySpec{Pace: v1beta1.Pace{Retry: &v1beta1.Retry{Limit: 3}}}}}
	for i := range 10000 {
		name, at := fmt.Sprint("earlier-", i*7919%10000), metav1.NewTime(epoch.Add(time.Duration(i*4001%10000)*time.Second))
		s.Records = append(s.Records, &v1beta1.MachineRemediation{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1beta1.MachineRemediationSpec{
			MachineName: name, HealthCheck: "mhc", Policy: "p", Pool: v1beta1.PoolReference{Kind: "MachineDeployment", Name: "md"},
			Causes:    []v1beta1.Cause{{Reason: clusterv1.MachineHealthCheckUnhealthyNodeReason}},
			Steps:     []v1beta1.StepRecord{{Type: v1beta1.StepOwner, StartedAt: at, EndedAt: at, Result: v1beta1.StepMachineDeleted}},
			StartedAt: at, FinishedAt: at, Outcome: v1beta1.OutcomeReplaced,
		}})
	}
	for b.Loop() {
		if plan := Decide(s, Options{}, epoch.Add(24*time.Hour)); len(plan.Records) > 0 {
			b.Fatalf("it is not at rest: %+v", plan.Records[0])
		}
	}
}
