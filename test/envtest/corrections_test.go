package envtest

import (
	"net/http"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

// The numbers are those of docs/differences.md. Corrections 6, 7 and 18 are in contract_test.go, and 14 in link_test.go.

func TestCorrection1NothingIsMarkedUnhealthyOnAStaleCache(t *testing.T) {
	atBothSizes(t, func(w *rig.World) {
		workload := w.ProxyWorkload()
		run(w, some("recovers", "dead"))
		w.Pend("recovers", "dead")
		w.WantCounts("mhc", 2, 0, 0)
		defer workload.Lag()()
		w.Heal("recovers")

		w.EditSpec(rig.Check, "mhc", "checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 0}]}")
		w.WantMarked("dead")
		w.WantCounts("mhc", 2, 1, 1)
		w.WantHealthy("recovers")
	})
}

func TestCorrection2AnUninformedUnknownNeitherFailsNorClears(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("cut-off", "stale", "dead", "provider"), `checks: {unhealthyNodeConditions: null, unhealthyMachineConditions: [
			{type: NodeReady, status: Unknown, timeoutSeconds: 300}, {type: InfrastructureReady, status: "False", timeoutSeconds: 0}]}`)
		w.SetMachine("cut-off", "NodeReady", "Unknown", "ConnectionDown", rig.LongAgo)
		w.SetMachine("stale", "NodeReady", "Unknown", "NodeReadyUnknown", rig.LongAgo)
		w.Pend("dead")
		w.SetMachine("dead", "NodeReady", "Unknown", "NodeReadyUnknown", rig.LongAgo)
		w.WantSaid("dead", "fails at")
		w.Down("dead")
		w.SetMachine("provider", "InfrastructureReady", "False", "Gone", time.Second)
		w.WantMarked("dead", "provider")

		w.SetMachine("dead", "NodeReady", "Unknown", "ConnectionDown", 0)
		w.SetMachine("provider", "InfrastructureReady", "Unknown", "InternalError", 0)
		w.WantSaid("dead", "has not confirmed")
		w.WantSaid("provider", "says nothing")
		w.WantMarked("dead", "provider")
		w.WantHealthy("cut-off", "stale")
	})
}

func TestCorrection3ExcludingAMachineWithdrawsItsRepair(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Machine("rebooted", rig.InPool("metal"))
		w.Check("metal", rig.Reboot, "selector: {matchLabels: {cluster.x-k8s.io/deployment-name: metal}}")
		run(w, some("marked"))
		w.Down("marked", "rebooted")
		w.WantMarked("marked")
		w.WantRequest("rebooted")

		w.Annotate(rig.Machine, "marked", skip, "")
		w.Annotate(rig.Machine, "rebooted", pause, "")
		w.WantUnmarked("marked")
		w.WantVerdict("marked", rig.Absent)
		w.WantNoRequest("rebooted")
		w.WantMachine("rebooted", requested, rig.Absent)
		w.WantRecord("rebooted", v1beta1.OutcomeWithdrawn)

		w.SetMachine("marked", mark, "False", "RemediationDeferred", 0)
		w.WantUnmarked("marked")
	})
}

func TestCorrection4AVerdictStandsWhileTheInfrastructureIsNotReady(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a"), rig.Reboot)
		w.Down("a")
		request := w.WantRequest("a")
		w.SetCluster("InfrastructureReady", "False")
		w.WantSaid("a", "InfrastructureReady", "from an earlier failure")
		w.WantVerdict("a", "False/UnhealthyNode")
		w.WantStanding(request)
		w.Heal("a")
		w.WantNoRequest("a")
	})
}

func TestCorrection5WorkersGetRequestsAtOnceAndTheControlPlaneInTurn(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Machine("cp0", rig.ControlPlane)
		w.Machine("cp1", rig.ControlPlane)
		w.Down("cp0", "cp1")
		run(w, some("a", "b", "c"), rig.Reboot)
		w.Down("a")
		w.WantRequest("a")
		w.Down("b", "c")
		w.WantRequest("b")
		w.WantRequest("c")
		w.WantRequest("cp0")
		w.WantHeld("cp1", healthcheck.HeldByControlPlane, "cp0")
		w.WantNoRequest("cp1")
		w.Heal("cp0")
		w.WantRequest("cp1")
	})
}

func TestCorrection5OneMachinesErrorHoldsUpNoOther(t *testing.T) {
	w := onServer(t)
	management := w.ProxyManagement()
	run(w, some("a", "b"))
	management.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/machines/a/status") {
			return http.StatusForbidden
		}
		return 0
	})
	w.Down("a", "b")
	w.WantMarked("b")
	w.WantHeld("a", healthcheck.HeldByWrite)
	management.Intercept(nil)
	w.WantMarked("a")
}

