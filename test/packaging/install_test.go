package packaging

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestTheShippedRolesCannotDestroyOrSpy(t *testing.T) {
	w := rig.Real(t, box)
	w.Must(box.Install(w.Context(), "config/default"))
	w.Must(box.Install(w.Context(), "config/dry-run"))
	may := func(account, request string) bool {
		verb, target, _ := strings.Cut(request, " ")
		target, subresource, _ := strings.Cut(target, "/")
		resource, group, _ := strings.Cut(target, ".")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + account + ":mhc-manager",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: verb, Group: group, Resource: resource, Subresource: subresource},
		}}
		w.Must(w.Management.Create(w.Context(), review))
		return review.Status.Allowed
	}
	writes := []string{"patch machines.cluster.x-k8s.io/status", "patch machinehealthchecks.cluster.x-k8s.io/status", "create events", "create metal3remediations.infrastructure.cluster.x-k8s.io"}
	for _, request := range writes {
		w.Await(func() error { return rig.Require(may(namespace, request), "the operator may not %s", request) })
		w.Must(rig.Require(!may("mhc-manager-trial", request), "a dry run may %s", request))
	}
	for _, request := range []string{
		"delete machines.cluster.x-k8s.io", "deletecollection machines.cluster.x-k8s.io", "patch machinesets.cluster.x-k8s.io", "patch clusters.cluster.x-k8s.io",
		"create secrets", "update secrets", "patch secrets", "delete secrets", "list secrets", "watch secrets", "delete metal3machines.infrastructure.cluster.x-k8s.io",
	} {
		w.Must(rig.Require(!may(namespace, request) && !may("mhc-manager-trial", request), "we may %s", request))
	}
}

func TestTheOperatorExitsWithTheRemedy(t *testing.T) {
	exits := func(config *rest.Config, args []string, words ...string) {
		t.Helper()
		operator, err := box.StartOperator(t.Context(), config, args...)
		w := &rig.World{T: t}
		w.Must(err)
		w.Await(func() error { return rig.Require(operator.Exited(), "it runs with %v", args) })
		w.Must(rig.Contains(operator.Log(), words...))
		w.Must(rig.Require(operator.Stop() != 0, "it reports success"))
	}
	// The workload cluster stands in for a management cluster that lacks things.
	bare := box.Workload
	exits(bare.Config, nil, "has no Cluster API", "clusterctl init")
	crds, err := sandbox.CoreCRDs("capi-core")
	if err != nil {
		t.Fatal(err)
	}
	for _, stage := range [][]string{{"v1beta1", "older than 1.11", "clusterctl upgrade"}, {"v1beta2", "kubectl apply -k config/crd"}} {
		for _, crd := range crds {
			for i := range crd.Spec.Versions {
				crd.Spec.Versions[i].Served = crd.Spec.Versions[i].Name == stage[0]
			}
		}
		if err := bare.InstallCRDs(crds...); err != nil {
			t.Fatal(err)
		}
		exits(bare.Config, nil, stage[1:]...)
	}
	exits(bare.Config, []string{"--cluster-selector=a b", "--instance=A", "--logging-format=xml", "--sync-period=0s"}, "--cluster-selector", "--instance", "text or json", "--sync-period")
	exits(bare.Config, []string{"--failover-after=10m"}, "add --leader-elect")
	exits(bare.Config, []string{"--leader-elect", "--failover-after=5s"}, "at least --leader-elect-lease-duration")
	exits(bare.Config, []string{"--leader-elect", "true"}, "--leader-elect=true")
}

func TestKubectlFindsAndCompletesThePlugin(t *testing.T) {
	w := rig.Real(t, box)
	w.Machines("worker")
	binary, err := sandbox.Build(w.Context(), "./cmd/kubectl-mhc")
	w.Must(err)
	dir := t.TempDir()
	for _, name := range []string{"kubectl-mhc", "kubectl_complete-mhc"} {
		w.Must(os.Symlink(binary, filepath.Join(dir, name)))
	}
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	w.Must(rig.Contains(mustRun(t, "kubectl", "mhc", "status", "-A", "--context=sandbox"), "NAMESPACE", "worker"))
	w.Must(rig.Contains(mustRun(t, "kubectl", "__complete", "mhc", "explain", "-n", w.Key.Namespace, ""), "worker"))
	output, err := tool(w.Context(), "kubectl", "mhc", "lint", "-f", "README.md")
	w.Must(rig.Require(err != nil && strings.Contains(output, "README.md:") && !strings.Contains(output, "\x1b"), "%v: %s", err, output))
}

func TestNothingInGoModStopsGoInstall(t *testing.T) {
	module, err := os.ReadFile(sandbox.Root("go.mod"))
	if words := strings.Fields(string(module)); err != nil || slices.Contains(words, "replace") || slices.Contains(words, "exclude") {
		t.Fatalf("go.mod has a replace or an exclude, or cannot be read: %v", err)
	}
}
