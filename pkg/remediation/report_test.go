package remediation

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
)

type webhookDown struct{ client.Client }

func (webhookDown) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return errors.New("failed calling webhook")
}

func TestTimersThatCannotBeSavedHoldRepairsAndHistoryDoesNot(t *testing.T) {
	for timers, wantHeld := range map[string]bool{`"missingSince":"2030-01-01T00:00:00Z"`: true, `"held":[{"rule":"Breaker","since":"2030-01-01T00:00:00Z"}]`: false} {
		stored := &clusterv1.MachineHealthCheck{ObjectMeta: metav1.ObjectMeta{UID: "mhc"}}
		desired := stored.DeepCopy()
		desired.Annotations = map[string]string{v1beta1.ClocksAnnotation: `{"machines":{"a":{` + timers + `}}}`}
		result := (&Applier{Client: webhookDown{}}).Report(t.Context(), []*healthcheck.CheckPlan{{Stored: stored, Desired: desired}})
		if held := strings.Contains(result.Refusals["mhc"].Message, "its timers cannot be saved"); held != wantHeld || result.Err == nil {
			t.Errorf("with {%s} the result is %+v", timers, result)
		}
	}
}
