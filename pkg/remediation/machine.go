package remediation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/text"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (r *run) changeMachine(ctx context.Context, plan *healthcheck.MachinePlan) {
	machine, change, start := plan.Machine, plan.Change, plan.Change.Start

	// Without a policy a mark does not wait for its record. A request does, for a moment:
	// only the record finds it again once the template is changed.
	recordFirst := start != nil && (start.Record.Required || start.Step.TemplateRef != nil)
	var record *v1beta1.MachineRemediation
	if recordFirst {
		written, err := r.sendRecord(ctx, start.Record)
		if record = cmp.Or(written, start.Recorded); !r.note(err) && start.Record.Required {
			if !stale(err) {
				r.refuse(machine.UID, recordRefusal(err))
			}
			return
		}
	}

	err := r.guarded(ctx, plan, func(ctx context.Context) error { return r.patchMachine(ctx, plan) })
	if err != nil && !stale(err) {
		r.refuse(machine.UID, targets.Refusal{Message: "the Machine cannot be written: " + text.Line(err.Error(), 300)})
	}
	done := r.note(err)
	if done {
		logVerdict(ctx, plan)
	}
	if !stale(err) {
		for _, request := range change.DeleteRequests {
			done = r.note(r.deleteRequest(ctx, request)) && done
		}
	}
	if !done || start != nil && start.Step.TemplateRef != nil && !r.createRequest(ctx, plan, record) {
		return
	}
	if start != nil && start.Step.Type == v1beta1.StepApproval && cmp.Or(record, start.Recorded) != nil {
		// The write to the Machine has shown that it has no approval now.
		record = cmp.Or(record, start.Recorded)
		r.noteRequest(ctx, record, record.Spec.Steps[len(record.Spec.Steps)-1].StartedAt)
	}
	r.noteWritten(ctx, plan)
	books := bookkeeping{machine: plan}
	if start != nil && !recordFirst {
		books.history = start.Record
	}
	r.keepBooks(ctx, books)
}

// guarded lets the Guard stop a write that begins a step, and know of one that withdraws a mark.
func (r *run) guarded(ctx context.Context, plan *healthcheck.MachinePlan, write func(context.Context) error) error {
	if r.Guard == nil || plan.Change.Start == nil && plan.Action() != healthcheck.ActionUnmark {
		return write(ctx)
	}
	return r.Guard.Write(ctx, plan, write)
}

// logVerdict has one line for each change of a verdict, or of the holds that its message names. A first True verdict is no news.
func logVerdict(ctx context.Context, plan *healthcheck.MachinePlan) {
	logger := log.FromContext(ctx).WithValues("Machine", plan.Machine.Name)
	if plan.Change.Routine {
		logger = logger.V(3)
	}
	if verdict := meta.FindStatusCondition(plan.Change.Conditions, clusterv1.MachineHealthCheckSucceededCondition); verdict != nil {
		holds := make([]healthcheck.Rule, len(plan.Holds))
		for i, hold := range plan.Holds {
			holds[i] = hold.Rule
		}
		logger.Info("The verdict or its holds changed", "status", verdict.Status, "reason", verdict.Reason, "holds", holds, "message", verdict.Message)
	} else if slices.Contains(plan.Change.RemoveConditions, clusterv1.MachineHealthCheckSucceededCondition) {
		logger.Info("The verdict is removed")
	}
}

