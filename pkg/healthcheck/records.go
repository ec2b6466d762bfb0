package healthcheck

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
)

// record is a MachineRemediation as this decision would leave it.
type record struct {
	v1beta1.MachineRemediationSpec
	name string
	// stored is nil for a new record.
	stored *v1beta1.MachineRemediation
	// machine and replacement are nil when those Machines are gone.
	machine, replacement *subject
	// starts is true when the record is written with the step that it begins.
	starts bool
	// binding is true when a limit depends on the record, which must then not be pruned.
	binding bool
	pruned  bool
}

func (r *record) open() bool {
	return r.Outcome == ""
}

// step returns the newest step.
func (r *record) step() *v1beta1.StepRecord {
	return &r.Steps[len(r.Steps)-1]
}

func (r *record) stepOpen() bool {
	return r.step().Result == ""
}

// mayHaveRequested does not go by requestedAt, which is missing when the reply to a request was lost.
func (r *record) mayHaveRequested(kind schema.GroupKind) bool {
	return slices.ContainsFunc(r.Steps, func(step v1beta1.StepRecord) bool {
		return step.TemplateRef != nil && step.TemplateRef.RequestKind().GroupKind() == kind
	})
}

// deadline returns the end of the open step under a check's steps, or zero.
func (r *record) deadline(c *check) time.Time {
	step := r.step()
	if !r.stepOpen() || step.RequestedAt.IsZero() || int(step.Index) >= len(c.steps) || c.steps[step.Index].TimeoutSeconds == 0 {
		return time.Time{}
	}
	// RequestedAt has lost up to a second to rounding.
	return step.RequestedAt.Add(seconds(c.steps[step.Index].TimeoutSeconds) + time.Second)
}

func (r *record) lifted() bool {
	return !r.LiftedAt.IsZero()
}

func (d *decision) loadRecords() {
	for _, stored := range d.Records {
		if len(stored.Spec.Steps) == 0 || len(stored.Spec.Causes) == 0 || d.ofEarlierCluster(stored) {
			continue
		}
		d.records = append(d.records, &record{MachineRemediationSpec: *stored.Spec.DeepCopy(), name: stored.Name, stored: stored})
	}
	slices.SortFunc(d.records, olderFirst)
	for _, r := range d.records {
		// A move keeps names and changes UIDs. Otherwise a new UID is a new Machine, which inherits nothing.
		moved := d.Cluster != nil && r.ClusterUID != d.Cluster.UID
		if s := d.subjectNamed(r.MachineName); s != nil && (moved || s.Machine.UID == r.MachineUID) {
			r.machine = s
			if s.open() == nil {
				s.record = r
			}
		}
		if moved {
			r.ClusterUID = d.Cluster.UID
			if r.machine != nil {
				r.MachineUID = r.machine.Machine.UID
			}
		}
		if r.Replacement != "" {
			r.replacement = d.subjectNamed(r.Replacement)
		}
		if annotated(r.stored, v1beta1.ResumeAnnotation) && !r.lifted() && (r.Relapse != nil || r.Outcome == v1beta1.OutcomeGaveUp) {
			r.LiftedAt = d.stamp()
		}
	}
}

func olderFirst(a, b *record) int {
	return cmp.Or(a.StartedAt.Compare(b.StartedAt.Time), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
}

// ofEarlierCluster finds a record that only waits for the garbage collector.
func (d *decision) ofEarlierCluster(stored *v1beta1.MachineRemediation) bool {
	return d.Cluster != nil && slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Cluster" && owner.UID != d.Cluster.UID
	})
}

// newRecord names the record after its Machine, so that writing it twice fails instead of counting twice.
func (d *decision) newRecord(s *subject, causes []Finding) *record {
	digest := sha256.Sum256([]byte(s.Machine.UID))
	stem := fmt.Sprintf("%s-%x-", strings.TrimRight(s.Machine.Name[:min(len(s.Machine.Name), 200)], "-."), digest[:3])
	number := 1
	for _, stored := range d.Records {
		var n int
		if rest, found := strings.CutPrefix(stored.Name, stem); found {
			if _, err := fmt.Sscan(rest, &n); err == nil {
				number = max(number, n+1)
			}
		}
	}
	r := &record{name: fmt.Sprint(stem, number), machine: s, MachineRemediationSpec: v1beta1.MachineRemediationSpec{
		ClusterName: d.Cluster.Name, ClusterUID: d.Cluster.UID,
		MachineName: s.Machine.Name, MachineUID: s.Machine.UID,
		NodeName: s.Machine.Status.NodeRef.Name,
		Pool:     s.pool(), FailureDomain: s.FailureDomain(), ControlPlane: s.controlPlane(),
		HealthCheck:    s.by.mhc.Name,
		UnhealthySince: metav1.NewTime(d.since(causes)),
		StartedAt:      d.stamp(),
	}}
	if s.by.policy != nil {
		r.Policy = s.by.policy.Name
	}
	for _, cause := range causes {
		// Beyond what a person reads, skipFor needs one cause of each reason.
		if len(r.Causes) < maxListed || !r.causedBy(cause.Reason) {
			r.Causes = append(r.Causes, v1beta1.Cause{Reason: cause.Reason, Message: cause.Message})
		}
	}
	s.record, d.records = r, append(d.records, r)
	return r
}

