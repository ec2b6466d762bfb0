// Package sandbox runs a management cluster and a workload cluster on loopback: real etcd, real
// API servers and controller managers, the real Cluster API core manager, and a simulated infrastructure provider.
// It serves this project's demo, tests and benchmark, and is not an API for other programs.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Options choose what runs.
type Options struct {
	// WebhooksOnly keeps Cluster API's controllers idle and leaves out the provider, so that a test can set any status by hand.
	WebhooksOnly bool
	// NoCore leaves out the core manager, its webhooks and the provider.
	NoCore bool
	// Core names the core manager's build in hack/tool.sh. The default is capi-core.
	Core string
	// Expressions gives the MachineHealthCheck's CRD the field unhealthyExpressions, which the core manager does not know.
	Expressions bool
	// Pods adds kube-scheduler to the management cluster, and admits Pods as GKE does. A test then plays the kubelet.
	Pods bool
	// NodeGrace is how long after a kubelet's last renewal its Node turns Unknown. The default is 30 s.
	NodeGrace time.Duration
	// NotInstalled leaves out config/default.
	NotInstalled bool
	// Workload is another sandbox's workload cluster, to share.
	Workload *APIServer
}

// Sandbox is a running management cluster.
type Sandbox struct {
	// Dir holds kubeconfigs and logs.
	Dir                  string
	Management, Workload *APIServer
	Core                 *Process
	// CoreMetrics is the address of the core manager's metrics.
	CoreMetrics string

	options Options
	mu      sync.Mutex
	stops   []func()
}

var silence = sync.OnceFunc(func() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
})

// Start returns a sandbox that the caller must stop. On an error nothing is left running.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	silence()
	dir, err := os.MkdirTemp("", "mhc-sandbox-")
	if err != nil {
		return nil, err
	}
	options.Core = cmp.Or(options.Core, "capi-core")
	s := &Sandbox{Dir: dir, Workload: options.Workload, options: options}
	s.onStop(func() { _ = os.RemoveAll(dir) })
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) start(ctx context.Context) error {
	var servers errgroup.Group
	servers.Go(s.startManagement)
	if s.Workload == nil {
		servers.Go(s.startWorkload)
	}
	if err := servers.Wait(); err != nil {
		return err
	}
	if err := s.startManagementControllers(); err != nil {
		return err
	}
	if s.options.controllersAct() && s.options.Workload == nil {
		s.startKubelets(ctx)
		if err := s.startNodeLifecycle(); err != nil {
			return err
		}
	}
	if !s.options.NoCore {
		if err := s.StartCore(ctx, s.options.Core); err != nil {
			return err
		}
	}
	if s.options.controllersAct() {
		if err := s.startProvider(ctx); err != nil {
			return err
		}
	}
	if s.options.NotInstalled {
		return nil
	}
	return s.Install(ctx, "config/default")
}

func (s *Sandbox) onStop(stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stops = append(s.stops, stop)
}

// Stop ends every process and removes every file.
func (s *Sandbox) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.stops = nil
}

// Install applies a kustomization. No Pod runs here: StartOperator stands in for the Deployment.
func (s *Sandbox) Install(ctx context.Context, kustomization string) error {
	if _, err := s.Management.Kubectl(ctx, "apply", "-k", kustomization); err != nil {
		return err
	}
	if _, err := s.Management.Kubectl(ctx, "wait", "--for=condition=Established", "crd", "--all", "--timeout=2m"); err != nil {
		return err
	}
	return s.AwaitRoles(ctx)
}

// As returns a connection that has only the rights of a ServiceAccount.
func (a *APIServer) As(ctx context.Context, namespace, serviceAccount string) (*rest.Config, error) {
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: serviceAccount}}
	if err := a.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, fmt.Errorf("getting a token for %s: %w", serviceAccount, err)
	}
	config := rest.AnonymousClientConfig(a.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// OperatorConfig returns a connection with the rights that we ship.
func (s *Sandbox) OperatorConfig(ctx context.Context) (*rest.Config, error) {
	return s.Management.As(ctx, "mhc-manager-system", "mhc-manager")
}

// StartOperator runs mhc-manager, built from the checkout. A nil config means OperatorConfig.
func (s *Sandbox) StartOperator(ctx context.Context, config *rest.Config, args ...string) (*Process, error) {
	binary, err := Build(ctx, "./cmd/mhc-manager")
	if err != nil {
		return nil, err
	}
	return s.StartOperatorFrom(ctx, binary, config, args...)
}

// StartOperatorFrom runs any build of mhc-manager.
func (s *Sandbox) StartOperatorFrom(ctx context.Context, binary string, config *rest.Config, args ...string) (_ *Process, err error) {
	if config == nil {
		if config, err = s.OperatorConfig(ctx); err != nil {
			return nil, err
		}
	}
	kubeconfig, err := s.WriteFile(Kubeconfig(config))
	if err != nil {
		return nil, err
	}
	return s.Launch("mhc-manager", binary, append([]string{"--kubeconfig=" + kubeconfig, "--health-addr=0", "--diagnostics-address=0"}, args...)...)
}

// WriteFile returns the path of a new file that goes with the sandbox.
func (s *Sandbox) WriteFile(data []byte) (string, error) {
	file, err := os.CreateTemp(s.Dir, "file-*.yaml")
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	_, err = file.Write(data)
	return file.Name(), err
}
