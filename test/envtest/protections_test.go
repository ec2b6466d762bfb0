package envtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// These are about ways round a policy, a pause or a limit.

const quicker = "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 299}]}"

func steps(list ...string) string { return "steps: [" + strings.Join(list, ", ") + "]" }

const ownerStep = "{type: Owner}"

// hardStep is a second reboot, of the same kind as rig.RebootStep, from the template that hardTemplate makes.
func hardStep(timeoutSeconds int) string {
	return strings.Replace(rig.RebootStep(timeoutSeconds), "name: reboot", "name: hard", 1)
}

func hardTemplate(w *rig.World) { w.Create(sandbox.RebootTemplateManifest("hard")) }

// guarded adds a check "guarded" under a policy "strict", which selects it by a label.
func guarded(w *rig.World, policy ...string) {
	w.Helper()
	w.Template()
	w.Check("guarded")
	w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metal}}")
	w.Policy("strict", append(policy, "priority: 10", "healthCheckSelector: {matchLabels: {tier: metal}}")...)
}

func TestWhatWaitsForAPersonOutlastsItsPolicy(t *testing.T) {
	t.Parallel()
	for how, lose := range map[string]func(*rig.World){
		"mistyped label": func(w *rig.World) { w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metl}}") },
		"deleted":        func(w *rig.World) { w.Delete(rig.Policy, "strict") },
	} {
		for what, c := range map[string]struct {
			policy string
			fail   func(*rig.World)
			rule   healthcheck.Rule
		}{
			"out of steps": {steps(rig.RebootStep(60)), func(w *rig.World) { w.AllowRequests(1, "a"); w.Down("a") }, healthcheck.HeldByOutOfSteps},
			"no step applies": {
				steps(strings.Replace(rig.RebootStep(60), "timeoutSeconds", "skipFor: [UnhealthyNode], timeoutSeconds", 1)), func(w *rig.World) { w.Down("a") }, healthcheck.HeldByOutOfSteps,
			},
			"retry stop": {"pace: {retry: {limit: 1}}", func(w *rig.World) {
				w.Down("b")
				w.Replace("b", "b2")
				w.Pass(11 * time.Minute)
				w.Down("a")
			}, healthcheck.HeldByRetryLimit},
		} {
			t.Run(what+", "+how, func(t *testing.T) {
				w := onFakeClock(t)
				guarded(w, c.policy)
				w.Pool(2)
				w.Machines("a", "b")
				w.Start()
				c.fail(w)
				w.Pass(5 * time.Minute)
				w.WantHeld("a", c.rule)
				lose(w)
				w.Pass(45 * 24 * time.Hour)
				w.WantHeld("a", c.rule)
				w.WantEvent("guarded", "Warning/PolicyGone", "strict")
				wantNoMark(w, "a")
				w.AllowMarks("b2")
				for _, record := range w.Records() {
					w.Annotate(rig.Record, record.Name, v1beta1.ResumeAnnotation, "")
				}
				w.WantMarked("a")
			})
		}
	}
}

func TestStepsAreFollowedByWhatTheyAre(t *testing.T) {
	t.Parallel()
	begin := func(t *testing.T, list ...string) *rig.World {
		w := onFakeClock(t)
		w.Template()
		hardTemplate(w)
		w.AllowRequests(2, "a")
		w.Policy("p", steps(list...))
		run(w, some("a", "b"), rig.Limit("1"))
		w.Down("a")
		w.Pass(time.Second)
		return w
	}
	t.Run("a step before the running one is dropped", func(t *testing.T) {
		w := begin(t, rig.RebootStep(60), hardStep(1800), ownerStep)
		w.Pass(70 * time.Second)
		request := w.WantRequest("a")
		w.EditSpec(rig.Policy, "p", steps(hardStep(1800), ownerStep))
		w.Pass(29 * time.Minute)
		w.WantStanding(request)
		w.WantMarkedAfter(request.GetCreationTimestamp().Add(1801*time.Second), "a")
	})
	t.Run("a spent step is dropped while the next waits", func(t *testing.T) {
		w := begin(t, rig.RebootStep(60), ownerStep)
		w.Pend("b")
		w.Pass(2 * time.Minute)
		w.EditSpec(rig.Policy, "p", steps(ownerStep))
		w.Heal("b")
		w.WantMarked("a")
	})
	t.Run("the Owner step is dropped while its mark waits", func(t *testing.T) {
		w := begin(t, rig.RebootStep(60), ownerStep)
		w.WantMarked("a")
		w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(60)))
		w.WantHeld("a", healthcheck.HeldByOutOfSteps)
	})
	t.Run("a step is put before a mark that waits", func(t *testing.T) {
		w := begin(t, rig.RebootStep(60), ownerStep)
		w.WantMarked("a")
		w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(60), hardStep(60), ownerStep))
		w.WantUnmarked("a")
		w.Must(rig.Contains(fmt.Sprint(w.WantRequest("a").GetAnnotations()), "hard"))
		w.WantMarked("a")
		w.Must(rig.Require(len(w.Records()) == 1, "%+v", w.Records()))
	})
}

