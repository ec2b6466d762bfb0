package reconciler

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

func TestAWithdrawalIsSentAgainOnceItHasAnAnswerOrIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent sentWithdrawals
		machine := func(name, version string) *healthcheck.MachinePlan {
			return &healthcheck.MachinePlan{Machine: &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}}
		}
		slow, failed := machine("slow", "1"), machine("failed", "1")
		sent.note(slow)
		sent.note(failed)()
		if time.Sleep(3*time.Second - 1); !sent.isRecent(slow) || sent.isRecent(failed) {
			t.Errorf("held back are the slow one: %t, and the one that failed: %t", sent.isRecent(slow), sent.isRecent(failed))
		}
		if sent.isRecent(machine("slow", "2")) {
			t.Error("an edited Machine is held back by a withdrawal that must conflict")
		}
		if time.Sleep(time.Nanosecond); sent.isRecent(slow) {
			t.Error("the slow one is held back after 3 s")
		}
	})
}
