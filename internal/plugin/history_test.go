package plugin

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) metav1.Time { return metav1.NewTime(newYear.Add(time.Duration(n) * time.Minute)) }

// recovered is unhealthy from minute 0, begins at 5 and ends at 20.
func recovered(edit func(*v1beta1.MachineRemediationSpec)) repair {
	r := repair{Namespace: "team", MachineRemediationSpec: v1beta1.MachineRemediationSpec{
		ClusterName: "demo", Pool: v1beta1.PoolReference{Name: "md"}, Causes: []v1beta1.Cause{{Reason: "UnhealthyNode"}}, Steps: []v1beta1.StepRecord{{Type: v1beta1.StepOwner}},
		UnhealthySince: minute(0), StartedAt: minute(5), FinishedAt: minute(20), Outcome: v1beta1.OutcomeRecovered,
	}}
	edit(&r.MachineRemediationSpec)
	return r
}

func TestTheTimeOfARepairIsDividedWithoutCountingAnyTwice(t *testing.T) {
	type spec = v1beta1.MachineRemediationSpec
	twoSteps := func(first v1beta1.StepResult, ended, next int) func(*spec) {
		return func(s *spec) {
			s.Steps = []v1beta1.StepRecord{{StartedAt: minute(5), EndedAt: minute(ended), Result: first}, {StartedAt: minute(next)}}
		}
	}
	for want, edit := range map[string]func(*spec){
		"5 0 15": func(*spec) {},
		"5 0 7":  func(s *spec) { s.HealthySince = minute(12) },
		"5 4 11": func(s *spec) {
			s.StartedAt, s.Holds = minute(9), []v1beta1.HoldRecord{{Rule: "Breaker", Since: minute(5), Seconds: 120}, {Rule: "Cooldown", Since: minute(6), Seconds: 180}}
		},
		"5 6 9": func(s *spec) {
			s.Holds = []v1beta1.HoldRecord{{Rule: "Approval", Since: minute(10), Seconds: 300}, {Rule: "MaxInFlight", Since: minute(15), Seconds: 60}}
			s.Steps = []v1beta1.StepRecord{{Type: v1beta1.StepApproval, RequestedAt: minute(10), EndedAt: minute(15)}}
		},
		"2 3 15": func(s *spec) { s.FailedAt = minute(2) },
		"5 7 8": func(s *spec) {
			s.Interruptions = v1beta1.Interruptions{PausedSeconds: 360, RepeatedAt: minute(16)}
			s.Holds = []v1beta1.HoldRecord{{Rule: "PolicyPaused", Since: minute(9), Seconds: 300}}
		},
		"5 50 none": func(s *spec) { s.Outcome, s.FinishedAt, s.Interruptions.PausedAt = "", metav1.Time{}, minute(10) },
		"5 2 13":    func(s *spec) { s.Interruptions.PausedAt, s.Steps[0].EndedAt = minute(8), minute(10) },
		"5 3 12":    twoSteps(v1beta1.StepWithdrawn, 8, 11),
		"5 1 14":    twoSteps(v1beta1.StepTimedOut, 8, 9),
		"5 0 9": func(s *spec) {
			twoSteps(v1beta1.StepHandedToOwner, 8, 11)(s)
			s.FinishedAt = minute(14)
		},
		"5 0 none": func(s *spec) { s.Outcome = v1beta1.OutcomeReplaced },
		"5 55 none": func(s *spec) {
			s.Outcome, s.FinishedAt, s.Steps = "", metav1.Time{}, []v1beta1.StepRecord{{Type: v1beta1.StepApproval, RequestedAt: minute(5)}}
		},
	} {
		r, repair := timed(recovered(edit), minute(60).Time), "none"
		if r.RepairSeconds != nil {
			repair = fmt.Sprint(*r.RepairSeconds / 60)
		}
		if got := fmt.Sprint(r.DetectSeconds/60, " ", r.HeldSeconds/60, " ", repair); got != want {
			t.Errorf("the minutes to detect, held and to repair are %s, want %s", got, want)
		}
	}
}

