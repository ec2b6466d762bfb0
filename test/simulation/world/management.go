package world

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// The operator's client gives up on a call after this long.
const callTimeout = 15 * time.Second

// managementClient is the operator's way to the management cluster. It has only the methods that the operator uses.
type managementClient struct {
	client.WithWatch
	fleet    *Fleet
	instance string
}

// Client returns an instance's client of the management cluster, whose calls meet the faults.
func (f *Fleet) Client(instance string) client.WithWatch {
	return managementClient{fleet: f, instance: instance}
}

// call serves a request from the Store that has the object.
func (c managementClient) call(ctx context.Context, verb string, object runtime.Object, key client.ObjectKey, serve func(Call, *Store) error) error {
	call := Call{verb, KindOf(object), key.Name, time.Now()}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.fleet.In(key.Namespace).call(ctx, c.instance, call, func() error { return serve(call, c.stores(call, key.Namespace)[0]) })
}

func (c managementClient) stores(call Call, namespace string) (stores []*Store) {
	if call.Kind == FleetKind {
		return []*Store{c.fleet.Policies}
	}
	for _, w := range c.fleet.Worlds {
		if namespace == "" || namespace == w.Namespace {
			stores = append(stores, w.Management)
		}
	}
	return stores
}

func notFound(kind, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: kind}, name)
}

func conflict(call Call) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: call.Kind}, call.Name, errors.New("the object has been modified"))
}

// copyAs returns a copy of a stored object in the form of an example: typed, unstructured, or only its metadata.
func copyAs(example runtime.Object, stored client.Object) runtime.Object {
	switch example.(type) {
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return meta.AsPartialObjectMetadata(stored).DeepCopy()
	case runtime.Unstructured:
		if _, is := stored.(runtime.Unstructured); !is {
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
			utilruntime.Must(err)
			converted := &unstructured.Unstructured{Object: content}
			converted.SetGroupVersionKind(example.GetObjectKind().GroupVersionKind().GroupVersion().WithKind(KindOf(stored)))
			return converted
		}
	}
	return stored.DeepCopyObject()
}

func answer(into client.Object, stored client.Object) {
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(copyAs(into, stored)).Elem())
}

func (c managementClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return c.call(ctx, "get", into, key, func(call Call, store *Store) error {
		stored := store.Get(call.Kind, key.Name)
		if stored == nil {
			return notFound(call.Kind, key.Name)
		}
		answer(into, stored)
		return nil
	})
}

func (c managementClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{}).ApplyOptions(options)
	return c.call(ctx, "list", list, client.ObjectKey{Namespace: asked.Namespace}, func(call Call, first *Store) error {
		var items []runtime.Object
		for _, store := range c.stores(call, asked.Namespace) {
			for _, stored := range store.All(call.Kind) {
				if asked.LabelSelector == nil || asked.LabelSelector.Matches(labels.Set(stored.GetLabels())) {
					items = append(items, copyAs(list, stored))
				}
			}
		}
		list.SetResourceVersion(strconv.Itoa(*first.version))
		return meta.SetList(list, items)
	})
}

func (c managementClient) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	asked, events := (&client.ListOptions{}).ApplyOptions(options), newStream()
	raw := asked.AsListOptions()
	if raw.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("this server does not stream lists")
	}
	err := c.call(ctx, "watch", list, client.ObjectKey{Namespace: asked.Namespace}, func(call Call, _ *Store) error {
		for _, store := range c.stores(call, asked.Namespace) {
			store.watch(events, call.Kind, raw.ResourceVersion, func(stored client.Object) runtime.Object { return copyAs(list, stored) })
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return events, nil
}

func (c managementClient) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	return c.call(ctx, "create", object, client.ObjectKeyFromObject(object), func(call Call, store *Store) error {
		if store.Get(call.Kind, call.Name) != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{Resource: call.Kind}, call.Name)
		}
		created := object.DeepCopyObject().(client.Object)
		c.write(call, store, nil, created)
		answer(object, created)
		return nil
	})
}

func (c managementClient) write(call Call, store *Store, before, after client.Object) {
	if store.put(after); call.Kind == FleetKind {
		c.fleet.noteCounts(c.instance, before.(*v1beta1.FleetRemediationPolicy), after.(*v1beta1.FleetRemediationPolicy))
		return
	}
	store.world.OnWrite(call, before, after)
	if before == nil && strings.HasSuffix(call.Kind, "Remediation") && call.Kind != RecordKind {
		store.world.noteRequest(after)
	}
}

func (c managementClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	return c.call(ctx, "delete", object, client.ObjectKeyFromObject(object), func(call Call, store *Store) error {
		stored := store.Get(call.Kind, call.Name)
		if stored == nil {
			return notFound(call.Kind, call.Name)
		}
		if want := (&client.DeleteOptions{}).ApplyOptions(options).Preconditions; want != nil &&
			(ptr.Deref(want.UID, stored.GetUID()) != stored.GetUID() || ptr.Deref(want.ResourceVersion, stored.GetResourceVersion()) != stored.GetResourceVersion()) {
			return conflict(call)
		}
		store.remove(call.Kind, call.Name)
		store.world.OnWrite(call, stored, nil)
		store.world.noteWithdrawal(stored)
		return nil
	})
}

func (c managementClient) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	body, err := patch.Data(object)
	if err != nil {
		return err
	}
	return c.update(ctx, object, func(stored []byte) ([]byte, error) {
		if patch.Type() == types.MergePatchType {
			return jsonpatch.MergePatch(stored, body)
		}
		operations, err := jsonpatch.DecodePatch(body)
		if err != nil {
			return nil, err
		}
		return operations.Apply(stored)
	})
}

func (c managementClient) update(ctx context.Context, object client.Object, apply func(stored []byte) ([]byte, error)) error {
	return c.call(ctx, "patch", object, client.ObjectKeyFromObject(object), func(call Call, store *Store) error {
		stored := store.Get(call.Kind, call.Name)
		if stored == nil {
			return notFound(call.Kind, call.Name)
		}
		before, err := json.Marshal(stored)
		utilruntime.Must(err)
		after, err := apply(before)
		if err != nil {
			return apierrors.NewBadRequest(err.Error())
		}
		written := reflect.New(reflect.TypeOf(stored).Elem()).Interface().(client.Object)
		if utilruntime.Must(json.Unmarshal(after, written)); written.GetResourceVersion() != stored.GetResourceVersion() {
			return conflict(call)
		}
		if record, is := written.(*v1beta1.MachineRemediation); is && !equality.Semantic.DeepEqual(record.Spec, stored.(*v1beta1.MachineRemediation).Spec) {
			record.Generation++
		}
		if equality.Semantic.DeepEqual(written, stored) && call.Kind != FleetKind {
			// A write that changes nothing makes no new version.
			store.world.OnWrite(call, stored, written)
		} else {
			c.write(call, store, stored, written)
		}
		answer(object, written)
		return nil
	})
}

func (c managementClient) Status() client.SubResourceWriter { return statusWriter{client: c} }

type statusWriter struct {
	client.SubResourceWriter
	client managementClient
}

func (s statusWriter) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	return s.client.Patch(ctx, object, patch)
}

func (s statusWriter) Update(ctx context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.client.update(ctx, object, func([]byte) ([]byte, error) { return json.Marshal(object) })
}
