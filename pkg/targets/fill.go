package targets

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// ErrStale means that the snapshot is behind the API server, and must be gathered again.
var ErrStale = errors.New("the snapshot is behind the API server")

// Fill reads from the management cluster what needs asks for, Nodes and slots aside. What cannot be
// read is noted in the snapshot, so that one broken provider holds only its own repairs.
func (s *Snapshot) Fill(ctx context.Context, live client.Reader, needs Needs) error {
	if s.Requests == nil {
		s.Requests = map[schema.GroupVersionKind]RequestList{}
	}
	if s.Templates == nil {
		s.Templates = map[v1beta1.TemplateReference]Template{}
	}
	if s.Pools == nil {
		s.Pools = map[v1beta1.PoolReference]Pool{}
	}
	var reads sync.WaitGroup
	readEach(&reads, s.Requests, needs.RequestKinds, func(kind schema.GroupVersionKind) RequestList { return s.readRequests(ctx, live, kind) })
	readEach(&reads, s.Templates, needs.Templates, func(ref v1beta1.TemplateReference) Template { return s.readTemplate(ctx, live, ref) })
	readEach(&reads, s.Pools, needs.Pools, func(ref v1beta1.PoolReference) Pool { return s.readPool(ctx, live, ref) })
	reads.Wait()
	// Last, so that a user's pause has the least time in which to go unseen.
	return s.verify(ctx, live, needs.Verify)
}

func readEach[K comparable, V any](reads *sync.WaitGroup, into map[K]V, keys []K, read func(K) V) {
	var mu sync.Mutex
	for _, key := range keys {
		reads.Go(func() {
			value := read(key)
			mu.Lock()
			defer mu.Unlock()
			into[key] = value
		})
	}
}

func (s *Snapshot) readRequests(ctx context.Context, live client.Reader, kind schema.GroupVersionKind) RequestList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := live.List(ctx, list, client.InNamespace(s.Key.Namespace))
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return RequestList{}
	}
	if err != nil {
		return RequestList{Problem: fmt.Sprintf("%s requests cannot be read: %s", kind.Kind, Explain(err)), Forbidden: apierrors.IsForbidden(err)}
	}
	requests := RequestList{Items: make(map[string]Request, len(list.Items))}
	for i := range list.Items {
		requests.Items[list.Items[i].GetName()] = Request{&list.Items[i]}
	}
	return requests
}

// read never leaves the snapshot's namespace: a tenant must not reach another's templates.
func (s *Snapshot) read(ctx context.Context, live client.Reader, apiVersion, kind, name string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	return object, live.Get(ctx, client.ObjectKey{Namespace: s.Key.Namespace, Name: name}, object)
}

func (s *Snapshot) readTemplate(ctx context.Context, live client.Reader, ref v1beta1.TemplateReference) Template {
	if ref.RequestKind().Kind == ref.Kind {
		return Template{Problem: fmt.Sprintf("%s is not a kind of template: name one that ends in Template", ref.Kind)}
	}
	object, err := s.read(ctx, live, ref.APIVersion, ref.Kind, ref.Name)
	switch {
	case apierrors.IsNotFound(err) || err == nil && object.GetNamespace() != s.Key.Namespace:
		return Template{Problem: fmt.Sprintf("%s %s does not exist in namespace %s: create it, or correct templateRef", ref.Kind, ref.Name, s.Key.Namespace)}
	case err != nil:
		return Template{Problem: fmt.Sprintf("%s %s cannot be read: %s", ref.Kind, ref.Name, Explain(err))}
	}
	return Template{Object: object}
}

// Explain words an API error about a template or a request, with its remedy where one is known.
func Explain(err error) string {
	message := text.Line(err.Error(), 300)
	switch {
	case meta.IsNoMatchError(err):
		return message + "; install the provider, or correct templateRef"
	case apierrors.IsForbidden(err):
		return message + "; rights on a remediation kind come from a ClusterRole labelled healthcheck.cluster.x-k8s.io/aggregate-to-manager=true"
	}
	return message
}
