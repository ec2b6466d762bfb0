// Package policystatus writes the status of policies of both kinds. A policy spans Clusters and
// instances, so its status is derived from stored objects alone, and every writer agrees.
package policystatus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/operator/fleet"
	"github.com/mhc-manager/mhc-manager/internal/operator/templates"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/internal/shared/rpol"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const (
	maxEntries = 100
	// Changes are gathered for this long, because a repair makes several.
	settleTime = 500 * time.Millisecond
	// Nothing watches templates.
	templateRecheck = 30 * time.Second
)

// Reconciler takes one namespace at a time.
type Reconciler struct {
	Client client.Client
	Fleet  *fleet.Fleet
	// Filled is closed once the Fleet's caches are.
	Filled <-chan struct{}

	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	// templates are by namespace.
	templates map[string]*templates.Cache
}

// Setup adds the controller to a manager.
func (r *Reconciler) Setup(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("remediationpolicy").
		WatchesRawSource(source.Func(r.Start)).
		Complete(r)
}

// Start feeds a queue with the namespaces that have changed.
func (r *Reconciler) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	r.queue, r.templates = queue, map[string]*templates.Cache{}
	return r.Fleet.OnPolicyChange(func(namespace string) {
		queue.AddAfter(ctrl.Request{NamespacedName: types.NamespacedName{Namespace: namespace}}, settleTime)
	})
}

// Reconcile writes each status that differs from what is stored.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	select {
	case <-r.Filled:
	case <-ctx.Done():
		return ctrl.Result{}, nil
	}
	policies := r.Fleet.Policies(request.Namespace)
	if len(policies) == 0 {
		delete(r.templates, request.Namespace)
		return ctrl.Result{}, nil
	}
	healthChecks, records := r.Fleet.Namespace(request.Namespace)
	var result ctrl.Result
	var errs error
	read, err := r.readTemplates(ctx, request, policies)
	if err != nil {
		return result, err
	}
	if slices.ContainsFunc(templatesOf(policies...), func(ref v1beta1.TemplateReference) bool {
		problem, _ := read.TemplateProblem(ref)
		return problem != ""
	}) {
		result.RequeueAfter = templateRecheck
	}
	if next, err := endPauses(ctx, r.Client, policies); err != nil {
		errs = err
	} else if !next.IsZero() {
		r.queue.AddAfter(request, time.Until(next))
	}
	for i, status := range statuses(policies, healthChecks, records, read) {
		if equality.Semantic.DeepEqual(status, policies[i].Status) {
			continue
		}
		policy := policies[i].DeepCopy()
		policy.Status = status
		if err := r.Client.Status().Update(ctx, policy); apierrors.IsConflict(err) {
			result.RequeueAfter = settleTime
		} else {
			errs = errors.Join(errs, client.IgnoreNotFound(err))
		}
	}
	if errs != nil {
		return ctrl.Result{}, errs
	}
	return result, nil
}

// readTemplates lets a mistyped one be told of when the policy is applied, and not only when a Node fails.
func (r *Reconciler) readTemplates(ctx context.Context, request ctrl.Request, policies []*v1beta1.RemediationPolicy) (*targets.Snapshot, error) {
	cache := cmp.Or(r.templates[request.Namespace], &templates.Cache{})
	r.templates[request.Namespace] = cache
	read := &targets.Snapshot{Key: request.NamespacedName, EarlierTemplates: cache.Problems(ctx, r.Client, request.Namespace, func() { r.queue.Add(request) })}
	err := read.Fill(ctx, r.Client, targets.Needs{Templates: slices.DeleteFunc(templatesOf(policies...), func(ref v1beta1.TemplateReference) bool {
		_, known := read.TemplateProblem(ref)
		return known
	})})
	cache.Keep(read.Templates)
	return read, err
}

type coverage struct {
	status                v1beta1.RemediationPolicyStatus
	unclaimed, overridden []string
}

