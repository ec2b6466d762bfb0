# Stored at 2026-12-25T16:38:56Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  name: NAMESPACE-a
  uid: 1ccfec25-ca32-4460-90ea-ea3c94972bbe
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
  - lastHeartbeatTime: "2026-12-25T15:38:55Z"
    lastTransitionTime: "2026-12-25T15:38:55Z"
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
  creationTimestamp: "2026-12-25T16:38:51Z"
  name: NAMESPACE-b
  uid: 9033532a-aced-4879-9c9c-f07404a3d943
spec:
  providerID: sim://NAMESPACE-b
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    status: "False"
    type: PIDPressure
  - lastHeartbeatTime: "2026-12-25T14:38:51Z"
    lastTransitionTime: "2026-12-25T14:38:51Z"
    reason: KubeletReady
    status: "True"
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
  uid: a3ce9ed7-b438-4bf3-b93b-2e420d1784d6
spec:
  clusterName: demo
  replicas: 2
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
  uid: e322cadb-7071-484e-aed6-7ebea0cd15c3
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
  - lastTransitionTime: "2026-12-25T16:38:55Z"
    message: '* Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:55Z
      (timeout 5m0s, reason NodeStatusUnknown)'
    observedGeneration: 1
    reason: UnhealthyNode
    status: "False"
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:55Z"
    message: Handed to its owner by MachineHealthCheck mhc
    observedGeneration: 1
    reason: WaitingForRemediation
    status: "False"
    type: OwnerRemediated
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:55Z"
        message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:55Z
          (timeout 5m0s, reason NodeStatusUnknown)
        reason: UnhealthyNode
        severity: Warning
        status: "False"
        type: HealthCheckSucceeded
      - lastTransitionTime: "2026-12-25T16:38:55Z"
        reason: WaitingForRemediation
        severity: Warning
        status: "False"
        type: OwnerRemediated
  nodeRef:
    name: NAMESPACE-a
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
    cluster.x-k8s.io/deployment-name: workers
    role: worker
  name: b
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 60c1c682-fb7c-4096-818a-065010e997a0
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: b
  providerID: sim://NAMESPACE-b
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:53Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:53Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-b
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
  uid: f21b6ef0-917d-4df8-9b37-3182ad4581b2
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
  - lastTransitionTime: "2026-12-25T16:38:55Z"
    message: |-
      Failed:
      * a: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:55Z (timeout 5m0s, reason NodeStatusUnknown); handed to MachineSet workers-1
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
  currentHealthy: 1
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:53Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 2
  observedGeneration: 1
  remediationsAllowed: 1
  targets:
  - a
  - b
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: MachineRemediation
metadata:
  creationTimestamp: "2026-12-25T16:38:55Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: a-c2536d-1
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 81aa0d64-6355-42b2-91c8-5e282ebf08c2
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:55Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  healthCheck: mhc
  machineName: a
  machineUID: e322cadb-7071-484e-aed6-7ebea0cd15c3
  nodeName: NAMESPACE-a
  pool:
    apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    name: workers
  startedAt: "2026-12-25T16:38:55Z"
  steps:
  - index: 0
    startedAt: "2026-12-25T16:38:55Z"
    type: Owner
  unhealthySince: "2026-12-25T15:38:55Z"
