package record

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/instant"
	"github.com/mhc-manager/mhc-manager/internal/shared/stored"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// RestoreTime is how long the objects of a restore may take to come.
const RestoreTime = 10 * time.Minute

// Load returns a Cluster's records, the oldest first, with what a move or the resume annotation has changed. machineNamed returns
// nil for a name that no Machine has. Records that a restore has brought before their Machines are left out until awaited.
func Load(snapshot *targets.Snapshot, machineNamed func(string) *clusterv1.Machine, now time.Time) (records []*Record, awaited time.Time) {
	cluster := snapshot.Cluster
	records, all := make([]*Record, 0, len(snapshot.Records)), make([]Record, len(snapshot.Records))
	for i, object := range oldestFirst(snapshot.Records) {
		r, ownerless := &all[i], len(object.OwnerReferences) == 0
		r.MachineRemediationSpec, r.Name, r.Stored = stored.Spec(object), object.Name, object
		spec := &r.MachineRemediationSpec
		if len(spec.Steps) == 0 || len(spec.Causes) == 0 || ofEarlierCluster(object, cluster) || cluster == nil && ownerless {
			continue
		}
		// A move keeps names and changes UIDs. Otherwise a new UID is a new Machine, which inherits nothing.
		moved, machine := cluster != nil && spec.ClusterUID != cluster.UID, machineNamed(spec.MachineName)
		wasDeleted := spec.Outcome == v1beta1.OutcomeReplaced || spec.Steps[len(spec.Steps)-1].Result == v1beta1.StepMachineDeleted
		if moved && ownerless && (machine == nil && !wasDeleted || spec.Outcome == "" && spec.Replacement != "" && machineNamed(spec.Replacement) == nil) {
			if until := instant.Latest(object.CreationTimestamp.Time, cluster.CreationTimestamp.Time).Add(RestoreTime); now.Before(until) {
				awaited = instant.Earliest(awaited, until)
				continue
			}
		}
		r.Moved, r.HasMachine = moved, machine != nil && (machine.UID == spec.MachineUID || moved && (!wasDeleted || !machine.DeletionTimestamp.IsZero()))
		if moved {
			r = r.With(func(r *Record) {
				if r.ClusterUID = cluster.UID; r.HasMachine {
					r.MachineUID = machine.UID
				}
			})
		}
		if metav1.HasAnnotation(object.ObjectMeta, v1beta1.ResumeAnnotation) && (r.Relapse != nil && !r.Lifted() || r.GaveUp()) {
			r = r.WithLift(now)
		}
		records = append(records, r)
	}
	return records, awaited
}

// oldestFirst sorts keys that lie side by side, which in a long history is over twice as fast as following pointers.
func oldestFirst(objects []*v1beta1.MachineRemediation) []*v1beta1.MachineRemediation {
	type key struct {
		started int64
		object  *v1beta1.MachineRemediation
	}
	keys, sorted := make([]key, len(objects)), make([]*v1beta1.MachineRemediation, len(objects))
	for i, object := range objects {
		keys[i] = key{object.Spec.StartedAt.UnixMicro(), object}
	}
	slices.SortFunc(keys, func(a, b key) int {
		if a.started != b.started {
			return cmp.Compare(a.started, b.started)
		}
		return cmp.Or(cmp.Compare(len(a.object.Name), len(b.object.Name)), cmp.Compare(a.object.Name, b.object.Name))
	})
	for i := range keys {
		sorted[i] = keys[i].object
	}
	return sorted
}

// ofEarlierCluster finds a record that only waits for the garbage collector.
func ofEarlierCluster(object *v1beta1.MachineRemediation, cluster *clusterv1.Cluster) bool {
	return cluster != nil && slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Cluster" && owner.UID != cluster.UID
	})
}

// ByMachine takes records, the oldest first, and returns each Machine's open one, else its newest.
func ByMachine(records []*Record) map[string]*Record {
	current := map[string]*Record{}
	for _, r := range records {
		if r.HasMachine && !current[r.MachineName].Open() {
			current[r.MachineName] = r
		}
	}
	return current
}

// NextName names a record after its Machine, so that writing it twice fails instead of counting twice.
func NextName(machine *clusterv1.Machine, existing []*v1beta1.MachineRemediation) string {
	digest := sha256.Sum256([]byte(machine.UID))
	stem := fmt.Sprintf("%s-%x-", strings.TrimRight(machine.Name[:min(len(machine.Name), 200)], "-."), digest[:3])
	number := 1
	for _, other := range existing {
		if rest, found := strings.CutPrefix(other.Name, stem); found {
			if n, err := strconv.Atoi(rest); err == nil {
				number = max(number, n+1)
			}
		}
	}
	return fmt.Sprint(stem, number)
}
