package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// Scheme knows Kubernetes' kinds, Cluster API's and ours.
var Scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), clusterv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme)))
	return scheme
}()

// APIServer is a real kube-apiserver on an etcd of its own, and an administrator's client for it.
type APIServer struct {
	client.WithWatch
	Config     *rest.Config
	Kubeconfig string
	env        *envtest.Environment
}

// StartAPIServer starts one that ends with the sandbox.
func (s *Sandbox) StartAPIServer(name string, env *envtest.Environment) (*APIServer, error) {
	etcd, etcdErr := Tool("etcd")
	apiserver, apiserverErr := Tool("kube-apiserver")
	if err := errors.Join(etcdErr, apiserverErr); err != nil {
		return nil, err
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: etcd}
	env.ControlPlane.Etcd.Configure().Set("quota-backend-bytes", "8000000000")
	server := env.ControlPlane.GetAPIServer()
	// In a folder of envtest's own, the certificates would not outlast a Restart.
	server.Path, server.CertDir = apiserver, filepath.Join(s.Dir, name+"-certificates")
	if err := os.Mkdir(server.CertDir, 0o700); err != nil {
		return nil, err
	}
	server.Address, server.Port, _ = net.SplitHostPort(FreeAddress())
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").Set("shutdown-watch-termination-grace-period", "1s")
	// Never the cluster of the user's own kubeconfig, whatever the environment says.
	env.UseExistingCluster = new(false)
	env.ControlPlaneStartTimeout, env.ControlPlaneStopTimeout = 2*time.Minute, 10*time.Second
	env.CRDInstallOptions.MaxTime, env.WebhookInstallOptions.MaxTime = 2*time.Minute, 2*time.Minute
	env.Scheme = Scheme

	config, err := env.Start()
	s.onStop(func() { _ = env.Stop() })
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	a := &APIServer{Config: config, Kubeconfig: filepath.Join(s.Dir, name+".kubeconfig"), env: env}
	if a.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: Scheme}); err != nil {
		return nil, err
	}
	return a, os.WriteFile(a.Kubeconfig, Kubeconfig(config), 0o600)
}

// Restart stops the kube-apiserver and starts it again on the same etcd and address.
func (a *APIServer) Restart() error {
	server := a.env.ControlPlane.GetAPIServer()
	_ = server.Stop()
	return server.Start()
}

// Kubectl runs kubectl in the checkout, as an administrator.
func (a *APIServer) Kubectl(ctx context.Context, args ...string) (string, error) {
	kubectl, err := Tool("kubectl")
	if err != nil {
		return "", err
	}
	return Run(ctx, []string{"KUBECONFIG=" + a.Kubeconfig, "KUBECACHEDIR=" + a.Kubeconfig + ".cache"}, kubectl, args...)
}

// Kubeconfig renders a connection with its credentials embedded.
func Kubeconfig(config *rest.Config) []byte {
	data, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "sandbox",
		Contexts:       map[string]*clientcmdapi.Context{"sandbox": {Cluster: "sandbox", AuthInfo: "sandbox"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"sandbox": {ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken}},
	})
	utilruntime.Must(err)
	return data
}
