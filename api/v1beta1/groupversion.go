// Package v1beta1 holds the kinds of group healthcheck.cluster.x-k8s.io, and the
// names of the conditions and annotations that mhc-manager adds to Cluster API's.
//
// +kubebuilder:object:generate=true
// +groupName=healthcheck.cluster.x-k8s.io
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "healthcheck.cluster.x-k8s.io", Version: "v1beta1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&RemediationPolicy{}, &RemediationPolicyList{},
		&FleetRemediationPolicy{}, &FleetRemediationPolicyList{},
		&MachineRemediation{}, &MachineRemediationList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
