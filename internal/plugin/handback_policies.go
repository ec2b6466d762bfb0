package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
)

// correctPolicies has each policy say that it is not enforced, where no instance runs that would keep its status true.
func correctPolicies(ctx context.Context, mgmt *management, clusters []*cluster, report *handbackReport) (errs error) {
	policies, kept := map[types.UID]*v1beta1.RemediationPolicy{}, sets.New[string]()
	for _, c := range clusters {
		for _, policy := range c.Policies {
			policies[policy.UID] = policy
		}
		if mgmt.cluster != "" || slices.ContainsFunc(c.HealthChecks, func(mhc *clusterv1.MachineHealthCheck) bool { return mgmt.controllerOf(mhc).Liveness == running }) {
			kept.Insert(c.Key.Namespace)
		}
	}
	correct := func(policy client.Object, conditions *[]metav1.Condition, name string) {
		if !meta.IsStatusConditionTrue(*conditions, v1beta1.PolicyEnforcedCondition) {
			return
		}
		meta.SetStatusCondition(conditions, metav1.Condition{
			Type: v1beta1.PolicyEnforcedCondition, Status: metav1.ConditionFalse, Reason: v1beta1.NotClaimedReason, ObservedGeneration: policy.GetGeneration(),
			Message: "Handed back to the built-in controller, which ignores policies",
		})
		if err := mgmt.client.Status().Update(ctx, policy); err != nil {
			errs = errors.Join(errs, fmt.Errorf("correcting the status of policy %s failed, so run this again: %w", name, err))
		} else {
			report.Policies = append(report.Policies, name)
		}
	}
	for _, policy := range policies {
		if corrected := policy.DeepCopy(); !kept.Has(policy.Namespace) {
			corrected.Status = v1beta1.RemediationPolicyStatus{ObservedGeneration: policy.Generation, Conditions: corrected.Status.Conditions}
			correct(corrected, &corrected.Status.Conditions, policy.Namespace+"/"+policy.Name)
		}
	}
	if mgmt.namespace == "" && len(kept) == 0 && len(clusters) > 0 {
		for _, policy := range copies(clusters[0].FleetPolicies()) {
			// The starts go on counting, should the operator come back.
			policy.Status = v1beta1.FleetRemediationPolicyStatus{ObservedGeneration: policy.Generation, Conditions: policy.Status.Conditions, Starts: policy.Status.Starts}
			correct(policy, &policy.Status.Conditions, rpol.FleetPrefix+policy.Name)
		}
	}
	slices.Sort(report.Policies)
	return errs
}