func statuses(policies []*v1beta1.RemediationPolicy, healthChecks []*clusterv1.MachineHealthCheck, records []*v1beta1.MachineRemediation,
	read *targets.Snapshot,
) []v1beta1.RemediationPolicyStatus {
	covered := map[*v1beta1.RemediationPolicy]*coverage{}
	for _, policy := range policies {
		covered[policy] = &coverage{status: v1beta1.RemediationPolicyStatus{ObservedGeneration: policy.Generation, Conditions: slices.Clone(policy.Status.Conditions)}}
	}
	byCheck, policiesOf := map[string]*coverage{}, healthcheck.PolicyFinder(policies)
	for _, mhc := range healthChecks {
		matching := policiesOf(mhc)
		for i, policy := range matching {
			switch c := covered[policy]; {
			case i > 0:
				c.overridden = append(c.overridden, fmt.Sprintf("%s (by %s)", mhc.Name, matching[0].Name))
			case claim.Of(mhc).Instance == "":
				c.unclaimed = append(c.unclaimed, mhc.Name)
			default:
				byCheck[mhc.Name] = c
				c.status.HealthCheckCount++
				appendBounded(&c.status.HealthChecks, mhc.Name)
				if held := meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.RemediationHeldCondition); held != nil && held.Status == metav1.ConditionTrue {
					appendBounded(&c.status.Held, v1beta1.HeldRepairs{HealthCheck: mhc.Name, Reason: held.Reason, Message: text.Cut(held.Message, 4096)})
				}
			}
		}
	}
	for _, record := range records {
		if c := byCheck[record.Spec.HealthCheck]; c != nil && record.Spec.Outcome == "" {
			c.status.InFlightCount++
			appendBounded(&c.status.InFlight, record.Name)
		}
	}
	result := make([]v1beta1.RemediationPolicyStatus, len(policies))
	for i, policy := range policies {
		c := covered[policy]
		enforced := c.enforced(policy)
		for _, ref := range templatesOf(policy) {
			if problem, _ := read.TemplateProblem(ref); problem != "" {
				enforced.Message = strings.TrimSpace(enforced.Message + "\nA repair would be held: " + problem)
			}
		}
		meta.SetStatusCondition(&c.status.Conditions, enforced)
		result[i] = c.status
	}
	return result
}

func templatesOf(policies ...*v1beta1.RemediationPolicy) (refs []v1beta1.TemplateReference) {
	seen := sets.New[v1beta1.TemplateReference]()
	for _, p := range policies {
		for _, step := range rpol.Steps(p.Spec) {
			if ref := step.TemplateRef; ref != nil && !seen.Has(*ref) {
				refs = append(refs, *ref)
				seen.Insert(*ref)
			}
		}
	}
	return refs
}

func appendBounded[T any](list *[]T, item T) {
	if len(*list) < maxEntries {
		*list = append(*list, item)
	}
}

func (c *coverage) enforced(policy *v1beta1.RemediationPolicy) metav1.Condition {
	var gaps []string
	if len(c.unclaimed) > 0 {
		gaps = append(gaps, "Not enforced on "+strings.Join(text.First(c.unclaimed, 10), ", ")+": no mhc-manager has claimed these, and the built-in controller ignores policies")
	}
	if len(c.overridden) > 0 {
		gaps = append(gaps, "Overridden on "+strings.Join(text.First(c.overridden, 10), ", ")+": the highest priority applies, then the first by name")
	}
	condition := metav1.Condition{
		Type: v1beta1.PolicyEnforcedCondition, Status: metav1.ConditionFalse,
		Message: strings.Join(gaps, "\n"), ObservedGeneration: policy.Generation,
	}
	switch err := healthcheck.ValidatePolicy(policy); {
	case err != nil:
		condition.Reason, condition.Message = v1beta1.InvalidPolicyReason, "Repairs are held wherever no other policy overrides it: "+err.Error()
	case len(c.unclaimed) > 0:
		condition.Reason = v1beta1.NotClaimedReason
	case c.status.HealthCheckCount > 0 && policy.Spec.Mode == v1beta1.ModeObserve:
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.ObservingReason
	case c.status.HealthCheckCount > 0 && isPaused(policy):
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.PolicyPausedReason
		condition.Message = strings.TrimSpace("Nothing is repaired while it is paused" + healthcheck.PauseTerms(policy) + "\n" + condition.Message)
	case c.status.HealthCheckCount > 0:
		condition.Status, condition.Reason = metav1.ConditionTrue, v1beta1.EnforcedReason
	case len(c.overridden) > 0:
		condition.Reason = v1beta1.OverriddenReason
	default:
		condition.Reason, condition.Message = v1beta1.NoMatchReason, "spec.healthCheckSelector matches no MachineHealthCheck of this namespace"
	}
	return condition
}
