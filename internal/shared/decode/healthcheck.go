// Package decode reads what our Go types would lose: the MachineHealthChecks of a newer Cluster API, and a policy's zeros.
package decode

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// HealthCheck is a MachineHealthCheck with what typed decoding would hide.
type HealthCheck struct {
	clusterv1.MachineHealthCheck
	Expressions []targets.Expression
	// UnknownFields are the fields of its spec that this release does not implement.
	UnknownFields []string
}

// HealthCheckList returns an empty list that keeps unknown fields.
func HealthCheckList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("MachineHealthCheckList"))
	return list
}

// ReadHealthCheck never fails: one unreadable object must not stop the cache of all. A cache that is filled from a list reads each object twice.
func ReadHealthCheck(object *unstructured.Unstructured) *HealthCheck {
	mhc := &HealthCheck{}
	object.SetManagedFields(nil)
	path := []string{"spec", "checks", "unhealthyExpressions"}
	if entries, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...); found {
		unstructured.RemoveNestedField(object.Object, path...)
		// This fails only where the path has no map, and it has just had one.
		defer func() { _ = unstructured.SetNestedField(object.Object, entries, path...) }()
		var checks struct {
			Expressions []targets.Expression `json:"unhealthyExpressions"`
		}
		mhc.convert(map[string]any{path[2]: entries}, &checks, "spec.checks.")
		mhc.Expressions = checks.Expressions
	}
	if !mhc.convert(object.Object, &mhc.MachineHealthCheck, "") {
		mhc.Namespace, mhc.Name, mhc.UID, mhc.ResourceVersion = object.GetNamespace(), object.GetName(), object.GetUID(), object.GetResourceVersion()
		mhc.Spec.ClusterName, _, _ = unstructured.NestedString(object.Object, "spec", "clusterName")
	}
	return mhc
}

// convert notes the unknown fields of a part that is found at a path, and reports whether all others were read.
func (mhc *HealthCheck) convert(part map[string]any, into any, at string) bool {
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(part, into, true)
	strict, onlyUnknown := runtime.AsStrictDecodingError(err)
	if onlyUnknown {
		for _, unknown := range strict.Errors() {
			if _, path, _ := strings.Cut(unknown.Error(), `"`); strings.HasPrefix(at+path, "spec.") {
				mhc.UnknownFields = append(mhc.UnknownFields, text.Line(at+strings.TrimSuffix(path, `"`), 100))
			}
		}
	} else if err != nil {
		mhc.UnknownFields = append(mhc.UnknownFields, "a field of another type ("+text.Line(err.Error(), 100)+")")
	}
	return err == nil || onlyUnknown
}

// AddTo puts it into a Snapshot.
func (mhc *HealthCheck) AddTo(snapshot *targets.Snapshot) {
	snapshot.HealthChecks = append(snapshot.HealthChecks, &mhc.MachineHealthCheck)
	if len(mhc.Expressions) == 0 {
		return
	}
	if snapshot.Expressions == nil {
		snapshot.Expressions = map[string][]targets.Expression{}
	}
	snapshot.Expressions[mhc.Name] = mhc.Expressions
}
