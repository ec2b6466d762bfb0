package compatibility

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

// carryOn starts today's operator on what a release stored, on the fake clock and on the API server.
func carryOn(t *testing.T, objects string, scenario func(*rig.World)) {
	eachRelease(t, func(t *testing.T, r release) {
		rig.Both(t, box, func(w *rig.World) {
			load(w, r, objects)
			scenario(w)
		})
	})
}

// start returns once the operator has decided about all that was stored.
func start(w *rig.World) {
	w.Helper()
	w.Machines("late")
	w.Start()
	w.WantHealthy("late")
}

func wantSteps(w *rig.World, record *v1beta1.MachineRemediation, want ...string) {
	w.Helper()
	var got []string
	for _, step := range record.Spec.Steps {
		got = append(got, string(step.Type)+"/"+string(step.Result))
	}
	w.Must(rig.Require(cmp.Equal(got, want), "the steps are %q, not %q", got, want))
}

func TestAMarkIsKeptAndItsRepairEnds(t *testing.T) {
	carryOn(t, "mark", func(w *rig.World) {
		mark := func() any {
			return meta.FindStatusCondition(w.GetMachine("a").Status.Conditions, clusterv1.MachineOwnerRemediatedCondition)
		}
		before, record := mark(), w.WantRecord("a", "").Name
		w.AllowMarks("a")
		// The release stored the cause in words only, and this is no loss of cause.
		w.SetNode("Ready", "False", 0, "a")
		w.Start()
		w.WantSaid("a", "Ready is False", "from an earlier failure")
		w.Must(rig.Require(cmp.Equal(before, mark()), "the mark was written again: %v", mark()))

		w.Replace("a", "a2")
		w.Join("a2")
		ended := w.WantRecord("a", v1beta1.OutcomeReplaced)
		wantSteps(w, ended, "Owner/MachineDeleted")
		w.Must(rig.Require(ended.Name == record && ended.Spec.Replacement == "a2" && len(w.Records()) == 1, "%+v", w.Records()))
		w.Must(rig.Require(w.CountEvents("a", "Normal/MachineMarkedUnhealthy") == 0, "the repair was announced again"))
	})
}

func TestAMarkGoesWhenItsTimeoutIsRaised(t *testing.T) {
	carryOn(t, "mark", func(w *rig.World) {
		w.AllowMarks("a")
		w.EditSpec(rig.Check, "mhc", "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 7200}]}")
		w.Start()
		w.WantUnmarked("a")
		wantSteps(w, w.WantRecord("a", v1beta1.OutcomeWithdrawn), "Owner/Withdrawn")
	})
}

func TestARunningRebootIsNeitherRepeatedNorSkipped(t *testing.T) {
	carryOn(t, "reboot", func(w *rig.World) {
		request, requestedAt := w.WantRequest("a"), w.WantRecord("a", "").Spec.Steps[1].RequestedAt
		start(w)
		w.WantSaid("a", "step 2 of 3", "times out at "+requestedAt.Add(3601*time.Second).UTC().Format(time.RFC3339))
		w.WantStanding(request)
		w.Must(rig.Require(w.MarkedAt("a").IsZero(), "the reboot was cut short"))

		w.EditSpec(rig.Policy, "p", "steps: ["+rig.RebootStep(1)+", "+rig.RebootStep(1)+", {type: Owner}]")
		w.WantMarked("a")
		w.WantNoRequest("a")
		wantSteps(w, w.WantRecord("a", ""), "External/TimedOut", "External/TimedOut", "Owner/")
	})
}

func TestARetryStopHoldsUntilItIsLifted(t *testing.T) {
	carryOn(t, "retry-stop", func(w *rig.World) {
		start(w)
		w.WantHeld("a2", healthcheck.HeldByRetryLimit, "1 in a row")
		stop := w.WantRecord("a", v1beta1.OutcomeReplaced)
		w.Must(rig.Require(w.MarkedAt("a2").IsZero() && stop.Spec.LiftedAt.IsZero(), "the stop was lost: %+v", stop.Spec))
		w.Annotate(rig.Record, stop.Name, v1beta1.ResumeAnnotation, "")
		w.WantMarked("a2")
	})
}