func TestAWaitThatNoRuleCausedIsNamedToo(t *testing.T) {
	r := recovered(func(s *v1beta1.MachineRemediationSpec) {
		s.FailedAt, s.Holds = minute(1), []v1beta1.HoldRecord{{Rule: "Cooldown", Since: minute(4), Seconds: 60}}
	})
	if got := fmt.Sprint(r.held(newYear), " ", r.heldBy(newYear)); got != "Cooldown(60s),Other(3m) [Cooldown Other]" {
		t.Error(got)
	}
	r = recovered(func(s *v1beta1.MachineRemediationSpec) {
		s.Holds = []v1beta1.HoldRecord{{Rule: "RepeatBackoff", Since: minute(9), Seconds: 60}, {Rule: "Other", Since: minute(6), Seconds: 240}}
	})
	if got := fmt.Sprint(r.held(newYear), " ", timed(r, newYear).HeldSeconds); got != "RepeatBackoff(60s),Other(3m) 240" {
		t.Errorf("the pause of an earlier step is shown as %s", got)
	}
	r = recovered(func(s *v1beta1.MachineRemediationSpec) {
		s.HealthySince, s.Interruptions = minute(10), v1beta1.Interruptions{PausedSeconds: 300, ResumedAt: minute(18)}
	})
	if got := r.held(newYear); got != "" {
		t.Errorf("a pause after the recovery is shown as %s", got)
	}
}

func TestTotalsAreOfTheRepairsThatBeganInThePeriod(t *testing.T) {
	report := reportOn([]repair{
		recovered(func(s *v1beta1.MachineRemediationSpec) { s.StartedAt = minute(4) }),
		recovered(func(*v1beta1.MachineRemediationSpec) {}),
		recovered(func(s *v1beta1.MachineRemediationSpec) { s.StartedAt = minute(7) }),
		recovered(func(s *v1beta1.MachineRemediationSpec) {
			s.ClusterName, s.Outcome, s.Causes[0].ConditionType = "another", v1beta1.OutcomeGaveUp, "GPU"
		}),
		recovered(func(s *v1beta1.MachineRemediationSpec) { s.StartedAt = minute(8) }),
	}, period{minute(5).Time, minute(8).Time}, newYear, true)
	var out bytes.Buffer
	if err := printCSV(newPrinter(&out), report.Totals, totalsAsCSV); err != nil {
		t.Fatal(err)
	}
	const want = `by,name,repairs,detectMedianSeconds,detectMaxSeconds,detectTotalSeconds,heldMedianSeconds,heldMaxSeconds,heldTotalSeconds,repairMedianSeconds,repairMaxSeconds,repairTotalSeconds
all,,3,300,420,1020,0,0,0,840,900,1680
cluster,team/demo,2,360,420,720,0,0,0,840,900,1680
cluster,team/another,1,300,300,300,0,0,0,,,
pool,team/demo/md,2,360,420,720,0,0,0,840,900,1680
pool,team/another/md,1,300,300,300,0,0,0,,,
cause,UnhealthyNode,2,360,420,720,0,0,0,840,900,1680
cause,UnhealthyNode/GPU,1,300,300,300,0,0,0,,,
outcome,Recovered,2,360,420,720,0,0,0,840,900,1680
outcome,GaveUp,1,300,300,300,0,0,0,,,
`
	if out.String() != want {
		t.Errorf("the totals are\n%s", &out)
	}
}

func TestPoolsOfOneNameAndTwoKindsHaveTotalsOfTheirOwn(t *testing.T) {
	of := func(kind, name string) repair {
		return recovered(func(s *v1beta1.MachineRemediationSpec) { s.Pool = v1beta1.PoolReference{Kind: kind, Name: name} })
	}
	report := reportOn([]repair{of("KubeadmControlPlane", "a"), of("MachineDeployment", "a"), of("MachineDeployment", "b")}, period{}, newYear, false)
	var rows bytes.Buffer
	if err := printCSV(newPrinter(&rows), report.Repairs, repairsAsCSV); err != nil || !strings.Contains(rows.String(), ",KubeadmControlPlane\n") {
		t.Errorf("the rows are\n%s%v", &rows, err)
	}
	var pools []string
	for _, sum := range report.Totals {
		if sum.By == "pool" {
			pools = append(pools, sum.Name)
		}
	}
	if want := []string{"demo/a (KubeadmControlPlane)", "demo/a (MachineDeployment)", "demo/b"}; !slices.Equal(pools, want) {
		t.Errorf("the pools are %q, want %q", pools, want)
	}
}

