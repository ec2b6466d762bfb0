package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	heartbeatPeriod = 5 * time.Minute
	// An API server holds each heartbeat against every Cluster's watch, so its work grows by the square of their number.
	clustersPerAPIServer = 500
)

// site is one Cluster of a fleet.
type site struct {
	machines, pools int
	// unreachable Clusters accept connections and never answer.
	unreachable bool
}

// fleet is a sandbox full of healthy Machines.
type fleet struct {
	*sandbox.Sandbox
	// servers are those of the reachable Clusters, Cluster by Cluster. all includes the others.
	servers, all               []server
	reachable, reachableChecks int
	fronts                     []*httptest.Server
	// workloads has the API server of each Cluster's Nodes.
	workloads map[string]*sandbox.APIServer
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

func newFleet(ctx context.Context, sites []site) (*fleet, error) {
	box, err := sandbox.Start(ctx, sandbox.Options{NoCore: true})
	if err != nil {
		return nil, err
	}
	f := &fleet{Sandbox: box, workloads: map[string]*sandbox.APIServer{}}
	// An API server sets a kind up at its first use, which in a real cluster is long past.
	if _, err := f.Management.Kubectl(ctx, "get", "hcloudremediations"); err != nil {
		f.stop()
		return nil, err
	}
	workload := f.Workload
	for i, s := range sites {
		name := fmt.Sprintf("c%03d", i)
		if i > 0 && i%clustersPerAPIServer == 0 {
			if workload, err = f.StartAPIServer(name, &envtest.Environment{}); err != nil {
				break
			}
		}
		f.workloads[name] = workload
		if err = f.addCluster(ctx, name, s, len(sites) > 1); err != nil {
			break
		}
	}
	if err = cmp.Or(err, inParallel(ctx, f.all, f.addServer)); err != nil {
		f.stop()
		return nil, err
	}
	return f, nil
}

func (f *fleet) stop() {
	f.Stop()
	for _, front := range f.fronts {
		_ = front.Config.Close()
	}
}

func (f *fleet) addCluster(ctx context.Context, name string, s site, fronted bool) (err error) {
	config := f.workloads[name].Config
	if fronted {
		if config, err = f.front(name, s.unreachable); err != nil {
			return err
		}
	}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	err = cmp.Or(f.Management.Create(ctx, sandbox.KubeconfigSecret(cluster, sandbox.Kubeconfig(config))), f.Management.Create(ctx, cluster))
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	for _, gate := range []string{clusterv1.ClusterInfrastructureReadyCondition, clusterv1.ClusterControlPlaneInitializedCondition} {
		cluster.Status.Conditions = append(cluster.Status.Conditions, metav1.Condition{Type: gate, Status: metav1.ConditionTrue, Reason: "Ready", LastTransitionTime: longAgo})
	}
	err = cmp.Or(err, f.Management.Status().Update(ctx, cluster))
	for pool := range s.pools {
		err = cmp.Or(err, sandbox.Create(ctx, f.Management, namespace, fmt.Sprintf(checkManifest, name, fmt.Sprint("md-", pool))))
	}
	first := len(f.all)
	for i := range s.machines {
		pool := fmt.Sprint("md-", i%s.pools)
		f.all = append(f.all, server{fmt.Sprintf("%s-%s-x7k2p-%05d", name, pool, i), name, pool, fmt.Sprint("zone-", i%3)})
	}
	if !s.unreachable {
		f.servers, f.reachable, f.reachableChecks = append(f.servers, f.all[first:]...), f.reachable+1, f.reachableChecks+s.pools
	}
	return err
}

// front is a workload API server of its own, which shows one cluster's share of the real one's Nodes.
func (f *fleet) front(cluster string, hangs bool) (*rest.Config, error) {
	behind := f.workloads[cluster].Config
	transport, err := rest.TransportFor(behind)
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(behind.Host)
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	var handler http.Handler = &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(target); r.In.URL.Path == "/api/v1/nodes" {
			query := r.In.URL.Query()
			query.Set("labelSelector", clusterLabel+"="+cluster)
			r.Out.URL.RawQuery = query.Encode()
		}
	}}
	if hangs {
		handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	}
	front := httptest.NewUnstartedServer(handler)
	front.EnableHTTP2, front.Config.ErrorLog = true, quiet
	front.StartTLS()
	f.fronts = append(f.fronts, front)
	authority, err := certutil.EncodeCertificates(front.Certificate())
	// Like a real cluster's, the kubeconfig has a client certificate, and an authority of its own.
	return &rest.Config{Host: front.URL, TLSClientConfig: rest.TLSClientConfig{
		CAData: append([]byte(cluster+"\n"), authority...), CertData: behind.CertData, KeyData: behind.KeyData,
	}}, err
}

