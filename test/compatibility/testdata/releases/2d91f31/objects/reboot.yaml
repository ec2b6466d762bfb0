# Stored at 2026-12-25T16:39:00Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  name: NAMESPACE-a
  uid: 15e9af15-f17e-4ffc-b441-f263511b6cd0
spec:
  providerID: sim://NAMESPACE-a
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:50Z"
    lastTransitionTime: "2026-12-25T14:38:50Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T15:38:54Z"
    lastTransitionTime: "2026-12-25T15:38:54Z"
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudRemediationTemplate
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: reboot
  namespace: NAMESPACE
  uid: f7ffcd0f-2d50-4331-a60e-3ab727034777
spec:
  template:
    spec:
      strategy:
        type: Reboot
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: a
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 23a3d014-5fbf-4e1e-8f8a-9c77255e9eab
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: a
  providerID: sim://NAMESPACE-a
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: '* Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z
      (timeout 5m0s, reason NodeStatusUnknown)'
    observedGeneration: 1
    reason: UnhealthyNode
    status: "False"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: ""
    observedGeneration: 1
    reason: WaitingForRemediation
    status: "False"
    type: ExternallyRemediated
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:54Z"
        message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z
          (timeout 5m0s, reason NodeStatusUnknown)
        reason: UnhealthyNode
        severity: Warning
        status: "False"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: mhc
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: d9b65278-b5d5-4b92-b011-1cc16526678e
spec:
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
    - status: Unknown
      timeoutSeconds: 300
      type: Ready
    - status: "False"
      timeoutSeconds: 300
      type: Ready
  clusterName: demo
  selector:
    matchLabels:
      role: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: Reconciled by mhc-manager (instance default)
    observedGeneration: 1
    reason: NotPaused
    status: "False"
    type: Paused
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: RemediationAllowed
    status: "True"
    type: RemediationAllowed
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: |-
      Failed:
      * a: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z (timeout 5m0s, reason NodeStatusUnknown); handed to HCloudRemediation a, step 2 of 3, which times out at 2026-12-25T17:39:00Z
    observedGeneration: 1
    reason: MachinesFailed
    status: "False"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: RemediationPolicy p is in force
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  - lastTransitionTime: "2026-12-25T16:38:58Z"
    message: ""
    observedGeneration: 1
    reason: NothingHeld
    status: "False"
    type: RemediationHeld
  currentHealthy: 0
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:53Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 1
  observedGeneration: 1
  remediationsAllowed: 0
  targets:
  - a
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: p
  namespace: NAMESPACE
  uid: cc761755-16c2-4dbd-92c9-984b046e9f4b
spec:
  healthCheckSelector: {}
  steps:
  - templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HCloudRemediationTemplate
      name: reboot
    timeoutSeconds: 1
    type: External
  - templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HCloudRemediationTemplate
      name: reboot
    timeoutSeconds: 3600
    type: External
  - type: Owner
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  healthCheckCount: 1
  healthChecks:
  - mhc
  inFlight:
  - a-5531ac-1
  inFlightCount: 1
  observedGeneration: 1
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: MachineRemediation
metadata:
  creationTimestamp: "2026-12-25T16:38:55Z"
  generation: 5
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: a-5531ac-1
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 70ce8d0d-cd0a-45ae-82cd-d96d4258d766
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  healthCheck: mhc
  machineName: a
  machineUID: 23a3d014-5fbf-4e1e-8f8a-9c77255e9eab
  nodeName: NAMESPACE-a
  policy: p
  pool:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    name: workers
  startedAt: "2026-12-25T16:38:54Z"
  steps:
  - endedAt: "2026-12-25T16:38:57Z"
    index: 0
    requestedAt: "2026-12-25T16:38:55Z"
    result: TimedOut
    startedAt: "2026-12-25T16:38:54Z"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HCloudRemediationTemplate
      name: reboot
    type: External
  - index: 1
    requestedAt: "2026-12-25T16:38:59Z"
    startedAt: "2026-12-25T16:38:58Z"
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: HCloudRemediationTemplate
      name: reboot
    type: External
  unhealthySince: "2026-12-25T15:38:54Z"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: HCloudRemediation
metadata:
  annotations:
    cluster.x-k8s.io/cloned-from-groupkind: HCloudRemediationTemplate.infrastructure.cluster.x-k8s.io
    cluster.x-k8s.io/cloned-from-name: reboot
  creationTimestamp: "2026-12-25T16:38:59Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: a
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Machine
    name: a
    uid: 23a3d014-5fbf-4e1e-8f8a-9c77255e9eab
  uid: a8c8e6c2-2f9e-4388-8e2d-16adb6b7f188
spec:
  strategy:
    type: Reboot
