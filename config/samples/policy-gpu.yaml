# GPU servers, by what two public agents report. Turn their own repairs off.
# The EKS node monitoring agent sets AcceleratedHardwareReady to False, with the fault as its reason.
# NVIDIA's NVSentinel sets a condition for each of its checks to True, with the reason TYPEIsNotHealthy.
# For these Machines it overrides the other samples, and a replacement waits an hour for approval, not for ever.
# The policy comes before its check, which would otherwise repair until the policy exists.
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  name: gpu
spec:
  healthCheckSelector:
    matchLabels:
      hardware: gpu
  priority: 10
  detection:
    timeoutClock: Continuous
    startupEndsAt: NodeReady
    provisioningTimeoutSeconds: 7200
    nodeDeletedGraceSeconds: 600
    flapping: {failures: 4, withinSeconds: 3600}
    plannedWork:
      nodeAnnotations: [weave.works/kured-reboot-in-progress, kured.dev/kured-reboot-in-progress]
      graceSeconds: 7200
  breaker:
    minAllowed: 1
    ignore: [Starting, Deleting]
    cooldownSeconds: 300
    cluster: {unhealthyPercent: 55, minUnhealthy: 2}
  pace:
    maxInFlight: 10%
    rate: {limit: 10, perSeconds: 3600}
    retry: {limit: 3, backoffSeconds: 60, stableSeconds: 3600}
  recovery:
    healthyForSeconds: 600
  rules:
  # The agent cannot reach DCGM, which says nothing about the GPU. Its other DCGM reasons are real faults.
  - name: detector-down
    match: {conditionType: AcceleratedHardwareReady, reasonPattern: DCGMError}
    reportOnly: true
  - name: nvsentinel-down
    match: {conditionType: GpuDcgmConnectivityFailure}
    reportOnly: true
  # No reboot cures these. The server is kept for an hour, to be looked at.
  - name: gpu-broken
    match:
      conditionType: AcceleratedHardwareReady
      reasonPattern: NvidiaXID(74|79|119|120|121|140)Error|Nvidia(DoubleBit|NVLink|Fabric)Error|Neuron.*Error
    steps:
    - type: Approval
      timeoutSeconds: 3600
    - type: Owner
  - name: gpu-fault
    match: {conditionType: AcceleratedHardwareReady}
    steps:
    - type: External
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: gpu-reboot}
      timeoutSeconds: 1200
      limit: {count: 2, withinSeconds: 86400}
    - type: Approval
      timeoutSeconds: 3600
    - type: Owner
  - name: nvsentinel-fault
    match: {reasonPattern: (Gpu|SysLogs).*IsNotHealthy}
    steps:
    - type: External
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: gpu-reboot}
      timeoutSeconds: 1200
      limit: {count: 2, withinSeconds: 86400}
    - type: Approval
      timeoutSeconds: 3600
    - type: Owner
  # For all else, such as a dead kubelet.
  steps:
  - type: External
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: Metal3RemediationTemplate, name: gpu-reboot}
    timeoutSeconds: 1200
    skipFor: [NodeStartupTimeout]
    limit: {count: 2, withinSeconds: 86400}
  - type: Approval
    timeoutSeconds: 3600
  - type: Owner
---
# It needs Metal3's provider (CAPM3) 1.13 or newer. Before that, name v1beta1 wherever v1beta2 names this kind, and write `timeout: 1800s`.
# Its timeout is longer than a step's, so that the policy decides what follows a reboot, and not Metal3.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3RemediationTemplate
metadata:
  name: gpu-reboot
spec:
  template:
    spec:
      strategy: {type: Reboot, retryLimit: 1, timeoutSeconds: 1800}
---
# The built-in controller knows no rules: if it gets this check, it replaces Machines for a broken detector too, up to the limit.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: demo-gpu
  labels:
    hardware: gpu
spec:
  clusterName: demo
  selector:
    matchLabels:
      cluster.x-k8s.io/deployment-name: workers
  checks:
    nodeStartupTimeoutSeconds: 1800
    unhealthyNodeConditions:
    - {type: Ready, status: Unknown, timeoutSeconds: 600}
    - {type: Ready, status: "False", timeoutSeconds: 600}
    - {type: AcceleratedHardwareReady, status: "False", timeoutSeconds: 600}
    - {type: GpuDcgmConnectivityFailure, status: "True", timeoutSeconds: 600}
    - {type: GpuMemWatch, status: "True", timeoutSeconds: 600}
    - {type: GpuInforomWatch, status: "True", timeoutSeconds: 600}
    - {type: GpuDriverWatch, status: "True", timeoutSeconds: 600}
    - {type: SysLogsXIDError, status: "True", timeoutSeconds: 600}
    - {type: SysLogsSXIDError, status: "True", timeoutSeconds: 600}
    - {type: SysLogsGPUFallenOff, status: "True", timeoutSeconds: 600}
  remediation:
    triggerIf:
      unhealthyLessThanOrEqualTo: 40%
