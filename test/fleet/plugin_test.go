package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestOnePauseStopsEveryClusterAndWithdrawsItsMarks(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy, "limits: {maxInFlight: 2}")
	member(w, policy, "a", "later")
	other, outsider, unserved := member(rig.Real(t, box), policy, "b"), member(w.Sibling("outsider"), "none", "c"), member(rig.Real(t, box), policy, "d")
	other.Policy("own")
	w.Start("--instance=" + w.Key.Namespace)
	other.Start("--instance=" + other.Key.Namespace)
	w.Down("a")
	other.Down("b")
	w.WantMarked("a")
	other.WantMarked("b")

	w.Says("pause fleet/"+policy+" --reason rollout", "FleetRemediationPolicy "+policy+" is paused", "It covers 3 Clusters", "the built-in controller has Cluster "+unserved.Key.Name)
	w.WantUnmarked("a")
	other.WantUnmarked("b")
	w.Down("later")
	w.WantHeld("later", "PolicyPaused", "FleetRemediationPolicy "+policy)
	other.WantCheck("demo", enforced, "True/PolicyPaused", "RemediationPolicy own is in force", "rollout")
	outsider.Down("c")
	outsider.WantMarked("c")
	w.WantFleet(policy, "True/PolicyPaused", counts(0, 0))
	w.Says("explain a", "kubectl mhc resume fleet/"+policy)
	w.Says("status", policy+" 2 0 of 2 0 Paused")
	other.Says("resume policy/own", "these stay paused until you resume them too: fleet/"+policy)
	w.WantExit(1, "", "pause fleet/"+policy+" --cluster demo", "leave --cluster out")

	w.WantExit(1, "n\n", "resume frpol "+policy, w.Key.String()+": Machine later will be handed to", other.Key.String()+": Machine b", "2 repairs at once", "nothing was changed")
	marked := follow(w, other)
	w.Says("resume fleet/"+policy+" --yes", "is not paused any more")
	w.WantFleet(policy, "True/Enforced", counts(2, 1))
	marked.want(w, 2)
}

func TestAFleetsPauseEndsByItself(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy)
	member(w, policy, "a").Start()
	w.Says("pause fleet/" + policy + " --for 1h")
	w.Down("a")
	w.WantHeld("a", "PolicyPaused", "is paused until")
	w.WantExit(1, "n\n", "pause fleet/"+policy+" --for 1s", "has a longer pause until")
	w.Says("pause fleet/" + policy + " --for 1s --yes")
	w.WantMarked("a")
	w.Await(func() error {
		annotations := w.Kubectl("get", "frpol", policy, "-o", "jsonpath={.metadata.annotations}")
		return rig.Require(!strings.Contains(annotations, "pause"), "it keeps %s", annotations)
	})
}

func TestStatusOfManyClustersIsASummaryAndWhatNeedsAttention(t *testing.T) {
	// Not parallel, so that only the few Clusters of earlier tests are there too.
	w := rig.Real(t, box)
	w.FleetPolicy("many", "limits: {maxInFlight: 1}")
	var sites []*rig.World
	for _, name := range rig.Names("site-", 21) {
		sites = append(sites, member(w.Sibling(name), "many", name+"-a"))
	}
	w.Start()
	w.WantFleet("many", "True", func(s status) bool { return s.ClusterCount == 21 })
	sites[3].Down("site-3-a")
	sites[3].WantMarked("site-3-a")
	sites[7].Down("site-7-a")
	sites[7].WantHeld("site-7-a", healthcheck.HeldByFleetInFlight)
	w.WantFleet("many", "True", counts(1, 1))

	var report struct {
		Summary      struct{ Clusters, Expected, Healthy, Failed, Held int }
		HealthChecks []struct{ Name string }
	}
	stdout, _, _ := w.Plugin("", "status -o json")
	w.Must(json.Unmarshal([]byte(stdout), &report))
	w.Must(rig.Require(fmt.Sprint(report.Summary) == "{21 21 19 2 1}" && len(report.HealthChecks) == 21, "%s", stdout))
	w.Says("status -A", "Held: 1 by FleetMaxInFlight", "many 21 1 of 1 1 Enforced", "site-3 site-3 1 0", "site-7 site-7 1 0", "To list all, pass --all")
	stdout, _, _ = w.Plugin("", "status -A")
	w.Must(rig.Require(strings.HasPrefix(stdout, "Clusters: ") && !strings.Contains(rig.Spaces.ReplaceAllString(stdout, " "), w.Key.Namespace+" site-4"), "%s", stdout))
	w.Says("status -A --all", "site-4 site-4 1 1")
}

