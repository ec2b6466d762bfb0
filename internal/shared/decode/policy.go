package decode

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Policy is a RemediationPolicy with what typed decoding would hide.
type Policy struct {
	v1beta1.RemediationPolicy
	// Zeros are the paths in its spec that have 0 or an empty list, and so inherit no default.
	Zeros []string
}

// PolicyList returns an empty list that keeps those.
func PolicyList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(v1beta1.GroupVersion.WithKind("RemediationPolicyList"))
	return list
}

// ReadPolicy fails only on a field of another type than our CRD allows.
func ReadPolicy(object *unstructured.Unstructured) (*Policy, error) {
	object.SetManagedFields(nil)
	spec, _ := object.Object["spec"].(map[string]any)
	policy := &Policy{Zeros: Zeros(spec)}
	return policy, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy.RemediationPolicy)
}

// Zeros returns the paths in a spec that have 0 or an empty list.
func Zeros(spec map[string]any) (paths []string) {
	for path, value := range Fields(spec) {
		if list, isList := value.([]any); isList && len(list) == 0 || value == int64(0) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Fields returns the values of an object by their paths, like pace.retry.limit. A list is one value.
func Fields(object map[string]any) map[string]any {
	fields := map[string]any{}
	for name, value := range object {
		inner, isObject := value.(map[string]any)
		if !isObject {
			fields[name] = value
		}
		for path, value := range Fields(inner) {
			fields[name+"."+path] = value
		}
	}
	return fields
}

// AddTo puts it into a Snapshot that has a Fleet.
func (p *Policy) AddTo(snapshot *targets.Snapshot) {
	snapshot.Policies = append(snapshot.Policies, &p.RemediationPolicy)
	if len(p.Zeros) == 0 {
		return
	}
	if snapshot.Fleet.Zeros == nil {
		snapshot.Fleet.Zeros = map[string][]string{}
	}
	snapshot.Fleet.Zeros[p.Name] = p.Zeros
}
