package deploy

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/internal/shared/claim"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

const (
	namespace  = "mhc-manager-system"
	released   = "test/deploy/testdata/2d91f31"
	bundlePath = "/etc/ssl/certs/ca-certificates.crt"
)

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	rig.Main(m, &box, sandbox.Options{Pods: true, NotInstalled: true})
}

func run(w *rig.World, program string, args ...string) {
	w.Helper()
	env := []string{"KUBECONFIG=" + box.Management.Kubeconfig, "KUBECTL=" + sandbox.Root("bin", "tools", "kubectl")}
	for _, variable := range []string{"KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		env = append(env, variable+"="+box.Dir)
	}
	_, err := sandbox.Run(w.Context(), env, program, args...)
	w.Must(err)
}

func helm(w *rig.World, args ...string) {
	w.Helper()
	binary, err := sandbox.Tool("helm")
	w.Must(err)
	run(w, binary, append(args, "-n", namespace)...)
}

// wantPods waits until there are two, both of an image, and returns those that are ready.
func wantPods(w *rig.World, image string, ready int) (found []corev1.Pod) {
	w.Helper()
	w.Await(func() error {
		var pods corev1.PodList
		w.Must(w.Management.List(w.Context(), &pods, client.InNamespace(namespace)))
		if len(pods.Items) != 2 || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.Containers[0].Image != image }) {
			return fmt.Errorf("%s has not rolled out:\n%s", image, w.Kubectl("get", "pods,replicasets,events", "-o", "wide", "-n", namespace))
		}
		found = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !isReady(&pod) })
		return rig.Require(len(found) == ready, "%d Pods are ready, not %d", len(found), ready)
	})
	return found
}

// installer is one way to install. deploy also upgrades.
type installer struct {
	released, uninstall func(*rig.World)
	deploy              func(w *rig.World, image string)
}

var installers = map[string]installer{
	"kustomize": {
		released:  func(w *rig.World) { w.Kubectl("apply", "-f", released+"/templates") },
		deploy:    func(w *rig.World, image string) { run(w, "make", "deploy", "IMG="+image) },
		uninstall: func(w *rig.World) { run(w, "make", "undeploy") },
	},
	"helm": {
		released: func(w *rig.World) { helm(w, "install", "mhc-manager", released) },
		deploy: func(w *rig.World, image string) {
			helm(w, "upgrade", "--install", "--create-namespace", "mhc-manager", "charts/mhc-manager", "--set", "image="+image)
		},
		uninstall: func(w *rig.World) {
			helm(w, "uninstall", "mhc-manager")
			w.Await(func() error {
				left := w.Kubectl("get", "pods,replicasets,resourcequotas", "-n", namespace, "-o", "name")
				return rig.Require(left == "", "left behind:\n%s", left)
			})
			w.Kubectl("delete", "namespace", namespace)
		},
	},
}

// This comes first, while our CRDs are not installed.
func TestATrialTakesUpAPolicyLaterAndIsSummedUpFromItsPodsLog(t *testing.T) {
	w := rig.Live(t, box, "trial")
	startKubelet(w, nil)
	machines := w.Provision(2)
	w.Template()
	w.Check("mhc")
	run(w, "make", "deploy", "CONFIG=config/dry-run")
	defer w.Kubectl("delete", "-k", "config/dry-run")
	plugin, err := sandbox.Build(w.Context(), "./cmd/kubectl-mhc")
	w.Must(err)
	want := func(program string, args []string, words ...string) {
		w.Helper()
		w.Await(func() error {
			said, _ := sandbox.Run(w.Context(), []string{"KUBECONFIG=" + box.Management.Kubeconfig, "KUBECACHEDIR=" + box.Dir}, program, args...)
			return rig.Contains(strings.Join(strings.Fields(said), " "), words...)
		})
	}
	logged := func(words ...string) {
		w.Helper()
		want(sandbox.Root("bin", "tools", "kubectl"), []string{"logs", "-n", "mhc-manager-trial", "deployment/mhc-manager"}, words...)
	}
	logged("Connected")
	w.AllowMarks(machines...)
	w.Down(machines[0])
	want(plugin, []string{"trial"}, "Agreements: 1. Differences: 0.")
	w.AwaitMachines(2)

	// The limit keeps the built-in controller waiting until the dry run has the policy.
	w.EditSpec(rig.Check, "mhc", rig.Limit("10%"))
	w.Must(box.Install(w.Context(), "config/crd"))
	w.Policy("reboots", "breaker: {minAllowed: 1}", "steps: ["+rig.RebootStep(600)+"]")
	w.Down(machines[1])
	logged(`"Machine": "` + machines[1] + `", "action": "Request"`)
	w.EditSpec(rig.Check, "mhc", rig.Limit("100%"))
	want(plugin, []string{"trial"}, "trial/trial "+machines[1]+" KindOfRepair we would hand it to HCloudRemediation (template reboot); the built-in controller handed it to its owner")
	w.Delete(rig.Policy, "reboots")
}

