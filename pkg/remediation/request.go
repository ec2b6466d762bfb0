package remediation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// createRequest reports whether the request was made.
func (r *run) createRequest(ctx context.Context, plan *healthcheck.MachinePlan, record *v1beta1.MachineRemediation) bool {
	machine, start := plan.Machine, plan.Change.Start
	ref := start.Step.TemplateRef
	request, err := external.GenerateTemplate(&external.GenerateTemplateInput{
		Template:    start.Template.Object,
		TemplateRef: &corev1.ObjectReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name},
		Namespace:   machine.Namespace,
		Name:        machine.Name,
		ClusterName: machine.Spec.ClusterName,
		OwnerRef:    &metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Name: machine.Name, UID: machine.UID},
	})
	if err == nil {
		// A template that names a kind of its own must not turn our rights to another use.
		request.SetGroupVersionKind(ref.RequestKind())
		err = r.guarded(ctx, plan, func(ctx context.Context) error { return r.Client.Create(ctx, request) })
	}
	if err == nil {
		r.noteRequest(ctx, record, request.GetCreationTimestamp())
		return true
	}
	if !stale(err) {
		r.refuse(machine.UID, targets.Refusal{OfRequest: true, Message: fmt.Sprintf("the %s cannot be created: %s", ref.RequestKind().Kind, targets.Explain(err))})
	}
	return r.note(fmt.Errorf("creating the request for Machine %s: %w", machine.Name, err))
}

func (r *run) deleteRequest(ctx context.Context, request targets.Request) error {
	err := r.withdrawer().Delete(ctx, request.DeepCopy(), client.Preconditions{UID: ptr.To(request.GetUID())})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %s %s: %w", request.GetKind(), request.GetName(), err)
	}
	return nil
}
