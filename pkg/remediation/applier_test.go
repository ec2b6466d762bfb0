package remediation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

const patchTime = 200 * time.Millisecond

// journal notes each write as "mark NAME", "record NAME" or "event NAME". It is also the Guard and the Memory.
type journal struct {
	client.Client
	record.EventRecorder
	// slow is a Machine whose patch takes ten times as long, and overruled one whose step the Guard stops.
	slow, overruled string
	// recordTime is how long a record takes.
	recordTime time.Duration

	mu     sync.Mutex
	writes []string
	events []time.Time
}

func (j *journal) note(what string, object metav1.Object) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writes = append(j.writes, what+" "+object.GetName())
}

type statusJournal struct {
	client.SubResourceWriter
	journal *journal
}

func (j *journal) Status() client.SubResourceWriter { return statusJournal{journal: j} }
func (*journal) Remember(client.Object)             {}
func (*journal) Forget(client.Object)               {}

func (s statusJournal) Patch(_ context.Context, machine client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	if time.Sleep(patchTime); machine.GetName() == s.journal.slow {
		time.Sleep(9 * patchTime)
	}
	s.journal.note("mark", machine)
	return nil
}

func (j *journal) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(j.recordTime):
		j.note("record", object)
		return nil
	}
}

func (j *journal) Event(object runtime.Object, _, _, _ string) {
	j.note("event", object.(metav1.Object))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, time.Now())
}

func (j *journal) Write(ctx context.Context, machine *healthcheck.MachinePlan, write func(context.Context) error) error {
	if machine.Machine.Name == j.overruled {
		return targets.ErrStale
	}
	return write(ctx)
}

func (j *journal) count(what string) int {
	return len(slices.DeleteFunc(slices.Clone(j.writes), func(write string) bool { return !strings.HasPrefix(write, what) }))
}

func (j *journal) apply(t *testing.T, guard Guard, plan *healthcheck.Plan) (result Result) {
	synctest.Test(t, func(t *testing.T) {
		result = (&Applier{Client: j, Recorder: j, Memory: j, Guard: guard}).Repair(t.Context(), plan)
	})
	return result
}

// marks plans one for each of the Machines m0, m1 and so on.
func marks(count int, recordsAreRequired bool) *healthcheck.Plan {
	plan := &healthcheck.Plan{}
	for i := range count {
		named := metav1.ObjectMeta{Name: fmt.Sprint("m", i), UID: types.UID(fmt.Sprint(i))}
		plan.Machines = append(plan.Machines, &healthcheck.MachinePlan{Machine: &clusterv1.Machine{ObjectMeta: named}, Change: &healthcheck.MachineChange{
			Conditions: []metav1.Condition{{Type: clusterv1.MachineOwnerRemediatedCondition}},
			Events:     []healthcheck.Event{{Reason: "Marked"}},
			Start: &healthcheck.Start{
				Step:   v1beta1.Step{Type: v1beta1.StepOwner},
				Record: healthcheck.RecordChange{Record: &v1beta1.MachineRemediation{ObjectMeta: named}, Required: recordsAreRequired},
			},
		}})
	}
	return plan
}

func TestInABurstEveryMarkComesBeforeHistoryAndEvents(t *testing.T) {
	j := &journal{}
	result := j.apply(t, j, marks(100, false))
	if first := (&journal{writes: j.writes[:100]}); first.count("mark") != 100 || j.count("record") != 100 || j.count("event") != 100 || result.Unfinished {
		t.Errorf("the writes are %q, and some are left: %t", j.writes, result.Unfinished)
	}
	if between := result.WrittenAt["99"].Sub(result.WrittenAt["0"]); between != 12*patchTime {
		t.Errorf("the first and the last mark are said to be %s apart", between)
	}
}

func TestInABurstARecordThatALimitCountsStillComesBeforeItsMark(t *testing.T) {
	j := &journal{}
	j.apply(t, j, marks(100, true))
	for i := range 100 {
		at := func(what string) int { return slices.Index(j.writes, fmt.Sprint(what, " m", i)) }
		if at("record") < 0 || at("mark") < at("record") || at("event") < 200 {
			t.Fatalf("those of m%d are out of order: %q", i, j.writes)
		}
	}
}

