// Package workload reads a workload cluster: its kubeconfig Secret, and its Nodes.
package workload

import (
	"context"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// SecretSuffix follows the Cluster's name in that of its kubeconfig Secret.
const SecretSuffix = "-kubeconfig"

// Problem is why a workload cluster cannot be read. It never quotes a kubeconfig, nor a
// parser's complaint about one, which may quote a credential.
type Problem struct {
	Reason, Message string
}

func (p *Problem) Error() string { return p.Message }

// Down returns the view of a cluster that cannot be read. Without a problem, it is still connecting.
func Down(problem *Problem) targets.Workload {
	if problem == nil {
		return targets.Workload{Link: targets.LinkConnecting, Reason: "Connecting"}
	}
	return targets.Workload{Link: targets.LinkDown, Reason: problem.Reason, Message: problem.Message}
}

// ReadKubeconfig reads a Cluster's kubeconfig Secret into secret, and returns the connection that it describes.
func ReadKubeconfig(ctx context.Context, live client.Reader, cluster types.NamespacedName, secret *corev1.Secret) (*rest.Config, *Problem) {
	name := cluster.Name + SecretSuffix
	if err := live.Get(ctx, types.NamespacedName{Namespace: cluster.Namespace, Name: name}, secret); apierrors.IsNotFound(err) {
		return nil, &Problem{v1beta1.KubeconfigMissingReason, fmt.Sprintf("Secret %s does not exist; the Cluster's control plane provider makes it", name)}
	} else if err != nil {
		return nil, &Problem{v1beta1.KubeconfigMissingReason, fmt.Sprintf("Secret %s cannot be read: %s", name, text.Line(err.Error(), 300))}
	}
	config, problem := parseKubeconfig(secret.Data["value"])
	if problem != nil {
		problem.Message = fmt.Sprintf("Secret %s %s", name, problem.Message)
	}
	return config, problem
}

// parseKubeconfig treats its input as a tenant's: a plugin would run in our Pod, and a file
// name would send our own ServiceAccount token to the tenant's server.
func parseKubeconfig(data []byte) (*rest.Config, *Problem) {
	invalid := func(what string) (*rest.Config, *Problem) {
		return nil, &Problem{v1beta1.KubeconfigInvalidReason, what + `: put a working kubeconfig under its key "value"`}
	}
	refused := func(what string) (*rest.Config, *Problem) {
		return nil, &Problem{v1beta1.KubeconfigRefusedReason, "is refused, because it names " + what + ": embed a certificate or a token instead"}
	}
	file, err := clientcmd.Load(data)
	if err != nil || len(data) == 0 {
		return invalid("holds no kubeconfig")
	}
	for _, user := range file.AuthInfos {
		switch {
		case user.Exec != nil:
			return refused("an exec plugin")
		case user.AuthProvider != nil:
			return refused("an auth provider plugin")
		case user.TokenFile != "" || user.ClientKey != "" || user.ClientCertificate != "":
			return refused("a local file")
		}
	}
	for _, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return refused("a local file")
		}
		if server, err := url.Parse(cluster.Server); err != nil || server.Host == "" {
			return invalid("has a server that is not a URL")
		} else if server.User != nil || server.RawQuery != "" {
			return refused("credentials or a query in the server's URL")
		}
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return invalid("has no usable current context")
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return invalid("has a certificate or key that cannot be read")
	}
	return config, nil
}
