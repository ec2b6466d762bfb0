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
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// RestoreTime is how long the objects of a restore may take to come.
const RestoreTime = 10 * time.Minute

// Load returns a Cluster's records, the oldest first, with what a move or the resume annotation
// has changed. machineNamed returns nil for a name that no Machine has.
func Load(snapshot *targets.Snapshot, machineNamed func(string) *clusterv1.Machine, now time.Time) []*Record {
	cluster := snapshot.Cluster
	var records []*Record
	for _, stored := range snapshot.Records {
		if len(stored.Spec.Steps) == 0 || len(stored.Spec.Causes) == 0 || ofEarlierCluster(stored, cluster) {
			continue
		}
		// A move keeps names and changes UIDs. Otherwise a new UID is a new Machine, which inherits nothing.
		moved, machine := cluster != nil && stored.Spec.ClusterUID != cluster.UID, machineNamed(stored.Spec.MachineName)
		r := &Record{MachineRemediationSpec: stored.Spec, Name: stored.Name, Stored: stored, HasMachine: machine != nil && (moved || machine.UID == stored.Spec.MachineUID)}
		if moved {
			r = r.With(func(r *Record) {
				if r.ClusterUID = cluster.UID; r.HasMachine {
					r.MachineUID = machine.UID
				}
			})
		}
		if metav1.HasAnnotation(stored.ObjectMeta, v1beta1.ResumeAnnotation) && (r.Relapse != nil && !r.Lifted() || r.GaveUp()) {
			r = r.WithLift(now)
		}
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt.Time), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return records
}

// ofEarlierCluster finds a record that only waits for the garbage collector.
func ofEarlierCluster(stored *v1beta1.MachineRemediation, cluster *clusterv1.Cluster) bool {
	return cluster != nil && slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Cluster" && owner.UID != cluster.UID
	})
}

// ByMachine returns each Machine's open record, else its newest.
func ByMachine(oldestFirst []*Record) map[string]*Record {
	current := map[string]*Record{}
	for _, r := range oldestFirst {
		if r.HasMachine && !current[r.MachineName].Open() {
			current[r.MachineName] = r
		}
	}
	return current
}

// NextName names a record after its Machine, so that writing it twice fails instead of counting twice.
func NextName(machine *clusterv1.Machine, stored []*v1beta1.MachineRemediation) string {
	digest := sha256.Sum256([]byte(machine.UID))
	stem := fmt.Sprintf("%s-%x-", strings.TrimRight(machine.Name[:min(len(machine.Name), 200)], "-."), digest[:3])
	number := 1
	for _, other := range stored {
		if rest, found := strings.CutPrefix(other.Name, stem); found {
			if n, err := strconv.Atoi(rest); err == nil {
				number = max(number, n+1)
			}
		}
	}
	return fmt.Sprint(stem, number)
}
