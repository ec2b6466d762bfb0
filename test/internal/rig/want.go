package rig

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

// Absent is the state of a condition that is not there. The others read like "False/UnhealthyNode".
const Absent = "absent"

func hasCondition(conditions []metav1.Condition, conditionType, state string, words ...string) error {
	got, message := Absent, ""
	if found := meta.FindStatusCondition(conditions, conditionType); found != nil {
		got, message = string(found.Status)+"/"+found.Reason, found.Message
	}
	return cmp.Or(Require(state != "", "any %s would have an empty state: name one, or rig.Absent", conditionType),
		Require(strings.HasPrefix(got, state), "%s is %s, not %s: %s", conditionType, got, state, message), Contains(message, words...))
}

// Deprecated returns the state of a v1beta1 condition.
func Deprecated(conditions clusterv1.Conditions, conditionType string) string {
	for _, c := range conditions {
		if string(c.Type) == conditionType {
			return string(c.Status) + "/" + c.Reason
		}
	}
	return Absent
}

// WantMachine waits for a condition of a Machine.
func (w *World) WantMachine(name, conditionType, state string, words ...string) {
	w.Helper()
	w.Await(func() error {
		machine := w.GetMachine(name)
		if err := cmp.Or(Require(machine.Name != "", "it cannot be read"), hasCondition(machine.Status.Conditions, conditionType, state, words...)); err != nil {
			return fmt.Errorf("on Machine %s: %w", name, err)
		}
		return nil
	})
}

// WantVerdict waits for a Machine's HealthCheckSucceeded, in both lists.
func (w *World) WantVerdict(name, state string, words ...string) {
	w.Helper()
	w.WantMachine(name, clusterv1.MachineHealthCheckSucceededCondition, state, words...)
	status, _, _ := strings.Cut(state, "/")
	got := Deprecated(w.GetMachine(name).GetV1Beta1Conditions(), clusterv1.MachineHealthCheckSucceededCondition)
	w.Must(Require(strings.HasPrefix(got, status), "the v1beta1 verdict on %s is %s, not %s", name, got, status))
}

// WantHealthy waits for True verdicts.
func (w *World) WantHealthy(names ...string) {
	w.Helper()
	for _, name := range names {
		w.WantVerdict(name, "True")
	}
}

// WantMarked waits until Machines are handed to their owners.
func (w *World) WantMarked(names ...string) {
	w.Helper()
	w.AllowMarks(names...)
	for _, name := range names {
		w.Await(func() error {
			machine := w.GetMachine(name)
			w.note(machine)
			return Require(IsMarked(machine), "Machine %s is not marked: %v\n%s", name, machine.Status.Conditions, w.reports())
		})
	}
}

// WantMarkedAfter also requires that the mark was not early, and on the fake clock that it was not late.
func (w *World) WantMarkedAfter(deadline time.Time, name string) {
	w.Helper()
	w.WantMarked(name)
	at := w.MarkedAt(name)
	w.Must(Require(!at.Before(deadline) && (w.Sim == nil || at.Sub(deadline) <= 2*time.Second), "%s was marked at %s; the deadline is %s", name, at, deadline))
}

// WantUnmarked waits until OwnerRemediated is in neither list.
func (w *World) WantUnmarked(name string) {
	w.Helper()
	w.WantMachine(name, clusterv1.MachineOwnerRemediatedCondition, Absent)
	got := Deprecated(w.GetMachine(name).GetV1Beta1Conditions(), clusterv1.MachineOwnerRemediatedCondition)
	w.Must(Require(got == Absent, "the v1beta1 mark on %s is still %s", name, got))
}

// GetRequest reads a Machine's request.
func (w *World) GetRequest(kind, name string) (*unstructured.Unstructured, error) {
	request := w.Object(kind, name)
	return request, w.Management.Get(w.Context(), client.ObjectKeyFromObject(request), request)
}

// WantRequest waits for a Machine's request, of RequestKind unless a kind is given.
func (w *World) WantRequest(name string, kind ...string) *unstructured.Unstructured {
	w.Helper()
	w.AllowRequests(1, name)
	var request *unstructured.Unstructured
	w.Await(func() (err error) {
		if request, err = w.GetRequest(append(kind, RequestKind)[0], name); err != nil {
			return fmt.Errorf("%w\n%s", err, w.reports())
		}
		w.note(request)
		return nil
	})
	return request
}

// WantNoRequest waits until a Machine has no request.
func (w *World) WantNoRequest(name string, kind ...string) {
	w.Helper()
	w.Await(func() error {
		_, err := w.GetRequest(append(kind, RequestKind)[0], name)
		return Require(apierrors.IsNotFound(err), "Machine %s still has a request (%v)\n%s", name, err, w.reports())
	})
}

// WantStanding requires that a request is still the same one.
func (w *World) WantStanding(request *unstructured.Unstructured) {
	w.Helper()
	current, err := w.GetRequest(request.GetKind(), request.GetName())
	w.Must(cmp.Or(err, Require(current.GetUID() == request.GetUID(), "the request of %s was made again", request.GetName())))
}

// GetCheck returns a MachineHealthCheck, or an empty one if it cannot be read.
func (w *World) GetCheck(name string) *clusterv1.MachineHealthCheck {
	mhc := &clusterv1.MachineHealthCheck{}
	_ = w.Management.Get(w.Context(), client.ObjectKey{Namespace: w.Key.Namespace, Name: name}, mhc)
	return mhc
}

