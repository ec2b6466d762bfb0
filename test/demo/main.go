// Command demo tells mhc-manager's story in a sandbox, or with -stay leaves the sandbox to the user.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

var cluster = client.ObjectKey{Namespace: "default", Name: "demo"}

const (
	workers     = 6
	healthCheck = `---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: workers}
spec:
  clusterName: demo
  selector: {matchLabels: {role: worker}}
  checks:
    unhealthyNodeConditions:
    - {type: Ready, status: Unknown, timeoutSeconds: 5}
    - {type: Ready, status: "False", timeoutSeconds: 5}
  remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 40%}}
`
)

func main() {
	stay := flag.Bool("stay", false, "Stay up until Ctrl-C instead of telling the story.")
	flag.Parse()
	ctx, stop := sandbox.Interruptible()
	err := run(ctx, *stay)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "Interrupted; everything is stopped.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stay bool) error {
	fmt.Println("Starting two API servers, Cluster API and mhc-manager on loopback...")
	box, err := sandbox.Start(ctx, sandbox.Options{NodeGrace: 10 * time.Second})
	if err != nil {
		return err
	}
	defer box.Stop()
	s := &story{Sandbox: box}
	if s.plugin, err = sandbox.Build(ctx, "./cmd/kubectl-mhc"); err != nil {
		return err
	}
	if s.operator, err = box.StartOperator(ctx, nil, "--leader-elect"); err != nil {
		return err
	}
	if err := s.comeUp(ctx); err != nil {
		return err
	}
	if !stay {
		return s.tell(ctx)
	}

	fmt.Printf(`
The sandbox is up. In another terminal:

  export KUBECONFIG=%[1]s PATH=%[2]s:%[3]s:$PATH
  kubectl get machines,machinehealthchecks
  kubectl describe machinehealthcheck workers
  kubectl mhc status

A Node has its Machine's name. To stop its kubelet, and to start it again:

  kubectl --kubeconfig %[4]s annotate node %[5]s sandbox.example/host-down=
  kubectl --kubeconfig %[4]s annotate node %[5]s sandbox.example/host-down-

The annotation sandbox.example/beyond-reboot on a Node makes a reboot useless, and
sandbox.example/broken-image on the Cluster keeps new Machines from getting Nodes.

To apply your own manifests, use the Cluster "demo" and the label role=worker. The samples
in config/samples select the MachineDeployment "workers". The operator's log is %[6]s

Ctrl-C stops everything.
`, box.Management.Kubeconfig, sandbox.Root("bin"), sandbox.Root("bin", "tools"), box.Workload.Kubeconfig, s.machines[0], s.operator.LogFile)
	<-ctx.Done()
	return nil
}
