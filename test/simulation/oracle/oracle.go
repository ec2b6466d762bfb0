// Package oracle judges what the operator writes by what is really true in a World. It imports nothing of the operator.
package oracle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/simulation/world"
)

// Violation is a promise that the operator has broken.
type Violation struct {
	// Promise is the same for each case of a kind.
	Promise, Detail string
}

// Oracle follows one Cluster through a history.
type Oracle struct {
	fleet     *Fleet
	merged    mergedPolicies
	w         *world.World
	repairs   map[*world.Host]*repair
	asked     []asked
	questions map[*world.Host]*question
	// begun has, by policy, when its latest repairs began.
	begun        map[string][]time.Time
	recordWrites map[string]recordWrite
	// warnings are the messages of the Warning events.
	warnings  []string
	lastWrite time.Time
	// suspects are what was wrong with each host at the last inspection. One that is still so at the next is a violation.
	suspects map[*world.Host]Violation
}

// repair is what the operator has done to one host.
type repair struct {
	// started is when it last made a mark or a request, and marked whether that was a mark.
	started time.Time
	marked  bool
}

// newOracle returns one that sees each write, and looks around twice a minute.
func newOracle(fleet *Fleet, w *world.World) *Oracle {
	o := &Oracle{fleet: fleet, w: w, repairs: map[*world.Host]*repair{}, questions: map[*world.Host]*question{}, begun: map[string][]time.Time{}, recordWrites: map[string]recordWrite{}}
	w.OnWrite = o.seeWrite
	w.Every(inspectionInterval, func() bool { o.inspect(); o.judgeCalls(); return true })
	return o
}

func (o *Oracle) violate(promise, format string, args ...any) {
	if o.fleet.Violation == nil {
		o.fleet.Violation = &Violation{promise, fmt.Sprintf(format, args...)}
		o.w.Tell("VIOLATION: %s: %s", promise, o.fleet.Violation.Detail)
	}
}

// SeeError takes an error that the operator has logged.
func (o *Oracle) SeeError(err error) {
	if err != nil && strings.Contains(err.Error(), "panic: ") {
		o.violate("no pass panics", "%v", err)
	}
}

// SeeEvent takes a Kubernetes event of the operator.
func (o *Oracle) SeeEvent(eventType, reason, message string) {
	if eventType != corev1.EventTypeWarning {
		return
	}
	o.w.Tell("operator: Warning %s: %s", reason, message)
	if o.warnings = append(o.warnings, message); reason == "FenceMissing" {
		o.violate("only another writer is reported as one", "%s", message)
	}
}

func (o *Oracle) seeWrite(call world.Call, before, after client.Object) {
	o.lastWrite = time.Now()
	switch written := after.(type) {
	case *clusterv1.Machine:
		if holds := holdsOn(written); len(holds) > 0 && !slices.Equal(holds, holdsOn(before.(*clusterv1.Machine))) {
			o.w.Tell("operator: %s is held by %s", call.Name, strings.Join(holds, ", "))
		}
		if was, is := world.Marked(before.(*clusterv1.Machine)), world.Marked(written); is && !was && written.DeletionTimestamp == nil {
			o.w.Tell("operator: marks %s", call.Name)
			o.judgeStart(start{Call: call, host: o.w.Host(call.Name), machine: written})
		} else if was && !is {
			o.w.Tell("operator: withdraws the mark of %s", call.Name)
			o.repairOf(o.w.Host(call.Name)).marked = false
		}
	case *unstructured.Unstructured:
		o.w.Tell("operator: makes a %s for %s", call.Kind, call.Name)
		if machine := world.Get[clusterv1.Machine](o.w.Management, call.Name); machine != nil {
			o.judgeStart(start{Call: call, host: o.w.Host(call.Name), machine: machine, request: true, template: written.GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation]})
		}
	case *v1beta1.MachineRemediation:
		stored, _ := before.(*v1beta1.MachineRemediation)
		o.recordWrites[written.Name] = recordWrite{time.Now(), written.Spec.Outcome == ""}
		o.fleet.noteRecord(o, written)
		o.judgeRecord(call, stored, written)
	case nil:
		o.w.Tell("operator: %s %s %s", map[bool]string{true: "prunes", false: "deletes"}[call.Kind == world.RecordKind], call.Kind, call.Name)
	}
}

func (o *Oracle) repairOf(h *world.Host) *repair {
	if o.repairs[h] == nil {
		o.repairs[h] = &repair{}
	}
	return o.repairs[h]
}

// start is a mark or a request, as it is written.
type start struct {
	world.Call
	host     *world.Host
	machine  *clusterv1.Machine
	request  bool
	template string
}

func (o *Oracle) judgeStart(s start) {
	o.fleet.Starts++
	if excluded(s.machine) && !s.request {
		o.violate("an excluded Machine is left alone", "%s is marked", s.Name)
	} else if !o.editIsTooNew(s.host) {
		o.judgeEvidence(s)
		o.judgeProtections(s)
		o.fleet.judgeLimits(o, s)
	}
	o.fleet.noteStart(o, s)
	*o.repairOf(s.host) = repair{started: time.Now(), marked: !s.request}
}
