// Package differential gives the same objects to Cluster API's own reconciler and to ours.
package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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
		synctest.Test(t, func(t *testing.T) {
			// In the bubble the clock is exact. The built-in controller acts just after a deadline, not at it.
			time.Sleep(time.Nanosecond)
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			f := generate(d)
			for round := range 2 {
				theirs, ours := builtIn.run(t, f), runOurs(t, f)
				for i := range f.checks {
					for _, unexplained := range compare(f, theirs, ours, i, tally) {
						t.Errorf("seed %d, round %d: %s", seed, round, unexplained)
					}
				}
				f = pick(d, theirs, ours)
				time.Sleep(pick(d, time.Second, time.Minute, 5*time.Minute))
				f.disturb(d)
			}
		})
	}
	t.Logf("%d cases", cases)
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d  %s", tally[name], name)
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

// compare returns the differences about one check that no correction explains.
func compare(before, theirs, ours *fleet, check int, tally map[string]int) []string {
	var unexplained []string
	theirCheck, ourCheck := theirs.checkView(check), ours.checkView(check)
	var doubted int32
	for i := range before.machines {
		if pool := before.machines[i].Labels["pool"]; pool != before.checks[check].Name && (check > 0 || len(before.checks) > 1 && pool == "b") {
			continue
		}
		c := contrast{
			fleet: before, mhc: &before.checks[check], machine: &before.machines[i], theirCheck: theirCheck, ourCheck: ourCheck,
			before: before.machineView(i), theirs: theirs.machineView(i), ours: ours.machineView(i),
		}
		for j, other := range ours.machines {
			if _, found := other.Labels[clusterv1.MachineControlPlaneLabel]; found && ours.machineView(j).request != "" {
				c.anotherControlPlaneRequest = true
			}
		}
		if c.doubt() != "" {
			doubted++
		}
		if c.theirs == c.ours {
			tally["same verdict: "+c.ours.verdict]++
		} else if name := c.correction(); name != "" {
			tally["Machine differs by correction "+name]++
		} else {
			unexplained = append(unexplained, fmt.Sprintf("Machine %s\nbefore %+v\ntheirs %+v\nours   %+v\n%+v\n%s", c.machine.Name, c.before, c.theirs, c.ours, ourCheck,
				meta.FindStatusCondition(ours.checks[check].Status.Conditions, "HealthCheckSucceeded")))
		}
	}

	// Where we doubt a Machine that the built-in controller calls healthy, the counts differ by just those.
	fewer := theirCheck.healthy - ourCheck.healthy
	same := theirCheck
	if fewer != 0 && fewer <= doubted && -fewer <= doubted {
		same.healthy, same.room, same.allowed, same.oldAllowed = ourCheck.healthy, ourCheck.room, ourCheck.allowed, ourCheck.oldAllowed
	}
	switch {
	case theirCheck == ourCheck && (ours.checks[check].Status.ObservedGeneration == theirs.checks[check].Status.ObservedGeneration || !before.template):
		tally["same status: "+ourCheck.allowed]++
	case theirCheck != ourCheck && same == ourCheck:
		tally["status differs by correction 2 or 4"]++
	default:
		unexplained = append(unexplained, fmt.Sprintf("MachineHealthCheck %s\ntheirs %+v\nours   %+v\n%s", before.checks[check].Name, theirCheck, ourCheck,
			meta.FindStatusCondition(ours.checks[check].Status.Conditions, "HealthCheckSucceeded")))
	}
	return unexplained
}