func TestAPauseOfTheClusterOrAMoveDoesNotUseUpAStep(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		interrupt    func(*rig.World)
		left, paused time.Duration
	}{
		"pause": {func(w *rig.World) {
			w.EditSpec(rig.Cluster, "demo", "paused: true")
			w.Pass(10 * time.Minute)
			w.Kill()
			w.Pass(5 * time.Minute)
			w.Start()
			w.EditSpec(rig.Cluster, "demo", "paused: false")
		}, 8 * time.Minute, 15 * time.Minute},
		"move": {(*rig.World).Move, 10 * time.Minute, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			w.Template()
			w.Policy("p", rebootThenReplace(600))
			run(w, some("a", "b"))
			w.Down("a")
			w.WantRequest("a")
			w.Pass(2 * time.Minute)
			c.interrupt(w)
			resumed := w.Now()
			w.Pass(c.left - 5*time.Second)
			w.WantRequest("a")
			wantNoMark(w, "a")
			w.WantMarked("a")
			w.Must(rig.Require(w.MarkedAt("a").Sub(resumed).Round(10*time.Second) == c.left, "marked %s after the pause", w.MarkedAt("a").Sub(resumed)))
			wantPauseOnRecord(w, c.paused)
		})
	}
}

func TestCorrection26NoRepairStartsInAPausedPool(t *testing.T) {
	t.Parallel()
	for kind, name := range map[string]string{rig.Pool: "workers", "MachineSet": "workers-1", "MachinePool": "workers-1"} {
		t.Run(kind, func(t *testing.T) {
			both(t, func(w *rig.World) {
				w.Template()
				manifest := strings.ReplaceAll(sandbox.PoolManifest("demo", name, 1, ""), "kind: MachineDeployment", "kind: "+kind)
				if kind == "MachinePool" {
					manifest = strings.Replace(manifest, "selector:", "# selector:", 1)
				}
				w.Create(manifest)
				w.Annotate(kind, name, pause, "")
				if kind == "MachinePool" {
					w.Machine("a", rig.OwnedBy(kind))
				} else {
					w.Machine("a")
				}
				run(w, some("b"), rig.Reboot)
				w.Down("a")
				w.WantHeld("a", "PoolPaused", kind+" "+name)
				w.Must(rig.Require(w.RequestsMade("a") == 0, "a was rebooted"))
				w.Unannotate(kind, name, pause)
				w.WantRequest("a")
			})
		})
	}
}

func TestCorrection26ThePausedAnnotationOnAClusterHoldsRepairsAndVerdictsGoOn(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("waits", "later", "c"))
		w.Down("waits")
		w.WantMarked("waits")
		w.Annotate(rig.Cluster, "demo", pause, "")
		w.WantUnmarked("waits")
		w.Down("later")
		w.WantHeld("later", "ClusterPaused")
		w.WantVerdict("later", "False", "Held by ClusterPaused")
		w.WantCheck("mhc", allowed, "False/ClusterPaused")
		wantNoMark(w, "later")
		w.Unannotate(rig.Cluster, "demo", pause)
		w.WantMarked("waits", "later")
	})
}

func TestNoNewClaimIsMadeOutsideTheScope(t *testing.T) {
	w := onServer(t)
	w.Policy("p")
	run(w, some("a"))
	w.WantClaim("default", "mhc")
	w.Kill()
	w.Check("new", "selector: {matchLabels: {role: storage}}")
	w.Start("--cluster-selector=shard=elsewhere")
	w.WantCheck("mhc", allowed, "False/StandingBy")
	w.EditSpec(rig.Check, "mhc", rig.Limit("1"))
	w.Await(func() error {
		return rig.Require(w.GetCheck("mhc").Status.ObservedGeneration == 2, "there has been no second pass")
	})
	w.Must(rig.Require(len(w.GetCheck("new").Status.Conditions) == 0, "%v", w.GetCheck("new").Status))
}

