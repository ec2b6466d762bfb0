package connection

import (
	"context"
	"os"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/internal/shared/workload"
)

// Pod is the operator's own.
type Pod struct {
	types.NamespacedName
	UID types.UID
	// Management is how it reaches the API server of the cluster that it runs in.
	Management *rest.Config
}

// OwnPod returns the Pod that the downward API names, or nil.
func OwnPod(management *rest.Config) *Pod {
	pod := &Pod{types.NamespacedName{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}, types.UID(os.Getenv("POD_UID")), management}
	if pod.Namespace == "" || pod.Name == "" || pod.UID == "" {
		return nil
	}
	return pod
}

// directly goes round the load balancer of a management cluster that manages itself. The credentials stay the kubeconfig's.
func (p *Pod) directly(ctx context.Context, nodes *workload.Nodes, config *rest.Config) (*workload.Nodes, error) {
	if p == nil || nodes.PodUID(ctx, p.NamespacedName) != p.UID {
		return nodes, nil
	}
	nodes.Close()
	config.Host, config.CAFile, config.CAData, config.ServerName = p.Management.Host, p.Management.CAFile, p.Management.CAData, ""
	config.Insecure, config.Proxy = p.Management.Insecure, p.Management.Proxy
	return workload.NewNodes(config, nodes.Fields)
}
