package fleet

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/trim"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// Policies caches the FleetRemediationPolicies. Without their CRD there are none.
type Policies struct {
	policies store[*v1beta1.FleetRemediationPolicy]
	missing  atomic.Bool
	// forbidden lets the operator start under the RBAC of an earlier release, to say what is wrong.
	forbidden atomic.Bool
	// readable is called when that has been put right.
	readable func()
}

func newFleetPolicies(live client.WithWatch) *Policies {
	p := &Policies{readable: func() {}}
	p.policies.groupOf = func(*v1beta1.FleetRemediationPolicy) types.NamespacedName { return types.NamespacedName{} }
	p.policies.informer = trim.PagedInformer(optional(listWatch(live, "", &v1beta1.FleetRemediationPolicyList{}), &p.missing), &v1beta1.FleetRemediationPolicy{}, p.policies.indexers(), dropManagedFields)
	// It fails only on an informer that has started.
	_ = p.policies.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if cache.DefaultWatchErrorHandler(ctx, r, err); apierrors.IsForbidden(err) {
			p.forbidden.Store(true)
		}
	})
	return p
}

func (p *Policies) run(ctx context.Context) {
	go p.policies.informer.RunWithContext(ctx)
	if cache.WaitForCacheSync(ctx.Done(), p.policies.informer.HasSynced) && p.forbidden.Load() {
		p.readable()
	}
}

func (p *Policies) settled() bool {
	return p.policies.informer.HasSynced() || p.forbidden.Load()
}

func (p *Policies) view() *targets.Fleet {
	if !p.policies.informer.HasSynced() {
		return &targets.Fleet{Problem: "mhc-manager may not list FleetRemediationPolicies: apply config/rbac again, or upgrade the chart"}
	}
	return &targets.Fleet{Policies: p.List()}
}

// List returns them by name. They are shared with the cache.
func (p *Policies) List() []*v1beta1.FleetRemediationPolicy {
	return p.policies.list(types.NamespacedName{})
}