func TestCorrection7ARequestEndsBelowTheRange(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a"), rig.Reboot, rig.Limit("[1-3]"))
		w.Down("a")
		w.WantRequest("a")
		w.Heal("a")
		w.WantNoRequest("a")
		w.WantCheck("mhc", allowed, "False/TooManyUnhealthy")
	})
}

func TestCorrection8AMissingTemplateIsNamedAndCanBeFixed(t *testing.T) {
	both(t, func(w *rig.World) {
		// The same name in another namespace is not this check's template.
		if w.Box != nil {
			w.Must(sandbox.Create(w.Context(), w.Management, "kube-public", sandbox.RebootTemplateManifest("reboot")))
		}
		run(w, some("a"), rig.Reboot)
		w.Down("a")
		w.WantMachine("a", requested, "False/RemediationTemplateNotFound", "HCloudRemediationTemplate reboot")
		w.WantHeld("a", healthcheck.HeldByTemplate)
		w.Must(rig.Contains(rig.Deprecated(w.GetCheck("mhc").GetV1Beta1Conditions(), "ExternalRemediationTemplateAvailable"), "False/ExternalRemediationTemplateNotFound"))
		w.Template()
		w.WantRequest("a")
		w.WantMachine("a", requested, "False/WaitingForRemediation")
	})
}

func TestCorrection8AForbiddenRequestIsNamedAndTheAggregationLabelFixesIt(t *testing.T) {
	w := onServer(t)
	w.Must(box.Management.InstallCRDs(sandbox.SimulatedCRD("OwnRemediation"), sandbox.SimulatedCRD("OwnRemediationTemplate")))
	grant := func(name string, verbs ...string) {
		w.Must(w.Management.Create(w.Context(), &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"healthcheck.cluster.x-k8s.io/aggregate-to-manager": "true"}},
			Rules:      []rbacv1.PolicyRule{{APIGroups: some(sandbox.Provider.Group), Resources: some("ownremediations", "ownremediationtemplates"), Verbs: verbs}},
		}))
		w.Must(box.AwaitRoles(w.Context()))
	}
	own := strings.NewReplacer("HCloud", "Own")
	w.Create(own.Replace(sandbox.RebootTemplateManifest("reboot")))
	run(w, some("a"), own.Replace(rig.Reboot))
	w.Down("a")
	w.WantMachine("a", requested, "False", "forbidden", "aggregate-to-manager")

	grant("own-read", "get", "list")
	w.WantMachine("a", requested, "False/RemediationRequestCreationFailed", "cannot create")
	w.WantHeld("a", healthcheck.HeldByRequest, "aggregate-to-manager")
	grant("own-write", "create", "delete")
	w.WantRequest("a", "OwnRemediation")
	w.WantMachine("a", requested, "False/WaitingForRemediation")
}

func TestCorrection9ADeletingMachineGetsAVerdictAndNoRepair(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a"), rig.Reboot)
		w.BeginDeletion("a")
		w.WantCounts("mhc", 1, 0, 0)
		w.DeleteNode("a")
		w.WantVerdict("a", "False/NodeDeleted")
		w.EditSpec(rig.Check, "mhc", "remediation: {templateRef: null, triggerIf: {unhealthyLessThanOrEqualTo: 5}}")
		w.WantCounts("mhc", 1, 0, 4)
	})
}

func TestCorrections10And15TheBreakerKeepsTimeAndShowsItsSum(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Machine("new0", rig.NoNode)
		w.Machine("new1", rig.NoNode)
		run(w, some("a", "b", "c"), rig.Limit("1"))
		w.WantCheck("mhc", allowed, "False", "2 of 5", "0 failed, 0 pending, 2 starting, 0 deleting")
		w.Must(rig.Require(w.CountEvents("mhc", "Warning/RemediationRestricted") == 0, "nothing has failed yet"))
		w.Pend("b")
		w.BeginDeletion("c")
		w.DownIn(3*time.Second, "a")
		w.WantVerdict("a", "False/UnhealthyNode")
		w.WantCheck("mhc", allowed, "False", "5 of 5", "1 failed, 1 pending, 2 starting, 1 deleting")
		w.WantEvent("mhc", "Warning/RemediationRestricted")
	})
}

func TestCorrection11NodesOfOneNameInTwoClusters(t *testing.T) {
	w := onServer(t)
	other := w.Sibling("other")
	other.Workload = box.Management
	other.SetKubeconfig(sandbox.Kubeconfig(box.Management.Config))
	other.Machine("b", rig.NoNode, func(m *clusterv1.Machine) { m.Spec.ProviderID = sandbox.ProviderID(w.NodeName("a")) })
	other.AddNode("a", other.Ready("True"))
	other.EditStatus(rig.Machine, "b", "nodeRef: {name: "+w.NodeName("a")+"}")
	other.Check("other")
	run(w, some("a"))
	other.WantHealthy("b")

	other.Down("a")
	other.WantMarked("b")
	w.WantHealthy("a")
}