// WantCheck waits for a condition of a MachineHealthCheck.
func (w *World) WantCheck(name, conditionType, state string, words ...string) {
	w.Helper()
	w.Await(func() error { return hasCondition(w.GetCheck(name).Status.Conditions, conditionType, state, words...) })
}

// WantPolicy waits for a policy's PolicyEnforced, and returns its status.
func (w *World) WantPolicy(name, state string, words ...string) v1beta1.RemediationPolicyStatus {
	w.Helper()
	var policy v1beta1.RemediationPolicy
	w.Await(func() error {
		policy = v1beta1.RemediationPolicy{}
		return cmp.Or(w.Management.Get(w.Context(), client.ObjectKey{Namespace: w.Key.Namespace, Name: name}, &policy),
			hasCondition(policy.Status.Conditions, v1beta1.PolicyEnforcedCondition, state, words...))
	})
	return policy.Status
}

func (w *World) reports() string {
	var checks clusterv1.MachineHealthCheckList
	if err := w.Management.List(w.Context(), &checks, client.InNamespace(w.Key.Namespace)); err != nil {
		return err.Error()
	}
	var reports []string
	for _, mhc := range checks.Items {
		if health := meta.FindStatusCondition(mhc.Status.Conditions, v1beta1.HealthCheckSucceededCondition); health != nil && mhc.Spec.ClusterName == w.Key.Name {
			reports = append(reports, health.Message)
		}
	}
	return strings.Join(reports, "\n")
}

// WantSaid waits until a check's account has an entry about the Machine with all the words.
func (w *World) WantSaid(machine string, words ...string) {
	w.Helper()
	w.Await(func() error {
		reports := w.reports()
		if slices.ContainsFunc(entriesAbout(machine, reports), func(entry string) bool { return Contains(entry, words...) == nil }) {
			return nil
		}
		return fmt.Errorf("no entry about %s says %q:\n%s", machine, words, reports)
	})
}

// entriesAbout returns each entry of a message that begins with a Machine's name or lists it, unwrapped and after its heading.
func entriesAbout(machine, message string) []string {
	var entries []string
	heading := ""
	for entry := range strings.Lines(strings.ReplaceAll(message, "\n  ", " ")) {
		isItem := strings.HasPrefix(entry, "* ")
		if !isItem && !strings.HasPrefix(entry, "What to do") {
			heading = entry
		}
		names := strings.FieldsFunc(entry, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if strings.HasPrefix(entry, "* "+machine) || groupEntry.MatchString(entry) && slices.Contains(names, strings.TrimSuffix(machine, ":")) {
			entries = append(entries, heading+entry)
		}
	}
	return entries
}

var groupEntry = regexp.MustCompile(`^(\* )?\d+ Machines`)

// WantHeld waits until a rule is said to hold a Machine's repair, and requires that it is not marked.
func (w *World) WantHeld(machine string, rule healthcheck.Rule, words ...string) {
	w.Helper()
	w.WantSaid(machine+":", append(words, "held by "+string(rule))...)
	w.Await(func() error {
		return Require(!IsMarked(w.GetMachine(machine)), "%s is marked though it is held", machine)
	})
}

// WantCounts waits for a check's expectedMachines, currentHealthy and remediationsAllowed.
func (w *World) WantCounts(name string, expected, healthy, allowed int32) {
	w.Helper()
	w.Await(func() error {
		status := w.GetCheck(name).Status
		got := [...]int32{ptr.Deref(status.ExpectedMachines, -1), ptr.Deref(status.CurrentHealthy, -1), ptr.Deref(status.RemediationsAllowed, -1)}
		return Require(got == [...]int32{expected, healthy, allowed}, "%s counts %v, not [%d %d %d]: %v", name, got, expected, healthy, allowed, status.Conditions)
	})
}

// Events returns the events of the namespace.
func (w *World) Events() []corev1.Event {
	if w.Sim != nil {
		return w.Sim.Events()
	}
	var events corev1.EventList
	_ = w.Management.List(w.Context(), &events, client.InNamespace(w.Key.Namespace))
	return events.Items
}

// CountEvents returns how often an object has had an event, which reads like "Warning/RemediationRestricted".
func (w *World) CountEvents(object, event string, words ...string) int {
	count := 0
	for _, e := range w.Events() {
		if e.InvolvedObject.Name == object && e.Type+"/"+e.Reason == event && Contains(e.Message, words...) == nil {
			count += int(e.Count)
		}
	}
	return count
}

// WantEvent waits for an event.
func (w *World) WantEvent(object, event string, words ...string) {
	w.Helper()
	w.Await(func() error {
		return Require(w.CountEvents(object, event, words...) > 0, "%s has no event %s %q", object, event, words)
	})
}

// Records returns the Cluster's MachineRemediations.
func (w *World) Records() []v1beta1.MachineRemediation {
	var records v1beta1.MachineRemediationList
	_ = w.Management.List(w.Context(), &records, w.ofCluster()...)
	return records.Items
}

// WantRecord waits for a record of the Machine with an outcome, which is empty while the repair is under way.
func (w *World) WantRecord(machine string, outcome v1beta1.Outcome) *v1beta1.MachineRemediation {
	w.Helper()
	var record *v1beta1.MachineRemediation
	w.Await(func() error {
		records := w.Records()
		if i := slices.IndexFunc(records, func(r v1beta1.MachineRemediation) bool {
			return r.Spec.MachineName == machine && r.Spec.Outcome == outcome
		}); i >= 0 {
			record = &records[i]
			return nil
		}
		return errors.Join(fmt.Errorf("no record of %s has the outcome %q", machine, outcome), errors.New(w.reports()))
	})
	return record
}
