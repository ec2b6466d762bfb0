# Stored at 2026-12-25T16:38:57Z.
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:56Z"
  name: NAMESPACE-never-ready
  uid: 6bcf367e-d66a-4ae5-ba39-c3eeace258d5
spec:
  providerID: sim://NAMESPACE-never-ready
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/not-ready
status:
  conditions:
  - lastHeartbeatTime: null
    lastTransitionTime: "2026-12-25T16:38:56Z"
    status: "False"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
---
apiVersion: v1
kind: Node
metadata:
  creationTimestamp: "2026-12-25T16:38:51Z"
  name: NAMESPACE-swung
  uid: dffd06c0-3606-4ce4-a1f6-c85ecc5f3db4
spec:
  providerID: sim://NAMESPACE-swung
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
  - lastHeartbeatTime: "2026-12-25T16:38:56Z"
    lastTransitionTime: "2026-12-25T16:38:56Z"
    reason: KubeletNotReady
    status: "False"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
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
  name: deleted
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 5ad87325-8655-45ed-934b-f7abcf496c71
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: deleted
  providerID: sim://NAMESPACE-deleted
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
    name: NAMESPACE-deleted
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
  name: never-ready
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: c02e8955-8419-4d34-906c-7f5ecdffa7bf
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: never-ready
  providerID: sim://NAMESPACE-never-ready
status:
  nodeRef:
    name: NAMESPACE-never-ready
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
  name: swung
  namespace: NAMESPACE
  ownerReferences:
  - apiVersion: cluster.x-k8s.io/v1beta2
    controller: true
    kind: MachineSet
    name: workers-1
    uid: "1"
  uid: 945fa4a6-4ae1-48e9-9178-af45e15412f5
spec:
  bootstrap:
    dataSecretName: none
  clusterName: demo
  deletion:
    nodeDeletionTimeoutSeconds: 10
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: SimMachine
    name: swung
  providerID: sim://NAMESPACE-swung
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
    name: NAMESPACE-swung
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  annotations:
    healthcheck.cluster.x-k8s.io/clocks: '{"machines":{"5ad87325-8655-45ed-934b-f7abcf496c71":{"missingSince":"2026-12-25T16:38:57Z"},"945fa4a6-4ae1-48e9-9178-af45e15412f5":{"unhealthy":{"Node
      condition Ready":{"since":"2026-12-25T15:38:55Z","status":"False","changed":"2026-12-25T16:38:56Z"}}},"c02e8955-8419-4d34-906c-7f5ecdffa7bf":{"neverReady":{"status":"False","changed":"2026-12-25T16:38:56Z"}}}}'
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
  uid: fcafa5eb-7499-4813-9c51-ed4500a07f32
spec:
  checks:
    nodeStartupTimeoutSeconds: 600
    unhealthyNodeConditions:
    - status: Unknown
      timeoutSeconds: 7200
      type: Ready
    - status: "False"
      timeoutSeconds: 7200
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
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: |-
      Pending:
      * deleted: Node NAMESPACE-deleted is gone since 2026-12-25T16:38:57Z (grace 1h0m0s); fails at 2026-12-25T17:38:57Z
      * swung: Node condition Ready is False, unhealthy since 2026-12-25T15:38:55Z (timeout 2h0m0s, reason KubeletNotReady); fails at 2026-12-25T17:38:55Z
      Starting:
      * never-ready: Its Node has not been Ready since startup began at 2026-12-25T16:38:50Z (timeout 10m0s); fails at 2026-12-25T16:48:50Z
    observedGeneration: 1
    reason: MachinesPending
    status: Unknown
    type: HealthCheckSucceeded
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: ""
    observedGeneration: 1
    reason: Reachable
    status: "True"
    type: WorkloadClusterReachable
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: RemediationPolicy p is in force
    observedGeneration: 1
    reason: Enforced
    status: "True"
    type: PolicyEnforced
  - lastTransitionTime: "2026-12-25T16:38:54Z"
    message: ""
    observedGeneration: 1
    reason: NothingHeld
    status: "False"
    type: RemediationHeld
  currentHealthy: 0
  deprecated:
    v1beta1:
      conditions:
      - lastTransitionTime: "2026-12-25T16:38:54Z"
        status: "True"
        type: RemediationAllowed
  expectedMachines: 3
  observedGeneration: 1
  remediationsAllowed: 0
  targets:
  - deleted
  - never-ready
  - swung
---
apiVersion: healthcheck.cluster.x-k8s.io/v1beta1
kind: RemediationPolicy
metadata:
  creationTimestamp: "2026-12-25T16:38:50Z"
  generation: 1
  name: p
  namespace: NAMESPACE
  uid: 8a3e16f7-c2df-43aa-8385-d84522d869e5
spec:
  detection:
    nodeDeletedGraceSeconds: 3600
    startupEndsAt: NodeReady
    timeoutClock: Continuous
  healthCheckSelector: {}
status:
  conditions:
  - lastTransitionTime: "2026-12-25T16:38:54Z"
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
