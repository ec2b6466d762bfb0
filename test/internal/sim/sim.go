// Package sim runs the real gathering, deciding and applying on a fake clock and in-memory API servers.
package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/live"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/remediation"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Sim is a management cluster, a workload cluster and an operator that makes a pass when told to.
type Sim struct {
	record.EventRecorder
	Management, Workload client.WithWatch
	Now                  time.Time
	Link                 targets.Link
	Options              healthcheck.Options
	// OnWrite sees each object that the operator writes or deletes.
	OnWrite func(client.Object)

	// Expressions stand in for the field that the in-memory API server would drop.
	Expressions map[string][]targets.Expression

	// ClusterUID is that of the workload cluster's kube-system.
	ClusterUID types.UID

	watch  nodeWatch
	mu     sync.Mutex
	events []corev1.Event
	writes int
}

// New returns an empty simulation.
func New(now time.Time) *Sim {
	s := &Sim{Now: now, Link: targets.LinkUp, Expressions: map[string][]targets.Expression{}, ClusterUID: "workload", Options: healthcheck.Options{Marker: claim.Claim{Instance: "default"}.String()}}
	s.Management, s.Workload = s.newServer(), s.newServer()
	return s
}

func (s *Sim) newServer() client.WithWatch {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.NodeList{}, &corev1.Secret{}, &corev1.Namespace{})
	utilruntime.Must(errors.Join(clusterv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)))
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	return fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).
		WithStatusSubresource(&clusterv1.Cluster{}, &clusterv1.Machine{}, &clusterv1.MachineHealthCheck{}, &v1beta1.RemediationPolicy{}, &v1beta1.FleetRemediationPolicy{}).
		WithInterceptorFuncs(interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if object.GetUID() == "" {
				object.SetUID(uuid.NewUUID())
				object.SetGeneration(1)
				object.SetCreationTimestamp(metav1.NewTime(s.Now.Truncate(time.Second)))
			}
			return c.Create(ctx, object, options...)
		}, Delete: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			kind, _ := c.GroupVersionKindFor(object)
			resource, _ := meta.UnsafeGuessKindToResource(kind)
			if err := c.Delete(ctx, object, options...); err != nil {
				return err
			}
			// The fake client has stamped an object that a finalizer keeps by the real clock.
			if kept, _ := tracker.Get(resource, object.GetNamespace(), object.GetName()); kept != nil {
				kept.(client.Object).SetDeletionTimestamp(new(metav1.NewTime(s.Now.Truncate(time.Second))))
				return tracker.Update(resource, kept, object.GetNamespace())
			}
			return nil
		}}).Build()
}

// Snapshot returns a Cluster as the operator's caches would hold it.
func (s *Sim) Snapshot(ctx context.Context, key types.NamespacedName) (*targets.Snapshot, error) {
	snapshots, err := live.Gather(ctx, s.Management, key.Namespace, key.Name)
	if err != nil {
		return nil, err
	}
	snapshot := snapshots[key]
	if snapshot == nil {
		snapshot = &targets.Snapshot{Key: key}
	}
	for _, machine := range snapshot.Machines {
		trim.Machine(machine)
	}
	snapshot.Expressions, snapshot.Workload = s.Expressions, s.readNodes(ctx, healthcheck.NodeFieldsOf(snapshot))
	return snapshot, nil
}

// Settle makes passes until one writes nothing, and returns that one's Plan. each, if not nil, sees every decision.
func (s *Sim) Settle(ctx context.Context, key types.NamespacedName, each func(*targets.Snapshot, *healthcheck.Plan)) (*healthcheck.Plan, error) {
	applier := &remediation.Applier{Client: interceptor.NewClient(s.Management, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			defer s.Remember(object)
			return c.Create(ctx, object, options...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.DeleteOption) error {
			defer s.Forget(object)
			return c.Delete(ctx, object, options...)
		},
	}), Recorder: s, Memory: s}
	ctx = log.IntoContext(ctx, logr.Discard())
	refusals := map[types.UID]targets.Refusal{}
	for range 12 {
		snapshot, err := s.Snapshot(ctx, key)
		if err != nil {
			return nil, err
		}
		snapshot.Refusals = refusals
		plan, err := live.Loop{Management: s.Management, Clock: live.At(s.Now), ConfirmNodes: func(ctx context.Context, view *targets.Workload, _ targets.Needs) {
			*view = s.readNodes(ctx, healthcheck.NodeFieldsOf(snapshot))
			view.Listed = true
		}}.Decide(ctx, snapshot, s.Options)
		if err != nil {
			return nil, err
		}
		s.watch.wakeAt = plan.WakeAt
		if each != nil {
			each(snapshot, plan)
		}
		s.writes = 0
		repaired, reported := applier.Repair(ctx, plan), applier.Report(ctx, plan.HealthChecks)
		if repaired.Stale || reported.Stale {
			return nil, errors.New("a write conflicted, though nobody else writes")
		}
		maps.Copy(refusals, repaired.Refusals)
		if err := errors.Join(repaired.Err, reported.Err); err != nil || s.writes == 0 {
			return plan, err
		}
	}
	return nil, fmt.Errorf("the operator does not stop writing at %s", s.Now)
}

// Remember implements remediation.Memory.
func (s *Sim) Remember(object client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writes++; s.OnWrite != nil {
		s.OnWrite(object)
	}
}

// Forget implements remediation.Memory.
func (s *Sim) Forget(client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes++
}

// Event implements record.EventRecorder.
func (s *Sim) Event(object runtime.Object, eventType, reason, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, corev1.Event{
		InvolvedObject: corev1.ObjectReference{Name: object.(client.Object).GetName()}, Type: eventType, Reason: reason, Message: message, Count: 1,
	})
}

// Events returns all that were emitted.
func (s *Sim) Events() []corev1.Event {
	return s.events
}
