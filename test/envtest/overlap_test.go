package envtest

import (
	"testing"
	"time"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestCorrection12ThePolicyOfHighestPriorityRepairsWhicheverCheckFails(t *testing.T) {
	t.Parallel()
	for _, other := range some("no policy", "a laxer policy") {
		t.Run(other, func(t *testing.T) {
			both(t, func(w *rig.World) {
				if guarded(w, "pace: {maxInFlight: 1}", steps(rig.RebootStep(600))); other != "no policy" {
					w.Policy("base", "pace: {maxInFlight: 3}")
				}
				w.Check("another", "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 60}]}")
				w.Machines("a", "b", "c")
				w.Start()
				w.SetNode("Ready", "Unknown", 2*time.Minute, "a")
				w.WantRequest("a")
				w.SetNode("Ready", "Unknown", 2*time.Minute, "b")
				w.WantHeld("b", healthcheck.HeldByMaxInFlight)
			})
		})
	}
}

func TestACoveringChecksTemplateWinsOverTheOwner(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Check("metal", rig.Reboot)
	w.Policy("p", "healthCheckSelector: {matchLabels: {tier: paced}}")
	run(w, some("a", "b"), quicker)
	w.Edit(rig.Check, "mhc", "metadata: {labels: {tier: paced}}")
	w.Pend("a")
	w.Pass(10 * time.Minute)
	w.WantRequest("a")
}

func TestPausingAPolicysCheckDoesNotHandItsMachinesToAnother(t *testing.T) {
	both(t, func(w *rig.World) {
		guarded(w, steps(rig.RebootStep(600)))
		w.Annotate(rig.Check, "guarded", pause, "")
		run(w, some("a", "b"))
		w.Down("a")
		w.WantHeld("a", "HealthCheckPaused", "strict", "guarded")
		w.Unannotate(rig.Check, "guarded", pause)
		w.WantRequest("a")
	})
}

func TestPausingTheCheckThatRebootsDoesNotHandItsMachinesToTheOwner(t *testing.T) {
	w := onFakeClock(t)
	w.Template()
	w.Check("metal", rig.Reboot)
	run(w, some("a", "b"))
	w.Down("a")
	w.WantRequest("a")
	w.Annotate(rig.Check, "metal", pause, "")
	w.Pass(time.Hour)
	w.WantHeld("a", "HealthCheckPaused", "metal")
	w.WantNoRequest("a")
}

func TestASecondCheckDoesNotShortenWhatAPolicyAllowsANode(t *testing.T) {
	w := onFakeClock(t)
	guarded(w, "detection: {nodeDeletedGraceSeconds: 300, startupEndsAt: NodeReady}")
	run(w, some("a", "b"))
	began := w.Now().Truncate(time.Second)
	w.DeleteNode("a")
	w.Machine("new", rig.NoNode)
	w.Pass(time.Second)
	w.AddNode("new", w.Ready("False"))
	w.SetNodeRef("new")
	w.Pass(11 * time.Minute)
	w.WantMarkedAfter(began.Add(5*time.Minute), "a")
	w.WantMarkedAfter(began.Add(10*time.Minute), "new")
}

func TestARunningRepairKeepsItsPolicy(t *testing.T) {
	w := onFakeClock(t)
	guarded(w, steps(rig.RebootStep(600)))
	w.Policy("base", steps(ownerStep))
	w.Machines("a", "b")
	w.Start()
	w.Down("a")
	request := w.WantRequest("a")
	w.Edit(rig.Check, "guarded", "metadata: {labels: {tier: metl}}")
	w.Pass(5 * time.Minute)
	w.WantStanding(request)
	w.Pass(time.Hour)
	w.WantHeld("a", healthcheck.HeldByOutOfSteps)
}

func TestASecondCheckWaitsForReadyAsLongAsThePolicysOwn(t *testing.T) {
	for name, second := range map[string]string{"a detector's condition": deadlockCheck(300), "Ready": "{}"} {
		t.Run("it lists "+name, func(t *testing.T) {
			w := onFakeClock(t)
			guarded(w, "detection: {startupEndsAt: NodeReady}")
			w.EditSpec(rig.Check, "guarded", "checks: {nodeStartupTimeoutSeconds: 1800}")
			run(w, some("a", "b"), second)
			created := w.Now().Truncate(time.Second)
			w.Machine("new", rig.NoNode)
			w.Pass(2 * time.Minute)
			w.AddNode("new", w.Ready("False"))
			w.SetNodeRef("new")
			w.Pass(27 * time.Minute)
			w.WantMarkedAfter(created.Add(30*time.Minute), "new")
			w.WantVerdict("new", "False/NodeStartupTimeout")
		})
	}
}

func TestASecondCheckUnderALaxerPolicyWaitsForReadyAsLong(t *testing.T) {
	w := onFakeClock(t)
	w.Sample("policy-production.yaml")
	guarded(w, "detection: {startupEndsAt: NodeReady}")
	w.EditSpec(rig.Check, "guarded", "checks: {nodeStartupTimeoutSeconds: 1800}")
	run(w, some("a", "b"), deadlockCheck(300))
	registerUnready(w, "new")
	w.Pass(25 * time.Minute)
	w.WantUnmarked("new")
}

func registerUnready(w *rig.World, name string) {
	w.Machine(name, rig.NoNode)
	w.Pass(2 * time.Minute)
	w.AddNode(name, w.Ready("False"))
	w.SetNodeRef(name)
}

func TestACheckThatComesLateKnowsWhatAnotherHasStored(t *testing.T) {
	t.Parallel()
	for name, happen := range map[string]func(*rig.World){
		"the Node has never been Ready": func(w *rig.World) {
			registerUnready(w, "m")
			w.Pass(6 * time.Minute)
		},
		"its old Node was deleted": func(w *rig.World) {
			inheritNode(w, "m")
			w.Pass(time.Minute)
			w.DeleteNode("m")
			w.Pass(time.Minute)
		},
		"its clock is behind": func(w *rig.World) {
			w.Machines("m")
			w.Pass(time.Minute)
			w.SetNode("Ready", "False", time.Hour, "m")
			w.Pass(10 * time.Second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := onFakeClock(t)
			guarded(w, "detection: {startupEndsAt: NodeReady}")
			w.EditSpec(rig.Check, "guarded", "checks: {nodeStartupTimeoutSeconds: 1800}")
			w.Machines("a", "b")
			w.Start()
			happen(w)
			w.Kill()
			w.Check("second")
			w.Start()
			w.Pass(4 * time.Minute)
			w.WantUnmarked("m")
		})
	}
}

func TestACheckTakesOverNoTimerOfAStatusThatItDoesNotList(t *testing.T) {
	w := onFakeClock(t)
	w.Policy("p", continuous)
	w.Check("slow", `checks: {unhealthyNodeConditions: [{type: Ready, status: "False", timeoutSeconds: 3600}]}`)
	run(w, some("a", "b"), `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]}`)
	w.Pass(time.Minute)
	const behind = 5 * time.Second
	w.SetNode("Ready", "False", behind, "a")
	w.Pass(10 * time.Minute)
	silent := w.Now().Truncate(time.Second)
	w.Pend("a")
	w.Pass(4 * time.Minute)
	w.WantMarkedAfter(silent.Add(5*time.Minute), "a")
}

func TestASecondCheckWaitsForItsOwnStartupTimeoutWhereThePolicysIsOff(t *testing.T) {
	w := onFakeClock(t)
	guarded(w, "detection: {startupEndsAt: NodeReady}")
	w.EditSpec(rig.Check, "guarded", "checks: {nodeStartupTimeoutSeconds: 0}")
	run(w, some("a", "b"), "checks: {nodeStartupTimeoutSeconds: 1200}")
	created := w.Now().Truncate(time.Second)
	registerUnready(w, "new")
	w.Pass(17 * time.Minute)
	w.WantMarkedAfter(created.Add(20*time.Minute), "new")
	w.WantVerdict("new", "False/UnhealthyNode")
}
