package rig

import (
	"cmp"
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// A fleet policy has no namespace, so each test has its own by a name that no other uses.

// Enrol gives the Cluster the label by which a fleet policy of FleetPolicy selects it.
func (w *World) Enrol(policy string) {
	w.Helper()
	w.Edit(Cluster, w.Key.Name, "metadata: {labels: {"+policy+": member}}")
}

// FleetPolicy enrols the Cluster and creates a FleetRemediationPolicy, with parts of YAML merged into its spec.
func (w *World) FleetPolicy(name string, parts ...string) {
	w.Helper()
	w.Enrol(name)
	policy := w.Object(Fleet, name)
	policy.Object["spec"] = json.RawMessage(w.merged("clusterSelector: {matchLabels: {"+name+": member}}", parts))
	w.Must(w.Management.Create(w.Context(), policy))
	w.Cleanup(func() { _ = w.Management.Delete(context.Background(), w.Object(Fleet, name)) })
}

// WantFleet waits for a fleet policy's PolicyEnforced, and for a status that is as wanted, unless that is nil.
func (w *World) WantFleet(name, state string, wanted func(v1beta1.FleetRemediationPolicyStatus) bool) v1beta1.FleetRemediationPolicyStatus {
	w.Helper()
	var policy v1beta1.FleetRemediationPolicy
	w.Await(func() error {
		policy = v1beta1.FleetRemediationPolicy{}
		return cmp.Or(w.Management.Get(w.Context(), client.ObjectKey{Name: name}, &policy),
			hasCondition(policy.Status.Conditions, v1beta1.PolicyEnforcedCondition, state),
			Require(wanted == nil || wanted(policy.Status), "the status is %+v", policy.Status))
	})
	return policy.Status
}
