package world

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The kinds of request. Each has the templates soft and hard.
const (
	HCloud = "HCloudRemediation"
	Metal3 = "Metal3Remediation"
)

const providerAPIVersion = "infrastructure.cluster.x-k8s.io/v1beta1"

// Remediator is how the controller of a kind of request behaves.
type Remediator string

// The remediators. All but the first two reboot the host, and look again after remediatorPatience.
const (
	NeverAnswers Remediator = "never answers"
	Skips        Remediator = "skips the host on purpose"
	Reboots      Remediator = "reboots"
	// DeletesRequest does so as soon as it has acted.
	DeletesRequest Remediator = "reboots, and deletes the request"
	// KeepsRequest has a finalizer on it while the host is down, as Metal3 does.
	KeepsRequest Remediator = "reboots, and keeps the request while the host is off"
	GivesUp      Remediator = "reboots, and gives up"
	// MarksMachine is Hetzner's way to give up.
	MarksMachine Remediator = "reboots, and marks the Machine"
)

const remediatorPatience = 4 * time.Minute

// Request is a remediation request, and what became of it.
type Request struct {
	Host           *Host
	Kind, Template string
	Made           time.Time
	// Withdrawn is when the operator deleted it, and Done when its remediator gave up. Either may be zero.
	Withdrawn, Done time.Time

	started time.Time
}

// Exists reports whether a request is still stored.
func (w *World) Exists(r *Request) bool {
	return w.Management.Get(r.Kind, r.Host.Name) != nil && w.lastRequest(r.Kind, r.Host.Name) == r
}

func (w *World) lastRequest(kind, name string) *Request {
	for _, r := range slices.Backward(w.Requests) {
		if r.Kind == kind && r.Host.Name == name {
			return r
		}
	}
	return nil
}

func (w *World) noteRequest(object client.Object) {
	w.Requests = append(w.Requests, &Request{
		Host: w.Host(object.GetName()), Kind: KindOf(object), Template: object.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation], Made: time.Now(),
	})
}

func (w *World) noteWithdrawal(object client.Object) {
	if r := w.lastRequest(KindOf(object), object.GetName()); r != nil && r.Withdrawn.IsZero() {
		r.Withdrawn = time.Now()
	}
}

func (w *World) createTemplates() {
	for _, kind := range []string{HCloud, Metal3} {
		for _, name := range []string{"soft", "hard"} {
			if w.Management.Get(kind+"Template", name) == nil {
				w.Management.put(&unstructured.Unstructured{Object: map[string]any{
					"apiVersion": providerAPIVersion, "kind": kind + "Template", "metadata": map[string]any{"name": name},
					"spec": map[string]any{"template": map[string]any{"spec": map[string]any{}}},
				}})
			}
		}
	}
}

func (w *World) runRemediators() {
	for _, kind := range []string{HCloud, Metal3} {
		for _, object := range w.Management.All(kind) {
			w.remediate(w.lastRequest(kind, object.GetName()), object, w.Setup.Remediators[kind])
		}
	}
}

func (w *World) remediate(r *Request, object client.Object, remediator Remediator) {
	h := r.Host
	finish := func(phase string) {
		w.Tell("%s: its %s has the phase %q", h.Name, r.Kind, phase)
		r.Done = time.Now()
		edit(w.Management, r.Kind, h.Name, func(request *unstructured.Unstructured) { request.Object["status"] = map[string]any{"phase": phase} })
	}
	switch {
	case object.GetDeletionTimestamp() != nil:
		if w.audible(h) || !h.Deleted.IsZero() {
			w.Management.setFinalizers(r.Kind, h.Name)
		}
	case remediator == NeverAnswers || !r.Done.IsZero():
	case remediator == Skips:
		finish("Failed")
	case r.started.IsZero():
		r.started = time.Now()
		w.reboot(h)
		w.After(remediatorPatience, w.changed)
		switch remediator {
		case KeepsRequest:
			w.Management.setFinalizers(r.Kind, h.Name, "example.com/power")
		case DeletesRequest:
			w.Management.remove(r.Kind, h.Name)
		default:
		}
	case time.Since(r.started) < remediatorPatience || h.Ready().Last().Status == corev1.ConditionTrue:
	case remediator == GivesUp:
		finish("Deleting machine")
	case remediator == MarksMachine:
		finish("Deleting machine")
		w.editMachine(h, func(m *clusterv1.Machine) {
			setCondition(&m.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition, metav1.ConditionFalse, "WaitingForRemediation")
		})
	}
}
