package rig

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
)

// What the API server does with another controller's write to a check's status.
const (
	Accepted = "accepted"
	Refused  = "refused"
	Ignored  = "ignored"
)

// Kubectl runs kubectl against the management cluster, and returns what it printed.
func (w *World) Kubectl(args ...string) string {
	w.Helper()
	output, err := w.Box.Management.Kubectl(w.Context(), args...)
	w.Must(err)
	return output
}

// AllowLeases lets the operator of one namespace keep its Lease in the World's, which the admission policy does not look at.
func (w *World) AllowLeases(operatorNamespace string) {
	w.Helper()
	w.Kubectl("create", "role", "leases", "-n", w.Key.Namespace, "--verb=get,create,update", "--resource=leases")
	w.Kubectl("create", "rolebinding", "leases", "-n", w.Key.Namespace, "--role=leases", "--serviceaccount="+operatorNamespace+":mhc-manager")
}

// Admission tries such a write in a dry run.
func (w *World) Admission(check string) string {
	probe := w.GetCheck(check)
	if err := w.Management.Status().Patch(w.Context(), probe, client.RawPatch(types.MergePatchType, []byte(`{"status":{"currentHealthy":99}}`)), client.DryRunAll); err != nil {
		return Refused
	} else if ptr.Deref(probe.Status.CurrentHealthy, 0) == 99 {
		return Accepted
	}
	return Ignored
}

// WantAdmission waits until Admission gives an answer.
func (w *World) WantAdmission(check, want string) {
	w.Helper()
	w.Await(func() error {
		got := w.Admission(check)
		return Require(got == want, "a foreign write is %s, not %s", got, want)
	})
}

// Nudge has the built-in controller make a pass over a check.
func (w *World) Nudge(check string) {
	w.Helper()
	w.Annotate(Check, check, "nudge", w.Now().String())
}

// WantClaim waits until checks are claimed by an instance, or with "" by none.
func (w *World) WantClaim(instance string, checks ...string) {
	w.Helper()
	for _, name := range checks {
		w.Await(func() error {
			got := claim.Of(w.GetCheck(name)).Instance
			return Require(got == instance, "%s is claimed by %q, not %q", name, got, instance)
		})
	}
}

// WantTerms waits until a check's claim has all the words.
func (w *World) WantTerms(check string, words ...string) {
	w.Helper()
	w.Await(func() error {
		paused := meta.FindStatusCondition(w.GetCheck(check).Status.Conditions, clusterv1.PausedCondition)
		return Contains(ptr.Deref(paused, metav1.Condition{}).Message, words...)
	})
}