func TestPruningIsMentionedOnlyWhereItMayHaveHappened(t *testing.T) {
	const day = 24 * 60
	of := func(name string, daysOld, records, daysAgo int) *cluster {
		record := &v1beta1.MachineRemediation{Spec: v1beta1.MachineRemediationSpec{Outcome: v1beta1.OutcomeRecovered, FinishedAt: minute(-daysAgo * day)}}
		return &cluster{Snapshot: &targets.Snapshot{
			Key: types.NamespacedName{Name: name}, Records: slices.Repeat([]*v1beta1.MachineRemediation{record}, records),
			Cluster: &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: minute(-daysOld * day)}},
		}}
	}
	clusters := []*cluster{of("new", 1, 1, 0), of("old", 99, 1, 0), of("busy", 9, 200, 1), of("kept", 99, 200, 60)}
	for days, want := range map[int]string{7: "[busy]", 40: "[old busy]"} {
		if got := fmt.Sprint(mayBePruned(clusters, minute(-days*day).Time, newYear)); got != want {
			t.Errorf("for %d days it names %s, want %s", days, got, want)
		}
	}
}

func TestAPeriodIsReadAsPeopleWriteIt(t *testing.T) {
	for written, want := range map[string]time.Time{
		"2030-01": newYear, "2030-01-01": newYear, "2030-01-01 00:05": minute(5).Time, "2030-01-01t01:05:00+01:00": minute(5).Time, "2030-01-01T00:05Z": minute(5).Time, "55m": minute(5).Time, "1d": minute(60 - 24*60).Time,
	} {
		if p, err := periodOf(written, "", minute(60).Time); err != nil || !p.Since.Equal(want) {
			t.Errorf("%q is %s: %v", written, p.Since, err)
		}
	}
	for written, words := range map[[2]string]string{
		{"01/02/2030", ""}: "--since is", {"", "-3d"}: "--until is", {"", "2030-02-30"}: "2030-01-31", {"2030-01-01", "2030-01-01"}: "start of that day", {"1d", "2d"}: "the later one",
	} {
		if _, err := periodOf(written[0], written[1], newYear); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q gives %v", written, err)
		}
	}
}

func FuzzNoTextBecomesAFormula(f *testing.F) {
	for _, seed := range []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " \u00a0=1", "a;=1", `a;"=1`, `",=1`, "a\n=1", "＝1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		r := recovered(func(s *v1beta1.MachineRemediationSpec) {
			s.NodeName, s.Causes[0].ConditionReason, s.Message = written, written, written
		})
		var out bytes.Buffer
		if err := printCSV(newPrinter(&out), []timedRepair{timed(r, newYear)}, repairsAsCSV); err != nil {
			t.Fatal(err)
		}
		lines, err := csv.NewReader(bytes.NewReader(out.Bytes())).ReadAll()
		if err != nil || len(lines) != 2 || strings.Count(out.String(), "\n") != 2 {
			t.Fatalf("%q is not two lines: %v", &out, err)
		}
		for _, cell := range slices.Concat(lines[1], strings.Split(out.String(), ";")) {
			if strings.IndexAny(strings.TrimLeft(cell, " \u00a0\""), "=+-@＝") == 0 {
				t.Errorf("the cell %q is a formula", cell)
			}
		}
	})
}

func FuzzInstant(f *testing.F) {
	for _, written := range []string{"2030-01", "2030-01-01 00:05", "2030-01-01T01:05:00+01:00", "1d12h", "01/02/2030", "0001-01"} {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		at, err := instantOf("--since", written, newYear)
		if err != nil && !strings.HasPrefix(err.Error(), "--since is ") || err == nil && at.Location() != time.UTC {
			t.Errorf("%q gives %s, %v", written, at, err)
		}
		// The zero time means that the period has no such end.
		if isOpen := err == nil && at.IsZero(); isOpen != (strings.TrimSpace(written) == "") {
			t.Errorf("%q leaves the period open: %t", written, isOpen)
		}
	})
}
