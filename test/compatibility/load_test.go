package compatibility

import (
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// A recorded file has these in place of its namespace and its Cluster's UID.
const (
	anyNamespace  = "NAMESPACE"
	anyClusterUID = "CLUSTER-UID"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// load restores the objects that a release stored, as if that had been a moment ago: the file's first
// timestamp is when it was recorded. Only times, UIDs and the namespace change.
func load(w *rig.World, r release, name string) []*unstructured.Unstructured {
	w.Helper()
	text := read(w.T, r.path("objects", name+".yaml"))
	parse := func(s string) time.Time {
		parsed, err := time.Parse(time.RFC3339, s)
		w.Must(err)
		return parsed
	}
	age := w.Now().Truncate(time.Second).Sub(parse(timestamp.FindString(text)))
	text = timestamp.ReplaceAllStringFunc(text, func(s string) string { return parse(s).Add(age).Format(time.RFC3339) })
	cluster := &clusterv1.Cluster{}
	w.Must(w.Management.Get(w.Context(), w.Key, cluster))
	text = strings.NewReplacer(anyNamespace, w.Key.Namespace, anyClusterUID, string(cluster.UID)).Replace(text)

	var stored []*unstructured.Unstructured
	for i := 0; ; i++ {
		// Each object comes before those that name its UID.
		objects, err := sandbox.Decode(text)
		if w.Must(err); i == len(objects) {
			return stored
		}
		created := create(w, objects[i])
		text, stored = strings.ReplaceAll(text, string(objects[i].GetUID()), string(created.GetUID())), append(stored, objects[i])
	}
}

func create(w *rig.World, stored *unstructured.Unstructured) *unstructured.Unstructured {
	w.Helper()
	object, server := stored.DeepCopy(), w.Management
	object.SetUID("")
	if object.GetKind() == "Node" {
		server = w.Workload
	}
	w.Must(server.Create(w.Context(), object, client.FieldValidation("Strict")))
	if status, found := stored.Object["status"]; found {
		object.Object["status"] = status
		w.Must(server.Status().Update(w.Context(), object, client.FieldOwner("mhc-manager"), client.FieldValidation("Strict")))
	}
	return object
}
