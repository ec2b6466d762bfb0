package clusterapi

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mhc-manager/mhc-manager/api/v1beta1"
	"github.com/mhc-manager/mhc-manager/test/internal/rig"
	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func TestAClusterClassCheckIsClaimedAndTheRealMachineSetRepairs(t *testing.T) {
	t.Parallel()
	w := rig.Live(t, box, "classy")
	template := func(kind string) string {
		w.Create(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: class}, spec: {template: {spec: {size: small}}}}", sandbox.Provider, kind))
		return fmt.Sprintf("{templateRef: {apiVersion: %s, kind: %s, name: class}}", sandbox.Provider, kind)
	}
	w.Create(fmt.Sprintf(`
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class}
spec:
  infrastructure: %s
  controlPlane: %s
  workers:
    machineDeployments:
    - class: worker
      bootstrap: %s
      infrastructure: %s
      healthCheck: {checks: {unhealthyNodeConditions: [{type: Ready, status: Unknown, timeoutSeconds: 300}]}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: classy, labels: {name: classy}}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}
  topology:
    classRef: {name: class}
    version: %s
    workers: {machineDeployments: [{class: worker, name: md-0, replicas: 2}]}
`, template("SimClusterTemplate"), template("SimControlPlaneTemplate"), template("SimConfigTemplate"), template("SimMachineTemplate"), sandbox.KubernetesVersion))
	w.Policy("md-0", "healthCheckSelector: {matchLabels: {cluster.x-k8s.io/cluster-name: classy, topology.cluster.x-k8s.io/deployment-name: md-0}}")
	w.Start()
	machines := w.AwaitMachines(2)
	w.WantPolicy("md-0", "True/Enforced")

	w.Down(machines[0])
	w.AllowMarks(machines[0])
	record := w.WantRecord(machines[0], v1beta1.OutcomeReplaced)
	after := w.AwaitMachines(2)
	w.Must(rig.Require(!slices.Contains(after, machines[0]) && slices.Contains(after, record.Spec.Replacement) && record.Spec.Policy == "md-0", "%v: %+v", after, record.Spec))
	w.WantEvent(record.Spec.HealthCheck, "Normal/MachineMarkedUnhealthy", machines[0])
}

func TestKubeadmControlPlaneReplacesAFirstMachineThatNeverGetsANode(t *testing.T) {
	t.Parallel()
	w := rig.Live(t, box, "first")
	manager, err := box.StartKubeadmControlPlane(w.Context())
	w.Must(err)
	defer manager.Kill()
	link := w.Link()
	link.Set(rig.LinkRefused)
	w.Delete("Secret", "first-kubeconfig")
	w.Create(fmt.Sprintf(`
{apiVersion: %[1]s, kind: SimCluster, metadata: {name: first}, spec: {}}
---
{apiVersion: %[1]s, kind: SimMachineTemplate, metadata: {name: first}, spec: {template: {spec: {}}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: first}
spec:
  replicas: 1
  version: %[3]s
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}
  machineTemplate: {spec: {infrastructureRef: {apiGroup: %[2]s, kind: SimMachineTemplate, name: first}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: first, labels: {name: first}}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: %[4]s}
  infrastructureRef: {apiGroup: %[2]s, kind: SimCluster, name: first}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: first}
`, sandbox.Provider, sandbox.Provider.Group, sandbox.KubernetesVersion, link.Port))
	w.Check("first", "selector: {matchLabels: {role: null, cluster.x-k8s.io/control-plane: ''}}", "checks: {nodeStartupTimeoutSeconds: 30}")
	w.Start()
	w.AllowMarks(rig.Any)

	w.Await(func() error {
		machines, records := w.MachineNames(), w.Records()
		replaced := slices.ContainsFunc(records, func(r v1beta1.MachineRemediation) bool {
			return slices.Equal(machines, []string{r.Spec.Replacement}) && r.Spec.Causes[0].Reason == "NodeStartupTimeout"
		})
		return rig.Require(replaced, "Machines: %v; records: %+v", machines, records)
	})
	w.WantEvent("first", "Normal/MachineMarkedUnhealthy", "KubeadmControlPlane first")
}

func TestARequestGoesWithItsMachineAndHistoryWithItsCluster(t *testing.T) {
	t.Parallel()
	w := rig.Live(t, box, "collected")
	machine := w.Provision(1)[0]
	w.Template()
	w.Check("mhc", rig.Reboot)
	w.Start()
	w.AnnotateNode(machine, sandbox.BeyondRebootAnnotation)
	w.Down(machine)
	w.WantRequest(machine)
	w.WantRecord(machine, "")
	w.Await(func() error {
		return rig.Require(len(w.GetCheck("mhc").OwnerReferences) > 0, "the check has no owner yet")
	})

	// With the operator gone, only the garbage collector can delete them.
	w.Kill()
	w.Delete(rig.Machine, machine)
	w.WantNoRequest(machine)
	w.Must(rig.Require(len(w.Records()) == 1, "the record went with its Machine"))
	w.Delete(rig.Cluster, "collected")
	w.Await(func() error {
		return rig.Require(len(w.Records()) == 0 && w.GetCheck("mhc").Name == "", "the record or the check is left")
	})
}