func TestInstallUpgradeAndUninstallOnOneNode(t *testing.T) {
	for name, by := range installers {
		t.Run(name, func(t *testing.T) {
			w := rig.Live(t, box, name)
			k := startKubelet(w, nil)
			machine := w.Provision(1)[0]
			w.Check("mhc")
			defer w.Delete(rig.Check, "mhc")

			// The first release had no ResourceQuota, and its second replica never finds a Node.
			w.Kubectl("apply", "-f", "config/operator/namespace.yaml", "-f", "config/crd/bases")
			w.Kubectl("apply", "-f", "test/deploy/testdata/quota.yaml")
			by.released(w)
			wantPods(w, "mhc-manager:dev", 1)
			w.WantClaim("default", "mhc")
			w.Kubectl("delete", "-f", "test/deploy/testdata/quota.yaml")

			by.deploy(w, "mhc-manager:v2")
			wantPods(w, "mhc-manager:v2", 2)
			by.deploy(w, "mhc-manager:v3")
			wantPods(w, "mhc-manager:v3", 2)
			w.Pend(machine)
			w.WantCounts("mhc", 1, 0, 0)

			k.addNode("second")
			by.deploy(w, "mhc-manager:v4")
			pods := wantPods(w, "mhc-manager:v4", 2)
			w.Must(rig.Require(pods[0].Spec.NodeName != pods[1].Spec.NodeName, "both replicas are on Node %s", pods[0].Spec.NodeName))

			by.uninstall(w)
			left := w.Kubectl("get", "-o", "name", "namespaces,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,mutatingadmissionpolicies,mutatingadmissionpolicybindings")
			ours := regexp.MustCompile(`.*/mhc-manager.*`).FindAllString(left, -1)
			w.Must(rig.Require(len(ours) == 0, "left behind: %v", ours))
			w.Await(func() error {
				w.Nudge("mhc")
				return rig.Require(claim.Of(w.GetCheck("mhc")).Instance == "", "the built-in controller has not resumed")
			})

			by.deploy(w, "mhc-manager:v5")
			wantPods(w, "mhc-manager:v5", 2)
			w.WantClaim("default", "mhc")
			by.uninstall(w)
		})
	}
}

func TestAPodReplacesADeadHostBehindAPubliclySignedEndpoint(t *testing.T) {
	w := rig.Live(t, box, "pod")
	k := startKubelet(w, box.Workload.Config.CAData)
	machines := w.Provision(2)
	w.Check("mhc", `checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 5}]}`)
	run(w, "make", "deploy")
	defer run(w, "make", "undeploy")
	pods := wantPods(w, "mhc-manager:dev", 2)
	w.WantCheck("mhc", v1beta1.HealthCheckSucceededCondition, "True")

	// The core manager could not use this kubeconfig, so it is for a Cluster that has no Machines to look after.
	public := w.Unwatched("public")
	withoutCA := rest.CopyConfig(box.Workload.Config)
	withoutCA.CAData = nil
	public.SetKubeconfig(sandbox.Kubeconfig(withoutCA))
	public.Create(sandbox.ClusterManifest("public"))
	public.Check("public")
	public.WantCheck("public", v1beta1.WorkloadClusterReachableCondition, "True")

	w.AllowMarks(machines[0])
	w.Must(box.SetHost(w.Context(), machines[0], false))
	record := w.WantRecord(machines[0], v1beta1.OutcomeReplaced)
	w.Must(cmp.Or(rig.Contains(record.Spec.Causes[0].Message, "Ready is Unknown", "NodeStatusUnknown"), rig.Require(slices.Contains(w.AwaitMachines(2), machines[1]), "the other is gone")))

	w.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: prometheus}}")
	w.Kubectl("create", "clusterrolebinding", "prometheus", "--clusterrole=mhc-manager-metrics-reader", "--serviceaccount=pod:prometheus")
	account, err := box.Management.As(w.Context(), "pod", "prometheus")
	w.Must(err)
	web, err := rest.HTTPClientFor(&rest.Config{BearerToken: account.BearerToken, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	w.Must(err)
	w.Await(func() error {
		all := ""
		for _, pod := range pods {
			scraped, _ := sandbox.Fetch(w.Context(), web, "https://"+k.containerOf(&pod).addresses["metrics"]+"/metrics")
			all += scraped
		}
		return rig.Contains(all, `mhc_manager_active{dry_run="false"} 1`, `mhc_manager_active{dry_run="false"} 0`, `namespace="pod",outcome="Replaced"} 1`)
	})

	// Here the ports are moved to loopback. In a Pod they are the flags' defaults.
	help, err := sandbox.Run(w.Context(), nil, sandbox.Root("bin", "image", "mhc-manager"), "--help")
	w.Must(err)
	for _, port := range pods[0].Spec.Containers[0].Ports {
		flag := map[string]string{"health": "--health-addr", "metrics": "--diagnostics-address"}[port.Name]
		_, usage, _ := strings.Cut(help, flag+" ")
		w.Must(rig.Contains(strings.SplitN(usage, "\n", 2)[0], fmt.Sprintf(`(default ":%d")`, port.ContainerPort)))
	}
}

func TestTheImageTrustsThePublicAuthoritiesOfManagedControlPlanes(t *testing.T) {
	rig.NeedsTools(t)
	w := &rig.World{T: t}
	_, err := sandbox.Run(t.Context(), nil, "make", "image-files")
	w.Must(err)
	bundle, err := os.ReadFile(sandbox.Root("bin", "image", bundlePath))
	w.Must(err)
	names := sets.New[string]()
	for block, more := pem.Decode(bundle); block != nil; block, more = pem.Decode(more) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		w.Must(err)
		names.Insert(certificate.Subject.CommonName)
	}
	w.Must(rig.Require(names.HasAll("ISRG Root X1", "Amazon Root CA 1", "GTS Root R1", "DigiCert Global Root G2"), "it has only %v", sets.List(names)))
}
