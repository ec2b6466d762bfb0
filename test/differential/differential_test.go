// Package differential gives the same objects to Cluster API's own reconciler and to ours.
package differential

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// Each case is compared twice: fresh, and after a disturbance of what one of the two controllers left.
func TestEveryDifferenceFromTheBuiltInIsANamedCorrection(t *testing.T) {
	cases, builtIn, tally := rig.Size(t, "MHC_TEST_CASES", 200), newPeer(t), map[string]int{}
	for seed := range uint64(cases) {
		synctest.Test(t, func(bubble *testing.T) {
			// In the bubble the clock is exact. The built-in controller acts just after a deadline, not at it.
			time.Sleep(time.Nanosecond)
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			f := generate(d)
			for round := range 2 {
				theirs, ours := builtIn.run(bubble, f), runOurs(bubble, f)
				predictions := predict(bubble, builtIn, f)
				for _, wrong := range compare(f, theirs, ours, predictions, tally) {
					t.Errorf("seed %d, round %d: %s", seed, round, wrong)
				}
				// What the built-in controller leaves of overlapping checks depends on their order.
				next := pick(d, theirs, ours)
				if f.overlaps {
					next = ours
				}
				f = next.after(f, predictions, next == ours)
				time.Sleep(pick(d, time.Second, time.Minute, 5*time.Minute))
				f.disturb(d)
			}
		})
	}
	t.Logf("%d cases", cases)
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d  %s", tally[name], name)
	}
	for _, correction := range strings.Fields("2 3 4 5 6 8 12 18 19 20 22") {
		if tally["Machine differs by correction "+correction] == 0 {
			t.Errorf("no case differs by correction %s", correction)
		}
	}
	for _, outcome := range []string{"HasRemediateAnnotation", "UnhealthyMachine", "NodeDeleted", "NodeStartupTimeout", "UnhealthyNode"} {
		if tally["same verdict: False/"+outcome] == 0 {
			t.Errorf("no case has the verdict %s", outcome)
		}
	}
}

// machineView is what owners and remediators read. Messages are ours to word.
type machineView struct{ verdict, oldVerdict, mark, oldMark, requested, request string }

type checkView struct {
	expected, healthy, room              int32
	allowed, oldAllowed, paused, targets string
	metadata                             string
}

func state(conditions []metav1.Condition, conditionType string) string {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return ""
}

func oldState(conditions clusterv1.Conditions, conditionType string) string {
	if i := slices.IndexFunc(conditions, func(c clusterv1.Condition) bool { return string(c.Type) == conditionType }); i >= 0 {
		return fmt.Sprint(conditions[i].Status, "/", conditions[i].Reason, "/", conditions[i].Severity)
	}
	return ""
}

func (f *fleet) machineView(i int) machineView {
	m := &f.machines[i]
	view := machineView{
		verdict: state(m.Status.Conditions, "HealthCheckSucceeded"), oldVerdict: oldState(m.GetV1Beta1Conditions(), "HealthCheckSucceeded"),
		mark: state(m.Status.Conditions, "OwnerRemediated"), oldMark: oldState(m.GetV1Beta1Conditions(), "OwnerRemediated"),
		requested: state(m.Status.Conditions, "ExternallyRemediated"),
	}
	if j := slices.IndexFunc(f.requests, func(r unstructured.Unstructured) bool { return r.GetName() == m.Name }); j >= 0 {
		r := f.requests[j]
		view.request = fmt.Sprint(r.Object["spec"], r.GetLabels(), r.GetAnnotations(), r.GetOwnerReferences())
	}
	return view
}

func (f *fleet) checkView(i int) checkView {
	mhc := &f.checks[i]
	return checkView{
		expected: ptr.Deref(mhc.Status.ExpectedMachines, -1), healthy: ptr.Deref(mhc.Status.CurrentHealthy, -1), room: ptr.Deref(mhc.Status.RemediationsAllowed, -1),
		allowed: state(mhc.Status.Conditions, "RemediationAllowed"), oldAllowed: oldState(mhc.GetV1Beta1Conditions(), "RemediationAllowed"),
		paused: state(mhc.Status.Conditions, "Paused"), targets: fmt.Sprint(mhc.Status.Targets),
		metadata: fmt.Sprint(mhc.Labels, mhc.OwnerReferences),
	}
}

