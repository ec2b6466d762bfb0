package fleetlimit

import (
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/targets"
)

func TestTheClusterAtTheHeadOfTheQueueCanUseItsTurnForOneRepair(t *testing.T) {
	now := time.Now()
	first := v1beta1.QueuedCluster{Cluster: "a/first", Since: QueuedAt(now), ControlPlane: true}
	policy := &v1beta1.FleetRemediationPolicy{}
	policy.Status.Queue = []v1beta1.QueuedCluster{first, {Cluster: "a/second", Since: QueuedAt(now.Add(-time.Hour))}}
	for _, room := range []int32{1, 2} {
		policy.Spec.Limits.MaxInFlight = room
		answer, _ := Limits{Open(policy, now)}.Take(first, []targets.SlotRequest{{Record: "worker"}, {Record: "another"}})
		if answer.Granted.Len() != 1 || !answer.Granted.Has("worker") {
			t.Errorf("with room for %d, %v are granted, want only the first", room, answer.Granted)
		}
	}
}

func TestAControlPlaneGoesFirstUnlessItsPresentStepHasBeenMadeAgain(t *testing.T) {
	machine := &clusterv1.Machine{}
	machine.Name, machine.Labels = "cp", map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	for _, c := range []struct {
		repeats int32
		result  v1beta1.StepResult
		want    bool
	}{{0, "", true}, {1, "", false}, {1, v1beta1.StepTimedOut, true}} {
		record := &v1beta1.MachineRemediation{Spec: v1beta1.MachineRemediationSpec{
			MachineName: machine.Name, Steps: []v1beta1.StepRecord{{Result: c.result}}, Interruptions: v1beta1.Interruptions{Repeats: c.repeats},
		}}
		if got := GoesFirst(machine, []*v1beta1.MachineRemediation{record}); got != c.want {
			t.Errorf("after %d repeats and the result %q it goes first: %t, want %t", c.repeats, c.result, got, c.want)
		}
	}
}