func TestAmongAFewRepairsNoRecordWaitsForAnotherMachine(t *testing.T) {
	j := &journal{slow: "m0"}
	if j.apply(t, j, marks(parallelWrites, false)); slices.Index(j.writes, "mark m0") != 3*(parallelWrites-1) {
		t.Errorf("the writes are %q", j.writes)
	}
}

func TestWhatIsLeftOfABurstIsDecidedAgain(t *testing.T) {
	verdicts := marks(1000, false)
	for _, machine := range verdicts.Machines {
		machine.Change.Start = nil
	}
	wakes := marks(1000, false)
	// Fake time begins with the year 2000.
	wakes.WakeAt = time.Date(2000, 1, 1, 0, 0, 3, 0, time.UTC)
	for name, c := range map[string]struct {
		plan      *healthcheck.Plan
		guarded   bool
		overruled string
		budget    time.Duration
	}{
		"all goes well":                   {marks(1000, false), true, "", 10 * time.Second},
		"another timeout ends":            {wakes, true, "", 3 * time.Second},
		"a step is overruled":             {marks(1000, false), true, "m3", time.Second},
		"there is no Guard":               {marks(1000, false), false, "", time.Second},
		"no Guard looks after the writes": {verdicts, true, "", time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			j, guard := &journal{overruled: c.overruled}, Guard(nil)
			if c.guarded {
				guard = j
			}
			result := j.apply(t, guard, c.plan)
			inTime := int(c.budget/patchTime) * parallelWrites
			if written := j.count("mark"); written < inTime || written > inTime+2*parallelWrites || j.count("event") != written || !result.Hurried {
				t.Errorf("%d Machines were written, with %d events; want about %d, and the rest left: %t", written, j.count("event"), inTime, result.Hurried)
			}
		})
	}
}

func TestTheEventsOfABurstComeAt200MachinesASecondAtMost(t *testing.T) {
	j := &journal{}
	j.apply(t, j, marks(104, true))
	if took := j.events[103].Sub(j.events[0]); took != 480*time.Millisecond {
		t.Errorf("the last came %s after the first", took)
	}
}

func TestSlowRecordsOfABurstHoldItsClusterForSecondsAndLoseNoEvent(t *testing.T) {
	for recordTime, limit := range map[time.Duration]time.Duration{time.Hour: 3 * time.Second, 1500 * time.Millisecond: 12 * time.Second} {
		j := &journal{recordTime: recordTime}
		result := j.apply(t, j, marks(100, false))
		if took := j.events[len(j.events)-1].Sub(result.WrittenAt["99"]); took > limit || len(j.events) != 100 {
			t.Errorf("with records that take %s, %d events came within %s of the last mark", recordTime, len(j.events), took)
		}
	}
}

func (j *journal) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	j.note("delete", object)
	return nil
}

func TestOnlyWithdrawalsGoThroughTheirOwnClient(t *testing.T) {
	plan, request := marks(3, false), targets.Request{Unstructured: &unstructured.Unstructured{}}
	request.SetName("m2")
	plan.Machines[1].Machine.Status.Conditions = []metav1.Condition{
		{Type: clusterv1.MachineHealthCheckSucceededCondition, Status: metav1.ConditionFalse},
		{Type: clusterv1.MachineOwnerRemediatedCondition, Status: metav1.ConditionFalse},
	}
	plan.Machines[1].Change = &healthcheck.MachineChange{RemoveConditions: []string{clusterv1.MachineOwnerRemediatedCondition}}
	plan.Machines[2].Change = &healthcheck.MachineChange{Conditions: []metav1.Condition{{Type: clusterv1.MachineHealthCheckSucceededCondition}}, DeleteRequests: []targets.Request{request}}
	others, withdrawals := &journal{}, &journal{}
	synctest.Test(t, func(t *testing.T) {
		(&Applier{Client: others, Withdrawer: withdrawals, Recorder: others, Memory: others}).Repair(t.Context(), plan)
	})
	if slices.Sort(withdrawals.writes); !slices.Equal(withdrawals.writes, []string{"delete m2", "mark m1", "mark m2"}) || !slices.Equal(others.writes, []string{"mark m0", "record m0", "event m0"}) {
		t.Errorf("it has written %q, and the other client %q", withdrawals.writes, others.writes)
	}
}
