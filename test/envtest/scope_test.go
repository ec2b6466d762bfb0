package envtest

import (
	"testing"

	"github.com/mhc-manager/mhc-manager/pkg/healthcheck"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
)

func TestInstancesDivideTheFleetAndAClusterMovesBetweenThem(t *testing.T) {
	w := onServer(t)
	other := w.Sibling("other")
	other.Machines("b")
	other.Check("other")
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {shard: one}}")
	w.Edit(rig.Cluster, "other", "metadata: {labels: {cluster.x-k8s.io/watch-filter: two}}")
	w.Machines("a")
	w.Check("mhc")
	w.Check("second", "selector: {matchLabels: {role: storage}}")
	one, two := w.Key.Namespace+"-one", w.Key.Namespace+"-two"
	w.Start("--leader-elect", "--instance="+one, "--cluster-selector=shard=one")
	w.Start("--leader-elect", "--instance="+two, "--watch-filter=two")
	w.WantClaim(one, "mhc", "second")
	w.WantClaim(two, "other")

	// In both scopes, it stays where it is.
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {cluster.x-k8s.io/watch-filter: two}}")
	w.Pend("a")
	w.WantCounts("mhc", 1, 0, 0)
	w.WantClaim(one, "mhc", "second")
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {shard: null}}")
	w.WantClaim(two, "mhc", "second")

	// Under a policy it is never released, but another instance may take it over.
	w.Policy("p")
	w.WantCheck("mhc", enforced, "True")
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {cluster.x-k8s.io/watch-filter: null}}")
	w.WantCheck("mhc", allowed, "False/StandingBy", "left the scope")
	w.WantEvent("mhc", "Warning/StandingBy")
	w.Annotate(rig.Machine, "a", remediate, "")
	w.WantHeld("a", healthcheck.HeldByStandby)
	w.Edit(rig.Cluster, "demo", "metadata: {labels: {shard: one}}")
	w.WantClaim(one, "mhc", "second")
	w.WantMarked("a")

	w.Delete(rig.Policy, "p")
	w.WantCheck("other", enforced, rig.Absent)
	w.Edit(rig.Cluster, "other", "metadata: {labels: {cluster.x-k8s.io/watch-filter: null}}")
	w.WantClaim("", "other")
	w.WantCheck("other", health, rig.Absent)
	w.Policy("late", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: other}}")
	w.WantPolicy("late", "False/NotClaimed", "other")
}

func TestVerdictsThatKeepBeingOverwrittenEndOurWrites(t *testing.T) {
	w := onServer(t)
	run(w, some("a"))
	for range 4 {
		w.SetMachine("a", verdict, "False", "SomeoneElse", 0)
		w.WantMachine("a", verdict, "True")
	}
	w.WantEvent("mhc", "Warning/FenceMissing", "keeps being overwritten", "kubectl apply -k config/admission")
	w.SetMachine("a", verdict, "False", "SomeoneElse", 0)
	// Once another Cluster is served, the operator has seen that too.
	other := w.Sibling("other")
	other.Machines("b")
	other.Check("other")
	other.WantHealthy("b")
	w.WantMachine("a", verdict, "False/SomeoneElse")
}
