package healthcheck

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Requests, templates and pools are read again after one of these.
const (
	recheckAfterWrite = 200 * time.Millisecond
	recheckWhileGoing = time.Second
	recheckWhileOpen  = 5 * time.Second
)

// decision is the working state of one call of Decide.
type decision struct {
	*targets.Snapshot
	options Options
	now     time.Time
	plan    *Plan

	checks   []*check
	subjects []*subject
	records  []*record

	clusterPaused, infrastructureReady, initialized bool
	// blind is true when Nodes are needed and cannot be read.
	blind             bool
	nodesByProviderID map[string]*corev1.Node
}

// Decide returns what should happen to one Cluster at the instant now.
func Decide(snapshot *targets.Snapshot, options Options, now time.Time) *Plan {
	d := &decision{Snapshot: snapshot, options: options, now: now, plan: &Plan{}}
	if cluster := snapshot.Cluster; cluster != nil {
		d.clusterPaused = ptr.Deref(cluster.Spec.Paused, false)
		d.infrastructureReady = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterInfrastructureReadyCondition)
		d.initialized = meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition)
		d.blind = d.initialized && snapshot.Workload.Link != targets.LinkUp
	}

	d.loadChecks()
	d.loadSubjects()
	d.loadRecords()
	d.loadRequests()
	for _, s := range d.subjects {
		d.judge(s)
	}
	d.evaluateBreakers()

	// A paused Cluster stops owners too, and `clusterctl move` counts on nobody writing.
	if !d.clusterPaused {
		d.followReplacements()
		d.noteRelapses()
		var waiting []*subject
		for _, s := range d.subjects {
			if d.settle(s) {
				waiting = append(waiting, s)
			}
		}
		d.admit(waiting)
		for _, s := range d.subjects {
			d.writeVerdict(s)
			d.expireMachinePause(s)
		}
		d.writeRecords()
	}
	for _, c := range d.checks {
		d.plan.HealthChecks = append(d.plan.HealthChecks, d.report(c))
	}
	return d.plan
}

// reached reports whether the deadline has come, and otherwise asks to be woken for it.
func (d *decision) reached(deadline time.Time) bool {
	if !d.now.Before(deadline) {
		return true
	}
	if d.plan.WakeAt.IsZero() || deadline.Before(d.plan.WakeAt) {
		d.plan.WakeAt = deadline
	}
	return false
}

func (d *decision) recheck(after time.Duration) {
	if d.plan.Recheck == 0 || after < d.plan.Recheck {
		d.plan.Recheck = after
	}
}

// stamp is now as the API stores it.
func (d *decision) stamp() metav1.Time {
	return metav1.NewTime(d.now.UTC().Truncate(time.Second))
}

// clockStart is now rounded up, so that a stored clock never runs out early.
func (d *decision) clockStart() time.Time {
	return d.now.UTC().Add(time.Second - 1).Truncate(time.Second)
}

func seconds(n int32) time.Duration {
	return time.Duration(n) * time.Second
}

func sortedByName[T metav1.Object](objects []T) []T {
	byName := func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) }
	if slices.IsSortedFunc(objects, byName) {
		return objects
	}
	return slices.SortedFunc(slices.Values(objects), byName)
}

func addOnce[T comparable](list *[]T, item T) {
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func annotated(object metav1.Object, key string) bool {
	_, found := object.GetAnnotations()[key]
	return found
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
