package operator

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// preflight fails unless a recent Cluster API is installed, and reports whether our own kinds are.
func preflight(config *rest.Config) (bool, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return false, err
	}
	serves := func(groupVersion string, resources ...string) (bool, error) {
		list, err := server.ServerResourcesForGroupVersion(groupVersion)
		if apierrors.IsNotFound(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("the management cluster at %s cannot be read; check --kubeconfig: %w", config.Host, err)
		}
		return !slices.ContainsFunc(resources, func(name string) bool {
			return !slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == name })
		}), nil
	}

	if recent, err := serves(clusterv1.GroupVersion.String(), "clusters", "machines", "machinehealthchecks"); err != nil {
		return false, err
	} else if recent {
		return serves(v1beta1.GroupVersion.String(), "remediationpolicies", "machineremediations")
	}
	if old, _ := serves(clusterv1.GroupVersion.Group+"/v1beta1", "machinehealthchecks"); old {
		return false, errors.New("this Cluster API is older than 1.11, and does not serve cluster.x-k8s.io/v1beta2: upgrade it with `clusterctl upgrade apply`")
	}
	return false, fmt.Errorf("the cluster at %s has no Cluster API: install 1.11 or newer with `clusterctl init`, or point --kubeconfig at the management cluster", config.Host)
}