func (f *fleet) addServer(ctx context.Context, s server) error {
	machine := s.machine()
	err := cmp.Or(f.workloads[s.cluster].Create(ctx, s.node()), f.Management.Create(ctx, machine))
	machine.Status = s.status()
	return cmp.Or(err, f.Management.Status().Update(ctx, machine))
}

func (f *fleet) patchReady(ctx context.Context, s server, fields string) error {
	patch := client.RawPatch(types.StrategicMergePatchType, []byte(`{"status":{"conditions":[{"type":"Ready",`+fields+`}]}}`))
	return f.workloads[s.cluster].Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, patch)
}

func (f *fleet) setReady(ctx context.Context, s server, status corev1.ConditionStatus, since time.Time) error {
	return f.patchReady(ctx, s, fmt.Sprintf(`"status":%q,"lastTransitionTime":%q`, status, since.UTC().Format(time.RFC3339)))
}

// watchMachines returns their changes from now on.
func (f *fleet) watchMachines(ctx context.Context) (watch.Interface, error) {
	var machines clusterv1.MachineList
	if err := f.Management.List(ctx, &machines, client.Limit(1)); err != nil {
		return nil, err
	}
	return f.Management.Watch(ctx, &machines, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: machines.ResourceVersion}})
}

// beat lets each Node report once in a period, until ctx ends. It counts the reports.
func (f *fleet) beat(ctx context.Context, count *atomic.Int64) {
	var group errgroup.Group
	group.SetLimit(16)
	ticker := time.NewTicker(heartbeatPeriod / time.Duration(len(f.all)))
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			_ = group.Wait()
			return
		case now := <-ticker.C:
			group.Go(func() error {
				// A prime stride spreads the reports over pools and Clusters.
				if f.patchReady(ctx, f.all[i*7919%len(f.all)], fmt.Sprintf(`"lastHeartbeatTime":%q`, now.UTC().Format(time.RFC3339))) == nil {
					count.Add(1)
				}
				return nil
			})
		}
	}
}

// handOver clears the status of each MachineHealthCheck, whose claim would disable the built-in controller.
func (f *fleet) handOver(ctx context.Context, withPolicy bool) error {
	var checks clusterv1.MachineHealthCheckList
	err := cmp.Or(f.Management.List(ctx, &checks), f.Management.DeleteAllOf(ctx, &v1beta1.RemediationPolicy{}, client.InNamespace(namespace)))
	if withPolicy {
		err = cmp.Or(err, sandbox.Create(ctx, f.Management, namespace, fmt.Sprintf(policyManifest, sandbox.RebootTemplateRef("reboot"))))
	}
	return cmp.Or(err, inParallel(ctx, checks.Items, func(ctx context.Context, mhc clusterv1.MachineHealthCheck) error {
		return f.Management.Status().Patch(ctx, &mhc, client.RawPatch(types.MergePatchType, []byte(`{"status":null}`)), client.FieldOwner(claim.FieldManager))
	}))
}

// restore undoes a turn, while no controller runs.
func (f *fleet) restore(ctx context.Context, broken []server) error {
	return cmp.Or(inParallel(ctx, broken, func(ctx context.Context, s server) error {
		machine := s.machine()
		err := f.Management.Get(ctx, client.ObjectKeyFromObject(machine), machine)
		machine.Status = s.status()
		return cmp.Or(err, f.Management.Status().Update(ctx, machine), f.setReady(ctx, s, corev1.ConditionTrue, longAgo.Time))
	}), f.Management.DeleteAllOf(ctx, &v1beta1.MachineRemediation{}, client.InNamespace(namespace)))
}
