// Package render is the last stage. It turns a finished plan into conditions, events and the plugin's text, and decides nothing.
package render

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck/internal/record"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	// maxListed bounds each list in a message.
	maxListed = 10
	// The API allows a condition's message 32,768 characters, and a deprecated one's 10,240.
	maxMessage        = 32000
	maxV1Beta1Message = 10240
	maxLine           = 900
)

// Event is a Kubernetes event.
type Event struct {
	Warning         bool
	Reason, Message string
}

// mergeV1Beta1 returns a deprecated condition as it is to be stored, and whether that is a change.
func mergeV1Beta1(stored *clusterv1.Condition, desired clusterv1.Condition, now time.Time) (merged clusterv1.Condition, changed bool) {
	desired.Message = text.Cut(desired.Message, maxV1Beta1Message)
	if stored != nil && stored.Status == desired.Status {
		desired.LastTransitionTime = stored.LastTransitionTime
		return desired, desired != *stored
	}
	desired.LastTransitionTime = record.Stamp(now)
	return desired, true
}

// ClusterReference returns the owner reference of the objects that go with a Cluster.
func ClusterReference(cluster *clusterv1.Cluster) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID}
}

// Record returns a record as the object to write.
func Record(snapshot *targets.Snapshot, r *record.Record) *v1beta1.MachineRemediation {
	object := r.Stored.DeepCopy()
	if object == nil {
		object = &v1beta1.MachineRemediation{ObjectMeta: metav1.ObjectMeta{
			Namespace: snapshot.Key.Namespace, Name: r.Name,
			Labels: map[string]string{clusterv1.ClusterNameLabel: snapshot.Key.Name},
		}}
	}
	// `clusterctl move` follows the owner reference; one to the Machine would end the record with it. A restore drops it.
	if len(object.OwnerReferences) == 0 && snapshot.Cluster != nil {
		object.OwnerReferences = []metav1.OwnerReference{ClusterReference(snapshot.Cluster)}
	}
	if delete(object.Labels, v1beta1.UnderWayLabel); r.Open() {
		metav1.SetMetaDataLabel(&object.ObjectMeta, v1beta1.UnderWayLabel, "true")
	}
	r.DeepCopyInto(&object.Spec)
	stored.Refresh(object)
	return object
}
