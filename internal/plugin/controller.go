package plugin

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
)

// liveness is what an instance's Lease says about it.
type liveness string

const (
	running liveness = "Running"
	gone    liveness = "Gone"
	noLease liveness = "NoLease"
	// unknown is for a user who may not list Leases.
	unknown liveness = "Unknown"
)

// A laptop's clock may be off by more than a Lease lasts.
const clockSlack = 15 * time.Second

// controller is who reconciles a MachineHealthCheck. Without an Instance it is the built-in one.
type controller struct {
	Instance string   `json:"instance,omitempty"`
	Liveness liveness `json:"liveness,omitempty"`
}

func (mgmt *management) controllerOf(mhc *clusterv1.MachineHealthCheck) controller {
	c := controller{Instance: claim.Of(mhc).Instance}
	if c.Instance == "" {
		return c
	}
	leases, err := mgmt.leases()
	if c.Liveness = noLease; err != nil {
		c.Liveness = unknown
	}
	for _, lease := range leases {
		if lease.Name != claim.LeaseName(c.Instance) || c.Liveness == running {
			continue
		}
		lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + clockSlack
		if c.Liveness = gone; ptr.Deref(lease.Spec.HolderIdentity, "") != "" && lease.Spec.RenewTime != nil && mgmt.now.Sub(lease.Spec.RenewTime.Time) < lasts {
			c.Liveness = running
		}
	}
	// After an uninstall the claim stays until the built-in controller's next pass, and holds nothing.
	if (c.Liveness == gone || c.Liveness == noLease) && mgmt.builtInActs() {
		return controller{}
	}
	return c
}

func admissionPolicyIsGone(ctx context.Context, reader client.Reader) bool {
	for kind, name := range map[string]string{"ValidatingAdmissionPolicyBinding": "mhc-manager-fence", "MutatingAdmissionPolicyBinding": "mhc-manager-quiet-fence"} {
		binding := &metav1.PartialObjectMetadata{}
		binding.SetGroupVersionKind(schema.GroupVersionKind{Group: "admissionregistration.k8s.io", Version: "v1", Kind: kind})
		if err := reader.Get(ctx, client.ObjectKey{Name: name}, binding); !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
			return false
		}
	}
	return true
}

func (c controller) String() string {
	switch {
	case c.Instance == "":
		return "built-in"
	case c.Liveness == gone:
		return "mhc-manager/" + c.Instance + " (gone)"
	case c.Liveness == noLease:
		return "mhc-manager/" + c.Instance + " (no lease)"
	}
	return "mhc-manager/" + c.Instance
}

// warning is empty unless the claim may have outlived its instance.
func (c controller) warning() string {
	const remedy = "nothing is repaired; start it, or hand back with `kubectl delete validatingadmissionpolicybinding mhc-manager-fence` (and the mutatingadmissionpolicybinding mhc-manager-quiet-fence, if installed)"
	switch c.Liveness {
	case gone:
		return fmt.Sprintf("instance %s of mhc-manager is gone, so %s", c.Instance, remedy)
	case noLease:
		return fmt.Sprintf("instance %s of mhc-manager has no Lease. Unless it runs without --leader-elect, it is gone and %s", c.Instance, remedy)
	default:
		return ""
	}
}
