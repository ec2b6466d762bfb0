package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/mhc-manager/mhc-manager/hack/schemas/newer"
)

// `clusterctl move` sees only the kinds that have this label.
const clusterctlLabel = "clusterctl.cluster.x-k8s.io"

// CoreCRDs returns the CRDs of the release that a core manager was built from.
func CoreCRDs(core string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	return releaseCRDs(core, coreConfig(core)+"/crd/bases")
}

func coreConfig(core string) string {
	if core == "capi-core-previous" {
		return "config"
	}
	return "core/config"
}

func releaseCRDs(manager, path string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	dir, err := source(manager, path)
	if err != nil {
		return nil, err
	}
	options := envtest.CRDInstallOptions{Paths: []string{dir}, ErrorIfPathMissing: true}
	if err := envtest.ReadCRDFiles(&options); err != nil {
		return nil, err
	}
	for _, crd := range options.CRDs {
		crd.Labels = labels.Merge(crd.Labels, labels.Set{clusterctlLabel: "", "cluster.x-k8s.io/v1beta2": "v1beta2"})
	}
	return options.CRDs, nil
}

func (s *Sandbox) startWorkload() (err error) {
	s.Workload, err = s.StartAPIServer("workload", &envtest.Environment{})
	return err
}

func (s *Sandbox) startManagement() error {
	crds, err := CoreCRDs(s.options.Core)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		if s.options.Expressions && crd.Spec.Names.Kind == "MachineHealthCheck" {
			for _, version := range crd.Spec.Versions {
				checks := version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["checks"]
				newer.AddExpressions(&checks)
			}
		}
	}
	env := &envtest.Environment{CRDs: crds}
	if s.options.Pods {
		if err := s.admitPodsAsGKE(env); err != nil {
			return err
		}
	}
	if s.options.NoCore {
		// Without the conversion webhook, only the stored version makes sense.
		for _, crd := range crds {
			for i := range crd.Spec.Versions {
				crd.Spec.Versions[i].Served = crd.Spec.Versions[i].Storage
			}
		}
	} else {
		webhooks, err := source(s.options.Core, coreConfig(s.options.Core), "webhook", "manifests.yaml")
		if err != nil {
			return err
		}
		_, port, _ := net.SplitHostPort(FreeAddress())
		env.WebhookInstallOptions = envtest.WebhookInstallOptions{Paths: []string{webhooks}, IgnoreSchemeConvertible: true, LocalServingHost: "127.0.0.1"}
		env.WebhookInstallOptions.LocalServingPort, _ = strconv.Atoi(port)
	}
	if s.Management, err = s.StartAPIServer("management", env); err != nil {
		return err
	}
	var simulated []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range append([]string{"SimCluster", "SimMachine", "SimControlPlane", "SimConfig"}, requestKinds...) {
		simulated = append(simulated, SimulatedCRD(kind), SimulatedCRD(kind+"Template"))
	}
	for _, crd := range simulated {
		if second := crd.Spec.Versions[0]; strings.HasPrefix(crd.Name, "metal3") {
			second.Name, second.Storage = "v1beta2", false
			crd.Spec.Versions = append(crd.Spec.Versions, second)
		}
	}
	return s.Management.InstallCRDs(simulated...)
}

// InstallCRDs creates or updates CRDs, and waits until they are served.
func (a *APIServer) InstallCRDs(crds ...*apiextensionsv1.CustomResourceDefinition) error {
	_, err := envtest.InstallCRDs(a.Config, envtest.CRDInstallOptions{CRDs: crds, Scheme: Scheme, MaxTime: 2 * time.Minute})
	return err
}

// SimulatedCRD returns a provider's kind without a schema.
func SimulatedCRD(kind string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + Provider.Group, Labels: map[string]string{clusterctlLabel: "", "cluster.x-k8s.io/v1beta2": Provider.Version}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: Provider.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: Provider.Version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

// StartCore starts a core manager in place of one that has stopped.
func (s *Sandbox) StartCore(ctx context.Context, core string) (err error) {
	if core != s.options.Core {
		crds, err := CoreCRDs(core)
		if err != nil {
			return err
		}
		if _, err := envtest.InstallCRDs(s.Management.Config, envtest.CRDInstallOptions{CRDs: crds, Scheme: Scheme, WebhookOptions: s.Management.env.WebhookInstallOptions}); err != nil {
			return err
		}
		s.options.Core = core
	}
	s.CoreMetrics = FreeAddress()
	s.Core, err = s.startManager(ctx, core, strconv.Itoa(s.Management.env.WebhookInstallOptions.LocalServingPort), s.CoreMetrics)
	return err
}

// StartKubeadmControlPlane starts the real KubeadmControlPlane manager. No bootstrap provider runs, so its Machines never boot.
func (s *Sandbox) StartKubeadmControlPlane(ctx context.Context) (*Process, error) {
	for _, path := range []string{"controlplane/kubeadm/config/crd/bases", "bootstrap/kubeadm/config/crd/bases"} {
		crds, err := releaseCRDs("capi-kubeadm", path)
		if err != nil {
			return nil, err
		}
		if err := s.Management.InstallCRDs(crds...); err != nil {
			return nil, err
		}
	}
	_, port, _ := net.SplitHostPort(FreeAddress())
	return s.startManager(ctx, "capi-kubeadm", port, "0")
}

func (s *Sandbox) startManager(ctx context.Context, name, webhookPort, metrics string) (*Process, error) {
	binary, err := Tool(name)
	if err != nil {
		return nil, err
	}
	health, namespace := FreeAddress(), ""
	if s.options.WebhooksOnly {
		namespace = "nowhere"
	}
	process, err := s.Launch(name, binary, "--kubeconfig="+s.Management.Kubeconfig, "--namespace="+namespace,
		"--webhook-port="+webhookPort, "--webhook-cert-dir="+s.Management.env.WebhookInstallOptions.LocalServingCertDir,
		"--health-addr="+health, "--insecure-diagnostics", "--diagnostics-address="+metrics, "--feature-gates=ClusterTopology=true")
	if err != nil {
		return nil, err
	}
	if err := Await(ctx, 2*time.Minute, func() error {
		_, err := Fetch(ctx, http.DefaultClient, "http://"+health+"/readyz")
		return err
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("%s did not start: %w", name, err), errors.New(process.Log()))
	}
	return process, nil
}
