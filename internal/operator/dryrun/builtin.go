package dryrun

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

// repair is a first step: a mark, a request from a template, or a wait for approval. The zero value is none.
type repair struct {
	action         healthcheck.Action
	kind, template string
}

func (r repair) String() string {
	switch r.action {
	case healthcheck.ActionMark:
		return "its owner, to be deleted"
	case healthcheck.ActionAskApproval:
		return "a person, for approval"
	default:
		return r.kind + " (template " + r.template + ")"
	}
}

// ours returns the repair that a Plan begins.
func ours(machine *healthcheck.MachinePlan) repair {
	switch action := machine.Action(); action {
	case healthcheck.ActionMark, healthcheck.ActionAskApproval:
		return repair{action: action}
	case healthcheck.ActionRequest:
		ref := machine.Change.Start.Step.TemplateRef
		return repair{action, ref.RequestKind().Kind, ref.Name}
	default:
		return repair{}
	}
}

// theirs returns the repair that the built-in controller has begun. A mark beside a request is the remediator's.
func theirs(machine *clusterv1.Machine, requests map[schema.GroupVersionKind]targets.RequestList) repair {
	for kind, list := range requests {
		if request, found := list.Items[machine.Name]; found {
			return repair{healthcheck.ActionRequest, kind.Kind, request.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation]}
		}
	}
	if meta.IsStatusConditionFalse(machine.Status.Conditions, clusterv1.MachineOwnerRemediatedCondition) {
		return repair{action: healthcheck.ActionMark}
	}
	return repair{}
}

// theirHold quotes the built-in controller, if it says that it repairs nothing under a check.
func theirHold(plan *healthcheck.Plan, healthCheck string) string {
	for _, check := range plan.HealthChecks {
		allowed := meta.FindStatusCondition(check.Stored.Status.Conditions, clusterv1.MachineHealthCheckRemediationAllowedCondition)
		if check.Stored.Name == healthCheck && allowed != nil && allowed.Status == metav1.ConditionFalse {
			return "; the built-in controller says " + text.Reason(allowed.Reason, allowed.Message)
		}
	}
	return ""
}

// BeforeTheirRepairs returns the snapshot as it was before the built-in controller acted, which tells what
// we would have begun, and not what we would adopt. It is nil once each of its repairs has been compared.
func (t *Trial) BeforeTheirRepairs(snapshot *targets.Snapshot) *targets.Snapshot {
	if !slices.ContainsFunc(snapshot.Machines, func(machine *clusterv1.Machine) bool {
		return theirs(machine, snapshot.Requests) != repair{} && !t.machines[machine.UID].compared
	}) {
		return nil
	}
	before := *snapshot
	before.Machines, before.Requests = slices.Clone(snapshot.Machines), map[schema.GroupVersionKind]targets.RequestList{}
	for kind := range snapshot.Requests {
		before.Requests[kind] = targets.RequestList{}
	}
	for i, machine := range before.Machines {
		if theirs(machine, snapshot.Requests) == (repair{}) {
			continue
		}
		untouched := *machine
		untouched.DeletionTimestamp, untouched.Status.Deprecated = nil, nil
		untouched.Status.Conditions = slices.DeleteFunc(slices.Clone(machine.Status.Conditions), func(c metav1.Condition) bool {
			return c.Type == clusterv1.MachineOwnerRemediatedCondition || c.Type == clusterv1.MachineExternallyRemediatedCondition || c.Type == clusterv1.MachineHealthCheckSucceededCondition
		})
		before.Machines[i] = &untouched
	}
	return &before
}