func TestAHeldZoneOutlastsItsPolicy(t *testing.T) {
	t.Parallel()
	for how, lift := range map[string]func(*rig.World){
		"the zone returns":        func(w *rig.World) { w.Heal("m1", "m2") },
		"a policy sets the limit": func(w *rig.World) { w.Policy("lax", "breaker: {failureDomain: {minUnhealthy: 9}}") },
	} {
		t.Run(how, func(t *testing.T) {
			w := onFakeClock(t)
			heldZone(w)
			w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metl}}")
			w.DeleteNode("m0")
			w.Pass(24 * time.Hour)
			w.WantHeld("m0", healthcheck.HeldByFailureDomain)
			w.WantEvent("guarded", "Warning/PolicyGone", "east", "strict")
			w.AllowMarks(rig.Any)
			lift(w)
			w.WantMarked("m0")
		})
	}
}

func TestAMarkGoesWhenTheStepBeforeItIsNoLongerSkipped(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", steps(strings.Replace(rig.RebootStep(600), "timeoutSeconds", "skipFor: [UnhealthyNode], timeoutSeconds", 1), ownerStep))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantMarked("a")
	w.EditSpec(rig.Policy, "p", steps(rig.RebootStep(600), ownerStep))
	w.WantRequest("a")
	w.WantUnmarked("a")
}

func TestAPauseOfTheRequestDoesNotUseUpItsStep(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Pass(time.Minute)
	w.Annotate(rig.RequestKind, "a", pause, "")
	w.Pass(time.Hour)
	w.Unannotate(rig.RequestKind, "a", pause)
	wantNineMinutesLeft(w)
	wantPauseOnRecord(w, time.Hour)
}

func TestARequestsPauseCountsOnceIfItsStepIsWithdrawnInIt(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Policy("p", rebootThenReplace(600))
	run(w, some("a", "b"))
	w.AllowRequests(2, "a")
	w.Down("a")
	w.WantRequest("a")
	w.Pass(time.Minute)
	w.Annotate(rig.RequestKind, "a", pause, "")
	w.Pass(5 * time.Minute)
	w.Annotate(rig.Machine, "a", clusterv1.MachineSkipRemediationAnnotation, "")
	w.Pass(time.Hour)
	w.Unannotate(rig.Machine, "a", clusterv1.MachineSkipRemediationAnnotation)
	wantNineMinutesLeft(w)
	wantPauseOnRecord(w, 65*time.Minute)
}

// wantNineMinutesLeft is about the reboot of a, which a mark follows.
func wantNineMinutesLeft(w *rig.World) {
	resumed := w.Now()
	w.Pass(8 * time.Minute)
	w.WantUnmarked("a")
	w.AllowMarks("a")
	w.Reach(resumed.Add(10 * time.Minute))
	w.WantMarked("a")
}

// wantPauseOnRecord is about the first step of the only repair, which is at its second.
func wantPauseOnRecord(w *rig.World, length time.Duration) {
	spec := w.Records()[0].Spec
	w.Must(rig.Require(len(spec.Steps) == 2 && len(spec.Holds) == 1 && spec.Holds[0].Rule == "Other" &&
		(time.Duration(spec.Holds[0].Seconds)*time.Second).Round(10*time.Second) == length, "the record lacks a pause of %s: %+v", length, spec))
}

func TestAPausedMachineSetOfItsOwnGetsMarksAndNoRequests(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Create(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet, metadata: {name: workers-1, annotations: {cluster.x-k8s.io/paused: ""}}, spec: {clusterName: demo, replicas: 1}}`)
	w.Machine("a", func(m *clusterv1.Machine) { delete(m.Labels, clusterv1.MachineDeploymentNameLabel) })
	run(w, some("b"), rig.Reboot)
	w.Down("a")
	w.WantHeld("a", "PoolPaused")
	w.EditSpec(rig.Check, "mhc", "remediation: {templateRef: null}")
	w.WantMarked("a")
}
