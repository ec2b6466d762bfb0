# Stored at 2026-12-25T16:38:56Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  name: NAMESPACE-a
  uid: 62ae884a-88be-4c54-a79c-ca92a1fdfe71
spec:
  providerID: sim://NAMESPACE-a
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
  uid: b1ec2ac6-834c-4f6c-9fb9-74c32d2cd567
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
  uid: 9fecfde5-eb1e-43f9-885a-0b7c3a7b5059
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
  creationTimestamp: "2026-12-25T16:38:51Z"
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
  uid: 9bd55139-72e8-4ae5-bf9a-9f49f0e1bb1f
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
  uid: b792c1ba-9a6a-453b-827d-bc0de95a02e2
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
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: ""
    observedGeneration: 1
    reason: HealthCheckSucceeded
    status: "True"
    type: HealthCheckSucceeded
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:54Z"
        status: "True"
        type: HealthCheckSucceeded
  nodeRef:
    name: NAMESPACE-b
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  creationTimestamp: "2026-12-25T16:38:52Z"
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
  uid: 34c5f148-46b8-4393-b0ce-8d4f8a0db9e3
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
  - lastTransitionTime: "2026-12-25T16:38:54Z"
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
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  currentHealthy: 1
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:54Z"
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
  creationTimestamp: "2026-12-25T16:38:56Z"
  generation: 1
  labels:
    cluster.x-k8s.io/cluster-name: demo
  name: a-850939-1
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    name: demo
    uid: CLUSTER-UID
  uid: 829ffa68-16b4-41d3-9c0e-5ae9c3dc88cb
spec:
  causes:
  - message: Node condition Ready is Unknown, unhealthy since 2026-12-25T15:38:55Z
      (timeout 5m0s, reason NodeStatusUnknown)
    reason: UnhealthyNode
  clusterName: demo
  clusterUID: CLUSTER-UID
  healthCheck: mhc
  machineName: a
  machineUID: 9bd55139-72e8-4ae5-bf9a-9f49f0e1bb1f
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
