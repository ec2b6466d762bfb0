# Bare metal, for every MachineHealthCheck of a namespace: reboot, reboot again, and then ask before the host is wiped.
# Answer the alert MHCApprovalNeeded with: kubectl mhc approve MACHINE
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: bare-metal
spec:
  healthCheckSelector: {}
  priority: 1
  detection:
    timeoutClock: Continuous
    startupEndsAt: NodeReady
    provisioningTimeoutSeconds: 7200
    nodeDeletedGraceSeconds: 600
    updateGraceSeconds: 3600
    flapping: {failures: 4, withinSeconds: 3600}
    plannedWork:
      nodeAnnotations: [weave.works/kured-reboot-in-progress, kured.dev/kured-reboot-in-progress]
      graceSeconds: 7200
  breaker:
    minAllowed: 1
    ignore: [Starting, Deleting]
    cooldownSeconds: 600
    failureDomain: {unhealthyPercent: 55, minUnhealthy: 3}
    cluster: {unhealthyPercent: 55, minUnhealthy: 2}
  pace:
    maxInFlight: 2
    rate: {limit: 5, perSeconds: 3600}
    retry: {limit: 3, backoffSeconds: 300, stableSeconds: 3600}
  recovery:
    healthyForSeconds: 600
  steps:
  # A host that keeps needing reboots gets four in a day. No reboot helps one that has never started.
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: bare-metal-reboot}
    timeoutSeconds: 1200
    skipFor: [NodeStartupTimeout]
    limit: {count: 2, withinSeconds: 86400}
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: bare-metal-reboot}
    timeoutSeconds: 1200
    skipFor: [NodeStartupTimeout]
    limit: {count: 2, withinSeconds: 86400}
  - type: Approval
  - type: Owner
---
# It needs Metal3's provider (CAPM3) 1.13 or newer. Before that, name v1beta1 wherever v1beta2 names this kind, and write `timeout: 1800s`.
# Its timeout is longer than a step's, so that the policy decides what follows a reboot, and not Metal3.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3RemediationTemplate
metadata:
  name: bare-metal-reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 1, timeoutSeconds: 1800}