// after notes, in the fleet that a round has left, what each Machine had failed.
func (f *fleet) after(before *fleet, predictions []*prediction, byUs bool) *fleet {
	f.byUs, f.lastRound, f.lastCauses = byUs, time.Now().Truncate(time.Second), map[string][]fault{}
	for _, p := range predictions {
		causes := before.causes(p.machine, p.acting)
		if !byUs && slices.ContainsFunc(p.acting, listsMirror) && mirrorIsDown(p.machine) && strings.Contains(fmt.Sprint(f.machines[slices.Index(predictions, p)].Status.Conditions), "NodeReady on Machine") {
			causes = append(causes, fault{name: "Machine NodeReady", status: "Unknown"})
		}
		// The built-in controller looks no further than the annotation.
		if !byUs && len(causes) > 0 && causes[0].name == annotationFault {
			causes = causes[:1]
		}
		f.lastCauses[p.machine.Name] = causes
	}
	return f
}

// compare requires of us exactly what is predicted, and of the built-in controller the same wherever no correction went into that.
func compare(before, theirs, ours *fleet, predictions []*prediction, tally map[string]int) (wrong []string) {
	// A check on which the built-in controller counts otherwise, or gives up halfway, differs in all its Machines.
	shared := map[*clusterv1.MachineHealthCheck]string{}
	for i := range before.checks {
		mhc := &before.checks[i]
		theirCheck, ourCheck := theirs.checkView(i), ours.checkView(i)
		want, correction := predictStatus(before, mhc, theirCheck, predictions)
		switch {
		case ourCheck != want:
			wrong = append(wrong, fmt.Sprintf("MachineHealthCheck %s\nwant %+v\nours %+v\n%s", mhc.Name, want, ourCheck, meta.FindStatusCondition(ours.checks[i].Status.Conditions, "HealthCheckSucceeded")))
		case theirCheck == want:
			tally["same status: "+want.allowed]++
		case correction == "":
			wrong = append(wrong, fmt.Sprintf("no correction explains MachineHealthCheck %s\ntheirs %+v\nours   %+v", mhc.Name, theirCheck, ourCheck))
		default:
			tally["status differs by correction "+correction]++
		}
		switch {
		case theirCheck.allowed != want.allowed:
			shared[mhc] = correction + ", through the breaker's count"
		case hasTemplate(mhc) && !before.template:
			shared[mhc] = "8"
		case hasTemplate(mhc) && len(before.requests)+len(theirs.requests) > 0:
			shared[mhc] = "5"
		}
	}
	for i, p := range predictions {
		for _, mhc := range p.acting {
			p.by(shared[mhc], true)
		}
		views := fmt.Sprintf("Machine %s, by %v\nbefore %+v\ntheirs %+v\nwant   %+v\nours   %+v\n%v", p.machine.Name, p.corrections, p.before, theirs.machineView(i), p.want, ours.machineView(i),
			meta.FindStatusCondition(ours.checks[0].Status.Conditions, "HealthCheckSucceeded"))
		switch {
		case ours.machineView(i) != p.want:
			wrong = append(wrong, views)
		case theirs.machineView(i) == p.want:
			tally["same verdict: "+p.want.verdict]++
		case len(p.corrections) == 0:
			wrong = append(wrong, "no correction explains "+views)
		default:
			tally["Machine differs by correction "+p.corrections[0]]++
		}
	}
	return wrong
}

// predictStatus takes the built-in controller's status, and counts again by the predicted verdicts.
func predictStatus(f *fleet, mhc *clusterv1.MachineHealthCheck, want checkView, predictions []*prediction) (_ checkView, correction string) {
	if *f.cluster.Spec.Paused || annotated(mhc, clusterv1.PausedAnnotation) {
		return want, ""
	}
	c := countOf(mhc, predictions)
	want.healthy, want.room, want.allowed, want.oldAllowed = int32(c.healthy), 0, "False/TooManyUnhealthy", "False/TooManyUnhealthy/Warning"
	if c.allows() {
		want.room, want.allowed, want.oldAllowed = int32(c.most-c.expected+c.healthy), "True/RemediationAllowed", "True//"
	}
	for _, p := range predictions {
		for _, name := range p.corrections {
			if slices.Contains(p.acting, mhc) && slices.Contains([]string{"2", "4", "12", "16", "18"}, name) {
				correction = cmp.Or(correction, name)
			}
		}
	}
	return want, correction
}
