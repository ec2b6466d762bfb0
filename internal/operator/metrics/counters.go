package metrics

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
)

// startCounters has a Cluster's counters at 0 before its first repair, which increase() would miss. One that never has trouble needs none.
func (m *Metrics) startCounters(key types.NamespacedName) {
	for _, cause := range []string{
		clusterv1.MachineHealthCheckHasRemediateAnnotationReason, clusterv1.MachineHealthCheckUnhealthyMachineReason, clusterv1.MachineHealthCheckNodeDeletedReason,
		clusterv1.MachineHealthCheckNodeStartupTimeoutReason, clusterv1.MachineHealthCheckUnhealthyNodeReason,
	} {
		for _, action := range []v1beta1.StepType{v1beta1.StepOwner, v1beta1.StepExternal} {
			m.steps.WithLabelValues(key.Namespace, key.Name, cause, string(action))
			for _, outcome := range []v1beta1.Outcome{v1beta1.OutcomeRecovered, v1beta1.OutcomeReplaced, v1beta1.OutcomeWithdrawn, v1beta1.OutcomeGaveUp} {
				m.repairs.WithLabelValues(key.Namespace, key.Name, cause, string(action), string(outcome))
			}
		}
	}
}

// Count adds what a pass has done.
func (m *Metrics) Count(key types.NamespacedName, result remediation.Result) {
	for _, machine := range result.Written {
		if start := machine.Change.Start; start != nil {
			m.steps.WithLabelValues(key.Namespace, key.Name, string(machine.Causes[0].Reason), string(start.Step.Type)).Inc()
			if machine.PolicyRule != "" {
				m.ruleSteps.WithLabelValues(key.Namespace, key.Name, machine.PolicyRule, string(start.Step.Type)).Inc()
			}
			if !start.Due.IsZero() {
				m.delay.Observe(result.WrittenAt[machine.Machine.UID].Sub(start.Due).Seconds())
			}
		}
	}
	for _, record := range result.Finished {
		spec := record.Spec
		m.repairs.WithLabelValues(key.Namespace, key.Name, string(spec.Causes[0].Reason), string(spec.Steps[len(spec.Steps)-1].Type), string(spec.Outcome)).Inc()
		if spec.Outcome == v1beta1.OutcomeRecovered || spec.ReplacementHealthy {
			m.recovery.Observe(cmp.Or(spec.HealthySince.Time, spec.FinishedAt.Time).Sub(spec.UnhealthySince.Time).Seconds())
		}
	}
}

// CountDryAction adds something that a dry run would have done.
func (m *Metrics) CountDryAction(key types.NamespacedName, action string) {
	m.dryActions.WithLabelValues(key.Namespace, key.Name, action).Inc()
}

// CountDryAgreement adds a repair that both controllers begin alike.
func (m *Metrics) CountDryAgreement(key types.NamespacedName) {
	m.dryAgreements.WithLabelValues(key.Namespace, key.Name).Inc()
}

// CountDryDifference adds a disagreement with the built-in controller.
func (m *Metrics) CountDryDifference(key types.NamespacedName, difference string) {
	m.dryDifferences.WithLabelValues(key.Namespace, key.Name, difference).Inc()
}
