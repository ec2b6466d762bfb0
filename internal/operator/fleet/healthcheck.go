package fleet

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// HealthCheck is a MachineHealthCheck with what typed decoding would hide.
type HealthCheck struct {
	clusterv1.MachineHealthCheck
	// UnknownFields are the fields of its spec that this release does not implement.
	UnknownFields []string
}

// HealthCheckList returns an empty list that keeps unknown fields.
func HealthCheckList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineHealthCheckList"))
	return list
}

// DecodeHealthCheck never fails: one unreadable object must not stop the cache of all.
func DecodeHealthCheck(object *unstructured.Unstructured) *HealthCheck {
	mhc := &HealthCheck{}
	object.SetManagedFields(nil)
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &mhc.MachineHealthCheck, true)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		for _, unknown := range strict.Errors() {
			if _, path, _ := strings.Cut(unknown.Error(), `"`); strings.HasPrefix(path, "spec.") {
				mhc.UnknownFields = append(mhc.UnknownFields, text.Line(strings.TrimSuffix(path, `"`), 100))
			}
		}
	} else if err != nil {
		mhc.Namespace, mhc.Name, mhc.UID, mhc.ResourceVersion = object.GetNamespace(), object.GetName(), object.GetUID(), object.GetResourceVersion()
		mhc.Spec.ClusterName, _, _ = unstructured.NestedString(object.Object, "spec", "clusterName")
		mhc.UnknownFields = []string{"a field of another type (" + text.Line(err.Error(), 100) + ")"}
	}
	return mhc
}

func decodeInInformer(object any) (any, error) {
	if raw, ok := object.(*unstructured.Unstructured); ok {
		return DecodeHealthCheck(raw), nil
	}
	return object, nil
}
