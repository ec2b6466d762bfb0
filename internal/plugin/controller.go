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

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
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
	// FailoverAfterSeconds is how long the instance may be down before the built-in controller takes over, and NoFailover why that never does.
	FailoverAfterSeconds int    `json:"failoverAfterSeconds,omitempty"`
	NoFailover           string `json:"noFailover,omitempty"`
	// FailoverAt is when that is, once the instance is gone.
	FailoverAt time.Time `json:"failoverAt,omitzero"`

	// lapsed names the instance whose claim has lapsed.
	lapsed string
	// lost is true when a claim was wiped, and not given up.
	lost bool
	// unavailable is true when NoFailover is a fault of the install.
	unavailable bool
}

func (mgmt *management) controllerOf(mhc *clusterv1.MachineHealthCheck) controller {
	held := claim.Of(mhc)
	c := controller{Instance: held.Instance, FailoverAfterSeconds: int(held.After.Seconds()), NoFailover: held.WhyItHolds(), unavailable: held.Unavailable}
	if c.Instance == "" {
		c.lost = meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.HealthCheckSucceededCondition) != nil
		return c
	}
	var renewed time.Time
	if c.Liveness, renewed = mgmt.livenessOf(held); c.Liveness != gone && c.Liveness != noLease {
		return c
	}
	// After an uninstall the claim stays until the built-in controller's next pass, and holds nothing.
	if held.Lapses() && mgmt.failoverPoliciesAreGone() || !held.Lapses() && mgmt.lastingPoliciesAreGone() {
		return controller{}
	}
	if held.Lapses() {
		if c.FailoverAt = renewed.Add(held.After); mgmt.now.After(c.FailoverAt) {
			return controller{lapsed: held.Instance}
		}
	}
	return c
}

// livenessOf also returns the last renewal of the Lease, or zero.
func (mgmt *management) livenessOf(held claim.Claim) (found liveness, renewed time.Time) {
	leases, err := mgmt.leases()
	if found = noLease; err != nil {
		found = unknown
	}
	for _, lease := range leases {
		if lease.Name != claim.LeaseName(held.Instance) || held.Lapses() && lease.Namespace != held.Lease.Namespace {
			continue
		}
		found, renewed = gone, ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
		lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second + clockSlack
		if ptr.Deref(lease.Spec.HolderIdentity, "") != "" && mgmt.now.Sub(renewed) < lasts {
			return running, renewed
		}
	}
	return found, renewed
}

// failover words what happens while the instance is down, or is empty where nobody asked for one.
func (c controller) failover() string {
	switch {
	case c.NoFailover != "":
		return "none, because " + c.NoFailover
	case c.FailoverAfterSeconds > 0:
		return fmt.Sprintf("the built-in controller takes over once instance %s has been down for %s", c.Instance, time.Duration(c.FailoverAfterSeconds)*time.Second)
	}
	return ""
}

// admissionPolicyIsGone is about the pair whose names end in a word.
func admissionPolicyIsGone(ctx context.Context, reader client.Reader, word string) bool {
	for kind, name := range map[string]string{"ValidatingAdmissionPolicyBinding": "mhc-manager-" + word, "MutatingAdmissionPolicyBinding": "mhc-manager-quiet-" + word} {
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

// warning is empty unless the claim may have outlived its instance, is lost, or cannot lapse as it should.
func (c controller) warning() string {
	const remedy = "nothing is repaired; start it, or hand back with `kubectl delete validatingadmissionpolicybinding mhc-manager-fence` (and the mutatingadmissionpolicybinding mhc-manager-quiet-fence, if installed)"
	switch {
	case c.lost:
		return "the built-in controller has taken over from mhc-manager, which is down, uninstalled, or without its admission policy. The conditions that only mhc-manager writes are out of date"
	case c.Liveness == running && c.unavailable:
		return c.NoFailover
	case c.lapsed != "":
		return fmt.Sprintf("instance %s of mhc-manager is gone, and its claims have lapsed: the built-in controller repairs until it is back", c.lapsed)
	case !c.FailoverAt.IsZero():
		return fmt.Sprintf("instance %s of mhc-manager is gone, so nothing is repaired until it is back, or its claims lapse at %s", c.Instance, text.Time(c.FailoverAt))
	case c.Liveness == gone:
		return fmt.Sprintf("instance %s of mhc-manager is gone, so %s", c.Instance, remedy)
	case c.Liveness == noLease:
		return fmt.Sprintf("instance %s of mhc-manager has no Lease. Unless it runs without --leader-elect, it is gone and %s", c.Instance, remedy)
	default:
		return ""
	}
}