func TestATenantWhoMayNotReadFleetPoliciesIsToldWhatIsLeftOut(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy)
	w.Annotate(rig.Fleet, policy, pause, "")
	member(w, policy, "a").Start()
	w.Down("a")
	w.WantHeld("a", "PolicyPaused")
	w.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: tenant}}")
	w.Kubectl("apply", "-f", sandbox.Root("config", "rbac", "people.yaml"))
	w.Kubectl("create", "role", "secrets", "-n", w.Key.Namespace, "--verb=get", "--resource=secrets")
	for name, role := range map[string]string{"viewer": "--clusterrole=mhc-manager-viewer", "secrets": "--role=secrets"} {
		w.Kubectl("create", "rolebinding", name, "-n", w.Key.Namespace, role, "--serviceaccount="+w.Key.Namespace+":tenant")
	}
	account, err := box.Management.As(w.Context(), w.Key.Namespace, "tenant")
	w.Must(err)
	kubeconfig, err := box.WriteFile(sandbox.Kubeconfig(account))
	w.Must(err)
	w.Await(func() error {
		stdout, stderr, _ := w.Plugin("", "explain a --kubeconfig "+kubeconfig)
		return rig.Contains(stdout+stderr, "you may not list FleetRemediationPolicies", "Held by PolicyPaused", "cannot be told without its fleet policy")
	})
	stdout, _, _ := w.Plugin("", "status --kubeconfig "+kubeconfig)
	w.Must(rig.Contains(stdout, "<unknown>"))
}

func TestAFleetPolicyThatObservesSaysWhatItRepairsAllTheSame(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy, "defaults: {mode: Observe}")
	member(w, policy, "a").Start()
	w.Must(rig.Contains(w.WantFleet(policy, "True/Observing", nil).Conditions[0].Message, "only the checks that have no RemediationPolicy"))
}

func TestAForecastSharesAFleetsLimitsBetweenItsClusters(t *testing.T) {
	for limits, hold := range map[string]string{"{maxInFlight: 1}": "1 repair at once", "{rate: {limit: 1, perSeconds: 3600}}": "1 repair in 1h"} {
		t.Run(hold, func(t *testing.T) {
			w, policy := onServer(t)
			w.FleetPolicy(policy, "limits: "+limits)
			other := member(w.Sibling("other"), policy, "b")
			member(w, policy, "a").Start()
			w.WantHealthy("a")
			other.WantHealthy("b")
			w.Says("what-if a b", "1 would be repaired, 1 held", hold)
		})
	}
}

func TestPauseAndResumeOfAFleetSayWhatTheyLeaveAsItIs(t *testing.T) {
	w, policy := onServer(t)
	w.FleetPolicy(policy)
	w.FleetPolicy(policy+"-limits", "limits: {maxInFlight: 1}")
	unlimited := member(w.Sibling("unlimited"), policy, "b")
	member(w, policy, "a").Start()
	w.Down("a")
	w.WantMarked("a")
	w.EditSpec(rig.Cluster, w.Key.Name, "paused: true")
	w.WantCheck("demo", "Paused", "True")
	w.Says("pause fleet/"+policy, "Cluster "+w.Key.String()+" is paused, so its marks stay")
	w.WantExit(1, "n\n", "pause fleet/"+policy+" --for 1h", "has a longer pause", "nothing was changed")
	w.WantExit(1, "", "pause "+policy, "say fleet/"+policy)

	w.EditSpec(rig.Cluster, w.Key.Name, "paused: false")
	w.WantUnmarked("a")
	w.WantHeld("a", "PolicyPaused")
	w.Says("explain a", "kubectl mhc resume fleet/"+policy+"\n")
	unlimited.Down("b")
	unlimited.WantHeld("b", "PolicyPaused")
	w.WantExit(1, "n\n", "resume fleet/"+policy, "limits those of 1 Cluster, so they may all begin at once", "1 repair at once under "+policy+"-limits")
	w.Says("pause fleet/" + policy + "-limits")
	unlimited.AllowMarks("b")
	w.Says("resume fleet/"+policy+" --yes", "stay paused until you resume these too: fleet/"+policy+"-limits")
}