func TestCorrection12OverlappingChecksAgreeAndRepairOnce(t *testing.T) {
	both(t, func(w *rig.World) {
		const deadlock = `checks: {unhealthyNodeConditions: [{type: KernelDeadlock, status: "True", timeoutSeconds: 0}]}`
		w.Template()
		w.Check("a-owner", deadlock)
		w.Check("z-template", deadlock, rig.Reboot, rig.Limit("0"))
		run(w, some("m"))
		w.WantCheck("mhc", health, "True", "also selected by a-owner, z-template")
		w.Backdate("KernelDeadlock", "True", time.Second, "m")
		w.WantHeld("m", healthcheck.HeldByBreaker, "left to MachineHealthCheck z-template")
		w.WantVerdict("m", "False/UnhealthyNode")
		w.WantCounts("mhc", 1, 0, 0)
		w.EditSpec(rig.Check, "z-template", rig.Limit("1"))
		w.WantRequest("m")
	})
}

func TestCorrection13ALaggingNodeCacheDeletesNoNode(t *testing.T) {
	atBothSizes(t, func(w *rig.World) {
		workload := w.ProxyWorkload()
		run(w, some("a"))
		defer workload.Lag()()
		w.Machine("new")
		w.WantHealthy("new")
	})
}

func TestCorrection16ARequestOutlastsTheNodesRecreation(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a"), rig.Reboot)
		w.Down("a")
		request := w.WantRequest("a")
		w.DeleteNode("a")
		w.WantVerdict("a", "False/NodeDeleted")
		w.AddNode("a")
		w.WantSaid("a", "has not reported Ready")
		w.SetNode("Ready", "False", 0, "a")
		w.WantSaid("a", "Ready is False", "fails at")
		w.WantStanding(request)
		w.Heal("a")
		w.WantNoRequest("a")
	})
}

func TestCorrection17ANewMachineInheritsNothingFromItsName(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		w.Policy("p", "steps: ["+rig.RebootStep(3600)+", {type: Owner}]")
		run(w, some("a"))
		w.Down("a")
		old := w.WantRequest("a")
		w.AllowRequests(2, "a")
		w.Kill()
		w.Delete(rig.Machine, "a")
		w.DeleteNode("a")
		w.Machine("a", rig.NoOwner)
		w.Down("a")
		w.Start()
		w.Await(func() error {
			return rig.Require(w.RequestsMade("a") == 2, "the new Machine has no request of its own")
		})
		w.Must(rig.Require(w.WantRequest("a").GetOwnerReferences()[0].UID != old.GetOwnerReferences()[0].UID, "the request is the old Machine's"))
		w.Must(rig.Require(w.WantRecord("a", v1beta1.OutcomeReplaced).Spec.MachineUID != w.WantRecord("a", "").Spec.MachineUID, "the record is the old Machine's"))
	})
}

func TestCorrection19ABreakerOrAPauseWithdrawsWhatWaits(t *testing.T) {
	both(t, func(w *rig.World) {
		w.Template()
		run(w, some("a", "b"), rig.Limit("1"))
		w.Down("a")
		w.WantMarked("a")
		w.Pend("b")
		w.WantUnmarked("a")
		w.WantVerdict("a", "False")
		w.WantEvent("a", "Normal/RemediationWithdrawn", "breaker")
		w.Heal("b")
		w.WantMarked("a")

		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantUnmarked("a")
		w.WantVerdict("a", "False")
		w.EditSpec(rig.Check, "mhc", rig.Reboot)
		w.Unannotate(rig.Check, "mhc", pause)
		w.WantRequest("a")
		w.Annotate(rig.Check, "mhc", pause, "")
		w.WantNoRequest("a")
	})
}

func TestCorrection20AMarkGoesWithItsCauseButNotWithItsStatus(t *testing.T) {
	both(t, func(w *rig.World) {
		run(w, some("annotated", "raised", "swings"))
		w.Pend("annotated")
		w.Annotate(rig.Machine, "annotated", remediate, "")
		w.Down("raised", "swings")
		w.WantMarked("annotated", "raised", "swings")

		w.Unannotate(rig.Machine, "annotated", remediate)
		w.SetNode("Ready", "False", 0, "swings")
		w.EditSpec(rig.Check, "mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 7200}, {type: Ready, status: "False", timeoutSeconds: 300}]}`)
		for _, name := range some("annotated", "raised") {
			w.WantUnmarked(name)
			w.WantVerdict(name, rig.Absent)
		}
		w.WantSaid("swings", "Ready is False", "from an earlier failure")
		w.WantMarked("swings")
	})
}
