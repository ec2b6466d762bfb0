# Stored at 2026-12-25T16:38:58Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  name: NAMESPACE-a
  uid: 0a5d2055-3d4d-41b8-b5f8-493fd6817cf3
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
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:56Z"
  name: NAMESPACE-a2
  uid: 2dc504dc-25c6-459a-9065-1ccb38a9ce1c
spec:
  providerID: sim://NAMESPACE-a2
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T15:38:56Z"
    lastTransitionTime: "2026-12-25T15:38:56Z"
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: workers
  namespace: NAMESPACE
  uid: f81c0bad-1e3a-44ba-9523-1dbdf42dbbf5
spec:
  clusterName: demo
  replicas: 1
  rollout:
    strategy:
      rollingUpdate:
        maxSurge: 1
        maxUnavailable: 0
      type: RollingUpdate
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: demo
      cluster.x-k8s.io/deployment-name: workers
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: demo
        cluster.x-k8s.io/deployment-name: workers
        role: worker
    spec:
      bootstrap:
        dataSecretName: none
      clusterName: demo
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: SimMachineTemplate
        name: demo
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:55Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: a2
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 487304ae-008a-4010-aee8-4fa2e26343bb
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: a2
  providerID: sim://NAMESPACE-a2
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: '* Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:56Z
      (timeout 5m0s, reason NodeStatusUnknown)'
    observedGeneration: 1
    reason: UnhealthyNode
    status: "False"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:57Z"
        message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:56Z
          (timeout 5m0s, reason NodeStatusUnknown)
        reason: UnhealthyNode
        severity: Warning
        status: "False"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-a2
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
  uid: f5768435-ec0e-41cd-91fc-d102df7495a8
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
  - lastTransitionTime: "2026-12-25T16:38:52Z"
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
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: |-
      Failed:
      * a2: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:56Z (timeout 5m0s, reason NodeStatusUnknown); held by RetryStopped: repairs in MachineDeployment workers that did not last: 1 in a row; it waits until the pool's template changes, or until MachineRemediation a-3b65d7-1 gets the annotation healthcheck.cluster.x-k8s.io/resume
      Latest repairs:
      * a: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z (timeout 5m0s, reason NodeStatusUnknown); Replaced at 2026-12-25T16:38:56Z: its replacement a2 is healthy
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
  - lastTransitionTime: "2026-12-25T16:38:57Z"
    message: '* a2: held by RetryStopped: repairs in MachineDeployment workers that
      did not last: 1 in a row; it waits until the pool''s template changes, or until
      MachineRemediation a-3b65d7-1 gets the annotation healthcheck.cluster.x-k8s.io/resume'
    observedGeneration: 1
    reason: RetryStopped
    status: "True"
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
  - a2
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: p
  namespace: NAMESPACE
  uid: 17144969-ee06-492a-b053-d33c79e3c68e
spec:
  healthCheckSelector: {}
  pace:
    retry:
      limit: 1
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
  inFlightCount: 0
  observedGeneration: 1
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: MachineRemediation
metadata:
  creationTimestamp: "2026-12-25T16:38:54Z"
  generation: 4
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: a-3b65d7-1
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: bc0d13a1-a54c-4754-8446-a85ac4fe4f3a
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:54Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  finishedAt: "2026-12-25T16:38:56Z"
  healthCheck: mhc
  machineName: a
  machineUID: dda1975f-a78e-418e-be0b-316eac165a77
  message: its replacement a2 is healthy
  nodeName: NAMESPACE-a
  outcome: Replaced
  policy: p
  pool:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    name: workers
  relapse:
    at: "2026-12-25T16:38:57Z"
    inARow: 1
    poolTemplate: a3674bfcff75898a
    retryAfter: "2026-12-25T16:38:57Z"
    stopped: true
  replacement: a2
  replacementHealthy: true
  startedAt: "2026-12-25T16:38:54Z"
  steps:
  - endedAt: "2026-12-25T16:38:55Z"
    index: 0
    result: MachineDeleted
    startedAt: "2026-12-25T16:38:54Z"
    type: Owner
  unhealthySince: "2026-12-25T15:38:54Z"