func TestTimersRunOn(t *testing.T) {
	carryOn(t, "timers", func(w *rig.World) {
		var stored struct {
			Machines map[string]struct{ MissingSince string }
		}
		w.Must(json.Unmarshal([]byte(w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation]), &stored))
		missingSince := stored.Machines[string(w.GetMachine("deleted").UID)].MissingSince
		// A timer that began again would now show a later time.
		w.Reach(w.Now().Add(2 * time.Second))
		start(w)
		// This timer outlasts only a quick restart, which only the fake clock can promise.
		if w.Sim != nil {
			w.WantSaid("deleted", "is gone since "+missingSince)
		}
		w.WantSaid("never-ready", "has not been Ready")

		// Its Node says that it has been False for seconds; the stored timer, that it has been down for an hour.
		w.EditSpec(rig.Check, "mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 1800}]}`)
		w.WantMarked("swung")
	})
}

func TestACooldownEndsWhenItWouldHave(t *testing.T) {
	carryOn(t, "cooldown", func(w *rig.World) {
		var stored struct{ CooldownFrom time.Time }
		w.Must(json.Unmarshal([]byte(w.GetCheck("mhc").Annotations[v1beta1.ClocksAnnotation]), &stored))
		w.Reach(w.Now().Add(2 * time.Second))
		start(w)
		w.WantHeld("a", healthcheck.HeldByCooldown, stored.CooldownFrom.Add(time.Hour).UTC().Format(time.RFC3339))
		w.EditSpec(rig.Policy, "p", "breaker: {cooldownSeconds: 1}")
		w.WantMarked("a")
	})
}

func TestAClaimIsKeptByItsInstanceAndLeftByOthers(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		w := rig.Real(t, box)
		load(w, r, "claim")
		claim := func() string {
			return meta.FindStatusCondition(w.GetCheck("mhc").Status.Conditions, clusterv1.PausedCondition).Message
		}
		stored, overwritten := claim(), w.GetCheck("mhc")
		overwritten.Status.Conditions = nil
		if err := w.Management.Status().Update(w.Context(), overwritten); err == nil || !strings.Contains(err.Error(), "mhc-manager") {
			t.Errorf("the admission policy does not know the claim: %v", err)
		}

		w.Down("a")
		unclaimed := w.Sibling("unclaimed")
		unclaimed.Machines("elsewhere")
		unclaimed.Check("unclaimed")
		w.Start()
		unclaimed.WantHealthy("elsewhere")
		w.Kill()
		w.Must(rig.Require(w.MarkedAt("a").IsZero() && claim() == stored, "instance default took what instance eu had claimed: %s", claim()))

		w.Start("--instance=eu")
		w.WantMarked("a")
		w.WantCheck("mhc", clusterv1.PausedCondition, "False", stored)
	})
}

func TestOurKindsOpenWhole(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		for _, file := range glob(t, r.path("objects", "*")) {
			w := rig.Real(t, box)
			w.AllowMarks(rig.Any)
			w.AllowRequests(1, rig.Any)
			for _, stored := range load(w, r, strings.TrimSuffix(filepath.Base(file), ".yaml")) {
				typed := map[string]client.Object{rig.Policy: &v1beta1.RemediationPolicy{}, rig.Record: &v1beta1.MachineRemediation{}}[stored.GetKind()]
				if typed == nil {
					continue
				}
				w.Must(w.Management.Get(w.Context(), client.ObjectKeyFromObject(stored), typed))
				opened, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
				w.Must(err)
				for _, part := range []string{"spec", "status"} {
					if diff := cmp.Diff(asJSON(t, stored.Object[part]), asJSON(t, opened[part])); diff != "" {
						t.Errorf("%s %s in %s: -stored +opened\n%s", stored.GetKind(), stored.GetName(), file, diff)
					}
				}
			}
		}
	})
}

// asJSON gives numbers one type.
func asJSON(t *testing.T, value any) (decoded any) {
	encoded, err := json.Marshal(value)
	must(t, err)
	must(t, json.Unmarshal(encoded, &decoded))
	return decoded
}
