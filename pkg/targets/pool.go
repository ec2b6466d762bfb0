package targets

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
)

// inPlaceFields are those of a pool, or of its template, whose change makes no new Machine.
var inPlaceFields = []string{
	"replicas", "metadata", "deletion", "readinessGates", "taints", "minReadySeconds", "remediation", "machineNaming",
	"nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout", "remediationStrategy", "machineNamingStrategy", "rolloutStrategy", "rollout",
}

func (s *Snapshot) readPool(ctx context.Context, live client.Reader, ref v1beta1.PoolReference) Pool {
	object, err := s.read(ctx, live, ref.APIVersion, ref.Kind, ref.Name)
	switch {
	case apierrors.IsNotFound(err) || err == nil && object.GetDeletionTimestamp() != nil:
		return Pool{Known: true}
	// An owner may be of any kind, and we have rights on few.
	case apierrors.IsForbidden(err) || meta.IsNoMatchError(err):
		return Pool{}
	case err != nil:
		return Pool{Problem: fmt.Sprintf("%s %s cannot be read: %s", ref.Kind, ref.Name, text.Line(err.Error(), 300))}
	}
	pool := Pool{}
	_, pool.Paused = object.GetAnnotations()[clusterv1.PausedAnnotation]
	spec, _, _ := unstructured.NestedMap(object.Object, "spec")
	replicas, found, _ := unstructured.NestedInt64(spec, "replicas")
	if !found {
		return pool
	}
	rolloutAfter, _, _ := unstructured.NestedString(spec, "rollout", "after")
	pool.RolloutAfter, _ = time.Parse(time.RFC3339, rolloutAfter)
	// A control plane spreads its template over the whole spec.
	if template, found, _ := unstructured.NestedMap(spec, "template", "spec"); found {
		spec = template
	}
	delete(spec, "replicas")
	pool.Known, pool.Replicas, pool.WholeTemplate = true, int(replicas), digest(spec)
	for _, field := range inPlaceFields {
		for _, parent := range [][]string{{}, {"machineTemplate"}, {"machineTemplate", "spec"}} {
			unstructured.RemoveNestedField(spec, append(parent, field)...)
		}
	}
	pool.Template = digest(spec)
	return pool
}

func digest(spec map[string]any) string {
	// What was decoded from JSON can be encoded.
	encoded, _ := json.Marshal(spec)
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