func (r *record) causedBy(reason v1beta1.VerdictReason) bool {
	return slices.ContainsFunc(r.Causes, func(cause v1beta1.Cause) bool { return cause.Reason == reason })
}

// since returns when the oldest of the causes began.
func (d *decision) since(causes []Finding) time.Time {
	since := d.stamp().Time
	for _, cause := range causes {
		if !cause.Since.IsZero() && cause.Since.Before(since) {
			since = cause.Since.UTC()
		}
	}
	return since
}

func (d *decision) addStep(r *record, index int, step v1beta1.Step) {
	r.Steps = append(r.Steps, v1beta1.StepRecord{Index: int32(index), Type: step.Type, TemplateRef: step.TemplateRef, StartedAt: d.stamp()})
}

func (d *decision) endStep(r *record, result v1beta1.StepResult) {
	if r.stepOpen() {
		r.step().Result, r.step().EndedAt = result, d.stamp()
	}
}

func (d *decision) finish(r *record, result v1beta1.StepResult, outcome v1beta1.Outcome, message string) {
	d.endStep(r, result)
	r.Outcome, r.Message, r.FinishedAt = outcome, message, d.stamp()
}

func (d *decision) recordChange(r *record) RecordChange {
	if r.stored != nil && equality.Semantic.DeepEqual(r.stored.Spec, r.MachineRemediationSpec) {
		return RecordChange{}
	}
	object := r.stored.DeepCopy()
	if object == nil {
		// `clusterctl move` follows the owner reference; one to the Machine would end the record with it.
		object = &v1beta1.MachineRemediation{ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Key.Namespace, Name: r.name,
			Labels:          map[string]string{clusterv1.ClusterNameLabel: d.Key.Name},
			OwnerReferences: []metav1.OwnerReference{d.clusterReference()},
		}}
	}
	object.Spec = r.MachineRemediationSpec
	return RecordChange{Stored: r.stored, Record: object, Required: r.Policy != "" || d.policyOf(r) != nil}
}

func (d *decision) clusterReference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: d.Cluster.Name, UID: d.Cluster.UID}
}

// policyOf returns the policy under whose limits a repair counts now.
func (d *decision) policyOf(r *record) *v1beta1.RemediationPolicy {
	if c := d.checkNamed(r.HealthCheck); c != nil {
		return c.policy
	}
	if i := slices.IndexFunc(d.Policies, func(policy *v1beta1.RemediationPolicy) bool { return policy.Name == r.Policy }); i >= 0 {
		return d.Policies[i]
	}
	return nil
}

// writeRecords plans the records that have changed, and prunes the oldest.
func (d *decision) writeRecords() {
	finished := 0
	for _, r := range slices.Backward(d.records) {
		if r.starts {
			r.machine.Change.Start.Record = d.recordChange(r)
			continue
		}
		if !r.open() {
			finished++
			age, count := d.options.HistoryMaxAge, d.options.HistoryMaxCount
			if r.stored != nil && !d.binding(r) && (count > 0 && finished > count || age > 0 && d.reached(r.FinishedAt.Add(age))) {
				d.plan.Records = append(d.plan.Records, RecordChange{Stored: r.stored})
				r.pruned = true
				continue
			}
		}
		if change := d.recordChange(r); change.Record != nil {
			d.plan.Records = append(d.plan.Records, change)
		}
	}
}

func (d *decision) binding(r *record) bool {
	// A Machine that is still condemned may have a request or a mark that only its record explains.
	if s := r.machine; s != nil && s.record == r && (s.condemned() || s.State == Failed) {
		return true
	}
	return r.binding
}
