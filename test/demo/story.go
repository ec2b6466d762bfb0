package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mhc-manager/mhc-manager/test/sandbox"
)

func (s *story) comeUp(ctx context.Context) error {
	chapter("A MachineDeployment of %d comes up, under a MachineHealthCheck with a 5 s timeout and a limit of 40%%", workers)
	s.create(ctx, sandbox.ClusterManifest(cluster.Name)+sandbox.PoolManifest(cluster.Name, "workers", workers, "")+sandbox.RebootTemplateManifest("sandbox-reboot")+healthCheck)
	s.awaitHealthy(ctx, workers)
	s.kubectl(ctx, "get", "machinehealthchecks")
	return s.err
}

func (s *story) tell(ctx context.Context) error {
	for _, part := range []func(context.Context){s.oneDies, s.manyDie, s.pause, s.reboot, s.escalate, s.zoneOutage} {
		if part(ctx); s.err != nil {
			return s.err
		}
	}
	chapter("The history")
	s.kubectl(ctx, "mhc", "history")
	fmt.Println("\nAll of that really happened. `make sandbox` lets you try your own manifests.")
	return s.err
}

func (s *story) oneDies(ctx context.Context) {
	victim := s.machines[0]
	chapter("The host of %s dies: its kubelet stops renewing its Lease, and Kubernetes sets Ready=Unknown", victim)
	s.do(func() error { return s.SetHost(ctx, victim, false) })
	s.awaitReport(ctx, "fails at", 1)
	s.showReport(ctx)
	s.awaitOutcome(ctx, victim, "Replaced")
	s.awaitHealthy(ctx, workers)
	s.require(!slices.Contains(s.machines, victim), "%s is still there", victim)
	fmt.Println("mhc-manager marked it at the deadline, and the real MachineSet replaced it:")
	s.showReport(ctx)
}

func (s *story) manyDie(ctx context.Context) {
	chapter("Four Nodes die at once, and the breaker holds")
	s.setReady(ctx, "Unknown", s.machines[:4]...)
	s.awaitReport(ctx, "4 Machines: held by Breaker", 1)
	s.kubectl(ctx, "describe", "machinehealthcheck", "workers")
	s.kubectl(ctx, "mhc", "explain", s.machines[0])
}

func (s *story) pause(ctx context.Context) {
	chapter("The check is paused; three Nodes return, and the fourth is left alone")
	before := s.machines
	s.kubectl(ctx, "annotate", "machinehealthcheck", "workers", "cluster.x-k8s.io/paused=")
	s.kubectl(ctx, "wait", "machinehealthcheck/workers", "--for=condition=Paused")
	s.setReady(ctx, "True", before[1:4]...)
	s.kubectl(ctx, "mhc", "status")
	s.requireUntouched(ctx, before)
}

func (s *story) reboot(ctx context.Context) {
	before := s.machines
	chapter("With a remediation template and the pause lifted, %s is rebooted instead of replaced", before[0])
	s.kubectl(ctx, "patch", "machinehealthcheck", "workers", "--type=merge", "-p", "spec: {remediation: {templateRef: "+sandbox.RebootTemplateRef("sandbox-reboot")+"}}")
	s.kubectl(ctx, "annotate", "machinehealthcheck", "workers", "cluster.x-k8s.io/paused-")
	s.awaitOutcome(ctx, before[0], "Recovered")
	s.awaitHealthy(ctx, workers)
	s.requireUntouched(ctx, before)
	s.showReport(ctx)
}

func (s *story) escalate(ctx context.Context) {
	victim := s.machines[1]
	chapter("Under a RemediationPolicy a reboot comes first; it does not help %s, so a person is asked before it is replaced", victim)
	policy := `kind: RemediationPolicy
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
metadata: {name: careful}
spec:
  healthCheckSelector: {}
  breaker: {cooldownSeconds: 300, failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}}
  steps:
  - {type: External, timeoutSeconds: 6, templateRef: ` + sandbox.RebootTemplateRef("sandbox-reboot") + `}
  - {type: Approval}
  - {type: Owner}`
	s.do(func() error { _, err := fmt.Printf("$ kubectl create -f - <<EOF\n%s\nEOF\n", policy); return err })
	s.create(ctx, policy)
	s.kubectl(ctx, "wait", "machinehealthcheck/workers", "--for=condition=PolicyEnforced")
	s.do(func() error {
		_, err := s.Workload.Kubectl(ctx, "annotate", "node", victim, sandbox.BeyondRebootAnnotation+"=")
		return err
	})
	s.setReady(ctx, "False", victim)
	s.awaitReport(ctx, "step 1 of 3", 1)
	s.awaitReport(ctx, "held by Approval", 1)
	s.showReport(ctx)
	s.requireUntouched(ctx, []string{victim})
	s.kubectl(ctx, "mhc", "approve", victim, "--yes")
	s.awaitOutcome(ctx, victim, "Replaced")
	s.awaitHealthy(ctx, workers)
}

// Only an outage of over 15 s starts the cooldown, which covers the last Nodes to return.
const outage = 18 * time.Second

func (s *story) zoneOutage(ctx context.Context) {
	chapter("A zone of 3 Machines is added, and then cut off: within the limit of 40%%, but the policy holds it")
	s.create(ctx, sandbox.PoolManifest(cluster.Name, "zone-b", 3, "zone-b"))
	s.awaitHealthy(ctx, workers+3)
	before := s.machines
	zone := slices.DeleteFunc(slices.Clone(before), func(name string) bool { return !strings.HasPrefix(name, "zone-b") })
	s.setReady(ctx, "Unknown", zone...)
	cutOff := time.Now()
	s.awaitReport(ctx, "held by FailureDomain", 3)
	s.showReport(ctx)
	s.await(ctx, func() error {
		if time.Since(cutOff) < outage {
			return errors.New("the outage goes on")
		}
		return nil
	})
	s.setReady(ctx, "True", zone...)
	s.awaitHealthy(ctx, workers+3)
	s.requireUntouched(ctx, before)
	s.requireNoRepair(ctx, zone)
	fmt.Println("The zone is back, with all its Machines.")
}
