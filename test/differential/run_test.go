package differential

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/sim"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const requestKind = "HCloudRemediation"

var key = client.ObjectKey{Namespace: "default", Name: "demo"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load puts a copy of a fleet into in-memory API servers.
func load(t *testing.T, f *fleet) *sim.Sim {
	t.Helper()
	s := sim.New(time.Now())
	create := func(c client.Client, original client.Object) {
		object := original.DeepCopyObject().(client.Object)
		object.SetResourceVersion("")
		object.SetDeletionTimestamp(nil)
		must(t, c.Create(t.Context(), object))
		if original.GetDeletionTimestamp() != nil {
			must(t, c.Delete(t.Context(), object))
		}
	}
	create(s.Management, f.cluster)
	for i := range f.checks {
		create(s.Management, &f.checks[i])
	}
	for i := range f.machines {
		create(s.Management, &f.machines[i])
	}
	for i := range f.requests {
		create(s.Management, &f.requests[i])
	}
	for i := range f.records {
		create(s.Management, &f.records[i])
	}
	for _, node := range f.nodes {
		create(s.Workload, node)
	}
	if f.template {
		must(t, sandbox.Create(t.Context(), s.Management, key.Namespace, sandbox.RebootTemplateManifest("reboot")))
	}
	return s
}

// unload returns the fleet as a controller has left it.
func unload(t *testing.T, s *sim.Sim, before *fleet) *fleet {
	t.Helper()
	var checks clusterv1.MachineHealthCheckList
	var machines clusterv1.MachineList
	var records v1beta1.MachineRemediationList
	var requests unstructured.UnstructuredList
	requests.SetGroupVersionKind(sandbox.Provider.WithKind(requestKind + "List"))
	for _, list := range []client.ObjectList{&checks, &machines, &records, &requests} {
		must(t, s.Management.List(t.Context(), list))
	}
	after := *before
	after.checks, after.machines, after.records, after.requests = checks.Items, machines.Items, records.Items, requests.Items
	return &after
}

func runOurs(t *testing.T, f *fleet) *fleet {
	t.Helper()
	s := load(t, f)
	_, err := s.Settle(t.Context(), key, nil)
	must(t, err)
	return unload(t, s, f)
}

// peer is Cluster API's own reconciler. Its manager never starts, and reaches no server.
type peer struct{ machinehealthcheck.Reconciler }

type quietManager struct{ ctrl.Manager }

func (quietManager) GetEventRecorderFor(string) record.EventRecorder { return &record.FakeRecorder{} }

type noServer struct{}

func (noServer) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("this test has no API server")
}

type connected struct {
	clustercache.ClusterCache
	workload client.Client
}

func (c connected) GetClient(context.Context, client.ObjectKey) (client.Client, error) {
	return c.workload, nil
}

func (connected) Watch(context.Context, client.ObjectKey, clustercache.Watcher) error { return nil }

func newPeer(t *testing.T) *peer {
	t.Helper()
	ctrl.SetLogger(logr.Discard())
	mgr, err := ctrl.NewManager(&rest.Config{Transport: noServer{}}, ctrl.Options{Scheme: sandbox.Scheme, Metrics: server.Options{BindAddress: "0"}})
	must(t, err)
	p := &peer{machinehealthcheck.Reconciler{Client: mgr.GetClient(), ClusterCache: clustercache.NewFakeEmptyClusterCache()}}
	must(t, p.SetupWithManager(t.Context(), quietManager{mgr}, controller.Options{SkipNameValidation: new(true)}))
	return p
}

func (p *peer) run(t *testing.T, f *fleet) *fleet {
	t.Helper()
	s := load(t, f)
	p.Client, p.ClusterCache = s.Management, connected{workload: s.Workload}
	// Its first pass may only write the Paused condition.
	for range 3 {
		for _, mhc := range f.checks {
			if _, err := p.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&mhc)}); f.template {
				must(t, err)
			}
		}
	}
	return unload(t, s, f)
}