func (r *run) noteWritten(ctx context.Context, plan *healthcheck.MachinePlan) {
	for _, event := range plan.Change.Events {
		log.FromContext(ctx).Info(event.Message, "Machine", plan.Machine.Name, "reason", event.Reason)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.result.Written = append(r.result.Written, plan); r.result.WrittenAt == nil {
		r.result.WrittenAt = map[types.UID]time.Time{}
	}
	r.result.WrittenAt[plan.Machine.UID] = time.Now()
}

// announce also tells the MachineHealthCheck, which is still there when the Machine has gone.
func (r *run) announce(plan *healthcheck.MachinePlan) {
	r.emit(plan.Machine, plan.Change.Events)
	for _, check := range r.plan.HealthChecks {
		if name := check.Stored.Name; name == plan.RepairedBy || plan.RepairedBy == "" && len(plan.Assessments) > 0 && name == plan.Assessments[0].HealthCheck {
			r.emit(check.Stored, plan.Change.Events)
		}
	}
}

// patchMachine sends the resourceVersion that was decided on, so that a user who has just
// excluded the Machine wins. A start always sends it, even with nothing to change.
func (r *run) patchMachine(ctx context.Context, plan *healthcheck.MachinePlan) error {
	machine, change, version, through := plan.Machine, plan.Change, plan.Machine.ResourceVersion, r.Client
	if action := plan.Action(); action == healthcheck.ActionUnmark || action == healthcheck.ActionDeleteRequest {
		through = r.withdrawer()
	}
	send := func(operations []jsonpatch.Operation, status bool) error {
		body, err := json.Marshal(append(operations, jsonpatch.NewOperation("replace", "/metadata/resourceVersion", version)))
		if err != nil {
			return err
		}
		written := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Name}}
		if patch := client.RawPatch(types.JSONPatchType, body); status {
			err = through.Status().Patch(ctx, written, patch)
		} else {
			err = through.Patch(ctx, written, patch)
		}
		if err != nil {
			return r.explainFailure(ctx, through, machine, version, err)
		}
		version = written.ResourceVersion
		r.Memory.Remember(written)
		return nil
	}

	if operations := statusOperations(machine, change); len(operations) > 0 || change.Start != nil {
		if err := send(operations, true); err != nil {
			return err
		}
	}
	var removals []jsonpatch.Operation
	for _, key := range change.RemoveAnnotations {
		if _, found := machine.Annotations[key]; found {
			removals = append(removals, jsonpatch.NewOperation("remove", "/metadata/annotations/"+pointerEscaper.Replace(key), nil))
		}
	}
	if len(removals) > 0 {
		return send(removals, false)
	}
	return nil
}

// explainFailure reads the Machine, because a patch that no longer fits is not always
// answered with a conflict, and because the next decision must not wait for a cache.
func (r *run) explainFailure(ctx context.Context, through client.Reader, machine *clusterv1.Machine, version string, failure error) error {
	current := &clusterv1.Machine{}
	switch err := through.Get(ctx, client.ObjectKeyFromObject(machine), current); {
	case apierrors.IsNotFound(err):
		r.Memory.Forget(machine)
		return targets.ErrStale
	case err == nil && current.ResourceVersion != version:
		r.Memory.Remember(current)
		return targets.ErrStale
	}
	return fmt.Errorf("writing Machine %s: %w", machine.Name, failure)
}

// statusOperations touches only our own entries, so no other controller's condition can be lost.
func statusOperations(machine *clusterv1.Machine, change *healthcheck.MachineChange) []jsonpatch.Operation {
	current := listOperations("/status/conditions", machine.Status.Conditions, change.Conditions, change.RemoveConditions,
		func(c metav1.Condition) string { return c.Type })
	deprecated := listOperations("/status/deprecated/v1beta1/conditions", machine.GetV1Beta1Conditions(), change.V1Beta1Conditions, change.RemoveConditions,
		func(c clusterv1.Condition) string { return string(c.Type) })

	var parents []jsonpatch.Operation
	add := func(path string) { parents = append(parents, jsonpatch.NewOperation("add", path, struct{}{})) }
	if len(current)+len(deprecated) > 0 && reflect.ValueOf(machine.Status).IsZero() {
		add("/status")
	}
	if len(deprecated) > 0 && machine.Status.Deprecated == nil {
		add("/status/deprecated")
	}
	if len(deprecated) > 0 && (machine.Status.Deprecated == nil || machine.Status.Deprecated.V1Beta1 == nil) {
		add("/status/deprecated/v1beta1")
	}
	return slices.Concat(parents, current, deprecated)
}

func listOperations[C any](path string, stored, set []C, remove []string, typeOf func(C) string) []jsonpatch.Operation {
	if len(stored) == 0 && len(set) > 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", path, set)}
	}
	var operations []jsonpatch.Operation
	for _, condition := range set {
		if i := slices.IndexFunc(stored, func(c C) bool { return typeOf(c) == typeOf(condition) }); i >= 0 {
			operations = append(operations, jsonpatch.NewOperation("replace", fmt.Sprint(path, "/", i), condition))
		} else {
			operations = append(operations, jsonpatch.NewOperation("add", path+"/-", condition))
		}
	}
	for i, condition := range slices.Backward(stored) {
		if slices.Contains(remove, typeOf(condition)) {
			operations = append(operations, jsonpatch.NewOperation("remove", fmt.Sprint(path, "/", i), nil))
		}
	}
	return operations
}
